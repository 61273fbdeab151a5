"""Reading a take, and its header. docs/take-format.md describes the folder."""

import json
from pathlib import Path
from typing import Any

from ..errors import KinerigError
from .records import inside, read_record
from .types import Take

HEADER = "take.json"
FORMAT = "kinerig-take"
VERSION = 1


def read_header(folder: Path) -> dict[str, Any] | None:
    """None where the folder is not a take."""
    try:
        header = json.loads((folder / HEADER).read_bytes())
        if header["format"] != FORMAT:
            return None
        version = header["version"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    if version != VERSION:
        raise KinerigError(
            f"{folder} is a take of version {version}, and this Kinerig reads version {VERSION}: update Kinerig."
        )
    return header


def read_take(folder: Path) -> Take:
    """The last finished result. Its paths are absolute."""
    folder = folder.absolute()
    header = read_header(folder)
    if header is None:
        raise KinerigError(f"{folder} is not a take: it has no {HEADER} written by Kinerig.")
    if not isinstance(header.get("result"), str):
        raise KinerigError(f"The take {folder} is not finished: run the same reconstruction again to resume it.")
    take = read_record(inside(folder, header["result"]), Take, folder)
    if not take.texture.is_file():
        raise KinerigError(f"The take has lost its texture, {take.texture}: reconstruct again to restore it.")
    # Blender and the preview follow these by their numbers, so each could lead out as well.
    for frame in take.frames.glob("*.jpg"):
        inside(folder, frame)
    return take
