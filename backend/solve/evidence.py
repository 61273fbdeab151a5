"""What an adjustment is given: the evidence, the priors, and what it may change."""

from dataclasses import dataclass, field

import numpy as np

from .estimate import Estimate
from .outlines import Outlines
from .pins import Pin
from .relief import Relief
from .sightings import Sightings


@dataclass(frozen=True)
class Freedom:
    """What may change."""

    turn: bool = False  # of the base before the camera
    shift: bool = False
    zoom: bool = False
    axes: tuple[int, ...] = ()  # joints
    values: tuple[int, ...] = ()
    solids: bool | np.ndarray = False  # all, none, or a flag each
    frames: np.ndarray | None = None  # flags; the others keep their base pose and values


@dataclass(frozen=True)
class Priors:
    """Each weight is the cost of a unit: a radian, or a `radius`. Rates are per clip."""

    radius: float = 1.0  # of the object, in world units
    pivot: np.ndarray = field(default_factory=lambda: np.zeros(3))  # where the base turns, in the rest frame
    resting: np.ndarray | None = None  # (k, 4, 4) the base before the camera if it stood still; else as it is now
    base_offset: float = 0.0  # from resting
    base_rate: float = 0.0
    value_rate: float = 0.0
    value_bend: float = 0.0
    place: float = 0.0  # per solid, of its centre from the present one
    structure: float = 0.0
    tidiness: float = 0.0
    bulk: float = 0.0  # of each half size; counts only with tidiness
    thickest: float | None = None  # as `proportion_terms` takes it
    pins: tuple[Pin, ...] = ()
    pin_weight: float = 1e4


@dataclass(frozen=True)
class Voids:
    """Points that no solid of a part may hold. Part p's are `points[starts[p]:starts[p + 1]]`, in the rest frame."""

    points: np.ndarray
    starts: np.ndarray
    noise: float
    weight: float  # per point


@dataclass(frozen=True)
class Evidence:
    tracks: Sightings | None = None
    outlines: Outlines | None = None
    priors: Priors = field(default_factory=Priors)
    voids: Voids | None = None
    relief: Relief | None = None
    on_set: Sightings | None = None  # tracks that move with a base that stands still, but are not on it


def everything(estimate: Estimate, base: bool, solids: bool = False) -> Freedom:
    joints = tuple(range(len(estimate.joints)))
    return Freedom(turn=base, shift=base, axes=joints, values=joints, solids=solids)
