"""The mesh objects that ride on a rig, and the part that each of their vertices rides on."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
import numpy as np
from mathutils import Matrix

from .joints import bone_part

MESH, SPLATS = "mesh", "splats"  # what can stand in for a part's primitives
# Custom properties that hold one of those: of such an object, and of a primitive that is hidden only for its sake.
STAND_IN, ASIDE = "kinerig_stand_in", "kinerig_aside"
SET = "set"  # in STAND_IN, of the set's mesh
# The modifiers that show a take's lattices and boxes: their names, by their types.
STAGING = {"SUBSURF": "Kinerig detail", "LATTICE": "Kinerig bend", "NODES": "Kinerig cut"}


def is_staging(modifier: bpy.types.Modifier) -> bool:
    return modifier.type in STAGING and modifier.name.startswith(STAGING[modifier.type])


def is_skinned(rider: bpy.types.Object, armature: bpy.types.Object) -> bool:
    return any(each.type == "ARMATURE" and each.object == armature for each in rider.modifiers)


def ancestors(child: bpy.types.Object) -> Iterator[bpy.types.Object]:
    """Quicker than asking for children, which searches the whole file each time."""
    while child := child.parent:
        yield child


def carrier(rider: bpy.types.Object, armature: bpy.types.Object) -> bpy.types.Bone | None:
    """The bone that it, or one of its parents, is parented to."""
    while rider.parent not in (None, armature):
        rider = rider.parent
    return armature.data.bones.get(rider.parent_bone) if rider.parent and rider.parent_type == "BONE" else None


def tail_matrix(bone: bpy.types.Bone) -> Matrix:
    """At rest. An object that is parented to a bone hangs on its tail."""
    return bone.matrix_local @ Matrix.Translation((0, bone.length, 0))


def is_rider(candidate: bpy.types.Object, armature: bpy.types.Object) -> bool:
    """A plain child of the armature, such as a floor, moves with no part and is none."""
    return candidate.type == "MESH" and (is_skinned(candidate, armature) or carrier(candidate, armature) is not None)


def riders(armature: bpy.types.Object) -> list[bpy.types.Object]:
    """Hidden ones too."""
    return [each for each in bpy.data.objects if is_rider(each, armature) and each.users_collection]


def is_shown(rider: bpy.types.Object) -> bool:
    """By its own switches: another object's local view, or a closed eye on the whole collection, hides nothing.

    A primitive that has stepped aside for splats counts, since it is still its part's only mesh.
    """
    if bpy.context.view_layer.objects.get(rider.name) != rider or rider.hide_viewport:
        return False
    return rider.get(ASIDE) == SPLATS or not (rider.hide_render or rider.hide_get())


def vertex_parts(rider: bpy.types.Object, mesh: bpy.types.Mesh, armature: bpy.types.Object) -> np.ndarray:
    """Each vertex goes with its heaviest bone."""
    bones, carried = armature.data.bones, bone_part(carrier(rider, armature))
    parts = {group.index: bone_part(bones[group.name]) for group in rider.vertex_groups if group.name in bones}
    if not is_skinned(rider, armature) or not parts:
        return np.full(len(mesh.vertices), carried)
    if len(set(parts.values())) == 1:
        return np.full(len(mesh.vertices), next(iter(parts.values())))
    weights = ([(each.weight, parts[each.group]) for each in v.groups if each.group in parts] for v in mesh.vertices)
    return np.array([max(each, default=(0, carried))[1] for each in weights], int)


def rest_from_object(rider: bpy.types.Object, armature: bpy.types.Object) -> np.ndarray:
    """From the chain of parents where there is one, since Blender does not update a hidden object's world matrix."""
    if rider == armature:
        return np.eye(4)
    if rider.parent is None or rider.parent_type != "OBJECT" or rider.constraints:
        return np.linalg.solve(np.array(armature.matrix_world, float), np.array(rider.matrix_world, float))
    return rest_from_object(rider.parent, armature) @ np.array(rider.matrix_parent_inverse @ rider.matrix_basis, float)


def leave_edit_mode() -> None:
    """Edits reach the data only then."""
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")


@contextmanager
def at_rest(armature: bpy.types.Object) -> Iterator[bpy.types.Depsgraph]:
    """Also uncut and unbent, since boxes and lattices act on the posed rig."""
    before, armature.data.pose_position = armature.data.pose_position, "REST"
    staging = [
        each for child in armature.children for each in child.modifiers if is_staging(each) and each.show_viewport
    ]
    try:
        for modifier in staging:
            modifier.show_viewport = False
        yield bpy.context.evaluated_depsgraph_get()
    finally:
        armature.data.pose_position = before
        for modifier in staging:
            modifier.show_viewport = True
        bpy.context.view_layer.update()
