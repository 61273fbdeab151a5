"""Shape and motion together, for footage with one viewpoint, where priors stand in for depth."""

from dataclasses import replace

import numpy as np

from ..footage.types import Masks
from ..solve.adjust import adjust
from ..solve.between import fill_in
from ..solve.estimate import Estimate
from ..solve.evidence import Evidence, everything
from ..solve.one_side import Detail, OneSide
from ..solve.outlines import SLENDER, masked_frames
from .remodel import remodel

SOLID_PRICE = 0.035  # share of the cost that a solid must save
STRIDE = 3  # frames between those that a model is followed on, beyond the stretch that it was fitted to
HELD = 4  # of those, before each new one, whose tracks it is held to


def fit_guessed(side: OneSide, masks: Masks, estimate: Estimate, base_moves: bool) -> Estimate:
    """The estimate on every frame."""
    setting, evidence, thickness = side.setting, side.evidence(Detail()), side.outlines.thickness
    thickest = thickness * setting.radius if thickness < SLENDER else np.inf
    evidence = replace(evidence, priors=replace(evidence.priors, thickest=thickest))
    estimate = remodel(estimate, evidence, everything(estimate, base_moves, True), SOLID_PRICE, 6)

    estimate = followed(side, masks, estimate, base_moves)

    def between(chunk: Estimate) -> Evidence:
        tracks = side.weighted(setting.sightings(side.tracks, None, chunk).thinned(300))
        return Evidence(tracks, None, replace(side.priors(chunk.frames), structure=0.0, tidiness=0.0, pins=()))

    guess = setting.at(estimate, np.arange(len(setting.cameras.lens)))
    return fill_in(guess, estimate.frames, between, replace(everything(estimate, base_moves), axes=()))


def followed(side: OneSide, masks: Masks, estimate: Estimate, base_moves: bool) -> Estimate:
    """With the masked frames before and after the estimate's own, and others between. Each step ends on a mask, whose
    outline undoes the drift of the tracks."""
    setting, shown = side.setting, masked_frames(masks, len(masks.frames))
    freedom = replace(everything(estimate, base_moves), axes=())
    for way, beyond in ((1, shown[shown > estimate.frames[-1]]), (-1, shown[shown < estimate.frames[0]][::-1])):
        for masked in beyond:
            end = estimate.frames[::way][-1]
            fresh = np.arange(masked, end, -way * STRIDE)[::-1]
            frames = np.union1d(estimate.frames[::way][-HELD:], fresh)
            outlines = side.traced(masks, np.array([masked]))
            tracks = side.weighted(setting.sightings(side.tracks, None, setting.resting(frames), 2).thinned(150))
            priors = replace(side.priors(frames), structure=0.0, tidiness=0.0, pins=())
            evidence, free = Evidence(tracks, outlines, priors), replace(freedom, frames=np.isin(frames, fresh))
            # Tracks may be lost where a part turns edge on, so it may have stopped, gone on or turned back.
            guesses = (_carried_on(setting.at(estimate, frames), estimate, end, way, pace) for pace in (0, 1, -1))
            step = min((adjust(guess, evidence, free, 8, 0.005) for guess in guesses), key=lambda each: each[1])[0]
            estimate = estimate.extended(step.during(np.isin(frames, fresh)))
    return estimate


def _carried_on(guess: Estimate, known: Estimate, end: int, way: int, pace: int) -> Estimate:
    """With the values past the frame `end` changing at `pace` times their last rate."""
    last, ahead = known.at(np.array([end - way * STRIDE, end])), ((guess.frames - end) * way).clip(0) / STRIDE
    joints = tuple(
        replace(joint, values=joint.values + np.multiply.outer(pace * ahead, np.diff(recent.values, axis=0)[0]))
        for joint, recent in zip(guess.joints, last.joints, strict=True)
    )
    return replace(guess, joints=joints)
