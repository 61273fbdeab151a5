"""What masks say: the solids' outlines meet the mask's edge, cover its inside, and stay out of empty space."""

import numpy as np

from ...compiling import compiled, piece
from ...geometry.vectors import each_times, moved, plus, row, store, times, turned
from .rows import add_row, surface_row
from .unknowns import Moving, Solids

OVERHANG = 0.6  # an outline beyond the mask counts for less than one short of it: masks lose more than they add
EDGE_SAMPLES = 24  # places round a solid's outline at which empty space is looked up, about


@piece
def _outline(
    outline: np.ndarray, flat: np.ndarray, pose: np.ndarray, frame: np.ndarray, corners: np.ndarray, count: int
) -> int:
    """Fill `outline` with the projected convex hull, by gift wrapping, and return its number of corners.

    A row holds x, y, depth, the rest position, and the outward normal and length of the edge to the next corner.
    """
    first = 0
    for corner in range(count):
        rest = plus(row(frame, 3), turned(frame, each_times(row(corners, corner), row(frame, 4))), 1.0)
        x, y, z = moved(pose, rest)
        z = max(z, 0.05 * np.hypot(x, y) + 1e-9)
        store(flat[corner], 0, (x / z, y / z, z))
        store(flat[corner], 3, rest)
        if flat[corner, 0] < flat[first, 0]:
            first = corner
    size, current = 0, first
    while size < count:
        ahead = (current + 1) % count
        for other in range(count):
            ax, ay = flat[ahead, 0] - flat[current, 0], flat[ahead, 1] - flat[current, 1]
            bx, by = flat[other, 0] - flat[current, 0], flat[other, 1] - flat[current, 1]
            side = ax * by - ay * bx
            if side < -1e-14 or (side < 1e-14 and bx * bx + by * by > ax * ax + ay * ay):
                ahead = other
        for i in range(6):
            outline[size, i] = flat[current, i]
        dx, dy = flat[ahead, 0] - flat[current, 0], flat[ahead, 1] - flat[current, 1]
        length = np.sqrt(dx * dx + dy * dy) + 1e-12
        store(outline[size], 6, (dy / length, -dx / length, length))
        size, current = size + 1, ahead
        if current == first:
            break
    for i in range(6):
        outline[size, i] = outline[0, i]
    return size


@piece
def _nearest(
    outlines: np.ndarray, sizes: np.ndarray, x: float, y: float, hint: int
) -> tuple[float, int, int, float, float, float]:
    """Signed distance to the nearest outline, its solid and edge, the share along that, and the way out."""
    best = (np.inf, 0, 0, 0.0, 0.0, 0.0)
    for step in range(len(sizes)):
        solid = (hint + step) % len(sizes)
        beyond, nearest = -np.inf, 0
        for edge in range(sizes[solid]):
            side = (x - outlines[solid, edge, 0]) * outlines[solid, edge, 6] + (
                y - outlines[solid, edge, 1]
            ) * outlines[solid, edge, 7]
            if side > beyond:
                beyond, nearest = side, edge
                if side >= best[0]:
                    break
        if beyond >= best[0]:
            continue
        dx, dy = x - outlines[solid, nearest, 0], y - outlines[solid, nearest, 1]
        out_x, out_y, length = outlines[solid, nearest, 6], outlines[solid, nearest, 7], outlines[solid, nearest, 8]
        along = min(max(dy * out_x - dx * out_y, 0.0), length)
        if beyond > 1e-9:
            dx, dy = dx + along * out_y, dy - along * out_x
            beyond = np.sqrt(dx * dx + dy * dy)
            out_x, out_y = dx / beyond, dy / beyond
        if beyond < best[0]:
            best = (beyond, solid, nearest, along / length, out_x, out_y)
    return best


@piece
def _look_up(distances: np.ndarray, lens: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """The bilinear distance into empty space, and its slope. Nothing is known beyond the map."""
    x, y = x * lens[0] + lens[2] - 0.5, y * lens[1] + lens[3] - 0.5
    if not (0 <= x < distances.shape[1] - 1 and 0 <= y < distances.shape[0] - 1):
        return 0.0, 0.0, 0.0
    left, top = int(x), int(y)
    x, y = x - left, y - top
    a, b, c, d = distances[top, left], distances[top, left + 1], distances[top + 1, left], distances[top + 1, left + 1]
    upper, lower = a + x * (b - a), c + x * (d - c)
    return upper + y * (lower - upper), (b - a + y * (d - c - b + a)) * lens[0], (lower - upper) * lens[1]


@compiled
def outline_terms(
    hessian: np.ndarray,
    gradient: np.ndarray,
    moving: Moving,
    solids: Solids,
    frames: np.ndarray,
    samples: np.ndarray,
    distances: np.ndarray,
    lenses: np.ndarray,
    noise: float,
    weight: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the outlines to the normal equations, if those have a size. The arrays are those of `Outlines`.

    Returns the cost that falls to each solid, and (views, samples) signed distances from the model's outline.
    """
    count, most = len(solids.part), solids.corners.shape[1]
    outlines, sizes, flat = np.empty((count, most + 1, 9)), np.empty(count, np.int64), np.empty((most, 6))
    slopes, columns = np.zeros(moving.columns.shape[2] + 9), np.zeros(moving.columns.shape[2] + 9, np.int64)
    costs, gaps = np.zeros(count), np.zeros(samples.shape[:2])
    # Solid, edge, share along the edge, residual, its slope by the outline's x and y, and weight.
    misfits = np.empty((samples.shape[1] + count * (most + 2 * EDGE_SAMPLES), 7))
    for view, frame in enumerate(frames):
        found, solid = 0, 0
        for each in range(count):
            pose = moving.poses[solids.part[each], frame]
            sizes[each] = _outline(
                outlines[each], flat, pose, solids.frames[each], solids.corners[each], solids.counts[each, 0]
            )
        for sample in range(samples.shape[1]):
            x, y, share, on_edge = (
                samples[view, sample, 0],
                samples[view, sample, 1],
                samples[view, sample, 2],
                samples[view, sample, 3],
            )
            gap, solid, edge, along, out_x, out_y = _nearest(outlines, sizes, x, y, solid)
            gaps[view, sample] = gap
            if share > 0 and (on_edge >= 0 if gap > 0 else on_edge != 0):
                for i, value in enumerate(
                    (
                        float(solid),
                        float(edge),
                        along,
                        gap,
                        -out_x,
                        -out_y,
                        share * (1.0 if gap > 0 else OVERHANG * abs(on_edge)),
                    )
                ):
                    misfits[found, i] = value
                found += 1
        for solid in range(count):
            outline, around = outlines[solid], 0.0
            for edge in range(sizes[solid]):
                around += outline[edge, 8]
            for edge in range(sizes[solid]):
                steps = int(EDGE_SAMPLES * outline[edge, 8] / around) + 1
                for step in range(steps):
                    along = (step + 0.25) / steps
                    x, y = (
                        outline[edge, 0] - along * outline[edge, 8] * outline[edge, 7],
                        outline[edge, 1] + along * outline[edge, 8] * outline[edge, 6],
                    )
                    gap, out_x, out_y = _look_up(distances[view], lenses[view], x, y)
                    if gap > 0:
                        for i, value in enumerate(
                            (float(solid), float(edge), along, gap, out_x, out_y, OVERHANG * outline[edge, 8] / steps)
                        ):
                            misfits[found, i] = value
                        found += 1

        for misfit in range(found):
            solid, edge, along = int(misfits[misfit, 0]), int(misfits[misfit, 1]), misfits[misfit, 2]
            gap, out_x, out_y, share = (
                misfits[misfit, 3],
                misfits[misfit, 4],
                misfits[misfit, 5],
                weight * misfits[misfit, 6],
            )
            softened = np.sqrt(1 + (gap / noise) ** 2)
            costs[solid] += 4 * share * np.log((1 + softened) / 2)
            if not len(gradient):
                continue
            outline, part = outlines[solid], solids.part[solid]
            pose = moving.poses[part, frame]
            along = along * outline[edge, 2] / (along * outline[edge, 2] + (1 - along) * outline[edge + 1, 2])
            rest = plus(
                times((outline[edge, 3], outline[edge, 4], outline[edge, 5]), 1 - along),
                (outline[edge + 1, 3], outline[edge + 1, 4], outline[edge + 1, 5]),
                along,
            )
            point = moved(pose, rest)
            z = 1 / (outline[edge, 2] + along * (outline[edge + 1, 2] - outline[edge, 2]))
            pull = (out_x * z, out_y * z, -(out_x * point[0] + out_y * point[1]) * z * z)
            used = surface_row(slopes, columns, moving, solids, solid, frame, rest, pull)
            add_row(hessian, gradient, slopes, columns, used, gap, 2 * share / (softened * (1 + softened) * noise**2))
    return costs, gaps
