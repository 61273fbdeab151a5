"""Joints from tracks alone, for footage in which depth can be measured: by parallax, or because it is given.

Tracks that no part explains seed a joint on a short stretch of the clip. It then grows through time and gathers the
tracks that follow it, and stays if it explains enough that nothing else does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..take.types import Joint, JointKind
from .adjust import adjust, fit_tracks
from .estimate import Estimate
from .evidence import Evidence, Freedom
from .growth import grow
from .membership import (
    EXPLAINED,
    MIN_SUPPORT,
    MIN_TRACKS,
    NEAR_MISS,
    Search,
    decisive_parts,
    part_errors,
    with_neighbours,
)
from .revise import absorbing, freeing, revise, without_spare_joints, without_weak_joints
from .sightings import Sightings

SEED_TRACKS, SEED_REACH = 24, 5  # neighbours in a seed, and solver frames each side of its middle
SEEDS = 9  # tried per joint, at most
MAX_JOINTS = 10
SLIDE_BONUS = 1.15  # a distant hinge fits a slide as well, so it has to do this much better


def find_joints(search: Search, estimate: Estimate, report: Callable[[float], None]) -> Estimate:
    rng = np.random.default_rng(0)
    for attempt in range(MAX_JOINTS):
        found = _next_joint(search, estimate, rng)
        if found is None:
            break
        found = absorbing(search, search.polished(found), len(found.joints))
        estimate = without_weak_joints(search, revise(search, found))
        report(1 - 0.5 ** (attempt + 1))
        if trackless_parts(search, estimate) > 1:  # links that carry nothing are standing in for a free motion
            break
    return _resting_when_unseen(search, estimate)


def with_free_parts(search: Search, estimate: Estimate) -> Estimate:
    """Each part that goes free may leave the tracks of another in plain view, as a figure's limbs do."""
    for _ in range(MAX_JOINTS):
        freed = freeing(search, estimate)
        if sum(joint.kind == "free" for joint in freed.joints) <= sum(
            joint.kind == "free" for joint in estimate.joints
        ):
            break
        estimate = find_joints(search, freed, lambda _: None)
    return without_spare_joints(search, estimate)


def _resting_when_unseen(search: Search, estimate: Estimate) -> Estimate:
    """Before a part's own tracks begin and after they end, growth has only had strays to follow."""
    owners = decisive_parts(part_errors(estimate, search.tracks))
    for index, joint in enumerate(estimate.joints):
        below = np.isin(owners, [part for part in range(len(estimate.joints) + 1) if index + 1 in estimate.chain(part)])
        if len(seen := np.flatnonzero((search.tracks.seen[below, :, 4] > 0).sum(0) >= 3)):
            estimate = estimate.with_joint(
                index, replace(joint, values=joint.values[np.arange(len(joint.values)).clip(seen[0], seen[-1])])
            )
    return estimate


def trackless_parts(search: Search, estimate: Estimate) -> int:
    owners = decisive_parts(part_errors(estimate, search.tracks))
    return int((np.bincount(owners + 1, minlength=len(estimate.joints) + 2)[1:] < MIN_TRACKS).sum())


def joint_at(search: Search, estimate: Estimate, frame: int, near: np.ndarray) -> Estimate | None:
    """The estimate with the best joint that the tracks `near` a place, nearest first, seed round that solver frame."""
    errors = part_errors(estimate, search.tracks).min(0)
    start, stop = max(0, frame - 2 * SEED_REACH), min(len(estimate.frames), frame + 2 * SEED_REACH + 1)
    loose = near[errors[near] > EXPLAINED][:SEED_TRACKS]
    local = replace(search, tracks=search.tracks.pick(loose).during(start, stop))
    seeds = _seeds(local, estimate.during(slice(start, stop)), np.random.default_rng(0)) if len(loose) else []
    return min((grow(search, estimate, seed, start) for seed in seeds), key=search.cost_of, default=None)


