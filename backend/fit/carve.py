"""The space that each part can take up: inside every mask, behind every seen surface, and not another part's."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..compiling import compiled
from ..footage.glimpse import evenly
from ..geometry.camera import project
from ..geometry.rigid import invert, transform
from ..geometry.vectors import moved, row
from ..solve.estimate import Estimate
from ..solve.outlines import Outlines

COARSE_SIDE = 56  # cells across the first search, which only finds each part's bounds
REACH = 1.9  # object radii from its centre that are searched
CELLS = 250_000  # in a part's bounds, at most
FINEST_CELL = 0.018  # object radii
SPLAT = 0.05  # object radii round a tracked point, in the picture, over which its depth is taken to hold
CLAIM = 0.25  # object radii from its tracked points within which a part has the better right to space
NEAR = 3.0  # cells from a tracked point over which a cell's worth fades
PLAIN_DEPTH = 20.0  # cells on a ray, up to which each counts fully when nothing is tracked there
VETOES = 2  # views in which a cell must be seen empty, since one mask may be wrong


@dataclass(frozen=True)
class Hull:
    cells: np.ndarray  # (n, 3) centres in the rest frame
    size: float
    worth: (
        np.ndarray
    )  # (n,) about one where tracks or masks show that the cell is filled, and nothing where it only may be


@compiled
def _survivors(
    points: np.ndarray, poses: np.ndarray, lenses: np.ndarray, distances: np.ndarray, depths: np.ndarray, slack: float
) -> np.ndarray:
    alive, (height, width) = np.zeros(len(points), np.bool_), distances.shape[1:]
    for index in range(len(points)):
        vetoes = shown = 0
        for step in range(len(poses)):
            view = step * 7919 % len(poses)  # far-apart views first, which veto soonest
            x, y, z = moved(poses[view], row(points, index))
            u, v = x / z * lenses[view, 0] + lenses[view, 2], y / z * lenses[view, 1] + lenses[view, 3]
            if z > 0 and 0 <= u < width and 0 <= v < height:
                shown += 1
                vetoes += distances[view, int(v), int(u)] * z > slack or z < depths[view, int(v), int(u)] - 3 * slack
                if vetoes == VETOES:
                    break
        alive[index] = vetoes < VETOES and 2 * shown > len(poses)
    return alive


def may_be_filled(
    points: np.ndarray, poses: np.ndarray, outlines: Outlines, depths: np.ndarray, slack: float
) -> np.ndarray:
    """Which points, carried by a pose per view, are never seen to be empty. `depths` are from `seen_depths`."""
    return _survivors(
        np.ascontiguousarray(points), np.ascontiguousarray(poses), outlines.lenses, outlines.distances, depths, slack
    )


def seen_depths(outlines: Outlines, in_camera: list[np.ndarray]) -> np.ndarray:
    """Maps of the nearest depth round the points that each view sees; 0 where there are none."""
    maps = np.zeros(outlines.distances.shape, np.float32)
    for depth, lens, points in zip(maps, outlines.lenses, in_camera, strict=True):
        reach = max(1, round(SPLAT * outlines.radius * lens[0]))
        x, y = project(lens, points).astype(int).clip(0, np.array(depth.shape[::-1]) - 1).T
        np.maximum.at(depth, (y, x), 1 / points[:, 2])
        nearness = cv2.dilate(depth, np.ones((2 * reach + 1,) * 2, np.uint8))
        np.divide(1, nearness, out=depth, where=nearness > 0)
    return maps


def carve(
    estimate: Estimate,
    outlines: Outlines,
    depths: np.ndarray,
    points: list[np.ndarray],
    frames: list[np.ndarray],
    centre: np.ndarray,
    radius: float,
) -> list[Hull]:
    """`points` are each part's tracked ones, and `frames` the rotations that its cells are laid out in."""
    poses = estimate.camera_from_parts()[:, np.searchsorted(estimate.frames, outlines.frames)]
    trees = [KDTree(own) for own in points]

    def possible(part: int, places: np.ndarray, size: float) -> np.ndarray:
        return may_be_filled(places, poses[part], outlines, depths, 0.4 * size)

    def distance(part: int, places: np.ndarray) -> np.ndarray:
        """Space far from every point falls to the part nearest the base."""
        return np.minimum(
            trees[part].query(places, distance_upper_bound=CLAIM * radius)[0], CLAIM * radius * (1 + 0.01 * part)
        )

    def owned(part: int, places: np.ndarray, size: float) -> np.ndarray:
        places = places[possible(part, places, size)]
        own = distance(part, places)
        for other in set(range(len(points))) - {part}:
            for view in evenly(poses.shape[1], 5):
                there = transform(invert(poses[other, view]) @ poses[part, view], places)
                lost = possible(other, there, size)
                lost[lost] = distance(other, there[lost]) < own[lost] - size
                places, own = places[~lost], own[~lost]
        return places

    hulls = []
    for part, rotation in enumerate(frames):
        coarse = 2 * REACH * radius / COARSE_SIDE
        rough = owned(
            part,
            _grid(centre @ rotation - REACH * radius, centre @ rotation + REACH * radius, coarse) @ rotation.T,
            1.5 * coarse,
        )
        local = np.vstack([rough, points[part], centre[None][: int(len(rough) + len(points[part]) == 0)]]) @ rotation
        low, high = local.min(0) - coarse, local.max(0) + coarse
        size = max(FINEST_CELL * radius, float(np.cbrt(np.prod(high - low) / CELLS)))
        cells = owned(part, _grid(low, high, size) @ rotation.T, size)
        cells = cells if len(cells) else local @ rotation.T  # a part keeps some shape even where masks deny it
        hulls.append(Hull(cells, size, np.exp(-distance(part, cells) / (NEAR * size))))
    return _with_needs(hulls, poses)


def _with_needs(hulls: list[Hull], poses: np.ndarray) -> list[Hull]:
    """A ray with no tracked point on it must still hit something, so its cells share that worth among them."""
    tracked, needs = np.concatenate([hull.worth for hull in hulls]) > np.exp(-1), []
    for view in evenly(poses.shape[1], 7):
        cells = np.vstack([transform(poses[part, view], hull.cells) for part, hull in enumerate(hulls)])
        rays = (
            (
                (cells[:, :2] / cells[:, 2:]).clip(-2, 2)
                * np.median(cells[:, 2])
                / (1.5 * max(hull.size for hull in hulls))
            )
            .round()
            .astype(int)
        )
        rays = np.ravel_multi_index(tuple((rays - rays.min(0)).T), np.ptp(rays, axis=0) + 1)
        needs.append((np.bincount(rays, tracked) == 0)[rays] / np.bincount(rays)[rays])
    shares = np.split((PLAIN_DEPTH * np.mean(needs, 0)).clip(0, 1), np.cumsum([len(hull.cells) for hull in hulls])[:-1])
    return [replace(hull, worth=hull.worth + share + 0.01) for hull, share in zip(hulls, shares, strict=True)]


def _grid(low: np.ndarray, high: np.ndarray, size: float) -> np.ndarray:
    return low + size * np.indices(np.ceil((high - low) / size).astype(int)).reshape(3, -1).T
