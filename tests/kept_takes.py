"""The takes that make_kept_takes.py made, one of each kind for each released version of the format."""

from pathlib import Path
from zipfile import ZipFile

KEPT = Path(__file__).parent / "kept_takes"
NAMES = sorted(archive.stem for archive in KEPT.glob("*.zip"))


def unpacked(name, folder):
    with ZipFile(KEPT / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder
