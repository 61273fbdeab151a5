"""A multiresolution hash grid (Müller et al. 2022), filtered by the width of a pixel's cone, and its reference."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..take.field import FEATURES
from . import hash_grid_cpu
from .hash_grid_cpu import BLUR_CELLS, FAINT
from .threads import arrays_of, on_every_thread

# Along x the hash counts in ones, so that a cell's corners come in four pairs, each of which is one read.
PRIMES = 2654435761, 805459861
SPARE = 4  # entries after each level: a pair may start at its last one, and Adam's rows hold four


@dataclass(frozen=True)
class Levels:
    resolutions: tuple[int, ...]
    most_entries: int
    is_contracted: bool

    @cached_property
    def layout(self) -> np.ndarray:
        """A row per level: its resolution, its strides along y and z, the mask of its entries, and its first one."""
        rows, first = [], 0
        for cells in self.resolutions:
            side = cells + 2
            entries = min(1 << (side**3 - 1).bit_length(), self.most_entries)
            strides = (side, side**2) if side**3 <= entries else (prime % entries for prime in PRIMES)
            rows.append((cells, *strides, entries - 1, first))
            first += entries + SPARE
        return np.array(rows, np.int64)

    @property
    def entries(self) -> int:
        return int(self.layout[-1, 3:].sum()) + 1 + SPARE


def contracted(places: Tensor) -> Tensor:
    """(..., 3) squeezed into a ball of radius 2 (Barron et al. 2022). The unit ball stays as it is."""
    away = places.norm(dim=-1, keepdim=True).clamp(min=1)
    return places * ((2 - 1 / away) / away)


def expanded(places: Tensor) -> Tensor:
    """The inverse of `contracted`."""
    away = places.norm(dim=-1, keepdim=True).clamp(1, 1.999)
    return places / (away * (2 - away))


def in_cube(places: Tensor, is_contracted: bool) -> Tensor:
    """(..., 3) from 0 to 1 across the whole space."""
    return contracted(places) / 4 + 0.5 if is_contracted else places / 2 + 0.5


def encode(table: Tensor, samples: Tensor, levels: Levels, least_width: float) -> Tensor:
    """(n, levels * FEATURES) at `samples` (n, 4), which are a place and the cone's width there.

    A level fades where the cone covers several of its cells, as a frequency does in Mip-NeRF. `least_width` is a share
    of the whole space. Only places that are not contracted have gradients.
    """
    if table.numel() != FEATURES * levels.entries or samples.shape[1:] != (4,):
        raise ValueError("The table or the samples do not fit the hash grid.")
    method = _Encode.apply if table.device.type == "cpu" else reference_encode
    return method(table, samples, levels, least_width)


def reference_encode(table: Tensor, samples: Tensor, levels: Levels, least_width: float) -> Tensor:
    places, widths = samples[:, :3], samples[:, 3].detach() / 2
    if levels.is_contracted:
        away = places.norm(dim=1).clamp(min=1)
        widths = widths * (2 - 1 / away) / away / 2
    cells, along_y, along_z, mask, first = torch.as_tensor(levels.layout, device=table.device).T
    scaled = in_cube(places, levels.is_contracted).clamp(0, 1)[:, None] * cells[:, None]
    corner, inside = scaled.long(), scaled.frac()
    fade = 1 / (1 + (widths.clamp(min=least_width)[:, None] * cells / BLUR_CELLS) ** 4)
    shares, total = (1 - inside, inside), table.new_zeros(())
    for x, y, z in product((0, 1), repeat=3):
        pair = (corner[..., 0] + (corner[..., 1] + y) * along_y + (corner[..., 2] + z) * along_z) & mask
        weight = shares[x][..., 0] * shares[y][..., 1] * shares[z][..., 2]
        total = total + weight[..., None] * table.view(-1, FEATURES)[first + pair + x]
    return (total * (fade * (fade > FAINT))[..., None]).flatten(1)


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, samples: Tensor, levels: Levels, least_width: float) -> Tensor:
        context.table, context.samples = arrays_of(table, samples)
        context.grid = levels.layout, levels.is_contracted, np.float32(least_width)
        features = table.new_empty(len(samples), FEATURES * len(levels.resolutions))
        on_every_thread(hash_grid_cpu.gather, context.samples, *context.grid, context.table, features.numpy())
        return features

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        given, by_table, by_samples = slopes.contiguous().numpy(), np.empty_like(context.table), None
        on_every_thread(hash_grid_cpu.scatter, context.samples, *context.grid, given, by_table)
        if context.needs_input_grad[1]:
            by_samples = torch.zeros(context.samples.shape)
            arguments = context.samples, *context.grid, context.table, given, by_samples.numpy()
            on_every_thread(hash_grid_cpu.pull_places, *arguments)
        return torch.from_numpy(by_table), by_samples, None, None