def _next_joint(search: Search, estimate: Estimate, rng: np.random.Generator) -> Estimate | None:
    tracks, errors = search.tracks, part_errors(estimate, search.tracks)
    before, part = errors.min(0), len(errors)

    def gain(after: np.ndarray) -> float:
        return search.cost(before) - search.cost(np.minimum(before, after))

    loose = (before > EXPLAINED) & (tracks.lengths >= min(4, len(estimate.frames)))
    fresh, best, best_gain = (loose & (before > NEAR_MISS)).astype(float), None, 0.0
    for _ in range(SEEDS):
        too_few = np.count_nonzero(fresh) < MIN_TRACKS or fresh @ tracks.lengths < MIN_SUPPORT * tracks.lengths.sum()
        if too_few or best_gain > 0.4 * gain(np.where(fresh > 0, 0.3, np.inf)):
            break
        start, stop, neighbours = _neighbourhood(tracks, loose, fresh, before, rng)
        fresh[neighbours] = 0
        local = replace(search, tracks=tracks.pick(neighbours).during(start, stop))
        for seed in _seeds(local, estimate.during(slice(start, stop)), rng):
            grown = grow(search, estimate, seed, start)
            after = np.vstack([errors, fit_tracks(grown, tracks, part).error])
            owners = decisive_parts(after)
            around = with_neighbours(tracks, owners, after.min(0) > NEAR_MISS, part) == part
            # The far end of a chain follows one joint now and then. A part that hangs on it follows it throughout.
            whole = tracks.lengths[owners == part].sum() / (tracks.lengths[around].sum() + 1)
            reached = gain(after[-1]) * whole * (SLIDE_BONUS if seed.kind == "slide" else 1)
            fresh *= np.where(after[-1] < EXPLAINED, 0, np.where(around, 0.4, 1))
            if reached > best_gain and search.supports(grown, after, part):
                best, best_gain = grown, reached
    return best


def _neighbourhood(
    tracks: Sightings, loose: np.ndarray, fresh: np.ndarray, errors: np.ndarray, rng: np.random.Generator
) -> tuple[int, int, np.ndarray]:
    """A stretch of frames and a tight cluster of loose tracks seen through most of it: the best of a few drawn.

    `fresh` is each track's share of a chance, lowered where earlier seeds have been.
    """
    chances = fresh * tracks.lengths * np.log1p(errors.clip(0, 100))
    best, count = (-1.0, 0, 0, np.zeros(0, int)), tracks.seen.shape[1]
    for centre in rng.choice(len(tracks), 12, p=chances / chances.sum()):
        middle = int(rng.choice(np.flatnonzero(tracks.seen[centre, :, 4])))
        start, stop = max(0, middle - SEED_REACH), min(count, middle + SEED_REACH + 1)
        overlap = tracks.overlap(start, stop)
        overlap[centre] = stop - start
        present = np.flatnonzero((overlap >= (stop - start) // 2) & (tracks.seen[:, middle, 4] > 0))
        near = present[
            np.argsort(np.linalg.norm(tracks.seen[present, middle, :2] - tracks.seen[centre, middle, :2], axis=1))
        ]
        members = near[: 3 * SEED_TRACKS][loose[near[: 3 * SEED_TRACKS]]][:SEED_TRACKS]
        density = float((overlap * fresh)[members].sum() * fresh[near[:SEED_TRACKS]].mean())
        if density > best[0]:
            best = (density, start, stop, members)
    return best[1:]


def _seeds(search: Search, window: Estimate, rng: np.random.Generator) -> list[Joint]:
    """The few best joints for a handful of tracks, of every kind and on every parent, from several starts."""
    tracks, index, tried = search.tracks, len(window.joints), []
    evidence = Evidence(replace(tracks, parts=np.full(len(tracks), index + 1)), priors=search.priors)
    freedom = Freedom(axes=(index,), values=(index,))
    for parent in range(index + 1):
        centre = np.median(fit_tracks(window, tracks.scaled(depth_pull=30.0), parent).points, axis=0)
        kind: JointKind
        for kind in ("hinge", "slide"):
            axes = [*Rotation.random(random_state=rng).as_matrix(), *(joint.axis for joint in window.joints[-2:])]
            axes = axes + list(Rotation.random(random_state=rng).as_matrix()) if kind == "hinge" else axes[:3]
            starts = [
                Joint(
                    kind,
                    parent,
                    axis,
                    centre + 0.25 * search.priors.radius * rng.normal(size=3),
                    np.zeros(len(window.frames)),
                )
                for axis in axes
            ]
            rough = sorted(
                (adjust(window.with_joint(index, joint), evidence, freedom, 8, 0.01) for joint in starts),
                key=lambda each: each[1],
            )
            fitted, cost = min((adjust(each, evidence, freedom, 15) for each, _ in rough[:2]), key=lambda each: each[1])
            if (fit_tracks(fitted, tracks, index + 1).error < EXPLAINED).sum() >= max(5, 0.4 * len(tracks)):
                tried.append((fitted.joints[-1], cost / (SLIDE_BONUS if kind == "slide" else 1)))
    tried.sort(key=lambda each: each[1])
    return [joint for joint, cost in tried[:3] if cost < 1.6 * tried[0][1]]
