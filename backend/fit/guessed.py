"""Shape and motion together, for footage with one viewpoint, where priors stand in for depth."""

from dataclasses import replace

import numpy as np

from ..solve.between import fill_in
from ..solve.estimate import Estimate
from ..solve.evidence import Evidence, everything
from ..solve.one_side import Detail, OneSide
from ..solve.outlines import SLENDER
from .remodel import remodel

SOLID_PRICE = 0.035  # share of the cost that a solid must save


def fit_guessed(side: OneSide, estimate: Estimate, base_moves: bool) -> Estimate:
    """The estimate on every frame."""
    setting, evidence, thickness = side.setting, side.evidence(Detail()), side.outlines.thickness
    thickest = thickness * setting.radius if thickness < SLENDER else np.inf
    evidence = replace(evidence, priors=replace(evidence.priors, thickest=thickest))
    estimate = remodel(estimate, evidence, everything(estimate, base_moves, True), SOLID_PRICE, 6)

    def between(chunk: Estimate) -> Evidence:
        tracks = side.weighted(setting.sightings(side.tracks, None, chunk).thinned(300))
        return Evidence(tracks, None, replace(side.priors(chunk.frames), structure=0.0, tidiness=0.0, pins=()))

    guess = setting.at(estimate, np.arange(len(setting.cameras.lens)))
    return fill_in(guess, estimate.frames, between, replace(everything(estimate, base_moves), axes=()))
