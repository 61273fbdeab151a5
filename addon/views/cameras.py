"""Ready-made camera moves that start from the filmed camera."""

import math
from dataclasses import replace
from typing import Literal

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...backend.errors import KinerigError
from ...backend.geometry.rigid import pose, transform, up_axis
from ...backend.take.capture import Capture
from ...backend.take.soft import SoftTake
from ...backend.take.store import AnyTake
from ..camera import CAMERA_FROM_BLENDER, extent, set_lens
from ..keys import Timing, curves, key_channel
from ..record import chosen_root
from ..takes import root_take
from .exposures import video_time

Move = Literal["orbit", "dolly", "frozen"]

NAMES: dict[Move, str] = {"orbit": "Orbit", "dolly": "Dolly", "frozen": "Frozen Time"}
ANGLE = math.radians(20)  # shows depth plainly, while most of the view is still something that was filmed
APPROACH = 0.3  # of the way to the object


def add_camera(
    move: Move = "orbit",
    rig: bpy.types.Object | None = None,
    angle: float = ANGLE,
    approach: float = APPROACH,
    ease: bool = True,
) -> bpy.types.Object:
    """Add a camera that moves over the scene's frame range, and make it the scene's.

    An "orbit" turns by `angle` radians round the object, anticlockwise from above, and a "dolly" goes `approach` of
    the way to it. Both start as filmed on the scene's first frame. "frozen" is an orbit of the current frame, held.
    """
    if move not in NAMES:
        raise KinerigError(f"A camera's move is 'orbit', 'dolly' or 'frozen', not {move!r}.")
    scene, rig = bpy.context.scene, chosen_root(rig)
    take, moment = root_take(rig)[1], scene.frame_current if move == "frozen" else scene.frame_start
    frame = int(np.clip(round(video_time(rig, moment)) - take.clip.first_frame, 0, take.clip.frame_count - 1))
    filmed, centre = take.cameras.world_from_camera[frame], _centre(take, frame)

    camera = bpy.data.objects.new(NAMES[move], _filmed_lens(NAMES[move], take, frame, centre))
    camera.parent, camera.matrix_basis = rig, Matrix(filmed @ CAMERA_FROM_BLENDER)
    ends = np.array([scene.frame_start, max(scene.frame_end, scene.frame_start + 1)])
    if move == "dolly":
        mover, start = camera, filmed[:3, 3]
        for axis, values in enumerate(zip(start, start + approach * (centre - start), strict=True)):
            key_channel(camera, "location", axis, ends, np.array(values))
    else:
        upright = Vector(up_axis(filmed)).to_track_quat("Z", "Y").to_matrix()
        mover = _pivot(camera, Matrix(pose(np.array(upright), centre)))
        key_channel(mover, "rotation_euler", 2, ends, np.array([0, angle]))
    for curve in curves(mover) if ease else ():
        for key in curve.keyframe_points:
            key.interpolation = "BEZIER"
        curve.update()
    if move == "frozen":
        camera.data.kinerig_freeze.frame, camera.data.kinerig_freeze.is_on = moment, True

    for made in {camera, mover}:
        rig.users_collection[0].objects.link(made)
    scene.camera = camera
    bpy.context.view_layer.update()
    return camera


def _centre(take: AnyTake, frame: int) -> np.ndarray:
    if isinstance(take, Capture):
        return take.centre
    if isinstance(take, SoftTake):
        return take.span_at(frame).vertices(frame).mean(0)
    surface = take.surface
    poses = take.skeleton.world_from_rest()[take.primitives.part[surface.quad_primitive], frame]
    corners = transform(poses, surface.vertices[surface.quads[:, 0]])
    return (corners.min(axis=0) + corners.max(axis=0)) / 2


def _filmed_lens(name: str, take: AnyTake, frame: int, centre: np.ndarray) -> bpy.types.Camera:
    data, one = bpy.data.cameras.new(name), replace(take.cameras, lens=take.cameras.lens[[frame]])
    set_lens(data, one, Timing(0, 1, 1), bpy.context.scene.render)
    data.display_size = extent(take)[1] / 2
    return data


def _pivot(camera: bpy.types.Object, take_from_pivot: Matrix) -> bpy.types.Object:
    """An empty between the rig and the camera. Its own channels start at zero, so its Z rotation reads as the angle."""
    pivot = bpy.data.objects.new(f"{camera.name} pivot", None)
    pivot.parent, pivot.matrix_parent_inverse = camera.parent, take_from_pivot
    pivot.empty_display_size = camera.data.display_size
    camera.parent, camera.matrix_basis = pivot, take_from_pivot.inverted() @ camera.matrix_basis
    return pivot
