"""A joint from footage with one viewpoint and no depth.

Tracks alone cannot tell such an object from its mirror image in depth, and plain objects have few. So guesses come
from the tracks and from the masks, each is fitted as two boxes and a joint to both, and the cost chooses among them.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..footage.tracks import Tracks
from ..footage.types import Masks
from ..geometry.rigid import transform
from .adjust import Evidence, Freedom, Priors, adjust, everything, fit_tracks
from .estimate import Estimate, corners_of
from .guesses import Sweep, random_joint, sweep_of, with_random_boxes
from .outlines import Outlines, evenly, masked_frames, trace
from .setting import Setting
from .sightings import Sightings

DEBUG = False
VIEWS = 24
OUTLINE_GUESSES, TRACK_GUESSES, BOXES_PER_TRACK_GUESS = 160, 24, 10
OUTLINE_WEIGHT, TRACK_WEIGHT, SURFACE_WEIGHT = 100.0, 100.0, 25.0  # of each kind of evidence as a whole
TRACK_NOISE = 0.005  # object radii; real surfaces shine and flex, and two boxes fit them only so well
OUTLINE_NOISE, SURFACE_NOISE = 0.015, 0.04  # object radii
JOINT_GAIN = 0.8  # a joint must bring the cost down to this share of a rigid object's
MIN_REACH = 0.06  # object radii that the part must travel


@dataclass(frozen=True)
class Round:
    entrants: int
    steps: int
    views: int
    stride: int  # through each outline's samples
    tracks: int
    blur: float  # factor on every noise, which widens the basins
    base_moves: bool


ROUNDS = (
    Round(1000, 6, 9, 4, 40, 3.0, False),
    Round(60, 12, 9, 3, 60, 2.0, False),
    Round(20, 12, 13, 2, 120, 1.4, True),
    Round(6, 25, VIEWS, 1, 300, 1.0, True),
)


def single_view_evidence(
    setting: Setting, estimate: Estimate, tracks: Sightings, outlines: Outlines, blur: float = 1.0
) -> Evidence:
    """Weighted so that the cost is the same however many samples and tracks stand for the clip."""
    weighted = replace(tracks, weight=TRACK_WEIGHT / (tracks.lengths.sum() + 50)).scaled(
        blur=blur,
        surface_noise=blur * SURFACE_NOISE * setting.radius,
        surface_weight=SURFACE_WEIGHT / (len(tracks) + 10),
    )
    priors = Priors(
        radius=setting.radius,
        pivot=setting.centre,
        resting=setting.resting(estimate.frames).camera_from_base,
        base_offset=30.0,
        base_rate=10.0,
        value_rate=0.02,
        value_bend=0.002,
        size=0.15,
        typical_size=0.3 * setting.radius,
        structure=1.0,
    )
    return Evidence(weighted, replace(outlines, noise=blur * outlines.noise, weight=OUTLINE_WEIGHT), priors)


def loosened(setting: Setting) -> Setting:
    distance = np.median(np.linalg.norm(setting.cameras.world_from_camera[:, :3, 3] - setting.centre, axis=1))
    return replace(setting, noise=max(setting.noise, float(TRACK_NOISE * setting.radius / distance)))


def single_view_outlines(masks: Masks, setting: Setting) -> Outlines:
    return trace(masks, setting.cameras, masked_frames(masks, VIEWS), 240, OUTLINE_NOISE)


def solve_single_view(setting: Setting, masks: Masks, tracks: Tracks, report: Callable[[float], None]) -> Estimate:
    outlines = single_view_outlines(masks, setting)
    resting, rng = setting.resting(outlines.frames), np.random.default_rng(0)
    sightings = setting.sightings(tracks, None, resting, 2)
    bases = [resting, _steadied(setting, resting, sightings, outlines)]
    field = []
    for base in bases:
        sweep = sweep_of(base, outlines, setting.centre, setting.radius)
        field += [
            with_random_boxes(base.with_joint(0, random_joint(sweep, rng)), sweep, rng)
            for _ in range(OUTLINE_GUESSES // len(bases))
        ]
        field += _track_guesses(setting, base, sightings, outlines, sweep, rng)
    ranked = [(each, 0.0) for each in field]
    with ThreadPoolExecutor(2) as pool:
        for number, heat in enumerate(ROUNDS):
            views = evenly(len(outlines.frames), heat.views)
            few = resting.during(views)
            evidence = single_view_evidence(
                setting,
                few,
                telling(setting, few, setting.sightings(tracks, None, few, 2), heat.tracks),
                outlines.pick(views, heat.stride),
                heat.blur,
            )
            ranked = sorted(
                pool.map(lambda each: _refit(each[0], views, evidence, heat), ranked[: heat.entrants]),
                key=lambda each: each[1],
            )
            DEBUG and print(
                "round",
                number,
                [(e.joints[0].kind[0], round(np.ptp(e.joints[0].values), 2), round(c, 1)) for e, c in ranked[:8]],
            )
            report((number + 1) / (len(ROUNDS) + 1))
    best, cost = ranked[0]
    rigid, rigid_cost = min(
        (adjust(_frozen(each), evidence, Freedom(turn=True, shift=True, solids=True), 25) for each, _ in ranked[:2]),
        key=lambda each: each[1],
    )
    DEBUG and print("rigid", rigid_cost, cost, _reach(best) / setting.radius)
    return best if cost < JOINT_GAIN * rigid_cost and _reach(best) > MIN_REACH * setting.radius else rigid


def _refit(estimate: Estimate, views: np.ndarray, evidence: Evidence, heat: Round) -> tuple[Estimate, float]:
    """Fit on some of the frames, and carry the change over to the others."""
    fitted, cost = adjust(estimate.during(views), evidence, everything(estimate, heat.base_moves, True), heat.steps)
    spread, before = fitted.at(estimate.frames), estimate.during(views).at(estimate.frames)
    values = estimate.joints[0].values + spread.joints[0].values - before.joints[0].values
    base = estimate.camera_from_base @ np.linalg.inv(before.camera_from_base) @ spread.camera_from_base
    return replace(spread.with_joint(0, replace(spread.joints[0], values=values)), camera_from_base=base), cost


def telling(setting: Setting, estimate: Estimate, tracks: Sightings, most: int) -> Sightings:
    """A sample in which a small moving part is not lost among the tracks on a large still one."""
    if len(tracks) <= most:
        return tracks
    chances = tracks.lengths * np.log(4 + fit_tracks(setting.resting(estimate.frames), tracks).error.clip(0, 1e4))
    return tracks.pick(np.random.default_rng(0).choice(len(tracks), most, replace=False, p=chances / chances.sum()))


def _steadied(setting: Setting, resting: Estimate, tracks: Sightings, outlines: Outlines) -> Estimate:
    """The base as the object's stillest tracks show it: cameras drift, and hands push things about."""
    if not len(tracks):
        return resting
    flat = tracks.scaled(depth_pull=100.0)
    speeds = np.sqrt(fit_tracks(resting, flat).error) / tracks.lengths
    calm = np.zeros(len(tracks), bool)
    for frame in range(len(resting.frames) - 1):
        present = np.flatnonzero(tracks.overlap(frame, frame + 2) == 2)
        calm[present[np.argsort(speeds[present])[: len(present) // 3 + 1]]] = True
    estimate = resting
    for blur in (8.0, 2.0):
        evidence = single_view_evidence(setting, resting, flat.pick(calm).thinned(200), outlines, blur)
        estimate = adjust(
            estimate, Evidence(evidence.tracks, None, evidence.priors), Freedom(turn=True, shift=True), 10
        )[0]
    return estimate


def _track_guesses(
    setting: Setting, base: Estimate, tracks: Sightings, outlines: Outlines, sweep: Sweep, rng: np.random.Generator
) -> list[Estimate]:
    """Joints that carry the tracks which the base does not, each with several guesses at boxes."""
    whole = single_view_evidence(setting, base, tracks, outlines, 2.0)
    assert whole.tracks is not None
    tracks = whole.tracks.scaled(depth_pull=6.0, surface_weight=0.0)
    still = fit_tracks(base, tracks)
    if (moves := still.error > 2).sum() < 6:
        return []
    evidence = Evidence(
        replace(tracks.pick(moves, 1).thinned(60), weight=0.3), None, replace(whole.priors, structure=0.0)
    )
    fitted = []
    for _ in range(TRACK_GUESSES):
        joint = random_joint(sweep, rng)
        start = base.with_joint(0, replace(joint, values=joint.values * rng.integers(2)))
        fitted.append(adjust(start, evidence, everything(start, False), 20, 0.003))
    unlike: list[Estimate] = []
    for estimate, _ in sorted(fitted, key=lambda each: each[1]):
        joint = estimate.joints[0]
        if len(unlike) < 4 and not any(
            o.joints[0].kind == joint.kind and abs(o.joints[0].axis @ joint.axis) > 0.95 for o in unlike
        ):
            unlike.append(estimate)
    guesses = []
    for estimate in unlike:
        fits = fit_tracks(estimate, tracks.pick(moves, 1))
        points, joint = fits.points[fits.error <= np.median(fits.error)], estimate.joints[0]
        origin = (
            joint.origin + joint.axis * (joint.axis @ (points.mean(0) - joint.origin))
            if joint.kind == "hinge"
            else points.mean(0)
        )
        estimate = estimate.with_joint(0, replace(joint, origin=origin))
        guesses += [
            with_random_boxes(estimate, sweep, rng, (still.points[~moves], points))
            for _ in range(BOXES_PER_TRACK_GUESS)
        ]
    return guesses


def _frozen(estimate: Estimate) -> Estimate:
    return estimate.resting_at(int(np.argsort(estimate.joints[0].values)[len(estimate.frames) // 2])).without_joint(0)


def _reach(estimate: Estimate) -> float:
    """How far the moving box's corners travel against the base."""
    corners = corners_of(estimate.solids)[1]
    return float(np.linalg.norm(np.ptp(transform(estimate.joints[0].steps()[:, None], corners), axis=0), axis=1).max())
