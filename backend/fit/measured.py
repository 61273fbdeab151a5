"""Shape and motion together, for footage in which depth is measured."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..footage.glimpse import evenly
from ..footage.tracks import TrackingView
from ..footage.types import Depths, Frames, Masks, Tracks
from ..geometry.rigid import transform
from ..solve.adjust import adjust, fit_outlines
from ..solve.between import fill_in
from ..solve.estimate import Estimate, joined
from ..solve.evidence import Evidence, Freedom, Priors, everything
from ..solve.membership import decisive_parts, explained, part_errors
from ..solve.motion import Motion, track_priors
from ..solve.outlines import Outlines, trace
from ..solve.setting import Setting
from ..solve.sightings import Sightings
from .carve import carve, seen_depths
from .cover import cover, square_frame
from .remodel import remodel
from .retrack import retrack
from .samples import Samples, surface_samples, voids_of, with_surer_parts

SHAPE_VIEWS = 18
OUTLINE_NOISE, SURFACE_NOISE = 0.008, 0.01  # object radii
EVIDENCE_WEIGHT = 100.0  # of the outlines and of the surface, each as a whole
MAX_OUTLINE_TRUST = 4.0  # times that, for masks that the model meets to a fraction of a pixel
VOID_WEIGHT = 100.0
MOST_ROUGH_FITS, SETTLED = 3, 0.012  # and the object radii that a part's path may still change by in the last
GAUGE = 1e4  # holds free cameras in place as a whole; a smaller world would fit its own surface more closely
SOLID_PRICE = 0.015  # share of the cost that a solid must save
SIGHTING_WEIGHT = 0.02  # a track's errors go together, and there are tens of thousands of sightings


@dataclass(frozen=True)
class _Footage:
    motion: Motion
    masks: Masks
    depths: Depths | None
    outlines: Outlines  # on every solver frame that has a mask
    on_set: Sightings | None  # if the cameras may still change

    @property
    def setting(self) -> Setting:
        return self.motion.setting

    @property
    def priors(self) -> Priors:
        return replace(
            track_priors(self.setting, SIGHTING_WEIGHT), place=0.2, tidiness=1.0, bulk=1.5, pins=self.motion.pins
        )


def fit_measured(
    frames: Frames, masks: Masks, tracks: Tracks, motion: Motion, depths: Depths | None, report: Callable[[float], None]
) -> tuple[Estimate, Samples]:
    """The estimate on every frame, and the surface samples that shaped it."""
    setting, estimate = motion.setting, motion.estimate
    outlines = replace(trace(masks, setting.cameras, estimate.frames, 260, OUTLINE_NOISE), weight=EVIDENCE_WEIGHT)
    on_set = (
        None
        if motion.cameras_given or motion.base_moves
        else explained(setting.resting(estimate.frames), setting.on_set(tracks, estimate.frames))
    )
    footage = _Footage(motion, masks, depths, outlines, on_set)
    sightings = setting.sightings(tracks, depths, estimate)
    for _ in range(MOST_ROUGH_FITS):  # a joint that was far off has also carved its part badly
        rough = _shaped(footage, estimate, sightings, 0)
        estimate = _settled(footage, rough, sightings, 10)
        if _shift(rough, estimate) < SETTLED * setting.radius:
            break
    report(0.25)
    closer = retrack(TrackingView(frames, masks), setting.cameras, estimate, setting.radius)
    precise = replace(setting, noise=setting.noise / 2).sightings(closer, depths, estimate, 4)
    sightings = precise.joined(sightings.thinned(max(300, 1500 - len(precise))))
    report(0.5)
    estimate = _settled(footage, estimate, sightings, 14)
    estimate = _shaped(footage, estimate, sightings, 3)
    report(0.85)
    estimate = _settled(footage, estimate, sightings, 14)

    samples = _sampled(footage, estimate, sightings)[0]

    def between(chunk: Estimate) -> Evidence:
        return Evidence(
            explained(chunk, setting.sightings(tracks, depths, chunk), 4.0).thinned(800), priors=track_priors(setting)
        )

    guess = setting.at(estimate, np.arange(frames.count))
    return fill_in(guess, estimate.frames, between, replace(everything(guess, motion.base_moves), axes=())), samples


def _sampled(
    footage: _Footage, estimate: Estimate, sightings: Sightings
) -> tuple[Samples, Estimate, Outlines, np.ndarray]:
    """Surface samples on a few views, with the estimate, the outlines and the seen depths on those views."""
    setting, outlines = footage.setting, footage.outlines.pick(evenly(len(footage.outlines.frames), SHAPE_VIEWS))
    samples = surface_samples(setting, estimate, sightings, footage.masks, footage.depths, outlines.frames)
    few, depths = (
        estimate.during(np.searchsorted(estimate.frames, outlines.frames)),
        seen_depths(outlines, samples.in_views),
    )
    return with_surer_parts(few, samples, outlines, depths, setting.radius), few, outlines, depths


def _shaped(footage: _Footage, estimate: Estimate, sightings: Sightings, rounds: int) -> Estimate:
    """With solids made afresh, the motion held as it is."""
    setting, frames = footage.setting, []
    samples, few, outlines, depths = _sampled(footage, estimate, sightings)
    for part, points in enumerate(samples.points):
        touching = [joint for child, joint in enumerate(estimate.joints, 1) if part in (child, joint.parent)]
        frames.append(square_frame(points, [joint.axis for joint in touching if joint.kind != "free"]))
    hulls = carve(few, outlines, depths, samples.points, frames, setting.centre, setting.radius)
    with ThreadPoolExecutor(2) as pool:
        few = replace(few, solids=joined(*pool.map(cover, range(len(hulls)), hulls, frames)))
    surface = _on_surface(samples.sightings.thinned(1200), setting)
    voids = voids_of(few, samples, setting.radius, SURFACE_NOISE, VOID_WEIGHT)
    few = remodel(few, Evidence(surface, outlines, footage.priors, voids), Freedom(solids=True), SOLID_PRICE, rounds)
    return replace(estimate, solids=few.solids)


def _shift(before: Estimate, after: Estimate) -> float:
    """The most that any solid's path has changed, on average over the clip."""
    paths = [
        transform(each.camera_from_parts()[before.solids.part], before.solids.centre[:, None])
        for each in (before, after)
    ]
    return float(
        np.linalg.norm(np.subtract(*(path - path.mean(1, keepdims=True) for path in paths)), axis=2).mean(1).max()
    )


