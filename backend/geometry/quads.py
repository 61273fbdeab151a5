"""Quads as triangles."""

import numpy as np


def triangles_of(quads: np.ndarray) -> np.ndarray:
    """(2q, 3, ...) from (q, 4, ...) values at the corners of quads, each split from its first corner to its third."""
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, *quads.shape[2:])
