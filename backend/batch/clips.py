"""Finding the clips in a folder, and a name for the take of each."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count
from pathlib import Path, PurePosixPath

from natsort import natsorted

from ..errors import KinerigError
from ..footage.images import ENDINGS, NATURAL
from ..take.shot import FORBIDDEN
from ..take.store import HEADER
from ..views.ledger import OWN as RENDER
from .layout import OWN

VIDEO_ENDINGS = ".3gp .avi .dv .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()  # noqa: SIM905
TRANSFORMS = "transforms.json"
OUTPUT_MARKS = {HEADER, OWN, RENDER}  # a folder that holds one of these was written by Kinerig
# Folders that systems and archives add, and maps that come with a clip. In lower case.
NO_CLIPS = {"__macosx", "$recycle.bin", "system volume information", "lost+found", "@eadir", "masks", "depth"}
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)  # on Windows
LONGEST_NAME = 100  # bytes; a take's files lie some folders deeper, and Windows ends at 260


def find_clips(folder: Path) -> list[str]:
    """Relative to `folder`, with forward slashes. A folder of images ends in one."""
    if not folder.is_dir():
        raise KinerigError(f"{folder} is not a folder." if folder.exists() else f"{folder} does not exist.")
    clips = natsorted(_clips_in(folder, "", frozenset()), alg=NATURAL)
    if not clips:
        raise KinerigError(f"{folder} holds no videos, and no folders of images.")
    return clips


def _clips_in(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except PermissionError:
        if not prefix:
            raise
        yield prefix  # it then fails by name, instead of being passed over in silence
        return
    real = folder.resolve()
    if real in above or (prefix and any(entry.name in OUTPUT_MARKS for entry in entries)):
        return
    entries = [entry for entry in entries if not entry.name.startswith(".")]
    files = {entry.name: Path(entry.name).suffix.lower() for entry in entries if not entry.is_dir()}
    videos = [name for name, ending in files.items() if ending in VIDEO_ENDINGS]
    if prefix and not videos and TRANSFORMS in files:
        yield prefix + TRANSFORMS
        return
    yield from (prefix + name for name in videos)
    if prefix and not videos and sum(ending in ENDINGS for ending in files.values()) > 1:
        yield prefix
    for entry in entries:
        if entry.is_dir() and entry.name.lower() not in NO_CLIPS:
            yield from _clips_in(Path(entry), f"{prefix}{entry.name}/", above | {real})


def without_ending(clip: str) -> str:
    if clip.endswith(("/", f"/{TRANSFORMS}")):
        return clip.rpartition("/")[0]
    return clip.removesuffix(PurePosixPath(clip).suffix)


def folded(name: str) -> str:
    """The same for names that some file system holds to be the same."""
    return unicodedata.normalize("NFC", name).casefold()


def name_takes(clips: Iterable[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Each clip keeps its `earlier` name, whatever has been added since, and no name is ever given twice."""
    names = {clip: name for clip, name in earlier.items() if name and name == _portable(name)}
    taken = set(map(folded, names.values()))
    for clip in (clip for clip in clips if clip not in names):
        stem = _portable(without_ending(clip).replace("/", "-"))
        stem = stem.encode()[-LONGEST_NAME:].decode(errors="ignore").lstrip(". ") or "clip"
        options = chain([stem], (f"{stem}-{number}" for number in count(2)))
        names[clip] = next(name for name in map(_portable, options) if folded(name) not in taken)
        taken.add(folded(names[clip]))
    return names


def _portable(name: str) -> str:
    name = FORBIDDEN.sub("_", name).strip(". ")
    return f"_{name}" if RESERVED.match(name) else name
