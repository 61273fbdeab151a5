"""What tracks say: each is one point, fixed to a part and, once the part has a shape, lying on its front surface.

The points are no unknowns of the outer problem. Each is solved afresh for the current poses, and eliminated from the
normal equations by its Schur complement (variable projection).
"""

from typing import NamedTuple

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import (
    Vector,
    column,
    cross,
    dot,
    moved,
    plus,
    row,
    times,
    turned,
    turned_back,
)
from .rows import add_row, motion_row, solid_row
from .surfaces import Plane, cast, nearest_faces
from .unknowns import NOTHING, Moving, Solids

Symmetric = tuple[float, float, float, float, float, float]  # xx, xy, xz, yy, yz, zz


class Scales(NamedTuple):
    blur: float  # factor on every sighting's noise
    depth_pull: float  # residual, in noises, of a point at half the expected depth
    depth_range: float  # a point is at most this factor nearer or further than expected
    surface_noise: float  # world units
    surface_weight: float  # per track; 0 leaves the solids out
    measured: bool = (
        False  # whether a track's sightings alone place its point; else it lies where its ray meets the part
    )


@piece
def _anchor(seen: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """A track's middle sighting, and how many it has."""
    count = passed = 0
    for frame in range(start, stop):
        count += seen[frame, 4] > 0
    for frame in range(start, stop):
        passed += seen[frame, 4] > 0
        if 2 * passed > count:
            return frame, count
    return start, count


@piece
def _with_row(matrix: Symmetric, a: Vector, weight: float) -> Symmetric:
    x, y, z = times(a, weight)
    xx, xy, xz, yy, yz, zz = matrix
    return xx + x * a[0], xy + x * a[1], xz + x * a[2], yy + y * a[1], yz + y * a[2], zz + z * a[2]


@piece
def _solved(matrix: Symmetric, target: Vector) -> Vector:
    xx, xy, xz, yy, yz, zz = matrix
    a, b, c = (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)
    return times(
        (dot(cross(b, c), target), dot(cross(c, a), target), dot(cross(a, b), target)),
        1 / (dot(cross(a, b), c) + 1e-300),
    )


@piece
def _locate(
    poses: np.ndarray,
    seen: np.ndarray,
    start: int,
    stop: int,
    middle: int,
    per_sighting: float,
    zoom: float,
    expected: float,
    guess: float,
    front: Plane,
    back: Plane,
    weight: float,
    scales: Scales,
) -> tuple[Vector, float, float]:
    """A track's point, its mean squared error in noises, and its squared distance from the surface in noises.

    Gauss-Newton on the place and inverse depth in the middle sighting, in which projection is nearly linear.
    """
    anchor = poses[middle]
    eye = times(turned_back(anchor, column(anchor, 3)), -1.0)
    place = (seen[middle, 0] / zoom, seen[middle, 1] / zoom, guess)
    pull = scales.depth_pull * scales.blur / expected
    point, error, distance = NOTHING, 0.0, 0.0
    for attempt in range(4):
        nearness = min(max(place[2], expected / scales.depth_range), expected * scales.depth_range)
        ray = turned_back(anchor, (place[0], place[1], 1.0))
        scaled, point = plus(ray, eye, nearness), plus(eye, ray, 1 / nearness)
        normal: Symmetric = (0.0, 0.0, 0.0, 0.0, 0.0, pull**2)
        slope, error = (0.0, 0.0, pull**2 * (nearness - expected)), (pull * (nearness - expected)) ** 2
        for frame in range(start, stop):
            if seen[frame, 4] == 0:
                continue
            pose = poses[frame]
            x, y, z = plus(turned(pose, scaled), column(pose, 3), nearness)
            z = 1 / max(z, 1e-3)
            d0, d1, d2 = turned(pose, row(anchor, 0)), turned(pose, row(anchor, 1)), moved(pose, eye)
            deeper = (d0[2], d1[2], d2[2])
            across = times(plus((d0[0], d1[0], d2[0]), deeper, -x * z), zoom * z)
            down = times(plus((d0[1], d1[1], d2[1]), deeper, -y * z), zoom * z)
            off_x, off_y = zoom * x * z - seen[frame, 0], zoom * y * z - seen[frame, 1]
            across, off_x = (
                plus(times(across, seen[frame, 4]), down, seen[frame, 5]),
                off_x * seen[frame, 4] + off_y * seen[frame, 5],
            )
            down, off_y = times(down, seen[frame, 6]), off_y * seen[frame, 6]
            normal = _with_row(_with_row(normal, across, 1.0), down, 1.0)
            slope, error = plus(plus(slope, across, off_x), down, off_y), error + off_x**2 + off_y**2
            if seen[frame, 3] > 0:
                nearer = times(plus((0.0, 0.0, 1.0), deeper, -nearness * z), seen[frame, 3] * z)
                off = seen[frame, 3] * (nearness * z - seen[frame, 2])
                normal, slope, error = _with_row(normal, nearer, 1.0), plus(slope, nearer, off), error + off**2
        error *= per_sighting
        gaps = dot(front[0], point) - front[1], dot(back[0], point) - back[1]
        distance = (gaps[0] ** 2 + gaps[1] ** 2) / scales.surface_noise**2
        if attempt == 3:
            break
        balance = scales.surface_weight / ((1 + distance) * scales.surface_noise**2)
        balance *= (1 + (error if attempt else 0.0)) / (weight * per_sighting)
        for side, plane in enumerate((front, back)):
            facing = (dot(plane[0], row(anchor, 0)), dot(plane[0], row(anchor, 1)), -dot(plane[0], ray) / nearness)
            facing = times(facing, 1 / nearness)
            normal, slope = _with_row(normal, facing, balance), plus(slope, facing, balance * gaps[side])
        step = _solved(normal, slope)
        if attempt and dot(step, slope) * per_sighting < 1e-5 * (1 + error):
            break
        place = plus((place[0], place[1], nearness), step, -1.0)
    return point, error, distance


@piece
def _eliminate(
    hessian: np.ndarray, gradient: np.ndarray, links: np.ndarray, own: np.ndarray, spans: np.ndarray
) -> None:
    """Take one point out of the upper triangle, and clear its `links` to the columns in the two `spans`."""
    for i in range(3):  # Gaussian elimination, a coordinate at a time
        pivot = 1 / np.sqrt(max(own[i, i], 0.0) + 1e-9 * (own[0, 0] + own[1, 1] + own[2, 2]) + 1e-30)
        own[i, 3] *= pivot
        for later in range(i + 1, 3):
            own[i, later] *= pivot
        for later in range(i + 1, 3):
            for other in range(later, 4):
                own[later, other] -= own[i, later] * own[i, other]
        for span in range(2):
            for at in range(spans[span, 0], spans[span, 1]):
                links[i, at] *= pivot
                for later in range(i + 1, 3):
                    links[later, at] -= own[i, later] * links[i, at]
    for span in range(2):
        for at in range(spans[span, 0], spans[span, 1]):
            a, b, c = column(links, at)
            if a == 0 and b == 0 and c == 0:
                continue
            gradient[at] -= dot((a, b, c), column(own, 3))
            for ahead in range(span, 2):
                for other in range(np.uint64(max(at, spans[ahead, 0])), np.uint64(spans[ahead, 1])):
                    hessian[at, other] -= a * links[0, other] + b * links[1, other] + c * links[2, other]
            links[0, at] = links[1, at] = links[2, at] = 0.0


@piece
def _link(
    links: np.ndarray,
    own: np.ndarray,
    spans: np.ndarray,
    shared: int,
    slopes: np.ndarray,
    columns: np.ndarray,
    count: int,
    by_point: Vector,
    residual: float,
    weight: float,
) -> None:
    """Add a row's terms that involve the point. Columns from `shared` on belong to no one frame."""
    for i in range(3):
        weighted = weight * by_point[i]
        own[i, 3] += weighted * residual
        for j in range(3):
            own[i, j] += weighted * by_point[j]
        for slot in range(count):
            links[i, np.uint64(columns[slot])] += weighted * slopes[slot]
    for slot in range(count):
        span = 1 if columns[slot] >= shared else 0
        spans[span, 0], spans[span, 1] = min(spans[span, 0], columns[slot]), max(spans[span, 1], columns[slot] + 1)


@compiled
def track_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    shared: int,
    moving: Moving,
    solids: Solids,
    zoom: float,
    zoom_column: int,
    seen: np.ndarray,
    runs: np.ndarray,
    parts: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    scales: Scales,
) -> np.ndarray:
    """Add the tracks to the normal equations, if those have a size. A track of part -1 goes to whichever suits it.

    Returns a row per track: cost, mean squared error, squared distance from the surface, part, solid, and the point.
    """
    results = np.zeros((len(seen), 8))
    most = moving.columns.shape[2] + 9
    slopes, columns = np.zeros(most), np.zeros(most, np.int64)
    links, own, spans = np.zeros((3, len(gradient))), np.zeros((3, 4)), np.zeros((2, 2), np.int64)
    for track in range(len(seen)):
        start, stop, sightings = runs[track, 0], runs[track, 1], seen[track]
        middle, sighted = _anchor(sightings, start, stop)
        if not sighted:
            continue
        per_sighting = 1 / (max(sighted - 1.5, 0.5) * scales.blur**2)
        cost, error, distance, part, solid, point = np.inf, 0.0, 0.0, 0, -1, NOTHING
        front = back = (NOTHING, 0.0)
        for tried in range(len(moving.poses)):
            if parts[track] >= 0 and parts[track] != tried:
                continue
            anchor = moving.poses[tried, middle]
            hit, guess, near, far = -1, expected[middle], (NOTHING, 0.0), (NOTHING, 0.0)
            eye = times(turned_back(anchor, column(anchor, 3)), -1.0)
            if scales.surface_weight > 0 and scales.measured:
                alone = _locate(
                    moving.poses[tried],
                    sightings,
                    start,
                    stop,
                    middle,
                    per_sighting,
                    zoom,
                    guess,
                    guess,
                    near,
                    far,
                    weights[track],
                    scales,
                )[0]
                guess = 1 / moved(anchor, alone)[2]
                hit, near, far = nearest_faces(solids, tried, eye, alone)
            elif scales.surface_weight > 0:
                ray = turned_back(anchor, (sightings[middle, 0] / zoom, sightings[middle, 1] / zoom, 1.0))
                hit, depth, near, far = cast(solids, tried, eye, ray)
                guess = 1 / depth if hit >= 0 and depth > 0 else guess
            found = _locate(
                moving.poses[tried],
                sightings,
                start,
                stop,
                middle,
                per_sighting,
                zoom,
                expected[middle],
                guess,
                near,
                far,
                weights[track],
                scales,
            )
            total = weights[track] * np.log1p(found[1]) + scales.surface_weight * np.log1p(found[2])
            if total < cost:
                cost, part, solid, front, back = total, tried, hit, near, far
                point, error, distance = found
        for i, value in enumerate((cost, error, distance, float(part), float(solid), point[0], point[1], point[2])):
            results[track, i] = value
        if not len(gradient) or cost == np.inf:
            continue

        own[:] = 0.0
        spans[:, 0], spans[:, 1] = len(gradient), 0
        weight = weights[track] * per_sighting / (1 + error)
        for frame in range(start, stop):
            if sightings[frame, 4] == 0:
                continue
            pose, twists, count = moving.poses[part, frame], moving.twists[part, frame], moving.counts[part, frame]
            for slot in range(count):
                columns[slot] = moving.columns[part, frame, slot]
            columns[count] = zoom_column
            used = count + (zoom_column >= 0)
            in_camera = moved(pose, point)
            z = 1 / max(in_camera[2], 1e-3 / expected[middle])
            for axis in range(4):
                if axis < 2:
                    by_x, by_y = sightings[frame, 4] * (axis == 0), sightings[frame, 5 + axis]
                    slopes[count] = zoom * z * (by_x * in_camera[0] + by_y * in_camera[1])
                    residual = slopes[count] - by_x * sightings[frame, 0] - by_y * sightings[frame, 1]
                    pull = (zoom * z * by_x, zoom * z * by_y, -slopes[count] * z)
                else:  # the given depth, then the pull towards the expected one
                    prior = scales.depth_pull * scales.blur / expected[middle] * (frame == middle)
                    strength = sightings[frame, 3] if axis == 2 else prior
                    if strength == 0:
                        continue
                    residual = strength * (z - (sightings[frame, 2] if axis == 2 else expected[middle]))
                    pull, slopes[count] = (0.0, 0.0, -strength * z * z), 0.0
                motion_row(slopes, twists, count, in_camera, pull)
                add_row(hessian, gradient, slopes, columns, used, residual, weight)
                _link(links, own, spans, shared, slopes, columns, used, turned_back(pose, pull), residual, weight)
        if solid >= 0:
            weight = scales.surface_weight / ((1 + distance) * scales.surface_noise**2)
            used = 9 * (solids.columns[solid] >= 0)
            for slot in range(used):
                columns[slot] = solids.columns[solid] + slot
            for normal, offset in (front, back):
                gap = dot(normal, point) - offset
                foot = plus(point, normal, -gap)
                solid_row(slopes, 0, solids.frames[solid], solids.turns[solid], foot, times(normal, -1.0))
                add_row(hessian, gradient, slopes, columns, used, gap, weight)
                _link(links, own, spans, shared, slopes, columns, used, normal, gap, weight)
        _eliminate(hessian, gradient, links, own, spans)
    return results
