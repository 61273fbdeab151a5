"""When a take plays."""

import bpy

from ..editing.arrays import numbers
from ..editing.motion import FILMED
from ..keys import curves
from ..record import chosen_root, is_rig, members
from ..retarget.jobs import refresh

KEY_PLACES = ("co", "handle_left", "handle_right")


def start_of(root: bpy.types.Object) -> int:
    record = root.kinerig
    return round(record.clip_start + record.step * record.first_frame)


def start_take(root: bpy.types.Object | None, frame: int) -> None:
    """Make the take start on this scene frame. Its keys, its camera's and its footage move together."""
    root = chosen_root(root)
    shift, objects = frame - start_of(root), members(root)
    data = list(dict.fromkeys(_own_data(each) for each in objects if each.data))
    root.kinerig.clip_start += shift
    for owner in (*objects, *data, *(getattr(each, "shape_keys", None) for each in data)):
        if curves(owner):
            _shift_keys(owner, shift)
    for background in (each for block in data for each in getattr(block, "background_images", ())):
        background.image_user.frame_start += shift
    if is_rig(root):
        root.data[FILMED][0] += shift
    for retarget in bpy.context.scene.kinerig_retargets.all:
        if retarget.source == root:
            refresh(retarget)  # its clock runs between the rig's first and last keys


def _own_data(member: bpy.types.Object) -> bpy.types.ID:
    """A linked duplicate would take its original along."""
    data = member.data
    if data.users > 1 and (member.type in ("ARMATURE", "CAMERA") or getattr(data, "shape_keys", None)):
        member.data = data.copy()
    return member.data


def _shift_keys(owner: bpy.types.ID, shift: int) -> None:
    animation = owner.animation_data
    others = bpy.data.user_map(subset=[animation.action])[animation.action] - {owner}
    if any(each.animation_data.action == animation.action for each in others if curves(each)):
        animation.action = animation.action.copy()
    for curve in curves(owner):
        for name in KEY_PLACES:
            places = numbers(curve.keyframe_points, name, 2)
            places[:, 0] += shift
            curve.keyframe_points.foreach_set(name, places.astype("f").ravel())
    animation.action.update_tag()
