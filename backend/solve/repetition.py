"""A long clip from one viewpoint, in which the same motion happens again and again.

Views spread over all of it would have no tracks in common. So one stretch is solved, and its model followed from there.
"""

import numpy as np

from ..footage.glimpse import evenly, resize_mask
from ..footage.types import Masks

SIDE = 96  # pixels across the masks that are compared
LONG = 300  # frames; in fewer, views that are spread evenly still share tracks
REPEATS = 2.0  # times the widest difference in a stretch that the outline must travel outside it
WHOLE = 0.8  # of the widest difference in the clip, that a stretch must hold to stand for it


def telling_frames(masks: Masks, most: int) -> np.ndarray:
    """At most that many of the frames in which the object shows: spread over the clip, or over its richest stretch."""
    rows = np.flatnonzero(masks.subject.any((1, 2)))
    if masks.frames[-1] >= LONG and len(rows) > most:
        small = np.array([resize_mask(masks.subject[row], (SIDE, SIDE)).ravel() for row in rows], np.float32)
        apart = small @ (1 - small.T) + (1 - small) @ small.T
        length = most
        while length < len(rows):
            stretches = [slice(start, start + length) for start in range(len(rows) - length + 1)]
            best = max(stretches, key=lambda each: apart[each, each].mean())
            widest, steps = apart[best, best].max(), apart.diagonal(1)
            if widest > WHOLE * apart.max() and steps.sum() - steps[best].sum() > REPEATS * widest:
                rows = rows[best]
                break
            length *= 2
    return masks.frames[rows[evenly(len(rows), most)]]
