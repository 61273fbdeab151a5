"""What a static capture is, as plain data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .field import FieldSet
from .hints import Assessment, Recipe
from .types import Cameras, Clip, Gaussians


@dataclass(frozen=True)
class SplatSet:
    """The layer of all that stands still, as Gaussians in the world."""

    gaussians: Gaussians  # all of part 0, two-sided, with 1, 4, 9 or 16 harmonics
    near: float  # the depth from which they are drawn
    is_cut_out: bool  # whether the pictures were transparent round it, as its renders then are
    labels: np.ndarray | None = None  # (n,) uint8 places in `LABELS`; None where no object was marked


@dataclass(frozen=True)
class StandIn:
    """A rough mesh of the set, to steer by in a viewport."""

    vertices: np.ndarray  # (v, 3)
    quads: np.ndarray  # (q, 4) anticlockwise from outside
    colours: np.ndarray  # (v, 3) sRGB from 0 to 1


@dataclass(frozen=True)
class Capture:
    """A take with no subject. The fields that `Take` has too mean the same."""

    clip: Clip
    cameras: Cameras
    set: SplatSet | FieldSet
    stand_in: StandIn
    centre: np.ndarray  # (3,) of what the cameras look at
    frames: Path
    preview: Path
    assessment: Assessment
    recipe: Recipe | None = None
