"""Whether COLMAP's binary files hold all that they announce.

COLMAP itself reads on past the end of one that is cut short: it makes up a lens, or fills the memory with points.
"""

import mmap
from collections.abc import Callable
from pathlib import Path

from ..colmap import pycolmap

POSE = 7 * 8  # bytes: a quaternion and a shift


class _Cursor:
    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.at = data, 0

    def skip(self, size: int) -> None:
        self.at += size
        if self.at > len(self.data):
            raise ValueError("The file is cut short.")

    def number(self, size: int, after: int = 0) -> int:
        self.skip(after + size)
        return int.from_bytes(self.data[self.at - size : self.at], "little")


def _camera(file: _Cursor) -> None:
    model = pycolmap.CameraModelId(min(file.number(4, after=4), 2**31 - 1))
    file.skip(2 * 8 + 8 * len(pycolmap.Camera.create_from_model_id(0, model, 1, 1, 1).params))


def _image(file: _Cursor) -> None:
    file.skip(4 + POSE + 4)
    while file.number(1):  # its name
        pass
    file.skip(24 * file.number(8))


def _point(file: _Cursor) -> None:
    file.skip(8 * file.number(8, after=8 + 3 * 8 + 3 + 8))


def _frame(file: _Cursor) -> None:
    file.skip(16 * file.number(4, after=4 + 4 + POSE))


def _rig(file: _Cursor) -> None:
    for sensor in range(file.number(4, after=4)):
        file.skip(8)
        if sensor and file.number(1):  # the first has no pose of its own
            file.skip(POSE)


ENTRIES: dict[str, Callable[[_Cursor], None]] = {
    "cameras.bin": _camera,
    "images.bin": _image,
    "points3D.bin": _point,
    "frames.bin": _frame,
    "rigs.bin": _rig,
}


def check_whole(folder: Path) -> None:
    """Raises a ValueError."""
    for name, skip_entry in ENTRIES.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                cursor = _Cursor(data)
                for _ in range(cursor.number(8)):
                    skip_entry(cursor)
