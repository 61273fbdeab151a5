"""What a user has said about where a joint's axis lies, as rows of the least-squares problem."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..geometry.rigid import rotate, transform, unit
from .terms.unknowns import Moving

Row = tuple[float, np.ndarray, np.ndarray]  # a residual, columns of unknowns (-1 if fixed) and its slopes by them


@dataclass(frozen=True)
class LinePin:
    """The hinge meets both rays, which leave the camera at `frame`."""

    joint: int
    frame: int
    rays: np.ndarray  # (2, 3) in the world
    world_from_camera: np.ndarray  # (frames of the clip, 4, 4)

    def rows(
        self, frames: np.ndarray, moving: Moving, parent: int, line: np.ndarray, columns: np.ndarray, radius: float
    ) -> Iterator[Row]:
        """`line` and `columns` are the joint's axis and origin and their columns. The nearest of `frames` stands in."""
        nearest = int(np.abs(frames - self.frame).argmin())
        camera, pose = self.world_from_camera[frames[nearest]], moving.poses[parent, nearest]
        eye = (self.world_from_camera[self.frame, :3, 3] - camera[:3, 3]) @ camera[:3, :3]
        axis, origin, count = rotate(pose, line[:3]), transform(pose, line[3:]), moving.counts[parent, nearest]
        for ray in self.rays @ camera[:3, :3]:
            normal = unit(np.cross(axis, ray) + 1e-9)
            along = np.linalg.lstsq(np.stack([axis, -ray], 1), eye - origin, rcond=1e-3)[0][0]
            pull = normal / radius
            by_parent = moving.twists[parent, nearest, :count] @ np.append(np.cross(origin + along * axis, pull), pull)
            slopes = np.concatenate([along * pull @ pose[:, :3], pull @ pose[:, :3], by_parent])
            yield float(pull @ (origin - eye)), np.append(columns, moving.columns[parent, nearest, :count]), slopes


@dataclass(frozen=True)
class FlipPin:
    """At `frame`, the axis lies clearly closer to `towards` than to `away`, both in the world."""

    joint: int
    frame: int
    towards: np.ndarray
    away: np.ndarray
    world_from_camera: np.ndarray

    def rows(
        self, frames: np.ndarray, moving: Moving, parent: int, line: np.ndarray, columns: np.ndarray, radius: float
    ) -> Iterator[Row]:
        nearest = int(np.abs(frames - self.frame).argmin())
        pose, count = moving.poses[parent, nearest], moving.counts[parent, nearest]
        towards, away = np.array([self.towards, self.away]) @ self.world_from_camera[frames[nearest], :3, :3]
        axis = unit(rotate(pose, line[:3]))
        lean = np.sign(axis @ away) * away - np.sign(axis @ towards) * towards
        if (shortfall := axis @ lean + (1 - abs(towards @ away)) / 2) > 0:
            by_axis = (lean - axis * (axis @ lean)) @ pose[:, :3] / np.linalg.norm(line[:3])
            by_parent = moving.twists[parent, nearest, :count, :3] @ np.cross(axis, lean)
            yield (
                float(shortfall),
                np.append(columns[:3], moving.columns[parent, nearest, :count]),
                np.append(by_axis, by_parent),
            )


Pin = LinePin | FlipPin
