"""The boxes and lattices that edit a take. They are children of its armature or empty."""

import bpy
import numpy as np
from mathutils import Matrix

from ...backend.errors import KinerigError
from ...backend.geometry.rigid import pose, transform
from ...backend.take.edits import Box, Lattice
from ..editing.arrays import numbers, positions
from ..editing.riders import rest_from_object

# Samples across each of a lattice's cells. Eight follow its curves to a hundredth of their bend.
FINEST, COARSEST = 8, 2
SAMPLES = 64  # along a side, in so far as the cells allow


def is_tool(candidate: bpy.types.Object) -> bool:
    kind = "LATTICE" if candidate.kinerig.tool == "bend" else "EMPTY"
    return candidate.kinerig.tool != "none" and candidate.type == kind and bool(candidate.users_collection)


def tools(root: bpy.types.Object) -> list[bpy.types.Object]:
    """By name, which is the order in which lattices bend."""
    return sorted(filter(is_tool, root.children), key=lambda each: each.name)


def working(root: bpy.types.Object, *kinds: str) -> list[bpy.types.Object]:
    """One that is disabled in renders is left out."""
    return [each for each in tools(root) if each.kinerig.tool in kinds and not each.hide_render]


def read_boxes(root: bpy.types.Object) -> tuple[Box, ...]:
    bpy.context.view_layer.update()
    return tuple(
        Box(_cube_from_take(root, each, Matrix.Scale(each.empty_display_size, 4)), each.kinerig.tool == "crop")
        for each in working(root, "crop", "remove")
    )


def read_lattices(root: bpy.types.Object) -> tuple[Lattice, ...]:
    bpy.context.view_layer.update()
    return tuple(_sampled(root, each) for each in working(root, "bend"))


def _cube_from_take(root: bpy.types.Object, tool: bpy.types.Object, tool_from_cube: Matrix | np.ndarray) -> np.ndarray:
    take_from_cube = rest_from_object(tool, root) @ np.array(tool_from_cube, float)
    if np.linalg.matrix_rank(take_from_cube) < 4:
        raise KinerigError(f"{tool.name} has a size of zero.")
    return np.linalg.inv(take_from_cube)


def _sampled(root: bpy.types.Object, lattice: bpy.types.Object) -> Lattice:
    """Blender's curves level off one cell beyond its outer points, so the grid reaches that far."""
    data = lattice.data
    counts, rest = np.array([data.points_u, data.points_v, data.points_w]), numbers(data.points, "co", 3)
    cell = np.where(counts > 1, np.ptp(rest, axis=0) / np.maximum(counts - 1, 1), 1)
    cube_from_take = _cube_from_take(root, lattice, pose(np.diag(cell * (counts + 1) / 2), rest.mean(0)))
    sides = (counts + 1) * (SAMPLES // (counts + 1)).clip(COARSEST, FINEST) + 1
    cube = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in sides), indexing="ij"), -1)
    points = transform(np.linalg.inv(cube_from_take), cube.reshape(-1, 3)).astype(np.float32)
    return Lattice(cube_from_take, np.float32(_bent(points, root, lattice) - points).reshape(cube.shape))


def _bent(points: np.ndarray, root: bpy.types.Object, lattice: bpy.types.Object) -> np.ndarray:
    """By Blender itself, so that interpolation, shape keys, hooks and weights all count."""
    mesh = bpy.data.meshes.new("Kinerig samples")
    probe = bpy.data.objects.new(mesh.name, mesh)
    try:
        mesh.vertices.add(len(points))
        mesh.vertices.foreach_set("co", points.ravel())
        probe.parent, probe.modifiers.new("Bend", "LATTICE").object = root, lattice
        bpy.context.scene.collection.objects.link(probe)
        return positions(probe.evaluated_get(bpy.context.evaluated_depsgraph_get()).data)
    finally:
        bpy.data.batch_remove([probe, mesh])
