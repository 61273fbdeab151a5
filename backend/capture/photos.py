"""The pictures that a capture learns from, each with its camera."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from ..footage.glimpse import evenly, glimpse, resize_mask, size_within
from ..footage.images import ImageSequence, open_image
from ..footage.inputs import Inputs
from ..footage.lens import undistort
from ..footage.types import Frames, Masks
from ..layers.view import View
from ..quality import KEYFRAMES, Effort
from ..take.edits import LABELS
from ..take.types import Cameras

CLEAR = 16  # alpha, of 255, under which a pixel is empty
CUT_OUT = 0.01  # share of the pixels that must be empty; fewer are a rounded corner or a stray border


@dataclass(frozen=True)
class Photo:
    view: View
    pixels: np.ndarray  # (height, width, 4) uint8: the colours over white, and alpha
    labels: np.ndarray | None = None  # (height, width) uint8 places in `LABELS`

    def within(self, side: float) -> "Photo":
        """No longer than `side` pixels, and without labels."""
        scale = min(1, side / max(self.view.size))
        width, height = (max(1, round(length * scale)) for length in self.view.size)
        pixels = cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA)
        return Photo(self.view.resized((width, height)), pixels)


def are_cut_out(photos: list[Photo]) -> bool:
    return bool(np.median([(photo.pixels[..., 3] < CLEAR).mean() for photo in photos]) > CUT_OUT)


def read_photos(inputs: Inputs, cameras: Cameras, frames: Frames, masks: Masks | None, effort: Effort) -> list[Photo]:
    """Images come from their own files, since the stored JPEGs have neither their alpha nor their finest colours."""
    source, size, lenses = inputs.source, size_within(frames, effort.side), inputs.lenses(frames.count)
    labels = _labels(masks, size) if masks else {}
    cameras, chosen = cameras.resized(size), sorted({*evenly(frames.count, effort.views).tolist(), *labels})

    def pixels(frame: int) -> np.ndarray:
        alpha = np.full(size[::-1], 255, np.uint8)
        if not isinstance(source, ImageSequence):
            return np.dstack([glimpse(frames, frame, size, "RGB"), alpha])
        number = frame + (inputs.used.start or 0)
        if (image := open_image(source.files[number])).has_transparency_data:
            alpha = np.asarray(image.convert("RGBA").getchannel("A").resize(size, reducing_gap=2))
        return undistort(np.dstack([next(islice(source.pictures(size), number, None))(), alpha]), lenses[frame])

    views = (View(np.linalg.inv(cameras.world_from_camera[frame]), cameras.lens[frame], size) for frame in chosen)
    return [Photo(view, pixels(frame), labels.get(frame)) for frame, view in zip(chosen, views, strict=True)]


def _labels(masks: Masks, size: tuple[int, int]) -> dict[int, np.ndarray]:
    return {
        int(masks.frames[row]): np.select(
            [resize_mask(masks.subject[row], size), resize_mask(masks.occluder[row], size)],
            [LABELS.index("object"), LABELS.index("hands")],
        ).astype(np.uint8)
        for row in evenly(len(masks.frames), KEYFRAMES)
    }
