"""Training each span's Gaussians and its deformation against the frames that have masks."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from ..capture.likeness import WINDOW, unlikeness
from ..capture.shapes import LOGIT, PLACE, SIZE, TURN, UNIT, unpack
from ..device import best_device
from ..fit.loop import Group, train
from ..fit.table import Table
from ..footage.types import Frames, Masks
from ..geometry.rigid import invert
from ..layers.layer import window_round
from ..layers.soft import NEAR
from ..layers.view import View
from ..models.deformation import NodeField
from ..models.gaussians import stored
from ..models.solids import array, tensor
from ..quality import Quality
from ..raster.lanes import WIDTH
from ..raster.splats import Rendering, Splats, render_splats
from ..take.hints import Assessment, Doubt
from ..take.soft import Span
from ..take.types import Cameras, Gaussians
from .rounding import place_step, rounded_gaussians, rounded_poses, rounded_skin
from .sketch import Sketch, neighbours
from .skin import wrap
from .start import Start

HARMONICS = 4  # per channel: up to the first degree
# Adam's first rates. A place is in units of the Gaussian's first width.
RATES = ((PLACE, 0.06), (TURN, 6e-3), (SIZE, 2e-2), (LOGIT, 6e-2))
COLOUR_RATE, SHEEN_RATE, NETWORK_RATE, FALL = 2e-2, 2e-3, 2.5e-4, 0.1
BRIEF, MOST_HURRY = 150, 3.5  # steps under which the Gaussians' rates rise, to get as far; and by how much at most
LEAST_STEPS = 4  # of a span, however many share the preset's
OCTAVES = 3, 3  # of place and of time
ROUGHNESS, HASTE, STRAIN = 1.0, 0.02, 0.1  # weights of the increments' gradient, their speed, and the strain
MARGIN = 0.06  # of the subject's longer side, seen round it
SIDE_SHARE = 1.5  # of the preset's pixels across a rig, that a soft subject is trained on
SKIN_CELLS, ALL_SKIN_CELLS = 4000, 80_000  # in one span's skin, and in those of all
POOR_FIT = 20.0  # dB


@dataclass(frozen=True)
class Trained:
    spans: tuple[Span, ...]
    assessment: Assessment


@dataclass(frozen=True)
class Target:
    frame: int
    view: View
    pixels: Tensor  # (height, width, 4) uint8: the subject over white, and its alpha
    known: Tensor  # (height, width) 0 where a hand may hide it


def train_spans(
    frames: Frames, masks: Masks, start: Start, quality: Quality, report: Callable[[float], None]
) -> Trained:
    shown, device = np.flatnonzero(masks.subject.any((1, 2))), best_device()
    spans, errors = [], list[float]()
    for sketch in start.sketches:
        rows = [row for row in shown if 0 <= masks.frames[row] - sketch.first < len(sketch.poses)]
        targets = [target_of(frames, masks, start.cameras, row, SIDE_SHARE * quality.look_side, device) for row in rows]
        steps = max(round(quality.soft_steps * len(rows) / len(shown)), LEAST_STEPS)
        pupil = Pupil(sketch, device, float(np.clip(np.sqrt(BRIEF / steps), 1, MOST_HURRY)))
        pupil.learn(targets, steps, lambda masks_done: report((len(errors) + masks_done) / len(shown)))
        spans.append(pupil.span(min(SKIN_CELLS, ALL_SKIN_CELLS // len(start.sketches))))
        errors.extend([pupil.error(targets[len(targets) // 2])] * len(rows))
    fit = float(-10 * np.log10(np.mean(errors) + 1e-10))
    reason = f"The Gaussians match the subject to only {fit:.0f} dB."
    doubt = Doubt(None, reason, "Check the preview. If the outline is wrong, give a closer box, or --keep and --drop.")
    return Trained(tuple(spans), Assessment(doubts=(doubt,) * (fit < POOR_FIT)))


class Pupil:
    """One span while it is trained. `hurry` multiplies the Gaussians' rates."""

    def __init__(self, sketch: Sketch, device: torch.device, hurry: float) -> None:
        self.sketch, self.device = sketch, device
        self.shapes, self.looks = _tables(sketch.gaussians, device, hurry)
        self.node = torch.as_tensor(sketch.gaussians.part, dtype=torch.int64, device=device)
        around = torch.as_tensor(neighbours(sketch.nodes, sketch.body), device=device)
        nodes, poses = tensor(sketch.nodes, device), tensor(sketch.poses, device)
        self.field = NodeField(nodes, around, poses, sketch.anchor - sketch.first, OCTAVES)
        self.is_seen = torch.zeros(len(self.node), dtype=torch.bool, device=device)

    def learn(self, targets: list[Target], steps: int, report: Callable[[float], None]) -> None:
        """`report` is told the progress as a number of targets."""
        rng, field, count = np.random.default_rng(0), self.field, len(self.sketch.poses)
        order = np.concatenate([rng.permutation(len(targets)) for _ in range(steps // len(targets) + 1)])

        def loss_at(step: int) -> Tensor:
            target, splats = targets[order[step]], self._splats()
            at = target.frame - self.sketch.first
            poses, turns, shifts = field(
                torch.tensor([at, at + 1 if at + 1 < count else max(at - 1, 0)], device=self.device)
            )
            drawn = self._draw(splats, poses[0], target.view)
            pulls = drawn.screen_gradients  # a hook that held the whole rendering would keep every step's graph alive
            splats.opacities.register_hook(lambda _: self._note(pulls))
            colour, alpha = drawn.colour * target.known[..., None], drawn.alpha * target.known
            above, before = rng.integers(WINDOW, size=2).tolist()
            misfit = unlikeness(colour, alpha, target.pixels, tensor(rng.random(3), self.device), (above, before))
            haste = (count * (shifts[1] - shifts[0])).square().sum(1).mean()
            return (
                misfit
                + ROUGHNESS * field.roughness(turns[0], shifts[0])
                + HASTE * haste
                + STRAIN * field.strain(poses[0])
            )

        network = Group(list(field.parameters()), NETWORK_RATE)
        train(
            [network],
            loss_at,
            steps,
            (1, FALL),
            lambda step: report(len(targets) * (step + 1) / steps),
            [self.shapes, self.looks],
        )

    @torch.no_grad()
    def span(self, skin_cells: int) -> Span:
        sketch, gaussians = self.sketch, stored(self._splats(), self.node)
        skin, skin_node = wrap(gaussians, sketch.body, skin_cells)
        poses, step = np.stack([array(self._poses(at)) for at in range(len(sketch.poses))]), place_step(gaussians)
        poses, onward = (
            rounded_poses(each, sketch.nodes, step) for each in (poses, poses[-1] + sketch.onward - sketch.poses[-1])
        )
        gaussians, skin = rounded_gaussians(gaussians), rounded_skin(skin, step)
        return Span(sketch.first, poses, gaussians, array(self.is_seen), skin, skin_node, onward)

    @torch.no_grad()
    def error(self, target: Target) -> float:
        """The mean square, on the subject."""
        drawn = self._draw(self._splats(), self._poses(target.frame - self.sketch.first), target.view)
        inside = target.pixels[..., 3] == target.pixels[..., 3].max()
        return float((drawn.colour + 1 - drawn.alpha[..., None] - target.pixels[..., :3] / 255)[inside].square().mean())

    def _poses(self, at: int) -> Tensor:
        return self.field(torch.tensor([at], device=self.device))[0][0]

    def _splats(self) -> Splats:
        return Splats(*unpack(self.shapes.values), self.looks.values[:, : 3 * HARMONICS].unflatten(1, (HARMONICS, 3)))

    def _draw(self, splats: Splats, poses: Tensor, view: View) -> Rendering:
        camera, lens = tensor(view.camera_from_world, self.device), tensor(view.lens, self.device)
        near = NEAR * float(self.field.radius)
        return render_splats(splats, camera @ poses, lens, view.size, part=self.node, one_sided=True, near=near)

    def _note(self, screen_gradients: Tensor) -> None:
        """Only the Gaussians that had a part in the picture take the step."""
        self.shapes.shown = self.looks.shown = (screen_gradients != 0).any(1)
        self.is_seen |= self.shapes.shown


def _tables(start: Gaussians, device: torch.device, hurry: float) -> tuple[Table, Table]:
    shapes, looks = np.zeros((2, len(start.part), WIDTH), np.float32)
    shapes[:, UNIT] = np.median(start.scale.max(1))
    shapes[:, PLACE], shapes[:, TURN], shapes[:, SIZE] = (
        start.centre / shapes[:, UNIT, None],
        start.wxyz,
        np.log(start.scale),
    )
    shapes[:, LOGIT] = logit(start.opacity.clip(0.01, 0.99))
    looks[:, : start.harmonics[0].size] = start.harmonics.reshape(len(looks), -1)
    shape_rates, look_rates = torch.zeros(2, WIDTH, device=device)
    for columns, rate in RATES:
        shape_rates[columns] = rate
    look_rates[:3], look_rates[3 : start.harmonics[0].size] = COLOUR_RATE, SHEEN_RATE
    falls = torch.full_like(look_rates, FALL)
    return Table(tensor(shapes, device), hurry * shape_rates, falls), Table(
        tensor(looks, device), hurry * look_rates, falls
    )


def target_of(frames: Frames, masks: Masks, cameras: Cameras, row: int, side: float, device: torch.device) -> Target:
    frame, subject = int(masks.frames[row]), masks.subject[row]
    left, top, width, height = cv2.boundingRect(subject.view(np.uint8))
    margin = 2 + round(MARGIN * max(width, height))
    window = window_round(np.array([left, left + width]), np.array([top, top + height]), frames.size, margin)
    assert window is not None, "the mask lies in the picture"
    view = View(invert(cameras.world_from_camera[frame]), cameras.lens[frame], frames.size).cropped(window)
    scale = min(1, side / max(view.size))
    view = view.resized((max(round(view.size[0] * scale), 1), max(round(view.size[1] * scale), 1)))
    inside = subject[window][..., None]
    pixels = np.dstack([np.where(inside, frames.rgb(frame)[window], np.uint8(255)), inside * np.uint8(255)])
    pixels, known = (
        cv2.resize(each, view.size, interpolation=cv2.INTER_AREA)
        for each in (pixels, (~masks.occluder[row][window]).astype(np.float32))
    )
    return Target(frame, view, torch.as_tensor(pixels, device=device), tensor(known, device))
