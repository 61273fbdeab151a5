"""Rows of the Jacobian, and their sum into the normal equations."""

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import Vector, cross, dot, each_times, moved, plus, row, store, turned_back
from .unknowns import Moving, Solids


@piece
def motion_row(slopes: np.ndarray, twists: np.ndarray, count: int, point: Vector, pull: Vector) -> None:
    """How `pull · point` changes with each twist; both vectors are in the camera's frame."""
    torque = cross(point, pull)
    for slot in range(count):
        slopes[slot] = dot(row(twists, slot), torque) + dot((twists[slot, 3], twists[slot, 4], twists[slot, 5]), pull)


@piece
def solid_row(slopes: np.ndarray, at: int, frame: np.ndarray, turns: np.ndarray, point: Vector, pull: Vector) -> None:
    """How `pull · point` changes with a solid's nine unknowns, for a point on its surface; rest frame."""
    arm = plus(point, row(frame, 3), -1.0)
    store(slopes, at, pull)
    for i in range(3):
        slopes[at + 3 + i] = dot(row(turns, i), cross(arm, pull))
    store(slopes, at + 6, each_times(turned_back(frame, arm), turned_back(frame, pull)))


@compiled
def add_row(
    hessian: np.ndarray,
    gradient: np.ndarray,
    slopes: np.ndarray,
    columns: np.ndarray,
    count: int,
    residual: float,
    weight: float,
) -> None:
    for i in range(count):
        weighted, target = weight * slopes[i], np.uint64(columns[i])
        gradient[target] += weighted * residual
        for j in range(count):
            hessian[target, np.uint64(columns[j])] += weighted * slopes[j]


@piece
def surface_row(
    slopes: np.ndarray,
    columns: np.ndarray,
    moving: Moving,
    solids: Solids,
    solid: int,
    frame: int,
    rest: Vector,
    pull: Vector,
) -> int:
    """How `pull · point` changes in the camera's frame, for a point on a solid. Returns the row's length."""
    part = solids.part[solid]
    pose, used = moving.poses[part, frame], moving.counts[part, frame]
    motion_row(slopes, moving.twists[part, frame], used, moved(pose, rest), pull)
    for slot in range(used):
        columns[slot] = moving.columns[part, frame, slot]
    if solids.columns[solid] < 0:
        return used
    solid_row(slopes, used, solids.frames[solid], solids.turns[solid], rest, turned_back(pose, pull))
    for slot in range(9):
        columns[used + slot] = solids.columns[solid] + slot
    return used + 9
