"""The large flat things in a set. A plane is (4,): a unit normal towards the cameras, and an offset."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.rigid import frame_about

MOST_PLANES = 10
LEEWAYS = (1, 2.5)  # times the noise: a blank wall is measured more roughly than a wooden floor
TRIALS = 300
NEIGHBOURS = 60  # among which a trial's three points are drawn, since near points often share a plane
MOST_PIECES = 6000
LEAST_SHARE, LEAST_PIECES = 0.006, 25


def find_planes(pieces: np.ndarray, noise: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """(planes, 4), the best supported first.

    `pieces` is (n, k, 3): k points of each small piece of surface, which may be (n,) `noise` off. A piece supports a
    plane only with all of its points, so a plane that merely cuts through things finds little.
    """
    rng, planes = np.random.default_rng(0), list[np.ndarray]()
    left = rng.permutation(len(pieces))[:MOST_PIECES]
    fewest = max(LEAST_SHARE * len(left), LEAST_PIECES)
    leeways = list(LEEWAYS)
    while leeways and len(planes) < MOST_PLANES and len(left) > fewest:
        here, slack = pieces[left].astype(float), leeways[0] * noise[left]
        near = KDTree(here[:, 0]).query(here[rng.integers(len(here), size=TRIALS), 0], min(NEIGHBOURS, len(here)))[1]
        trials = np.array([fit_plane(here[rng.permutation(group)[:4]].reshape(-1, 3)) for group in near])
        plane = trials[np.maximum(1 - _misses(trials, here) / (2 * slack), 0).sum(1).argmax()]
        for reach in (2, 1.5, 1, 1, 1):
            if (on_it := _misses(plane, here) < reach * slack).sum() > 3:
                plane = fit_plane(here[on_it].reshape(-1, 3), np.repeat(1 / slack[on_it], here.shape[1]))
        if on_it.sum() < leeways[0] * fewest:
            del leeways[0]
            continue
        planes.append(plane * np.sign(heights(plane, eye)))
        left = left[_misses(plane, here) > 3 * slack]
    return np.reshape(planes, (-1, 4))


def _misses(planes: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    return np.max([np.abs(heights(planes, points)) for points in pieces.swapaxes(0, 1)], axis=0)


def fit_plane(points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    weights = np.ones(len(points)) if weights is None else weights
    centre = np.average(points, axis=0, weights=weights**2)
    spread = (points - centre) * weights[:, None]
    return plane_through(centre, np.linalg.eigh(spread.T @ spread)[1][:, 0])


def plane_through(point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return np.append(normal, -normal @ point)


def heights(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(planes, points) or either alone."""
    return (points @ planes[..., :3].T + planes[..., 3]).T


def axes_about(direction: np.ndarray) -> np.ndarray:
    """A rotation whose first column is `direction`."""
    return frame_about(direction, np.eye(3)[np.abs(direction).argmin()])
