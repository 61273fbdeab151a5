"""The scene's cameras and the rig's poses, as the shot that the backend renders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np

from ...backend.errors import KinerigError
from ...backend.take.asset import Mesh
from ...backend.take.capture import Capture
from ...backend.take.edits import Edits
from ...backend.take.shot import Shot, check_size
from ...backend.take.soft import SoftTake
from ...backend.take.store import AnyTake, read_result
from ...backend.take.types import Take
from ..boxes import read_boxes
from ..camera import CAMERA_FROM_BLENDER
from ..capture import capture_key
from ..editing.gaussians import SOURCE, find_take
from ..editing.motion import check_world
from ..editing.reading import part_poses, read_meshes
from ..jobs import Job
from ..placing import find_object
from ..record import is_capture
from ..settings import as_path
from ..stepping import visit
from ..tracked_camera import lens_of

OTHER_CAMERAS = {"ORTHO": "orthographic", "PANO": "panoramic"}
UNMOVED = 1e-5  # of the object's size: more than single precision leaves, less than any edit


@dataclass(frozen=True)
class Instant:
    """The filmed scene at one moment."""

    time: float  # in frames of the video
    poses: np.ndarray  # (parts, 4, 4)
    bones: dict[str, list[list[float]]]  # each one's matrix in the armature, for holding what rides on it


@dataclass(frozen=True)
class Exposure:
    """One frame of the scene."""

    frame: int
    camera: str
    camera_from_take: np.ndarray
    lens: tuple[float, ...]
    clipping: tuple[float, float]
    frozen_at: int | None
    instant: Instant


def rig_take(rig: bpy.types.Object) -> tuple[Path, AnyTake]:
    folder, panel = as_path(rig.kinerig.take), "Capture" if is_capture(rig) else "Correct"
    if folder is None or not folder.exists():
        raise KinerigError(f"The take of {rig.name} has moved: say where it is now, in the {panel} panel.")
    if not is_capture(rig) and (take := find_take(rig)):
        check_world(rig)
        return folder, take
    stored = read_result(folder)  # says what is wrong with it, if anything is
    if not isinstance(stored, Take) and capture_key(stored) == rig.get(SOURCE):
        return folder, stored
    if is_capture(rig):
        raise KinerigError(f"The take has been reconstructed since {rig.name} was built from it: import it again.")
    raise KinerigError(
        f"The take has been corrected or reconstructed since {rig.name} was built from it: import it again, "
        "or go back to this rig with Correct > Frames and Settings > Apply."
    )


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


def video_time(rig: bpy.types.Object, frame: float) -> float:
    return (frame - rig.kinerig.clip_start) / rig.kinerig.step


def read_exposures(rig_uid: int, frames: Sequence[int] | None) -> Job[list[Exposure]]:
    """Without `frames`, of the scene as it stands. An unkeyed pose counts then, and if time is frozen on it."""
    check_size(*picture_size(bpy.context.scene))
    now = bpy.context.scene.frame_current
    held = {now: _instant(rig_uid)}
    if frames is None:
        exposures = [_exposure(rig_uid)]
    else:
        exposures = yield from visit(frames, lambda: _exposure(rig_uid), "Reading the camera")
    others = sorted({each.frozen_at for each in exposures if each.frozen_at is not None} - {now})
    held.update(zip(others, (yield from visit(others, lambda: _instant(rig_uid), "Reading the pose")), strict=True))
    return [each if each.frozen_at is None else replace(each, instant=held[each.frozen_at]) for each in exposures]


def build_shot(rig: bpy.types.Object, take: AnyTake, exposures: list[Exposure], names: list[str], folder: Path) -> Shot:
    """Textures are written in `folder`."""
    scene, render = bpy.context.scene, bpy.context.scene.render
    shot = Shot(
        names=tuple(names),
        camera_from_world=np.array([each.camera_from_take for each in exposures]),
        lens=np.array([each.lens for each in exposures]),
        sizes=np.tile(picture_size(scene), (len(exposures), 1)),
        times=np.array([each.instant.time for each in exposures]) - take.clip.first_frame,
        clipping=np.array([each.clipping for each in exposures]),
        fps=render.fps / render.fps_base / scene.frame_step,
        pixel_aspect=render.pixel_aspect_x / render.pixel_aspect_y,
    )
    if isinstance(take, SoftTake):
        return shot
    if isinstance(take, Capture):
        return replace(shot, edits=Edits(read_boxes(rig)))
    meshes = tuple(mesh for mesh in read_meshes(rig, folder) if mesh.primitive is not None)
    poses = np.array([each.instant.poses for each in exposures])
    return replace(shot, poses=poses, meshes=None if _are_as_built(meshes, take) else meshes)


def present_rig(rig_uid: int) -> bpy.types.Object:
    if (rig := find_object(rig_uid)) is None:
        raise KinerigError("The rig is no longer in the scene.")
    return rig


def _instant(rig_uid: int) -> Instant:
    rig, graph = present_rig(rig_uid), bpy.context.evaluated_depsgraph_get()
    # Blender does not animate what is disabled, so its pose would be a stale one.
    if not rig.evaluated_get(graph).is_evaluated:
        raise KinerigError(f"{rig.name} or its collection is disabled in viewports: enable it, so that it can be read.")
    time = video_time(rig, bpy.context.scene.frame_current_final)
    if is_capture(rig):
        return Instant(time, np.zeros((0, 4, 4)), {})
    bones = {bone.name: np.array(bone.matrix).tolist() for bone in rig.evaluated_get(graph).pose.bones}
    return Instant(time, part_poses(rig), bones)


def _exposure(rig_uid: int) -> Exposure:
    scene, graph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    if fault := camera_fault(scene.camera):
        raise KinerigError(f"{fault}.")
    camera, freeze, instant = scene.camera.evaluated_get(graph), scene.camera.data.kinerig_freeze, _instant(rig_uid)
    # A camera's scale changes nothing that it sees, but the rig's does.
    world_from_camera = np.array(camera.matrix_world.normalized(), float) @ CAMERA_FROM_BLENDER
    if not np.linalg.det(world_from_camera):
        raise KinerigError(f"The camera {camera.name} has a scale of zero on frame {scene.frame_current}.")
    world_from_take = np.array(present_rig(rig_uid).evaluated_get(graph).matrix_world, float)
    return Exposure(
        scene.frame_current,
        camera.name,
        np.linalg.solve(world_from_camera, world_from_take),
        lens_of(camera, picture_size(scene), (scene.render.pixel_aspect_x, scene.render.pixel_aspect_y)),
        (camera.data.clip_start, camera.data.clip_end),
        freeze.frame if freeze.is_on else None,
        instant,
    )


def _are_as_built(meshes: tuple[Mesh, ...], take: Take) -> bool:
    surface, texture = take.surface, take.texture.read_bytes()
    if [(mesh.primitive, mesh.part) for mesh in meshes] != list(enumerate(take.primitives.part)):
        return False
    if any(file is None or file.read_bytes() != texture for file in {mesh.texture for mesh in meshes}):
        return False
    tolerance = UNMOVED * np.ptp(surface.vertices, axis=0).max()
    for mesh in meshes:
        own = surface.quad_primitive == mesh.primitive
        vertices = surface.vertices[np.unique(surface.quads[own])]
        if len(mesh.triangles) != 2 * own.sum() or mesh.vertices.shape != vertices.shape:
            return False
        is_mapped_alike = np.array_equal(np.unique(np.float32(mesh.uv)), np.unique(np.float32(surface.uv[own])))
        if not is_mapped_alike or np.abs(mesh.vertices - vertices).max() > tolerance:
            return False
    return True
