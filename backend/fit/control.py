"""D-Prism's adaptive control: clone, merge and prune. Lengths are in radii of the object.

The paper trains for thousands of steps after each change, and so can afford wrong ones. Here a merge or a pruning is
a proposal, which stands only if the evidence loses less by it than the primitives saved are worth.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.stats import qmc
from torch import Tensor

from ..geometry.polytopes import BOX, CYLINDER
from ..models.articulation import Articulation
from ..models.solids import ROUNDEST, SHARPEST, Solids, array, tensor
from ..solve.estimate import chosen, corners_of, joined
from ..take.types import Primitives
from .evidence import Evidence, Marks
from .losses import occupancy

RESTLESS_SHARE = 0.15  # of a primitive's Gaussians with large gradients, from which it is cloned
MOST_CLONES = 3  # at a time
LARGE = 0.1  # half size from which a primitive is halved before it is cloned
LINKED, COVERED, MINOR = 0.7, 0.8, 1 / 3  # shares of a primitive's volume, for the paper's merging
FADED = 0.3  # opacity
VOLUME_GAP = 10.0
PRUNING_PRICE, MERGING_PRICE = 0.0007, 0.006  # misfit that it is worth to be rid of a primitive
TRIMMING_PRICE = 0.002  # or of an overhang
LEAST_FILL = 0.35  # of their common bounds by two primitives, for a merge to be worth trying
MOST_PAIRS = 16
HELD = 0.02  # by which a primitive may stick out of another and still count as inside
LEVEL = 0.05  # between two sides that one plane may replace
BOXY = 0.2  # roundness
OVERHANG = 0.15  # beyond the marks, from which a side is in doubt
FEWEST_MARKS = 50  # on a part, for their bounds to mean anything
FEWEST_AHEAD = 6  # stray marks that a side is pushed out for
PASSES = 5
INSIDE = 2 * qmc.Halton(3, scramble=False).random(129)[1:] - 1  # points spread through a primitive's bounding box


@dataclass(frozen=True)
class Change:
    removed: list[int]
    added: Primitives
    worth: float  # the misfit that it may add


def cloned(solids: Primitives, restless: np.ndarray) -> Primitives:
    """`restless` is each primitive's share of Gaussians with large gradients. A large primitive and its clone each
    take half of its length; a small one's clone is put half its size further along."""
    worst = np.argsort(-restless, kind="stable")[:MOST_CLONES]
    worst = worst[restless[worst] > RESTLESS_SHARE]
    centre, half_size, clones = solids.centre.copy(), solids.half_size.copy(), []
    for row in worst:
        axis = half_size[row].argmax()
        step = solids.rotation[row, :, axis] * half_size[row, axis]
        if half_size[row, axis] > LARGE:
            half_size[row, axis] /= 2
        centre[row] -= step / 2
        clones.append(centre[row] + step)
    solids = replace(solids, centre=centre, half_size=half_size)
    return joined(solids, replace(chosen(solids, worst), centre=np.reshape(clones, (-1, 3))))


