"""A small ray tracer: boxes and ellipsoids, patterned, under one soft light."""

from typing import Any

import numpy as np
from numba import njit

from .materials import SIDE

# The columns of a solid. It is turned about Z, and ROUND is 1 for an ellipsoid.
CENTRE, HALF, COS, SIN, ROUND, PATTERN, TEXELS, COLOURS, GLOSS, COLUMNS = 0, 3, 6, 7, 8, 9, 10, 11, 20, 21
FAR = 1e3
Real = Any  # a scalar of numba's, in single or double precision
Triple = tuple[Real, Real, Real]


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _local(solids: np.ndarray, k: int, x: Real, y: Real, z: Real) -> Triple:
    return x * solids[COS, k] + y * solids[SIN, k], y * solids[COS, k] - x * solids[SIN, k], z


@njit(cache=True, fastmath=True, error_model="numpy")
def _distances(solids: np.ndarray, start: Triple, way: Triple, out: np.ndarray) -> None:
    """Along a ray to each solid, or FAR. It has no branches, so that it vectorises."""
    one, zero, far = np.float32(1), np.float32(0), np.float32(FAR)
    sx, sy, sz = np.float32(start[0]), np.float32(start[1]), np.float32(start[2])
    wx, wy, wz = np.float32(way[0]), np.float32(way[1]), np.float32(way[2])
    for k in range(solids.shape[1]):
        x, y, z = _local(solids, k, sx - solids[CENTRE, k], sy - solids[CENTRE + 1, k], sz - solids[CENTRE + 2, k])
        u, v, w = _local(solids, k, wx, wy, wz)
        a, b, c = one / solids[HALF, k], one / solids[HALF + 1, k], one / solids[HALF + 2, k]
        x, y, z, u, v, w = x * a, y * b, z * c, u * a, v * b, w * c
        a, b, c = one / u, one / v, one / w
        enter = max(-x * a - abs(a), -y * b - abs(b), -z * c - abs(c))
        leave = min(-x * a + abs(a), -y * b + abs(b), -z * c + abs(c))
        square, along = u * u + v * v + w * w, x * u + y * v + z * w
        gap = along * along - square * (x * x + y * y + z * z - one)
        ball = (-along - np.sqrt(max(gap, zero))) / square if gap > zero else far
        box = enter if enter < leave else far
        distance = ball if solids[ROUND, k] > zero else box
        out[k] = distance if distance > zero else far


@njit(cache=True, fastmath=True, error_model="numpy")
def first_hits(solids: np.ndarray, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The depth and the solid behind each of `rays` (height, width, 3). `solids` is (COLUMNS, n)."""
    depth, which = np.empty(rays.shape[:2], np.float32), np.empty(rays.shape[:2], np.int64)
    distances = np.empty(solids.shape[1], np.float32)
    for row, column in np.ndindex(depth.shape):
        way = rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
        _distances(solids, (eye[0], eye[1], eye[2]), way, distances)
        best, nearest = 0, distances[0]
        for k in range(len(distances)):
            if distances[k] < nearest:
                best, nearest = k, distances[k]
        depth[row, column], which[row, column] = nearest, best
    return depth, which


@njit(cache=True, fastmath=True, error_model="numpy")
def shade(
    solids: np.ndarray,
    patterns: np.ndarray,
    points: np.ndarray,
    which: np.ndarray,
    eye: np.ndarray,
    lamps: np.ndarray,
    ambient: float,
) -> np.ndarray:
    """sRGB of `points`. Each pixel of a two by two square is lit from another of the four `lamps`."""
    colour, distances = np.empty(points.shape, np.float32), np.empty(solids.shape[1], np.float32)
    for row, column in np.ndindex(which.shape):
        k, lamp = which[row, column], 2 * (row % 2) + column % 2
        px, py, pz = points[row, column, 0], points[row, column, 1], points[row, column, 2]
        x, y, z = _local(solids, k, px - solids[CENTRE, k], py - solids[CENTRE + 1, k], pz - solids[CENTRE + 2, k])
        a, b, c = x / solids[HALF, k], y / solids[HALF + 1, k], z / solids[HALF + 2, k]
        if abs(c) >= max(abs(a), abs(b)):
            u, v, nx, ny, nz = x, y, 0.0, 0.0, c
        elif abs(a) > abs(b):
            u, v, nx, ny, nz = y, z, a, 0.0, 0.0
        else:
            u, v, nx, ny, nz = x, z, 0.0, b, 0.0
        if solids[ROUND, k]:
            nx, ny, nz = a / solids[HALF, k], b / solids[HALF + 1, k], c / solids[HALF + 2, k]
        unit = 1 / np.sqrt(nx * nx + ny * ny + nz * nz)
        cos, sin = solids[COS, k] * unit, solids[SIN, k] * unit
        nx, ny, nz = nx * cos - ny * sin, nx * sin + ny * cos, nz * unit
        lx, ly, lz = lamps[lamp, 0] - px, lamps[lamp, 1] - py, lamps[lamp, 2] - pz
        away = np.sqrt(lx * lx + ly * ly + lz * lz)
        direct, glint = max(lx * nx + ly * ny + lz * nz, 0) / away, 0.0
        if direct > 0:
            _distances(solids, (px + 1e-3 * nx, py + 1e-3 * ny, pz + 1e-3 * nz), (lx, ly, lz), distances)
            blockers = 0
            for other in range(len(distances)):
                blockers += distances[other] < 1
            direct *= (blockers == 0) * 3 / (1 + away)
            ex, ey, ez = eye[0] - px, eye[1] - py, eye[2] - pz
            ratio = away / np.sqrt(ex * ex + ey * ey + ez * ez)
            hx, hy, hz = lx + ex * ratio, ly + ey * ratio, lz + ez * ratio
            glint = solids[GLOSS, k] * direct * ((hx * nx + hy * ny + hz * nz) ** 2 / (hx**2 + hy**2 + hz**2)) ** 16
        light = np.sqrt(ambient * (0.85 + 0.15 * nz) + (1 - ambient) * direct)
        pattern = int(solids[PATTERN, k])
        i, j = int(np.floor(v * solids[TEXELS, k])) % SIDE, int(np.floor(u * solids[TEXELS, k])) % SIDE
        for channel in range(3):
            own = solids[COLOURS + channel, k]
            own += patterns[pattern, i, j, 0] * solids[COLOURS + 3 + channel, k]
            own += patterns[pattern, i, j, 1] * solids[COLOURS + 6 + channel, k]
            colour[row, column, channel] = own * light + glint
    return colour
