"""3-vectors as tuples, for compiled code: they stay in registers where arrays would be allocated."""

import numpy as np

from ..compiling import piece

Vector = tuple[float, float, float]


@piece
def vector(values: np.ndarray, at: int) -> Vector:
    return values[at], values[at + 1], values[at + 2]


@piece
def row(matrix: np.ndarray, index: int) -> Vector:
    return matrix[index, 0], matrix[index, 1], matrix[index, 2]


@piece
def column(matrix: np.ndarray, index: int) -> Vector:
    return matrix[0, index], matrix[1, index], matrix[2, index]


@piece
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@piece
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@piece
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@piece
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor * b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@piece
def each_times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@piece
def each_over(a: Vector, b: Vector) -> Vector:
    return a[0] / b[0], a[1] / b[1], a[2] / b[2]


@piece
def turned(matrix: np.ndarray, a: Vector) -> Vector:
    return dot(row(matrix, 0), a), dot(row(matrix, 1), a), dot(row(matrix, 2), a)


@piece
def turned_back(matrix: np.ndarray, a: Vector) -> Vector:
    return dot(column(matrix, 0), a), dot(column(matrix, 1), a), dot(column(matrix, 2), a)


@piece
def moved(pose: np.ndarray, point: Vector) -> Vector:
    return plus(turned(pose, point), column(pose, 3), 1.0)


@piece
def basis(index: int) -> Vector:
    return 1.0 * (index == 0), 1.0 * (index == 1), 1.0 * (index == 2)


@piece
def spun(turn: Vector, a: Vector) -> Vector:
    """`a` rotated by the rotation vector `turn` (Rodrigues)."""
    angle = np.sqrt(dot(turn, turn)) + 1e-12
    once = cross(turn, a)
    return plus(plus(a, once, np.sin(angle) / angle), cross(turn, once), 2 * (np.sin(angle / 2) / angle) ** 2)


@piece
def spin_rate(turn: Vector, change: Vector) -> Vector:
    """The angular velocity when the rotation vector `turn` changes at `change` (the left Jacobian of SO(3))."""
    angle = np.sqrt(dot(turn, turn)) + 1e-5
    once = cross(turn, change)
    return plus(
        plus(change, once, (1 - np.cos(angle)) / angle**2), cross(turn, once), (angle - np.sin(angle)) / angle**3
    )


@piece
def store(target: np.ndarray, at: int, a: Vector) -> None:
    target[at], target[at + 1], target[at + 2] = a
