"""The stage that gives each part its shape, and settles shape and motion together."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..footage.tracks import Tracks
from ..footage.types import Depths, Frames, Masks
from ..geometry.rigid import invert
from ..solve.adjust import Evidence, everything
from ..solve.between import fill_in
from ..solve.estimate import Estimate
from ..solve.motion import Motion
from ..solve.single_view import single_view_evidence, single_view_outlines, telling
from ..take.hints import Assessment
from ..take.types import Cameras, Primitives, Skeleton
from .measured import fit_measured
from .placing import place
from .remodel import remodel
from .samples import Landmarks, landmarks_of

GUESSED_PRICE = 0.025  # share of the cost that a solid must save where only one side is seen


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
    setting, landmarks = motion.setting, Landmarks(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, int))
    if not motion.measured:
        return Model(
            *place(setting, _guessed_shape(masks, tracks, motion).resting_at(0), motion.cameras_given), landmarks, False
        )
    estimate, samples = fit_measured(frames, masks, tracks, motion, depths, report)
    if not (motion.cameras_given or motion.base_moves):
        setting = setting.adopting(estimate)
    cameras, skeleton, primitives = place(setting, estimate.resting_at(0), motion.cameras_given)
    placed = Estimate(
        estimate.frames, invert(cameras.world_from_camera) @ skeleton.world_from_base, skeleton.joints, primitives
    )
    return Model(
        cameras, skeleton, primitives, landmarks_of(placed.during(samples.views), samples, setting.radius), True
    )


def _guessed_shape(masks: Masks, tracks: Tracks, motion: Motion) -> Estimate:
    setting, estimate = motion.setting, motion.estimate
    outlines = single_view_outlines(masks, setting)
    sightings = telling(setting, estimate, setting.sightings(tracks, None, estimate, 2), 300)
    evidence = single_view_evidence(setting, estimate, sightings, outlines)
    estimate = remodel(estimate, evidence, everything(estimate, True, True), GUESSED_PRICE, 5)

    def between(chunk: Estimate) -> Evidence:
        on_frames = single_view_evidence(setting, chunk, setting.sightings(tracks, None, chunk).thinned(300), outlines)
        return replace(on_frames, outlines=None, priors=replace(on_frames.priors, structure=0.0))

    return fill_in(
        setting.at(estimate, np.arange(len(setting.cameras.lens))),
        estimate.frames,
        between,
        replace(everything(estimate, True), axes=()),
    )
