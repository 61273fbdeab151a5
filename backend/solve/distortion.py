"""Radial lens distortion, from how the set's tracks bend as the camera moves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ..footage.lens import Distortion, LensCheck
from ..footage.types import Frames, Tracks
from ..take.types import Cameras
from .adjust import adjust
from .cameras import LENS_NOISE, SET_SCALES, solve_cameras, solver_frames, track_noise
from .estimate import Estimate
from .evidence import Evidence, Freedom
from .membership import explained
from .setting import standing
from .sightings import Sightings, sight

MIN_TURN = np.radians(15)  # of the camera, below which points do not cross enough of the picture to tell
MOST = 0.25  # share by which the picture's corners may be drawn in or pushed out
NOTICEABLE = 0.02  # such a share; phones correct their own lenses to less
CLEAR_GAIN = 0.85  # times the tracks' cost through a pinhole, that a distortion must reach


def check_lens(frames: Frames, tracks: Tracks, report: Callable[[float], None]) -> LensCheck:
    cameras = solve_cameras(frames, tracks, None, None, report)
    return LensCheck(cameras, _distortion(cameras, tracks))


def _distortion(cameras: Cameras, tracks: Tracks) -> Distortion | None:
    keys = solver_frames(tracks, len(cameras.lens))
    aheads = cameras.world_from_camera[keys, :3, 2]
    if (aheads @ aheads.T).min() > np.cos(MIN_TURN):
        return None
    estimate, corner = standing(cameras, keys), float(np.linalg.norm(cameras.lens[0, 2:] / cameras.lens[0, :2]))
    on_set = sight(tracks, ~tracks.on_subject, keys, cameras, None, LENS_NOISE * track_noise(cameras), SET_SCALES)
    on_set = explained(estimate, on_set, 20.0).thinned(400)

    def fitted(share: float) -> tuple[Estimate, float]:
        return adjust(
            estimate, Evidence(_straightened(on_set, share / corner**2)), Freedom(turn=True, shift=True, zoom=True), 8
        )

    plain = fitted(0.0)[1]
    if min(fitted(sign * 2 * NOTICEABLE)[1] for sign in (-1, 1)) >= plain:
        return None
    share = minimize_scalar(lambda each: fitted(each)[1], bounds=(-MOST, MOST), options={"xatol": 0.004}).x
    best, cost = fitted(share)
    if abs(share) < NOTICEABLE or cost > CLEAR_GAIN * plain:
        return None
    focal, (x, y) = cameras.lens[0, 0] * best.zoom, cameras.lens[0, 2:]
    return Distortion("SIMPLE_RADIAL", (focal, x, y, share / corner**2 * best.zoom**2), cameras.size)


def _straightened(tracks: Sightings, bend: float) -> Sightings:
    """As a pinhole would have seen them, if the lens moves a point at radius r by the factor 1 + bend r²."""
    seen = tracks.seen.copy()
    squares = np.nan_to_num((seen[..., :2] ** 2).sum(-1, keepdims=True))
    factor = np.ones_like(squares)
    for _ in range(8):
        factor = np.maximum(1 + bend * squares / factor**2, 0.6)
    seen[..., :2] /= factor
    seen[..., 4:] *= factor * (1 + bend * squares / factor**2).clip(0.6)  # so that shrinking the picture gains nothing
    return replace(tracks, seen=seen)
