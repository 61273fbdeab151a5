"""Motion too large to slide into: every vertex of a lattice tries every leap, and they agree by belief propagation."""

import numpy as np
from scipy import sparse

from ..raster.lanes import kernel
from .lattice import Lattice

REACH = 16  # pixels each way; at the size that is searched, that is half the root of the subject's area
WORST = 0.5  # summed difference of the channels; a sample that has been covered up costs no more than this
SHEAR = 0.16  # cost of each pixel by which the leaps of two linked vertices differ
INERTIA = 0.004  # and of each pixel of a leap, so that the shorter of two equal ones wins
SWEEPS = 3  # there and back


def best_leaps(
    lattice: Lattice, weights: sparse.csr_array, values: np.ndarray, places: np.ndarray, picture: np.ndarray
) -> np.ndarray:
    """(vertices, 2) pixels, that take samples from their (n, 2) `places` to where `picture` has their `values`.

    `weights` (vertices, n) say how much each sample counts for each vertex.
    """
    starts = np.clip(places.round().astype(int), 0, np.subtract(picture.shape[1::-1], 1))
    planes = np.pad(picture.transpose(2, 0, 1), ((0, 0), (REACH, REACH), (REACH, REACH)), "edge")
    lengths = np.abs(np.arange(-REACH, REACH + 1, dtype=np.float32))
    beliefs = (weights @ _costs(np.ascontiguousarray(planes), values, starts)).reshape(-1, len(lengths), len(lengths))
    beliefs += INERTIA * (lengths + lengths[:, None])
    _propagate(beliefs, lattice.links)
    rows, columns = np.divmod(beliefs.reshape(len(beliefs), -1).argmin(1), len(lengths))
    return np.column_stack([columns, rows]) - REACH


@kernel
def _costs(planes: np.ndarray, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    side = 2 * REACH + 1
    costs = np.zeros((len(values), side * side), np.float32)
    for sample in range(len(values)):
        x, y = starts[sample, 0], starts[sample, 1]
        for row in range(side):
            line = costs[sample, row * side : (row + 1) * side]
            for channel in range(len(planes)):
                seen, value = planes[channel, y + row, x : x + side], values[sample, channel]
                for column in range(side):
                    line[column] += abs(seen[column] - value)
            for column in range(side):
                line[column] = min(line[column], np.float32(WORST))
    return costs


@kernel
def _propagate(beliefs: np.ndarray, links: np.ndarray) -> None:
    """Min-sum messages along the links in order, and then back. Each is a distance transform of a belief."""
    side, shear = beliefs.shape[1], np.float32(SHEAR)
    messages = np.zeros((2, len(links), side, side), np.float32)
    fresh, turned = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    for sweep in range(2 * SWEEPS):
        way = sweep % 2
        for index in range(len(links)):
            link = len(links) - 1 - index if way else index
            source, target = beliefs[links[link, way]], beliefs[links[link, 1 - way]]
            sent, got = messages[way, link], messages[1 - way, link]
            for row in range(side):
                for column in range(side):
                    turned[column, row] = source[row, column] - got[row, column]
            _spread_down(turned, shear)
            for row in range(side):
                for column in range(side):
                    fresh[row, column] = turned[column, row]
            _spread_down(fresh, shear)
            level = fresh[REACH, REACH]
            for row in range(side):
                for column in range(side):
                    message = fresh[row, column] - level
                    target[row, column] += message - sent[row, column]
                    sent[row, column] = message


@kernel
def _spread_down(costs: np.ndarray, step: float) -> None:
    for row in range(1, len(costs)):
        for column in range(costs.shape[1]):
            costs[row, column] = min(costs[row, column], costs[row - 1, column] + step)
    for row in range(len(costs) - 2, -1, -1):
        for column in range(costs.shape[1]):
            costs[row, column] = min(costs[row, column], costs[row + 1, column] + step)
