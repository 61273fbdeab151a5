"""The stage that gives each part its shape, and then settles shape and motion together."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..footage.tracks import Tracks
from ..footage.types import Depths, Masks
from ..geometry.rigid import invert, transform
from ..solve.adjust import Evidence, Freedom, adjust, everything
from ..solve.between import fill_in
from ..solve.estimate import Estimate, joined
from ..solve.membership import explained
from ..solve.motion import Motion, track_priors
from ..solve.outlines import trace
from ..solve.single_view import single_view_evidence, single_view_outlines, telling
from ..take.types import Cameras, Primitives, Skeleton
from .carve import carve, seen_depths
from .cover import cover, square_frame
from .placing import place
from .remodel import remodel
from .samples import Landmarks, Samples, landmarks_of, surface_samples

VIEWS = 24
OUTLINE_NOISE, SURFACE_NOISE = 0.008, 0.01  # object radii
EVIDENCE_WEIGHT = 100.0  # of the outlines and of the surface, each as a whole
MEASURED_PRICE, GUESSED_PRICE = 0.012, 0.025  # share of the cost that a solid must save


@dataclass(frozen=True)
class Model:
    cameras: Cameras
    skeleton: Skeleton
    primitives: Primitives
    landmarks: Landmarks  # none unless `measured`
    measured: bool  # whether parallax or given depth fixed the object's depth, rather than priors


def fit_shape(
    masks: Masks, tracks: Tracks, motion: Motion, depths: Depths | None, report: Callable[[float], None]
) -> Model:
    if motion.measured:
        estimate, samples = _measured_shape(masks, tracks, motion, depths, report)
    else:
        estimate, samples = _guessed_shape(masks, tracks, motion), None
    cameras, skeleton, primitives = place(motion.setting, estimate.resting_at(0), motion.cameras_given)
    landmarks = Landmarks(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, int))
    if samples is not None:
        placed = Estimate(
            estimate.frames, invert(cameras.world_from_camera) @ skeleton.world_from_base, skeleton.joints, primitives
        )
        landmarks = landmarks_of(
            placed.during(samples.views),
            samples.sightings.scaled(surface_noise=SURFACE_NOISE * motion.setting.radius, surface_weight=1.0),
        )
    return Model(cameras, skeleton, primitives, landmarks, motion.measured)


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


def _measured_shape(
    masks: Masks, tracks: Tracks, motion: Motion, depths: Depths | None, report: Callable[[float], None]
) -> tuple[Estimate, Samples]:
    setting, priors = motion.setting, track_priors(motion.setting)

    def between(chunk: Estimate) -> Evidence:
        return Evidence(explained(chunk, setting.sightings(tracks, depths, chunk), 4.0).thinned(800), priors=priors)

    guess = setting.at(motion.estimate, np.arange(len(setting.cameras.lens)))
    everywhere = fill_in(guess, motion.estimate.frames, between, replace(everything(guess, motion.base_moves), axes=()))
    outlines = replace(trace(masks, setting.cameras, VIEWS, 260, OUTLINE_NOISE), weight=EVIDENCE_WEIGHT)
    samples = surface_samples(setting, everywhere, motion.estimate, masks, tracks, depths, outlines.frames)
    estimate = everywhere.during(outlines.frames)
    estimate = replace(estimate, solids=_first_boxes(estimate, motion, outlines, samples))
    report(0.3)
    surface = samples.sightings.thinned(1500)
    surface = surface.scaled(
        surface_noise=SURFACE_NOISE * setting.radius, surface_weight=EVIDENCE_WEIGHT / (len(surface) + 50)
    )
    evidence = Evidence(surface, outlines, replace(priors, size=0.02, place=0.2))
    estimate = remodel(estimate, evidence, Freedom(solids=True), MEASURED_PRICE, 4)
    return replace(everywhere, solids=estimate.solids), samples


def _first_boxes(estimate: Estimate, motion: Motion, outlines, samples: Samples) -> Primitives:
    setting = motion.setting
    axes = [
        [
            joint.axis
            for child, joint in enumerate(estimate.joints, 1)
            if part in (child, joint.parent) and joint.kind != "free"
        ]
        for part in range(len(samples.points))
    ]
    frames = [square_frame(own, axes[part]) for part, own in enumerate(samples.points)]
    hulls = carve(
        estimate,
        outlines,
        seen_depths(outlines, samples.in_views),
        samples.points,
        frames,
        setting.centre,
        setting.radius,
    )
    return joined(*(cover(part, hull, [frames[part]]) for part, hull in enumerate(hulls)))
