"""Joints from tracks alone, for footage in which depth can be measured: by parallax, or because it is given.

Tracks that no part explains seed a joint on a short stretch of the clip. It then grows through time and gathers the
tracks that follow it, and stays if it explains enough that nothing else does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.rigid import transform, unit
from ..take.types import Joint, JointKind
from .adjust import Evidence, Freedom, Priors, adjust, everything, fit_tracks
from .estimate import Estimate
from .sightings import Sightings

DEBUG = False
EXPLAINED = 1.5  # mean squared error, in noises, up to which a track follows a part
DECISIVE = 3.0  # times (error + a half) by which every other part must do worse for a track to count as this one's
SEED_TRACKS, SEED_REACH = 24, 5  # neighbours in a seed, and solver frames each side of its middle
SEEDS = 7  # tried per joint, at most
GROWTH = 3  # solver frames added each side per step
MAX_JOINTS = 8
MIN_TRACKS = 12  # decisive ones that a joint needs
MIN_SUPPORT = 0.015  # share of all sightings that they must hold
MIN_REACH = 0.06  # object radii that they must travel
SLIDE_BONUS = 1.15  # a distant hinge fits a slide as well, so it has to do this much better


def part_errors(estimate: Estimate, tracks: Sightings) -> np.ndarray:
    """(parts, tracks) mean squared errors."""
    return np.array([fit_tracks(estimate, tracks, part).error for part in range(len(estimate.joints) + 1)])


def decisive_parts(errors: np.ndarray) -> np.ndarray:
    """Each track's part, or -1 where none or several explain it."""
    best, second = np.sort(np.vstack([errors, np.full(errors.shape[1], np.inf)]), axis=0)[:2]
    return np.where((best < EXPLAINED) & (second > DECISIVE * (best + 0.5)), errors.argmin(0), -1)


def explained(estimate: Estimate, tracks: Sightings, slack: float = 2.0) -> Sightings:
    """The tracks that follow a part, each bound to the one that it follows best."""
    fits = fit_tracks(estimate, tracks, -1)
    return tracks.pick(fits.error < slack * EXPLAINED, fits.part[fits.error < slack * EXPLAINED])


def polish(estimate: Estimate, tracks: Sightings, priors: Priors, base_moves: bool, rounds: int = 2) -> Estimate:
    for _ in range(rounds):
        members = explained(estimate, tracks)
        members = members if base_moves else members.pick(members.parts > 0)
        estimate = adjust(
            estimate, Evidence(members.thinned(1500), priors=priors), everything(estimate, base_moves), 5
        )[0]
    return estimate


def find_joints(
    estimate: Estimate, tracks: Sightings, priors: Priors, base_moves: bool, report: Callable[[float], None]
) -> Estimate:
    rng = np.random.default_rng(0)
    for attempt in range(MAX_JOINTS):
        found = _next_joint(estimate, tracks, priors, rng)
        if found is None:
            break
        estimate = _without_weak_joints(polish(found, tracks, priors, base_moves), tracks, priors)
        DEBUG and print(
            "ACCEPT",
            [(j.kind, j.parent) for j in estimate.joints],
            np.bincount(decisive_parts(part_errors(estimate, tracks)) + 1),
        )
        report(1 - 0.5 ** (attempt + 1))
    return estimate


def _gain(before: np.ndarray, after: np.ndarray, tracks: Sightings) -> float:
    """By how much a new part lowers the cost, with hopeless tracks counting alike."""
    cap = 4 * EXPLAINED
    return float((np.log1p(before.clip(0, cap)) - np.log1p(after.clip(0, cap))).clip(0) @ tracks.lengths)


def _is_supported(estimate: Estimate, tracks: Sightings, errors: np.ndarray, part: int, priors: Priors) -> bool:
    own = tracks.pick(decisive_parts(errors) == part, part)
    if len(own) < MIN_TRACKS or own.lengths.sum() < MIN_SUPPORT * tracks.lengths.sum():
        return False
    steps, points = estimate.joints[part - 1].steps(), fit_tracks(estimate, own).points
    paths = transform(steps[:, None], points)
    return bool(np.quantile(np.linalg.norm(np.ptp(paths, axis=0), axis=1), 0.8) > MIN_REACH * priors.radius)


def _without_weak_joints(estimate: Estimate, tracks: Sightings, priors: Priors) -> Estimate:
    """A later joint may have taken over what an earlier one half explained."""
    for part in range(len(estimate.joints), 0, -1):
        carries_others = any(joint.parent == part for joint in estimate.joints)
        if not carries_others and not _is_supported(estimate, tracks, part_errors(estimate, tracks), part, priors):
            estimate = estimate.without_joint(part - 1)
    return estimate


