"""What is known of a clip before its parts are: the cameras, where the object is, and how good the tracks are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..errors import KinerigError
from ..footage.types import Depths, Masks, Tracks
from ..geometry.rigid import invert, pose, rotate, transform, unit
from ..take.types import Cameras
from .adjust import fit_tracks
from .cameras import SET_SCALES, track_noise, with_poses
from .estimate import Estimate, poses_at
from .outlines import masked_frames, trace
from .sightings import Sightings, inverse_depth, sight
from .terms.tracks import Scales

NOISE_STEPS = 4  # in each of which the noise at most doubles
SOUND_SHARE = 0.3  # of the set's tracks that are surely not on hands or shadows
USUAL_ERROR = 0.55  # mean squared error, in noises, that those should keep below
STILL = 1e-4  # world units; cameras that move by less only differ in their rounding
SAME_UNIT = 2.5  # factor by which two measures of the object's distance may differ
CLEAR_PARALLAX = np.radians(25)  # past which the middles of the masks locate the object


@dataclass(frozen=True)
class Setting:
    cameras: Cameras
    centre: np.ndarray  # (3,) of the object, roughly, in the world
    radius: float
    noise: np.ndarray  # (frames,) of a track beyond its own, on the plane at unit depth

    def resting(self, frames: np.ndarray) -> Estimate:
        return standing(self.cameras, frames)

    def world_from_base(self, estimate: Estimate) -> np.ndarray:
        return self.cameras.world_from_camera[estimate.frames] @ estimate.camera_from_base

    def at(self, estimate: Estimate, frames: np.ndarray) -> Estimate:
        """Interpolated in the world, so that the camera's shake does not pass into the object."""
        about = pose(np.eye(3), self.centre)
        poses = poses_at(self.world_from_base(estimate) @ about, estimate.frames, frames) @ invert(about)
        return replace(estimate.at(frames), camera_from_base=self.resting(frames).camera_from_base @ poses)

    def loosened(self, share: float) -> "Setting":
        """With tracks trusted to no less than that share of the object's radius."""
        distance = np.median(np.linalg.norm(self.cameras.world_from_camera[:, :3, 3] - self.centre, axis=1))
        return replace(self, noise=np.maximum(self.noise, share * self.radius / distance))

    def adopting(self, estimate: Estimate) -> "Setting":
        """With the cameras that keep this estimate's base standing still."""
        return replace(self, cameras=with_poses(self.cameras, self.at(estimate, np.arange(len(self.cameras.lens)))))

    def on_set(self, tracks: Tracks, frames: np.ndarray) -> Sightings:
        found = sight(tracks, ~tracks.on_subject, frames, self.cameras, None, self.noise, SET_SCALES)
        return replace(found, expected=self._nearness(self.resting(frames)))

    def _nearness(self, estimate: Estimate) -> np.ndarray:
        return 1 / transform(estimate.camera_from_base, self.centre)[:, 2].clip(self.radius / 2)

    def sightings(self, tracks: Tracks, depths: Depths | None, estimate: Estimate, least: int = 3) -> Sightings:
        """The object's tracks on the estimate's frames."""
        scales = Scales(1.0, depth_pull=1.0, depth_range=2.5, surface_noise=1.0, surface_weight=0.0)
        return replace(
            sight(tracks, tracks.on_subject, estimate.frames, self.cameras, depths, self.noise, scales, least),
            expected=self._nearness(estimate),
        )


def standing(cameras: Cameras, frames: np.ndarray) -> Estimate:
    """An object that stands still in the world."""
    return Estimate(frames, invert(cameras.world_from_camera[frames]))


def parallax(camera_from_base: np.ndarray, centre: np.ndarray) -> float:
    """The widest angle between the directions from which the centre is seen."""
    directions = unit(invert(camera_from_base)[:, :3, 3] - centre)
    return float(np.arccos((directions @ directions.T).min().clip(-1, 1)))


