"""Where hands, arms and other passing things are in any frame, from their masks in the key frames around it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..footage.glimpse import glimpse, grow, joined_to, opened
from ..footage.hands import colour_bins, smooth_lab
from ..views.types import Picture
from .filmed import Filmed

OTHER_TINT = 0.13  # more than a shadow changes a pixel by
DARKER, LIGHTER = -0.9, 0.3  # logarithms; a shadow is no darker, and a flicker of exposure no lighter
SMALL_GAP = 0.001  # of the picture
BEFORE = 0.975  # of the depth of the set or the rig
CARRYING_ERROR = 3  # pixels by which the flow may misplace a key frame's mask
LOOKS = 0.6  # the weight of a pixel's colour against that mask


@dataclass(frozen=True)
class Passers:
    frames: np.ndarray  # (k,) the key frames
    masks: np.ndarray  # (k, rows, columns) bool
    palette: np.ndarray  # for each colour bin, the share of its pixels that pass

    @property
    def size(self) -> tuple[int, int]:
        return self.masks.shape[2], self.masks.shape[1]

    def keys_around(self, frame: int) -> range:
        """Rows of `masks`: a key frame's own, or else the two on either side."""
        before, after = np.searchsorted(self.frames, frame, "right") - 1, np.searchsorted(self.frames, frame)
        return range(max(int(before), 0), min(int(after) + 1, len(self.frames)))

    def matte(self, filmed: Filmed, frame: int, expected: Picture) -> np.ndarray:
        """Like one of `masks`, for any frame. `expected` is what the set and the rig make of that frame."""
        size, rows = self.size, self.keys_around(frame)
        photo, given = filmed.photo(frame, size), filmed.given_depth(frame, size)
        nearness = [1 / (abs(frame - self.frames[row]) + 0.1) for row in rows]
        carried = np.average([self._carried(filmed, row, frame) for row in rows], axis=0, weights=nearness)
        unknown = expected.seen < 0.5
        looks = likelihood(self.palette, photo) + np.where(unknown, 0.5, differs(photo, expected.colour)) / 2 - 0.75
        by_look = cv2.GaussianBlur(carried, (0, 0), CARRYING_ERROR) + LOOKS * cv2.GaussianBlur(looks, (0, 0), 1) > 0.5
        by_look = whole(joined_to(by_look, carried > 0.5))
        before = opened((given > 0) & (given < BEFORE * expected.depth) & (~unknown | by_look), 1)
        before = joined_to(before, by_look) & (~expected.moving | grow(by_look, 2))
        return np.where(given > 0, before | (by_look & expected.moving), by_look)

    def _carried(self, filmed: Filmed, row: int, frame: int) -> np.ndarray:
        """A key frame's mask, moved along the optical flow."""
        mask = self.masks[row].astype(np.float32)
        if self.frames[row] == frame:
            return mask
        here, there = (glimpse(filmed.frames, each, self.size) for each in (frame, self.frames[row]))
        flow = optical_flow(here, there)
        rows, columns = np.indices(mask.shape, np.float32)
        return cv2.remap(
            mask, columns + flow[..., 0], rows + flow[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )


def optical_flow(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(here, there, np.zeros(0))


def differs(photo: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """By more than a shadow would."""
    ratio = cv2.log(cv2.blur(photo, (3, 3)) + 0.06) - cv2.log(cv2.blur(expected, (3, 3)) + 0.06)
    warmer, bluer, lighter = cv2.split(cv2.transform(ratio, np.array([[1, -1, 0], [0, -1, 1], [1 / 3] * 3])))
    return (cv2.magnitude(warmer, bluer) > OTHER_TINT) | (lighter < DARKER) | (lighter > LIGHTER)


def likelihood(palette: np.ndarray, photo: np.ndarray) -> np.ndarray:
    return cv2.blur(palette[bins_of(photo)], (3, 3))


def bins_of(photo: np.ndarray) -> np.ndarray:
    return colour_bins(smooth_lab((photo * 255).astype(np.uint8)))


def whole(mask: np.ndarray) -> np.ndarray:
    """With small gaps, such as highlights and nails, filled."""
    closed = grow(grow(mask, 2), -2)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~closed).view(np.uint8))
    return closed | (stats[:, cv2.CC_STAT_AREA] < SMALL_GAP * mask.size)[labels]
