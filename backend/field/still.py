"""Training the field of a set, in which nothing moves, while its empty cells are found."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..models.field import RadianceField
from ..raster.marching import thickness
from ..take.edits import LABELS
from ..take.field import FieldSet
from .lessons import Lesson
from .space import Space, grown
from .tracing import FOG
from .training import Pupil, glance_for, levels_for

FIRST_SWEEP, SWEEPS = 100, 24  # the step at which empty cells are first looked for, and how often, at most
EMPTY = 0.015  # the optical thickness of a coarse step, under which a cell is empty
MEMORY = 0.5  # of a cell's thickness from one sweep to the next, since a sweep tries only one place in it
SETTLED, SHOWN = 0.5, 0.04  # share of the steps after which a cell was seen, if it has this weight in some ray
MISTAKEN = 0.1  # share of the masks that may miss a place inside the object
REFOCUS = 32  # steps
CHUNK = 1 << 15  # cells


def train_set_field(
    lessons: Sequence[Lesson],
    space: Space,
    near: float,
    is_cut_out: bool,
    steps: int,
    report: Callable[[float], None],
) -> FieldSet:
    """`space` says where the set may be."""
    # A camera changes its exposure as it goes. Pictures with alpha are rendered or prepared, and do not.
    pupil = Pupil(
        lessons, space, levels_for(lessons, space), near, glance_for(lessons, space), has_codes=not is_cut_out
    )
    pupil.inside = _inside_object(lessons, space)
    allowed, reached, lately = space.occupied.clone(), *(torch.zeros_like(space.occupied) for _ in range(2))
    thickest, interval = (
        torch.zeros(space.occupied.numel(), device=allowed.device),
        max(steps // SWEEPS, FIRST_SWEEP // 2),
    )

    def loss_at(step: int) -> Tensor:
        if step % REFOCUS == 0:
            pupil.pool.focus(None)
        loss, traced = pupil.loss(lambda samples, _: pupil.field(samples))
        cells = space.cells(traced.samples[:, :3])
        reached.view(-1)[cells] = lately.view(-1)[cells[traced.weights > SHOWN]] = True
        return loss

    def after_step(step: int) -> None:
        if step >= FIRST_SWEEP and (step - FIRST_SWEEP) % interval == 0:
            space.occupied.logical_and_(grown(reached, 2))
            solid = _sweep(pupil.field, space, thickest, pupil.generator)
            space.occupied.copy_(grown(solid) & allowed)
        if step == int(SETTLED * steps):
            lately.zero_()
        report((step + 1) / steps)

    field = pupil.learn(steps, loss_at, after_step)
    occupied = (space.occupied & grown(lately))[0].cpu().numpy()
    has_labels = any(lesson.labels is not None for lesson in lessons)
    return FieldSet(field.stored(), space.centres[0].numpy(), space.radius, occupied, near, is_cut_out, has_labels)


@torch.no_grad()
def _sweep(field: RadianceField, space: Space, thickest: Tensor, generator: torch.Generator) -> Tensor:
    thickest *= MEMORY
    for cells in space.filled.split(CHUNK):
        within = torch.rand(len(cells), 4, generator=generator).to(cells.device)
        samples = torch.cat([space.places(cells, within[:, :3]), 0 * within[:, 3:]], 1)
        thickest[cells] = torch.maximum(thickest[cells], thickness(field(samples), thickest.new_tensor(FOG)))
    return (thickest > EMPTY).view_as(space.occupied)


def _inside_object(lessons: Sequence[Lesson], space: Space) -> Tensor:
    """Places in the hull that the object's masks leave, and just round it, where its foot stains the set."""
    labelled = [(lesson.view, lesson.labels) for lesson in lessons if lesson.labels is not None]
    if not labelled:
        return torch.zeros(0, 3)
    places = space.places(torch.arange(space.occupied.numel(), device=space.occupied.device))
    points = space.world(places).astype(np.float32).reshape(-1, space.side, 3)
    within, beside = np.zeros((2, len(points), space.side), np.int16)
    for view, labels in labelled:
        landing = view.land(points)
        within += landing.read(labels == LABELS.index("object"))
        beside += landing.read(labels == LABELS.index("set"))
    hull = torch.as_tensor((beside < MISTAKEN * within) & (2 * within > len(labelled))).view(space.occupied.shape)
    return places[grown(hull, space.side // 64).view(-1)]
