"""From the frames that the solver works on to every frame of the clip."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .adjust import adjust
from .estimate import Estimate
from .evidence import Evidence, Freedom

CHUNK = 48  # frames adjusted together


def fill_in(
    guess: Estimate, solved: np.ndarray, evidence_for: Callable[[Estimate], Evidence], freedom: Freedom
) -> Estimate:
    """Improve an interpolated `guess` at every frame, holding the `solved` ones as they are."""
    count = len(guess.frames)
    if len(solved) == count or not (freedom.turn or freedom.values):
        return guess
    poses, values = guess.camera_from_base.copy(), [joint.values.copy() for joint in guess.joints]
    edges = np.unique(
        solved[np.searchsorted(solved, [*range(0, count - 1, CHUNK), count - 1]).clip(0, len(solved) - 1)]
    )
    for start, last in pairwise(edges):
        span = slice(start, last + 1)
        chunk = guess.during(span)
        chunk = adjust(chunk, evidence_for(chunk), replace(freedom, frames=~np.isin(chunk.frames, solved)), 5, 0.005)[0]
        poses[span] = chunk.camera_from_base
        for own, joint in zip(values, chunk.joints, strict=True):
            own[span] = joint.values
    joints = tuple(replace(joint, values=own) for joint, own in zip(guess.joints, values, strict=True))
    return replace(guess, camera_from_base=poses, joints=joints)
