"""What a pair points at, checked, and the measurements of it that a mapping needs."""

from typing import TYPE_CHECKING, TypeAlias

import bpy
import numpy as np

from ...backend.errors import KinerigError
from ..editing.riders import SET, STAND_IN
from .channels import Channel, find_channel, standing_block
from .source import axial_joint, joint_channel

if TYPE_CHECKING:
    from .settings import Pair

Body: TypeAlias = bpy.types.Object | bpy.types.PoseBone
RIGIFY_MACHINERY = "DEF-", "MCH-", "ORG-", "VIS_"


def is_deleted(block: bpy.types.ID | None) -> bool:
    """An object that the user deletes lingers in the file while a pair points at it."""
    return block is None or (isinstance(block, bpy.types.Object) and not block.users_collection)


def check_editable(owner: bpy.types.ID) -> None:
    block = standing_block(owner)
    if block.library or (block.override_library and block.override_library.is_system_override):
        raise KinerigError(f"{block.name} is linked from another file: make an editable library override of it.")
    if owner.animation_data and owner.animation_data.use_tweak_mode:
        raise KinerigError(f"A strip of {block.name} is being edited: leave Tweak Mode in the NLA editor first.")


def shape_keys(target: bpy.types.Object | None) -> list[bpy.types.ShapeKey]:
    keys = getattr(target and target.data, "shape_keys", None)
    return list(keys.key_blocks) if keys else []


def find_target(pair: "Pair") -> Body | Channel:
    """A channel is taken over. A body is moved on top of whatever it does already."""
    block = pair.block if pair.kind == "PROPERTY" and pair.target is None else pair.target
    if is_deleted(block):
        raise KinerigError(f"{block.name} has been deleted." if block else "Pick a target.")
    if pair.kind == "OBJECT":
        return block
    if pair.kind == "PROPERTY":
        if not pair.path:
            raise KinerigError("Paste a data path, or right-click any number and choose Drive with Kinerig.")
        return find_channel(block, pair.path)
    noun, name = ("bone", pair.bone) if pair.kind == "BONE" else ("shape key", pair.shape_key)
    choices = (block.pose.bones if block.pose else ()) if pair.kind == "BONE" else shape_keys(block)
    found = next((each for each in choices if each.name == name), None)
    if found is None:
        raise KinerigError(f'{block.name} has no {noun} named "{name}".' if name else f"Pick a {noun}.")
    if pair.kind == "SHAPE_KEY":
        return Channel(found.id_data, found.path_from_id("value"))
    return joint_channel(joint) if (joint := axial_joint(found)) else found


def own_scale(body: Body) -> np.ndarray:
    return np.multiply(body.scale, getattr(body, "delta_scale", 1))


def rest_in_world(body: Body) -> np.ndarray:
    """(3, 3) with its scale. A bone's turn in its pose is left out, and so are its parents'."""
    if isinstance(body, bpy.types.Object):
        return np.array(body.matrix_world.to_3x3())
    rest = np.array(body.id_data.matrix_world.to_3x3() @ body.bone.matrix_local.to_3x3())
    return rest * own_scale(body) * (body.parent.matrix.median_scale if body.parent else 1)


def box(body: Body) -> np.ndarray:
    """(2, 3) low and high corners in its own space."""
    if isinstance(body, bpy.types.PoseBone):
        return body.bone.length * np.array([(-0.5, 0, -0.5), (0.5, 1, 0.5)])
    corners = np.array(body.bound_box)
    if not np.ptp(corners):  # an empty or a light
        return body.empty_display_size * np.array([(-0.5,) * 3, (0.5,) * 3])
    return np.array([corners.min(0), corners.max(0)])


def world_size(body: Body) -> float:
    """The diagonal of the whole thing that it is part of, at rest."""
    whole = body.id_data
    if whole.type == "ARMATURE":
        children = (child for child in whole.children if child.get(STAND_IN) != SET)
        meshes = [child for child in children if child.type == "MESH" and child.data.vertices]
        points = [np.array([end for bone in whole.data.bones for end in (bone.head_local, bone.tail_local)])]
        points = [rest_corners(mesh) for mesh in meshes] or points
        return float(np.linalg.norm(np.ptp(np.concatenate(points), axis=0))) * whole.matrix_world.median_scale
    return float(np.linalg.norm(rest_in_world(whole) @ np.ptp(box(whole), axis=0)))


def rest_corners(mesh: bpy.types.Object) -> np.ndarray:
    """In its parent's space, and before the armature bends it."""
    points = np.empty(3 * len(mesh.data.vertices), np.float32)
    mesh.data.vertices.foreach_get("co", points)
    placing = np.array(mesh.matrix_local)
    placed = points.reshape(-1, 3) @ placing[:3, :3].T + placing[:3, 3]
    return np.array([placed.min(0), placed.max(0)])


def is_rigify(armature: bpy.types.Object) -> bool:
    return "rig_id" in armature.data


def rigify_advice(bone: bpy.types.PoseBone) -> str:
    """Why moving this bone would show nothing, if so."""
    if not is_rigify(bone.id_data):
        return ""
    if bone.name.startswith(RIGIFY_MACHINERY):
        return "Rigify moves this bone itself: pick one of its controls."
    bones = bone.id_data.pose.bones
    limbs = (bones.get(each.name.removeprefix("MCH-")) for each in bone.parent_recursive)
    switch = next((each for each in limbs if each is not None and "IK_FK" in each), None)
    if "_fk" in bone.name and switch is not None and switch["IK_FK"] == 0:
        return f"This limb follows IK: set IK_FK to 1 on {switch.name} to see its FK controls move it."
    return ""
