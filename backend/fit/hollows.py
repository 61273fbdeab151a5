"""A box that a drawer slides into is hollow, though cameras seldom see inside it. Lengths are in object radii."""

import numpy as np

from ..models.solids import array
from ..solve.estimate import chosen, corners_of, walls_of
from ..take.types import Joint, Primitives
from .evidence import Marks

BURIED = 0.03  # depth inside a box from which a mark is not just rubbing against it
FEWEST_BURIED = 8
WALLS = (0.015, 0.05)  # the least and the greatest thickness
SPANNING = 0.85  # share of its part's width and height from which a plate is a wall
THIN = 0.12  # share of its part's depth within which a wall lies
BOXY = 0.2  # roundness


def opened(box: Primitives, marks: Marks, joints: tuple[Joint, ...]) -> Primitives:
    """Five walls in place of one box that holds measured points of a part which slides out of it; else the box."""
    if not marks.measured or len(box.part) != 1 or box.roundness.max() > BOXY:
        return box
    for part, joint in enumerate(joints, 1):
        if joint.kind != "slide" or joint.parent != box.part[0]:
            continue
        # Some drawers start open, so the marks are taken to where the drawer is furthest in.
        ways = joint.axis @ box.rotation[0]
        local = (array(marks.points[marks.part == part]) - box.centre) @ box.rotation[0]
        depths = [(box.half_size - np.abs(local + value * ways)).min(1) for value in joint.limits]
        end = int(np.argmax([np.count_nonzero(each > BURIED) for each in depths]))
        buried = depths[end][depths[end] > BURIED]
        if len(buried) >= FEWEST_BURIED and box.half_size.min() > 2 * WALLS[1]:
            axis = np.abs(ways).argmax()
            return _walls(box, (axis, np.sign(ways[axis]) * (1, -1)[end]), np.clip(np.median(buried) / 2, *WALLS))
    return box


def is_wall(solids: Primitives, row: int) -> bool:
    """Whether that primitive is a plate which closes one whole side of its part."""
    corners = (corners_of(solids)[solids.part == solids.part[row]] - solids.centre[row]) @ solids.rotation[row]
    low, high, half_size = corners.min((0, 1)), corners.max((0, 1)), solids.half_size[row]
    spans, outermost = 2 * half_size > SPANNING * (high - low), np.minimum(-low, high) + half_size < THIN * (high - low)
    return bool(spans.sum() == 2 and outermost.any() and solids.roundness[row].max() < BOXY)


def _walls(box: Primitives, opening: tuple[int, int], thickness: float) -> Primitives:
    return chosen(walls_of(box, thickness), np.arange(6) != opening[0] + 3 * (opening[1] < 0))
