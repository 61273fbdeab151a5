"""What a clip costs when it is ten times as long, or in 4K, and whether its rig stays the same.

python benchmarks/scaling.py [CLIP ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from clips import Clip, add_clips, remade
from kinerig.backend.take.store import read_take
from kinerig.backend.take.types import Take
from timing import kinerig, print_head, print_row

TIMES, FOUR_K = 10, 3840
SIZES = {"long": (TIMES, None), "4k": (1, FOUR_K), "long-4k": (TIMES, FOUR_K)}


def difference(short: Take, other: Take) -> str:
    """Between the joints, as the first cameras see them. Each of the short clip's is paired with its most alike."""
    kinds = [sorted(joint.kind for joint in take.skeleton.joints) for take in (short, other)]
    if kinds[0] != kinds[1] or not kinds[0]:
        return f"{kinds[1]} for {kinds[0]}"
    ours, theirs = (
        np.array([joint.axis for joint in take.skeleton.joints]) @ take.cameras.world_from_camera[0, :3, :3]
        for take in (short, other)
    )
    angles = np.degrees(np.arccos(np.abs(ours @ theirs.T).max(1).clip(0, 1)))
    swings = [sorted(np.ptp(j.values) for j in take.skeleton.joints if j.kind == "hinge") for take in (short, other)]
    swing = np.degrees(np.abs(np.subtract(swings[0], swings[1])).max(initial=0))
    return f"axes within {angles.max():.2f}°, swings within {swing:.2f}°"


def compare(clip: Clip, sizes: list[str], folder: Path) -> None:
    copies = {"short": remade(clip, folder / "short")} | {n: remade(clip, folder / n, *SIZES[n]) for n in sizes}
    for route in ("bare", "posed") if clip.cameras and clip.masks else ("bare",):
        costs, takes = [], []
        for name, copy in copies.items():
            costs.append(kinerig("reconstruct", *getattr(copy, route), "-o", folder / name / route))
            takes.append(read_take(folder / name / route))
            cells = (f"{cost:.1f} ({cost / least:.2f} times)" for cost, least in zip(costs[-1], costs[0], strict=True))
            print_row(clip.name, route, name, *cells, difference(takes[0], takes[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_clips(parser)
    parser.add_argument("--size", action="append", choices=SIZES, help="repeatable. Default: long and 4k")
    arguments = parser.parse_args()
    kinerig("warm-up")
    print_head("Clip", "Route", "Size", "Seconds", "Processor seconds", "Peak GB", "Against the short clip")
    for clip in arguments.clips:
        with tempfile.TemporaryDirectory() as scratch:
            compare(clip, arguments.size or ["long", "4k"], Path(scratch))


if __name__ == "__main__":
    main()
