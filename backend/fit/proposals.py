"""Changes worth trying on a set of primitives, beyond the paper's. Lengths are in radii of the object."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations

import numpy as np

from ..geometry.polytopes import BOX, CYLINDER
from ..geometry.rigid import unit
from ..models.solids import ROUNDEST, SHARPEST, Solids, array
from ..solve.estimate import chosen, corners_of
from ..take.types import Joint, Primitives
from .evidence import Marks
from .hollows import BOXY, is_wall, opened

PRUNING_PRICE, MERGING_PRICE = 0.0007, 0.005  # misfit that it is worth to be rid of a primitive
TRIMMING_PRICE = 0.002  # or of an overhang
HOLLOWING_PRICE = 0.02  # or of the solid round a drawer
BULK_DISCOUNT = 0.7  # power of the number saved at once, or one box would be worth any loss of detail
LEAST_FILL = 0.35  # of their common bounds by two primitives, for a merge to be worth trying
MOST_PAIRS = 16  # tried in a pass
HELD = 0.02  # by which a primitive may stick out of another and still count as inside
LEVEL = 0.05  # between two sides that one plane may replace
OVERHANG = 0.15  # beyond the marks, from which a side is in doubt
FEWEST_MARKS = 50  # on a part, for their bounds to mean anything
FEWEST_AHEAD = 6  # stray marks that a side is pushed out for
WIDEST_GAP = 0.3  # that is closed without evidence for it
IN_OPENING = 0.8  # of the way from a box's centre to its open side


@dataclass(frozen=True)
class Change:
    removed: list[int]
    added: Primitives
    worth: float  # the misfit that it may add


def proposals(solids: Primitives, given: list[Change], marks: Marks, joints: tuple[Joint, ...]) -> list[Change]:
    """The `given` changes and all the others."""
    changes = chain(
        given, _drops(solids), _unions(solids), _resizings(solids, marks), _closings(solids), _plainer(solids)
    )
    return list(_hollowed(solids, changes, marks, joints))


def _drops(solids: Primitives) -> Iterator[Change]:
    """Any one primitive: the evidence does not miss one that is buried, doubled, or afloat out of sight."""
    return (Change([row], chosen(solids, []), PRUNING_PRICE) for row in range(len(solids.part)))


def _unions(solids: Primitives) -> Iterator[Change]:
    """One primitive round two that lie side by side, or round a whole part, in place of all that it then holds."""
    corners, volumes, options = corners_of(solids), solids.half_size.prod(1), []
    for part in np.unique(solids.part):
        own = np.flatnonzero(solids.part == part)
        own = own[np.argsort(-volumes[own], kind="stable")]
        for group in [*map(list, combinations(own, 2)), *[list(own)] * (len(own) > 2)]:
            frames = solids.rotation[group[:2]]
            like = group[np.ptp(corners[group].reshape(-1, 3) @ frames, axis=1).prod(1).argmin()]
            sides = _sides(corners[own] @ solids.rotation[like])
            bounds = sides[np.isin(own, group)].max(0)
            held = (sides < bounds + HELD).all((1, 2))
            # A whole part is always tried: from one side, a box may have been taken for three plates.
            fill = 1.0 if len(group) > 2 else volumes[own[held]].sum() / bounds.mean(0).prod()
            # Sides that are nearly level with each other are met half way, by their areas.
            level = (sides[held] > bounds - LEVEL) * (volumes[own[held], None] / sides[held].mean(1))[:, None]
            options.append((fill, list(own[held]), like, bounds, np.average(sides[held], axis=0, weights=level)))
    for fill, held, like, bounds, levelled in sorted(options, key=lambda each: -each[0])[:MOST_PAIRS]:
        if fill > LEAST_FILL:
            worth = MERGING_PRICE * (len(held) - 1) ** BULK_DISCOUNT
            yield Change(held, _within(solids, like, bounds), worth)
            both = _within(solids, like, levelled)
            yield Change(held, both, worth)
            order = np.roll(np.arange(3), 2 - both.half_size.argmax())
            rod = replace(both, rotation=both.rotation[..., order], half_size=both.half_size[:, order])
            other = CYLINDER if both.roundness.max() < BOXY else BOX
            yield Change(held, replace(rod, roundness=np.array([other])), worth)


def _resizings(solids: Primitives, marks: Marks) -> Iterator[Change]:
    """A side that reaches far beyond every mark of its part, where no camera saw it, pulled back; and one that stops
    short of stray marks straight ahead of it, pushed out to them."""
    points, owners = array(marks.points), array(marks.part)
    astray = array(marks.box_distances(Solids.of(solids, marks.points.device)).amin(0)) > HELD
    for row, (corners, rotation) in enumerate(zip(corners_of(solids), solids.rotation, strict=True)):
        own = owners == solids.part[row]
        if not marks.measured or own.sum() < FEWEST_MARKS:
            continue
        sides, reached = _sides(corners @ rotation), _sides(points[own] @ rotation) + HELD
        reaches = _sides((points[own & astray] @ rotation)[:, None])
        beyond = reaches > sides + HELD
        for side in np.ndindex(2, 3):
            options = []
            if sides[side] > reached[side] + OVERHANG and reached[side] + sides[::-1][side] > HELD:
                options += [(reached[side], TRIMMING_PRICE), ((reached + sides)[side] / 2, TRIMMING_PRICE / 2)]
            ahead = reaches[beyond[:, *side] & (beyond.sum((1, 2)) == 1), *side]
            if len(ahead) >= FEWEST_AHEAD:
                options += [(reach, -TRIMMING_PRICE) for reach in np.quantile(ahead, [0.6, 0.98])]
            for reach, worth in options:
                resized = sides.copy()
                resized[side] = reach
                yield Change([row], _within(solids, row, resized), worth)


def _closings(solids: Primitives) -> Iterator[Change]:
    """A plate or a rod lengthened across a small gap, to the next primitive of its part."""
    corners = corners_of(solids)
    for row, rotation in enumerate(solids.rotation):
        sides, others = _sides(corners[row] @ rotation), _sides(corners[solids.part == solids.part[row]] @ rotation)
        gaps, length = -others[:, ::-1] - sides, 2 * solids.half_size[row]
        abreast = (gaps < HELD).all(1)
        for way, axis in np.ndindex(2, 3):
            ahead = gaps[np.delete(abreast, axis, 1).all(1), way, axis]
            ahead = ahead[ahead > -HELD]
            if len(ahead) and HELD < ahead.min() < min(WIDEST_GAP, length[axis] / 2) and length[axis] > length.min():
                closed = sides.copy()
                closed[way, axis] += ahead.min()
                yield Change([row], _within(solids, row, closed), PRUNING_PRICE)


def _hollowed(
    solids: Primitives, changes: Iterable[Change], marks: Marks, joints: tuple[Joint, ...]
) -> Iterator[Change]:
    """The changes with walls in place of any box that would bury a drawer, and the same for the boxes that stand.
    A wall is pruned only if the evidence is against it, not for being out of sight."""
    protected = {row for row in range(len(solids.part)) if is_wall(solids, row)}
    for change in changes:
        walls = opened(change.added, marks, joints)
        if walls is change.added:
            opens = not len(walls.part) and protected & set(change.removed)
            yield replace(change, worth=-TRIMMING_PRICE) if opens else change
            continue
        # What lies across the opening, such as a door, is no part of the walls.
        outward = unit(change.added.centre - walls.centre.mean(0))[0]
        depth = np.abs(outward @ change.added.rotation[0]) @ change.added.half_size[0]
        fronts = (solids.centre - change.added.centre) @ outward / depth
        removed = [row for row in change.removed if fronts[row] < IN_OPENING]
        saved = len(removed) - len(walls.part)
        is_hollow = np.count_nonzero(solids.part[list(protected)] == walls.part[0]) >= len(walls.part) - 1
        yield Change(removed, walls, MERGING_PRICE * saved if saved >= 0 or is_hollow else HOLLOWING_PRICE)
    for row in range(len(solids.part)):
        if len((walls := opened(chosen(solids, [row]), marks, joints)).part) > 1:
            yield Change([row], walls, HOLLOWING_PRICE)


def _plainer(solids: Primitives) -> Iterator[Change]:
    """Nearly square and nearly round made exactly so: training feels the last of that too faintly to get there."""
    plain = snapped(solids, BOXY)
    for row in np.flatnonzero(np.abs(plain.roundness - solids.roundness).max(1) > SHARPEST):
        yield Change([row], chosen(plain, [row]), TRIMMING_PRICE)


def snapped(solids: Primitives, reach: float) -> Primitives:
    """With any roundness within `reach` of a square's or a circle's set to that."""
    ends = [solids.roundness < SHARPEST + reach, solids.roundness > ROUNDEST - reach]
    return replace(solids, roundness=np.select(ends, [SHARPEST, ROUNDEST], solids.roundness))


def _sides(points: np.ndarray) -> np.ndarray:
    """(..., 2, 3) how far (..., n, 3) points reach along each axis, and against it."""
    return np.stack([points.max(-2), -points.min(-2)], -2)


def _within(solids: Primitives, row: int, sides: np.ndarray) -> Primitives:
    """That primitive with other sides, which are measured along its own axes."""
    one = chosen(solids, [row])
    return replace(one, centre=one.rotation @ (sides[0] - sides[1]) / 2, half_size=sides.mean(0, keepdims=True))
