"""What empty space says: no solid holds a point that was seen through, or that another part's surface passes."""

import numpy as np

from ...compiling import compiled
from ...geometry.vectors import dot, each_over, plus, row, times, turned
from .rows import add_row, solid_row
from .surfaces import unit_point
from .unknowns import Solids


@compiled
def void_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    solids: Solids,
    points: np.ndarray,
    starts: np.ndarray,
    noise: float,
    weight: float,
) -> np.ndarray:
    """The cost that falls to each solid. Part p's voids are `points[starts[p]:starts[p + 1]]`, in the rest frame."""
    costs, slopes = np.zeros(len(solids.part)), np.zeros(9)
    for solid, part in enumerate(solids.part):
        frame, planes, columns = solids.frames[solid], solids.planes[solid], solids.columns[solid] + np.arange(9)
        for index in range(starts[part], starts[part + 1]):
            local = unit_point(frame, row(points, index))
            if max(abs(local[0]), abs(local[1]), abs(local[2])) > 1.05:
                continue
            depth, way_out = np.inf, (0.0, 0.0, 0.0)
            for face in range(solids.counts[solid, 1]):
                normal = each_over(row(planes, face), row(frame, 4))
                reach = 1 / np.sqrt(dot(normal, normal))
                if (1 - dot(row(planes, face), local)) * reach < depth:
                    depth, way_out = (1 - dot(row(planes, face), local)) * reach, times(normal, reach)
            if depth > 0:
                costs[solid] += weight * np.log1p((depth / noise) ** 2)
                if len(gradient) and solids.columns[solid] >= 0:
                    outward = turned(frame, way_out)
                    solid_row(
                        slopes,
                        0,
                        frame,
                        solids.turns[solid],
                        plus(row(points, index), outward, depth),
                        outward,
                    )
                    add_row(hessian, gradient, slopes, columns, 9, depth, weight / (noise**2 + depth**2))
    return costs
