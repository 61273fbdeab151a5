"""Pinhole projection. A lens is (..., 4): fx, fy, cx, cy. Both functions broadcast."""

import numpy as np


def project(lens: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Pixels (..., 2) of points (..., 3) in the camera's frame."""
    return points[..., :2] / points[..., 2:] * lens[..., :2] + lens[..., 2:]


def unproject(lens: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Points (..., 3) at unit depth behind pixels (..., 2)."""
    plane = (pixels - lens[..., 2:]) / lens[..., :2]
    return np.concatenate([plane, np.ones_like(plane[..., :1])], -1)
