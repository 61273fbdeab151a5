"""The shadows that the rig casts on the set."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..geometry.rigid import invert, pose
from ..raster.triangles import rasterise
from ..take.soft import SoftTake
from .filmed import Filmed
from .layer import blend, ramp
from .planes import axes_about
from .view import View

FAR = 200  # radii of the object: the lamp is so far off that its rays are parallel
LEAST_BLUR = 0.6  # cells of the shadow map
CONTACT = (0.14, 0.1)  # radii from the object, between which its contact shadow sets in
LONGEST = 2.5  # radii from the object, at which a shadow stops growing softer
SOFT_SPREAD, SOFT_SHADOW = 0.2, 0.6  # of the lamp overhead


@dataclass(frozen=True)
class Lamp:
    towards: np.ndarray  # (3,) unit length
    spread: float  # radians: the standard deviation of the directions that its light comes from
    shadow: np.ndarray  # (3,) what is left of each sRGB channel in its full shadow


def overhead(up: np.ndarray) -> Lamp:
    """It stands in where the footage shows no lamp."""
    return Lamp(up, SOFT_SPREAD, np.full(3, SOFT_SHADOW))


class ShadowMap:
    """The rig as a lamp sees it."""

    def __init__(self, corners: np.ndarray, towards: np.ndarray, spread: float, side: int) -> None:
        low, high = corners.min((0, 1)), corners.max((0, 1))
        self.radius = max(float(np.linalg.norm(high - low)) / 2, 1e-9)
        turn = axes_about(-towards)[:, [1, 2, 0]]
        camera_from_world = invert(pose(turn, (low + high) / 2 + FAR * self.radius * towards))
        cells_per_radius = side / 2 / (1 + 2 * spread * LONGEST)
        lens = np.array([FAR * cells_per_radius] * 2 + [side / 2] * 2)
        self.view = View(camera_from_world, lens, (side, side))
        depth = rasterise(cv2.transform(corners, camera_from_world[:3]), lens, (side, side)).depth
        cover, widest = (depth > 0).astype(np.float32), spread * LONGEST * cells_per_radius
        blurs = [LEAST_BLUR] if widest < LEAST_BLUR else [LEAST_BLUR, widest / 3 + LEAST_BLUR, widest]
        self.covers = [_blurred(cover, blur) for blur in blurs]
        self.front = _blurred(cover * (depth - FAR * self.radius), blurs[-1]) / (self.covers[-1] + 1e-6)

    def darkness(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1, at a map of points."""
        landing = self.view.land(points)
        behind = (landing.depth - FAR * self.radius - landing.read(self.front)) / np.float32(self.radius)
        dark, *softer = (landing.read(cover) for cover in self.covers)
        for cover, ends in zip(softer, ((0, LONGEST / 3), (LONGEST / 3, LONGEST)), strict=False):
            dark = blend(dark, cover, ramp(behind, *ends))
        return dark * ramp(behind, -0.3, -0.1)


def shading(lamps: tuple[Lamp, ...], corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) what the shadows of (triangles, 3, 3) corners leave of the colour at a map of points."""
    shade = np.ones(points.shape, np.float32)
    for lamp in lamps if len(corners) else ():
        side = 512 if lamp.spread < 0.02 else 192
        dark = ShadowMap(corners, lamp.towards, lamp.spread, side).darkness(points)
        shade *= cv2.transform(dark, np.column_stack([lamp.shadow - 1, np.ones(3)]))
    return shade


def contact(filmed: Filmed, frame: int, points: np.ndarray) -> np.ndarray:
    """From 0 to 1, where the object stood so close that the set has its contact shadow and a tinge of its colour."""
    if isinstance(filmed.take, SoftTake):
        away = KDTree(filmed.vertices(frame)).query(points, distance_upper_bound=CONTACT[0] * filmed.radius)[0]
        return ramp(away.astype(np.float32) / filmed.radius, *CONTACT)
    solids, nearest = filmed.take.primitives, np.full(points.shape[:2], np.inf, np.float32)
    world_from_solid = filmed.poses[solids.part, frame] @ pose(solids.rotation, solids.centre)
    for solid_from_world, half_size in zip(invert(world_from_solid), solids.half_size.tolist(), strict=True):
        local = cv2.split(cv2.transform(points, solid_from_world[:3]))
        x, y, z = (np.maximum(np.abs(each) - half, 0) for each, half in zip(local, half_size, strict=True))
        np.minimum(nearest, cv2.magnitude(cv2.magnitude(x, y), z), out=nearest)
    return ramp(nearest / filmed.radius, *CONTACT)


def _blurred(picture: np.ndarray, blur: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)
