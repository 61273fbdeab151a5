"""Time each feature of a rig through the command line, and then in Blender, on a clip and on a long copy in full HD.

python benchmarks/features.py [CLIP ...]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from clips import Clip, add_clips, remade
from kinerig.backend.export.formats import ENDINGS
from kinerig.backend.take.store import read_take
from timing import Cost, kinerig, print_head, print_row

LARGE = 10, 1920  # times the length, and pixels across
PICTURES = 20  # by which a longer render exceeds one of a single picture


def write_cameras(take: Path, count: int, file: Path) -> Path:
    """The filmed ones, each at another moment than its own, so that there are holes to fill."""
    cameras, entries = read_take(take).cameras, []
    for number, time in enumerate(np.linspace(0, 1, count)):
        frame = round((1 - time) * (len(cameras.lens) - 1))
        entry = {"file_path": f"{number:04}", "time": time}
        entry |= zip(("fl_x", "fl_y", "cx", "cy"), cameras.lens[frame], strict=True)
        entries.append(entry | {"transform_matrix": (cameras.world_from_camera[frame] * (1, -1, -1, 1)).tolist()})
    file.write_text(json.dumps({"w": cameras.size[0], "h": cameras.size[1], "frames": entries}))
    return file


def first_run(clip: Clip, folder: Path) -> Iterator[tuple[str, Cost]]:
    yield "Help", kinerig("--help")
    yield "Compile ahead", kinerig("warm-up", NUMBA_CACHE_DIR=str(folder / "ahead"))
    words = "reconstruct", *clip.bare, "-o", folder / "first"
    yield "Reconstruct with no kernel cached", kinerig(*words, NUMBA_CACHE_DIR=str(folder / "cold"))
    kinerig("warm-up")


def features(clip: Clip, take: Path) -> Iterator[tuple[str, Cost]]:
    folder, words = take.parent, ("reconstruct", *clip.bare, "-o", take)
    yield "Save the first frame", kinerig("first-frame", clip.video, "-o", folder / "first.png")
    yield "Reconstruct", kinerig(*words)
    yield "The same again", kinerig(*words)
    yield "Set the length", kinerig(*words, "--length", 0.3)
    copy = shutil.copytree(take, folder / "corrected")
    yield "Flip a joint", kinerig("reconstruct", *clip.bare, "-o", copy, "--edit", "1:flip")
    for ending in (".blend", *ENDINGS):
        yield f"Export {ending}", kinerig("export", take, folder / f"rig{ending}")

    one, many = (write_cameras(take, count, folder / f"{count}.json") for count in (1, 1 + PICTURES))
    yield (
        "The first render, with the set and the fine-tuning",
        kinerig("render", take, "--cameras", one, "-o", folder / "a"),
    )
    for name, options in (("render", ()), ("preview", ("--preview",))):
        short, long = (
            kinerig("render", take, "--cameras", file, "-o", folder / f"{name}{file.stem}", *options)
            for file in (one, many)
        )
        yield f"A later {name} of one picture", short
        yield f"Each further picture of a {name}", Cost(*np.subtract(long, short)[:2] / PICTURES, long.gigabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_clips(parser)
    parser.add_argument("--small", action="store_true", help="leave out the long copy")
    arguments = parser.parse_args()
    for clip in arguments.clips:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            print_head("Input", "Feature", "Seconds", "Processor seconds", "Peak GB")
            for name, cost in first_run(clip, folder):
                print_row(clip.name, name, *cost)
            copies = {"small": ()} if arguments.small else {"small": (), "large": LARGE}
            for size, change in copies.items():
                for name, cost in features(remade(clip, folder / size, *change), folder / size / "take"):
                    print_row(f"{clip.name}, {size}", name, *cost)
            for size in copies:
                print(f"\n{clip.name}, {size}:", flush=True)
                script = Path(__file__).with_name("blender_speed.py")
                subprocess.run([sys.executable, script, folder / size / "take", "--backend"], check=True)


if __name__ == "__main__":
    main()
