"""The scene's camera and the poses of its takes, read frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...backend.errors import KinerigError
from ...backend.take.shot import check_size
from ..camera import CAMERA_FROM_BLENDER
from ..editing.motion import part_poses
from ..jobs import Job
from ..record import is_capture
from ..stepping import visit
from ..takes import present_root
from ..tracked_camera import lens_of

OTHER_CAMERAS = {"ORTHO": "orthographic", "PANO": "panoramic"}


@dataclass(frozen=True)
class Stance:
    """One take at one moment."""

    time: float  # in frames of the video
    poses: np.ndarray  # (parts, 4, 4)
    bones: dict[str, list[list[float]]]  # each one's matrix in the armature, for holding what rides on it


@dataclass(frozen=True)
class Exposure:
    """One frame of the scene."""

    frame: int
    camera: str
    camera_from_takes: np.ndarray  # (takes, 4, 4)
    lens: np.ndarray
    clipping: tuple[float, float]
    frozen_at: int | None
    stances: tuple[Stance, ...]
    later: "Exposure | None" = None  # on the next frame, through the same camera, so that a cut is no motion


def picture_size(scene: bpy.types.Scene) -> tuple[int, int]:
    render = scene.render
    width, height = (side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y))
    return width, height


def camera_fault(camera: bpy.types.Object | None) -> str | None:
    if camera is None or camera.type != "CAMERA":
        return "The scene has no camera"
    if camera.data.type != "PERSP":
        kind = OTHER_CAMERAS.get(camera.data.type, "custom")
        return f"The camera {camera.name} is {kind}, and Kinerig renders only through perspective cameras"
    return None


def video_time(root: bpy.types.Object, frame: float) -> float:
    return (frame - root.kinerig.clip_start) / root.kinerig.step


def read_exposures(uids: Sequence[int], frames: Sequence[int] | None, with_motion: bool = False) -> Job[list[Exposure]]:
    """Without `frames`, of the scene as it stands. An unkeyed pose counts then, and if time is frozen on it."""
    check_size(*picture_size(bpy.context.scene))
    now = bpy.context.scene.frame_current
    held = {now: _stances(uids)}
    if frames is None:
        exposures = [_exposure(uids)]
    else:
        exposures = yield from visit(frames, lambda: _exposure(uids), "Reading the camera")
    if with_motion:
        keyed = exposures if frames is not None else (yield from _again(uids, exposures, 0))
        ahead = yield from _again(uids, exposures, 1)
        exposures = [_moving(*each) for each in zip(exposures, keyed, ahead, strict=True)]
    others = sorted({each.frozen_at for each in exposures if each.frozen_at is not None} - {now})
    held.update(zip(others, (yield from visit(others, lambda: _stances(uids), "Reading the pose")), strict=True))
    return [each if each.frozen_at is None else _frozen(each, held[each.frozen_at]) for each in exposures]


def _again(uids: Sequence[int], exposures: list[Exposure], later_by: int) -> Job[list[Exposure]]:
    cameras = iter([each.camera for each in exposures])
    frames = [each.frame + later_by for each in exposures]
    return visit(frames, lambda: _exposure(uids, next(cameras)), "Reading the motion")


def _moving(shown: Exposure, keyed: Exposure, ahead: Exposure) -> Exposure:
    """Each thing moves on from where it is shown as its keys move it. A change that is not keyed is no motion."""

    def carried(now: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return end if np.array_equal(now, start) else end @ np.linalg.pinv(start) @ now

    stances = tuple(
        replace(end, time=now.time + end.time - start.time, poses=carried(now.poses, start.poses, end.poses))
        for now, start, end in zip(shown.stances, keyed.stances, ahead.stances, strict=True)
    )
    cameras = carried(shown.camera_from_takes, keyed.camera_from_takes, ahead.camera_from_takes)
    later = replace(ahead, camera_from_takes=cameras, lens=shown.lens + ahead.lens - keyed.lens, stances=stances)
    return replace(shown, later=later)


def _frozen(exposure: Exposure, stances: tuple[Stance, ...]) -> Exposure:
    return replace(exposure, stances=stances, later=exposure.later and _frozen(exposure.later, stances))


def _stances(uids: Sequence[int]) -> tuple[Stance, ...]:
    return tuple(_stance(present_root(uid)) for uid in uids)


def _stance(root: bpy.types.Object) -> Stance:
    shown = root.evaluated_get(bpy.context.evaluated_depsgraph_get())
    # Blender does not animate what is disabled, so its pose would be a stale one.
    if not shown.is_evaluated:
        raise KinerigError(
            f"{root.name} or its collection is disabled in viewports: enable it, so that it can be read."
        )
    time = video_time(root, bpy.context.scene.frame_current_final)
    if is_capture(root):
        return Stance(time, np.zeros((0, 4, 4)), {})
    return Stance(time, part_poses(root), {bone.name: np.array(bone.matrix).tolist() for bone in shown.pose.bones})


def _exposure(uids: Sequence[int], through: str | None = None) -> Exposure:
    scene, graph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    chosen = scene.camera if through is None else bpy.data.objects.get(through)
    if fault := camera_fault(chosen):
        raise KinerigError(f"{fault}.")
    camera, freeze, stances = chosen.evaluated_get(graph), chosen.data.kinerig_freeze, _stances(uids)
    # A camera's scale changes nothing that it sees, but a take's does.
    world_from_camera = np.array(camera.matrix_world.normalized(), float) @ CAMERA_FROM_BLENDER
    if not np.linalg.det(world_from_camera):
        raise KinerigError(f"The camera {camera.name} has a scale of zero on frame {scene.frame_current}.")
    world_from_takes = np.array([present_root(uid).evaluated_get(graph).matrix_world for uid in uids], float)
    return Exposure(
        scene.frame_current,
        camera.name,
        np.linalg.inv(world_from_camera) @ world_from_takes,
        np.array(lens_of(camera, picture_size(scene), (scene.render.pixel_aspect_x, scene.render.pixel_aspect_y))),
        (camera.data.clip_start, camera.data.clip_end),
        freeze.frame if freeze.is_on else None,
        stances,
    )
