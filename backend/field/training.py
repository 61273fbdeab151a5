"""What training any field takes: a step's rays, their loss, and the rates."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, one_hot, pad, smooth_l1_loss

from ..fit.loop import Group, train
from ..fit.table import Table
from ..models.field import CODE, LABEL, RadianceField, new_field
from ..raster.hash_grid import Levels
from ..raster.lanes import WIDTH
from ..raster.marching import locate, measure_at
from ..raster.marching_cpu import DIRECTION, KNEE, MOMENTS
from ..take.edits import LABELS
from ..take.field import LEVELS
from .lessons import UNLABELLED, Batch, Lesson, Pool
from .space import Space
from .tracing import Query, Traced, trace

WORK = 16_000, 100_000  # samples in a step, coarse and fine, from which the number of rays follows: one for 8 pixels

FIRST_RAYS, MOST_RAYS = 512, 16_384
TABLE_RATE, NETWORK_RATE, CODE_RATE, FALL = 8e-2, 1e-2, 3e-3, 0.05
COARSEST, CELLS_PER_PIXEL = 16, 1.5  # cells across the first level; and of the last, across a pixel where it is seen
MOST_CELLS = 4096
PIXELS_PER_ENTRY, ENTRIES = 4, (1 << 11, 1 << 18)  # of all the pictures together, for a level; and its limits
BLURRED, FIRST_BLUR = 0.1, 8  # share of the steps in which cones are wider, and by how much at first: shape comes first
SMALL_ERROR = 0.1  # beyond this, an error in colour pulls no harder
# Matched features hold strays. Depth on this share of the pixels was fitted to all frames, and counts more.
SPARSE_DEPTH, DENSE_DEPTH, DENSE = 0.02, 0.2, 0.1
COMPACT, LABELLED, CODED = 0.002, 0.005, 0.001  # weights of the further losses
WIDEST_GLANCE, ALL_ROUND = 0.5, 0.2  # radians; and the least deviation of the cameras' directions that needs none
LABEL_REACH = -1.5, 3.5  # coarse steps from a surface, between which its label holds


def levels_for(lessons: Sequence[Lesson], space: Space, copies: int = 1) -> Levels:
    """As fine as the pictures are at the space's centre. The field holds `copies` of that space along each side."""
    sights = [(lesson.view, space.camera(lesson.view, lesson.moment)[:, 3]) for lesson in lessons]
    pixel = np.median([max(float(eye.norm()), 1) / view.lens[0] for view, eye in sights])
    finest = np.clip(CELLS_PER_PIXEL * (4 if space.is_contracted else 2) / pixel, 2 * COARSEST, MOST_CELLS)
    pixels = sum(int(np.count_nonzero(lesson.pixels[..., 3])) for lesson in lessons)
    entries = int(np.clip(1 << (pixels // PIXELS_PER_ENTRY).bit_length(), *ENTRIES))
    resolutions = (copies * np.geomspace(COARSEST, finest, LEVELS)).round().astype(int)
    return Levels(tuple(resolutions.tolist()), entries, space.is_contracted)


def glance_for(lessons: Sequence[Lesson], space: Space) -> float:
    """How much noise the shader's directions get. Gloss that is learnt along one path goes wild beside it."""
    sides = normalize(torch.stack([space.camera(lesson.view, lesson.moment)[:, 3] for lesson in lessons])).cpu()
    narrowest = float(torch.linalg.eigvalsh(sides.T.cov(correction=0))[0].clamp(min=0).sqrt())
    return WIDEST_GLANCE * max(1 - narrowest / ALL_ROUND, 0)


class Pupil:
    """A field while it is trained."""

    def __init__(
        self, lessons: Sequence[Lesson], space: Space, levels: Levels, near: float, glance: float, has_codes: bool
    ) -> None:
        device = space.occupied.device
        self.space, self.pool, self.field = space, Pool(lessons, space, near), new_field(levels, device)
        self.generator, self.count, self.glance = torch.Generator().manual_seed(0), FIRST_RAYS, glance
        self.work = np.clip(len(self.pool.pixels) / 8, *WORK)
        is_dense = len(self.pool.deep) > DENSE * int(self.pool.pixels[:, 3].count_nonzero())
        self.trust = DENSE_DEPTH if is_dense else SPARSE_DEPTH
        self.times = torch.tensor([lesson.time for lesson in lessons], device=device)
        self.codes = torch.zeros(len(lessons), CODE, device=device, requires_grad=has_codes)
        self.inside = torch.zeros(0, 3, device=device)  # places within the object, which no ray reaches

    def learn(
        self,
        steps: int,
        loss_at: Callable[[int], Tensor],
        after_step: Callable[[int], object],
        groups: Sequence[Group] = (),
    ) -> RadianceField:
        field, sharpest = self.field, self.field.least_width
        rates, falls = (field.table.new_full((WIDTH,), each) for each in (TABLE_RATE, FALL))
        table = Table(field.table, rates, falls)
        field.table = table.values

        def blurred_loss(step: int) -> Tensor:
            field.least_width = sharpest * FIRST_BLUR ** max(1 - step / (BLURRED * steps), 0)
            return loss_at(step)

        own = Group(list(field.parameters()), NETWORK_RATE), Group([self.codes], CODE_RATE)
        train([*own, *groups], blurred_loss, steps, (1, FALL), after_step, [table])
        return field.requires_grad_(False)

    def loss(self, query: Query) -> tuple[Tensor, Traced]:
        batch = self.pool.draw(self.count, self.generator)
        traced = trace(self.space, query, batch.rays, self.generator)
        self.count = int(min(self.count * (self.work / (traced.work + 1)) ** 0.3 + 1, MOST_RAYS))
        sums, codes = traced.sums, (self.codes - self.codes.mean(0))[batch.lesson]
        glances = self.glance * torch.randn(len(sums), 3, generator=self.generator).to(sums.device)
        colour = self.field.shade(sums, normalize(batch.rays[:, DIRECTION] + glances), self.times[batch.lesson], codes)
        # Before a backdrop that keeps changing, the only way to match a pixel is to match its alpha too.
        backdrop = torch.rand(len(sums), 3, generator=self.generator).to(sums.device)
        drawn = colour + (1 - sums[:, :1]) * backdrop
        filmed = batch.colour[:, :3] + (1 - batch.colour[:, 3:]) * (backdrop - 1)
        self.pool.note(batch, (drawn.detach() - filmed).abs().mean(1))
        loss = smooth_l1_loss(drawn, filmed, beta=SMALL_ERROR) + CODED * codes.square().mean()
        return loss + _shape_loss(sums, batch, self.trust) + LABELLED * self._label_loss(sums, batch), traced

    def _label_loss(self, sums: Tensor, batch: Batch) -> Tensor | float:
        """Near where each ray stops. Removing a thing lays bare its inside, so that needs the label too."""
        rows = ((batch.label != UNLABELLED) & (sums[:, 0] > 0.5)).nonzero()[:, 0]
        if not len(rows):
            return 0.0
        labels, steps = (
            batch.label[rows].long(),
            torch.empty(len(rows)).uniform_(*LABEL_REACH, generator=self.generator),
        )
        s = (sums[rows, MOMENTS] / sums[rows, 0]).detach() + self.space.stride * steps.to(sums.device)
        samples = locate(batch.rays, rows, s, self.space.is_contracted)[0]
        if len(self.inside):
            chosen = torch.randint(len(self.inside), (len(rows) // 2,), generator=self.generator)
            jitter = self.space.stride * (torch.rand(len(chosen), 3, generator=self.generator) - 0.5).to(sums.device)
            samples = torch.cat([samples, torch.cat([self.inside[chosen] + jitter, samples[: len(chosen), 3:]], 1)])
            labels = pad(labels, (0, len(chosen)), value=LABELS.index("object"))
        raw = self.field(samples)
        return binary_cross_entropy_with_logits(raw[:, LABEL], one_hot(labels, len(LABELS))[:, 1:].float())


def _shape_loss(sums: Tensor, batch: Batch, trust: float) -> Tensor:
    """How far a ray's weight spreads round its own mean, and round the known depth."""
    alpha, first, second = sums[:, 0], sums[:, MOMENTS], sums[:, MOMENTS + 1]
    goal = measure_at(batch.distance, batch.rays[:, KNEE])
    spread, miss = alpha * second - first**2, second - 2 * goal * first + goal**2 * alpha
    spread, miss = ((each.clamp(min=0) + 1e-4).sqrt() for each in (spread, miss))
    return (COMPACT * spread + trust * miss * (batch.distance > 0)).mean()
