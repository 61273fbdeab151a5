"""The stage that finds cameras, parts and joints, by the route that the footage allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..footage.tracks import Tracks
from ..footage.types import DepthPrior, Depths, Frames, Masks
from ..geometry.rigid import invert, transform
from ..take.types import Cameras
from .adjust import Evidence, Priors, adjust, everything, fit_tracks
from .cameras import solve_cameras, solver_frames
from .estimate import Estimate
from .joints import find_joints, trackless_parts
from .membership import EXPLAINED, Search, explained
from .one_side import OneSide
from .outlines import masked_frames
from .relief import Relief, sample_relief
from .rigid import follow_body
from .setting import Setting, parallax, survey
from .sightings import Sightings
from .single_view import solve_single_view

ENOUGH_PARALLAX = np.radians(20)  # from which depth is measured rather than guessed
ENOUGH_TRACKS = 30  # alive on the object at a time, for tracks alone to find its joints
POORLY_EXPLAINED = 0.25  # share of the sightings, in the worst stretch, below which the base may be moving
MOVING_BASE_GAIN = 1.25  # times as many sightings that a moving base must explain, since it is freer


@dataclass(frozen=True)
class Motion:
    setting: Setting
    estimate: Estimate  # with a first box per part if not `measured`
    measured: bool  # whether parallax or given depth fixes the object's depth
    base_moves: bool
    cameras_given: bool
    leads: tuple[float, ...] = ()  # as in `single_view.Choice`, if not `measured`
    relief: Relief | None = None  # unless the tracks contradict it
    held: tuple[int, ...] = ()  # joints whose axes the user has placed


def solve_motion(
    frames: Frames,
    masks: Masks,
    tracks: Tracks,
    given: Cameras | None,
    depths: Depths | None,
    focal: float | None,
    prior: DepthPrior | None,
    report: Callable[[float], None],
) -> Motion:
    """`focal` is in pixels of the stored frames."""
    cameras = given or solve_cameras(frames, tracks, depths, focal, lambda done: report(0.2 * done))
    keys = _on_masks(solver_frames(tracks, frames.count), masks)
    setting = survey(cameras, masks, tracks, depths, keys)
    resting = setting.resting(keys)
    sightings = setting.sightings(tracks, depths, resting)

    def rest_of_stage(done: float) -> None:
        report(0.2 + 0.8 * done)

    has_depth = depths is not None or parallax(resting.camera_from_base, setting.centre) > ENOUGH_PARALLAX
    if has_depth and sightings.lengths.sum() > ENOUGH_TRACKS * len(keys) and len(keys) > 3:
        estimate, base_moves = _from_tracks(setting, resting, sightings, rest_of_stage)
        if given is None and not base_moves:
            estimate = _with_cameras(setting, estimate, sightings, setting.on_set(tracks, keys), focal is None)
            setting, estimate = setting.adopting(estimate), replace(estimate, zoom=1.0)
        return Motion(setting, estimate, True, base_moves, given is not None)
    side = OneSide.of(setting, masks, tracks, prior and sample_relief(prior, masks, cameras))
    choice = solve_single_view(side, rest_of_stage)
    return Motion(
        setting,
        choice.estimate,
        False,
        True,
        given is not None,
        choice.leads,
        side.relief if choice.trusts_relief else None,
    )


def _on_masks(keys: np.ndarray, masks: Masks) -> np.ndarray:
    """With each frame that has a mask in place of the nearest key, so that tracks and outlines share their frames."""
    masked = masked_frames(masks, len(keys))
    nearest = np.abs(keys[:, None] - masked).argmin(0)
    return np.union1d(np.delete(keys, nearest), [keys[0], *masked, keys[-1]])


def track_priors(setting: Setting, weight: float = 1.0) -> Priors:
    """Just enough to carry a joint smoothly through frames in which nothing on its part is tracked."""
    return Priors(radius=setting.radius, pivot=setting.centre, value_rate=0.1 * weight, value_bend=0.003 * weight)


def _from_tracks(
    setting: Setting, resting: Estimate, tracks: Sightings, report: Callable[[float], None]
) -> tuple[Estimate, bool]:
    standing_search, carried_search = (Search(tracks, track_priors(setting), moves) for moves in (False, True))
    standing = find_joints(standing_search, resting, report)
    shares, hollow = _explained_shares(standing, tracks), trackless_parts(standing_search, standing) > 1
    hollow |= any(joint.kind == "free" for joint in standing.joints) and trackless_parts(standing_search, standing) > 0
    if shares.min() > POORLY_EXPLAINED and not hollow:
        return standing.resting_at(0), False
    carried = find_joints(carried_search, _carried_base(resting, tracks), report)
    if _explained_shares(carried, tracks).mean() < (0.9 if hollow else MOVING_BASE_GAIN) * shares.mean():
        return standing.resting_at(0), False
    return _rooted_at_stillest(setting, carried, tracks).resting_at(0), True


def _with_cameras(
    setting: Setting, estimate: Estimate, on_object: Sightings, on_set: Sightings, find_zoom: bool
) -> Estimate:
    """The object's tracks sharpen the cameras too, once it is known how they move."""
    freedom = replace(
        everything(estimate, True),
        zoom=find_zoom and parallax(estimate.camera_from_base, setting.centre) > ENOUGH_PARALLAX,
    )
    for _ in range(2):
        still = explained(
            replace(setting.resting(estimate.frames), camera_from_base=estimate.camera_from_base, zoom=estimate.zoom),
            on_set,
        )
        evidence = Evidence(
            explained(estimate, on_object).thinned(1200), priors=track_priors(setting), on_set=still.thinned(1000)
        )
        estimate = adjust(estimate, evidence, freedom, 5)[0]
    return estimate


def _explained_shares(estimate: Estimate, tracks: Sightings) -> np.ndarray:
    """Of the sightings, in each fifth of the clip."""
    follows, edges = fit_tracks(estimate, tracks).error < EXPLAINED, np.linspace(0, len(estimate.frames), 6).astype(int)
    counts = np.array([tracks.overlap(start, stop) for start, stop in zip(edges[:-1], edges[1:], strict=True)])
    return (counts @ follows + 1) / (counts.sum(1) + 1)


def _carried_base(resting: Estimate, tracks: Sightings) -> Estimate:
    """The largest rigid piece, with the world at the first frame as its rest frame."""
    body = follow_body(resting.frames, tracks, lambda _: None)
    return body.in_frame(invert(resting.camera_from_base[0]) @ body.camera_from_base[0])


def _rooted_at_stillest(setting: Setting, estimate: Estimate, tracks: Sightings) -> Estimate:
    """The largest piece may be a lid. The base is the part that moves least in the world."""
    fits = fit_tracks(estimate.resting_at(0), tracks)
    in_world = setting.cameras.world_from_camera[estimate.frames] @ estimate.resting_at(0).camera_from_parts()

    def travel(part: int) -> float:
        points = fits.points[(fits.part == part) & (fits.error < EXPLAINED)]
        paths = transform(in_world[part, :, None], points)
        return float(np.linalg.norm(paths.std(0), axis=1).mean()) if len(points) else np.inf

    return estimate.rooted_at(min(range(len(in_world)), key=travel))
