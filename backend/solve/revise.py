"""Second thoughts about joints that were found one at a time.

A part may have been lost half way through the clip, found twice, hung on the wrong parent or given the wrong kind.
Each revision is tried, and kept if the tracks are explained well enough for the joints that it uses.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.rigid import invert, pose, transform
from ..take.types import Joint, JointKind
from .adjust import fit_tracks
from .estimate import Estimate
from .growth import grow
from .membership import EXPLAINED, MIN_TRACKS, NEAR_MISS, Search, decisive_parts, part_errors, with_neighbours
from .screws import joint_from

# What a joint must save, in units of the cost that a typical part's worth of tracks would add if it were unexplained.
PRICES: dict[JointKind, float] = {"slide": 0.1, "hinge": 0.13, "free": 0.45}
CHAIN_PRICE = 0.1  # more for each joint above it, since a longer chain can mend more than it should
SIZES = np.geomspace(0.6, 1.6, 400)  # that a free part may really have, over the one that it was found at
FREE_SUPPORT = 0.08  # share of all sightings that a free part must hold; hands and reflections hold less


def absorbing(search: Search, estimate: Estimate, part: int) -> Estimate:
    """Take in the loose tracks that lie among the part's own, if that helps."""
    for _ in range(3):
        errors = part_errors(estimate, search.tracks)
        owners = with_neighbours(search.tracks, decisive_parts(errors), errors.min(0) > EXPLAINED, part)
        trial = search.polished(search.coaxed(estimate, owners, part), 1)
        gain = 1 - search.cost_of(trial) / search.cost(errors.min(0))
        estimate = trial if gain > 0 else estimate
        if gain < 0.01:
            break
    return estimate


