"""Points followed on the object, which show when a mask has let go of a part."""

import cv2
import numpy as np

from .glimpse import WINDOW, corners, evenly, follow, glimpse, grow, resize_mask, size_within, spread, values_at
from .types import Frames

SIDE = 640  # pixels
MOST_POINTS = 200
MOST_STEPS = 6  # frames looked at between two keyframes
LIKENESS = 0.8  # correlation of a point's patch across keyframes; below it the point has slid or been covered
SLACK = 4  # pixels that a point may lie outside a sound mask
FEWEST_LEFT, SHARE_LEFT = 5, 0.05  # points left outside that mean a lost part rather than stray points
PROMPTS = 3  # points named on the lost part, and as many on the rest


class Anchors:
    def __init__(self, frames: Frames) -> None:
        self._frames, self._size = frames, size_within(frames, SIDE)
        self._frame, self._grey = 0, glimpse(frames, 0, self._size)
        self._points = np.empty((0, 2), np.float32)

    def points(self) -> np.ndarray:
        """(n, 2) in pixels of the stored frames"""
        return (self._points + 0.5) * self._frames.size / self._size

    def move_to(self, frame: int) -> None:
        patches = self._patches()
        for step in self._frame + evenly(frame - self._frame + 1, MOST_STEPS + 1)[1:]:
            grey = glimpse(self._frames, step, self._size)
            moved, holds = follow(self._grey, grey, self._points)
            self._grey, self._points, patches = grey, moved[holds], patches[holds]
        self._frame, self._points = frame, self._points[(patches * self._patches()).sum(axis=1) > LIKENESS]

    def reminder(self, mask: np.ndarray) -> np.ndarray | None:
        """A few points all over the object, if `mask` leaves a part of it out."""
        held = values_at(grow(resize_mask(mask, self._size), SLACK), self._points)
        if (~held).sum() < max(FEWEST_LEFT, SHARE_LEFT * len(held)):
            return None
        return np.vstack([spread(self.points()[group], PROMPTS) for group in (~held, held) if group.any()])

    def renew(self, mask: np.ndarray) -> None:
        # A patch that takes in background may follow that instead.
        self._points = corners(self._grey, grow(resize_mask(mask, self._size), -(WINDOW // 2 + 1)), MOST_POINTS)

    def _patches(self) -> np.ndarray:
        """(n, pixels) with zero mean and unit length"""
        cut = [cv2.getRectSubPix(self._grey, (WINDOW, WINDOW), point) for point in self._points.tolist()]
        patches = np.array(cut, float).reshape(-1, WINDOW**2)
        patches -= patches.mean(axis=1, keepdims=True)
        return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9)
