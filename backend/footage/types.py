"""The footage as the solver sees it. Everything here is in pixels of the stored frames."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Frames:
    """The stored frames, read on demand so that a long clip costs no memory."""

    folder: Path
    count: int
    size: tuple[int, int]

    @property
    def sizes(self) -> dict[str, int]:
        """What a stored record of this footage must fit."""
        return {"frames": self.count, "width": self.size[0], "height": self.size[1]}

    def path(self, frame: int) -> Path:
        return self.folder / f"{frame:05}.jpg"

    def rgb(self, frame: int) -> np.ndarray:
        """(height, width, 3) uint8 sRGB"""
        with Image.open(self.path(frame)) as image:
            return np.asarray(image)

    def grey(self, frame: int) -> np.ndarray:
        """(height, width) uint8"""
        with Image.open(self.path(frame)) as image:
            image.draft("L", image.size)
            return np.asarray(image)


@dataclass(frozen=True)
class Masks:
    """Where the object shows, on the first frame, the last, and some or all between."""

    frames: np.ndarray  # (k,) ascending
    subject: np.ndarray  # (k, height, width) bool
    occluder: np.ndarray  # (k, height, width) bool: hands and the like, behind which the object may lie


@dataclass(frozen=True)
class Depths:
    """Given depth along the optical axis, a map per frame, covering the picture at a resolution of its own."""

    metres: np.ndarray  # (frames, height, width) float32, 0 for unknown


@dataclass(frozen=True)
class DepthPrior:
    """A model's guess at depth on some of the masks' frames: inverse depth up to a scale and a shift per frame."""

    frames: np.ndarray  # (k,) ascending
    nearness: np.ndarray  # (k, height, width) float32, larger is nearer, at a resolution of its own


@dataclass(frozen=True)
class Tracks:
    """Each track is one run of frames, NaN where it is hidden; its pixels are `pixels[offsets[n]:offsets[n + 1]]`."""

    first: np.ndarray  # (n,) frame
    offsets: np.ndarray  # (n + 1,)
    pixels: np.ndarray  # (sightings, 2)
    covariances: np.ndarray  # (sightings, 3) xx, xy and yy of their error
    on_subject: np.ndarray  # (n,) bool

    def at(self, frames: np.ndarray, which: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """(tracks, frames, ...) pixels or other `values` of the tracks numbered `which`; NaN where unseen."""
        age = frames - self.first[which, None]
        seen = (age >= 0) & (age < np.diff(self.offsets)[which, None])
        values = self.pixels if values is None else values
        return np.where(seen[..., None], values[(self.offsets[which, None] + age) * seen], np.nan)
