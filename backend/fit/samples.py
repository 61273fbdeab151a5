"""Points known to lie on the object's surface: triangulated tracks, and pixels of given depth."""

from dataclasses import dataclass, replace

import numpy as np

from ..footage.types import Depths, Masks
from ..geometry.camera import unproject
from ..geometry.rigid import invert, transform, unit
from ..solve.adjust import fit_tracks
from ..solve.estimate import Estimate
from ..solve.evidence import Voids
from ..solve.membership import EXPLAINED, decisive_parts, part_errors
from ..solve.outlines import Outlines
from ..solve.setting import Setting
from ..solve.sightings import Sightings, busyness, inverse_depth
from .carve import may_be_filled

MIN_PARALLAX = np.radians(8)  # under which a track's depth is too rough to shape anything
DEPTH_SAMPLES = 1500  # per view
SLACK = 0.015  # object radii by which a sample may be off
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
    setting: Setting, solved: Estimate, sightings: Sightings, masks: Masks, depths: Depths | None, views: np.ndarray
) -> Samples:
    """`views` are those of the estimate's frames in which to take the samples."""
    fits, owners = fit_tracks(solved, sightings), decisive_parts(part_errors(solved, sightings))
    eyes = invert(solved.camera_from_parts())[fits.part[:, None], _spread_frames(sightings), :3, 3]
    rays = unit(fits.points[:, None] - eyes)
    measured = ((rays[:, :1] * rays).sum(2).min(1) < np.cos(MIN_PARALLAX)) & ~sightings.stuck() | (
        sightings.seen[..., 3] > 0
    ).any(1)
    sound = measured & (fits.error < EXPLAINED)
    points = [fits.points[sound & (owners == part)] for part in range(len(solved.joints) + 1)]

    poses, in_views, parts = solved.camera_from_parts(), [], []
    for view, frame in zip(np.searchsorted(solved.frames, views), views, strict=True):
        shown = sound & (sightings.seen[:, view, 4] > 0)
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


def _spread_frames(sightings: Sightings) -> np.ndarray:
    """(tracks, few) each one's first and last frame, and others between in a long clip, whose camera comes back."""
    shares = np.linspace(0, 1, round(2 * busyness(sightings.seen.shape[1])))
    ranks = ((sightings.lengths[:, None] - 1) * shares).round()
    passed = (sightings.seen[..., 4] != 0).cumsum(1)
    return (passed[:, None] > ranks[..., None]).argmax(2)


def with_surer_parts(
    estimate: Estimate, samples: Samples, outlines: Outlines, depths: np.ndarray, radius: float
) -> Samples:
    """A sample of no sure part goes to the only one that would not carry it through empty space."""
    poses, sightings = estimate.camera_from_parts(), samples.sightings
    in_parts = transform(invert(poses)[:, sightings.runs[:, 0]], _in_camera(sightings))
    possible = np.array(
        [may_be_filled(own, each, outlines, depths, SLACK * radius) for own, each in zip(in_parts, poses, strict=True)]
    )
    found = np.where((sightings.parts < 0) & (possible.sum(0) == 1), possible.argmax(0), -1)
    points = [np.vstack([known, in_parts[part, found == part]]) for part, known in enumerate(samples.points)]
    return replace(samples, sightings=replace(sightings, parts=np.maximum(sightings.parts, found)), points=points)


def _in_camera(once: Sightings) -> np.ndarray:
    x, y, nearness = once.seen[np.arange(len(once)), once.runs[:, 0], :3].T
    return np.stack([x, y, np.ones_like(x)], 1) / nearness[:, None]


def landmarks_of(estimate: Estimate, samples: Samples, radius: float) -> Landmarks:
    """`estimate` is on the samples' views. A sample of no sure part goes to the one whose surface is nearest."""
    fits = fit_tracks(estimate, samples.sightings.scaled(measured=True, surface_noise=radius, surface_weight=1.0))
    return Landmarks(
        fits.points, invert(estimate.camera_from_parts())[fits.part, samples.sightings.runs[:, 0], :3, 3], fits.part
    )


def voids_of(estimate: Estimate, samples: Samples, radius: float, noise: float, weight: float) -> Voids:
    """For each part, places in front of the samples and on the other parts. `estimate` is on the samples' views."""
    rng, points, views = np.random.default_rng(0), _in_camera(samples.sightings), samples.sightings.runs[:, 0]
    before = points * (1 - radius * rng.uniform(0.15, 0.8, (len(points), 1)) ** 2 / points[:, 2:])
    poses, clouds = estimate.camera_from_parts(), []
    for part, rest_from_camera in enumerate(invert(poses)):
        cloud = [transform(rest_from_camera[views], before)]
        for other, points in enumerate(samples.points):
            slides_into = other > 0 and (estimate.joints[other - 1].kind, estimate.joints[other - 1].parent) == (
                "slide",
                part,
            )
            if other != part and not slides_into:
                points, when = (
                    points[:: 1 + len(points) // 600],
                    rng.integers(poses.shape[1], size=len(points[:: 1 + len(points) // 600])),
                )
                cloud.append(transform((rest_from_camera @ poses[other])[when], points))
        clouds.append(np.vstack(cloud))
    return Voids(np.vstack(clouds), np.cumsum([0, *map(len, clouds)]), noise * radius, weight / (len(before) + 50))


def _depth_points(setting: Setting, masks: Masks, depths: Depths, frame: int) -> np.ndarray:
    mask = masks.subject[np.searchsorted(masks.frames, frame)]
    pixels = np.argwhere(mask)[:, ::-1] + 0.5
    pixels = pixels[np.random.default_rng(frame).integers(len(pixels), size=DEPTH_SAMPLES)]
    nearness = inverse_depth(depths.metres[frame], pixels / mask.shape[::-1])
    return (unproject(setting.cameras.lens[frame], pixels) / nearness[:, None])[np.isfinite(nearness)]
