"""Finding the points of a superquadric that lie on its outline. Nothing here has gradients.

All of it happens in the frame of the unit shape. A chord between two outline points spans a plane with the eye. Tilted
outwards until it only touches the shape, that plane gives the point between them, until the chords are close enough.
So a box gets its corners and little else, and a ball gets an even ring.
"""

import numpy as np
from numba import njit

TOLERANCE = 0.04  # pixels between a chord and the outline
MOST_POINTS = 256  # enough for a ball 1,000 pixels across; for a larger one the tolerance is doubled until they do
MOST_TILTS = 12  # each squares the error, so only an eye that almost touches the shape needs more than three
SETTLED = 1e-3  # share of the tilt so far

Point = tuple[float, float, float]
compiled = njit(cache=True, error_model="numpy")


@compiled
def trace(eyes: np.ndarray, stretch: np.ndarray, roundness: np.ndarray, points: np.ndarray, counts: np.ndarray) -> None:
    """Fill (n, MOST_POINTS, 3) points, anticlockwise as seen from (n, 3) eyes, and their (n,) counts.

    `stretch` is (n, 4): the half sizes, and the focal length in pixels. An eye inside its shape sees no points.
    """
    waiting = np.empty((MOST_POINTS, 3))
    for index in range(len(eyes)):
        eye, along_z, around_z = _row(eyes, index), roundness[index, 0], roundness[index, 1]
        # A shape's normals are the support points of its dual. This one parts the eye from the shape.
        back = _support(eye, 2 / along_z, 2 / around_z)
        powers = 2 / (2 - along_z), 2 / (2 - around_z)
        counts[index] = 0
        if not _dot(back, eye) > 1 + 1e-9:
            continue
        first = _cross(back, (0.0, 0.6, 0.8) if abs(back[0]) > 0.3 else (1.0, 0.0, 0.0))
        start = _touch(first, eye, back, powers)
        opposite = _touch((-first[0], -first[1], -first[2]), eye, back, powers)
        size, tolerance = _row(stretch, index), TOLERANCE / stretch[index, 3]
        found = points[index]
        while counts[index] == 0:
            for axis in range(3):
                waiting[0, axis], waiting[1, axis] = start[axis], opposite[axis]
            latest, count, left = start, 0, 2
            while left > 0 and count + left < MOST_POINTS:
                following = _row(waiting, left - 1)
                outwards = _cross(_from(eye, following), _from(eye, latest))
                outwards = -outwards[0], -outwards[1], -outwards[2]
                between = _touch(outwards, eye, back, powers)
                is_triangle = count + left > 2
                if _angle(outwards, _from(eye, between), size) > tolerance or not is_triangle:
                    for axis in range(3):
                        waiting[left, axis] = between[axis]
                    left += 1
                else:
                    for axis in range(3):
                        found[count, axis] = following[axis]
                    latest, count, left = following, count + 1, left - 1
            counts[index] = 0 if left else count
            tolerance *= 2
            if not tolerance < np.inf:
                break


@compiled
def _touch(normal: Point, eye: Point, back: Point, powers: tuple[float, float]) -> Point:
    """Where a plane through the eye leaves the shape, when it is tilted towards its normal."""
    tilt, point = 0.0, eye
    for _ in range(MOST_TILTS):
        tilted = normal[0] + tilt * back[0], normal[1] + tilt * back[1], normal[2] + tilt * back[2]
        point = _support(tilted, powers[0], powers[1])
        ray = _from(eye, point)
        step = -_dot(tilted, ray) / _dot(back, ray)
        tilt += step
        if abs(step) <= SETTLED * abs(tilt):
            break
    return point


@compiled
def _support(direction: Point, along_z: float, around_z: float) -> Point:
    """The gradient of the nested norm with these powers: the furthest point, in a direction, of its dual's ball."""
    section, x, y = _norm(direction[0], direction[1], around_z)
    _, radius, z = _norm(section, direction[2], along_z)
    return x * radius, y * radius, z


@compiled
def _norm(first: float, second: float, power: float) -> Point:
    """A norm of two numbers, and its slopes."""
    larger = max(abs(first), abs(second), 1e-150)
    ratio = min(abs(first), abs(second)) / larger
    lesser_slope = ratio ** (power - 1)
    total = 1 + lesser_slope * ratio
    growth = total ** (1 / power)
    slope = growth / total
    slopes = (slope, slope * lesser_slope) if abs(first) > abs(second) else (slope * lesser_slope, slope)
    return larger * growth, np.copysign(slopes[0], first), np.copysign(slopes[1], second)


@compiled
def _angle(normal: Point, ray: Point, size: Point) -> float:
    """The sine of the angle between a plane and a ray, once the shape has its true size."""
    true_normal = normal[0] / size[0], normal[1] / size[1], normal[2] / size[2]
    true_ray = ray[0] * size[0], ray[1] * size[1], ray[2] * size[2]
    return _dot(normal, ray) / np.sqrt(_dot(true_normal, true_normal) * _dot(true_ray, true_ray))


@compiled
def _row(array: np.ndarray, index: int) -> Point:
    return array[index, 0], array[index, 1], array[index, 2]


@compiled
def _from(start: Point, end: Point) -> Point:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@compiled
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
