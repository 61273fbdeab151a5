"""Joints from the motion of one part against another."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.rigid import rotate, transform
from ..take.types import Joint, JointKind


def joint_from(kind: JointKind, parent: int, steps: np.ndarray, centre: np.ndarray) -> Joint:
    """The joint that comes closest to the (frames, 4, 4) `steps` near the part's `centre`."""
    turns = Rotation.from_matrix(steps[:, :3, :3])
    shifts = transform(steps, centre) - centre
    if kind == "free":
        vectors = turns.as_rotvec()
        for frame in range(1, len(vectors)):  # past half a turn, the equal vector that continues the path
            angle = np.linalg.norm(vectors[frame]) + 1e-12
            equals = vectors[frame] * (1 + 2 * np.pi / angle * np.arange(-2, 3)[:, None])
            vectors[frame] = equals[np.linalg.norm(equals - vectors[frame - 1], axis=1).argmin()]
        return Joint(kind, parent, np.array([0.0, 0.0, 1.0]), centre, np.hstack([vectors, shifts]))
    rates = np.vstack([np.zeros(3), (turns[1:] * turns[:-1].inv()).as_rotvec()]).cumsum(0)
    rates = rates - rates[turns.magnitude().argmin()] if kind == "hinge" else shifts
    axis = np.linalg.svd(rates - rates.mean(0), full_matrices=False)[2][0]
    values = rates @ axis
    if kind == "slide":
        return Joint(kind, parent, axis, centre, values)
    swings = np.eye(3) - Rotation.from_rotvec(np.outer(values, axis)).as_matrix()
    arm = np.linalg.solve(
        (swings.swapaxes(1, 2) @ swings).sum(0) + 1e-6 * np.eye(3), rotate(swings.swapaxes(1, 2), shifts).sum(0)
    )
    return Joint(kind, parent, axis, centre + arm, values)
