"""The vector of unknowns, and the poses and shapes that it stands for.

Its layout is: per frame, the base's turn (3) and shift (3) away from a reference pose, and each joint's values;
the logarithm of a zoom on the focal length; per joint, an axis (3) and an origin (3); per solid, a centre (3), a
turn away from a reference rotation (3) and logarithmic half sizes (3). `columns` numbers the free ones, and holds
-1 for the others.
"""

from typing import NamedTuple

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import (
    Vector,
    basis,
    cross,
    dot,
    moved,
    plus,
    spin_rate,
    spun,
    store,
    times,
    turned,
    vector,
)
from ...geometry.vectors import column as column_of

NOTHING = (0.0, 0.0, 0.0)
SLIDE, HINGE, FREE = range(3)


class Moving(NamedTuple):
    """Where each part is before the camera, and the twist (spin, then velocity) that each free unknown gives it."""

    poses: np.ndarray  # (parts, frames, 3, 4) camera from rest
    twists: np.ndarray  # (parts, frames, most, 6) in the camera's frame
    columns: np.ndarray  # (parts, frames, most)
    counts: np.ndarray  # (parts, frames)


class Solids(NamedTuple):
    part: np.ndarray  # (n,)
    frames: np.ndarray  # (n, 5, 3): three rows of rotation, then the centre and the half sizes
    turns: np.ndarray  # (n, 3, 3) angular velocity per unit change of each turn unknown, in rows
    columns: np.ndarray  # (n,) the first of its nine, or -1
    corners: np.ndarray  # these three as from `unit_polytopes`
    planes: np.ndarray
    counts: np.ndarray


@piece
def _add_twist(
    moving: Moving, part: int, frame: int, index: int, outer: np.ndarray, spin: Vector, about: Vector, shift: Vector
) -> None:
    if index >= 0:
        slot = moving.counts[part, frame]
        moving.counts[part, frame] += 1
        moving.columns[part, frame, slot] = index
        spin = turned(outer, spin)
        store(moving.twists[part, frame, slot], 0, spin)
        store(moving.twists[part, frame, slot], 3, plus(turned(outer, shift), cross(moved(outer, about), spin), 1.0))


@piece
def _compose(result: np.ndarray, outer: np.ndarray, turn: Vector, about: Vector, shift: Vector) -> None:
    for i in range(3):
        store(result[:, i], 0, turned(outer, spun(turn, basis(i))))
    store(result[:, 3], 0, moved(outer, plus(plus(about, spun(turn, about), -1.0), shift, 1.0)))


@piece
def _move_freely(
    moving: Moving, part: int, frame: int, outer: np.ndarray, x: np.ndarray, columns: np.ndarray, at: int, pivot: Vector
) -> None:
    turn, shift = vector(x, at), vector(x, at + 3)
    _compose(moving.poses[part, frame], outer, turn, pivot, shift)
    for i in range(3):
        _add_twist(
            moving, part, frame, columns[at + i], outer, spin_rate(turn, basis(i)), plus(pivot, shift, 1.0), NOTHING
        )
        _add_twist(moving, part, frame, columns[at + 3 + i], outer, NOTHING, pivot, basis(i))


@compiled
def move_parts(
    x: np.ndarray, columns: np.ndarray, reference: np.ndarray, pivot: np.ndarray, tree: np.ndarray, width: int
) -> Moving:
    """`reference` is (frames, 3, 4), and the base turns about `pivot`. A frame has `width` unknowns.

    `tree` is (joints, 3): the parent, the kind, and where among its frame's unknowns the joint's values start.
    """
    frames, joints = len(reference), len(tree)
    shape, most = (joints + 1, frames), 6 + 7 * joints
    moving = Moving(
        np.empty((*shape, 3, 4)),
        np.empty((*shape, most, 6)),
        np.empty((*shape, most), np.int64),
        np.zeros(shape, np.int64),
    )
    for frame in range(frames):
        _move_freely(moving, 0, frame, reference[frame], x, columns, frame * width, vector(pivot, 0))
        for joint in range(joints):
            part, parent, hinge = joint + 1, tree[joint, 0], 1.0 * (tree[joint, 1] == HINGE)
            outer, at, own = moving.poses[parent, frame], frame * width + tree[joint, 2], frames * width + 1 + 6 * joint
            moving.counts[part, frame] = moving.counts[parent, frame]
            for slot in range(moving.counts[parent, frame]):
                moving.columns[part, frame, slot] = moving.columns[parent, frame, slot]
                for i in range(6):
                    moving.twists[part, frame, slot, i] = moving.twists[parent, frame, slot, i]
            length = np.sqrt(dot(vector(x, own), vector(x, own)))
            axis, origin = times(vector(x, own), 1 / length), vector(x, own + 3)
            if tree[joint, 1] == FREE:
                _move_freely(moving, part, frame, outer, x, columns, at, origin)
                continue
            turn = times(axis, x[at] * hinge)
            _compose(moving.poses[part, frame], outer, turn, origin, times(axis, x[at] * (1 - hinge)))
            _add_twist(moving, part, frame, columns[at], outer, times(axis, hinge), origin, times(axis, 1 - hinge))
            for i in range(3):
                tilt = times(plus(basis(i), axis, -axis[i]), x[at] / length)
                spin = times(spin_rate(turn, tilt), hinge)
                _add_twist(moving, part, frame, columns[own + i], outer, spin, origin, times(tilt, 1 - hinge))
                drift = plus(basis(i), spun(turn, basis(i)), -1.0)
                _add_twist(moving, part, frame, columns[own + 3 + i], outer, NOTHING, origin, drift)
    return moving


@compiled
def place_solids(x: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Solids.frames` and `Solids.turns`, from the (n, 3, 3) reference rotations."""
    frames, turns = np.empty((len(reference), 5, 3)), np.empty((len(reference), 3, 3))
    for solid in range(len(reference)):
        at = len(x) - 9 * (len(reference) - solid)
        turn = vector(x, at + 3)
        for i in range(3):
            store(frames[solid, :, i], 0, spun(turn, column_of(reference[solid], i)))
            store(turns[solid, i], 0, spin_rate(turn, basis(i)))
            frames[solid, 3, i], frames[solid, 4, i] = x[at + i], np.exp(x[at + 6 + i])
    return frames, turns