def _on_surface(sightings: Sightings, setting: Setting, trust: float = 1.0) -> Sightings:
    return sightings.scaled(
        measured=True,
        surface_noise=SURFACE_NOISE * setting.radius,
        surface_weight=trust * EVIDENCE_WEIGHT / (len(sightings) + 50),
    )


def _settled(footage: _Footage, estimate: Estimate, sightings: Sightings, steps: int) -> Estimate:
    """Shape, axes, values and, unless they were given, cameras in one adjustment, under tracks and outlines."""
    gaps = fit_outlines(estimate, footage.outlines)[1][footage.outlines.samples[..., 3] > 0]
    trust = (
        np.clip((footage.outlines.noise / (1.5 * np.median(np.abs(gaps)))) ** 2, 1, MAX_OUTLINE_TRUST)
        if len(gaps)
        else 1.0
    )
    outlines, priors = (
        replace(footage.outlines, weight=trust * EVIDENCE_WEIGHT),
        replace(footage.priors, tidiness=trust, bulk=0.0, base_offset=GAUGE),
    )
    for _ in range(2):
        errors = part_errors(estimate, sightings)
        members = sightings.pick(errors.min(0) < 6, decisive_parts(errors)[errors.min(0) < 6]).thinned(1600)
        members = replace(_on_surface(members, footage.setting, trust), weight=SIGHTING_WEIGHT)
        on_set = footage.on_set and replace(footage.on_set.thinned(800), weight=SIGHTING_WEIGHT)
        freedom = everything(estimate, footage.motion.base_moves or on_set is not None, solids=True)
        # Nothing here fixes a free part's distance, which its rests have already given.
        freedom = replace(freedom, values=tuple(k for k in freedom.values if estimate.joints[k].kind != "free"))
        estimate = adjust(estimate, Evidence(members, outlines, priors, on_set=on_set), freedom, steps // 2, 1e-5)[0]
    return estimate
