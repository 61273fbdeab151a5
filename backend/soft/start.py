"""Where training starts: the cameras, and the subject's first shape and motion by the route that the footage allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..fit.placing import camera_up
from ..fit.refine import Refined, refine
from ..fit.shape import fit_shape
from ..footage.glimpse import evenly
from ..footage.types import Depths, Frames, Masks, Tracks
from ..geometry.camera import project
from ..geometry.rigid import frame_about, invert, pose, transform
from ..job import STILL_CAMERAS
from ..quality import Quality
from ..solve.adjust import fit_tracks
from ..solve.cameras import solve_cameras, solver_frames
from ..solve.motion import ENOUGH_PARALLAX, solve_motion
from ..solve.setting import STILL, Setting, parallax, survey
from ..take.types import Cameras
from .body import Footage
from .carrying import carried_sketches
from .sketch import NODES, Sketch, clustered, continued, means_by

FOOT_TRACKS, FOOT_FRAMES = 8, 12  # of the set, nearest to the subject's lowest point; and frames that are asked


@dataclass(frozen=True)
class Start:
    cameras: Cameras
    sketches: tuple[Sketch, ...]


def find_start(
    frames: Frames,
    masks: Masks,
    tracks: Tracks,
    given: Cameras | None,
    depths: Depths | None,
    focal: float | None,
    quality: Quality,
    report: Callable[[float], None],
) -> Start:
    cameras = given or solve_cameras(frames, tracks, depths, focal, lambda done: report(0.1 * done))
    keys = solver_frames(tracks, frames.count)
    setting, aheads = (
        survey(cameras, masks, tracks, depths, keys, given is not None),
        cameras.world_from_camera[:, :3, 2],
    )
    swing = parallax(invert(cameras.world_from_camera), setting.centre)
    is_measured = depths is not None or (swing > ENOUGH_PARALLAX and (aheads @ aheads.T).min() < STILL_CAMERAS)
    if is_measured:
        motion = solve_motion(frames, masks, tracks, given, depths, focal, None, lambda done: report(0.1 + 0.3 * done))
        model = fit_shape(frames, masks, tracks, motion, depths, lambda done: report(0.4 + 0.2 * done))
        # A doubt about one joint's axis is no fault here. One about the whole says that the parts miss the footage.
        if model.measured and all(doubt.joint is not None for doubt in model.assessment.doubts):
            refined = refine(frames, masks, model, quality, lambda done: report(0.6 + 0.4 * done))
            return Start(model.cameras, (sketch_of_rig(refined),))
    centre = setting.centre if is_measured else _on_the_ground(setting, masks, tracks, keys)
    if given is None:
        turn = frame_about(camera_up(cameras), cameras.world_from_camera[0, :3, 0])[:, [1, 2, 0]].T
        cameras = replace(cameras, world_from_camera=pose(turn, -turn @ centre) @ cameras.world_from_camera)
        centre = np.zeros(3)
    footage, begun = Footage(frames, masks, tracks, cameras, depths, centre), 0.6 if is_measured else 0.1
    return Start(cameras, carried_sketches(footage, quality.gaussians, lambda done: report(begun + (1 - begun) * done)))


def sketch_of_rig(rig: Refined) -> Sketch:
    gaussians = rig.gaussians
    spacing = 2 * float(np.median(gaussians.scale.max(1)))
    node, nodes = clustered(gaussians.centre, gaussians.part, spacing * np.sqrt(len(gaussians.part) / NODES))
    body = means_by(node, gaussians.part[:, None])[:, 0].round().astype(int)
    poses = rig.skeleton.world_from_rest()[body].swapaxes(0, 1).astype(np.float32)
    onward = continued(poses[-2:][0], poses[-1])
    return Sketch(0, 0, replace(gaussians, part=node), nodes, body, poses, onward)


def _on_the_ground(setting: Setting, masks: Masks, tracks: Tracks, keys: np.ndarray) -> np.ndarray:
    """The subject's centre. Its own tracks move, and so tell no distance, but it stands on the set, whose tracks do."""
    cameras, on_set = setting.cameras, setting.on_set(tracks, keys)
    eyes = cameras.world_from_camera[:, :3, 3]
    if np.linalg.norm(np.ptp(eyes, axis=0)) < STILL or len(on_set) < 2 * FOOT_TRACKS:
        return setting.centre
    fits, shown, ratios = fit_tracks(setting.resting(keys), on_set), np.flatnonzero(masks.subject.any((1, 2))), []
    points = fits.points[fits.error <= np.median(fits.error)]  # the rest may be on hands and shadows
    for row in shown[evenly(len(shown), FOOT_FRAMES)]:
        camera = invert(cameras.world_from_camera[masks.frames[row]])
        local, foot = transform(camera, points), np.argwhere(masks.subject[row])[-1, ::-1]
        away = np.linalg.norm(project(cameras.lens[masks.frames[row]], local) - foot, axis=1)
        nearest = np.argsort(np.where(local[:, 2] > 0, away, np.inf))[:FOOT_TRACKS]
        ratios.append(np.median(local[nearest, 2]) / transform(camera, setting.centre)[2])
    return eyes.mean(0) + (setting.centre - eyes.mean(0)) * abs(np.median(ratios))
