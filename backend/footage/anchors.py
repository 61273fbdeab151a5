"""Points followed on the object, which show when a mask has let go of a part."""

import numpy as np

from .glimpse import (
    WINDOW,
    are_alike,
    corners,
    evenly,
    follow,
    glimpse,
    grow,
    patches,
    resize_mask,
    size_within,
    spread,
    values_at,
)
from .types import Frames

SIDE = 640  # pixels
MOST_POINTS = 200
MOST_STEPS = 6  # frames looked at between two keyframes
SLACK = 4  # pixels that a point may lie outside a sound mask
FEWEST_LEFT, SHARE_LEFT = 5, 0.05  # points left outside that mean a lost part rather than stray points
PROMPTS = 3  # points named on the lost part, and as many on the rest


class Anchors:
    def __init__(self, frames: Frames, frame: int, mask: np.ndarray) -> None:
        self._frames, self._size = frames, size_within(frames, SIDE)
        self._frame, self._grey = frame, glimpse(frames, frame, self._size)
        self._points: np.ndarray
        self.renew(mask)

    def points(self) -> np.ndarray:
        """(n, 2) in pixels of the stored frames"""
        return (self._points + 0.5) * self._frames.size / self._size

    def move_to(self, frame: int) -> None:
        before = patches(self._grey, self._points)
        gap = frame - self._frame
        for step in self._frame + np.sign(gap) * evenly(abs(gap) + 1, MOST_STEPS + 1)[1:]:
            grey = glimpse(self._frames, step, self._size)
            moved, holds = follow(self._grey, grey, self._points)
            self._grey, self._points, before = grey, moved[holds], before[holds]
        self._frame, self._points = frame, self._points[are_alike(before, patches(self._grey, self._points))]

    def reminder(self, mask: np.ndarray) -> np.ndarray | None:
        """A few points all over the object, if `mask` leaves a part of it out."""
        held = values_at(grow(resize_mask(mask, self._size), SLACK), self._points)
        if (~held).sum() < max(FEWEST_LEFT, SHARE_LEFT * len(held)):
            return None
        return np.vstack([spread(self.points()[group], PROMPTS) for group in (~held, held) if group.any()])

    def renew(self, mask: np.ndarray) -> None:
        # A patch that takes in background may follow that instead.
        self._points = corners(self._grey, grow(resize_mask(mask, self._size), -(WINDOW // 2 + 1)), MOST_POINTS)
