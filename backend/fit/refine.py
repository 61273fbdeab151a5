"""The stage that refines the solver's primitives against the pictures, after D-Prism (arXiv 2604.17082).

Cameras, hinges and slides stay as the tracks fixed them. Inside, lengths are in radii of the object, from its middle.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..device import best_device
from ..footage.types import Frames, Masks
from ..geometry import rigid
from ..models.articulation import Articulation
from ..models.gaussians import Binding, Gaussians
from ..models.solids import ROUNDEST, SHARPEST, Solids, tensor
from ..quality import Quality
from ..solve.estimate import chosen, corners_of
from ..solve.outlines import evenly
from ..take.types import Joint, Primitives, Skeleton
from .control import cloned, simplified
from .evidence import Evidence, Marks
from .phases import Lesson, free_gaussians, shape_round
from .shape import Model
from .targets import Footage

OUTLINE_SIDE, IMAGE_SIDE = 300, 128  # pixels across the object while its shape is trained
MOST_MARKS = 3000
MEASURED_NOISE, GUESSED_NOISE = 0.007, 0.03  # radii
GUESS_SPACING = 0.08  # radii between the points that hold a guessed shape
OVERLAP_FRAMES = 4
SNAP = 0.07  # roundness this near to a box's or a circle's is taken to be just that
SHAPE_SHARE = 0.65  # of the stage's time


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
        is_length = np.arange(6) >= 3 if joint.kind == "free" else joint.kind == "slide"
        return replace(
            joint, origin=self.points(joint.origin), values=joint.values / np.where(is_length, self.length, 1)
        )

    def gaussians(self, gaussians: Gaussians) -> Gaussians:
        return replace(gaussians, centre=self.points(gaussians.centre), scale=gaussians.scale / np.float32(self.length))


def refine(frames: Frames, masks: Masks, model: Model, quality: Quality, report: Callable[[float], None]) -> Refined:
    device, corners = best_device(), corners_of(model.primitives).reshape(-1, 3)
    units = Units((corners.min(0) + corners.max(0)) / 2, float(np.linalg.norm(np.ptp(corners, axis=0))) / 2)
    start = units.primitives(model.primitives)
    articulation = _articulation(model, start, units, quality.deformation, device)
    footage = Footage(frames, masks, model.cameras.lens, quality.views)
    marks = _marks(model, Solids.of(start, device), units)
    outlines, images = (footage.targets(side, device) for side in (OUTLINE_SIDE, IMAGE_SIDE))
    lesson = Lesson(outlines, images, marks, articulation, np.random.default_rng(0))
    primitives = _shape(start, lesson, quality, model.measured, lambda done: report(SHAPE_SHARE * done))
    gaussians = free_gaussians(
        Solids.of(primitives, device),
        footage.targets(quality.look_side, device),
        articulation,
        quality,
        lambda done: report(SHAPE_SHARE + (1 - SHAPE_SHARE) * done),
    )
    joints, back = list(model.skeleton.joints), units.inverse()
    for part in articulation.free:
        joints[part - 1] = back.joint(articulation.baked()[part - 1])
    by_size = np.lexsort((-primitives.half_size.prod(1), primitives.part))
    skeleton = replace(model.skeleton, joints=tuple(joints))
    return Refined(skeleton, back.primitives(chosen(primitives, by_size)), back.gaussians(gaussians))


def _shape(
    start: Primitives, lesson: Lesson, quality: Quality, measured: bool, report: Callable[[float], None]
) -> Primitives:
    device, frames, articulation = lesson.marks.points.device, lesson.outlines.frames, lesson.articulation
    spread = frames[evenly(len(frames), OVERLAP_FRAMES)]
    evidence = Evidence(lesson.marks, lesson.outlines, articulation(frames))
    primitives = simplified(Solids.of(start, device), evidence, articulation, spread) if quality.rounds else start
    for number in range(quality.rounds):
        stretch = number / quality.rounds, (number + 1) / quality.rounds
        trained, restless = shape_round(Solids.of(primitives, device), lesson, quality.round_steps, stretch, report)
        if articulation.free:
            evidence = Evidence(lesson.marks, lesson.outlines, articulation(frames))
        if quality.cloning and measured and number == 0 and quality.rounds > 2:
            primitives = cloned(trained.primitives(), restless)
        else:
            primitives = simplified(trained, evidence, articulation, spread)
    roundness = primitives.roundness
    roundness = np.select([roundness < SHARPEST + SNAP, roundness > ROUNDEST - SNAP], [SHARPEST, ROUNDEST], roundness)
    return replace(primitives, roundness=roundness)


def _articulation(model: Model, solids: Primitives, units: Units, deforms: bool, device: torch.device) -> Articulation:
    poses = rigid.invert(model.cameras.world_from_camera) @ model.skeleton.world_from_base
    camera_from_base = rigid.pose(poses[:, :3, :3], rigid.transform(poses, units.origin) / units.length)
    middles = {
        part: np.average(solids.centre[own], axis=0, weights=solids.half_size[own].prod(1))
        for part, joint in enumerate(model.skeleton.joints, 1)
        if deforms and joint.kind == "free" and (own := solids.part == part).any()
    }
    return Articulation(camera_from_base, tuple(map(units.joint, model.skeleton.joints)), middles, device)


def _marks(model: Model, solids: Solids, units: Units) -> Marks:
    """The measured points. Where there are none, the solver's own surface stands in, since the pictures of one
    viewpoint would let depth and thickness drift."""
    device, landmarks = solids.centre.device, model.landmarks
    rows = np.flatnonzero(np.isin(landmarks.part, model.primitives.part))
    if model.measured and len(rows):
        rows = rows[evenly(len(rows), MOST_MARKS)]
        columns = units.points(landmarks.points[rows]), units.points(landmarks.eyes[rows]), landmarks.part[rows]
        points, eyes, part = (tensor(each, device) for each in columns)
        return Marks(points, eyes, part, MEASURED_NOISE)
    binding = Binding.grid(solids, GUESS_SPACING)
    points, rotations, _ = binding.frames(solids)
    marks = Marks(points, points + rotations[..., 2], solids.part[binding.primitive], GUESSED_NOISE)
    exposed = marks.box_distances(solids).amin(0) > -MEASURED_NOISE
    return marks[exposed]
