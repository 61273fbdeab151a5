"""Where evidence leaves a choice, solids are compact, not paper thin, and square to each other and their joints."""

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import Vector, basis, column, cross, dot, plus, row, times, turned_back, vector
from .rows import add_row
from .structure import nearest_axis
from .unknowns import FREE, Solids

THINNEST = 0.008  # object radii; half sizes below it cost
NEARLY_SQUARE = 0.03  # radians; further off than about this, a solid is taken to be slanted on purpose
SQUARENESS = 0.5  # the most that being square saves, for a solid as long as the object


@piece
def _square_up(
    hessian: np.ndarray,
    gradient: np.ndarray,
    solids: Solids,
    solid: int,
    direction: Vector,
    rates: np.ndarray,
    first: int,
    weight: float,
) -> float:
    """Pull a solid square to `direction`, which changes at `rates` with the three unknowns from column `first`."""
    frame, slopes, columns = solids.frames[solid], np.zeros(6), np.zeros(6, np.int64)
    local, along = turned_back(frame, direction), nearest_axis(frame, direction)
    slant = (1 - local[along] ** 2) / NEARLY_SQUARE**2
    for other in ((along + 1) % 3, (along + 2) % 3):
        side, used = column(frame, other), 0
        for i in range(3):
            if solids.columns[solid] >= 0:
                slopes[used], columns[used] = (
                    dot(cross(row(solids.turns[solid], i), side), direction),
                    solids.columns[solid] + 3 + i,
                )
                used += 1
            if first >= 0:
                slopes[used], columns[used] = dot(row(rates, i), side), first + i
                used += 1
        add_row(hessian, gradient, slopes, columns, used, local[other], weight / (NEARLY_SQUARE * (1 + slant)) ** 2)
    return -weight / (1 + slant)


@compiled
def tidiness_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    x: np.ndarray,
    columns: np.ndarray,
    solids: Solids,
    tree: np.ndarray,
    radius: float,
    weight: float,
    bulk: float,
) -> float:
    cost, rates = 0.0, np.zeros((3, 3))
    for solid, part in enumerate(solids.part):
        half = times(row(solids.frames[solid], 4), 1 / radius)
        for i in range(3):
            thin = min(np.log(half[i] / THINNEST), 0.0)
            cost += bulk * half[i] + weight * thin**2
            if solids.columns[solid] >= 0:
                at = solids.columns[solid] + 6 + i
                gradient[at] += bulk * half[i] / 2 + weight * thin
                hessian[at, at] += bulk * half[i] / 2 + weight * (thin < 0)
        share = weight * SQUARENESS * min(max(half), 1.0)
        for joint in range(len(tree)):
            if tree[joint, 1] != FREE and (part == joint + 1 or part == tree[joint, 0]):
                own = len(x) - 9 * len(solids.part) - 6 * (len(tree) - joint)
                length = np.sqrt(dot(vector(x, own), vector(x, own)))
                axis = times(vector(x, own), 1 / length)
                for i in range(3):
                    rates[i, 0], rates[i, 1], rates[i, 2] = times(plus(basis(i), axis, -axis[i]), 1 / length)
                cost += share + _square_up(hessian, gradient, solids, solid, axis, rates, columns[own], share)
        largest = solid
        for other in range(len(solids.part)):
            if solids.part[other] == part and solids.frames[other, 4].sum() > solids.frames[largest, 4].sum():
                largest = other
        for side in range(0 if largest == solid else 2):
            direction = column(solids.frames[largest], side)
            for i in range(3):
                rates[i, 0], rates[i, 1], rates[i, 2] = cross(row(solids.turns[largest], i), direction)
            first = solids.columns[largest] + 3 if solids.columns[largest] >= 0 else -1
            cost += share / 2 + _square_up(hessian, gradient, solids, solid, direction, rates, first, share / 2)
    return cost
