"""Taking samples from a soft subject as it stood in some frames back to its canonical field, as in D-NeRF."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..geometry.rigid import transform
from ..models.field import RadianceField
from ..models.solids import tensor
from ..take.soft import Span
from .editing import NOTHING
from .space import Space
from .tracing import Query

SIDE = 80  # cells along each side of a frame's cube
NEAR = 0.02  # of its radius; nothing nearer to a camera is drawn
FLAT = 1e-5  # the square of a stretch
ROOM = 1.1  # that cube, in the subject's longest sides


class Warp:
    """The space is occupied round the spans' Gaussians, and a sample goes back with the node of those in its cell."""

    def __init__(
        self,
        spans: Sequence[Span],
        cubes: Sequence[np.ndarray],
        radius: float,
        frames: Sequence[int],
        device: torch.device,
    ) -> None:
        self.copies = next(side for side in count(1) if side**3 > max(each.max() for each in cubes))
        self.span = [next(number for number, span in enumerate(spans) if frame in span.frames) for frame in frames]
        self.homes = {number: _middle(spans[number].gaussians.centre) for number in set(self.span)}
        corners = (np.column_stack(np.unravel_index(each, (self.copies,) * 3)) for each in cubes)
        self.cubes = [tensor(2.0 * each[:, None] + 1 - self.copies, device) for each in corners]
        posed = [_posed(spans[number], frame) for number, frame in zip(self.span, frames, strict=True)]
        occupied = torch.zeros(len(frames), SIDE, SIDE, SIDE, dtype=torch.bool, device=device)
        self.space = Space(torch.tensor(np.array([_middle(each) for each in posed], float)), radius, False, occupied)
        self.nodes = torch.full_like(occupied, -1, dtype=torch.int16)
        for moment, points in enumerate(posed):
            cells, first = np.unique(self.space.cells(self.space.local(points, moment)).cpu(), return_index=True)
            nodes = self.nodes[moment]
            nodes.view(-1)[cells] = torch.as_tensor(spans[self.span[moment]].gaussians.part[first]).to(nodes)
            occupied[moment] = _spread(nodes) >= 0
            _spread(nodes)  # fine samples reach a step before the first occupied cell

    def query(self, field: RadianceField, poses: dict[int, Tensor]) -> Query:
        """For rays of the moments whose nodes' poses, world from canonical, are given."""
        backs = pad_sequence([self._back(moment, each) for moment, each in poses.items()], batch_first=True)
        first = torch.zeros(len(self.nodes), dtype=torch.int64, device=backs.device)
        first[list(poses)] = torch.arange(len(poses), device=backs.device) * backs.shape[1]

        def warped(samples: Tensor, moments: Tensor) -> Tensor:
            places, moments = samples[:, :3], moments.long()
            node = self.nodes.view(-1).index_select(0, moments * SIDE**3 + self.space.cells(places))
            rows = backs.flatten(0, 1).index_select(0, first.index_select(0, moments) + node.clamp(min=0))
            x, y, z, shift = rows.unbind(1)
            canonical = shift.addcmul(x, places[:, :1]).addcmul(y, places[:, 1:2]).addcmul(z, places[:, 2:])
            raw = field(torch.cat([canonical, samples[:, 3:] / self.copies], 1))
            raw.detach()[:, 0].masked_fill_(node < 0, NOTHING)
            return raw

        return warped

    def _back(self, moment: int, poses: Tensor) -> Tensor:
        """(nodes, 4, 3): a row of a place and a 1, in the moment's frame, times this is that place in the field."""
        number, linear = self.span[moment], poses[:, :3, :3]
        # The transposed inverse, kept finite where a node has been squashed flat.
        turns = torch.linalg.solve(linear @ linear.mT + FLAT * torch.eye(3, device=poses.device), linear)
        from_node = (self.space.centres[moment].to(poses) - poses[:, :3, 3])[:, None] @ turns
        shift = (from_node - poses.new_tensor(self.homes[number])) / self.space.radius + self.cubes[number]
        return torch.cat([turns, shift], 1) / self.copies


def radius_of(spans: Sequence[Span]) -> float:
    """Of a cube that holds the subject in any frame, and in its canonical poses."""
    shapes = (each for span in spans for each in (span.gaussians.centre, *map(span.vertices, span.frames)))
    return ROOM * max(float(np.ptp(points, axis=0).max()) for points in shapes if len(points)) / 2


def time_of(frame: int, spans: Sequence[Span]) -> float:
    return frame / spans[-1].frames.stop


def _posed(span: Span, frame: int) -> np.ndarray:
    return transform(span.poses[frame - span.first, span.gaussians.part], span.gaussians.centre)


def _middle(points: np.ndarray) -> np.ndarray:
    return (points.min(0) + points.max(0)) / 2


def _spread(nodes: Tensor) -> Tensor:
    """Each cell without a node takes a neighbour's, in place."""
    for axis in range(3):
        before = nodes.clone()
        for start in (0, 1):
            target = nodes.narrow(axis, start, SIDE - 1)
            target.copy_(torch.where(target < 0, before.narrow(axis, 1 - start, SIDE - 1), target))
    return nodes
