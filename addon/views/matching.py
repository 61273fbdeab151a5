"""Starting from the footage: its size, its frames and its camera, none of which adding a rig sets."""

import bpy
import numpy as np

from ..camera import match_size
from ..record import footage_camera, members
from ..takes import root_take

FAR = 4  # times the filmed camera's distance: the filmed view then covers a sixteenth of a like one


def match_footage(scene: bpy.types.Scene, rig: bpy.types.Object) -> None:
    take = root_take(rig)[1]
    timing = rig.kinerig.timing(take)
    match_size(scene.render, take)
    scene.render.resolution_percentage = 100
    scene.frame_start, scene.frame_end = timing.first, timing.last


def is_far_off(camera: bpy.types.Object, rig: bpy.types.Object) -> bool:
    """As the camera of a new file is."""
    places = [member.matrix_world.translation for member in members(rig) if member.type == "MESH"]
    if not places or (filmed := footage_camera(rig)) is None:
        return False
    own, usual = (np.linalg.norm(np.mean(places, axis=0) - each.matrix_world.translation) for each in (camera, filmed))
    return bool(own > FAR * usual)
