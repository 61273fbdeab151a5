"""Which face of which solid a point or a ray belongs to."""

import numpy as np

from ...compiling import piece
from ...geometry.vectors import Vector, dot, each_over, plus, row, times, turned, turned_back
from .unknowns import NOTHING, Solids

Plane = tuple[Vector, float]  # unit normal and offset, or zeros for none


@piece
def _unit_way(frame: np.ndarray, way: Vector) -> Vector:
    return each_over(turned_back(frame, way), row(frame, 4))


@piece
def unit_point(frame: np.ndarray, point: Vector) -> Vector:
    """In the frame of a solid's unit shape."""
    return _unit_way(frame, plus(point, row(frame, 3), -1.0))


@piece
def cast(solids: Solids, part: int, eye: Vector, ray: Vector) -> tuple[int, float, Plane, Plane]:
    """The part's first solid along a ray, the depth there and the face's plane.

    A ray that hits nothing gets the solid that it passes most closely, and both planes of the edge that it passes.
    """
    best, best_miss, best_depth = -1, np.inf, np.inf
    front = back = (NOTHING, 0.0)
    for solid in range(len(solids.part)):
        if solids.part[solid] != part:
            continue
        frame, planes = solids.frames[solid], solids.planes[solid]
        start, along = unit_point(frame, eye), _unit_way(frame, ray)
        enter, leave, entry, outlet = -np.inf, np.inf, 0, 0
        for face in range(solids.counts[solid, 1]):
            rate = dot(row(planes, face), along) + 1e-30
            depth = (1 - dot(row(planes, face), start)) / rate
            if rate < 0 and depth > enter:
                enter, entry = depth, face
            elif rate > 0 and depth < leave:
                leave, outlet = depth, face
        if enter > leave and best_miss == 0:
            continue
        near, far, miss = _plane(frame, row(planes, entry)), (NOTHING, 0.0), 0.0
        if enter > leave:
            far = _plane(frame, row(planes, outlet))
            closing, opening = -dot(near[0], ray), dot(far[0], ray)
            miss = (enter - leave) * closing * opening / (closing + opening)
            enter = (enter * closing + leave * opening) / (closing + opening)
        if miss < best_miss or (miss == best_miss and enter < best_depth):
            best, best_miss, best_depth, front, back = solid, miss, enter, near, far
    return best, best_depth, front, back


@piece
def _plane(frame: np.ndarray, unit_plane: Vector) -> Plane:
    normal = turned(frame, each_over(unit_plane, row(frame, 4)))
    reach = 1 / np.sqrt(dot(normal, normal))
    return times(normal, reach), reach * (1 + dot(normal, row(frame, 3)))


@piece
def nearest_faces(solids: Solids, part: int, eye: Vector, point: Vector) -> tuple[int, Plane, Plane]:
    """The part's solid that a measured point is deepest in or nearest to, and the one or two planes between them.

    From inside, the way out is towards the eye that saw the point.
    """
    best, best_gap, ray = -1, np.inf, plus(point, eye, -1.0)
    front = back = (NOTHING, 0.0)
    for solid in range(len(solids.part)):
        if solids.part[solid] != part:
            continue
        frame, planes = solids.frames[solid], solids.planes[solid]
        local, along = unit_point(frame, point), _unit_way(frame, ray)
        most, second, facing, first_face, second_face, facing_face = -np.inf, -np.inf, -np.inf, 0, 0, 0
        for face in range(solids.counts[solid, 1]):
            normal = each_over(row(planes, face), row(frame, 4))
            gap = (dot(row(planes, face), local) - 1) / np.sqrt(dot(normal, normal))
            if gap > most:
                most, second, first_face, second_face = gap, most, face, first_face
            elif gap > second:
                second, second_face = gap, face
            if gap > facing and dot(row(planes, face), along) < 0:
                facing, facing_face = gap, face
        gap = np.hypot(most, max(second, 0.0)) if most > 0 else facing
        if gap < best_gap:
            best, best_gap, front = solid, gap, _plane(frame, row(planes, first_face if most > 0 else facing_face))
            edge = _plane(frame, row(planes, second_face))
            back = edge if second > 0 and dot(edge[0], front[0]) < 0.5 else (NOTHING, 0.0)
    return best, front, back
