"""Changes that no gradient makes: solids are split, added, merged, dropped and rounded while that pays its price."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..geometry.polytopes import CYLINDER, ELLIPSOID
from ..geometry.rigid import frame_about, invert, transform
from ..solve.adjust import Evidence, Freedom, adjust, cost_of, fit_outlines, fit_tracks
from ..solve.estimate import Estimate, boxes, carried, chosen, corners_of, joined
from ..take.types import Primitives

MOST_SOLIDS = 28
LEAST_PRICE = 1.0  # of a solid, however well the model already fits
LARGE, WALL = 0.22, 0.02  # object radii: a half size past a handle's, and half a wall's thickness
CASE_FAVOUR = 3.0  # prices
HOPE = 6.0  # prices by which a change may still lose after two steps, and be fitted further
ROUNDING_PRICE = 0.25  # of a solid's price; a box is kept unless a round shape does this much better


@dataclass(frozen=True)
class Change:
    removed: list[int]
    added: Primitives
    bias: float = 0.0  # in prices, beyond the one for each solid that it adds


def remodel(estimate: Estimate, evidence: Evidence, freedom: Freedom, price: float, rounds: int) -> Estimate:
    """`freedom` holds for the adjustments between changes. A solid must lower the cost by the share `price`."""
    rng = np.random.default_rng(0)
    estimate, cost = adjust(estimate, evidence, freedom, 12)
    for _ in range(rounds):
        before = estimate.solids
        estimate = _simplified(estimate, evidence, max(price * cost, LEAST_PRICE))
        if len(estimate.solids.part) < MOST_SOLIDS:
            estimate = _apply(
                estimate,
                evidence,
                [*_splits(estimate, evidence), *_additions(estimate, evidence, rng)],
                max(price * cost, LEAST_PRICE),
            )
        if estimate.solids is before:
            break
        estimate, cost = adjust(estimate, evidence, freedom, 8)
    estimate = _apply(estimate, evidence, list(_roundings(estimate.solids)), max(price * cost, LEAST_PRICE))
    estimate, cost = adjust(estimate, evidence, freedom, 8)
    price = max(price * cost, LEAST_PRICE)
    estimate = _apply(estimate, evidence, list(_handovers(estimate)), price)
    estimate = adjust(_simplified(estimate, evidence, price), evidence, freedom, 8)[0]
    # Walls that nothing shows would wither under the pull to be compact.
    evidence = replace(evidence, priors=replace(evidence.priors, bulk=0.0))
    for _ in range(2 if rounds else 0):
        estimate = _apply(estimate, evidence, list(_cases(estimate.solids, evidence.priors.radius)), price)
    return estimate


def _rougher(evidence: Evidence) -> Evidence:
    """Half of the samples at twice the weight, for the many trials."""
    assert evidence.outlines is not None and evidence.tracks is not None
    tracks, outlines = evidence.tracks.pick(np.arange(0, len(evidence.tracks), 2)), evidence.outlines
    tracks = replace(tracks, weight=2 * tracks.weight).scaled(surface_weight=2 * tracks.scales.surface_weight)
    return replace(evidence, tracks=tracks, outlines=outlines.pick(np.arange(0, len(outlines.frames), 2)))


def _changed(estimate: Estimate, changes: list[Change]) -> Estimate:
    kept = np.setdiff1d(np.arange(len(estimate.solids.part)), [index for change in changes for index in change.removed])
    return replace(estimate, solids=joined(chosen(estimate.solids, kept), *(change.added for change in changes)))


def _apply(estimate: Estimate, evidence: Evidence, changes: list[Change], price: float) -> Estimate:
    """Fit each change alone, then take them from the best down for as long as each still pays."""

    def toll(change: Change) -> float:
        return price * (len(change.added.part) - len(change.removed) + change.bias)

    rough = _rougher(evidence)
    cost, fitted = cost_of(estimate, rough), []
    for change in changes:
        trial = _changed(estimate, [change])
        fresh = np.arange(len(trial.solids.part))[::-1] < len(change.added.part)
        trial, reached = adjust(trial, rough, Freedom(solids=fresh), 2, 0.002)
        if reached + toll(change) < cost + HOPE * price:
            trial, reached = adjust(trial, rough, Freedom(solids=fresh), 6, 0.002)
        if reached + toll(change) < cost + price / 2:
            fitted.append((reached + toll(change), replace(change, added=chosen(trial.solids, fresh))))
    taken: list[Change] = []
    cost = cost_of(estimate, evidence)
    for _, change in sorted(fitted, key=lambda each: each[0]):
        trial = _changed(estimate, [*taken, change])
        clash = any(set(change.removed) & set(other.removed) for other in taken)
        if (
            not clash
            and set(trial.solids.part) == set(estimate.solids.part)
            and (reached := cost_of(trial, evidence)) + toll(change) < cost
        ):
            taken, cost = [*taken, change], reached
    return _changed(estimate, taken) if taken else estimate


def _simplified(estimate: Estimate, evidence: Evidence, price: float) -> Estimate:
    solids = estimate.solids
    drops = [
        Change([index], chosen(solids, []))
        for index in range(len(solids.part))
        if (solids.part == solids.part[index]).sum() > 1
    ]
    estimate = _apply(estimate, evidence, drops, price)
    return _apply(estimate, evidence, list(_merges(estimate.solids)), price)


def _merges(solids: Primitives) -> Iterator[Change]:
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


def _splits(estimate: Estimate, evidence: Evidence) -> Iterator[Change]:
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


def _additions(estimate: Estimate, evidence: Evidence, rng: np.random.Generator) -> Iterator[Change]:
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


def _cases(solids: Primitives, radius: float) -> Iterator[Change]:
    """A part's large solids as one box, or as five walls. Either is likelier than pieces that leave unseen sides open."""
    for part in np.unique(solids.part):
        large = np.flatnonzero((solids.part == part) & (solids.half_size.max(1) > LARGE * radius))
        if not len(large):
            continue
        rotation = solids.rotation[large[np.sort(solids.half_size[large])[:, 1:].prod(1).argmax()]]
        local = corners_of(solids)[large].reshape(-1, 3) @ rotation
        middle, half = (local.min(0) + local.max(0)) / 2, np.ptp(local, axis=0) / 2
        if len(large) > 1:
            yield Change(large.tolist(), boxes(part, rotation @ middle, rotation, half), -CASE_FAVOUR)
        wall, outwards = WALL * radius, np.vstack([np.eye(3), -np.eye(3)])
        walls = boxes(
            part,
            (middle + outwards * (half - wall)) @ rotation.T,
            np.tile(rotation, (6, 1, 1)),
            np.where(outwards, wall, half),
        )
        for opening in range(6 * (half.min() > 3 * wall)):
            yield Change(large.tolist(), chosen(walls, np.arange(6) != opening), -CASE_FAVOUR * (len(large) > 2) - 2)


def _handovers(estimate: Estimate) -> Iterator[Change]:
    """A solid to a neighbouring part. What could be either's, like a foot under a swivel, is the parent's."""
    for child, joint in enumerate(estimate.joints, 1):
        step = joint.steps()[len(joint.values) // 2]
        for giver, taker, move, bias in ((child, joint.parent, step, -0.5), (joint.parent, child, invert(step), 1.0)):
            for index in np.flatnonzero(estimate.solids.part == giver):
                one = replace(chosen(estimate.solids, [index]), part=np.zeros(1, int))
                yield Change([index], replace(carried(one, move[None]), part=np.array([taker])), bias)


def _roundings(solids: Primitives) -> Iterator[Change]:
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
