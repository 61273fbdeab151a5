"""Primitives become editable quad meshes that share one UV atlas."""

import numpy as np

from ..geometry.superquadric import cube_mesh
from ..take.types import Primitives, Surface

GUTTER = 1 / 128  # of the atlas, between charts: four texels of the smallest texture
LEAST_CHART = 1 / 256  # of the atlas, so that the edge of a thin plate still has texels of its own
SCALE_STEP = 0.99  # charts shrink by this factor until they fit


def mesh_primitives(primitives: Primitives) -> Surface:
    """Each primitive is a closed subdivided cube, whose six sides are six rectangles of the atlas."""
    vertices, quads, charts, owners = [], [], [], []
    first_vertex = 0
    for row, centre in enumerate(primitives.centre):
        mesh = cube_mesh(primitives.half_size[row], primitives.roundness[row])
        vertices.append(mesh.vertices @ primitives.rotation[row].T + centre)
        for side in mesh.sides:
            quads.append(_cells(side) + first_vertex)
            charts.append(_cells(_flatten(mesh.vertices[side])))
            owners.append(np.full(len(quads[-1]), row))
        first_vertex += len(mesh.vertices)
    return Surface(np.vstack(vertices), np.vstack(quads), np.vstack(_pack(charts)), np.concatenate(owners))


def _cells(grid: np.ndarray) -> np.ndarray:
    """(cells, 4, ...) the corners of each cell of a (rows, columns, ...) grid."""
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
    # A quad is drawn split from its first corner, and the creases of a side run out along its diagonals.
    rows, columns = (np.arange(count) - (count - 1) / 2 for count in corners.shape[:2])
    crossed = np.outer(rows, columns) < 0
    corners[crossed] = np.roll(corners[crossed], 1, axis=1)
    return corners.reshape(-1, *corners.shape[2:])


def _flatten(points: np.ndarray) -> np.ndarray:
    """A grid of points laid out as a rectangle in world units, from the origin and no taller than wide."""
    u, v = (
        np.append(0, np.linalg.norm(np.diff(points, axis=axis), axis=-1).mean(axis=1 - axis).cumsum())
        for axis in (0, 1)
    )
    flat_u, flat_v = np.meshgrid(u, v, indexing="ij")
    return np.stack([flat_u, flat_v] if u[-1] >= v[-1] else [v[-1] - flat_v, flat_u], axis=-1)


def _pack(charts: list[np.ndarray]) -> list[np.ndarray]:
    """The charts moved into the unit square, at the largest common scale at which they fit."""
    sizes = np.array([chart.max(axis=(0, 1)) for chart in charts])
    # Thousands of charts would leave no room at the usual spacing.
    crowding = min(1.0, 0.5 / np.sqrt(len(charts)) / (GUTTER + LEAST_CHART))
    gutter, least = GUTTER * crowding, LEAST_CHART * crowding
    scale = min(1 / np.sqrt(sizes.prod(axis=1).sum()), (1 - gutter) / sizes.max())
    while (corners := _shelve(np.maximum(sizes * scale, least) + gutter)) is None:
        scale *= SCALE_STEP
    return [
        chart * np.maximum(scale, least / size) + corner + gutter / 2
        for chart, size, corner in zip(charts, sizes, corners, strict=True)
    ]


def _shelve(sizes: np.ndarray) -> np.ndarray | None:
    """Bottom left corners for rectangles in the unit square, tallest first; None if they do not fit."""
    corners = np.empty_like(sizes)
    spaces = [(0.0, 0.0, 1.0, 1.0)]  # left, bottom, width, height
    for row in np.argsort(-sizes[:, 1], kind="stable"):
        width, height = sizes[row].tolist()
        roomy = [space for space in spaces if space[2] >= width and space[3] >= height]
        if not roomy:
            return None
        left, bottom, room_width, room_height = space = min(roomy, key=lambda space: space[3])
        spaces.remove(space)
        spaces.append((left + width, bottom, room_width - width, height))
        spaces.append((left, bottom + height, room_width, room_height - height))
        corners[row] = left, bottom
    return corners
