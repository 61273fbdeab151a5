"""Changes to the solver's solids that may be worth trying."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..geometry.polytopes import CYLINDER, ELLIPSOID
from ..geometry.rigid import frame_about, invert, transform
from ..solve.adjust import fit_outlines, fit_tracks
from ..solve.estimate import Estimate, boxes, carried, chosen, corners_of, walls_of
from ..solve.evidence import Evidence, Voids
from ..take.types import Primitives

LARGE, WALL = 0.22, 0.04  # object radii: a half size past a handle's, and a wall's thickness
CLOSED = 0.7  # share of a side that solids must cover for it to count as a wall
OPEN = 0.002  # share of the voids that must lie behind a side for it to count as an opening
CASE_FAVOUR = 3.0  # prices
ROUNDING_PRICE = 0.25  # of a solid's price; a box is kept unless a round shape does this much better


@dataclass(frozen=True)
class Change:
    removed: list[int]
    added: Primitives
    bias: float = 0.0  # in prices, beyond the one for each solid that it adds
    fixed: bool = False  # judged as it is, without being fitted first


def merges(solids: Primitives) -> Iterator[Change]:
    """Pairs in one part that nearly fill their common bounds."""
    corners, volumes, options = corners_of(solids), solids.half_size.prod(1), []
    for large, small in np.argwhere((solids.part[:, None] == solids.part) & (volumes[:, None] > volumes)):
        local = corners[[large, small]].reshape(-1, 3) @ solids.rotation[large]
        half = np.ptp(local, axis=0) / 2
        both = replace(
            chosen(solids, [large]), centre=(solids.rotation[large] @ (local.min(0) + half))[None], half_size=half[None]
        )
        options.append(((volumes[large] + volumes[small]) / half.prod(), Change([large, small], both)))
    yield from (change for fill, change in sorted(options, key=lambda each: -each[0])[:8] if fill > 0.35)


def splits(estimate: Estimate, evidence: Evidence) -> Iterator[Change]:
    """The worst solids in two halves along each long side, with a gap that lets a hollow open."""
    assert evidence.outlines is not None and evidence.tracks is not None
    solids, fits = estimate.solids, fit_tracks(estimate, evidence.tracks)
    blame = fit_outlines(estimate, evidence.outlines)[0]
    np.add.at(
        blame,
        fits.solid[fits.solid >= 0],
        evidence.tracks.scales.surface_weight * np.log1p(fits.distance[fits.solid >= 0]),
    )
    for index in np.argsort(-blame)[:3]:
        for axis in np.flatnonzero(solids.half_size[index] > 0.2 * solids.half_size[index].max()):
            for share in (0.5, 0.15):
                halves, along = (
                    chosen(solids, [index, index]),
                    solids.rotation[index, :, axis] * solids.half_size[index, axis],
                )
                halves.centre[:] += np.outer([-1, 1], along * (1 - share))
                halves.half_size[:, axis] *= share
                yield Change([index], halves)


def additions(estimate: Estimate, evidence: Evidence, rng: np.random.Generator) -> Iterator[Change]:
    """Boxes over clusters of tracked points that lie off the model, and of mask that it leaves bare."""
    assert evidence.outlines is not None and evidence.tracks is not None
    outlines, radius, solids = evidence.outlines, evidence.priors.radius, estimate.solids
    fits = fit_tracks(estimate, evidence.tracks)
    astray = (fits.distance > 6) & (fits.error < 2)
    clouds = [(part, fits.points[astray & (fits.part == part)]) for part in np.unique(solids.part)]
    gaps = fit_outlines(estimate, outlines)[1]
    bare, poses = (
        (gaps > 2 * outlines.noise) & (outlines.samples[..., 3] >= 0),
        estimate.camera_from_parts()[:, np.searchsorted(estimate.frames, outlines.frames)],
    )
    for view in rng.choice(len(gaps), 2, p=(bare.sum(1) + 1e-9) / (bare.sum(1) + 1e-9).sum()):
        rays = np.pad(outlines.samples[view, bare[view], :2], ((0, 0), (0, 1)), constant_values=1)
        for part in np.unique(solids.part) if len(rays) else ():
            # At the depth of whichever of the part's corners or centres shows nearest.
            marks = transform(
                poses[part, view],
                np.vstack([*corners_of(chosen(solids, solids.part == part)), solids.centre[solids.part == part]]),
            )
            depths = marks[KDTree(marks / marks[:, 2:]).query(rays, 3)[1], 2].mean(1)
            clouds.append((part, transform(invert(poses[part, view]), rays * depths[:, None])))
    for part, cloud in clouds:
        if len(cloud) < 3:
            continue
        around = KDTree(cloud).query_ball_point(cloud, 0.25 * radius)
        cluster = cloud[around[int(np.argmax([len(each) * rng.uniform(0.6, 1) for each in around]))]]
        own = np.flatnonzero(solids.part == part)
        directions = np.linalg.eigh((cluster - cluster.mean(0)).T @ (cluster - cluster.mean(0)))[1]
        for rotation in (
            solids.rotation[own[solids.half_size[own].prod(1).argmax()]],
            frame_about(directions[:, 2], directions[:, 1]),
        ):
            low, high = np.quantile(cluster @ rotation, [0.05, 0.95], axis=0)
            yield Change(
                [], boxes(part, rotation @ (low + high) / 2, rotation, np.maximum((high - low) / 2, 0.02 * radius))
            )


def _bounds(solids: Primitives, radius: float) -> Iterator[tuple[np.ndarray, Primitives]]:
    """Each part's large solids, and the box round them."""
    for part in np.unique(solids.part):
        large = np.flatnonzero((solids.part == part) & (solids.half_size.max(1) > LARGE * radius))
        if len(large):
            rotation = solids.rotation[large[np.sort(solids.half_size[large])[:, 1:].prod(1).argmax()]]
            local = corners_of(solids)[large].reshape(-1, 3) @ rotation
            yield large, boxes(part, rotation @ (local.min(0) + local.max(0)) / 2, rotation, np.ptp(local, axis=0) / 2)


