"""D-Prism's adaptive control: clone, merge and prune. Lengths are in radii of the object.

The paper trains for thousands of steps after each change, and so can afford wrong ones. Here a merge or a pruning is
a proposal, which stands only if the evidence loses less by it than the primitives saved are worth.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.stats import qmc
from torch import Tensor

from ..models.articulation import Articulation
from ..models.solids import Solids, array, tensor
from ..solve.estimate import chosen, joined
from ..take.types import Primitives
from .evidence import Evidence
from .losses import occupancy
from .proposals import MERGING_PRICE, PRUNING_PRICE, Change, proposals

RESTLESS_SHARE = 0.15  # of a primitive's Gaussians with large gradients, from which it is cloned
MOST_CLONES = 3  # at a time
LARGE = 0.1  # half size from which a primitive is halved before it is cloned
LINKED, COVERED, MINOR = 0.7, 0.8, 1 / 3  # shares of a primitive's volume, for the paper's merging
FADED = 0.3  # opacity
VOLUME_GAP = 10.0
PASSES = 5
INSIDE = 2 * qmc.Halton(3, scramble=False).random(129)[1:] - 1  # points spread through a primitive's bounding box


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
        changes = proposals(before, changes, evidence.marks, articulation.joints)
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
