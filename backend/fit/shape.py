"""The stage that gives each part its shape, and settles shape and motion together."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..footage.types import Depths, Frames, Masks, Tracks
from ..geometry.rigid import invert
from ..solve.estimate import Estimate
from ..solve.motion import Motion
from ..solve.one_side import OneSide
from ..take.hints import Assessment
from ..take.types import Cameras, Primitives, Skeleton
from .assess import assess
from .guessed import fit_guessed
from .measured import fit_measured
from .placing import place
from .samples import Landmarks, landmarks_of


@dataclass(frozen=True)
class Model:
    cameras: Cameras
    skeleton: Skeleton
    primitives: Primitives
    landmarks: Landmarks  # none unless `measured`
    measured: bool  # whether parallax or given depth fixed the object's depth, rather than priors
    assessment: Assessment = field(default_factory=Assessment)


def fit_shape(
    frames: Frames, masks: Masks, tracks: Tracks, motion: Motion, depths: Depths | None, report: Callable[[float], None]
) -> Model:
    setting, samples = motion.setting, None
    if motion.measured:
        estimate, samples = fit_measured(frames, masks, tracks, motion, depths, report)
    else:
        estimate = fit_guessed(
            OneSide.of(setting, masks, tracks, motion.relief, motion.pins), masks, motion.estimate, motion.base_moves
        )
    assessment = assess(masks, tracks, motion, depths, estimate)
    if not (motion.cameras_given or motion.base_moves):
        setting = setting.adopting(estimate)
    cameras, skeleton, primitives = place(setting, estimate.resting_at(0), motion.cameras_given)
    landmarks = Landmarks(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, int))
    if samples is not None:
        placed = Estimate(
            estimate.frames, invert(cameras.world_from_camera) @ skeleton.world_from_base, skeleton.joints, primitives
        )
        landmarks = landmarks_of(placed.during(samples.views), samples, setting.radius)
    return Model(cameras, skeleton, primitives, landmarks, motion.measured, assessment)
