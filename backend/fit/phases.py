"""The two phases of refinement: primitives with Gaussians bound to them, and then the Gaussians alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from ..footage.glimpse import evenly
from ..models.articulation import Articulation
from ..models.gaussians import Binding, BoundGaussians, FreeGaussians, stored
from ..models.solids import Solids, TrainedSolids, array, tensor
from ..quality import Quality
from ..raster.silhouettes import render_silhouette
from ..raster.splats import Splats, render_splats
from ..take.types import Gaussians
from . import losses
from .colouring import nearest_seen, seen_colours
from .evidence import Marks
from .loop import Group, train
from .targets import Targets

# Weights. The first four are per share of the picture or per radius; the others are the paper's.
IMAGE, OUTLINE, SURFACE, FREE_SPACE = 4.0, 100.0, 100.0, 100.0
OVERLAP, PARSIMONY, INVERSE_VOLUME = 1.0, 0.1, 0.05
SMOOTH, EARLY_SHIFT, AGREEMENT = 1.0, 0.5, 0.01
COLLISION = 30.0  # times the overlap within a part: where measured parts overlap, surface rides on the wrong one
EARLY = 0.25  # share of the training during which free parts are to turn rather than shift

# Learning rates at the start: radii, or the parameter's own unit, per step.
SIDE_RATE, TURN_RATE, ROUNDNESS_RATE, OPACITY_RATE, COLOUR_RATE, NETWORK_RATE = 0.005, 0.003, 0.06, 0.04, 0.05, 1e-3
LAST_RATE = 0.05  # share of them that is left at the end
DAMPING = 0.3
# The same for the last phase. The view-dependent colour is slow, so that the plain colour comes out as the mean.
MEAN_RATE, FREE_TURN_RATE, SCALE_RATE, LOGIT_RATE, FREE_COLOUR_RATE, SHEEN_RATE = 1e-3, 0.02, 0.03, 0.1, 0.06, 0.01
FREE_LAST_RATE = 0.1

OUTLINE_VIEWS, MARKS, INSIDE_POINTS, TIMES = 3, 600, 16, 16  # drawn for each step
BOUND_GAUSSIANS = 12_000  # on the whole surface, at most
PIXELS_APART = 1.3  # Gaussians any closer would add no detail
COLOURING_VIEWS = 8
RESTLESS = 3.0  # times the mean gradient on a Gaussian's place, from which it counts as large


@dataclass(frozen=True)
class Lesson:
    """What the primitives are trained on."""

    outlines: Targets
    images: Targets  # the same frames, smaller
    articulation: Articulation
    rng: np.random.Generator


def shape_round(
    start: Solids,
    marks: Marks,
    lesson: Lesson,
    steps: int,
    stretch: tuple[float, float],
    report: Callable[[float], None],
) -> tuple[Solids, np.ndarray]:
    """Trains the primitives and the free parts' motion through `stretch`, two shares of the whole training.
    Also returns each primitive's share of Gaussians with large gradients."""
    outlines, images, articulation, rng = lesson.outlines, lesson.images, lesson.articulation, lesson.rng
    device, shapes = start.centre.device, TrainedSolids(start)
    binding, colours, seen = bind(start, images, articulation, BOUND_GAUSSIANS)
    gaussians = BoundGaussians(binding[seen], colours[seen])
    owner = gaussians.binding.primitive
    part, order, screen_gradients = start.part[owner], _shuffled(len(images), rng), []

    across_parts = COLLISION if marks.measured else 1.0

    def progress(step: int) -> float:
        return stretch[0] + (stretch[1] - stretch[0]) * step / steps

    def loss_at(step: int) -> Tensor:
        views = (next(order) + torch.arange(OUTLINE_VIEWS, device=device) * len(images) // OUTLINE_VIEWS) % len(images)
        solids, part_poses, view = shapes(), articulation(images.frames[views]), views[0]
        poses = solids.poses(part_poses)
        alpha = render_silhouette(
            poses, solids.half_size, solids.roundness, solids.opacity, outlines.lenses[views], outlines.size
        )
        rendering = render_splats(
            gaussians(solids), part_poses[0], images.lenses[view], images.size, part=part, one_sided=True
        )
        screen_gradients.append(rendering.screen_gradients)
        some = marks[tensor(rng.permutation(len(marks))[:MARKS], device)]
        loss = (
            IMAGE * losses.image(rendering, images.colours[view], images.inner[view])
            + OUTLINE * losses.outline(alpha, outlines.subject[views], outlines.known[views])
            + SURFACE * losses.surface(solids, some)
            + FREE_SPACE * losses.free_space(solids, some)
            + OVERLAP
            * losses.overlap(solids, poses[0], tensor(rng.uniform(-1, 1, (INSIDE_POINTS, 3)), device), across_parts)
            + PARSIMONY * losses.parsimony(solids)
            + INVERSE_VOLUME * losses.inverse_volume(solids)
        )
        if articulation.free:
            rough, shifted, apart = losses.motion(articulation, tensor(rng.random(TIMES), device), 1 / len(images))
            loss = loss + SMOOTH * rough + EARLY_SHIFT * (progress(step) < EARLY) * shifted + AGREEMENT * apart
        return loss

    def after_step(step: int) -> None:
        shapes.constrain()
        report(progress(step + 1))

    groups = [
        Group([shapes.sides], SIDE_RATE, DAMPING),
        Group([shapes.turn], TURN_RATE, DAMPING),
        Group([shapes.roundness], ROUNDNESS_RATE, DAMPING),
        Group([shapes.opacity], OPACITY_RATE),
        Group([gaussians.colour], COLOUR_RATE, DAMPING),
        Group([gaussians.sheen], COLOUR_RATE, DAMPING),
        Group(list(articulation.parameters()), NETWORK_RATE),
    ]
    # The rates stay high for long, since a merge late in training still has far to settle.
    train(groups, loss_at, steps, (LAST_RATE ** stretch[0] ** 2, LAST_RATE ** stretch[1] ** 2), after_step)

    sizes = torch.stack(screen_gradients[-len(images) :]).norm(dim=2)
    sizes = sizes.sum(0) / (sizes > 0).sum(0).clamp(min=1)
    large, counts = (
        np.bincount(array(owner), each, len(start)) for each in (array(sizes > RESTLESS * sizes.mean()), None)
    )
    return shapes.requires_grad_(False)(), large / np.maximum(counts, 1)


def free_gaussians(
    solids: Solids, targets: Targets, articulation: Articulation, quality: Quality, report: Callable[[float], None]
) -> Gaussians:
    """The last phase. Gaussians that no frame shows stay where they were bound, with the nearest seen colour."""
    binding, colours, seen = bind(solids, targets, articulation, quality.gaussians)
    part, poses = solids.part[binding.primitive], articulation(targets.frames)
    gaussians = FreeGaussians(BoundGaussians(binding[seen], colours[seen])(solids))
    seen_part, order = part[seen], _shuffled(len(targets), np.random.default_rng(0))

    def loss_at(_: int) -> Tensor:
        view = next(order)
        rendering = render_splats(
            gaussians(), poses[view], targets.lenses[view], targets.size, part=seen_part, one_sided=True
        )
        outline = losses.outline(rendering.alpha, targets.subject[view], targets.known[view])
        return losses.image(rendering, targets.colours[view], targets.inner[view]) + outline

    groups = [
        Group([gaussians.means], MEAN_RATE, DAMPING),
        Group([gaussians.turns], FREE_TURN_RATE, DAMPING),
        Group([gaussians.log_scales], SCALE_RATE, DAMPING),
        Group([gaussians.logits], LOGIT_RATE, DAMPING),
        Group([gaussians.colour], FREE_COLOUR_RATE, DAMPING),
        Group([gaussians.sheen], SHEEN_RATE, DAMPING),
    ]
    steps = quality.look_steps
    train(groups, loss_at, steps, (1, FREE_LAST_RATE), lambda step: report((step + 1) / steps))

    with torch.no_grad():
        trained, whole = gaussians(), FreeGaussians(BoundGaussians(binding, colours)(solids))()
        if seen.any():
            whole.harmonics[:, 0] = trained.harmonics[nearest_seen(whole.means, part, seen), 0]
        for each in fields(Splats):
            getattr(whole, each.name)[seen] = getattr(trained, each.name)
        return stored(whole, part)


@torch.no_grad()
def bind(solids: Solids, targets: Targets, articulation: Articulation, most: int) -> tuple[Binding, Tensor, Tensor]:
    """About `most` points over the primitives, their colours, and which of them the footage shows."""
    poses = articulation(targets.frames)
    pixel = float((poses[:, 0, :3, 3].norm(dim=1) / targets.lenses[:, 0]).median())
    binding = Binding.grid(solids, max(PIXELS_APART * pixel, float(solids.area().sum() / most) ** 0.5))
    return binding, *seen_colours(solids, binding, targets, poses, evenly(len(targets), COLOURING_VIEWS))


def _shuffled(count: int, rng: np.random.Generator) -> Iterator[int]:
    """Every view once, in a new order each time round."""
    while True:
        yield from rng.permutation(count).tolist()