def revise(search: Search, estimate: Estimate) -> Estimate:
    for _ in range(2 * len(estimate.joints)):
        estimate = estimate.resting_at(len(estimate.frames) // 2)
        errors = part_errors(estimate, search.tracks)
        owners, cost = decisive_parts(errors), search.cost(errors.min(0))
        tried = []
        for trial, part in _revisions(search, estimate, owners):
            stake = search.cost(np.where(owners == part, np.inf, errors.min(0))) - cost
            toll = max(stake, 0.05 * cost) * (_price(trial) - _price(estimate))
            tried.append((search.cost_of(trial) + toll, trial))
        reached, best = min(tried, key=lambda each: each[0], default=(cost, estimate))
        if reached > 0.997 * cost:
            break
        estimate = search.polished(best)
    return estimate


def without_weak_joints(search: Search, estimate: Estimate) -> Estimate:
    """A later joint may have taken over what an earlier one half explained."""
    for part in range(len(estimate.joints), 0, -1):
        errors = part_errors(estimate, search.tracks)
        if not (search.supports if estimate.is_leaf(part) else search.moves)(estimate, errors, part):
            estimate = estimate.without_joint(part - 1)
    return estimate


def freeing(search: Search, estimate: Estimate) -> Estimate:
    """Let go of a part whose motion no hinge or slide explains, such as a lid that is lifted off."""
    for part in range(len(estimate.joints), 0, -1):
        if part > len(estimate.joints) or not estimate.is_leaf(part) or estimate.joints[part - 1].kind == "free":
            continue
        errors = part_errors(estimate, search.tracks)
        owners, lengths = decisive_parts(errors), search.tracks.lengths
        spread = with_neighbours(search.tracks, owners, errors.min(0) > EXPLAINED, part)
        helpers = [each for each in estimate.chain(part)[:-1] if not search.supports(estimate, errors, each)]
        if (
            lengths[spread == part].sum() < 1.6 * lengths[owners == part].sum()
            and not helpers
            and len(estimate.joints) == 1
        ):
            continue
        trial = _freed(search, estimate, owners, part)
        after = part_errors(trial, search.tracks)
        own = decisive_parts(after) == len(trial.joints)
        stake = search.cost(np.where(own, np.inf, after.min(0))) - search.cost(after.min(0))
        saved = search.cost(errors.min(0)) - search.cost(after.min(0))
        strays = lengths[own & (errors.min(0) > NEAR_MISS)].sum() > 0.2 * lengths[own].sum() or len(trial.joints) < len(
            estimate.joints
        )
        if (
            strays
            and saved > stake * (_price(trial) - _price(estimate))
            and lengths[own].sum() > FREE_SUPPORT * lengths.sum()
        ):
            estimate = trial
    return estimate


def without_spare_joints(search: Search, estimate: Estimate) -> Estimate:
    """A hinge or slide on the base may hold a stretch of a free part's tracks, from before that part went free."""
    for part in range(len(estimate.joints), 0, -1):
        joint, frees = estimate.joints[part - 1], [k for k, j in enumerate(estimate.joints, 1) if j.kind == "free"]
        if not frees or joint.kind == "free" or joint.parent or not estimate.is_leaf(part):
            continue
        errors = part_errors(estimate, search.tracks)
        owners, cost = decisive_parts(errors), search.cost(errors.min(0))
        stake = search.cost(np.where(owners == part, np.inf, errors.min(0))) - cost
        trials = []
        for free in frees:
            merged = np.where(owners == part, free, owners)
            trial = search.coaxed(estimate.without_joint(part - 1), merged - (merged > part), free - (free > part))
            trials.append(search.polished(trial, 1))
        best = min(trials, key=search.cost_of)
        estimate = best if search.cost_of(best) < cost + max(stake / 2, 0.02 * cost) else estimate
    return estimate


def _price(estimate: Estimate) -> float:
    depths = (len(estimate.chain(part)) - 1 for part in range(1, len(estimate.joints) + 1))
    return sum(PRICES[joint.kind] for joint in estimate.joints) + CHAIN_PRICE * sum(depths)


def _revisions(search: Search, estimate: Estimate, owners: np.ndarray) -> Iterator[tuple[Estimate, int]]:
    """Each with the part whose tracks it puts at stake. Every value of `estimate` is zero in the middle frame."""
    poses, middle = estimate.camera_from_parts(), len(estimate.frames) // 2
    centres = [part_centre(search, estimate, owners, part) for part in range(len(poses))]
    for part, joint in enumerate(estimate.joints, 1):
        if (owners == part).sum() < MIN_TRACKS:
            continue
        for parent in range(len(poses)):
            kind: JointKind
            for kind in () if part in estimate.chain(parent) else ("hinge", "slide"):
                sizes = SIZES[::16] if joint.kind == "free" else np.ones(1)
                options = (
                    _nearest_joint(kind, parent, *_resized(poses[parent], poses[part], centres[part], size, middle))
                    for size in sizes
                )
                other, miss = min(options, key=lambda each: each[1])
                if (kind, parent) != (joint.kind, joint.parent) and miss < (
                    0.3 if joint.kind == "free" else 0.1
                ) * search.priors.radius:
                    trial, numbers = estimate.rehung(part, other)
                    trial = search.coaxed(trial, np.where(owners >= 0, numbers[owners], -1), numbers[part])
                    yield without_weak_joints(search, trial), part
        for twin, other in enumerate(estimate.joints, 1):
            if (
                twin != part
                and estimate.is_leaf(part)
                and (other.kind == joint.kind != "free")
                and abs(other.axis @ joint.axis) > 0.9
            ):
                yield _merged(search, estimate, owners, part, twin), part


def _resized(
    parent: np.ndarray, part: np.ndarray, centre: np.ndarray, size: float, rest: int
) -> tuple[np.ndarray, np.ndarray]:
    """A part's steps against its parent from frame `rest`, and its centre then, at `size` times its size."""
    steps = invert(parent) @ pose(part[:, :3, :3], size * part[:, :3, 3])
    return steps @ invert(steps[rest]), transform(steps[rest], size * centre)


def _nearest_joint(kind: JointKind, parent: int, steps: np.ndarray, centre: np.ndarray) -> tuple[Joint, float]:
    """With how far it leaves the part's centre from its path."""
    joint = joint_from(kind, parent, steps, centre)
    joint = replace(joint, values=joint.values - joint.values[len(steps) // 2])
    return joint, float(np.linalg.norm(transform(joint.steps(), centre) - transform(steps, centre), axis=1).mean())


def part_centre(search: Search, estimate: Estimate, owners: np.ndarray, part: int) -> np.ndarray:
    own = search.tracks.pick(owners == part, part)
    return np.median(fit_tracks(estimate, own).points, axis=0) if len(own) else search.priors.pivot


def _merged(search: Search, estimate: Estimate, owners: np.ndarray, part: int, twin: int) -> Estimate:
    """One joint for both parts' tracks. At each moment it moves as the one that has more of them."""
    kept, dropped = estimate.joints[twin - 1], estimate.joints[part - 1]
    support = [(search.tracks.seen[owners == each, 1:, 4] > 0).sum(0) + 0.1 for each in (twin, part)]
    theirs = np.sign(kept.axis @ dropped.axis) * np.diff(dropped.values) + np.diff(kept.values) * (
        dropped.parent == twin
    )
    rates = (support[0] * np.diff(kept.values) + support[1] * theirs) / sum(support)
    values = np.concatenate([[0], rates.cumsum()])
    trial = estimate.with_joint(twin - 1, replace(kept, values=values - values[len(values) // 2])).without_joint(
        part - 1
    )
    owners = np.where(owners == part, twin, owners)
    return search.polished(search.coaxed(trial, owners - (owners > part), twin - (twin > part)), 1)


def _freed(search: Search, estimate: Estimate, owners: np.ndarray, part: int) -> Estimate:
    """The part as a free one on the base, grown afresh from where it is best tracked."""
    middle = int(np.convolve((search.tracks.seen[owners == part, :, 4] > 0).sum(0), np.ones(7), "same").argmax())
    window = slice(max(0, middle - 4), middle + 5)
    estimate = estimate.resting_at(window.start)
    poses = estimate.camera_from_parts()
    joint = joint_from("free", 0, (invert(poses[0]) @ poses[part])[window], part_centre(search, estimate, owners, part))
    joint = absorbing(
        replace(search, on_set=None, base_moves=False), grow(search, estimate.bare(), joint, window.start), 1
    ).joints[0]
    others = estimate.without_joint(part - 1)
    trial = others.with_joint(len(others.joints), joint)
    for other in range(len(others.joints), 0, -1):  # the free part goes last, and must not keep the others alive
        if trial.is_leaf(other) and not search.supports(trial, part_errors(trial, search.tracks), other):
            trial = trial.without_joint(other - 1)
    return _at_its_true_size(search, search.polished(trial))


def _at_its_true_size(search: Search, estimate: Estimate) -> Estimate:
    """A free part twice as large and far would look the same. At its true size it rests for as long as it can."""
    part = len(estimate.joints)
    if search.tracks.seen[..., 3].any():
        return estimate
    centre = part_centre(search, estimate, decisive_parts(part_errors(estimate, search.tracks)), part)
    poses = estimate.camera_from_parts()
    paths = transform(invert(poses[0]), SIZES[:, None, None] * transform(poses[part], centre))
    unrest = np.log(np.linalg.norm(paths[:, 2:] - paths[:, :-2], axis=2) + 2e-3 * search.priors.radius).sum(1)
    steps, centre = _resized(poses[0], poses[part], centre, SIZES[unrest.argmin()], 0)
    return estimate.with_joint(part - 1, joint_from("free", 0, steps, centre))
