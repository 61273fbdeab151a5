"""A rig with the user's edits, as plain data for exports and renders.

The rest frame and the take's world are both the armature object's own space. Only `read_asset` applies its scale.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ...backend.errors import KinerigError
from ...backend.geometry.rigid import transform
from ...backend.take.asset import Asset, Mesh
from ...backend.take.types import Take
from ..keys import Timing
from .arrays import numbers, positions
from .gaussians import find_take, follow
from .joints import part_bones
from .looks import material_look, write_png
from .motion import read_skeleton, rig_timing
from .riders import at_rest, is_shown, leave_edit_mode, rest_from_object, riders, vertex_parts
from .solids import as_primitives, read_solids, vertex_rows

EVEN_SCALE = 1e-3  # relative: sides that differ by more have been stretched on purpose


def read_asset(
    armature: bpy.types.Object, folder: Path, take: Take | None = None, timing: Timing | None = None
) -> Asset:
    """At the size that the rig has in the scene, but not at its place. `take` is looked for if it is not given."""
    leave_edit_mode()
    names, render = tuple(bone.name for bone in part_bones(armature)), bpy.context.scene.render
    scale, timing, take = own_scale(armature), timing or rig_timing(armature), take or find_take(armature)
    skeleton, limits = read_skeleton(armature, timing.frames, scale)
    with at_rest(armature):
        meshes = tuple(replace(mesh, vertices=scale * mesh.vertices) for mesh in read_meshes(armature, folder))
        grow = np.diag([scale, scale, scale, 1])
        solids = [replace(each, rest_from_unit=grow @ each.rest_from_unit) for each in read_solids(armature)]
    gaussians = follow(take.gaussians, take.primitives, solids) if take and take.gaussians else None
    fps = render.fps / render.fps_base / timing.step
    return Asset(armature.name, fps, names, skeleton, limits, as_primitives(solids), meshes, gaussians)


def own_scale(armature: bpy.types.Object) -> float:
    bpy.context.view_layer.update()
    linear = np.array(armature.matrix_world, float)[:3, :3]
    sides = np.linalg.svd(linear, compute_uv=False)
    if np.linalg.det(linear) <= 0 or np.ptp(sides) > EVEN_SCALE * sides[0]:
        raise KinerigError(f"{armature.name} is stretched or mirrored: give it the same positive scale on every axis.")
    return float(sides.mean())


def read_meshes(armature: bpy.types.Object, folder: Path) -> tuple[Mesh, ...]:
    """Every shown mesh on the rig with its modifiers, split by part and material. Textures are written in `folder`."""
    leave_edit_mode()
    if bpy.context.view_layer.objects.get(armature.name) != armature:
        raise KinerigError(f"{armature.name} is not in this view layer: tick its collection in the Outliner.")
    folder.mkdir(parents=True, exist_ok=True)
    textures: dict[bpy.types.Image, Path] = {}
    with at_rest(armature) as graph:
        shown = [each for each in riders(armature) if is_shown(each)]
        meshes = [mesh for each in shown for mesh in _pieces(each, armature, graph, textures, folder)]
    for image, path in textures.items():
        write_png(image, path)
    return tuple(sorted(meshes, key=lambda mesh: (mesh.primitive is None, mesh.primitive or 0, mesh.part)))


def _pieces(
    rider: bpy.types.Object,
    armature: bpy.types.Object,
    graph: bpy.types.Depsgraph,
    textures: dict[bpy.types.Image, Path],
    folder: Path,
) -> Iterator[Mesh]:
    shown, matrix = rider.evaluated_get(graph), rest_from_object(rider, armature)
    mesh, handedness = shown.data, int(np.sign(np.linalg.det(matrix)))
    if not mesh.polygons or not handedness:
        return
    corners = numbers(mesh.loop_triangles, "loops", 3, np.int32)[:, ::handedness]
    triangles = numbers(mesh.loops, "vertex_index", 1, np.int32)[corners]
    vertices = transform(matrix, positions(mesh))
    normals = numbers(mesh.corner_normals, "vector", 3) @ np.linalg.inv(matrix[:3, :3])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), np.finfo(float).tiny)

    slots = [slot.material and slot.material.original for slot in shown.material_slots] or [None]
    slot = numbers(mesh.loop_triangles, "material_index", 1, np.int32).clip(0, len(slots) - 1)
    kinds = vertex_parts(rider, mesh, armature)[triangles[:, 0]], vertex_rows(mesh)[triangles[:, 0]] + 1, slot
    group = np.ravel_multi_index(kinds, [each.max() + 1 for each in kinds])
    firsts = np.unique(group, return_index=True)[1]
    for number, first in enumerate(firsts, 1):
        own, look = group == group[first], material_look(slots[slot[first]])
        used, faces = np.unique(triangles[own], return_inverse=True)
        layer = mesh.uv_layers.get(look.uv_map) or next((each for each in mesh.uv_layers if each.active_render), None)
        uv = numbers(layer.uv, "vector", 2)[corners[own]] if layer else np.zeros((own.sum(), 3, 2))
        yield Mesh(
            rider.name if len(firsts) == 1 else f"{rider.name} {number}",
            int(kinds[0][first]),
            vertices[used],
            faces.reshape(-1, 3),
            normals[corners[own]],
            uv @ look.uv_matrix[:2, :2].T + look.uv_matrix[:2, 3],
            look.image and textures.setdefault(look.image, folder / f"texture-{len(textures)}.png"),
            look.colour,
            int(kinds[1][first]) - 1 if kinds[1][first] else None,
        )
