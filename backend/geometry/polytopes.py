"""Superquadrics as convex polytopes, coarse enough to test rays and outlines against in a solver's inner loop."""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

BOX, CYLINDER, ELLIPSOID = (0.02, 0.02), (0.02, 1.0), (1.0, 1.0)
SHARP = 0.1  # roundness below which a profile counts as square


def _profile(roundness: float, count: int) -> np.ndarray:
    if roundness < SHARP:
        return np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    outward = 2 / (1 + np.cos(np.pi / count) ** roundness)  # so that the polygon straddles the curve
    return np.sign(circle) * np.abs(circle) ** roundness * outward


@cache
def _polytope(along: float, around: float) -> tuple[np.ndarray, np.ndarray]:
    rings = [ring for ring in _profile(along, 12) if ring[0] > 0]
    corners = np.array([(radius * x, radius * y, z) for radius, z in rings for x, y in _profile(around, 12)])
    faces = ConvexHull(corners).equations
    return corners, np.unique((faces[:, :3] / -faces[:, 3:]).round(6), axis=0)


def unit_polytopes(roundness: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Corners (n, most, 3), planes (n, most, 3) with `plane · point <= 1` inside, and (n, 2) counts of the two."""
    shapes = [_polytope(*pair) for pair in roundness.tolist()]
    counts = np.array([[len(each) for each in shape] for shape in shapes], np.int64).reshape(-1, 2)
    corners, planes = np.zeros((2, len(shapes), counts.max(initial=0), 3))
    for index, shape in enumerate(shapes):
        corners[index, : len(shape[0])], planes[index, : len(shape[1])] = shape
    return corners, planes, counts
