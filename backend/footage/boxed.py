"""The whole of the thing that a box was drawn round, even loosely."""

import numpy as np

from .gaps import sizeable_pieces, thing_at, tint_novelty
from .glimpse import border, extent, grow, tidy
from .hands import YELLOWEST, skin_coloured, smooth_lab
from .sam import Answer, View

INSETS = (0, 0.04, 0.08)  # of the box's sides; given a loose box, the model outlines the background in it
LEAST_FILL = 0.55  # of the box's area that the object's own box takes up, however loosely it was drawn
PLAUSIBLE = 0.7  # the model's score for an answer that may hold a part which its best one lacks
ATTACHED = 0.15  # of a part's rim that borders the rest; what only grazes the object stands behind it
OTHER_TINT = 0.06  # more than a shadow alters a colour by
MOST_FINGERS = 0.25  # of the mask; where more has the colour of skin, that is the object's own colour
BARE = 0.7  # of a hand that has that colour
SUGGESTED = 0.7  # of a part's own outline, that must lie in answers about the whole for all of it to be taken


def thing_in_box(view: View, corners: np.ndarray) -> np.ndarray:
    (left, top), (right, bottom) = corners.round().astype(int)
    boxed = np.zeros(view.frame_size[::-1], bool)
    boxed[top:bottom, left:right] = True
    boxed = grow(view.coarse(boxed), 1)
    # Where the box meets the picture's edge the object may well run out of it.
    inward = np.diff(corners, axis=0) * [[1], [-1]] * ((corners > 1) & (corners < np.subtract(view.frame_size, 1)))
    answers = [answer for inset in INSETS for answer in view.in_box(corners + inset * inward)]
    first = max(answers, key=lambda answer: _merit(answer, boxed))
    close = view.in_box(extent(tidy(view.mask(first))).clip(*corners))
    best = max([first, close[0]], key=lambda answer: _merit(answer, boxed))
    suggestions = [answer for answer in close if answer.score > PLAUSIBLE and answer.is_within(boxed)]
    return tidy(view.mask(_without_fingers(view, _completed(view, best, suggestions, boxed), boxed)))


def _merit(answer: Answer, boxed: np.ndarray) -> float:
    inside = answer.cells & boxed
    if not inside.any():
        return 0
    fill = np.diff(extent(inside), axis=0).prod() / boxed.sum()
    return answer.score * inside.sum() / answer.cells.sum() * min(1, fill / LEAST_FILL)


def _completed(view: View, best: Answer, suggestions: list[Answer], boxed: np.ndarray) -> Answer:
    """The surest answer tends to be of one material, and lacks a seat, a lens or a screen that others take in.

    They also take in shadows, hands and background, whose colours are found outside the box too.
    """
    logits, suggested = best.logits, np.max([answer.logits for answer in [best, *suggestions]], axis=0)
    candidates = (suggested > 0) & ~best.cells
    novelty = tint_novelty(view, candidates, ~boxed)
    for piece in sizeable_pieces(candidates, best):
        attached = best.cells[grow(piece, 2) & ~piece].mean() > ATTACHED
        if attached and np.median(novelty[piece]) > OTHER_TINT and (part := thing_at(view, piece)).is_within(boxed):
            logits = np.where(grow(piece, 3), np.maximum(logits, suggested), logits)
            if (part.cells & (suggested > 0)).sum() > SUGGESTED * part.cells.sum():
                logits = np.maximum(logits, part.logits)
    return Answer(logits, best.score)


def _without_fingers(view: View, found: Answer, boxed: np.ndarray) -> Answer:
    """A loose box takes in the fingers that hold the object. Their hand comes from outside the box or the picture."""
    logits, skin = found.logits, skin_coloured(smooth_lab(view.thumbnail), YELLOWEST[1])
    if skin[found.cells].sum() < MOST_FINGERS * found.cells.sum():
        for piece in sizeable_pieces(skin & found.cells, found):
            hand = thing_at(view, piece)
            comes_in = border(hand.cells).any() or not hand.is_within(boxed)
            if comes_in and skin[hand.cells].mean() > BARE:
                logits = np.minimum(logits, -hand.logits)
    return Answer(logits, found.score)
