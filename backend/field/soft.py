"""Training a soft subject's canonical field and its deformation. The trained spans say where to look for it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..device import best_device
from ..fit.loop import Group
from ..footage.glimpse import evenly
from ..footage.types import Frames, Masks
from ..geometry.rigid import pose, unit
from ..layers.layer import Layer, blend
from ..layers.view import View
from ..models.deformation import NodeField
from ..models.solids import array, tensor
from ..quality import Quality
from ..soft.rounding import place_step, rounded_poses
from ..soft.sketch import neighbours
from ..soft.training import SIDE_SHARE, target_of
from ..take.field import SoftField
from ..take.soft import Span
from ..take.types import Cameras
from .lessons import Lesson
from .training import Pupil, glance_for, levels_for
from .warp import NEAR, Warp, radius_of, time_of

MOMENTS = 6  # frames in a step
OCTAVES, NETWORK_RATE = (3, 3), 1e-4
ROUGHNESS, HASTE = 0.1, 0.002  # weights of the increments' gradient, and of their speed
GUESSES, GUESS_SHRINK = 6, 3  # views of a span's Gaussians, at least; and how much smaller they are than a frame
GUESS_TURN = np.radians(50)  # their usual angle from a filmed view
SOLID = 0.9  # alpha from which the Gaussians' depth counts

Draw = Callable[[View, int], Layer]


@dataclass(frozen=True)
class Fielded:
    field: SoftField
    spans: tuple[Span, ...]  # with the motion that the field was trained to


def lessons_of(frames: Frames, masks: Masks, cameras: Cameras, quality: Quality) -> dict[int, Lesson]:
    """By frame."""
    side, shown = SIDE_SHARE * quality.look_side, np.flatnonzero(masks.subject.any((1, 2)))
    rows = shown[evenly(len(shown), quality.soft_masks)]
    targets = (target_of(frames, masks, cameras, row, side, torch.device("cpu")) for row in rows)
    return {each.frame: Lesson(each.view, each.pixels.numpy(), each.known.numpy() == 1) for each in targets}


def train_soft_field(
    lessons: dict[int, Lesson],
    spans: Sequence[Span],
    bodies: Sequence[np.ndarray],
    draw_gaussians: Draw,
    steps: int,
    report: Callable[[float], None],
) -> Fielded:
    """`bodies` says, for each span, which piece each node is in."""
    frames, radius, device = list(lessons), radius_of(spans), best_device()
    firsts = np.cumsum([0] + [body.max() + 1 for body in bodies])
    cubes = tuple(first + body for first, body in zip(firsts, bodies, strict=False))
    warp = Warp(spans, cubes, radius, frames, device)
    filmed = [
        replace(_with_depth(lesson, draw_gaussians(lesson.view, frame)), moment=moment, time=time_of(frame, spans))
        for moment, (frame, lesson) in enumerate(lessons.items())
    ]
    levels, guesses = levels_for(filmed, warp.space, warp.copies), _guesses(filmed, frames, warp, draw_gaussians)
    pupil = Pupil(
        [*filmed, *guesses], warp.space, levels, NEAR * radius, glance_for(filmed, warp.space), has_codes=False
    )
    motions = [_motion(span, body, device) for span, body in zip(spans, bodies, strict=True)]

    def loss_at(step: int) -> Tensor:
        moments = torch.randperm(len(frames), generator=pupil.generator)[:MOMENTS]
        poses, penalty = {}, torch.zeros((), device=device)
        for moment in moments.tolist():
            span, motion = spans[warp.span[moment]], motions[warp.span[moment]]
            if len(span.poses) == 1:
                poses[moment] = motion.start[0]
                continue
            at = frames[moment] - span.first
            both, turns, shifts = motion(torch.tensor([at, at - 1 if at else 1], device=device))
            haste = (len(span.poses) * (shifts[1] - shifts[0])).square().sum(1).mean()
            poses[moment], penalty = (
                both[0],
                penalty + ROUGHNESS * motion.roughness(turns[0], shifts[0]) + HASTE * haste,
            )
        pupil.pool.focus(moments)
        return pupil.loss(warp.query(pupil.field, poses))[0] + penalty / MOMENTS

    networks = Group([each for motion in motions for each in motion.parameters()], NETWORK_RATE)
    field = pupil.learn(steps, loss_at, lambda step: report((step + 1) / steps), [networks])
    return Fielded(SoftField(field.stored(), radius, cubes), tuple(map(_moved, spans, motions)))


def _with_depth(lesson: Lesson, drawn: Layer) -> Lesson:
    return replace(lesson, depth=drawn.depth * ((drawn.alpha > SOLID) & (lesson.pixels[..., 3] == 255)))


def _guesses(filmed: list[Lesson], frames: list[int], warp: Warp, draw_gaussians: Draw) -> Iterator[Lesson]:
    """Where no frame saw the subject, a field is only fog. Small views of the Gaussians' guessed sides close it."""
    rng = np.random.default_rng(0)
    for lesson, frame, centre, span in zip(filmed, frames, warp.space.centres.numpy(), warp.span, strict=True):
        camera = lesson.view.camera_from_world
        focal = lesson.view.lens[0] / GUESS_SHRINK
        away = max(float(np.linalg.norm(lesson.view.eye - centre)), 3 * warp.space.radius)
        side = ceil(2.4 * focal * warp.space.radius / away)
        for _ in range(ceil(GUESSES / warp.span.count(span))):
            axis = unit(np.append(rng.normal(size=2), 0))
            turn = Rotation.from_rotvec(axis * rng.rayleigh(GUESS_TURN)).as_matrix() @ camera[:3, :3]
            lens = np.array([focal, focal, side / 2, side / 2])
            view = View(pose(turn, (0, 0, away) - turn @ centre), lens, (side, side))
            drawn = draw_gaussians(view, frame)
            pixels = np.dstack([blend(np.ones_like(drawn.colour), drawn.colour, drawn.alpha), drawn.alpha])
            yield replace(lesson, view=view, pixels=(255 * pixels).round().astype(np.uint8), known=None, depth=None)


def _motion(span: Span, body: np.ndarray, device: torch.device) -> NodeField:
    nodes = np.zeros((span.poses.shape[1], 3)) + span.gaussians.centre.mean(0)
    nodes[span.gaussians.part] = span.gaussians.centre
    around = torch.as_tensor(neighbours(nodes, body), device=device)
    return NodeField(tensor(nodes, device), around, tensor(span.poses, device), 0, OCTAVES)


@torch.no_grad()
def _moved(span: Span, motion: NodeField) -> Span:
    frames = torch.arange(len(span.poses), device=motion.start.device)
    poses = np.concatenate([array(motion(some)[0]) for some in frames.split(16)])
    onward = poses[-1] + span.next_poses(span.frames[-1]) - span.poses[-1]
    poses, onward = (rounded_poses(each, array(motion.nodes), place_step(span.gaussians)) for each in (poses, onward))
    return replace(span, poses=poses, onward=onward)
