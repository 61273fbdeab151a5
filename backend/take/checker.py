"""The words in which layouts.py says what a stored record must hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

LARGEST = 1e12  # of any number: the product of three still fits in single precision
SMALLEST = 1 / LARGEST  # of what is divided by
ASKEW = 0.05  # by which a rotation's columns may miss being orthonormal: far more than rounding gives
TYPES = {"f": ("float16", "float32", "float64"), "b": ("bool",)}
TYPES["i"] = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")

Axis = int | str


class Checker:
    """Raises a ValueError that names the field. Fields are dotted paths, and one that is None passes.

    An axis is a length or a name. A name stands for the first length that it meets, all through one record.
    """

    def __init__(self, record: Any, sizes: Mapping[str, int]) -> None:
        self.record, self.sizes = record, dict(sizes)

    def __getitem__(self, path: str) -> Any:
        value = self.record
        for name in path.split("."):
            if value is not None:
                value = value[int(name)] if name.isdecimal() else getattr(value, name)
        return value

    def each(self, path: str) -> list[str]:
        """The paths of a tuple's items."""
        return [f"{path}.{index}" for index in range(len(self[path]))]

    def require(self, path: str, holds: object, what: str) -> None:
        if not holds:
            raise ValueError(f"{type(self.record).__name__}.{path} {what}")

    def text(self, path: str, errors: str = "strict") -> None:
        """That Blender can hold it. JSON can also spell half of a character."""
        if self[path] is not None:
            self[path].encode(errors=errors)

    def size(self, path: str, axis: Axis, length: int) -> None:
        wanted = self.sizes.setdefault(axis, length) if isinstance(axis, str) else axis
        self.require(path, length == wanted, f"has {length} where {wanted} would fit")

    def filled(self, *axes: str) -> None:
        for axis in axes:
            self.require(axis, self.sizes[axis], "are missing")

    def shaped(self, path: str, *axes: Axis, kinds: str = "fib") -> None:
        """`kinds` has f for floats, i for integers and b for booleans."""
        if (array := self[path]) is None:
            return
        is_known = array.dtype.isnative and any(array.dtype.name in TYPES[kind] for kind in kinds)
        self.require(path, is_known, f"holds {array.dtype}")
        self.require(path, array.ndim == len(axes), f"has {array.ndim} axes")
        for axis, length in zip(axes, array.shape, strict=True):
            self.size(path, axis, length)

    def within(self, path: str, low: float = -LARGEST, high: float = LARGEST) -> None:
        """For an array, a number or a tuple of them. Both ends pass, and NaN does not."""
        if self[path] is not None and (values := np.asarray(self[path])).size:
            self.require(path, low <= float(values.min()) and float(values.max()) <= high, "is out of range")

    def reals(self, path: str, *axes: Axis, low: float = -LARGEST, high: float = LARGEST) -> None:
        self.shaped(path, *axes, kinds="fi")
        self.within(path, low, high)

    def indices(self, path: str, *axes: Axis, into: str | None = None) -> None:
        """`into` names the axis that they count along. Without it, the record that holds this one checks them."""
        self.shaped(path, *axes, kinds="i")
        self.index(path, into)

    def index(self, path: str, into: str | None) -> None:
        self.within(path, 0, self.sizes[into] - 1 if into in self.sizes else LARGEST)

    def ascending(self, path: str) -> None:
        self.require(path, (self[path][1:] > self[path][:-1]).all(), "does not ascend")

    def rotations(self, path: str, *axes: Axis) -> None:
        """Matrices whose first three rows and columns can be inverted by transposing them."""
        self.reals(path, *axes)
        if self[path] is not None:
            turns = self[path][..., :3, :3].astype(float)
            self.require(path, np.abs(turns @ turns.swapaxes(-1, -2) - np.eye(3)).max(initial=0) < ASKEW, "is askew")

    def poses(self, path: str, *axes: Axis) -> None:
        self.rotations(path, *axes, 4, 4)
        if self[path] is not None:
            self.require(path, np.abs(self[path][..., 3, :] - (0, 0, 0, 1)).max(initial=0) < ASKEW, "is not affine")
