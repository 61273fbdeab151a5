"""Many guesses fitted roughly, and fewer and fewer of them more and more closely."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..geometry.rigid import invert
from ..take.types import Joint
from .adjust import adjust
from .estimate import Estimate
from .evidence import Evidence, everything
from .one_side import Detail, OneSide

SAME_AXIS = np.radians(20)  # within which two joints are the same answer
SAME_PLACE = 0.2  # object radii, likewise


@dataclass(frozen=True)
class Round:
    entrants: int
    alike: int  # of them that may be the same answer
    steps: int
    detail: Detail
    base_moves: bool


ROUNDS = (
    Round(1000, 1000, 6, Detail(9, 4, 40, 3.0), False),
    Round(60, 20, 12, Detail(9, 3, 60, 2.0), False),
    Round(20, 6, 12, Detail(13, 2, 120, 1.4), True),
    Round(6, 2, 25, Detail(), True),
)


class Entrant(NamedTuple):
    estimate: Estimate
    cost: float


def contest(side: OneSide, guesses: list[Estimate], report: Callable[[float], None], index: int = -1) -> list[Entrant]:
    """The finalists, best first. They are compared by their joints at `index`."""
    ranked = [Entrant(guess, 0.0) for guess in guesses]
    with ThreadPoolExecutor(2) as pool:
        for number, heat in enumerate(ROUNDS):
            entrants = _varied(ranked, heat, side.setting.radius, index) if number else guesses
            refit = partial(_refit, side.views(heat.detail), side.evidence(heat.detail), heat)
            ranked = sorted(pool.map(refit, entrants), key=lambda each: each.cost)
            report((number + 1) / len(ROUNDS))
    return ranked


def same_way(first: Joint, second: Joint) -> bool:
    """Whether two joints turn or slide in the same sense. A mirror twin may differ in nothing else."""
    return (
        "free" in (first.kind, second.kind) or first.axis @ second.axis * np.cov(first.values, second.values)[0, 1] >= 0
    )


def same_answer(first: Estimate, second: Estimate, radius: float, index: int) -> bool:
    a, b = first.joints[index], second.joints[index]
    centre = first.solids.centre[first.solids.part == index % len(first.joints) + 1].mean(0)
    arms = [np.cross(np.cross(joint.axis, joint.origin - centre), joint.axis) for joint in (a, b)]
    near = (
        a.kind == "slide"
        or np.linalg.norm(np.cross(arms[0] - arms[1], first.camera_from_base[0, 2, :3])) < SAME_PLACE * radius
    )
    return bool(
        (a.kind, a.parent) == (b.kind, b.parent)
        and abs(a.axis @ b.axis) > np.cos(SAME_AXIS)
        and near
        and same_way(a, b)
    )


def _varied(ranked: list[Entrant], heat: Round, radius: float, index: int) -> list[Estimate]:
    """The best, without letting one answer crowd out its rivals."""
    groups: list[list[Estimate]] = []
    chosen: list[Estimate] = []
    for estimate, _ in ranked[: 3 * heat.entrants]:
        group = next((each for each in groups if same_answer(each[0], estimate, radius, index)), None)
        if group is None:
            groups.append(group := [])
        if len(group) < heat.alike:
            group.append(estimate)
            chosen.append(estimate)
    return chosen[: heat.entrants]


def _refit(views: np.ndarray, evidence: Evidence, heat: Round, estimate: Estimate) -> Entrant:
    """Fit on some of the frames, and carry the change over to the others."""
    fitted, cost = adjust(estimate.during(views), evidence, everything(estimate, heat.base_moves, True), heat.steps)
    spread, before = fitted.at(estimate.frames), estimate.during(views).at(estimate.frames)
    joints = tuple(
        replace(new, values=old.values + new.values - was.values)
        for old, new, was in zip(estimate.joints, spread.joints, before.joints, strict=True)
    )
    base = estimate.camera_from_base @ invert(before.camera_from_base) @ spread.camera_from_base
    return Entrant(replace(spread, joints=joints, camera_from_base=base), cost)
