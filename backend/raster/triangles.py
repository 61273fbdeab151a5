"""A z-buffer triangle rasteriser.

It works on rays instead of projected corners. A pixel's ray r meets the triangle (a, b, c) where the three numbers
r . (b x c), r . (c x a) and r . (a x b), divided by a . (b x c), are all positive. They sum to the inverse depth and
are proportional to the barycentrics, so perspective is exact and nothing needs clipping at the camera's plane.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit


@dataclass(frozen=True)
class Fragments:
    """The nearest triangle at each pixel's centre."""

    face: np.ndarray  # (height, width) int32, -1 for none
    barycentrics: np.ndarray  # (height, width, 3) float32
    depth: np.ndarray  # (height, width) float32 along the optical axis, 0 for none


def rasterise(corners: np.ndarray, lens: np.ndarray, size: tuple[int, int]) -> Fragments:
    """Draw both sides of (triangles, 3, 3) corners in the camera's frame; `lens` is fx, fy, cx, cy."""
    shape = size[::-1]
    fragments = Fragments(np.full(shape, -1, np.int32), np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32))
    fx, fy, cx, cy = lens
    # Moving the pixel centres onto whole numbers makes a pixel's ray (column, row, 1).
    pixel_from_camera = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
    homogeneous = (corners.reshape(-1, 3) @ pixel_from_camera.T).reshape(-1, 3, 3)
    edges = np.empty_like(homogeneous)
    _scan(homogeneous, edges, fragments.face, fragments.depth)
    _resolve(edges, fragments.face, fragments.barycentrics, fragments.depth)
    return fragments


@njit(cache=True, nogil=True, error_model="numpy")
def _scan(corners: np.ndarray, edges: np.ndarray, face: np.ndarray, nearness: np.ndarray) -> None:
    """Fill in each triangle's three edge functions, and each pixel's nearest face and inverse depth."""
    height, width = face.shape
    for index in range(len(corners)):
        corner, edge = corners[index], edges[index]
        top, bottom, behind = float(height), -1.0, 0
        for k in range(3):
            b, c = (k + 1) % 3, (k + 2) % 3
            for axis in range(3):
                i, j = (axis + 1) % 3, (axis + 2) % 3
                edge[k, axis] = corner[b, i] * corner[c, j] - corner[b, j] * corner[c, i]
            if corner[k, 2] > 0:
                top, bottom = min(top, corner[k, 1] / corner[k, 2]), max(bottom, corner[k, 1] / corner[k, 2])
            else:
                behind += 1
        volume = corner[0, 0] * edge[0, 0] + corner[0, 1] * edge[0, 1] + corner[0, 2] * edge[0, 2]
        if behind == 3 or not abs(volume) > 0:
            continue
        if behind:
            top, bottom = 0.0, float(height)
        # Only the sign is applied here, so that two triangles round a shared edge alike and leave no crack.
        sign = 1.0 if volume > 0 else -1.0
        slope = (edge[0, 0] + edge[1, 0] + edge[2, 0]) / volume
        for row in range(int(max(top, 0.0)), int(min(bottom + 2, float(height)))):
            left, right, offset = 0.0, width - 1.0, 0.0
            for k in range(3):
                rate, value = sign * edge[k, 0], sign * (edge[k, 1] * row + edge[k, 2])
                offset += value
                if rate > 0:
                    left = max(left, -value / rate)
                elif rate < 0:
                    right = min(right, -value / rate)
                elif value < 0:
                    right = -1.0
            if left > right:
                continue
            offset /= abs(volume)
            for column in range(int(np.ceil(left)), int(right) + 1):
                inverse_depth = slope * column + offset
                if inverse_depth > nearness[row, column]:
                    nearness[row, column] = inverse_depth
                    face[row, column] = index


@njit(cache=True, nogil=True, error_model="numpy")
def _resolve(edges: np.ndarray, face: np.ndarray, barycentrics: np.ndarray, depth: np.ndarray) -> None:
    """Give each covered pixel its barycentrics, and turn its inverse depth into depth."""
    for row in range(face.shape[0]):
        for column in range(face.shape[1]):
            index = face[row, column]
            if index < 0:
                continue
            first = edges[index, 0, 0] * column + edges[index, 0, 1] * row + edges[index, 0, 2]
            second = edges[index, 1, 0] * column + edges[index, 1, 1] * row + edges[index, 1, 2]
            third = edges[index, 2, 0] * column + edges[index, 2, 1] * row + edges[index, 2, 2]
            scale = 1 / (first + second + third)
            barycentrics[row, column, 0] = first * scale
            barycentrics[row, column, 1] = second * scale
            barycentrics[row, column, 2] = third * scale
            depth[row, column] = 1 / depth[row, column]
