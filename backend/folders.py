"""Making an output's folder, and taking it back if the output is refused."""

from contextlib import suppress
from pathlib import Path


def make_folder(folder: Path) -> list[Path]:
    """Returns the folders that were missing, innermost first."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    return missing


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