def survey(
    cameras: Cameras, masks: Masks, tracks: Tracks, depths: Depths | None, keys: np.ndarray, given: bool
) -> Setting:
    outlines = trace(masks, cameras, masked_frames(masks, 16), 64, 1.0)
    resting = standing(cameras, keys)
    eyes, rays = (
        cameras.world_from_camera[outlines.frames, :3, 3],
        rotate(cameras.world_from_camera[outlines.frames], outlines.centres()),
    )
    across = np.eye(3) - unit(rays)[:, :, None] * unit(rays)[:, None]
    centre = np.linalg.lstsq(across.sum(0), rotate(across, eyes).sum(0), rcond=None)[0]
    distances = transform(invert(cameras.world_from_camera[outlines.frames]), centre)[:, 2]
    misses = np.linalg.norm(rotate(across, centre - eyes), axis=1)
    found = (
        distances.min() > 0
        and np.median(misses / distances) < outlines.radius
        and (unit(rays) @ unit(rays).T).min() < np.cos(CLEAR_PARALLAX)
        and parallax(resting.camera_from_base, centre) > CLEAR_PARALLAX
    )
    sensed = _given_distance(masks, depths)
    if given and found and sensed and not 1 / SAME_UNIT < sensed / np.median(distances) < SAME_UNIT:
        raise KinerigError(
            "The cameras and the depth maps disagree on the object's distance: the cameras must be in metres."
        )
    if sensed or not found:
        distances = np.full(len(eyes), sensed or _tracked_distance(cameras, tracks, resting))
        centre = (eyes + rays * distances[:, None]).mean(0)
    distance = float(np.median(distances))

    setting = Setting(cameras, centre, outlines.radius * distance, track_noise(cameras))
    for _ in range(NOISE_STEPS):
        setting = replace(setting, noise=setting.noise * _noise_growth(setting, tracks, resting))
    return setting


def _noise_growth(setting: Setting, tracks: Tracks, resting: Estimate) -> np.ndarray:
    """Blur, a rolling shutter and poor cameras come and go. The set's tracks show when."""
    on_set = setting.on_set(tracks, resting.frames).thinned(800)
    errors, growth = fit_tracks(resting, on_set).error, np.ones(len(resting.frames))
    for frame, shown in enumerate(on_set.seen[..., 4].T > 0):
        if shown.any():
            growth[frame] = np.clip(np.quantile(errors[shown], SOUND_SHARE) / USUAL_ERROR, 1, 4) ** 0.5
    return np.interp(np.arange(len(setting.noise)), resting.frames, gaussian_filter1d(growth, 1.5, mode="nearest"))


def _given_distance(masks: Masks, depths: Depths | None) -> float | None:
    if depths is None:
        return None
    views = range(0, len(masks.frames), max(1, len(masks.frames) // 8))
    places = (
        (np.argwhere(masks.subject[view, ::4, ::4])[:, ::-1] * 4 + 0.5) / masks.subject.shape[:0:-1] for view in views
    )
    nearness = np.concatenate(
        [inverse_depth(depths.metres[masks.frames[view]], at) for view, at in zip(views, places, strict=True)]
    )
    return 1 / float(np.nanmedian(nearness)) if np.isfinite(nearness).any() else None


def _tracked_distance(cameras: Cameras, tracks: Tracks, resting: Estimate) -> float:
    """From whichever of the object's tracks stand still. A camera that does not move leaves it at one."""
    baseline = float(np.linalg.norm(np.ptp(cameras.world_from_camera[:, :3, 3], axis=0)))
    own = sight(tracks, tracks.on_subject, resting.frames, cameras, None, track_noise(cameras), SET_SCALES)
    if baseline < STILL or not len(own):
        return 1.0
    fits = fit_tracks(resting, replace(own, expected=own.expected / (10 * baseline)))
    still = fits.error <= np.quantile(fits.error, 0.4)
    return float(np.median(transform(resting.camera_from_base[own.runs[still, 0]], fits.points[still])[:, 2]))
