"""Joints from footage with one viewpoint and no depth.

Tracks alone cannot tell such an object from its mirror image in depth, and plain objects have few. So guesses come
from the tracks and from the masks, each is fitted as boxes and a joint to both, and one cost chooses among them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.rigid import frame_about, invert, transform
from ..take.types import Joint
from .adjust import adjust, cost_of, fit_tracks
from .contest import Entrant, contest, same_answer
from .estimate import Estimate, boxes, carried, corners_of, joined
from .evidence import Evidence, Freedom, everything
from .guesses import Sweep, random_joint, sweep_of, with_random_boxes
from .membership import MIN_REACH
from .one_side import Detail, OneSide
from .outlines import SLENDER
from .screws import joint_from
from .sightings import Sightings

OUTLINE_GUESSES, TRACK_GUESSES, BOXES_PER_TRACK_GUESS = 80, 24, 10
JOINT_GAIN = 0.8  # a joint must bring the cost down to this share of a rigid object's
PLAIN_GAIN = 25.0  # or by this much, where a shape that boxes fit badly keeps both costs high
DOOR_SLACK = 1.12  # times a rigid object's cost that a door may reach, since it has a sixth of the freedom
LEAF = 0.3  # a door's thickness over its width, at most
MOVING_PRICE = 7.0  # that a base must save by moving, since a small drift can make up for a misplaced hinge
MIN_SWING = np.radians(5)  # below which a hinge only takes up the errors of a box that overflows the picture
FURTHER_GAIN = 0.7  # and each further joint to this share of the last
STRAY_SHARE = 0.08  # of the sightings that must be far from explained before a further joint is looked for
STRAY_ERROR = 16.0  # mean squared error, in noises
MAX_JOINTS = 4
FAR_FROM_PRIOR = 30.0  # its cost when the model misses it by half as much again as a depth model errs
CONTRADICTED = 1.3  # times the tracks' least cost, past which the depth prior's favourite is not believed

Proposer = Callable[[Sweep, np.random.Generator], Joint]


@dataclass(frozen=True)
class Choice:
    estimate: Estimate
    base_moves: bool
    leads: tuple[
        float, ...
    ]  # per joint, the cost of the best other answer over its own; for none, a joint's over none's
    trusts_relief: bool


def solve_single_view(side: OneSide, report: Callable[[float], None]) -> Choice:
    ranked = contest(side, first_guesses(side, random_joint), lambda done: report(0.8 * done))
    if side.relief is not None and _contradicted(side, ranked):
        return solve_single_view(replace(side, relief=None), report)
    evidence = side.evidence(Detail())
    rigid, rigid_cost = min(
        (adjust(frozen(each, 0), evidence, everything(side.resting, True, True), 25) for each, _ in ranked[:2]),
        key=lambda each: each[1],
    )
    door = Entrant(*adjust(_as_door(side, rigid), evidence, everything(ranked[0].estimate, True, True), 30))
    ranked = sorted(
        ranked + [door] * _swings_by_its_edge(door.estimate, side.setting.radius), key=lambda each: each.cost
    )
    best, cost = ranked[0]
    needed = max(JOINT_GAIN * rigid_cost, rigid_cost - PLAIN_GAIN)
    if cost >= needed or not _moves(best, MIN_REACH * side.setting.radius):
        doors = [each for each in ranked if _swings_by_its_edge(each.estimate, side.setting.radius)]
        door = min(doors, key=lambda each: each.cost, default=Entrant(best, np.inf))
        if door.cost > DOOR_SLACK * rigid_cost:
            return Choice(rigid, True, (cost / needed,), side.relief is not None)
        (best, cost), ranked = door, [door, *ranked]
    leads = [lead_of(side, ranked)]
    standing = [replace(each, camera_from_base=side.resting.camera_from_base) for each, _ in ranked[:3]]
    still, still_cost = min(
        (adjust(each, evidence, everything(each, False, True), 20) for each in standing), key=lambda each: each[1]
    )
    best, base_moves = (still, False) if still_cost < cost + MOVING_PRICE else (best, True)
    while len(leads) < MAX_JOINTS and (guesses := _further_guesses(side, best)):
        ranked = contest(side, guesses, lambda _: None)
        if ranked[0].cost > FURTHER_GAIN * cost or not _moves(ranked[0].estimate, MIN_REACH * side.setting.radius):
            break
        (best, cost), base_moves = ranked[0], True
        leads.append(lead_of(side, ranked))
    return Choice(best, base_moves, tuple(leads), side.relief is not None)


def lead_of(side: OneSide, ranked: list[Entrant], index: int = -1) -> float:
    rivals = [cost for other, cost in ranked if not same_answer(ranked[0].estimate, other, side.setting.radius, index)]
    return min(rivals, default=2 * ranked[0].cost) / ranked[0].cost


def frozen(estimate: Estimate, index: int) -> Estimate:
    """The joint's part fixed to its parent, half way through its travel."""
    travel = estimate.joints[index].values.reshape(len(estimate.frames), -1)[:, 0]
    return estimate.resting_at(int(np.argsort(travel)[len(travel) // 2])).without_joint(index)


def first_guesses(side: OneSide, propose: Proposer) -> list[Estimate]:
    """Whole objects of two parts, on a base that stands still and on one that follows the stillest tracks."""
    setting, rng, guesses = side.setting, np.random.default_rng(0), []
    tracks = setting.sightings(side.tracks, None, side.resting, 2)
    for base in (side.resting, _steadied(side, tracks)):
        sweep = sweep_of(base, side.outlines, setting.centre, setting.radius)
        count = OUTLINE_GUESSES * (3 if sweep.thickness < SLENDER else 1)  # rods can be laid out in many more ways
        guesses += [with_random_boxes(base.with_joint(0, propose(sweep, rng)), sweep, rng) for _ in range(count)]
        moving = tracks.pick(fit_tracks(base, tracks.scaled(depth_pull=6.0)).error > 8)
        guesses += track_guesses(side, base, moving, propose)
    return guesses


def track_guesses(side: OneSide, known: Estimate, moving: Sightings, propose: Proposer) -> list[Estimate]:
    """`known` with one more joint, which carries the `moving` tracks, and several guesses at its boxes."""
    if len(moving) < 6:
        return []
    index, rng, fitted = len(known.joints), np.random.default_rng(1), []
    sweep = sweep_of(known, side.outlines, side.setting.centre, side.setting.radius)
    moving = replace(moving, parts=np.full(len(moving), index + 1), weight=0.3).scaled(blur=2.0, depth_pull=6.0)
    evidence = Evidence(moving.thinned(60), None, replace(side.priors(known.frames), structure=0.0, tidiness=0.0))
    for _ in range(TRACK_GUESSES):
        joint = propose(sweep, rng)
        start = known.with_joint(
            index, replace(joint, parent=int(rng.integers(index + 1)), values=joint.values * rng.integers(2))
        )
        fitted.append(adjust(start, evidence, Freedom(axes=(index,), values=(index,)), 20, 0.003))
    unlike: list[Joint] = []
    for estimate, _ in sorted(fitted, key=lambda each: each[1]):
        joint = estimate.joints[-1]
        if not any(
            (other.kind, other.parent) == (joint.kind, joint.parent) and abs(other.axis @ joint.axis) > 0.95
            for other in unlike
        ):
            unlike.append(joint)
    guesses = []
    for joint in unlike[:4]:
        fits = fit_tracks(known.with_joint(index, joint), moving)
        points = fits.points[fits.error <= np.median(fits.error)]
        along = joint.axis * (joint.axis @ (points.mean(0) - joint.origin))
        estimate = known.with_joint(
            index, replace(joint, origin=joint.origin + along if joint.kind == "hinge" else points.mean(0))
        )
        guesses += [
            with_random_boxes(estimate, sweep, rng, points if index or turn % 3 else None)
            for turn in range(BOXES_PER_TRACK_GUESS)
        ]
    return guesses


def _further_guesses(side: OneSide, known: Estimate) -> list[Estimate]:
    tracks = side.setting.sightings(side.tracks, None, known)
    strays = tracks.pick(fit_tracks(known, tracks).error > STRAY_ERROR)
    return (
        track_guesses(side, known, strays, random_joint)
        if strays.lengths.sum() > STRAY_SHARE * tracks.lengths.sum()
        else []
    )


def _steadied(side: OneSide, tracks: Sightings) -> Estimate:
    """The base as the object's stillest tracks show it: cameras drift, and hands push things about."""
    estimate, flat = side.resting, tracks.scaled(depth_pull=100.0)
    speeds, calm = np.sqrt(fit_tracks(estimate, flat).error) / tracks.lengths, np.zeros(len(tracks), bool)
    for frame in range(len(estimate.frames) - 1):
        present = np.flatnonzero(tracks.overlap(frame, frame + 2) == 2)
        calm[present[np.argsort(speeds[present])[: len(present) // 3 + 1]]] = True
    for blur in (8.0, 2.0):
        evidence = Evidence(side.weighted(flat.pick(calm).thinned(200), blur), None, side.priors(estimate.frames))
        estimate = adjust(estimate, evidence, Freedom(turn=True, shift=True), 10)[0]
    return estimate


def _contradicted(side: OneSide, ranked: list[Entrant]) -> bool:
    """Whether the winner is far from the depth prior, or far from what the tracks and outlines would choose alone."""
    plain = replace(side, relief=None).evidence(Detail())
    freed = min(adjust(estimate, plain, everything(estimate, True, True), 15)[1] for estimate, _ in ranked)
    cost = cost_of(ranked[0].estimate, plain)
    return cost > CONTRADICTED * freed or ranked[0].cost - cost > FAR_FROM_PRIOR


def _last_part(estimate: Estimate) -> np.ndarray:
    return corners_of(estimate.solids)[estimate.solids.part == len(estimate.joints)].reshape(-1, 3)


def _moves(estimate: Estimate, reach: float) -> bool:
    """Whether the last part's corners travel that far against its parent, and by no mere wobble of a hinge."""
    joint = estimate.joints[-1]
    swings = joint.kind != "hinge" or np.ptp(joint.values) >= MIN_SWING
    paths = transform(joint.steps()[:, None], _last_part(estimate))
    return bool(swings and np.linalg.norm(np.ptp(paths, axis=0), axis=1).max() >= reach)


def _as_door(side: OneSide, rigid: Estimate) -> Estimate:
    """The whole object on the hinge that comes closest to its motion, with a slim post along that as its base."""
    steps, solids = side.setting.world_from_base(rigid), rigid.solids
    joint = joint_from("hinge", 0, steps @ invert(steps[0]), transform(steps[0], solids.centre.mean(0)))
    leaf = replace(carried(solids, steps[:1]), part=solids.part + 1)
    reach = np.ptp(corners_of(leaf).reshape(-1, 3) @ joint.axis) / 2
    post = boxes(
        0,
        joint.origin,
        frame_about(joint.axis, leaf.centre[0] - joint.origin + 1e-9),
        np.array([1, 0.02, 0.02]) * reach,
    )
    return replace(side.resting.with_joint(0, joint), solids=joined(post, leaf))


def _swings_by_its_edge(estimate: Estimate, radius: float) -> bool:
    """A door alone in its mask fits as well as an object moved whole, but is flat and hinged at its edge."""
    joint, corners = estimate.joints[-1], _last_part(estimate)
    arms = np.cross(corners - joint.origin, joint.axis)
    by_edge = np.linalg.norm(arms.mean(0)) > 0.35 * np.linalg.norm(arms, axis=1).max()
    variances, directions = np.linalg.eigh(np.cov(corners.T))
    is_leaf = variances[0] < LEAF**2 * variances[1] and abs(directions[:, 0] @ joint.axis) < 0.3
    return bool(joint.kind == "hinge" and by_edge and is_leaf and _moves(estimate, 4 * MIN_REACH * radius))
