"""What a depth prior says: the model's inverse depth rises with the prior's, by some positive scale and some shift."""

import numpy as np

from ...compiling import compiled
from ...geometry.vectors import column, dot, plus, times, turned, turned_back
from .rows import add_row, surface_row
from .surfaces import cast
from .unknowns import NOTHING, Moving, Solids

NOISE = 0.06  # object radii by which a depth model's relief is off
LEAST_RELIEF = 0.08  # object radii; the spread in depth that the prior is taken to show at least
WEIGHT = 25.0


@compiled
def relief_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    moving: Moving,
    solids: Solids,
    frames: np.ndarray,
    samples: np.ndarray,
    radius: float,
) -> float:
    """The scale and the shift of each frame are fitted afresh, and then held while the rows are added."""
    count, cost = samples.shape[1], 0.0
    slopes, columns = np.zeros(moving.columns.shape[2] + 9), np.zeros(moving.columns.shape[2] + 9, np.int64)
    hits = np.zeros((count, 5))  # depth, solid and the face's normal in the rest frame
    for view, frame in enumerate(frames):
        for sample in range(count):
            best = (np.inf, -1.0, 0.0, 0.0, 0.0)
            for part in range(len(moving.poses)):
                pose = moving.poses[part, frame]
                ray = turned_back(pose, (samples[view, sample, 0], samples[view, sample, 1], 1.0))
                solid, depth, front, back = cast(solids, part, times(turned_back(pose, column(pose, 3)), -1.0), ray)
                if solid >= 0 and back[0] == NOTHING and 0 < depth < best[0]:
                    best = (depth, float(solid), front[0][0], front[0][1], front[0][2])
            for i, value in enumerate(best):
                hits[sample, i] = value
        shown, mean_guess, mean, across, square = 1e-9, 0.0, 0.0, 0.0, 0.0
        for sample in range(count):
            if hits[sample, 1] >= 0:
                guess, nearness = samples[view, sample, 2], 1 / hits[sample, 0]
                shown, mean_guess, mean = shown + 1, mean_guess + guess, mean + nearness
                across, square = across + guess * nearness, square + guess * guess
        mean_guess, mean, share = mean_guess / shown, mean / shown, WEIGHT / (count * len(frames))
        scale = max(
            (across / shown - mean_guess * mean) / (square / shown - mean_guess**2 + 1e-6),
            LEAST_RELIEF * radius * mean**2,
        )
        for sample in range(count):
            depth, solid = hits[sample, 0], int(hits[sample, 1])
            if solid < 0:
                cost += share
                continue
            noise = NOISE * radius * mean**2
            residual = 1 / depth - mean - scale * (samples[view, sample, 2] - mean_guess)
            cost += share * np.log1p((residual / noise) ** 2)
            if not len(gradient):
                continue
            pose = moving.poses[solids.part[solid], frame]
            normal = turned(pose, (hits[sample, 2], hits[sample, 3], hits[sample, 4]))
            point = times((samples[view, sample, 0], samples[view, sample, 1], 1.0), depth)
            pull = times(normal, 1 / (depth * max(-dot(normal, point), 0.15 * depth)))
            used = surface_row(
                slopes,
                columns,
                moving,
                solids,
                solid,
                frame,
                turned_back(pose, plus(point, column(pose, 3), -1.0)),
                pull,
            )
            add_row(hessian, gradient, slopes, columns, used, residual, share / (noise**2 + residual**2))
    return cost