def cases(solids: Primitives, evidence: Evidence) -> Iterator[Change]:
    """A part's large solids as one box or as five walls, either of which is likelier than loose pieces."""
    radius, voids = evidence.priors.radius, evidence.voids
    for large, box in _bounds(solids, radius):
        if len(large) > 1:
            yield Change(large.tolist(), box, -CASE_FAVOUR)
        for opening in range(6 * (box.half_size.min() > 2 * WALL * radius)):
            if voids is not None and not _is_open(box, opening, voids):
                continue
            sides = chosen(walls_of(box, WALL * radius), np.arange(6) != opening)
            yield Change(large.tolist(), sides, (-CASE_FAVOUR * (len(large) > 2) - 2) * (voids is not None))


def _is_open(box: Primitives, side: int, voids: Voids) -> bool:
    """Whether empty space was seen well inside the middle of that side."""
    own = voids.points[voids.starts[box.part[0]] : voids.starts[box.part[0] + 1]]
    local = (own - box.centre) @ box.rotation[0] / box.half_size
    outward = local[:, side % 3] * (1 if side < 3 else -1)
    return bool(((np.abs(local) < 0.85).all(1) & (outward > 0.2)).mean() > OPEN) if len(own) else False


def closures(solids: Primitives, radius: float) -> Iterator[Change]:
    """A wall on each open side of a part that is made of walls, to stay if nothing shows that side to be open."""
    for large, box in _bounds(solids, radius):
        local = (corners_of(solids)[large] - box.centre) @ box.rotation[0]
        shares = np.ptp(local, axis=1) / (2 * box.half_size)
        reaching = np.hstack([local.max(1), -local.min(1)]) > np.tile(box.half_size[0], 2) - 2 * WALL * radius
        closed = (reaching * np.tile(shares.prod(1, keepdims=True) / shares, 2)).sum(0) > CLOSED
        if closed.sum() >= 3 and box.half_size.min() > 2 * WALL * radius:
            inner = walls_of(replace(box, half_size=box.half_size - WALL * radius / 2), WALL * radius)
            yield from (Change([], chosen(inner, [side]), -1.7, fixed=True) for side in np.flatnonzero(~closed))


def handovers(estimate: Estimate) -> Iterator[Change]:
    """A solid to a neighbouring part. What could be either's, like a foot under a swivel, is the parent's."""
    for child, joint in enumerate(estimate.joints, 1):
        step = joint.steps()[len(joint.values) // 2]
        for giver, taker, move, bias in ((child, joint.parent, step, -0.5), (joint.parent, child, invert(step), 1.0)):
            for index in np.flatnonzero(estimate.solids.part == giver):
                one = replace(chosen(estimate.solids, [index]), part=np.zeros(1, int))
                yield Change([index], replace(carried(one, move[None]), part=np.array([taker])), bias)


def roundings(solids: Primitives) -> Iterator[Change]:
    for index in range(len(solids.part)):
        one = chosen(solids, [index])
        yield Change(
            [index], replace(one, roundness=np.array([ELLIPSOID]), half_size=1.2 * one.half_size), ROUNDING_PRICE
        )
        for order in ([0, 1, 2], [1, 2, 0], [2, 0, 1]):
            half = one.half_size[:, order] * (1.1, 1.1, 1)
            yield Change(
                [index],
                replace(one, roundness=np.array([CYLINDER]), rotation=one.rotation[..., order], half_size=half),
                ROUNDING_PRICE,
            )
