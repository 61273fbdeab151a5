"""The files of a take. Takes get passed around, so none is trusted to be what or where its name says."""

import json
import os
import re
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import KinerigError
from ..limits import LARGEST_TEXT, check_pixels

FRAME_NAME = re.compile(r"\d{5,}\.jpg", re.IGNORECASE)
LONGEST_FRAME = 4096  # pixels; several times what is stored, and a window of them still fits in memory
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
JPEG_START = 0xFFD8
JPEG_SIZES = (0xFFC0, 0xFFC1, 0xFFC2)  # the markers of the segments that state a picture's size
JPEG_OTHERS = {0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)}  # of tables and tags, which may come first


def inside(take: Path, path: Path | str) -> Path:
    """`path` within `take`, so that a take cannot pull a private file into an export."""
    whole = take / path
    # By its text first: on Windows, merely resolving \\host\share logs in to that host.
    is_within = Path(os.path.abspath(whole)).is_relative_to(os.path.abspath(take))
    if not (is_within and Path(os.path.realpath(whole)).is_relative_to(os.path.realpath(take))):
        raise KinerigError(f"The take {take} names a file outside itself ({path}).")
    return whole


def check_links(take: Path, folder: Path) -> None:
    """That whatever is opened by its name in this folder lies in the take."""
    if inside(take, folder).is_dir():
        with os.scandir(folder) as entries:
            for link in [entry.name for entry in entries if entry.is_symlink()]:
                inside(take, folder / link)


def read_json(file: Path) -> Any:
    """Raises a ValueError for all but a file of JSON, such as a pipe, which would never end."""
    if not file.is_file() or file.stat().st_size > LARGEST_TEXT:
        raise ValueError(f"{file.name} is missing, or too large")
    try:
        return json.loads(file.read_bytes())
    except RecursionError:
        raise ValueError(f"{file.name} is nested too deeply") from None


def check_frames(take: Path, folder: Path, size: tuple[int, int] | None = None) -> None:
    """That those which have not been deleted are colour JPEGs of one size.

    Pillow and Blender choose a decoder by a file's content, and some of them start other programs.
    """
    check_links(take, folder)
    for name in filter(FRAME_NAME.fullmatch, os.listdir(folder) if folder.is_dir() else ()):
        found = None
        if (frame := folder / name).is_file():
            with frame.open("rb") as file:
                found = _jpeg_size(file)
        size = size or found
        if found is None or found != size or not 0 < min(found) <= max(found) <= LONGEST_FRAME:
            raise KinerigError(f"The take is damaged: delete {folder} and reconstruct again.")


def check_texture(texture: Path) -> None:
    """The user may have painted it, at any size."""
    if not texture.is_file():
        raise KinerigError(f"The take has lost its texture, {texture}: reconstruct again to restore it.")
    with texture.open("rb") as file:
        start, width, height = file.read(len(PNG_START)), int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
    if start != PNG_START:
        raise KinerigError(
            f"The take's texture, {texture}, is not a PNG: save it as one, or delete it and reconstruct."
        )
    check_pixels(texture, (width, height))


def is_mp4(video: Path) -> bool:
    """The system opens a file by its ending or by its content, and neither may make it a program."""
    if video.suffix != ".mp4" or video.is_symlink() or not video.is_file():
        return False
    with video.open("rb") as file:
        start = file.read(8)
    return start.startswith(b"\0\0") and start.endswith(b"ftyp")


def _jpeg_size(file: BinaryIO) -> tuple[int, int] | None:
    """None unless it has three channels."""
    if int.from_bytes(file.read(2)) != JPEG_START:
        return None
    while (marker := int.from_bytes(file.read(2))) in JPEG_OTHERS:
        file.seek(max(int.from_bytes(file.read(2)) - 2, 0), os.SEEK_CUR)
    header = file.read(8)  # its length, the bits of a sample, the height, the width and the channels
    is_colour = marker in JPEG_SIZES and header[7:] == b"\3"
    return (int.from_bytes(header[5:7]), int.from_bytes(header[3:5])) if is_colour else None
