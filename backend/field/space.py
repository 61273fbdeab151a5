"""Where in the world rays look for a field: a frame, and the cells of it that are not empty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..layers.view import View
from ..raster.hash_grid import contracted, expanded, in_cube
from ..raster.marching import measure_at
from ..raster.marching_cpu import DIRECTION, END, KNEE, ORIGIN, START

PIXELS_PER_CELL, SIDES = 4.0, (32, 160)  # and the limits of the cells along a side
STEP = 0.75  # a coarse step, in cells
PAST_CENTRE = 0.5  # radii beyond the centre at which a ray's steps start to lengthen
FURTHEST = 0.995  # of the way to infinity, in a ray's own measure
WIDEST = 2000.0  # radii, to which the outermost cells are taken to reach


@dataclass(frozen=True)
class Space:
    """One frame and grid for each of some moments. A set has only one."""

    centres: Tensor  # (moments, 3) float64 on the CPU, since a given world may lie far from its origin
    radius: float
    is_contracted: bool
    occupied: Tensor  # (moments, side, side, side) bool
    bound: float = np.inf  # radii from the centre, beyond which nothing is to be drawn

    @property
    def side(self) -> int:
        return self.occupied.shape[1]

    @cached_property
    def stride(self) -> float:
        return STEP * (4 if self.is_contracted else 2) / self.side

    @property
    def filled(self) -> Tensor:
        """The numbers of the first grid's occupied cells."""
        return self.occupied[0].view(-1).nonzero()[:, 0]

    @cached_property
    def extent(self) -> float:
        """In radii from the centre, beyond which the first grid holds nothing."""
        cells = self.filled
        if not len(cells):
            return 0.0
        middle = float(contracted(self.places(cells)).norm(dim=1).max())
        return min(1 / max(2 - middle - 4 / self.side, 1 / WIDEST), self.bound) + 1

    def is_occupied(self, places: Tensor) -> Tensor:
        """In the first grid."""
        is_within = places.abs().amax(1) < (np.inf if self.is_contracted else 1)
        return self.occupied.view(-1)[self.cells(places)] & is_within

    def shortened(self, rays: Tensor) -> Tensor:
        """In place, by whole steps, to within the extent: from afar there would be millions."""
        if not self.is_contracted:
            return rays
        eyes, directions, knee = rays[:, ORIGIN], rays[:, DIRECTION], rays[:, KNEE]
        middle = -torch.linalg.vecdot(eyes, directions)
        half = (self.extent**2 - torch.linalg.cross(eyes, directions).square().sum(1)).clamp(min=0).sqrt()
        start, end = (measure_at((middle + way * half).clamp(min=0), knee) for way in (-1, 1))
        rays[:, START] += ((start - rays[:, START]) / self.stride).floor().clamp(min=0) * self.stride
        rays[:, END] = torch.minimum(rays[:, END], end)
        return rays

    def camera(self, view: View, moment: int = 0) -> Tensor:
        """(3, 4): times (column, row, 1) it gives a ray to a depth of 1, and its last column is the eye."""
        matrix = torch.tensor(view.world_from_pixel[:3])
        matrix[:, 3] -= self.centres[moment]
        return (matrix / self.radius).float().to(self.occupied.device)

    def rays(self, cameras: Tensor, pixels: Tensor, moments: Tensor, near: float, far: float) -> tuple[Tensor, Tensor]:
        """Through (n, 2) columns and rows, between two depths. Also each ray's length for a unit of depth."""
        across, down, ahead, eyes = cameras.expand(len(pixels), 3, 4).permute(2, 1, 0).contiguous()
        sights = across * pixels[:, 0] + down * pixels[:, 1] + ahead
        reach = _length(sights)
        directions, spread = sights / reach, (_length(across) * _length(down)).sqrt() / reach
        first, last = near * reach, far * reach
        if self.is_contracted:
            knee = _length(eyes) + PAST_CENTRE
            start, end = measure_at(first, knee), torch.minimum(measure_at(last, knee), 2 * FURTHEST * knee)
        else:
            middle, half = -eyes / (directions + 1e-9), 1 / (directions + 1e-9).abs()
            start, end = torch.maximum((middle - half).amax(0), first), torch.minimum((middle + half).amin(0), last)
            knee = _length(eyes) + 2
        return torch.stack([*eyes, *directions, spread, knee, start, end, moments.float()], 1), reach

    def local(self, points: np.ndarray, moment: int = 0) -> Tensor:
        """Of (n, 3) points in the world."""
        return ((torch.as_tensor(points) - self.centres[moment]) / self.radius).float().to(self.occupied.device)

    def world(self, places: Tensor, moment: int = 0) -> np.ndarray:
        return (places.cpu() * self.radius + self.centres[moment]).numpy()

    def cells(self, places: Tensor) -> Tensor:
        """The number, within one grid, of the cell that each place is in."""
        x, y, z = (in_cube(places, self.is_contracted) * self.side).int().clamp(0, self.side - 1).unbind(1)
        return ((x * self.side + y) * self.side + z).long()

    def places(self, cells: Tensor, within: Tensor | float = 0.5) -> Tensor:
        """The inverse of `cells`."""
        indices = torch.stack([cells // self.side**2, cells // self.side % self.side, cells % self.side], 1)
        places = (indices + within) * (2 / self.side) - 1
        return expanded(2 * places) if self.is_contracted else places

    def holding(self, places: Tensor) -> Tensor:
        """A grid of the cells that the places are in."""
        grid = torch.zeros_like(self.occupied[:1])
        grid.view(-1)[self.cells(places)] = True
        return grid


def open_space(centre: np.ndarray, radius: float, is_contracted: bool, pixel: float, device: torch.device) -> Space:
    """With one moment, and every cell occupied. `pixel` is how wide one is in the world, where the field is seen."""
    side = int(np.clip((4 if is_contracted else 2) * radius / (PIXELS_PER_CELL * pixel), *SIDES))
    occupied = torch.ones(1, side, side, side, dtype=torch.bool, device=device)
    return Space(torch.tensor(centre, dtype=torch.float64)[None], radius, is_contracted, occupied)


def grown(grids: Tensor, cells: int = 1) -> Tensor:
    for axis in (1, 2, 3) * cells:
        length, before = grids.shape[axis] - 1, grids
        grids = before.clone()
        grids.narrow(axis, 1, length).logical_or_(before.narrow(axis, 0, length))
        grids.narrow(axis, 0, length).logical_or_(before.narrow(axis, 1, length))
    return grids


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(0).sqrt()
