"""Points known to lie on the object's surface: triangulated tracks, and pixels of given depth."""

from dataclasses import dataclass, replace

import numpy as np

from ..footage.tracks import Tracks
from ..footage.types import Depths, Masks
from ..geometry.camera import unproject
from ..geometry.rigid import invert, transform, unit
from ..solve.adjust import fit_tracks
from ..solve.estimate import Estimate
from ..solve.membership import EXPLAINED, decisive_parts, part_errors
from ..solve.setting import Setting
from ..solve.sightings import Sightings, inverse_depth

MIN_PARALLAX = np.radians(8)  # under which a track's depth is too rough to shape anything
DEPTH_SAMPLES = 1500  # per view
PINNED = 1e5  # one over a sample's noise, so that it stays where it was measured


@dataclass(frozen=True)
class Landmarks:
    """Measured points of the surface, in the rest frame. The space between each and its eye is empty."""

    points: np.ndarray  # (n, 3)
    eyes: np.ndarray  # (n, 3) where the camera was, against the point's part, when it saw it
    part: np.ndarray  # (n,)


@dataclass(frozen=True)
class Samples:
    views: np.ndarray  # frames of the clip
    sightings: Sightings  # each seen once, with its depth, on the views' frames
    points: list[np.ndarray]  # per part, those that are surely its own; rest frame
    in_views: list[np.ndarray]  # per view, those that it sees; camera frame


def surface_samples(
    setting: Setting,
    everywhere: Estimate,
    solved: Estimate,
    masks: Masks,
    tracks: Tracks,
    depths: Depths | None,
    views: np.ndarray,
) -> Samples:
    """`everywhere` holds every frame, `solved` the solver's, and `views` the frames to take the samples in."""
    sightings = setting.sightings(tracks, depths, solved)
    fits, owners = fit_tracks(solved, sightings), decisive_parts(part_errors(solved, sightings))
    eyes = invert(solved.camera_from_parts())[fits.part[:, None], sightings.runs - (0, 1), :3, 3]
    rays = unit(fits.points[:, None] - eyes)
    measured = ((rays[:, 0] * rays[:, 1]).sum(1) < np.cos(MIN_PARALLAX)) | (sightings.seen[..., 3] > 0).any(1)
    sound = measured & (fits.error < EXPLAINED)
    points = [fits.points[sound & (owners == part)] for part in range(len(solved.joints) + 1)]

    poses, spans = everywhere.during(views).camera_from_parts(), solved.frames[sightings.runs - (0, 1)]
    in_views, parts = [], []
    for view, frame in enumerate(views):
        shown = sound & (spans[:, 0] <= frame) & (frame <= spans[:, 1])
        given = np.zeros((0, 3)) if depths is None else _depth_points(setting, masks, depths, frame)
        in_views.append(np.vstack([transform(poses[fits.part[shown], view], fits.points[shown]), given]))
        parts.append(np.concatenate([owners[shown], np.full(len(given), -1)]))

    rng, flat = np.random.default_rng(0), np.vstack(in_views)
    picked = rng.permutation(len(flat))[:4000]
    view_of, flat = np.repeat(np.arange(len(views)), [len(each) for each in in_views])[picked], flat[picked]
    seen = np.zeros((len(flat), len(views), 7))
    seen[np.arange(len(flat)), view_of] = np.column_stack(
        [flat[:, :2] / flat[:, 2:], 1 / flat[:, 2], PINNED * flat[:, 2], np.tile([PINNED, 0, PINNED], (len(flat), 1))]
    )
    expected = np.interp(views, solved.frames, sightings.expected)
    once = Sightings(
        seen, np.stack([view_of, view_of + 1], 1), np.concatenate(parts)[picked], expected, sightings.scales
    )
    return Samples(views, once.scaled(depth_pull=0.0), points, in_views)


def landmarks_of(estimate: Estimate, samples: Sightings) -> Landmarks:
    fits = fit_tracks(estimate, samples)
    return Landmarks(fits.points, invert(estimate.camera_from_parts())[fits.part, samples.runs[:, 0], :3, 3], fits.part)


def _depth_points(setting: Setting, masks: Masks, depths: Depths, frame: int) -> np.ndarray:
    mask = masks.subject[np.searchsorted(masks.frames, frame)]
    pixels = np.argwhere(mask)[:, ::-1] + 0.5
    pixels = pixels[np.random.default_rng(frame).integers(len(pixels), size=DEPTH_SAMPLES)]
    nearness = inverse_depth(depths.metres[frame], pixels / mask.shape[::-1])
    return (unproject(setting.cameras.lens[frame], pixels) / nearness[:, None])[np.isfinite(nearness)]
