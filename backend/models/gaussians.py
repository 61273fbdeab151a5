"""Flat Gaussians bound to the primitives' surfaces, and the free ones that they become."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import pad

from ..raster.splats import Splats, plain_harmonics
from ..take.types import Gaussians
from .solids import Solids, array, rotation_from_6d, tensor

KNOTS = np.array([-1, -0.8, -0.42, 0, 0.42, 0.8, 1])  # of the cage's sides, closer where an edge may be rounded
SPREAD = 0.6  # a Gaussian's standard deviation, in distances to its neighbours: just enough to leave no holes
OPACITY = 0.9
HARMONICS = 4  # coefficients: a colour, and how it changes with each component of the direction
THICKNESS = 0.1  # of a freed Gaussian, over its narrower width


def _cage() -> np.ndarray:
    """(6, knots, knots, 3) grids over a cube's sides; rows, then columns, then the outward normal are right-handed."""
    u, v = np.meshgrid(KNOTS, KNOTS, indexing="ij")
    sides = [np.stack([sign * u, v, np.full_like(u, sign)], -1) for sign in (1, -1)]
    return np.array([np.roll(side, turn, -1) for turn in range(3) for side in sides])


CAGE = _cage()


def cage_vertices(solids: Solids) -> Tensor:
    """(n, cage points, 3) the cube, pushed onto each primitive first round z and then along it, which keeps rims."""
    cube = tensor(CAGE.reshape(-1, 3), solids.centre.device)
    radius = cube[:, :2].abs().amax(1)
    pairs = torch.stack([torch.stack([radius, cube[:, 2].abs()]), cube[:, :2].abs().T])
    logs = (pairs.amin(1) / pairs.amax(1).clamp(min=0.1)).clamp(min=1e-3).log()
    halves = solids.roundness[..., None] / 2
    along, around = (-halves * (logs / halves).clamp(min=-30).exp().log1p()).exp().unbind(1)
    unit = cube * torch.stack([along * around, along * around, along], -1)
    return unit @ (solids.rotation * solids.half_size[:, None]).mT + solids.centre[:, None]


@dataclass(frozen=True)
class Binding:
    """Points on the primitives' cages."""

    primitive: Tensor  # (n,)
    corners: Tensor  # (n, 4) of its quad, among all the cages' vertices
    weights: Tensor  # (n, 3, 4) barycentrics of the point, and of the steps to its neighbours each way

    @classmethod
    def grid(cls, solids: Solids, spacing: float) -> "Binding":
        """Rows and columns, no more than `spacing` apart, on every side of every primitive."""
        # The axes along which each side's rows and columns run.
        axes = (np.arange(6)[:, None] // 2 + np.arange(2)) % 3
        counts = np.ceil(2 * array(solids.half_size)[:, axes] / spacing).astype(int).reshape(-1, 2)
        totals = counts.prod(1)
        side = np.repeat(np.arange(len(counts)), totals)
        rank = np.arange(len(side)) - (totals.cumsum() - totals)[side]
        places = (np.stack(np.divmod(rank, counts[side, 1])) + 0.5) * (step := 2 / counts[side].T) - 1
        cells = np.searchsorted(KNOTS, places) - 1
        widths = np.diff(KNOTS)[cells]
        (s, t), (down, across) = (places - KNOTS[cells]) / widths, step / widths
        weights = [
            [(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t],
            down * np.array([t - 1, -t, 1 - t, t]),
            across * np.array([s - 1, 1 - s, -s, s]),
        ]
        first = (side * len(KNOTS) + cells[0]) * len(KNOTS) + cells[1]
        corners = first[:, None] + (0, 1, len(KNOTS), len(KNOTS) + 1)
        return cls(
            *(
                tensor(each, solids.centre.device)
                for each in (side // 6, corners, np.array(weights).transpose(2, 0, 1).copy())
            )
        )

    def __getitem__(self, rows: Tensor) -> "Binding":
        return Binding(*(getattr(self, each.name)[rows] for each in fields(self)))

    def frames(self, solids: Solids) -> tuple[Tensor, Tensor, Tensor]:
        """Each point (n, 3), its rotation (n, 3, 3), whose third axis is the normal, and its spacing (n, 2)."""
        corners = cage_vertices(solids).flatten(0, 1).index_select(0, self.corners.flatten()).view(-1, 4, 3)
        points, steps = (self.weights @ corners).split([1, 2], 1)
        steps = steps.detach()
        return points[:, 0], rotation_from_6d(steps), steps.norm(dim=2)


class BoundGaussians(nn.Module):
    """They take place, frame, size and opacity from their primitives, and learn only their colour."""

    def __init__(self, binding: Binding, colours: Tensor) -> None:
        super().__init__()
        self.binding = binding
        self.colour = nn.Parameter(plain_harmonics(colours))
        self.sheen = nn.Parameter(colours.new_zeros(len(colours), HARMONICS - 1, 3))

    def forward(self, solids: Solids) -> Splats:
        means, rotations, spacing = self.binding.frames(solids)
        opacities = OPACITY * solids.opacity.index_select(0, self.binding.primitive)
        return Splats(
            means, rotations, pad(SPREAD * spacing, (0, 1)), opacities, torch.cat([self.colour, self.sheen], 1)
        )


class FreeGaussians(nn.Module):
    def __init__(self, start: Splats) -> None:
        super().__init__()
        widths = start.scales[:, :2]
        scales = torch.cat([widths, torch.maximum(start.scales[:, 2:], THICKNESS * widths.amin(1, keepdim=True))], 1)
        self.means = nn.Parameter(start.means.detach().contiguous().clone())
        self.turns = nn.Parameter(start.rotations.detach().mT[:, :2].contiguous())
        self.log_scales = nn.Parameter(scales.detach().log())
        self.logits = nn.Parameter(start.opacities.detach().logit())
        self.colour = nn.Parameter(start.harmonics[:, :1].detach().clone())
        self.sheen = nn.Parameter(start.harmonics[:, 1:].detach().clone())  # the harmonics that depend on the view

    def forward(self) -> Splats:
        rotations, harmonics = rotation_from_6d(self.turns), torch.cat([self.colour, self.sheen], 1)
        return Splats(self.means, rotations, self.log_scales.exp(), self.logits.sigmoid(), harmonics)


def stored(splats: Splats, part: Tensor) -> Gaussians:
    turns = Rotation.from_matrix(array(splats.rotations)).as_quat(scalar_first=True)
    columns = array(splats.means), turns, array(splats.scales), array(splats.opacities), array(splats.harmonics)
    return Gaussians(array(part), *(column.astype(np.float32) for column in columns))


def restored(gaussians: Gaussians, device: torch.device) -> Splats:
    rotations = Rotation.from_quat(gaussians.wxyz, scalar_first=True).as_matrix()
    columns = gaussians.centre, rotations, gaussians.scale, gaussians.opacity, gaussians.harmonics
    return Splats(*(tensor(column, device) for column in columns))
