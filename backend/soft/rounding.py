"""Dropping digits that no picture could show. The numbers stay float32, and a take's compression does the rest."""

from dataclasses import replace

import numpy as np

from ..geometry.rigid import pose, rotate, transform
from ..take.capture import StandIn
from ..take.types import Gaussians

PLACE = 1 / 8  # of the Gaussians' usual width
TURN, STRETCH = 1 / 32, 1 / 128  # of a quaternion, and of a node's matrix
SIZES = 12  # to an octave
OPACITY, HARMONIC, COLOUR = 1 / 32, 1 / 64, 1 / 128  # the second comes to about one level in 255


def place_step(gaussians: Gaussians) -> float:
    """A power of two, so that its multiples end in zeros."""
    return float(2 ** np.floor(np.log2(PLACE * np.median(gaussians.scale.max(1)))))


def rounded_gaussians(gaussians: Gaussians) -> Gaussians:
    return Gaussians(
        gaussians.part,
        _to(gaussians.centre, place_step(gaussians)),
        _to(gaussians.wxyz, TURN),
        np.exp2(np.round(SIZES * np.log2(gaussians.scale)) / SIZES).astype(np.float32),
        _to(gaussians.opacity, OPACITY),
        _to(gaussians.harmonics, HARMONIC),
    )


def rounded_poses(poses: np.ndarray, nodes: np.ndarray, step: float) -> np.ndarray:
    """Each of the (..., nodes, 4, 4) still takes its node to the same place, within `step`."""
    linear = _to(poses[..., :3, :3], STRETCH)
    return pose(linear, _to(transform(poses, nodes) - rotate(linear, nodes), step)).astype(np.float32)


def rounded_skin(skin: StandIn, step: float) -> StandIn:
    return replace(skin, vertices=_to(skin.vertices, step), colours=_to(skin.colours, COLOUR))


def _to(values: np.ndarray, step: float) -> np.ndarray:
    return (np.round(values / step) * step + 0.0).astype(np.float32)  # adding 0 leaves only one kind of zero
