"""First guesses at a two-part object seen from one side: a joint and a box per part, drawn at random but not blindly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from ..geometry.camera import project
from ..geometry.rigid import frame_about, invert, rotate, transform, unit
from ..take.types import Joint, Primitives
from .estimate import Estimate, boxes, joined
from .outlines import Outlines

GRID = 40  # places along each side of the sheet on which the masks are compared
SLIDE_SHARE = 0.2  # of the guesses


@dataclass(frozen=True)
class Sweep:
    """How the mask changes on a sheet that faces the camera through the object and moves with its base."""

    view: np.ndarray  # (4, 4) rest from camera, mid-clip
    places: np.ndarray  # (n, 3) rest frame
    inside: np.ndarray  # (k, n) bool, per frame of the estimate
    progress: np.ndarray  # (k,) from 0 to 1 along the main change
    radius: float

    @property
    def steady(self) -> np.ndarray:
        """The places that the object covers throughout."""
        cover = self.inside.mean(0)
        return self.places[cover >= 0.85 * cover.max()]

    def passing(self, frame: int) -> np.ndarray:
        """The places that it covers at this frame and leaves at others."""
        passing = self.inside[frame] & (self.inside.mean(0) < 0.7)
        return self.places[passing] if passing.any() else self.steady


def sweep_of(estimate: Estimate, outlines: Outlines, centre: np.ndarray, radius: float) -> Sweep:
    view = invert(estimate.camera_from_base[len(estimate.frames) // 2])
    sheet = np.stack(np.meshgrid(*[np.linspace(-1.3, 1.3, GRID)] * 2, [0]), -1).reshape(-1, 3) * radius
    places, shown = centre + rotate(view, sheet), np.searchsorted(estimate.frames, outlines.frames)
    pixels = project(outlines.lenses[:, None], transform(estimate.camera_from_base[shown, None], places)) - 0.5
    gaps = np.array(
        [
            map_coordinates(each, at.T[::-1], order=1, cval=1.0)
            for each, at in zip(outlines.subject_distances, pixels, strict=True)
        ]
    )
    signal = (gaps / outlines.radius).clip(-0.05, 0.4)
    progress = np.linalg.svd(signal - signal.mean(0), full_matrices=False)[0][:, 0]
    progress = np.interp(estimate.frames, outlines.frames, (progress - progress.min()) / (np.ptp(progress) + 1e-9))
    nearest = np.abs(estimate.frames[:, None] - outlines.frames).argmin(1)
    return Sweep(view, places, gaps[nearest] < radius / GRID / transform(invert(view), centre)[2], progress, radius)


def random_joint(sweep: Sweep, rng: np.random.Generator) -> Joint:
    """Things stand upright and are filmed from above, so most axes are level or plumb."""
    upright = Rotation.from_euler("yx", [rng.uniform(0, np.pi), rng.uniform(0, 1.2)]).as_matrix()
    axis = unit(rotate(sweep.view, upright[:, int(rng.random() < 0.35)] + 0.1 * rng.normal(size=3)))
    places = sweep.steady
    moving = [sweep.passing(frame).mean(0) for frame in (int(sweep.progress.argmin()), int(sweep.progress.argmax()))]
    origin = places[rng.integers(len(places))]
    if rng.random() < SLIDE_SHARE:
        return Joint(
            "slide",
            0,
            axis,
            origin,
            sweep.progress * rng.uniform(0.15, 0.8) * sweep.radius * np.sign(axis @ (moving[1] - moving[0]) + 1e-12),
        )
    sense = np.sign(axis @ np.cross(moving[0] - origin, moving[1] - origin) + 1e-12) * rng.choice(
        [1, -1], p=[0.75, 0.25]
    )
    return Joint("hinge", 0, axis, origin, sweep.progress * sense * rng.uniform(0.3, 1.9))


def with_random_boxes(
    estimate: Estimate, sweep: Sweep, rng: np.random.Generator, points: tuple[np.ndarray, np.ndarray] | None = None
) -> Estimate:
    """Boxes that reach from the joint to each part's pixels, or to its tracked `points`."""
    joint = estimate.joints[0]
    exposed = np.array([len(sweep.passing(frame)) for frame in range(len(joint.values))], float) ** 2
    frame = int(rng.choice(len(exposed), p=exposed / exposed.sum()))
    back = invert(joint.steps()[frame])
    clouds = [
        _lifted(sweep.steady, sweep, joint, rng),
        transform(back, _lifted(sweep.passing(frame), sweep, joint, rng)),
    ]
    if points is not None:
        clouds = [
            own if len(own) >= 4 and rng.random() < 0.7 else other for own, other in zip(points, clouds, strict=True)
        ]
    return replace(
        estimate,
        solids=joined(*(_box_over(cloud, part, joint, sweep.radius, rng) for part, cloud in enumerate(clouds))),
    )


def _lifted(places: np.ndarray, sweep: Sweep, joint: Joint, rng: np.random.Generator) -> np.ndarray:
    """Pushed along their rays onto a random plane through the joint's origin."""
    eye, ahead = sweep.view[:3, 3], sweep.view[:3, 2]
    normal = unit(ahead + 0.6 * rng.normal(size=3))
    if joint.kind == "hinge" and abs(joint.axis @ ahead) < 0.8:
        normal = unit(normal - joint.axis * (normal @ joint.axis))
    reach = ((joint.origin - eye) @ normal / ((places - eye) @ normal))[:, None]
    limit = 1.2 * sweep.radius / np.linalg.norm(joint.origin - eye)
    return eye + (places - eye) * reach.clip(max(1 - limit, 0.4), 1 + limit)


def _box_over(cloud: np.ndarray, part: int, joint: Joint, radius: float, rng: np.random.Generator) -> Primitives:
    outward = cloud.mean(0) - joint.origin if joint.kind == "hinge" else rng.normal(size=3)
    rotation = frame_about(joint.axis, outward + 0.1 * radius * rng.normal(size=3))
    low, high = np.quantile((cloud - joint.origin) @ rotation, [0.05, 0.95], axis=0)
    if joint.kind == "hinge":
        low[1], high[1] = min(low[1], 0), max(high[1], 0)
    half = np.maximum((high - low) / 2, radius * rng.uniform(0.04, 0.3, 3))
    return boxes(part, joint.origin + rotation @ (low + high) / 2, rotation, half)
