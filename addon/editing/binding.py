"""The user's own mesh on a rig: aligned with it as it is posed now, split by part, and parented to the bones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np
from mathutils import Matrix

from ...backend.errors import KinerigError
from ...backend.fit.surface import mesh_primitives
from ...backend.geometry.quads import triangles_of
from ...backend.geometry.rigid import transform
from ...backend.geometry.turns import nearest_rotation
from ...backend.take.types import Primitives
from .aligning import SAMPLES, Cloud, Fit, find_fits, sample
from .arrays import numbers, positions, read_attribute
from .assigning import assign_faces, part_gaps
from .joints import part_bones
from .motion import part_poses
from .pieces import loose_pieces, split_mesh
from .riders import MESH, ancestors, is_rider, leave_edit_mode
from .solids import as_primitives, read_solids
from .stand_ins import attach, remove_stand_ins, set_hidden, stand_ins, step_aside

ORIGINAL = "kinerig_original"  # a custom property of a bound piece: the object that it was cut from
BURIED = 0.004  # diagonals: a face this close to another solid of its part is not part of the part's outside

Meshes = bpy.types.Object | Sequence[bpy.types.Object]


def align_mesh(armature: bpy.types.Object, meshes: Meshes, choice: int = 1) -> float:
    """Move, turn and scale the meshes as one onto the rig. `choice` 2 is the next best fit, and so on.

    Returns about the mean gap between the two surfaces, as a share of the rig's radius.
    """
    meshes = _checked(armature, meshes)
    fit = _fit(armature, meshes, choice)
    moved = {each: Matrix(fit.target_from_source) @ each.matrix_world for each in meshes}
    for each in meshes:
        if moved.keys().isdisjoint(ancestors(each)):
            each.matrix_world = moved[each]
    bpy.context.view_layer.update()
    return fit.error


def bind_mesh(armature: bpy.types.Object, meshes: Meshes, align: bool = True) -> list[bpy.types.Object]:
    """Returns the new objects, one for each mesh and part. The originals are hidden, and otherwise left as they are."""
    meshes, bones = _checked(armature, meshes), part_bones(armature)
    placing = _fit(armature, meshes, 1).target_from_source if align else np.eye(4)
    posed_from_world, poses = np.linalg.inv(armature.matrix_world) @ placing, part_poses(armature)
    matrices = [posed_from_world @ np.array(each.matrix_world) for each in meshes]
    made = []
    with _finished(meshes) as copies:
        *columns, pieces = zip(*map(_faces, copies, matrices), strict=True)
        starts = np.cumsum([0, *(each.max() + 1 for each in pieces)])
        numbered = np.concatenate([each + start for each, start in zip(pieces, starts, strict=False)])
        centres, normals, areas = map(np.concatenate, columns)
        parts = assign_faces(centres, normals, areas, numbered, _posed_solids(armature, poses))
        labels = np.split(parts, np.cumsum([len(each) for each in pieces]))
        for original, copy, matrix, own in zip(meshes, copies, matrices, labels, strict=False):
            for part, data in (split_mesh(copy, own) if np.ptp(own) else {own[0]: copy.copy()}).items():
                name = f"{original.name} {bones[part].name}"
                made.append(attach(name, data, MESH, bones[part], np.linalg.solve(poses[part], matrix)))
                made[-1][ORIGINAL] = original
    set_hidden(meshes, True)
    step_aside(armature)
    return made


def unbind_mesh(armature: bpy.types.Object) -> None:
    """Delete the bound pieces, and show their originals and the primitives again."""
    originals = {piece.get(ORIGINAL) for piece in stand_ins(armature, MESH)}
    if None in originals:
        raise KinerigError("The original of a bound piece has been deleted, so unbinding would lose that mesh.")
    remove_stand_ins(armature, MESH)
    for original in originals:
        if not original.users_collection:  # deleted from the scene, and kept alive by its pieces
            bpy.context.scene.collection.objects.link(original)
    set_hidden(originals, False)


def _checked(armature: bpy.types.Object, meshes: Meshes) -> list[bpy.types.Object]:
    leave_edit_mode()
    listed = list(dict.fromkeys([meshes] if isinstance(meshes, bpy.types.Object) else meshes))
    if not listed:
        raise KinerigError("There is no mesh to put on the rig: select one.")
    graph = bpy.context.evaluated_depsgraph_get()
    for each in listed:
        shown = each.evaluated_get(graph)
        if each.type != "MESH" or not shown.data.polygons:
            raise KinerigError(f"{each.name} is not a mesh with faces.")
        if not any(shown.dimensions) or not all(each.matrix_world.to_scale()):
            raise KinerigError(f"{each.name} is scaled to nothing.")
        if is_rider(each, armature):
            raise KinerigError(f"{each.name} is already on {armature.name}.")
    if not all(armature.matrix_world.to_scale()):
        raise KinerigError(f"{armature.name} is scaled flat: clear its scale first.")
    return listed


@contextmanager
def _finished(meshes: list[bpy.types.Object]) -> Iterator[list[bpy.types.Mesh]]:
    """Passing copies, with their modifiers applied and their objects' materials."""
    graph, copies = bpy.context.evaluated_depsgraph_get(), []
    try:
        for each in meshes:
            shown = each.evaluated_get(graph)
            copies.append(bpy.data.meshes.new_from_object(shown, preserve_all_data_layers=True, depsgraph=graph))
            for index, slot in enumerate(each.material_slots):
                if slot.link == "OBJECT":
                    copies[-1].materials[index] = slot.material
        yield copies
    finally:
        bpy.data.batch_remove(copies)


