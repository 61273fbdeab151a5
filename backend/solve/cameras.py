"""Cameras for footage that came without them, from the tracks on the set."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..footage.glimpse import evenly
from ..footage.tracks import tracking_size
from ..footage.types import Depths, Frames, Tracks
from ..geometry.rigid import invert
from ..take.types import Cameras
from .adjust import adjust, fit_tracks
from .between import fill_in
from .estimate import Estimate
from .evidence import Evidence, Freedom
from .rigid import follow_body, settle, turns_in_place
from .sightings import Sightings, sight
from .terms.tracks import Scales

FIELD_OF_VIEW = np.radians(62)  # across the longer side; a phone's main camera in video mode
TRACK_NOISE = 0.1  # pixels at the tracking resolution, beyond what a track itself admits to
LENS_NOISE = 3.0  # times that, while the lens is only a guess
SET_SCALES = Scales(blur=1.0, depth_pull=0.1, depth_range=300.0, surface_noise=1.0, surface_weight=0.0)
SOLVER_FRAMES, MOST_SOLVER_FRAMES = 60, 240
SIGHTINGS_PER_TRACK = 12  # that a typical track should keep on the solver's frames
FEW_TRACKS = 25  # alive on the set at a time; with fewer, the object's own are used too
TURNING_ERROR = 2.0  # mean squared error, in noises, up to which a track agrees that the camera only turns
TURNING_SHARE = 0.35  # of the sightings that must agree; hands and shadows may hold most of the others
ZOOM_PARALLAX = 0.25  # radians of parallax, below which the focal length cannot be told
MAX_ZOOM = 2.2  # a focal length further than this factor from the usual one is a failed solve


def solver_frames(tracks: Tracks, count: int) -> np.ndarray:
    """Evenly spread, and closer where tracks are short-lived."""
    lengths = np.diff(tracks.offsets)
    groups = (lengths[tracks.on_subject == subject] for subject in (True, False))
    typical = min((np.median(np.repeat(group, group)) for group in groups if len(group)), default=count)
    return evenly(count, int(np.clip(SIGHTINGS_PER_TRACK * count / typical, SOLVER_FRAMES, MOST_SOLVER_FRAMES)))


def track_noise(cameras: Cameras) -> np.ndarray:
    """Per frame, on the plane at unit depth."""
    return TRACK_NOISE * cameras.size[0] / tracking_size(cameras.size)[0] / cameras.lens[:, 0]


def with_poses(cameras: Cameras, estimate: Estimate) -> Cameras:
    lens = cameras.lens * (estimate.zoom, estimate.zoom, 1, 1)
    return replace(cameras, world_from_camera=invert(estimate.camera_from_base), lens=lens)


def solve_cameras(
    frames: Frames, tracks: Tracks, depths: Depths | None, known_focal: float | None, report: Callable[[float], None]
) -> Cameras:
    """Without depth, the world's unit is about the distance to the set."""
    focal = known_focal or max(frames.size) / 2 / np.tan(FIELD_OF_VIEW / 2)
    lens = np.tile([focal, focal, *np.divide(frames.size, 2)], (frames.count, 1))
    cameras = Cameras(np.tile(np.eye(4), (frames.count, 1, 1)), lens, frames.size)
    alive_on_set = np.diff(tracks.offsets)[~tracks.on_subject].sum() / frames.count
    sensed = np.zeros(0) if depths is None else depths.metres[:, ::8, ::8]
    nearness = 1 / float(np.median(sensed[sensed > 0])) if sensed.any() else 1.0

    def sightings(which: np.ndarray, on: np.ndarray) -> Sightings:
        return replace(
            sight(tracks, which, on, cameras, depths, LENS_NOISE * track_noise(cameras), SET_SCALES),
            expected=np.full(len(on), nearness),
        )

    keys = solver_frames(tracks, frames.count)
    which = ~tracks.on_subject
    estimate, only_turns = _turning(keys, sightings(which, keys))
    if not only_turns:
        which = which | (alive_on_set < FEW_TRACKS)
        estimate = _moving(keys, sightings(which, keys), known_focal is None, report)
    freedom = Freedom(turn=True, shift=not only_turns)
    everywhere = estimate.at(np.arange(frames.count))
    return with_poses(
        cameras, fill_in(everywhere, keys, lambda chunk: Evidence(sightings(which, chunk.frames).thinned(400)), freedom)
    )


def _turning(keys: np.ndarray, tracks: Sightings) -> tuple[Estimate, bool]:
    """A camera that only turns, and whether that explains the tracks."""
    estimate = turns_in_place(keys, tracks)
    if len(tracks) < FEW_TRACKS / 2:
        return estimate, True
    estimate = adjust(estimate, Evidence(tracks.thinned(300)), Freedom(turn=True), 6, 0.005)[0]
    errors = np.repeat(fit_tracks(estimate, tracks).error, tracks.lengths)
    return estimate, bool(np.quantile(errors, TURNING_SHARE) < TURNING_ERROR)


def _moving(keys: np.ndarray, tracks: Sightings, find_zoom: bool, report: Callable[[float], None]) -> Estimate:
    estimate = follow_body(keys, tracks, report)
    centres = invert(estimate.camera_from_base)[:, :3, 3]
    distance = np.quantile(
        np.linalg.norm(fit_tracks(estimate, tracks).points - centres[tracks.runs[:, 0]], axis=1), 0.15
    )
    if find_zoom and np.linalg.norm(np.ptp(centres, axis=0)) > ZOOM_PARALLAX * distance:
        zoomed = estimate
        for _ in range(2):
            zoomed = settle(zoomed, tracks, Freedom(turn=True, shift=True, zoom=True), 12)
        estimate = zoomed if 1 / MAX_ZOOM < zoomed.zoom < MAX_ZOOM else estimate
    return estimate
