"""A guess at the room: the set's planes, carried on beyond what was filmed, inside a backdrop.

It gives a depth and a rough colour to every pixel that no frame saw, and they stay put as the camera moves.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ..geometry.rigid import frame_about
from ..take.edits import Box
from .charts import SIDE, Chart, Sighted
from .planes import heights, plane_through
from .view import View

ON_PLANE = 0.015  # of a point's distance from the camera
THROUGH = 0.08  # of its way to a plane, that a ray must go on for to have passed it
SAME_PLANE = 3  # times ON_PLANE: points so near a better plane do not support another
ASKEW = 0.2  # radians from level or upright
LEAST_SHARE, LEAST_SLANTING_SHARE = 0.004, 0.1  # of the points; a small slanting plane is a face of some prop
BACKDROP = 1.25  # times the reach of nearly all of the set
ENDLESS = 1e4  # times the distance to the last plane; stands for a ray that meets nothing
WALLS = 6  # of the backdrop, which come last among a guessed room's planes
GRAZED = 0.5  # of a box's half height: with its middle further above a plane, it holds what stands on that plane


@dataclass(frozen=True)
class Room:
    chart_from_world: np.ndarray  # (planes, 3, 4) two coordinates along the plane, and the height above it
    charts: np.ndarray  # (planes, SIDE, SIDE, 4) float32 colour, and how surely the plane is there

    def draw(
        self, view: View, wanted: np.ndarray, boxes: tuple[Box, ...] = (), walls: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Colour and depth, which are zero but at the `wanted` pixels.

        The boxes cut the planes. A removal spares the last `walls` of them, so that its hole shows something, and any
        that it only grazes: the table stays under a mug that is taken away.
        """
        colour, depth = np.zeros((*view.shape, 3), np.float32), np.zeros(view.shape, np.float32)
        cube_from_world = np.reshape([box.cube_from_world for box in boxes], (-1, 4, 4))
        heights = np.einsum("pi,bij->pbj", self.chart_from_world[:, 2], np.linalg.inv(cube_from_world))
        is_spared = heights[..., 3] > GRAZED * np.abs(heights[..., :3]).sum(-1)
        is_spared[len(is_spared) - walls :] = True
        roles = np.where([box.crops for box in boxes], 1, np.where(is_spared, 0, -1))
        frames, cubes = (
            (each @ view.world_from_pixel).astype(np.float32) for each in (self.chart_from_world, cube_from_world)
        )
        _trace(frames, self.charts, cubes, roles, wanted, colour, depth)
        return colour, depth


def guess_room(planes: np.ndarray, seen: Sighted, centre: np.ndarray, up: np.ndarray) -> Room:
    distance = np.linalg.norm(seen.points - seen.eyes, axis=1)
    reach = BACKDROP * max(np.quantile(np.linalg.norm(seen.points - centre, axis=1), 0.98), np.median(distance))
    charts, sides = (
        [(each, each.reach()) for each in _charts(planes, seen, up)],
        frame_about(up, seen.eyes[0] - centre + 1e-6).T,
    )
    for side in (*sides, *-sides):
        ahead = (seen.points - seen.eyes) @ side < 0
        wall = Chart.of(plane_through(centre - reach * side, side), seen, centre, reach, ahead, np.zeros_like(ahead))
        charts.append((wall, np.ones((SIDE, SIDE))))
    return _room(charts)


def sure_planes(planes: np.ndarray, seen: Sighted, up: np.ndarray, only_unseen: bool = False) -> Room | None:
    """The stretches of them that the frames leave no doubt of, or those among these that something always hid."""
    charts = [
        (each, (each.core() & (each.unseen if only_unseen else True)) - 0.5) for each in _charts(planes, seen, up)
    ]
    return _room(charts) if charts else None


