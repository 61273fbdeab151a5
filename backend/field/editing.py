"""Edits of a field. Nothing in it moves: rays look for it where it now appears, and their samples are taken back."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..geometry.rigid import pose, transform
from ..layers.editing import bent_map, cube_grid, quickened, unbent_map
from ..models.field import LABEL
from ..take.edits import LABELS, Edits, Lattice
from .space import Space, grown
from .tracing import Query

NOTHING = -30.0  # a raw density
LEAN = 1.5  # in logits, towards a removed label: the haze round a thing goes with it
UNBENDING_SIDE = 48  # of the grid on which a lattice's inverse is sampled
CHUNK = 1 << 16  # cells


class FieldEdits:
    def __init__(self, edits: Edits) -> None:
        self.edits, self.unbending = edits, quickened(Edits(lattices=tuple(map(_inverse, reversed(edits.lattices)))))

    def applied(self, space: Space, query: Query) -> tuple[Space, Query]:
        """To a space with one moment."""
        edits = self.edits
        if not (edits.reshapes or edits.removed):
            return space, query
        shown = self._bent(space) if edits.lattices else space
        is_removed = torch.tensor([label in edits.removed for label in LABELS], device=space.occupied.device)

        def edited_query(samples: Tensor, moments: Tensor) -> Tensor:
            points = shown.world(samples[:, :3])
            kept = torch.as_tensor(edits.kept(points), device=samples.device)
            places = space.local(self.unbending.bent(points))
            raw = query(torch.cat([places, samples[:, 3:] * (shown.radius / space.radius)], 1), moments)
            if edits.lattices:
                kept &= space.is_occupied(places)  # elsewhere the field was never trained
            if edits.removed:
                # The first label is what no other one claims.
                kept &= ~is_removed[torch.cat([0 * raw[:, :1], raw[:, LABEL]], 1).add(LEAN * is_removed).argmax(1)]
            raw[:, 0].masked_fill_(~kept, NOTHING)
            return raw

        return self._cropped(shown) if edits.crops else shown, edited_query

    def _bent(self, space: Space) -> Space:
        """Cells are carried forward, which leaves gaps where they are stretched, and looked up backward too."""
        shown, points = space, bent_map(self.edits, space.world(space.places(space.filled)))
        if len(points) and not space.is_contracted:
            centre = (points.min(0) + points.max(0)) / 2
            radius = max(space.radius, (1 + 4 / space.side) * float(np.abs(points - centre).max()))
            shown = replace(space, centres=torch.as_tensor(centre)[None], radius=radius)
        occupied = shown.holding(shown.local(points))
        for cells in torch.arange(occupied.numel(), device=occupied.device).split(CHUNK):
            points = self.unbending.bent(shown.world(shown.places(cells)))
            occupied.view(-1)[cells] |= space.is_occupied(space.local(points))
        return replace(shown, occupied=grown(occupied))

    def _cropped(self, space: Space) -> Space:
        """Rays from afar would spend all their steps on the room that has been cut away."""
        cubes = (box.cube_from_world for box in self.edits.boxes if box.crops)
        corners = np.vstack([transform(np.linalg.inv(cube), cube_grid((2, 2, 2)).reshape(-1, 3)) for cube in cubes])
        return replace(space, bound=float(space.local(corners).norm(dim=1).max()))


def _inverse(lattice: Lattice) -> Lattice:
    """On the box round the bent grid."""
    nodes = cube_grid(lattice.shifts.shape[:3]) + lattice.shifts @ lattice.cube_from_world[:3, :3].T
    low, high = nodes.min((0, 1, 2)), nodes.max((0, 1, 2))
    sides = np.maximum(high - low, 1e-3)
    cube_from_world = pose(np.diag(2 / sides), -(low + high) / sides) @ lattice.cube_from_world
    points = transform(np.linalg.inv(cube_from_world), cube_grid((UNBENDING_SIDE,) * 3))
    return Lattice(cube_from_world, unbent_map(Edits(lattices=(lattice,)), points) - points)
