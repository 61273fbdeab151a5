"""The stage that refines the solver's primitives against the pictures, after D-Prism (arXiv 2604.17082).

Cameras, hinges and slides stay as the tracks fixed them. Inside, lengths are in radii of the object, from its middle.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..device import best_device
from ..footage.glimpse import evenly
from ..footage.types import Frames, Masks
from ..geometry import rigid
from ..models.articulation import Articulation
from ..models.gaussians import Binding
from ..models.solids import Solids, tensor
from ..quality import Quality
from ..raster.kernels import NUMBA, kernels_for
from ..raster.threads import repeatable
from ..solve.estimate import chosen, corners_of
from ..take.types import Gaussians, Joint, Primitives, Skeleton
from .control import cloned, simplified
from .evidence import Evidence, Marks
from .phases import Lesson, bind, free_gaussians, shape_round
from .proposals import snapped
from .shape import Model
from .sprouts import with_sprouts
from .targets import Footage

OUTLINE_SIDE, IMAGE_SIDE = 300, 128  # pixels across the object while its shape is trained
THREADS = 2  # on any machine, so that the result does not depend on it; the steps are too small for more
MOST_MARKS = 3000
GUESS_SPACING = 0.08  # radii between the points that hold a guessed shape
OVERLAP_FRAMES = 4
LEAST_CORRECTION = 0.007  # radii, about a pixel; tracks place a free part more finely than training does
LAST_BOLDNESS = 0.2  # no training follows the last changes, to mend what they cost
SNAP = 0.07  # roundness this near to a box's or a circle's is taken to be just that
GPU_WORK = 10_000_000  # Gaussians times look steps, from which a GPU wins back the seconds that starting it takes
SHAPE_SHARE = 0.65  # of the stage's time
ASTRAY = 0.1  # misfit that training may add, by simplifying, before its result is thrown away


@dataclass(frozen=True)
class Refined:
    skeleton: Skeleton
    primitives: Primitives
    gaussians: Gaussians


@dataclass(frozen=True)
class Units:
    """A change of origin and of scale."""

    origin: np.ndarray
    length: float

    def inverse(self) -> "Units":
        return Units(-self.origin / self.length, 1 / self.length)

    def points(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.length

    def primitives(self, solids: Primitives) -> Primitives:
        return replace(solids, centre=self.points(solids.centre), half_size=solids.half_size / self.length)

    def joint(self, joint: Joint) -> Joint:
        return replace(
            joint, origin=self.points(joint.origin), values=joint.values / np.where(joint.is_length, self.length, 1)
        )

    def gaussians(self, gaussians: Gaussians) -> Gaussians:
        return replace(gaussians, centre=self.points(gaussians.centre), scale=gaussians.scale / np.float32(self.length))


def refine(frames: Frames, masks: Masks, model: Model, quality: Quality, report: Callable[[float], None]) -> Refined:
    device = _training_device(quality)
    with repeatable(THREADS) if device.type == "cpu" else nullcontext():
        return _refine(frames, masks, model, quality, device, report)


def _refine(
    frames: Frames, masks: Masks, model: Model, quality: Quality, device: torch.device, report: Callable[[float], None]
) -> Refined:
    corners = corners_of(model.primitives).reshape(-1, 3)
    units = Units((corners.min(0) + corners.max(0)) / 2, float(np.linalg.norm(np.ptp(corners, axis=0))) / 2)
    poses = rigid.invert(model.cameras.world_from_camera) @ model.skeleton.world_from_base
    camera_from_base = rigid.pose(poses[:, :3, :3], rigid.transform(poses, units.origin) / units.length)
    primitives, joints = units.primitives(model.primitives), tuple(map(units.joint, model.skeleton.joints))
    footage = Footage(frames, masks, model.cameras.lens, quality.views)

    corrected: dict[int, Joint] = {}
    if quality.rounds:
        middles = _free_middles(primitives, joints) if quality.deformation else {}
        articulation = Articulation(camera_from_base, joints, middles, device)
        outlines, images = (footage.targets(side, device) for side in (OUTLINE_SIDE, IMAGE_SIDE))
        lesson = Lesson(outlines, images, articulation, np.random.default_rng(0))
        marks = _measured_marks(model, units, device)
        primitives = _shape(primitives, marks, lesson, quality, lambda done: report(SHAPE_SHARE * done))
        corrected = _corrected(articulation, primitives)

    gaussians = free_gaussians(
        Solids.of(primitives, device),
        footage.targets(quality.look_side, device),
        Articulation(camera_from_base, tuple(corrected.get(*each) for each in enumerate(joints)), {}, device),
        quality,
        lambda done: report(SHAPE_SHARE + (1 - SHAPE_SHARE) * done),
    )
    back, by_size = units.inverse(), np.lexsort((-primitives.half_size.prod(1), primitives.part))
    joints = tuple(back.joint(corrected[k]) if k in corrected else each for k, each in enumerate(model.skeleton.joints))
    return Refined(
        replace(model.skeleton, joints=joints), back.primitives(chosen(primitives, by_size)), back.gaussians(gaussians)
    )


def _training_device(quality: Quality) -> torch.device:
    """A GPU speeds up only the look, and only with kernels of its own: the shape's steps are too small to fill it."""
    pays = quality.gaussians * quality.look_steps >= GPU_WORK and kernels_for(best_device()) is not NUMBA
    return best_device() if pays else torch.device("cpu")


