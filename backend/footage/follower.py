"""Following the object's mask from keyframe to keyframe, forwards or backwards."""

import numpy as np

from .anchors import Anchors
from .gaps import without_gaps
from .glimpse import extent, tidy
from .sam import Memory, View
from .types import Frames

MARGIN = 0.25  # of the object's longer side, seen round it
LEAST_MARGIN = 0.1  # for a view to serve again
MOST_WASTE = 2  # times the area of a new view, above which an old one is too coarse to serve again
MOST_VIEWS = 30  # of 5 MB each; after a click, the way back encodes the earlier ones again
TAUGHT = 2  # memories of masks that were prompted for: the first and the latest
RECENT = 1  # memories of the frames just before; attending to the usual six costs more than the encoder
MOST_GAIN = 2  # times the remembered area; a fresh answer that is larger has taken in the background


class Views:
    """The model's latest view of each frame, since encoding one is most of the work."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self._views = frames, dict[int, View]()

    def around(self, frame: int, points: np.ndarray) -> View:
        """A close view gives a finer outline."""
        wanted, needed = (self._window(points, margin) for margin in (MARGIN, LEAST_MARGIN))
        if view := self._views.get(frame):
            holds = (view.corners[0] <= needed[0]).all() and (view.corners[1] >= needed[1]).all()
            if holds and np.ptp(view.corners, axis=0).prod() < MOST_WASTE * np.ptp(wanted, axis=0).prod():
                return view
        view = self._views[frame] = View(self._frames.rgb(frame), wanted)
        if len(self._views) > MOST_VIEWS:
            del self._views[next(iter(self._views))]
        return view

    def whole(self, frame: int) -> View:
        return self.around(frame, np.array([(0, 0), self._frames.size]))

    def _window(self, points: np.ndarray, margin: float) -> np.ndarray:
        reach = max(margin * np.ptp(points, axis=0).max(), 1)
        return np.array([points.min(axis=0) - reach, points.max(axis=0) + reach]).clip(0, self._frames.size).astype(int)


class Follower:
    def __init__(self, frames: Frames, views: Views) -> None:
        self._frames, self._views = frames, views

    def start(self, frame: int, mask: np.ndarray) -> None:
        """Forget all but this mask. An empty one stays empty."""
        self._mask, self._anchors = mask, Anchors(self._frames, frame, mask)
        self._taught = [self._views.around(frame, extent(mask)).remember(mask)] if mask.any() else []
        self._recent: list[Memory] = []

    def advance(self, frame: int) -> np.ndarray:
        if not self._taught:
            return self._mask
        anchors = self._anchors
        anchors.move_to(frame)
        view = self._views.around(frame, np.vstack([extent(self._mask), anchors.points()]))
        mask = tidy(view.mask(without_gaps(view, view.recall(self._taught, self._recent))))
        if (points := anchors.reminder(mask)) is not None:
            # With memories the model keeps parts that look unrelated; without them it takes in newly opened insides.
            mask, afresh = map(view.mask, view.holding(extent(mask, anchors.points()), points))
            mask = tidy(mask | afresh if afresh.sum() < MOST_GAIN * mask.sum() else mask)
            self._taught, self._recent = [*self._taught[: TAUGHT - 1], view.remember(mask)], []
        elif mask.any():
            self._recent = [view.remember(mask), *self._recent][:RECENT]
        anchors.renew(mask)
        self._mask = mask
        return mask
