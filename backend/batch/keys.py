"""Telling whether a clip's files or options have changed."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..take.store import VERSION
from ..workspace import HARMLESS, file_digest, stage_name
from .layout import OWN
from .runner import Listener, Note

Options = dict[str, list[str | Path]]  # the values of each option of `reconstruct`, by its name without the dashes


def quick_key(footage: Path, options: Options) -> str:
    """From sizes and times, since reading a thousand clips would take minutes."""
    return _key(footage, options, _stamp)


def content_keys(footage: Path, options: Options, _listener: Listener, _note: Note) -> tuple[str, str]:
    """A runner's job. Of the pictures alone, and of everything. It refuses what is no footage."""
    from ..footage.decode import open_source

    digest = cache(file_digest)
    return stage_name("footage", list(map(digest, open_source(footage).files))), _key(footage, options, digest)


def _key(footage: Path, options: Options, identify: Callable[[Path], object]) -> str:
    def known(value: str | Path) -> object:
        return [(file.name, identify(file)) for file in _files(value)] if isinstance(value, Path) else value

    given = {option: list(map(known, values)) for option, values in sorted(options.items())}
    return stage_name("clip", VERSION, known(footage.parent if footage.suffix == ".json" else footage), given)


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _files(path: Path) -> list[Path]:
    """The file, or those in the folder, other than a batch's and those that file browsers add."""
    files = [path]
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if not os.path.exists(os.path.join(folder, name, OWN)))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".") and name not in HARMLESS]
    return list(filter(os.path.isfile, files))
