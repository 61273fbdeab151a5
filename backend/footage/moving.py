"""Which thing is the object when nobody says: the one that moves against the set, and is no hand."""

import numpy as np

from ..errors import KinerigError
from .glimpse import corners, departures, evenly, follow, glimpse, grow, resize_mask, size_within, spread, values_at
from .hands import SIDE, skin_coloured, smooth_lab
from .types import Frames

POINTS = 800
STEPS, LOOKS = 96, 24  # frames that points are followed through, and how often their motion is judged
FEWEST_LOOKS = 2  # in which a point must move, since a passing shadow drags one along too
FEWEST_MOVING = 3  # points
SKIN_WEIGHT = 0.3  # of a point's vote; the object may be red or brown itself
GRID, PROMPTS = np.linspace(0.2, 0.8, 5), 8  # where the model is asked what it sees: all over, and at moving points
EDGE = 3  # pixels; corners lie on outlines
MOST_BORDER = 0.1  # of the picture's border; what runs along more is the table or the wall
NEARLY_BEST = 0.7  # of the most votes


def moving_thing(frames: Frames) -> np.ndarray:
    """Its mask in the first frame."""
    size = size_within(frames, SIDE)
    points = _moving_points(frames, size)
    skin = skin_coloured(smooth_lab(glimpse(frames, 0, size, "RGB")))
    centrality = 1 - np.abs(2 * points / size - 1).max(axis=1)  # sleeves come in from the edge
    votes = centrality * np.where(values_at(skin, points), SKIN_WEIGHT, 1)
    if len(points) < FEWEST_MOVING:
        raise KinerigError("Nothing seems to move in this clip: give a box round the object.")
    from .sam import Follower

    prompts = np.vstack([spread(points, PROMPTS) / size, np.dstack(np.meshgrid(GRID, GRID)).reshape(-1, 2)])
    candidates = []
    for thing in Follower().things_at(frames.rgb(0), prompts * frames.size):
        small = resize_mask(thing, size)
        is_arm = _border(grow(small, EDGE)).any() and (small & skin).sum() > small.sum() / 2
        if _border(grow(small, EDGE)).mean() < MOST_BORDER and not is_arm:
            candidates.append((votes[values_at(grow(small, EDGE), points)].sum(), thing))
    best = max((score for score, _ in candidates), default=0)
    if not best:
        raise KinerigError("Nothing with a clear outline moves in this clip, hands aside: give a box round the object.")
    # A lid moves, but its box is wanted too.
    return max((thing for score, thing in candidates if score >= NEARLY_BEST * best), key=np.count_nonzero)


def _moving_points(frames: Frames, size: tuple[int, int]) -> np.ndarray:
    """(n, 2) in the first frame at `size`"""
    grey = glimpse(frames, 0, size)
    origins = corners(grey, np.ones(grey.shape, bool), POINTS)
    looks, alive = np.zeros(len(origins)), np.arange(len(origins))
    matches = np.stack([origins, origins])  # at the last look, and now
    steps = evenly(frames.count, STEPS + 1)[1:]
    for run in np.array_split(steps, min(LOOKS, len(steps))):
        for frame in run:
            before, grey = grey, glimpse(frames, frame, size)
            matches[1], holds = follow(before, grey, matches[1])
            matches, alive = matches[:, holds], alive[holds]
        looks[alive] += departures(matches, matches, matches[:, :0])[1]
        matches[0] = matches[1]
    return origins[looks >= min(FEWEST_LOOKS, len(steps))]


def _border(mask: np.ndarray) -> np.ndarray:
    return np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
