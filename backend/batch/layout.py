"""A batch's output folder: where things lie in it, what it remembers, and holding it for one run."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from filelock import FileLock, Timeout

from ..errors import KinerigError
from ..folders import make_folder, remove_if_empty
from ..workspace import HARMLESS, file_digest

T = TypeVar("T")

OWN = ".kinerig-batch"  # the one hidden folder
TAKES, EXPORTS, REPLACED = "takes", "exports", "replaced"
TABLE, SHEET = "clips.csv", "clips.html"


@dataclass
class Memory:
    """Of the batch as a whole."""

    source: str = ""  # the folder of clips
    names: dict[str, str] = field(default_factory=dict)  # of each clip's take
    summaries: dict[str, list[str]] = field(default_factory=dict)  # digests of the table's and the sheet's last two


@dataclass
class Record:
    """Of one clip. Only the task that works on the clip writes it."""

    footage: str = ""  # digest of what its take is of
    key: str = ""  # of the options, and of the sizes and times of the files, that it was last finished with
    content: str = ""  # the same, with the files' content; while there is no result, that which it was begun with
    made: str = ""  # the take's result as the batch made it
    result: str = ""  # the one that the rest is about, which differs once the user has corrected the take
    facts: dict[str, Any] = field(default_factory=dict)  # by the table's columns
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    exports: dict[str, list[str]] = field(default_factory=dict)  # by ending: the result, and the file's digest


@dataclass(frozen=True)
class Layout:
    folder: Path

    @property
    def scratch(self) -> Path:
        return self.folder / OWN / "scratch"

    @property
    def memory(self) -> Path:
        return self.folder / OWN / "batch.json"

    def record(self, name: str) -> Path:
        return self.folder / OWN / "clips" / f"{name}.json"

    def thumbnail(self, name: str) -> Path:
        return self.folder / OWN / "clips" / f"{name}.jpg"

    def take(self, name: str) -> Path:
        return self.folder / TAKES / name

    def export(self, name: str, ending: str) -> Path:
        return self.folder / EXPORTS / f"{name}{ending}"

    def write(self, path: Path, content: bytes) -> None:
        draft = self.scratch / uuid4().hex
        draft.write_bytes(content)
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)

    def store(self, path: Path, value: Memory | Record) -> None:
        self.write(path, json.dumps(asdict(value), indent=1).encode())

    def put_aside(self, path: Path) -> str:
        """For what is in the way and may hold the user's work. Returns its new place."""
        (self.folder / REPLACED).mkdir(exist_ok=True)
        places = (self.folder / REPLACED / f"{number}-{path.name}" for number in count(1))
        return f"{REPLACED}/{path.rename(next(place for place in places if not os.path.lexists(place))).name}"

    def write_summary(self, name: str, content: bytes, memory: Memory) -> str | None:
        """Returns where the earlier one went, if the user had changed it."""
        path, draft = self.folder / name, self.scratch / name
        draft.write_bytes(content)
        known, present = memory.summaries.get(name, []), file_digest(path) if path.is_file() else ""
        place = self.put_aside(path) if os.path.lexists(path) and present not in known else None
        memory.summaries[name] = [present, file_digest(draft)][bool(place) :]  # a kill may leave either
        self.store(self.memory, memory)
        draft.replace(path)
        return place


def load(path: Path, kind: type[T]) -> T:
    """A blank one, if the file is missing or torn."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return kind(**json.loads(path.read_bytes()))
    return kind()


@contextmanager
def open_layout(folder: Path) -> Iterator[Layout]:
    """Hold the folder for one batch. If that is refused before it starts, no trace is left."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise KinerigError(f"{folder} is a file, and a batch needs a folder.")
    if folder.is_dir() and not (folder / OWN).is_dir() and (others := set(os.listdir(folder)) - HARMLESS):
        raise KinerigError(f"{folder} holds other files (such as {min(others)}): choose a new or empty folder.")
    layout, created, lock = Layout(folder.absolute()), make_folder(folder / OWN), folder / OWN / "lock"
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise KinerigError(f"Another batch is already writing to {folder}.") from None
    try:
        with held:
            shutil.rmtree(layout.scratch, ignore_errors=True)
            layout.scratch.mkdir(exist_ok=True)
            try:
                yield layout
            finally:
                shutil.rmtree(layout.scratch, ignore_errors=True)
    finally:
        if not layout.memory.exists():
            lock.unlink(missing_ok=True)
            remove_if_empty(*created)
