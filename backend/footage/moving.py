"""Which thing is the object when nobody says: the one that moves against the set, and is no hand."""

import numpy as np

from .follower import Views
from .glimpse import are_alike, corners, departures, evenly, follow, glimpse, patches, size_within, values_at
from .hands import SIDE, skin_coloured, smooth_lab
from .types import Frames
from .wholes import elected_thing

POINTS = 800
STEPS, LOOKS = 96, 24  # frames that points are followed through, and how often their motion is judged
FEWEST_LOOKS = 2  # in which a point must move, since a passing shadow drags one along too
FEWEST_MOVING = 3  # points
SKIN_WEIGHT = 0.3  # of a point's vote; the object may be red or brown itself


def moving_thing(frames: Frames, views: Views) -> np.ndarray:
    """Its mask in the first frame, which is empty if nothing moves."""
    size = size_within(frames, SIDE)
    points = _moving_points(frames, size)
    if len(points) < FEWEST_MOVING:
        return np.zeros(frames.size[::-1], bool)
    on_skin = values_at(skin_coloured(smooth_lab(glimpse(frames, 0, size, "RGB"))), points)
    places = (points + 0.5) / size
    centrality = 1 - np.abs(2 * places - 1).max(axis=1)  # sleeves come in from the edge
    return elected_thing(views, 0, places * frames.size, centrality * np.where(on_skin, SKIN_WEIGHT, 1))


def _moving_points(frames: Frames, size: tuple[int, int]) -> np.ndarray:
    """(n, 2) in the first frame at `size`"""
    grey = glimpse(frames, 0, size)
    origins = corners(grey, np.ones(grey.shape, bool), POINTS)
    looks, alive = np.zeros(len(origins)), np.arange(len(origins))
    matches = np.stack([origins, origins])  # at the last look, and now
    steps = evenly(frames.count, STEPS + 1)[1:]
    for run in np.array_split(steps, min(LOOKS, len(steps))):
        looked = patches(grey, matches[0])
        for frame in run:
            before, grey = grey, glimpse(frames, frame, size)
            matches[1], holds = follow(before, grey, matches[1])
            matches, alive, looked = matches[:, holds], alive[holds], looked[holds]
        holds = are_alike(looked, patches(grey, matches[1]))  # or a passing hand would drag the set's points along
        matches, alive = matches[:, holds], alive[holds]
        looks[alive] += departures(matches, matches, matches[:, :0])[1]
        matches[0] = matches[1]
    return origins[looks >= min(FEWEST_LOOKS, len(steps))]
