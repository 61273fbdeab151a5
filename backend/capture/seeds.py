"""Where the first splats go: on the hull that the photos' outlines leave, or at the depths of matched features."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from ..errors import KinerigError
from ..footage.glimpse import border, evenly, grow
from ..geometry.rigid import transform
from ..layers.view import View
from .landmarks import find_landmarks, nearest_points, sight_lines
from .photos import CLEAR, Photo

KEYS = 60  # photos that are looked at, at most
VOXELS = 96  # along each side of the cube that the hull is carved from
HULL_SIDE = 200  # pixels across the outlines that carve it
IN_VIEW = 0.3  # share of the photos that must have a place in view, for it to be part of the hull
OVERFLOWING = 0.2  # share of a photo's border that its outline may cover
CELLS = 56  # along a photo's longer side, each of which gets a seed unless it has one already
FEWEST_LANDMARKS = 20  # in all; fewer may be chance matches
NEIGHBOURS = 3  # landmarks, whose median depth a cell takes
SAME_SURFACE = 0.2  # of the depth, within which an earlier seed serves a cell
WIDTH = 0.6  # a seed's standard deviation, in distances to its neighbours


@dataclass(frozen=True)
class Seeds:
    centre: np.ndarray  # (n, 3)
    width: np.ndarray  # (n,) standard deviation
    colour: np.ndarray  # (n, 3)
    has_depth: bool = True  # False if nothing told how far away they are
    is_hull: bool = False  # whether they enclose all that there is
    landmarks: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # the points that their depths rest on
    seen_in: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the photo of each


def find_seeds(photos: list[Photo], is_cut_out: bool) -> Seeds:
    chosen = evenly(len(photos), KEYS)
    keys = [photos[index] for index in chosen]
    hull = _on_hull([photo.within(HULL_SIDE) for photo in keys]) if is_cut_out else None
    seeds = hull or _on_landmarks(keys)
    if not len(seeds.centre):
        raise KinerigError("The pictures are transparent all over, so there is nothing to capture.")
    return replace(seeds, seen_in=chosen[seeds.seen_in])


def usual_distance(seeds: Seeds, views: list[View]) -> float:
    """From a piece of the set to the camera nearest to it."""
    return float(np.median(KDTree([view.eye for view in views]).query(seeds.centre)[0]))


def pixel_width(seeds: Seeds, views: list[View]) -> float:
    """In the world, at that distance."""
    return usual_distance(seeds, views) / float(np.median([view.lens[0] for view in views]))


def _on_hull(photos: list[Photo]) -> Seeds | None:
    """None where the outlines enclose nothing, as when the cameras are all on one side, or only the sky is cut out."""
    photos = [photo for photo in photos if (photo.pixels[..., 3] >= CLEAR).any()]
    if len(photos) < 2:
        return None
    outlines = [grow(photo.pixels[..., 3] >= CLEAR, 1) for photo in photos]
    if np.median([border(outline).mean() for outline in outlines]) > OVERFLOWING:
        return None
    rays = [sight_lines(photo.view, np.argwhere(each)[:, ::-1]) for photo, each in zip(photos, outlines, strict=True)]
    eyes, middles = np.array([photo.view.eye for photo in photos]), np.array([each.mean(0) for each in rays])
    centre, parallax = (each[0] for each in nearest_points(eyes[None], middles[None]))
    radius = max(
        np.linalg.norm(np.cross(each, centre - eye), axis=1).max() for each, eye in zip(rays, eyes, strict=True)
    )
    if parallax < radius / np.linalg.norm(eyes - centre, axis=1).mean():
        return None
    steps = np.linspace(-radius, radius, VOXELS)
    grid = (centre + np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), -1)).astype(np.float32).reshape(-1, 3)
    left, views = np.arange(len(grid)), np.zeros(len(grid), int)
    for photo, outline in zip(photos, outlines, strict=True):
        shown, rows, columns, _ = pixels_of(photo.view, grid[left])
        views[left[shown]] += 1
        left = left[~shown | outline[rows, columns]]
    solid = np.zeros((VOXELS,) * 3, bool)
    solid.flat[left[views[left] >= IN_VIEW * len(photos)]] = True
    points = grid[(solid & ~binary_erosion(solid)).ravel()]
    if not len(points):
        return None
    colour = np.median([photo.pixels[each, :3].mean(0) for photo, each in zip(photos, outlines, strict=True)], 0) / 255
    return Seeds(
        points, np.full(len(points), WIDTH * (steps[1] - steps[0])), np.tile(colour, (len(points), 1)), is_hull=True
    )


def _on_landmarks(photos: list[Photo]) -> Seeds:
    landmarks = find_landmarks(photos)
    depths = [transform(photo.view.camera_from_world, own)[:, 2] for photo, own in zip(photos, landmarks, strict=True)]
    # Without parallax any depth serves, so long as it is far beyond the cameras' own movement.
    spread = float(np.linalg.norm(np.ptp([photo.view.eye for photo in photos], axis=0)))
    has_depth = sum(map(len, depths)) >= FEWEST_LANDMARKS
    usual = np.median(np.concatenate(depths)) if has_depth else max(10 * spread, 1)
    centres, widths, colours = np.zeros((0, 3)), [], []
    for index in np.argsort([-len(own) for own in landmarks], kind="stable"):
        small = photos[index].within(CELLS)
        view, depth = small.view, np.full(small.view.shape, usual, np.float32)
        if has_depth and len(landmarks[index]) >= NEIGHBOURS:
            _, rows, columns, _ = pixels_of(view, landmarks[index])
            cells = np.indices(view.shape).transpose(1, 2, 0)
            nearest = KDTree(np.column_stack([rows, columns])).query(cells, NEIGHBOURS)[1]
            depth = cv2.medianBlur(np.median(depths[index][nearest], -1).astype(np.float32), 3)
        shown, rows, columns, away = pixels_of(view, centres)
        served = shown & (np.abs(away / depth[rows, columns] - 1) < SAME_SURFACE)
        wanted = small.pixels[..., 3] >= CLEAR
        wanted[rows[served], columns[served]] = False
        centres = np.vstack([centres, view.points(depth)[wanted]])
        widths.append(WIDTH * depth[wanted] / view.lens[0])
        colours.append(small.pixels[wanted, :3] / 255)
    seen_in = np.repeat(np.arange(len(photos)), [len(own) for own in landmarks])
    return Seeds(
        centres, np.concatenate(widths), np.concatenate(colours), has_depth, False, np.vstack(landmarks), seen_in
    )


def pixels_of(view: View, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For (n, 3) points: whether each is in view, the row and the column nearest to it, and its depth."""
    matrix = view.pixel_from_world[:3].astype(points.dtype)
    across, down, depth = matrix[:, :3] @ points.T + matrix[:, 3:]
    x, y = (np.rint(each / np.maximum(depth, 1e-9)) for each in (across, down))
    columns, rows = x.clip(0, view.size[0] - 1), y.clip(0, view.size[1] - 1)
    return (depth > 0) & (columns == x) & (rows == y), rows.astype(int), columns.astype(int), depth
