"""A whole rig from bare video and a box, against COLMAP's default route to just the cameras of the same frames.

python benchmarks/against_colmap.py [CLIP ...]

COLMAP is handed the frames that Kinerig stored, so its time holds neither decoding nor starting Python.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from clips import Clip, add_clips
from kinerig.backend.colmap import pycolmap
from kinerig.backend.take.store import read_take
from timing import kinerig, print_head, print_row


def colmap(images: Path, folder: Path) -> tuple[float, int]:
    """Its seconds, and how many frames its largest model places."""
    database, started = folder / "database.db", time.perf_counter()
    pycolmap.extract_features(database, images)
    pycolmap.match_sequential(database)
    models = pycolmap.incremental_mapping(database, images, folder / "models")
    return time.perf_counter() - started, max((model.num_reg_images() for model in models.values()), default=0)


def race(clip: Clip, options: list[str], folder: Path) -> float:
    ours = kinerig("reconstruct", *clip.bare, *options, "-o", folder / "take").seconds
    take = read_take(folder / "take")
    images = shutil.copytree(take.frames, folder / "images", ignore=shutil.ignore_patterns("*.json", "*.npz"))
    theirs, placed = colmap(images, folder)
    print_row(clip.name, ours, theirs, f"{placed} of {take.clip.frame_count}", theirs / ours)
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_clips(parser)
    parser.add_argument("--frames", metavar="FIRST,LAST", help="only these, for both")
    arguments, ratios = parser.parse_args(), []
    kinerig("warm-up")
    print_head("Clip", "Kinerig's seconds", "COLMAP's seconds", "Frames that COLMAP placed", "Ratio")
    for clip in arguments.clips:
        with tempfile.TemporaryDirectory() as scratch:
            ratios.append(race(clip, ["--frames", arguments.frames] if arguments.frames else [], Path(scratch)))
    print(f"\nAt the median, Kinerig is {statistics.median(ratios):.2f} times as fast.")


if __name__ == "__main__":
    main()
