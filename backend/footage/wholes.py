"""From points on parts of a thing to the whole of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from .boxed import thing_in_box
from .follower import Views
from .glimpse import border, extent, grow, resize_mask, spread, tidy, values_at
from .hands import WIDEST_ARM, skin_coloured, smooth_lab
from .sam import Answer, View

UNSEEN_VOTES = 1  # for every thing, since a thin one seen from a circling camera holds no point for long
GRID, PROMPTS = np.linspace(0.2, 0.8, 5), 8  # where the model is asked what it sees: all over, and at voting points
EDGE = 2  # cells; corners lie on outlines
MOST_BORDER = 0.08  # of the picture's border; what runs along more is most often the table or the wall
SEEDS, ROUNDS = 14, 3  # boxes tried at a time, and how often the best thing is offered its neighbours
# A box moves one of its sides out by these shares of its length, in search of a base that no point fell on.
STRETCHES = np.concatenate([share * np.diag([-1, -1, 1, 1]) for share in (0.5, 1.5)]).reshape(-1, 2, 2)
BARE, FINGERED = 0.5, 0.9  # the least of an arm that has the colour of skin, and the most of its hull that it fills
SAME_BOX = 5  # cells
SURE = 0.6  # the model's score for a neighbour or an arm
OFF_CENTRE = 0.3  # of the picture's sides; people keep their subject nearer the middle than this
# Powers in a thing's merit. A lid alone has most of the votes, so size must count a little for its box to be taken.
CERTAINTY, CRISPNESS, SIZE, SOLIDITY = 3, 1.5, 0.15, 12


def elected_thing(views: Views, frame: int, points: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The mask of the whole thing, arms aside, whose points have the most votes.

    From a point the model is sure only of details. From a box it is sure of wholes, so points serve to suggest boxes.
    """
    view = views.whole(frame)
    size = view.frame_size
    prompts = np.vstack([spread(points, PROMPTS), np.dstack(np.meshgrid(GRID, GRID)).reshape(-1, 2) * size])
    details = [answer for point in prompts for answer in view.at_point(point)]
    ballot = _Ballot(view, details, points / size, votes)
    things = sorted(ballot.judge(details), key=lambda thing: thing.promise, reverse=True)
    if not things:
        return np.zeros(size[::-1], bool)
    neighbours = [thing.cells for thing in things if thing.answer.score > SURE and not thing.overflows]
    boxes, tried = [extent(thing.cells) for thing in things], list[np.ndarray]()
    for _ in range(1 + ROUNDS):
        things += ballot.judge(
            answer for box in _untried(boxes, tried) for answer in view.in_box(view.place(box - 0.5))
        )
        things.sort(key=lambda thing: thing.merit, reverse=True)
        core = min(things, key=lambda thing: thing.overflows).cells
        boxes = [extent(core | cells) for cells in neighbours if (grow(core, EDGE + 1) & cells).any()]
        boxes += list((extent(core) + STRETCHES * np.ptp(extent(core), axis=0).max()).clip(0, len(core)))
    box = view.place(extent(things[0].cells) - 0.5)
    return tidy(thing_in_box(views.around(frame, box), box) & ~resize_mask(ballot.arms, size))


@dataclass(frozen=True)
class _Thing:
    answer: Answer
    cells: np.ndarray  # without specks and arms
    overflows: bool  # the picture
    promise: float  # by its shape and place alone
    merit: float  # by the model's certainty too


class _Ballot:
    """Points, given as fractions of the picture's sides, vote for the things that they lie on."""

    def __init__(self, view: View, details: list[Answer], points: np.ndarray, votes: np.ndarray) -> None:
        skin = skin_coloured(smooth_lab(view.thumbnail))
        self.arms = np.zeros_like(skin)
        for cells in (tidy(answer.cells) for answer in details if answer.score > SURE and answer.cells.any()):
            if (
                0 < border(grow(cells, EDGE)).mean() < WIDEST_ARM
                and skin[cells].mean() > BARE
                and _solidity(cells) < FINGERED
            ):
                self.arms |= cells
        self._places, self._votes = (points * len(skin) - 0.5).clip(0, len(skin) - 1), votes

    def judge(self, answers: Iterable[Answer]) -> list[_Thing]:
        things = []
        for answer in answers:
            cells = tidy(answer.cells & ~grow(self.arms, 1))
            if 2 * cells.sum() <= answer.cells.sum():
                continue
            offset = np.linalg.norm((np.argwhere(cells).mean(axis=0) + 0.5) / len(cells) - 0.5) / OFF_CENTRE
            votes = self._votes[values_at(grow(cells, EDGE), self._places)].sum() + UNSEEN_VOTES
            promise = votes * np.exp(-(offset**2) / 2) * cells.mean() ** SIZE
            if overflows := border(grow(cells, EDGE)).mean() > MOST_BORDER:
                # A door or a dresser overflows the picture too, but has no holes where things stand on it.
                promise *= _solidity(cells) ** SOLIDITY * (1 - border(cells).mean() / 2)
            stability = (answer.logits > 1).sum() / (answer.logits > -1).sum()
            things.append(
                _Thing(answer, cells, overflows, promise, promise * answer.score**CERTAINTY * stability**CRISPNESS)
            )
        return things


def _solidity(cells: np.ndarray) -> float:
    """The share of its convex hull that it fills."""
    hull = cv2.convexHull(cv2.findNonZero(cells.view(np.uint8)))
    return cells.sum() / cv2.fillConvexPoly(np.zeros(cells.shape, np.uint8), hull, (1,)).sum()


def _untried(boxes: list[np.ndarray], tried: list[np.ndarray]) -> list[np.ndarray]:
    """The first few that differ from those `tried`, to which they are added."""
    first = len(tried)
    for box in boxes:
        if len(tried) < first + SEEDS and all(np.abs(box - other).max() > SAME_BOX for other in tried):
            tried.append(box)
    return tried[first:]