def _charts(planes: np.ndarray, seen: Sighted, up: np.ndarray) -> list[Chart]:
    slack, charts = ON_PLANE * np.linalg.norm(seen.points - seen.eyes, axis=1), []
    misses = np.abs(heights(planes, seen.points)) / slack
    kept: list[int] = []
    for number, plane in enumerate(planes):
        share = np.mean((misses[number] < 1) & (misses[kept] > SAME_PLANE).all(0))
        tilt = abs(plane[:3] @ up)
        if share > (LEAST_SHARE if tilt < ASKEW or tilt**2 > 1 - ASKEW**2 else LEAST_SLANTING_SHARE):
            kept.append(number)
    for number in kept:
        # Where two planes meet, a point says nothing of either: a wall crosses the plane of a table that stops short.
        on_it = (misses[number] < 1) & ((misses[kept] < 1).sum(0) == 1)
        if on_it.any():
            above, eye_above = (heights(planes[number], each) for each in (seen.points, seen.eyes))
            middle = np.median(seen.points[on_it], axis=0)
            unit = np.quantile(np.linalg.norm(seen.points[on_it] - middle, axis=1), 0.7) + 1e-9
            passed = (above < -np.maximum(slack, THROUGH * eye_above)) & (eye_above > 0)
            charts.append(Chart.of(planes[number], seen, middle, unit, on_it, passed))
    return [each for each in charts if each.is_a_surface]


def _room(charts: list[tuple[Chart, np.ndarray]]) -> Room:
    maps = np.array([np.dstack([chart.colour, there]) for chart, there in charts], np.float32)
    return Room(np.array([chart.chart_from_world for chart, _ in charts]), maps)


@njit(cache=True, nogil=True, fastmath=True)
def _trace(
    frames: np.ndarray,
    charts: np.ndarray,
    cubes: np.ndarray,
    roles: np.ndarray,
    wanted: np.ndarray,
    colour: np.ndarray,
    depth: np.ndarray,
) -> None:
    one, half = np.float32(1), np.float32(0.5)
    for row in range(wanted.shape[0]):
        for column in range(wanted.shape[1]):
            if not wanted[row, column]:
                continue
            x, y, nearest = np.float32(column), np.float32(row), np.float32(ENDLESS) * abs(frames[-1, 2, 3]) + one
            for plane in range(len(frames)):
                frame = frames[plane]
                sinking = -(frame[2, 0] * x + frame[2, 1] * y + frame[2, 2])
                if not 0 < frame[2, 3] < sinking * nearest:
                    continue
                along = frame[2, 3] / sinking
                if len(cubes) and _is_cut(cubes, roles[plane], x * along, y * along, along):
                    continue
                u = (frame[0, 0] * x + frame[0, 1] * y + frame[0, 2]) * along + frame[0, 3]
                v = (frame[1, 0] * x + frame[1, 1] * y + frame[1, 2]) * along + frame[1, 3]
                u, v = (one + u / (one + abs(u))) * half * SIDE - half, (one + v / (one + abs(v))) * half * SIDE - half
                left, top = min(max(int(u), 0), SIDE - 2), min(max(int(v), 0), SIDE - 2)
                if _between(charts[plane], top, left, 3, u - left, v - top) > 0:
                    nearest = along
                    for channel in range(3):
                        colour[row, column, channel] = _between(charts[plane], top, left, channel, u - left, v - top)
            depth[row, column] = nearest


@njit(inline="always")
def _is_cut(cubes: np.ndarray, roles: np.ndarray, x: float, y: float, z: float) -> bool:
    """As `Edits.kept` has it, for boxes whose role is 1 to crop, -1 to remove and 0 to do nothing."""
    is_cropped, is_in_a_crop = False, False
    for box in range(len(cubes)):
        is_inside = True
        for axis in range(3):
            row = cubes[box, axis]
            is_inside &= abs(row[0] * x + row[1] * y + row[2] * z + row[3]) <= 1
        if is_inside and roles[box] < 0:
            return True
        is_cropped |= roles[box] > 0
        is_in_a_crop |= is_inside and roles[box] > 0
    return is_cropped and not is_in_a_crop


@njit(inline="always")
def _between(chart: np.ndarray, top: int, left: int, channel: int, across: float, down: float) -> float:
    upper = chart[top, left, channel] * (1 - across) + chart[top, left + 1, channel] * across
    lower = chart[top + 1, left, channel] * (1 - across) + chart[top + 1, left + 1, channel] * across
    return upper + (lower - upper) * down