def _next_joint(estimate: Estimate, tracks: Sightings, priors: Priors, rng: np.random.Generator) -> Estimate | None:
    errors = part_errors(estimate, tracks)
    before, part = errors.min(0), len(errors)
    loose = (before > EXPLAINED) & (tracks.lengths >= min(4, len(estimate.frames)))
    untried, best, best_gain = loose.copy(), None, 0.0
    at_stake = _gain(before, np.where(loose, 0.3, np.inf), tracks)
    for _ in range(SEEDS):
        if (
            untried.sum() < MIN_TRACKS
            or best_gain > _gain(before, np.where(untried, 0.3, np.inf), tracks)
            or best_gain > 0.5 * at_stake
        ):
            break
        start, stop, neighbours = _neighbourhood(tracks, loose, untried, before, rng)
        untried[neighbours] = False
        for seed in _seeds(
            estimate.during(slice(start, stop)), tracks.pick(neighbours).during(start, stop), priors, rng
        ):
            grown = _grow(estimate, seed, start, tracks, priors)
            after = fit_tracks(grown, tracks, part).error
            gain = _gain(before, after, tracks) * (SLIDE_BONUS if grown.joints[-1].kind == "slide" else 1)
            DEBUG and print(
                "  cand",
                start,
                stop,
                grown.joints[-1].kind,
                grown.joints[-1].parent,
                grown.joints[-1].axis,
                round(gain),
                round(at_stake),
                (decisive_parts(np.vstack([errors, after])) == part).sum(),
                grown.joints[-1].values[::6],
            )
            untried &= after > EXPLAINED
            if gain > best_gain and _is_supported(grown, tracks, np.vstack([errors, after]), part, priors):
                best, best_gain = grown, gain
    return best and _as_slide_if_it_fits(best, tracks, priors)


