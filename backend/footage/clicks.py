"""Clicks that add a region to the object's mask, or take one from it."""

from collections.abc import Callable, Sequence

import numpy as np

from ..take.hints import Click
from .follower import Views
from .glimpse import border, extent, grow, pieces, tidy
from .wholes import MOST_BORDER, elected_thing

CLICK_VOTES = 1000  # so that no thing without the click is elected
TOUCH = 0.05  # of the picture's longer side; a region further from the mask is another thing
NEARLY_AS_SURE = 0.1  # of the model's score
LEAST_LEFT = 0.2  # of the mask; a click that would remove more means a detail, not the whole
ISLAND_SHARE = 0.25  # of a patch apart from the object; a click that removes this much of it means all of it
SEAM = 2  # pixels by which two outlines of one edge differ


class Corrections:
    """With `may_replace` the mask is a guess, which gives way if the first thing kept is apart from it."""

    def __init__(self, keep: Sequence[Click], drop: Sequence[Click], may_replace: bool) -> None:
        self._keep, self._drop = sorted(keep, key=lambda click: click.frame), drop
        self._guessing, self._replaced = may_replace, False
        self.frames = {click.frame for click in (*keep, *drop)}

    def applied(self, views: Views, frame: int, mask: np.ndarray) -> np.ndarray:
        """`mask` as this frame's clicks want it. One that it already agrees with changes nothing."""
        keep, drop = ([click for click in clicks if click.frame == frame] for clicks in (self._keep, self._drop))
        for click in keep:
            if not _holds(mask, click):
                mask = self._with(views, click, mask, drop)
            self._guessing = False
        for click in drop:
            if _holds(mask, click):
                mask = _without(views, click, mask, keep)
        return mask

    def merged(self, frame: int, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        """The masks found before and after the later clicks: keeping never removes, and dropping never adds."""
        adds, removes = (any(click.frame > frame for click in clicks) for clicks in (self._keep, self._drop))
        if self._replaced or (adds and removes):
            return backward
        return tidy(forward | backward if adds else forward & backward)

    def _with(self, views: Views, click: Click, mask: np.ndarray, drop: list[Click]) -> np.ndarray:
        if mask.any():
            part = _region(views, click, mask, drop, lambda region: border(region).mean() < MOST_BORDER)
            if not self._guessing or (grow(part, round(TOUCH * max(mask.shape))) & mask).any():
                seam = grow(grow(mask | part, SEAM), -SEAM) & grow(part, SEAM) & grow(mask, SEAM)
                return mask | part | seam
        self._replaced = True
        return elected_thing(views, click.frame, np.array([(click.x, click.y)]), np.array([CLICK_VOTES]))


def _without(views: Views, click: Click, mask: np.ndarray, keep: list[Click]) -> np.ndarray:
    least = 0 if keep else LEAST_LEFT * mask.sum()
    part = _region(views, click, mask, keep, lambda region: (mask & ~region).sum() > least)
    for island in sorted(pieces(mask), key=np.count_nonzero)[:-1]:
        if part[island].mean() > ISLAND_SHARE and not any(_holds(island, other) for other in keep):
            part |= island
    return tidy(mask & ~grow(part, SEAM))


def _region(
    views: Views, click: Click, mask: np.ndarray, opposed: list[Click], fits: Callable[[np.ndarray], bool]
) -> np.ndarray:
    """What a click means: the largest fitting region that the model is about as sure of as any, or else a detail."""
    point = np.array([click.x, click.y])
    view = views.around(click.frame, extent(mask, point))
    if border(max(view.at_point(point), key=lambda answer: answer.score).cells).any():
        view = views.whole(click.frame)
    details = view.at_point(point)
    # The model is surer of a whole from a box round it than from a point on it.
    wholes = [
        whole for answer in details if answer.cells.any() for whole in view.in_box(extent(tidy(view.mask(answer))))
    ]
    fitting = [
        (answer.score, piece)
        for answer in details + wholes
        for piece in pieces(tidy(view.mask(answer)))
        if _holds(piece, click) and fits(piece) and not any(_holds(piece, other) for other in opposed)
    ]
    if not fitting:
        return view.mask(min(details, key=lambda answer: answer.cells.sum()))
    surest = max(score for score, _ in fitting)
    return max((piece for score, piece in fitting if score > surest - NEARLY_AS_SURE), key=np.count_nonzero)


def _holds(mask: np.ndarray, click: Click) -> bool:
    row, column = np.clip([click.y, click.x], 0, np.subtract(mask.shape, 1)).astype(int)
    return bool(mask[row, column])
