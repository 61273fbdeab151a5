"""Telling pieces of the object from background that shows through it or beside it."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from .glimpse import grow, opened, pieces, tints
from .sam import Answer, View

SMALLEST_PIECE = 0.01  # of the object's area
SOME_CELLS = 20  # that must share a colour for it to be the background's
SAME_TINT = 0.03
THIN = 3  # cells, halved; the model hesitates over a rod too, whose cells take on the colour behind it
HESITANT = 2.5  # logit; the model gives the object's own surface twice as much


def without_gaps(view: View, answer: Answer) -> Answer:
    """Left in, the table seen between a chair's back and its seat would be remembered, and grow surer each frame."""
    hesitant = answer.cells & (answer.logits < 2 * HESITANT)
    logits, novelty = answer.logits, tint_novelty(view, hesitant, ~grow(answer.cells, 3))
    for piece in sizeable_pieces(opened(novelty < SAME_TINT, THIN), answer):
        if np.median(logits[piece]) < HESITANT and not thing_at(view, piece).is_within(answer.cells):
            logits = np.where(grow(piece, 2), logits - 2 * HESITANT, logits)
    return Answer(logits, answer.score)


def sizeable_pieces(cells: np.ndarray, whole: Answer) -> list[np.ndarray]:
    """Without the slivers along an outline."""
    return pieces(opened(cells, 1), smallest=SMALLEST_PIECE * whole.cells.sum())


def thing_at(view: View, piece: np.ndarray) -> Answer:
    """What the model takes a piece for, when asked about it alone."""
    middle = cv2.minMaxLoc(cv2.distanceTransform(piece.view(np.uint8), cv2.DIST_L2, 3))[3]
    return max(view.at_point(view.place(np.array(middle))), key=lambda answer: answer.score)


def tint_novelty(view: View, cells: np.ndarray, background: np.ndarray) -> np.ndarray:
    """How far the colour of each of `cells` is from those of the background; infinite elsewhere, or without any."""
    colours, novelty = tints(view.thumbnail), np.full(cells.shape, np.inf)
    novelty[cells] = KDTree(colours[background]).query(colours[cells], [SOME_CELLS])[0][:, 0]
    return novelty
