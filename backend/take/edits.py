"""What a user changes in a take for one render, as plain data. All of it is in the take's world."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, get_args

import numpy as np

from ..geometry.rigid import transform

Label = Literal["set", "object", "hands"]
LABELS: tuple[Label, ...] = get_args(Label)  # stored labels count in this order
UNBENDING_STEPS = 8  # each shrinks the error by the bend's own slope


@dataclass(frozen=True)
class Box:
    cube_from_world: np.ndarray  # (4, 4) affine, to where the box runs from -1 to 1
    crops: bool  # whether it keeps what is inside, rather than removing it


@dataclass(frozen=True)
class Lattice:
    """Shifts on a regular grid, blended linearly. Beyond the grid, those of its nearest face hold."""

    cube_from_world: np.ndarray  # (4, 4) affine, to where the grid runs from -1 to 1
    shifts: np.ndarray  # (x, y, z, 3), with at least two along each axis

    def shifts_at(self, points: np.ndarray) -> np.ndarray:
        last = np.array(self.shifts.shape[:3]) - 1
        places = (transform(self.cube_from_world, points).clip(-1, 1) + 1) / 2 * last
        cells = np.minimum(places.astype(int), last - 1)
        shares = 1 - (places - cells), places - cells
        total = np.zeros_like(points)
        for x, y, z in product((0, 1), repeat=3):
            weights = shares[x][:, 0] * shares[y][:, 1] * shares[z][:, 2]
            total += weights[:, None] * self.shifts[cells[:, 0] + x, cells[:, 1] + y, cells[:, 2] + z]
        return total


@dataclass(frozen=True)
class Edits:
    """The lattices bend in turn, and the boxes then cut what stands in them. Points are (n, 3)."""

    boxes: tuple[Box, ...] = ()
    lattices: tuple[Lattice, ...] = ()
    removed: tuple[Label, ...] = ()

    @property
    def reshapes(self) -> bool:
        return bool(self.boxes or self.lattices)

    @property
    def crops(self) -> bool:
        return any(box.crops for box in self.boxes)

    @property
    def leave_it_clear(self) -> bool:
        """Whether the take is transparent round what is left of it."""
        return self.crops or "set" in self.removed

    def kept(self, points: np.ndarray) -> np.ndarray:
        """Which bent points are in some box that crops, if there is any, and in none that removes."""
        kept = np.full(len(points), not self.crops)
        for box in sorted(self.boxes, key=lambda box: not box.crops):
            kept[(np.abs(transform(box.cube_from_world, points)) <= 1).all(axis=1)] = box.crops
        return kept

    def bent(self, points: np.ndarray) -> np.ndarray:
        for lattice in self.lattices:
            points = points + lattice.shifts_at(points)
        return points

    def unbent(self, points: np.ndarray) -> np.ndarray:
        for lattice in reversed(self.lattices):
            goals = points
            for _ in range(UNBENDING_STEPS):
                points = goals - lattice.shifts_at(points)
        return points


UNEDITED = Edits()
