"""A capture as a radiance field: where it may be, and what the photos and their landmarks teach it."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.ndimage import binary_fill_holes

from ..device import best_device
from ..field.lessons import Lesson
from ..field.space import grown, open_space
from ..field.still import train_set_field
from ..quality import Effort
from ..take.field import FieldSet
from .photos import Photo
from .seeds import Seeds, pixel_width, pixels_of, usual_distance
from .training import NEAR

ROOM = 1.08  # the cube round a hull, in the hull's longest sides
HULL_MARGIN = 0.04  # of that cube's radius, for the hull's own voxels and for the blur of wide cones
FINELY_HELD = 0.5  # of the distance to the set: the least radius within which space is not squeezed


def train_field(
    photos: list[Photo],
    seeds: Seeds,
    centre: np.ndarray,
    is_cut_out: bool,
    effort: Effort,
    report: Callable[[float], None],
) -> FieldSet:
    views, device = [photo.view for photo in photos], best_device()
    distance, pixel = usual_distance(seeds, views), pixel_width(seeds, views)
    if seeds.is_hull:
        low, high = seeds.centre.min(0) - seeds.width[0], seeds.centre.max(0) + seeds.width[0]
        space = open_space((low + high) / 2, ROOM * float((high - low).max()) / 2, False, pixel, device)
        shell = grown(space.holding(space.local(seeds.centre)), int(np.ceil(HULL_MARGIN * space.side / 2)))
        space.occupied[0] = torch.as_tensor(binary_fill_holes(shell[0].cpu().numpy()))
    else:
        radius = max(FINELY_HELD * distance, float(np.median(np.linalg.norm(seeds.centre - centre, axis=1))))
        space = open_space(centre, radius, True, pixel, device)
    lessons = [
        Lesson(photo.view, photo.pixels, depth=_depth(photo, seeds, index), labels=photo.labels)
        for index, photo in enumerate(photos)
    ]
    return train_set_field(lessons, space, NEAR * distance, is_cut_out, effort.count_steps(len(photos)), report)


def _depth(photo: Photo, seeds: Seeds, index: int) -> np.ndarray | None:
    if not (seeds.seen_in == index).any():
        return None
    shown, rows, columns, away = pixels_of(photo.view, seeds.landmarks[seeds.seen_in == index])
    depth = np.zeros(photo.view.shape, np.float32)
    depth[rows[shown], columns[shown]] = away[shown]
    return depth