def _shape(
    primitives: Primitives, measured: Marks | None, lesson: Lesson, quality: Quality, report: Callable[[float], None]
) -> Primitives:
    """Without measured points, the surface as it stands takes their place: the pictures of one viewpoint would let
    depth and thickness drift."""
    frames, articulation = lesson.outlines.frames, lesson.articulation
    solids, spread = Solids.of(primitives, frames.device), frames[evenly(len(frames), OVERLAP_FRAMES)]
    binding, _, seen = bind(solids, lesson.images, articulation, MOST_MARKS)
    judged = measured or Marks.on(solids, binding[seen])
    evidence = Evidence(judged, lesson.outlines, articulation(frames))
    start = primitives = simplified(solids, evidence, articulation, spread, 1.0)
    for number in range(quality.rounds):
        # Two rounds must follow a clone: one to fit it, and one to settle what is left if it is removed again.
        rounds_left = quality.rounds - 1 - number
        if quality.cloning and measured and number % 2 == 0 and rounds_left:
            primitives = with_sprouts(primitives, measured, lesson.outlines, articulation(frames))
        solids = Solids.of(primitives, frames.device)
        marks = measured or Marks.on(solids, Binding.grid(solids, GUESS_SPACING))
        stretch = number / quality.rounds, (number + 1) / quality.rounds
        trained, restless = shape_round(solids, marks, lesson, quality.round_steps, stretch, report)
        if articulation.free:
            evidence = Evidence(judged, lesson.outlines, articulation(frames))
        if quality.cloning and measured and number % 2 == 1 and rounds_left > 1:
            primitives = cloned(trained.primitives(), restless)
        else:
            primitives = simplified(trained, evidence, articulation, spread, 1.0 if rounds_left else LAST_BOLDNESS)
    before, after = (evidence.misfit(evidence.rows(Solids.of(each, frames.device))) for each in (start, primitives))
    return snapped(primitives if after < before + ASTRAY else start, SNAP)


def _free_middles(solids: Primitives, joints: tuple[Joint, ...]) -> dict[int, np.ndarray]:
    return {
        part: np.average(solids.centre[own], axis=0, weights=solids.half_size[own].prod(1))
        for part, joint in enumerate(joints, 1)
        if joint.kind == "free" and (own := solids.part == part).any()
    }


def _corrected(articulation: Articulation, solids: Primitives) -> dict[int, Joint]:
    """By their index, the free joints that the pictures moved by more than they can be trusted with."""
    corrected = {}
    for index, (tracked, trained) in enumerate(zip(articulation.joints, articulation.baked(), strict=True)):
        if index + 1 in articulation.free:
            corners = corners_of(chosen(solids, solids.part == index + 1)).reshape(-1, 3)
            before, after = (rigid.transform(each.steps()[:, None], corners) for each in (tracked, trained))
            if np.linalg.norm(after - before, axis=-1).mean() > LEAST_CORRECTION:
                corrected[index] = trained
    return corrected


def _measured_marks(model: Model, units: Units, device: torch.device) -> Marks | None:
    landmarks = model.landmarks
    rows = np.flatnonzero(np.isin(landmarks.part, model.primitives.part))
    if not (model.measured and len(rows)):
        return None
    rows = rows[evenly(len(rows), MOST_MARKS)]
    points, eyes = (tensor(units.points(each[rows]), device) for each in (landmarks.points, landmarks.eyes))
    return Marks(points, eyes, tensor(landmarks.part[rows], device), True)