@torch.no_grad()
def simplified(
    trained: Solids, evidence: Evidence, articulation: Articulation, frames: Tensor, boldness: float
) -> Primitives:
    """Merged and pruned for as long as that pays, at `boldness` times the prices. Overlap is averaged over `frames`."""
    device, poses = trained.centre.device, articulation(frames)

    def carry(points: np.ndarray, source: int, target: int) -> np.ndarray:
        pose = poses[len(poses) // 2, source]
        in_camera = tensor(points, device) @ pose[:3, :3].T + pose[:3, 3]
        return array(articulation.carried_back(in_camera, target, int(frames[len(poses) // 2])))

    solids, changes = trained, [*_prunings(trained), *_paper_merges(trained, poses, carry)]
    for _ in range(PASSES):
        before = solids.primitives()
        changes += [*_drops(before), *_unions(before), *_resizings(before, evidence.marks), *_plainer(before)]
        after = _decide(before, changes, evidence, boldness)
        if after is before:
            break
        solids, changes = Solids.of(after, device), []
    return solids.primitives()


def _decide(solids: Primitives, changes: list[Change], evidence: Evidence, boldness: float) -> Primitives:
    """Takes the changes from the best down, for as long as each still pays."""
    everything = joined(solids, *(change.added for change in changes))
    rows, count = evidence.rows(Solids.of(everything, evidence.filled.device)), len(solids.part)
    ends = count + np.cumsum([0, *(len(change.added.part) for change in changes)])

    def applied(kept: list[int], index: int) -> list[int]:
        return [row for row in kept if row not in changes[index].removed] + list(range(ends[index], ends[index + 1]))

    def gain(kept: list[int], misfit: float, index: int) -> float:
        trial = applied(kept, index)
        if not set(changes[index].removed) <= set(kept) or set(everything.part[trial]) != set(solids.part):
            return -np.inf
        return misfit - evidence.misfit(rows[trial]) + boldness * changes[index].worth

    kept = first = list(range(count))
    misfit = evidence.misfit(rows[kept])
    gains = np.array([gain(kept, misfit, index) for index in range(len(changes))])
    for index in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        if gain(kept, misfit, index) > 0:
            kept = applied(kept, index)
            misfit = evidence.misfit(rows[kept])
    return solids if kept is first else chosen(everything, kept)


def _prunings(trained: Solids) -> Iterator[Change]:
    """Each faded primitive, and all of those under a tenfold gap in volume together."""
    nothing, volumes = chosen(trained.primitives(), []), array(trained.volume())
    for row in np.flatnonzero(array(trained.opacity) < FADED):
        yield Change([row], nothing, MERGING_PRICE)
    order = np.argsort(volumes)
    for gap in np.flatnonzero(volumes[order[1:]] > VOLUME_GAP * volumes[order[:-1]]):
        yield Change(list(order[: gap + 1]), nothing, PRUNING_PRICE * (gap + 1))


def _drops(solids: Primitives) -> Iterator[Change]:
    """Any one primitive: the evidence does not miss one that is buried, doubled, or afloat out of sight."""
    return (Change([row], chosen(solids, []), PRUNING_PRICE) for row in range(len(solids.part)))


def _covered(solids: Solids, poses: Tensor) -> np.ndarray:
    """(n, n) the share of each primitive that lies in each other one, under (parts, 4, 4) poses."""
    shares = array(occupancy(solids, solids.poses(poses), tensor(INSIDE, poses.device)).mean(2))
    return shares / shares.diagonal()[:, None] * (1 - np.eye(len(shares)))


def _paper_merges(
    trained: Solids, poses: Tensor, carry: Callable[[np.ndarray, int, int], np.ndarray]
) -> Iterator[Change]:
    """Groups that overlap all through the clip, whatever their parts, become one like the largest of them."""
    solids, volumes = trained.primitives(), array(trained.volume())
    covered = np.mean([_covered(trained, each) for each in poses], axis=0)
    count, labels = connected_components(
        (covered > LINKED) & (covered == covered.max(1, keepdims=True)), directed=False
    )
    for group in (np.flatnonzero(labels == label) for label in range(count)):
        if len(group) == 1:
            continue
        largest = group[volumes[group].argmax()]
        minor = (volumes[group] < MINOR * volumes[largest]) | (covered[group].max(1) > COVERED)
        rest, part = group[~minor | (group == largest)], solids.part[largest]
        centres = [carry(solids.centre[row, None], solids.part[row], part)[0] for row in rest]
        centre = np.average(centres, axis=0, weights=volumes[rest])
        yield Change(
            list(group), replace(chosen(solids, [largest]), centre=centre[None]), MERGING_PRICE * (len(group) - 1)
        )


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
            fill = volumes[own[held]].sum() / bounds.mean(0).prod()
            # Sides that are nearly level with each other are met half way, by their areas.
            level = (sides[held] > bounds - LEVEL) * (volumes[own[held], None] / sides[held].mean(1))[:, None]
            options.append((fill, list(own[held]), like, bounds, np.average(sides[held], axis=0, weights=level)))
    for fill, held, like, bounds, levelled in sorted(options, key=lambda each: -each[0])[:MOST_PAIRS]:
        if fill > LEAST_FILL:
            yield Change(held, _within(solids, like, bounds), MERGING_PRICE * (len(held) - 1))
            both = _within(solids, like, levelled)
            yield Change(held, both, MERGING_PRICE * (len(held) - 1))
            order = np.roll(np.arange(3), 2 - both.half_size.argmax())
            rod = replace(both, rotation=both.rotation[..., order], half_size=both.half_size[:, order])
            other = CYLINDER if both.roundness.max() < BOXY else BOX
            yield Change(held, replace(rod, roundness=np.array([other])), MERGING_PRICE * (len(held) - 1))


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
