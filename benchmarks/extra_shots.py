"""Four more shots for the acceptance benchmark's scene maker, which nothing was tuned on.

python benchmarks/extra_shots.py BENCH OUT      then: python BENCH/run.py posed --data OUT --out RESULTS
"""

import sys
from pathlib import Path

sys.path.append(str(Path(sys.argv.pop(1)) / "make"))

import film
from model import Look, Part, Shot, X, Y, Z, blob, box, rod, tray

PINE, TEAK = Look("wood", (0.7, 0.52, 0.28), 1.3), Look("wood", (0.36, 0.18, 0.08))
BLUE, ZINC = Look("speckle", (0.1, 0.22, 0.6), 1.5), Look("speckle", (0.5, 0.52, 0.5), 2)
FRAMES = 72


def wardrobe() -> Shot:
    """Two doors that open one after the other."""
    body = [
        *tray((-0.2, -0.12, 0), (0.2, 0.12, 0.5), 0.014, "-y", TEAK),
        box((-0.186, -0.1, 0.24), (0.186, 0.106, 0.254), PINE),
    ]

    def door(side: int, keys: tuple[tuple[float, float], ...]) -> Part:
        leaf = box((side * 0.2, -0.135, 0.004), (side * 0.002, -0.121, 0.496), PINE)
        knob = blob((side * 0.03, -0.146, 0.27), (0.011, 0.011, 0.011), ZINC)
        return Part([leaf, knob], 0, "revolute", Z, (side * 0.2, -0.121, 0.25), keys)

    left, right = door(-1, ((0, 0), (0.1, 0), (0.6, -100), (1, -100))), door(1, ((0, 0), (0.45, 0), (1, 70)))
    return Shot([Part(body), left, right], (40, -45), (18, 30, 24), seed=21, frames=FRAMES)


def matchbox() -> Shot:
    """A tray that slides out of a sleeve and half way back."""
    sleeve = tray((-0.06, -0.04, 0), (0.06, 0.04, 0.035), 0.003, "+x", BLUE)
    drawer = tray((-0.056, -0.036, 0.004), (0.06, 0.036, 0.031), 0.003, "+z", Look("wood", (0.7, 0.52, 0.28), 4))
    slides = ((0, 0), (0.1, 0), (0.65, 0.08), (1, 0.04))
    return Shot(
        [Part(sleeve), Part(drawer, 0, "prismatic", X, (0, 0, 0.017), slides)],
        (-30, 80),
        (35, 50, 30),
        seed=22,
        frames=FRAMES,
    )


def crane() -> Shot:
    """A cab that swivels, carrying a boom that lifts."""
    foot = [box((-0.12, -0.09, 0), (0.12, 0.09, 0.05), TEAK)]
    cab = [box((-0.08, -0.06, 0.052), (0.06, 0.06, 0.16), BLUE)]
    boom = [
        box((0.0, -0.105, 0.1), (0.3, -0.062, 0.145), PINE),
        rod((0.28, -0.13, 0.122), (0.28, -0.04, 0.122), 0.03, ZINC),
    ]
    swivel, lift = ((0, 0), (0.5, 55), (1, 20)), ((0, 0), (0.25, 0), (0.9, -55), (1, -55))
    parts = [
        Part(foot),
        Part(cab, 0, "revolute", Z, (0, 0, 0.05), swivel),
        Part(boom, 1, "revolute", Y, (0.02, -0.08, 0.122), lift),
    ]
    return Shot(parts, (-40, 50), seed=23, frames=FRAMES)


def still_bin() -> Shot:
    """A round bin whose lid a hand lifts before a still camera."""
    can = [rod((0, 0, 0), (0, 0, 0.24), 0.1, ZINC)]
    lid = [rod((0, 0, 0.242), (0, 0, 0.262), 0.104, BLUE)]
    opens, hand = ((0, 0), (0.1, 0), (0.7, -75), (1, -50)), (1, (0.02, -0.1, 0.255), (1, -0.3, 0.2))
    parts = [Part(can), Part(lid, 0, "revolute", X, (0, 0.1, 0.242), opens)]
    return Shot(parts, (-40, -40), (28, 28), hand, size=(480, 640), seed=24, fov=60, frames=FRAMES)


if __name__ == "__main__":
    film.main({shot.__name__: shot for shot in (wardrobe, matchbox, crane, still_bin)})
