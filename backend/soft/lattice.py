"""A square lattice over part of a picture. Pixel centres are at whole numbers, as OpenCV has them."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


class Lattice:
    """The cells, `pitch` pixels wide, that hold any of the (n, 2) points."""

    def __init__(self, points: np.ndarray, pitch: int) -> None:
        self.pitch = pitch
        cells = (points // pitch).astype(int)
        self._origin = cells.min(0)
        cells -= self._origin
        used = np.zeros(cells.max(0) + 2, bool)
        for corner in CORNERS:
            used[tuple((cells + corner).T)] = True
        self._number = np.where(used, used.cumsum().reshape(used.shape) - 1, -1)
        self.vertices = (np.argwhere(used) + self._origin) * float(pitch)  # (v, 2), column by column
        self.links = KDTree(self.vertices).query_pairs(1.01 * pitch, output_type="ndarray")  # (l, 2), lower first
        self.links = self.links[np.lexsort(self.links.T[::-1])]

    def weights(self, points: np.ndarray) -> sparse.csr_array:
        """(n, v), which interpolate values of the vertices at points. A point in no cell gets less than 1 in all."""
        cells, within = np.divmod(points / self.pitch, 1)
        corners = cells.astype(int)[:, None] - self._origin + CORNERS
        held = np.clip(corners, 0, np.subtract(self._number.shape, 1))
        number = self._number[held[..., 0], held[..., 1]]
        shares = np.where(CORNERS, within[:, None], 1 - within[:, None]).prod(2)
        shares *= (number >= 0) & (held == corners).all(2)
        entries = shares.ravel().astype(np.float32), number.ravel().clip(0), 4 * np.arange(len(points) + 1)
        return sparse.csr_array(entries, (len(points), len(self.vertices)))
