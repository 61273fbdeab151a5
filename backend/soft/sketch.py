"""A span before it is trained."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..take.types import Gaussians

NODES = 900  # about; a few dozen Gaussians ride on each
NEIGHBOURS = 6


@dataclass(frozen=True)
class Sketch:
    first: int
    anchor: int  # the frame in which the subject stands as its canonical Gaussians do
    gaussians: Gaussians  # `part` is the node
    nodes: np.ndarray  # (nodes, 3) canonical
    body: np.ndarray  # (nodes,) which piece of the subject each is in; the field may tear between pieces
    poses: np.ndarray  # (frames, nodes, 4, 4) world from canonical, affine
    onward: np.ndarray  # (nodes, 4, 4) the poses one frame after the last


def continued(before: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The poses one frame on, if every point keeps its velocity."""
    return 2 * last - before


def clustered(points: np.ndarray, body: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The number of each point's cell, and the cells' middles. No cell holds points of two bodies."""
    cells = np.column_stack([body, (points - points.min(0)) / cell]).astype(int)
    number = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_inverse=True)[1]
    return number, means_by(number, points)


def means_by(number: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(number, column) for column in values.T]) / np.bincount(number)[:, None]


def neighbours(nodes: np.ndarray, body: np.ndarray) -> np.ndarray:
    """(nodes, NEIGHBOURS) the nearest in the same body. A node stands in for those that it lacks."""
    apart = 2 * np.linalg.norm(np.ptp(nodes, axis=0)) + 1e-9
    places = np.column_stack([nodes, 2 * apart * body])
    found = KDTree(places).query(places, NEIGHBOURS + 1, distance_upper_bound=apart)[1][:, 1:]
    return np.where(found < len(nodes), found, np.arange(len(nodes))[:, None])
