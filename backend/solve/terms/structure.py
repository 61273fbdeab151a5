"""How made things are built: they stand level, and parts meet squarely at their joint.

This stands in for a second viewpoint.
"""

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import Vector, column, cross, dot, plus, row, times, turned_back, vector
from .rows import add_row
from .unknowns import FREE, HINGE, place_solids

SQUARE = 0.1  # radians between a solid and its joint, or the solid it rides on, that cost one unit
CONTACT = 0.04  # object radii between a part and its joint that cost one unit
CENTRED = 0.3  # object radii by which two parts are off centre along their hinge that cost one unit
SAME_WIDTH = 1.0  # logarithm of the ratio of two parts' widths along their hinge that costs one unit
LEVEL = 0.15  # radians by which the base leans that cost one unit
MOST_LEAN = 1.5  # units, at which that cost stops growing: the object may be in a hand
STEP = 1e-6


@piece
def nearest_axis(frame: np.ndarray, direction: Vector) -> int:
    x, y, z = turned_back(frame, direction)
    return 0 if abs(x) >= max(abs(y), abs(z)) else 1 if abs(y) >= abs(z) else 2


@piece
def _askew(residuals: np.ndarray, at: int, frame: np.ndarray, direction: Vector) -> None:
    local, nearest = turned_back(frame, direction), nearest_axis(frame, direction)
    residuals[at], residuals[at + 1] = local[(nearest + 1) % 3] / SQUARE, local[(nearest + 2) % 3] / SQUARE


@piece
def _outside(frame: np.ndarray, point: Vector, direction: Vector) -> float:
    """How far the line through `point` along `direction` passes from a box that is square to it."""
    offset = plus(point, row(frame, 3), -1.0)
    local, total = turned_back(frame, plus(offset, direction, -dot(offset, direction))), 0.0
    for i in range(3):
        total += max(abs(local[i]) - frame[4, i], 0.0) ** 2
    return np.sqrt(total)


@piece
def _residuals(
    x: np.ndarray, rotations: np.ndarray, parts: np.ndarray, tree: np.ndarray, radius: float, view: np.ndarray
) -> np.ndarray:
    frames = place_solids(x, rotations)[0]
    residuals = np.zeros(10 * len(tree) + 4 * len(parts) + 2)
    main = np.full(len(tree) + 1, -1)  # each part's first solid
    for solid, part in enumerate(parts):
        if main[part] < 0:
            main[part] = solid
        else:  # further solids share an axis with the first, and lie on its middle plane or against its sides
            first, at = frames[main[part]], 10 * len(tree) + 4 * solid
            joint = len(x) - 9 * len(parts) - 6 * (len(tree) - max(part - 1, 0))
            axis = (
                times(vector(x, joint), 1 / np.sqrt(dot(vector(x, joint), vector(x, joint))))
                if len(tree)
                else column(first, 0)
            )
            _askew(residuals, at, frames[solid], axis)
            offset = abs(dot(plus(row(frames[solid], 3), row(first, 3), -1.0), axis))
            reach, width = first[4, nearest_axis(first, axis)], frames[solid, 4, nearest_axis(frames[solid], axis)]
            residuals[at + 2] = max(offset - reach - width, 0.0) / (CONTACT * radius)
            residuals[at + 3] = max(offset + width - reach, 0.0) / (CENTRED * radius)
    for joint in range(len(tree)):
        if tree[joint, 1] == FREE or main[tree[joint, 0]] < 0 or main[joint + 1] < 0:
            continue
        own, at = len(x) - 9 * len(parts) - 6 * (len(tree) - joint), 10 * joint
        axis, origin = times(vector(x, own), 1 / np.sqrt(dot(vector(x, own), vector(x, own)))), vector(x, own + 3)
        parent, child = frames[main[tree[joint, 0]]], frames[main[joint + 1]]
        _askew(residuals, at, parent, axis)
        _askew(residuals, at + 2, child, axis)
        along_parent, along_child = nearest_axis(parent, axis), nearest_axis(child, axis)
        apart = dot(plus(row(child, 3), row(parent, 3), -1.0), axis)
        residuals[at + 4] = max(abs(apart) - parent[4, along_parent] - child[4, along_child], 0.0) / (CONTACT * radius)
        if tree[joint, 1] == HINGE:
            for side, part in enumerate((tree[joint, 0], joint + 1)):
                gap = np.inf
                for solid in range(len(parts)):
                    if parts[solid] == part:
                        gap = min(gap, _outside(frames[solid], origin, axis))
                residuals[at + 5 + side] = gap / (CONTACT * radius)
            residuals[at + 7] = apart / (CENTRED * radius)
            residuals[at + 8] = np.log(child[4, along_child] / parent[4, along_parent]) / SAME_WIDTH
        else:
            residuals[at + 5] = _outside(parent, row(child, 3), axis) / (CONTACT * radius)
            sideways = column(child, (along_child + 1) % 3)
            residuals[at + 6] = dot(cross(sideways, column(parent, nearest_axis(parent, sideways))), axis) / SQUARE
    if main[0] >= 0:  # the base stands on a level plane, and the camera is level too and not below that plane
        guess = plus(times(row(view, 1), -0.9), row(view, 2), -0.42)
        up = column(frames[main[0]], nearest_axis(frames[main[0]], guess))
        up = times(up, np.sign(dot(up, guess)))
        for side, lean in enumerate((dot(up, row(view, 0)), max(dot(up, row(view, 2)) - LEVEL, 0.0))):
            residuals[side - 2] = MOST_LEAN * np.tanh(lean / (LEVEL * MOST_LEAN))
    return residuals


@compiled
def structure_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    x: np.ndarray,
    columns: np.ndarray,
    rotations: np.ndarray,
    parts: np.ndarray,
    tree: np.ndarray,
    radius: float,
    view: np.ndarray,
    weight: float,
) -> float:
    """Add the priors to the normal equations, by finite differences over the few unknowns that they touch.

    `view` is a typical camera from the rest frame.
    """
    residuals = _residuals(x, rotations, parts, tree, radius, view)
    touched = 9 * len(parts) + 6 * len(tree)
    slopes, free, count = np.zeros((len(residuals), touched)), np.zeros(touched, np.int64), 0
    nudged = x.copy()
    for unknown in range(len(x) - touched, len(x)):
        if columns[unknown] >= 0:
            nudged[unknown] += STEP
            for at, value in enumerate(_residuals(nudged, rotations, parts, tree, radius, view)):
                slopes[at, count] = (value - residuals[at]) / STEP if abs(value - residuals[at]) < 1e-2 else 0.0
            nudged[unknown], free[count], count = x[unknown], columns[unknown], count + 1
    cost = 0.0
    for at, residual in enumerate(residuals):
        if residual:
            softened = np.sqrt(1 + residual**2)
            cost += 2 * weight * (softened - 1)
            add_row(hessian, gradient, slopes[at], free, count, residual, weight / softened)
    return cost
