"""The evidence and the priors for footage with one viewpoint and no depth."""

from dataclasses import dataclass, replace

import numpy as np

from ..footage.glimpse import evenly
from ..footage.types import Masks, Tracks
from .adjust import fit_tracks
from .estimate import Estimate
from .evidence import Evidence, Priors
from .outlines import SLENDER, Outlines, trace
from .pins import Pin
from .relief import Relief
from .repetition import telling_frames
from .setting import Setting
from .sightings import Sightings

VIEWS, SAMPLES = 24, 240
OUTLINE_WEIGHT, TRACK_WEIGHT, SURFACE_WEIGHT = 100.0, 100.0, 25.0  # of each kind of evidence as a whole
NOTCH = 0.15  # of the object's thickness; one viewpoint could explain any narrower gap in a mask by a tunnel
TRACK_NOISE = 0.005  # object radii; real surfaces shine and flex, and a few boxes fit them only so well
OUTLINE_NOISE, SURFACE_NOISE = 0.015, 0.04  # object radii


@dataclass(frozen=True)
class Detail:
    """How much of the evidence is used."""

    views: int = VIEWS
    stride: int = 1  # through each outline's samples
    tracks: int = 300
    blur: float = 1.0  # factor on every noise, which widens the basins


@dataclass(frozen=True)
class OneSide:
    setting: Setting
    tracks: Tracks
    outlines: Outlines
    relief: Relief | None = None
    pins: tuple[Pin, ...] = ()
    bulk: float = 1.0

    @classmethod
    def of(
        cls, setting: Setting, masks: Masks, tracks: Tracks, relief: Relief | None = None, pins: tuple[Pin, ...] = ()
    ) -> "OneSide":
        outlines = trace(masks, setting.cameras, telling_frames(masks, VIEWS), SAMPLES, OUTLINE_NOISE, NOTCH)
        bulk = 3.0 if outlines.thickness < SLENDER else 1.0  # or a rod would come out as a deep plate seen edge on
        return cls(setting.loosened(TRACK_NOISE), tracks, outlines, relief, pins, bulk)

    def traced(self, masks: Masks, frames: np.ndarray) -> Outlines:
        """On other frames than its own."""
        outlines = trace(masks, self.setting.cameras, frames, SAMPLES, OUTLINE_NOISE, NOTCH)
        return replace(outlines, weight=OUTLINE_WEIGHT)

    @property
    def resting(self) -> Estimate:
        return self.setting.resting(self.outlines.frames)

    def views(self, detail: Detail) -> np.ndarray:
        return evenly(len(self.outlines.frames), detail.views)

    def evidence(self, detail: Detail) -> Evidence:
        """For an estimate on the detail's views, weighted so that the cost is alike at any detail."""
        resting, outlines = (
            self.resting.during(self.views(detail)),
            self.outlines.pick(self.views(detail), detail.stride),
        )
        tracks = self.weighted(
            _telling(resting, self.setting.sightings(self.tracks, None, resting, 2), detail.tracks), detail.blur
        )
        outlines = replace(outlines, noise=detail.blur * outlines.noise, weight=OUTLINE_WEIGHT)
        return Evidence(
            tracks,
            outlines,
            self.priors(resting.frames),
            relief=self.relief and self.relief.on(resting.frames, detail.stride),
        )

    def weighted(self, tracks: Sightings, blur: float = 1.0) -> Sightings:
        return replace(tracks, weight=TRACK_WEIGHT / (tracks.lengths.sum() + 50)).scaled(
            blur=blur,
            surface_noise=blur * SURFACE_NOISE * self.setting.radius,
            surface_weight=SURFACE_WEIGHT / (len(tracks) + 10),
        )

    def priors(self, frames: np.ndarray) -> Priors:
        return Priors(
            radius=self.setting.radius,
            pivot=self.setting.centre,
            resting=self.setting.resting(frames).camera_from_base,
            base_offset=60.0,
            base_rate=20.0,
            value_rate=0.02,
            value_bend=0.002,
            structure=1.0,
            tidiness=0.5,
            bulk=self.bulk,
            pins=self.pins,
        )


def _telling(resting: Estimate, tracks: Sightings, most: int) -> Sightings:
    """A sample in which a small moving part is not lost among the tracks on a large still one."""
    if len(tracks) <= most:
        return tracks
    chances = tracks.lengths * np.log(4 + fit_tracks(resting, tracks).error.clip(0, 1e4))
    return tracks.pick(np.random.default_rng(0).choice(len(tracks), most, replace=False, p=chances / chances.sum()))
