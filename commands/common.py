"""What the commands share: options, the reporting of errors, and writing a file whole."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from ..backend.errors import KinerigError, sentence_for
from ..backend.folders import make_folder, remove_if_empty
from ..backend.terminal import JsonLines, Terminal

Display = TypeVar("Display", bound=Terminal | JsonLines)


class Style(StrEnum):
    bar = "bar"
    json = "json"


# Typer's own check of a path would answer with a usage message instead of one sentence.
TakeFolder = Annotated[Path, typer.Argument(metavar="TAKE", readable=False, help="A folder made by reconstruct.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]


@contextmanager
def reporting(display: Display) -> Iterator[Display]:
    try:
        yield display
    except (KinerigError, OSError) as error:
        display.fail(sentence_for(error))
    except MemoryError:
        display.fail("There is not enough memory for this clip: try a shorter one.")
    except Exception as error:
        display.fail(f"Kinerig has a fault that this input brings out ({type(error).__name__}: {error}).")
        raise
    else:
        return
    raise typer.Exit(1)


@contextmanager
def new_file(path: Path, ending: str, overwrite: bool) -> Iterator[Path]:
    """A draft that becomes `path` once whole. It lies beside it, so that relative paths in it stay true."""
    with _draft(path, ending, overwrite) as draft:
        yield draft
        draft.replace(path)


@contextmanager
def new_file_and_folder(path: Path, folder: Path, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """Drafts of a file and of a folder beside it, which has its final name. Both are put in place, or neither."""
    from ..backend.export.side_files import check_folder, swapped_in

    with _draft(path, path.suffix.lower(), overwrite) as draft:
        check_folder(folder, overwrite)
        files = draft.with_suffix(".files") / folder.name
        files.mkdir(parents=True)
        try:
            yield draft, files
            with swapped_in(files, folder):
                draft.replace(path)
        finally:
            shutil.rmtree(files.parent, ignore_errors=True)


@contextmanager
def _draft(path: Path, ending: str, overwrite: bool) -> Iterator[Path]:
    if path.suffix.lower() != ending:
        raise KinerigError(f"{path} must end in {ending}.")
    if path.is_dir():
        raise KinerigError(f"{path} is a folder.")
    if os.path.lexists(path) and not overwrite:
        raise KinerigError(f"{path} already exists: choose another name, or pass --overwrite.")
    created = make_folder(path.parent)
    stem = f".kinerig-{zlib.crc32(os.fsencode(path.name)):08x}"
    for left in path.parent.glob(f"{stem}-*"):  # by a run that was killed while writing this same file
        with suppress(OSError):
            (shutil.rmtree if left.is_dir() else os.unlink)(left)
    draft = path.with_name(f"{stem}-{os.getpid()}{ending}")
    try:
        yield draft
    except BaseException:
        draft.unlink(missing_ok=True)
        remove_if_empty(*created)
        raise
