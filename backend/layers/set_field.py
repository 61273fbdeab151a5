"""The set of a rig or a soft subject as a radiance field. Its trained splats say where it is, and how deep."""

from collections.abc import Callable

import numpy as np

from ..field.lessons import Lesson
from ..field.space import grown, open_space
from ..field.still import train_set_field
from ..raster.splats import Splats
from ..take.field import FieldSet
from .training import THIN, Target, draw_splats

MOVING_STEPS, STILL_STEPS, FEWEST_STEPS = 1500, 600, 150
PIXELS_PER_STEP = 2000  # small pictures need fewer steps
FINELY_HELD = 0.6  # of the cameras' distance from the subject: the radius within which space is not squeezed


def train_scenery_field(
    splats: Splats,
    targets: list[Target],
    centre: np.ndarray,
    has_parallax: bool,
    near: float,
    report: Callable[[float], None],
) -> FieldSet:
    distance = float(np.median([np.linalg.norm(target.view.eye - centre) for target in targets]))
    space = open_space(centre, FINELY_HELD * distance, True, distance / targets[0].view.lens[0], splats.means.device)
    lessons, surface = [], space.holding(space.local(splats.means.detach().cpu().numpy()))
    for target in targets:
        depth, alpha = (each.detach().cpu().numpy() for each in draw_splats(splats, target.view, near)[1:])
        known, depth = (target.weight > 0) & (alpha > THIN), depth / np.maximum(alpha, THIN)
        pixels = (255 * np.dstack([target.colour.clip(0, 1), np.ones_like(alpha)])).round().astype(np.uint8)
        lessons.append(Lesson(target.view, pixels, known, depth * known))
    space.occupied.copy_(grown(surface))
    enough = max(sum(target.weight.size for target in targets) // PIXELS_PER_STEP, FEWEST_STEPS)
    steps = min(MOVING_STEPS if has_parallax else STILL_STEPS, enough)
    return train_set_field(lessons, space, near, False, steps, report)