def _neighbourhood(
    tracks: Sightings, loose: np.ndarray, untried: np.ndarray, errors: np.ndarray, rng: np.random.Generator
) -> tuple[int, int, np.ndarray]:
    """A stretch of frames and a tight cluster of loose tracks seen through most of it: the best of a few drawn."""
    chances = untried * tracks.lengths * np.log1p(errors.clip(0, 100))
    best, count = (-1.0, 0, 0, np.zeros(0, int)), tracks.seen.shape[1]
    for centre in rng.choice(len(tracks), 12, p=chances / chances.sum()):
        middle = int(tracks.runs[centre].mean())
        start, stop = max(0, middle - SEED_REACH), min(count, middle + SEED_REACH + 1)
        overlap = tracks.overlap(start, stop)
        present = np.flatnonzero(
            (overlap >= (stop - start) // 2) & np.isfinite(tracks.seen[:, middle, 0])
            | (np.arange(len(tracks)) == centre)
        )
        near = present[
            np.argsort(np.linalg.norm(tracks.seen[present, middle, :2] - tracks.seen[centre, middle, :2], axis=1))
        ]
        members = near[: 3 * SEED_TRACKS][loose[near[: 3 * SEED_TRACKS]]][:SEED_TRACKS]
        density = float((overlap * untried)[members].sum() * untried[near[:SEED_TRACKS]].mean())
        if density > best[0]:
            best = (density, start, stop, members)
    return best[1:]


def _seeds(window: Estimate, tracks: Sightings, priors: Priors, rng: np.random.Generator) -> list[Estimate]:
    """The few best joints for a handful of tracks, of every kind and on every parent, from several starts."""
    index, tried = len(window.joints), []
    evidence = Evidence(replace(tracks, parts=np.full(len(tracks), index + 1)), priors=priors)
    freedom = Freedom(axes=(index,), values=(index,))
    for parent in range(index + 1):
        centre = np.median(fit_tracks(window, tracks.scaled(depth_pull=30.0), parent).points, axis=0)
        kind: JointKind
        for kind in ("hinge", "slide"):
            axes = np.vstack([Rotation.random(random_state=rng).as_matrix() for _ in range(1 + (kind == "hinge"))])
            starts = [
                Joint(
                    kind, parent, axis, centre + 0.25 * priors.radius * rng.normal(size=3), np.zeros(len(window.frames))
                )
                for axis in axes
            ]
            rough = sorted(
                (adjust(window.with_joint(index, joint), evidence, freedom, 8, 0.01) for joint in starts),
                key=lambda each: each[1],
            )
            fitted, cost = min((adjust(each, evidence, freedom, 15) for each, _ in rough[:2]), key=lambda each: each[1])
            if (fit_tracks(fitted, tracks, index + 1).error < EXPLAINED).sum() >= max(5, 0.4 * len(tracks)):
                tried.append((fitted, cost / (SLIDE_BONUS if kind == "slide" else 1)))
    tried.sort(key=lambda each: each[1])
    return [fitted for fitted, cost in tried[:3] if cost < 1.6 * tried[0][1]]


def _grow(estimate: Estimate, seed: Estimate, start: int, tracks: Sightings, priors: Priors) -> Estimate:
    """The seed's last joint, carried from its stretch of frames over the whole clip."""
    index, count, joint = len(estimate.joints), len(estimate.frames), seed.joints[-1]
    stop, least = start + len(seed.frames), min(3, count)
    while True:
        present = tracks.pick(tracks.overlap(start, stop) >= least).during(start, stop)
        window = estimate.during(slice(start, stop)).with_joint(index, joint)
        errors = part_errors(window, present)
        follows = (errors[-1] < 2 * EXPLAINED) & (errors[-1] + 0.3 < errors[:-1].min(0))
        if follows.sum() >= 4:
            evidence = Evidence(present.pick(follows, index + 1).thinned(150), priors=priors)
            joint = adjust(window, evidence, Freedom(axes=(index,), values=(index,)), 4, 0.005)[0].joints[-1]
        if stop - start == count:
            return estimate.with_joint(index, joint)
        members = np.zeros(len(tracks), bool)
        members[tracks.overlap(start, stop) >= least] = follows
        for side in (-1, 1):
            joint, start, stop = _extend(estimate, joint, start, stop, side, tracks, members, priors)


def _extend(
    estimate: Estimate,
    joint: Joint,
    start: int,
    stop: int,
    side: int,
    tracks: Sightings,
    members: np.ndarray,
    priors: Priors,
) -> tuple[Joint, int, int]:
    """A few more values, before (`side` -1) or after (1) those known."""
    index, count = len(estimate.joints), len(estimate.frames)
    added = min(GROWTH, start if side < 0 else count - stop)
    if not added:
        return joint, start, stop
    known = joint.values[::side][-2 * GROWTH :]
    low, high = (start - added, start + len(known)) if side < 0 else (stop - len(known), stop + added)
    fresh = (np.arange(high - low) >= len(known))[::side]
    window = estimate.during(slice(low, high))
    seen = (tracks.overlap(low, high) >= 3) & (
        tracks.overlap(*((low, start) if side < 0 else (stop, high))) >= min(2, added)
    )
    guides = tracks.pick(seen & members, index + 1)
    speed = (known[-1] - known[-min(3, len(known))]) / 2
    speeds = [speed]
    if len(guides) < MIN_TRACKS:  # the part has turned away or stopped: any track may show how it goes on
        others = tracks.pick(seen & ~members).during(low, high)
        loose = np.flatnonzero(seen & ~members)[fit_tracks(window, others).error > EXPLAINED]
        guides = tracks.pick(np.concatenate([np.flatnonzero(seen & members), loose]), -1)
        brisk = float(np.abs(np.diff(joint.values)).max())
        speeds += [0.0, brisk, -brisk]
    evidence, freedom = (
        Evidence(guides.thinned(80).during(low, high), priors=priors),
        Freedom(values=(index,), frames=fresh),
    )
    guesses = [np.concatenate([known, known[-1] + each * np.arange(1, added + 1)])[::side] for each in speeds]
    fitted = min(
        (adjust(window.with_joint(index, replace(joint, values=each)), evidence, freedom, 4, 0.01) for each in guesses),
        key=lambda each: each[1],
    )[0]
    values = np.concatenate([joint.values, fitted.joints[-1].values[fresh]][::side])
    return replace(joint, values=values), min(start, low), max(stop, high)


def _as_slide_if_it_fits(estimate: Estimate, tracks: Sightings, priors: Priors) -> Estimate:
    index, joint = len(estimate.joints) - 1, estimate.joints[-1]
    if joint.kind == "slide" or np.ptp(joint.values) > 0.6:
        return estimate
    own = tracks.pick(decisive_parts(part_errors(estimate, tracks)) == index + 1, index + 1).thinned(300)
    centre = np.median(fit_tracks(estimate, own).points, axis=0)
    path = transform(joint.steps(), centre) - centre
    axis = unit(path[joint.values.argmax()] - path[joint.values.argmin()])
    slide = estimate.with_joint(index, Joint("slide", joint.parent, axis, centre, path @ axis))
    (hinged, hinge_cost), (slid, slide_cost) = (
        adjust(each, Evidence(own, priors=priors), Freedom(axes=(index,), values=(index,)), 8)
        for each in (estimate, slide)
    )
    return slid if slide_cost < SLIDE_BONUS * hinge_cost else hinged
