"""A few boxes that fill a part's hull, taken greedily: the one that gains most, then the next."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..compiling import compiled, piece
from ..geometry.rigid import frame_about
from ..solve.estimate import boxes, joined, no_solids
from ..take.types import Primitives
from .carve import Hull

MOST_BOXES = 9
MIN_GAIN = 0.015  # share of the hull's worth that a further box must add
EMPTY_COST = 0.7  # of a cell outside the hull, where one beside a tracked point is worth about one
SEEDS = 40


def square_frame(points: np.ndarray, axes: list[np.ndarray]) -> np.ndarray:
    """The rotation whose axes lie closest to the surface's normals and to the joints' `axes`."""
    normals = np.reshape(axes * (1 + len(points) // 20), (-1, 3))
    if len(points) > 12:
        around = points[KDTree(points).query(points, 12)[1]]
        around -= around.mean(1, keepdims=True)
        normals = np.vstack([normals, np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]])
    if len(normals) < 2:
        return np.eye(3)
    rng = np.random.default_rng(0)
    pairs = normals[rng.integers(len(normals), size=(2, 200))]
    candidates = frame_about(pairs[0], pairs[1] + 1e-3 * rng.normal(size=(200, 3)))
    rotation = candidates[(np.abs(normals[:: 1 + len(normals) // 500] @ candidates).max(2) ** 40).sum(1).argmax()]
    for _ in range(4):
        local = normals @ rotation
        nearest = np.where(np.abs(local) == np.abs(local).max(1, keepdims=True), np.sign(local), 0)
        pull = (normals * np.abs(local).max(1, keepdims=True) ** 40).T @ nearest
        rotation = Rotation.from_matrix(pull + 0.1 * rotation).as_matrix()
    return rotation


@piece
def _total(sums: np.ndarray, box: np.ndarray) -> float:
    a, b, c, d, e, f = box[0, 0], box[0, 1], box[1, 0], box[1, 1], box[2, 0], box[2, 1]
    return (
        sums[b, d, f]
        - sums[a, d, f]
        - sums[b, c, f]
        - sums[b, d, e]
        + sums[a, c, f]
        + sums[a, d, e]
        + sums[b, c, e]
        - sums[a, c, e]
    )


@compiled
def _grow_boxes(sums: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Move each of the (n, 3, 2) bounds, a face at a time, to the largest total in a summed-volume table."""
    totals = np.zeros(len(bounds))
    for seed in range(len(bounds)):
        box = bounds[seed]
        totals[seed] = _total(sums, box)
        for turn in range(seed, seed + 24):
            axis, side = turn // 2 % 3, turn % 2
            kept = box[axis, side]
            for place in range(sums.shape[axis]):
                box[axis, side] = place
                total = _total(sums, box)
                if box[axis, 0] < box[axis, 1] and total > totals[seed] + 1e-6:
                    totals[seed], kept = total, place
            box[axis, side] = kept
    return totals


def cover(part: int, hull: Hull, square: np.ndarray) -> Primitives:
    """Boxes are turned by `square`, unless the directions of what is left over do clearly better."""
    worth = hull.worth.copy()
    solids, whole, rng = no_solids(), worth.sum(), np.random.default_rng(0)
    while len(solids.part) < MOST_BOXES and worth.any():
        seeds = rng.choice(len(worth), SEEDS, p=worth / worth.sum())
        rotations = [square, *(_directions_near(hull, worth, seed) for seed in seeds[:3])]
        found = [_place_box(hull, worth, rotation, seeds) for rotation in rotations]
        best = int(np.argmax([gain * (0.9 if index else 1) for index, (gain, _, _) in enumerate(found)]))
        (gain, low, high), rotation = found[best], rotations[best]
        if len(solids.part) and gain <= MIN_GAIN * whole:
            break
        solids = joined(solids, boxes(part, rotation @ (low + high) / 2, rotation, (high - low) / 2))
        local = hull.cells @ rotation
        worth[((local > low - hull.size) & (local < high + hull.size)).all(1)] = 0
    return solids


def _directions_near(hull: Hull, worth: np.ndarray, seed: int) -> np.ndarray:
    near = hull.cells[(worth > 0) & (np.linalg.norm(hull.cells - hull.cells[seed], axis=1) < 16 * hull.size)]
    near = near - near.mean(0)
    directions = np.linalg.eigh(near.T @ near)[1]
    return frame_about(directions[:, 2], directions[:, 1])


def _place_box(
    hull: Hull, worth: np.ndarray, rotation: np.ndarray, seeds: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    local = hull.cells @ rotation
    corner = local.min(0) - hull.size / 2
    indices = ((local - corner) / hull.size).astype(np.int64)
    shape = indices.max(0) + 1
    grid = (
        np.bincount(np.ravel_multi_index(tuple(indices.T), shape), worth + EMPTY_COST, shape.prod()).reshape(shape)
        - EMPTY_COST
    )
    bounds = indices[seeds, :, None] + np.arange(2)
    gains = _grow_boxes(np.pad(grid.cumsum(0).cumsum(1).cumsum(2), (1, 0)), bounds)
    low, high = corner + hull.size * bounds[gains.argmax()].T
    return gains.max(), low, high
