"""First guesses at an object seen from one side: a joint and boxes, drawn at random but not blindly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from ..geometry.camera import project
from ..geometry.rigid import frame_about, invert, rotate, transform, unit
from ..take.types import Joint, JointKind, Primitives
from .estimate import Estimate, boxes, joined
from .outlines import SLENDER, Outlines

GRID = 56  # places along each side of the sheet on which the masks are compared
SLIDE_SHARE = 0.2  # of the guesses


@dataclass(frozen=True)
class Sweep:
    """How the mask changes on a sheet that faces the camera through the object and moves with its base."""

    view: np.ndarray  # (4, 4) rest from camera, mid-clip
    steady: np.ndarray  # (n, 3) places in the rest frame that the object covers throughout
    passing: list[np.ndarray]  # per frame, those that it covers then and leaves at other times
    progress: np.ndarray  # (k,) from 0 to 1 along the main change
    radius: float
    thickness: float  # as `Outlines.thickness`


def sweep_of(estimate: Estimate, outlines: Outlines, centre: np.ndarray, radius: float) -> Sweep:
    """The estimate's frames are those of the outlines."""
    view = invert(estimate.camera_from_base[len(estimate.frames) // 2])
    sheet = np.stack(np.meshgrid(*[np.linspace(-1.3, 1.3, GRID)] * 2, [0]), -1).reshape(-1, 3) * radius
    places = centre + rotate(view, sheet)
    pixels = project(outlines.lenses[:, None], transform(estimate.camera_from_base[:, None], places)) - 0.5
    gaps, unseen = (
        np.array([map_coordinates(each, at.T[::-1], order=1, cval=1.0) for each, at in zip(maps, pixels, strict=True)])
        / outlines.radius
        for maps in (outlines.subject_distances, outlines.distances)
    )
    signal = gaps.clip(-0.05, 0.4)
    progress = np.linalg.svd(signal - signal.mean(0), full_matrices=False)[0][:, 0]
    inside = gaps < np.maximum(1 / GRID, gaps.min(1, keepdims=True) + 1e-9)
    cover = inside.sum(0) / np.maximum(
        (inside | (unseen > 0)).sum(0), 3
    )  # frames in which a hand hides it do not count
    steady = places[cover >= 0.85 * cover.max()]
    passing = [places[each] if each.any() else steady for each in inside & (cover < 0.7)]
    return Sweep(
        view,
        steady,
        passing,
        (progress - progress.min()) / (np.ptp(progress) + 1e-9),
        radius,
        outlines.thickness,
    )


def random_joint(sweep: Sweep, rng: np.random.Generator, kind: JointKind | None = None) -> Joint:
    """Things stand upright and are filmed from above, so most axes are level or plumb."""
    upright = Rotation.from_euler("yx", [rng.uniform(0, np.pi), rng.uniform(0, 1.2)]).as_matrix()
    axis = unit(rotate(sweep.view, upright[:, int(rng.random() < 0.35)] + 0.1 * rng.normal(size=3)))
    origin = sweep.steady[rng.integers(len(sweep.steady))]
    return joint_along(sweep, rng, kind or ("slide" if rng.random() < SLIDE_SHARE else "hinge"), axis, origin)


def joint_along(sweep: Sweep, rng: np.random.Generator, kind: JointKind, axis: np.ndarray, origin: np.ndarray) -> Joint:
    """With values that follow the masks' main change, mostly in the sense that they suggest."""
    start, end = (sweep.passing[frame].mean(0) for frame in (sweep.progress.argmin(), sweep.progress.argmax()))
    if kind == "slide":
        travel = rng.uniform(0.15, 0.8) * sweep.radius * np.sign(axis @ (end - start) + 1e-12)
    else:
        travel = rng.uniform(0.3, 1.9) * np.sign(axis @ np.cross(start - origin, end - origin) + 1e-12)
    return Joint(kind, 0, axis, origin, sweep.progress * travel * rng.choice([1, -1], p=[0.75, 0.25]))


def with_random_boxes(
    estimate: Estimate, sweep: Sweep, rng: np.random.Generator, points: np.ndarray | None = None
) -> Estimate:
    """Boxes for the last joint's part, over its pixels or its `points` in the rest frame, and for a bare base."""
    joint, part, solids = estimate.joints[-1], len(estimate.joints), estimate.solids
    if not len(solids.part):
        solids = _boxes_over(_lifted(sweep.steady, sweep, joint, rng), 0, joint, sweep, rng)
    if points is None:
        exposed = np.array([len(each) for each in sweep.passing], float) ** 2
        frame = int(rng.choice(len(exposed), p=exposed / exposed.sum()))
        points = transform(invert(joint.steps()[frame]), _lifted(sweep.passing[frame], sweep, joint, rng))
    return replace(estimate, solids=joined(solids, _boxes_over(points, part, joint, sweep, rng)))


def _lifted(places: np.ndarray, sweep: Sweep, joint: Joint, rng: np.random.Generator) -> np.ndarray:
    """Pushed along their rays onto a random plane through the joint's origin: along its axis, or for rods across it."""
    eye, ahead = sweep.view[:3, 3], sweep.view[:3, 2]
    normal = unit(ahead + 0.6 * rng.normal(size=3))
    if joint.kind == "hinge" and sweep.thickness < SLENDER and abs(joint.axis @ ahead) > 0.4:
        normal = joint.axis
    elif joint.kind == "hinge" and abs(joint.axis @ ahead) < 0.8:
        normal = unit(normal - joint.axis * (normal @ joint.axis))
    reach = ((joint.origin - eye) @ normal / ((places - eye) @ normal))[:, None]
    limit = 1.2 * sweep.radius / np.linalg.norm(joint.origin - eye)
    return eye + (places - eye) * reach.clip(max(1 - limit, 0.4), 1 + limit)


def _boxes_over(cloud: np.ndarray, part: int, joint: Joint, sweep: Sweep, rng: np.random.Generator) -> Primitives:
    """One that reaches out from the joint; for a slender object, often one along each of a few pieces."""
    pieces = [cloud]
    for _ in range(rng.integers(1, 4 - min(part, 1)) * (sweep.thickness < SLENDER and rng.random() < 0.7)):
        stoutest = pieces.pop(int(np.argmax([_spread(piece)[0][1] * len(piece) for piece in pieces])))
        along = stoutest @ (_spread(stoutest)[1][:, 2] + 0.3 * rng.normal(size=3))
        near = along <= np.quantile(along, rng.uniform(0.25, 0.75))
        pieces += [piece for piece in (stoutest[near], stoutest[~near]) if len(piece)]
    found = []
    for piece in sorted(pieces, key=len, reverse=True):
        reaches = len(pieces) == 1 and joint.kind == "hinge"
        outward = (
            piece.mean(0) - joint.origin
            if reaches
            else _spread(piece)[1][:, 2] * sweep.radius * (1 if len(pieces) > 1 else 0.1)
        )
        rotation = frame_about(joint.axis, outward + 0.1 * sweep.radius * rng.normal(size=3))
        low, high = np.quantile((piece - joint.origin) @ rotation, [0.05, 0.95], axis=0)
        if reaches:
            low[1], high[1] = min(low[1], 0), max(high[1], 0)
        half = np.maximum((high - low) / 2, sweep.radius * min(sweep.thickness + 0.02, 0.3) * rng.uniform(0.15, 1, 3))
        found.append(boxes(part, joint.origin + rotation @ (low + high) / 2, rotation, half))
    return joined(*found)


def _spread(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances, ascending, and their directions in columns."""
    centred = points - points.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(points))
    return variances, directions
