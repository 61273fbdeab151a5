"""The one optimiser: Levenberg-Marquardt over cameras or base, joints and solids, against tracks and outlines."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from .estimate import Estimate
from .evidence import Evidence, Freedom
from .outlines import Outlines
from .problem import Problem
from .sightings import Sightings


class TrackFits(NamedTuple):
    cost: np.ndarray  # (n,)
    error: np.ndarray  # mean square, in noises
    distance: np.ndarray  # squared, from the surface, in noises
    part: np.ndarray
    solid: np.ndarray  # or -1
    points: np.ndarray  # (n, 3) rest frame


def adjust(
    estimate: Estimate, evidence: Evidence, freedom: Freedom, steps: int, enough: float = 1e-3
) -> tuple[Estimate, float]:
    """The improved estimate and its cost. Stops early once a step gains less than the share `enough`."""
    problem = Problem(estimate, evidence, freedom)
    x, damping = problem.start, min(enough, 1e-3)
    cost, hessian, gradient = problem.linearise(x)
    for _ in range(steps if len(gradient) else 0):
        damped = hessian + np.diag(damping * (hessian.diagonal().clip(0) + problem.least_stiffness(hessian)))
        _, step, failed = dposv(damped.T, gradient, lower=True, overwrite_a=True)
        if not failed and np.isfinite(step).all():
            trial = problem.stepped(x, -step)
            outcome = problem.linearise(trial)
            if outcome[0] < cost:
                settled = cost - outcome[0] < enough * cost and damping <= 1e-2
                x, (cost, hessian, gradient), damping = trial, outcome, max(damping / 6, 1e-7)
                if settled:
                    break
                continue
        if damping > 3:
            break
        damping = max(damping * 10, min(enough, 1e-3))
    return problem.estimate_at(x), cost


def cost_of(estimate: Estimate, evidence: Evidence) -> float:
    problem = Problem(estimate, evidence, Freedom())
    return problem.linearise(problem.start)[0]


def fit_tracks(estimate: Estimate, tracks: Sightings, part: int | None = None) -> TrackFits:
    """Each track's best point on its own part, or on the one given."""
    tracks = tracks if part is None else replace(tracks, parts=np.full(len(tracks), part))
    problem = Problem(estimate, Evidence(tracks), Freedom())
    rows = problem.add_tracks(np.zeros((0, 0)), np.zeros(0), problem.start, *problem.pose(problem.start), tracks)
    return TrackFits(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3].astype(int), rows[:, 4].astype(int), rows[:, 5:])


def fit_outlines(estimate: Estimate, outlines: Outlines) -> tuple[np.ndarray, np.ndarray]:
    """The cost that falls to each solid, and how far each sample lies outside the model."""
    problem = Problem(estimate, Evidence(None, outlines), Freedom())
    return problem.add_outlines(np.zeros((0, 0)), np.zeros(0), *problem.pose(problem.start), outlines)
