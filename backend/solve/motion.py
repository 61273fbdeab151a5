"""The stage that finds cameras, parts and joints, by the route that the footage allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..errors import KinerigError
from ..footage.types import DepthPrior, Depths, Frames, Masks, Tracks
from ..geometry.rigid import invert, transform
from ..take.types import Cameras
from .adjust import adjust, fit_tracks
from .cameras import solve_cameras, solver_frames
from .estimate import Estimate
from .evidence import Evidence, Priors, everything
from .joints import find_joints, trackless_parts, with_free_parts
from .membership import EXPLAINED, Search, explained
from .one_side import OneSide
from .outlines import masked_frames
from .pins import FlipPin, LinePin, Pin
from .relief import Relief, sample_relief
from .rigid import follow_body
from .setting import Setting, parallax, survey
from .sightings import Sightings
from .single_view import solve_single_view

ENOUGH_PARALLAX = np.radians(20)  # from which depth is measured rather than guessed
ENOUGH_DEPTH = 0.2  # share of the sightings that given depth must cover; sensors miss black and shiny things
ENOUGH_TRACKS = 30  # alive on the object at a time, for tracks alone to find its joints
POORLY_EXPLAINED = 0.25  # share of the sightings, in the worst stretch, below which the base may be moving
SET_KEPT = 0.9  # share of the set's sightings that must still fit when the base is taken to stand still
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
    lines: tuple[LinePin, ...] = ()
    flips: tuple[FlipPin, ...] = ()
    worsened: float = 1.0  # the cost after the user's corrections over that before

    @property
    def pins(self) -> tuple[Pin, ...]:
        return (*self.lines, *self.flips)


def solve_motion(
    frames: Frames,
    masks: Masks,
    tracks: Tracks,
    given: Cameras | None,
    depths: Depths | None,
    focal: float | None,
    prior: DepthPrior | None,
    report: Callable[[float], None],
    tracked: Cameras | None = None,
) -> Motion:
    """`focal` is in pixels of the stored frames. `tracked` are cameras that were solved from the tracks alone."""
    if masks.subject.any((1, 2)).sum() < 2:
        raise KinerigError("The object shows in only one frame's mask: mark it on a later frame too.")
    known = given or (tracked if depths is None and focal is None else None)
    cameras = known or solve_cameras(frames, tracks, depths, focal, lambda done: report(0.2 * done))
    keys = _on_masks(solver_frames(tracks, frames.count), masks)
    setting = survey(cameras, masks, tracks, depths, keys, given is not None)
    resting = setting.resting(keys)
    sightings = setting.sightings(tracks, depths, resting)

    def rest_of_stage(done: float) -> None:
        report(0.2 + 0.8 * done)

    has_depth = (sightings.seen[..., 3] > 0).sum() > ENOUGH_DEPTH * sightings.lengths.sum() or parallax(
        resting.camera_from_base, setting.centre
    ) > ENOUGH_PARALLAX
    if has_depth and sightings.lengths.sum() > ENOUGH_TRACKS * len(keys) and len(keys) > 3:
        on_set = None if given else setting.on_set(tracks, keys)
        sightings = _unstuck(resting, sightings)
        estimate, base_moves = _from_tracks(setting, resting, sightings, on_set, rest_of_stage)
        if on_set is not None:
            joint = _with_cameras(setting, estimate, sightings, on_set, focal is None)
            # A base that seems to move may only show where the set's tracks misled the cameras.
            if not base_moves or _followed(joint, on_set) > SET_KEPT * _followed(resting, on_set):
                setting, estimate, base_moves = setting.adopting(joint), replace(joint, zoom=1.0), False
        return Motion(setting, estimate, True, base_moves, given is not None)
    side = OneSide.of(setting, masks, tracks, sample_relief(prior, masks, cameras) if prior else None)
    choice = solve_single_view(side, rest_of_stage)
    return Motion(
        setting,
        choice.estimate,
        False,
        choice.base_moves,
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
    """Just enough to carry a joint smoothly through frames in which nothing on its part is tracked.

    `weight` is that of a sighting.
    """
    return Priors(
        radius=setting.radius,
        pivot=setting.centre,
        value_rate=0.1,
        value_bend=0.003,
        pin_weight=1e8 * weight,
    )


def _unstuck(resting: Estimate, tracks: Sightings) -> Sightings:
    """Without the tracks that keep their place in the picture as the object passes: dust, sensor noise, a logo."""
    return tracks.pick(~tracks.stuck() | (fit_tracks(resting, tracks).error < EXPLAINED))


def _from_tracks(
    setting: Setting, resting: Estimate, tracks: Sightings, on_set: Sightings | None, report: Callable[[float], None]
) -> tuple[Estimate, bool]:
    standing_search, carried_search = (
        Search(tracks, track_priors(setting), False, on_set),
        Search(tracks, track_priors(setting), True),
    )
    standing = find_joints(standing_search, resting, report)
    shares, hollow = _explained_shares(standing, tracks), trackless_parts(standing_search, standing) > 1
    if hollow or shares.min() < max(POORLY_EXPLAINED, 0.6 * shares.max()):
        carried = find_joints(carried_search, _carried_base(resting, tracks), report)
        gain = 0.9 if len(standing.joints) > len(carried.joints) + 1 else MOVING_BASE_GAIN
        freed = with_free_parts(standing_search, standing)
        if _explained_shares(carried, tracks).mean() > gain * shares.mean() and not _stands_on_its_base(
            standing_search, freed
        ):
            return _rooted_at_stillest(setting, with_free_parts(carried_search, carried), tracks).resting_at(0), True
        return freed.resting_at(0), False
    return with_free_parts(standing_search, standing).resting_at(0), False


def _stands_on_its_base(search: Search, estimate: Estimate) -> bool:
    """Whether a free part accounts for what moves, and a good share of the tracks stands still throughout."""
    still = _explained_shares(estimate.bare(), search.tracks)
    return any(joint.kind == "free" for joint in estimate.joints) and still.min() > POORLY_EXPLAINED / 2


def _followed(estimate: Estimate, on_set: Sightings) -> int:
    return int(explained(estimate.bare(), on_set).lengths.sum())


def _with_cameras(
    setting: Setting, estimate: Estimate, on_object: Sightings, on_set: Sightings, find_zoom: bool
) -> Estimate:
    """The object's tracks sharpen the cameras too, once it is known how they move."""
    freedom = replace(
        everything(estimate, True),
        zoom=find_zoom and parallax(estimate.camera_from_base, setting.centre) > ENOUGH_PARALLAX,
    )
    for slack in (50.0, 8.0, 2.0):
        still = explained(estimate.bare(), on_set, slack)
        evidence = Evidence(
            explained(estimate, on_object).thinned(1200), priors=track_priors(setting), on_set=still.thinned(1000)
        )
        estimate = adjust(estimate, evidence, freedom, 5)[0]
    return estimate


def _explained_shares(estimate: Estimate, tracks: Sightings) -> np.ndarray:
    """Of the sightings, in each fifth of the clip."""
    follows, edges = fit_tracks(estimate, tracks).error < EXPLAINED, np.linspace(0, len(estimate.frames), 6).astype(int)
    counts = np.array([tracks.overlap(start, stop) for start, stop in pairwise(edges)])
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
