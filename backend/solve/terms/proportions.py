"""What one viewpoint cannot see of a solid: rods are about as deep as they are thick, and bodies are not flat."""

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import column, dot, plus, row, times, turned, turned_back, vector
from .rows import add_row
from .unknowns import Solids

ROD_WEIGHT, BODY_WEIGHT = 12.0, 1.0
END_ON = 0.85  # cosine past which a rod would be seen from its end, which is too great a coincidence
CONTACT = 0.05  # object radii of gap that cost one unit
BODY = 0.6  # a body's least side over its middle one, unless the outlines show it to be flatter


@piece
def _attach(hessian: np.ndarray, gradient: np.ndarray, solids: Solids, solid: int, unit: float) -> float:
    """Draw a solid's centre to within its own length of the nearest larger solid of its part."""
    own, nearest, outward = solids.frames[solid], np.inf, (0.0, 0.0, 0.0)
    for other in range(len(solids.part)):
        frame = solids.frames[other]
        if solids.part[other] == solids.part[solid] and frame[4].sum() > own[4].sum():
            x, y, z = turned_back(frame, plus(row(own, 3), row(frame, 3), -1.0))
            a, b, c = row(frame, 4)
            beyond = (x - min(max(x, -a), a), y - min(max(y, -b), b), z - min(max(z, -c), c))
            if np.sqrt(dot(beyond, beyond)) < nearest:
                nearest, outward = np.sqrt(dot(beyond, beyond)), turned(frame, beyond)
    gap = (nearest - own[4].max()) / unit
    if not 0 < gap < np.inf:
        return 0.0
    if solids.columns[solid] >= 0:
        slopes = np.array(times(outward, 1 / (nearest * unit)))
        add_row(hessian, gradient, slopes, solids.columns[solid] + np.arange(3), 3, gap, 1 / np.sqrt(1 + gap**2))
    return 2 * (np.sqrt(1 + gap**2) - 1)


@compiled
def proportion_terms(
    hessian: np.ndarray, gradient: np.ndarray, solids: Solids, thickest: float, ahead: np.ndarray, radius: float
) -> float:
    """No solid's middle half size passes `thickest`, nor does one that lies along `ahead`, the line of sight.

    If `thickest` is infinite, the base's largest solid is a body instead. No solid floats apart from its part.
    """
    cost, body, slopes, columns = 0.0, -1, np.ones(1), np.zeros(1, np.int64)
    for solid, part in enumerate(solids.part):
        if part == 0 and (body < 0 or solids.frames[solid, 4].sum() > solids.frames[body, 4].sum()):
            body = solid
    for solid in range(len(solids.part)):
        half = solids.frames[solid, 4]
        least, most = half.argmin(), 2 - half[::-1].argmax()
        middle = 3 - least - most
        if np.isfinite(thickest):
            middle = most if abs(dot(column(solids.frames[solid], most), vector(ahead, 0))) > END_ON else middle
            side, miss, weight = middle, max(np.log(half[middle] / thickest), 0.0), ROD_WEIGHT
        else:
            side, miss, weight = (
                least,
                min(np.log(half[least] / (BODY * half[middle])), 0.0),
                BODY_WEIGHT * (solid == body),
            )
        softened, columns[0] = np.sqrt(1 + miss**2), solids.columns[solid] + 6 + side
        cost += 2 * weight * (softened - 1)
        if miss and solids.columns[solid] >= 0:
            add_row(hessian, gradient, slopes, columns, 1, miss, weight / softened)
        cost += _attach(hessian, gradient, solids, solid, CONTACT * radius)
    return cost
