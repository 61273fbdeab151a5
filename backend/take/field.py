"""What a radiance field is, as plain data."""

from dataclasses import dataclass

import numpy as np

LEVELS, FEATURES = 8, 4  # of the hash grid, and in each of its entries


@dataclass(frozen=True)
class Field:
    """Density, colour and labels in a frame of its own, in which the finely held part lies within about -1 to 1."""

    resolutions: tuple[int, ...]  # cells across the whole space, at each level
    most_entries: int  # in a level, a power of two; a finer one is hashed
    is_contracted: bool  # whether all space is squeezed into a ball of radius 2; otherwise it ends at the cube
    table: np.ndarray  # (entries, FEATURES) float16, level after level
    weights: np.ndarray  # (n,) float32, of the networks


@dataclass(frozen=True)
class FieldSet:
    """The layer of all that stands still, as a field."""

    field: Field
    centre: np.ndarray  # (3,) in the world, of the field's frame
    radius: float  # that frame's unit, in the world
    occupied: np.ndarray  # (side, side, side) bool, over the whole space: where the footage showed something
    near: float  # the depth from which it is drawn
    is_cut_out: bool  # whether the pictures were transparent round it, as its renders then are
    has_labels: bool = False  # whether an object was marked


@dataclass(frozen=True)
class SoftField:
    """A soft subject's canonical field. Each piece of each span has a cube of it, so pieces that touch do not mix."""

    field: Field
    radius: float  # of those cubes, in the world
    cubes: tuple[np.ndarray, ...]  # for each span, the number of each node's cube
