"""Finding the points of a superquadric that lie on its outline. Nothing here has gradients.

All of it happens in the frame of the unit shape. A chord between two outline points spans a plane with the eye. Tilted
outwards until it only touches the shape, that plane gives the point between them, until the chords are close enough.
So a box gets its corners and little else, and a ball gets an even ring.
"""

import numpy as np

from ..compiling import compiled, piece
from ..geometry.vectors import Vector, cross, dot, each_over, each_times, plus, row, times

TOLERANCE = 0.04  # pixels between a chord and the outline
MOST_POINTS = 256  # enough for a ball 1,000 pixels across; for a larger one the tolerance is doubled until they do
MOST_TILTS = 12  # each squares the error, so only an eye that almost touches the shape needs more than three
SETTLED = 1e-3  # share of the tilt so far


@compiled
def trace(eyes: np.ndarray, stretch: np.ndarray, roundness: np.ndarray, points: np.ndarray, counts: np.ndarray) -> None:
    """Fill (n, MOST_POINTS, 3) points, anticlockwise as seen from (n, 3) eyes, and their (n,) counts.

    `stretch` is (n, 4): the half sizes, and the focal length in pixels. An eye inside its shape sees no points.
    """
    waiting = np.empty((MOST_POINTS, 3))
    for index in range(len(eyes)):
        eye, along_z, around_z = row(eyes, index), roundness[index, 0], roundness[index, 1]
        # A shape's normals are the support points of its dual. This one parts the eye from the shape.
        back = _support(eye, 2 / along_z, 2 / around_z)
        powers = 2 / (2 - along_z), 2 / (2 - around_z)
        counts[index] = 0
        if not dot(back, eye) > 1 + 1e-9:
            continue
        first = cross(back, (0.0, 0.6, 0.8) if abs(back[0]) > 0.3 else (1.0, 0.0, 0.0))
        start = _touch(first, eye, back, powers)
        opposite = _touch(times(first, -1.0), eye, back, powers)
        size, tolerance = row(stretch, index), TOLERANCE / stretch[index, 3]
        found = points[index]
        while counts[index] == 0:
            for axis in range(3):
                waiting[0, axis], waiting[1, axis] = start[axis], opposite[axis]
            latest, count, left = start, 0, 2
            while left > 0 and count + left < MOST_POINTS:
                following = row(waiting, left - 1)
                outwards = cross(plus(latest, eye, -1.0), plus(following, eye, -1.0))
                between = _touch(outwards, eye, back, powers)
                is_triangle = count + left > 2
                if _angle(outwards, plus(between, eye, -1.0), size) > tolerance or not is_triangle:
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


@piece
def _touch(normal: Vector, eye: Vector, back: Vector, powers: tuple[float, float]) -> Vector:
    """Where a plane through the eye leaves the shape, when it is tilted towards its normal."""
    tilt, point = 0.0, eye
    for _ in range(MOST_TILTS):
        tilted = plus(normal, back, tilt)
        point = _support(tilted, powers[0], powers[1])
        ray = plus(point, eye, -1.0)
        step = -dot(tilted, ray) / dot(back, ray)
        tilt += step
        if abs(step) <= SETTLED * abs(tilt):
            break
    return point


@piece
def _support(direction: Vector, along_z: float, around_z: float) -> Vector:
    """The gradient of the nested norm with these powers: the furthest point, in a direction, of its dual's ball."""
    section, x, y = _norm(direction[0], direction[1], around_z)
    _, radius, z = _norm(section, direction[2], along_z)
    return x * radius, y * radius, z


@piece
def _norm(first: float, second: float, power: float) -> Vector:
    """A norm of two numbers, and its slopes."""
    larger = max(abs(first), abs(second), 1e-150)
    ratio = min(abs(first), abs(second)) / larger
    lesser_slope = ratio ** (power - 1)
    total = 1 + lesser_slope * ratio
    growth = total ** (1 / power)
    slope = growth / total
    slopes = (slope, slope * lesser_slope) if abs(first) > abs(second) else (slope * lesser_slope, slope)
    return larger * growth, np.copysign(slopes[0], first), np.copysign(slopes[1], second)


@piece
def _angle(normal: Vector, ray: Vector, size: Vector) -> float:
    """The sine of the angle between a plane and a ray, once the shape has its true size."""
    true_normal, true_ray = each_over(normal, size), each_times(ray, size)
    return dot(normal, ray) / np.sqrt(dot(true_normal, true_normal) * dot(true_ray, true_ray))
