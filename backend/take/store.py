"""Reading a take, and its header. docs/take-format.md describes the folder."""

from pathlib import Path
from typing import Any, NamedTuple

from ..errors import KinerigError, sentence_for
from .capture import Capture
from .files import check_frames, check_texture, inside, read_json
from .hints import Subject
from .records import read_record
from .soft import SoftTake
from .types import Take

HEADER = "take.json"
FORMAT = "kinerig-take"
VERSION = 1

AnyTake = Take | SoftTake | Capture


class Kind(NamedTuple):
    subject: Subject
    title: str


KINDS: dict[type[AnyTake], Kind] = {
    Take: Kind("rig", "a rig"),
    SoftTake: Kind("soft", "a soft subject"),
    Capture: Kind("none", "a static capture"),
}


def read_header(folder: Path) -> dict[str, Any] | None:
    """None where the folder is not a take."""
    try:
        header = read_json(inside(folder, HEADER))
        if header["format"] != FORMAT:
            return None
        version = header["version"]
    except (ValueError, KeyError, TypeError):
        return None
    if version != VERSION:
        raise KinerigError(
            f"{folder} is a take of version {version}, and this Kinerig reads version {VERSION}: update Kinerig."
        )
    return header


def read_take(folder: Path) -> Take:
    """`read_result`, for what needs a rig."""
    take = read_result(folder)
    if not isinstance(take, Take):
        raise KinerigError(f"{folder} is {KINDS[type(take)].title}, and has no rig.")
    return take


def read_result(folder: Path) -> AnyTake:
    """The last finished result. Its paths are absolute."""
    folder = folder.absolute()
    header = read_header(folder)
    if header is None:
        raise KinerigError(f"{folder} is not a take: it has no {HEADER} written by Kinerig.")
    if not isinstance(header.get("result"), str) or not header["result"].isprintable():
        raise KinerigError(f"The take {folder} is not finished: run the same reconstruction again to resume it.")
    subject = header.get("subject", "rig")
    kind = next((each for each in KINDS if KINDS[each].subject == subject), None)
    if kind is None:
        raise KinerigError(f"{folder} is a take of the kind {subject!r}, which is new to this Kinerig: update Kinerig.")
    take: AnyTake = read_record(inside(folder, header["result"]), kind, folder)
    try:
        if isinstance(take, Take):
            check_texture(take.texture)
        check_frames(folder, take.frames)
    except OSError as error:
        raise KinerigError(sentence_for(error)) from error
    return take
