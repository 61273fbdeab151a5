"""A render's output folder, which remembers what each of its files was made from."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout

from ..errors import KinerigError
from ..folders import make_folder, remove_if_empty
from ..workspace import file_digest

OWN = ".kinerig-render"  # the one hidden folder, which holds the rest
LOCK, DRAFTS = "lock", "drafts"
LOGS = "files*.jsonl"  # one for each writer, since appending to one file from two machines loses lines

_is_sharing = ContextVar("is_sharing", default=False)


class Origin(NamedTuple):
    request: str  # digest of what the user asked for
    studio: str  # key of what drew it


def digest(*items: object) -> str:
    """Of dataclasses, arrays and plain values, and of the content of files."""
    state = hashlib.sha256()

    def add(item: Any) -> None:
        if is_dataclass(item):
            add([getattr(item, field.name) for field in fields(item)])
        elif isinstance(item, tuple | list):
            state.update(f"[{len(item)}".encode())
            for element in item:
                add(element)
        elif isinstance(item, np.ndarray):
            state.update(f"{item.dtype}{item.shape}".encode() + item.tobytes())
        else:
            state.update(repr(file_digest(item) if isinstance(item, Path) else item).encode())

    add(items)
    return state.hexdigest()[:32]


class Ledger:
    """Made by `open_ledger`. Files are named relative to the folder, and any thread may add one."""

    def __init__(self, folder: Path, writer: str = "") -> None:
        self.folder, self._writer, self._turn = folder, writer, Lock()
        self._log = folder / OWN / LOGS.replace("*", writer)
        self._origins: dict[tuple[str, str], set[Origin]] = {}
        for line in (line for log in (folder / OWN).glob(LOGS) for line in log.read_bytes().splitlines()):
            with suppress(ValueError, TypeError):  # a full disk or a power cut tears the last line
                file, content, request, studio = json.loads(line)
                self._origins.setdefault((file, content), set()).add(Origin(request, studio))

    def origins(self, file: str) -> set[Origin]:
        """Empty where the file is missing, is not Kinerig's, or has been changed since."""
        path = self.folder / file
        return self._origins.get((file, file_digest(path)), set()) if path.is_file() else set()

    def claim(self, file: str, request: str, overwrite: bool) -> set[str]:
        """The studios by which the file already answers `request`. Refuses if writing it would lose anything else."""
        path, origins = self.folder / file, self.origins(file)
        if path.is_dir():
            raise KinerigError(f"{path} is a folder.")
        if os.path.lexists(path.parent) and not path.parent.is_dir():
            raise KinerigError(f"{path.parent} is a file, and the render needs a folder of that name.")
        studios = {origin.studio for origin in origins if origin.request == request}
        if os.path.lexists(path) and not studios and not overwrite and not file.startswith(f"{OWN}/"):
            what = "is from a different render" if origins else "already exists"
            raise KinerigError(f"{path} {what}: choose another folder, or ask to overwrite it.")
        return studios

    @contextmanager
    def adding(self, file: str, origin: Origin) -> Iterator[Path]:
        """A draft to write. It is logged before it is moved, so a kill never leaves a file that is not known."""
        path = self.folder / file
        draft = self.folder / OWN / DRAFTS / f"{digest(file, self._writer)}{path.suffix}"
        yield draft
        line = json.dumps([file, file_digest(draft), *origin])
        with self._turn, self._log.open("a", encoding="utf-8") as log:
            log.write(f"\n{line}")
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)


@contextmanager
def sharing() -> Iterator[None]:
    """Within it, a render is one of several that write for the process which holds their folder."""
    token = _is_sharing.set(True)
    try:
        yield
    finally:
        _is_sharing.reset(token)


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Hold the folder for one render. If that writes nothing, no trace is left."""
    if _is_sharing.get():
        yield Ledger(folder, f"-{uuid4().hex}")
        return
    if os.path.lexists(folder) and not folder.is_dir():
        raise KinerigError(f"{folder} is a file, and a render needs a folder.")
    own = folder / OWN
    created, lock = make_folder(own), FileLock(own / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise KinerigError(f"Another render is already writing to {folder}.") from None
    try:
        (own / DRAFTS).mkdir(exist_ok=True)
        yield Ledger(folder)
    finally:
        shutil.rmtree(own / DRAFTS, ignore_errors=True)
        lock.release()
        if not any(own.glob(LOGS)):
            (own / LOCK).unlink(missing_ok=True)
            remove_if_empty(*created)
