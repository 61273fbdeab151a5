"""Edits of a field. Nothing in it moves: rays look for it where it now appears, and their samples are taken back."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..geometry.rigid import transform
from ..layers.editing import bent_map, quickened, unbent_map
from ..models.field import LABEL
from ..take.edits import LABELS, Edits, Lattice
from .space import Space, grown
from .tracing import Query

NOTHING = -30.0  # a raw density
LEAN = 1.5  # in logits, towards a removed label: the haze round a thing goes with it
UNBENDING_SIDE = 48  # of the grid on which a lattice's inverse is sampled


def edited(space: Space, query: Query, edits: Edits) -> tuple[Space, Query]:
    """Of a space with one moment."""
    if not (edits.reshapes or edits.removed):
        return space, query
    shown = _bent_space(space, edits) if edits.lattices else space
    unbending = quickened(Edits(lattices=tuple(map(_inverse, reversed(edits.lattices)))))
    is_removed = torch.tensor([label in edits.removed for label in LABELS], device=space.occupied.device)

    def edited_query(samples: Tensor, moments: Tensor) -> Tensor:
        points = shown.world(samples[:, :3])
        kept = torch.as_tensor(edits.kept(points), device=samples.device)
        raw = query(
            torch.cat([space.local(unbending.bent(points)), samples[:, 3:] * (shown.radius / space.radius)], 1), moments
        )
        if edits.removed:
            # The first label is what no other one claims.
            kept &= ~is_removed[torch.cat([0 * raw[:, :1], raw[:, LABEL]], 1).add(LEAN * is_removed).argmax(1)]
        raw[:, 0].masked_fill_(~kept, NOTHING)
        return raw

    return shown, edited_query


def _bent_space(space: Space, edits: Edits) -> Space:
    points = bent_map(edits, space.world(space.places(space.occupied.view(-1).nonzero()[:, 0])))
    if len(points) and not space.is_contracted:
        centre = (points.min(0) + points.max(0)) / 2
        radius = max(space.radius, (1 + 4 / space.side) * float(np.abs(points - centre).max()))
        space = replace(space, centres=torch.as_tensor(centre)[None], radius=radius)
    return replace(space, occupied=grown(space.holding(space.local(points))))


def _inverse(lattice: Lattice) -> Lattice:
    """On a cube that is large enough to hold the bent one."""
    reach = 1 + np.abs(lattice.shifts @ lattice.cube_from_world[:3, :3].T).max((0, 1, 2))
    cube_from_world = np.diag([*(1 / reach), 1]) @ lattice.cube_from_world
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, UNBENDING_SIDE)] * 3, indexing="ij"), -1)
    points = transform(np.linalg.inv(cube_from_world), grid.reshape(-1, 3))
    return Lattice(cube_from_world, (unbent_map(Edits(lattices=(lattice,)), points) - points).reshape(grid.shape))