def _faces(mesh: bpy.types.Mesh, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """Their centres, normals and areas under `matrix`, and their loose pieces."""
    normals = numbers(mesh.polygon_normals, "vector", 3) @ np.linalg.inv(matrix[:3, :3])
    lengths = np.maximum(np.linalg.norm(normals, axis=1), np.finfo(float).tiny)
    areas = numbers(mesh.polygons, "area") * lengths * abs(np.linalg.det(matrix))
    return transform(matrix, numbers(mesh.polygons, "center", 3)), normals / lengths[:, None], areas, loose_pieces(mesh)


def _posed_solids(armature: bpy.types.Object, poses: np.ndarray) -> Primitives:
    """Under (parts, 4, 4) poses."""
    if not (solids := read_solids(armature)):
        raise KinerigError(f"{armature.name} shows no primitives, so there is nothing to tell its parts by.")
    return as_primitives([replace(each, rest_from_unit=poses[each.part] @ each.rest_from_unit) for each in solids])


def _fit(armature: bpy.types.Object, meshes: list[bpy.types.Object], choice: int) -> Fit:
    if choice < 1:
        raise KinerigError("Fits count from 1, which is the best.")
    solids = _posed_solids(armature, np.array(armature.matrix_world) @ part_poses(armature))
    fits = find_fits(_mesh_cloud(meshes), _solids_cloud(solids))
    return fits[(choice - 1) % len(fits)]


def _mesh_cloud(meshes: list[bpy.types.Object]) -> Cloud:
    graph, corners = bpy.context.evaluated_depsgraph_get(), []
    for each in meshes:
        mesh = each.evaluated_get(graph).data
        triangles = read_attribute(mesh, ".corner_vert")[numbers(mesh.loop_triangles, "loops", 3, np.int32)]
        corners.append(transform(np.array(each.matrix_world), positions(mesh))[triangles])
    if not any(np.cross(each[:, 1] - each[:, 0], each[:, 2] - each[:, 0]).any() for each in corners):
        raise KinerigError(f"{meshes[0].name} has no surface to align.")
    return Cloud(*sample(np.concatenate(corners), SAMPLES), nearest_rotation(np.array(meshes[0].matrix_world)[:3, :3]))


def _solids_cloud(solids: Primitives) -> Cloud:
    """Without the faces that lie inside or against another solid of the same part."""
    surface = mesh_primitives(solids)
    corners = surface.vertices[triangles_of(surface.quads)]
    points, normals = sample(corners, 4 * SAMPLES)
    step = BURIED * np.linalg.norm(np.ptp(surface.vertices, axis=0))
    owner = np.abs(part_gaps(points, solids)).argmin(0)
    is_open = part_gaps(points + step * normals, solids)[owner, np.arange(len(points))] > 0
    kept = np.argsort(~is_open, kind="stable")[: min(SAMPLES, max(is_open.sum(), SAMPLES // 4))]
    return Cloud(points[kept], normals[kept], solids.rotation[solids.half_size.prod(1).argmax()])
