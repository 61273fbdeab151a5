"""A capture drawn at a quarter of its size, against the same rays with the full size's narrow pixels.

python benchmarks/antialiasing.py TAKE transforms_test.json
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from kinerig.backend.capture.fitting import over_white
from kinerig.backend.capture.photos import Photo
from kinerig.backend.capture.sets import open_set
from kinerig.backend.layers.view import View
from kinerig.backend.take.capture import Capture
from kinerig.backend.take.store import read_result
from kinerig.backend.views.shots import shot_from_cameras
from PIL import Image

SHRINK = 4


def main(folder: Path, cameras: Path) -> None:
    take = read_result(folder)
    assert isinstance(take, Capture), "the take is a static capture"
    layer, shot, scores = open_set(take.set), shot_from_cameras(cameras, take)[0], []
    for name, camera, lens in zip(shot.names, shot.camera_from_world, shot.lens, strict=True):
        image = Image.open(cameras.parent / cameras.stem.rpartition("_")[2] / f"{name}.png").convert("RGBA")
        pixels = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))
        view = View(camera, lens, image.size)
        small = Photo(view, pixels).within(max(image.size) / SHRINK)
        # The same rays with the full picture's narrow cones are every fourth pixel of it, shifted by a half.
        narrow = over_white(layer.draw(replace(view, lens=lens + np.array([0, 0, 0.5, 0.5]))))
        drawn = over_white(layer.draw(small.view)), narrow[SHRINK // 2 :: SHRINK, SHRINK // 2 :: SHRINK]
        scores.append([-10 * np.log10(np.mean((each - small.pixels[..., :3] / 255) ** 2)) for each in drawn])
    wide, aliased = np.mean(scores, axis=0)
    print(f"{wide:.1f} dB at a quarter of the size, {aliased:.1f} dB with narrow pixels: {wide - aliased:+.1f} dB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
