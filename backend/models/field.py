"""A radiance field: a hash grid and a small network for each sample, and a larger one that shades each ray once."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ..device import fastest_type
from ..errors import KinerigError
from ..raster.hash_grid import Levels, encode
from ..raster.lanes import WIDTH
from ..raster.marching_cpu import CHANNELS, MOMENTS
from ..take.field import FEATURES, LEVELS, Field
from .deformation import fourier

# A sample's channels, after its density: the plain colour, what the shader reads besides, and the semantic head's
# shares of the labels after the first.
COLOUR, LOOK, LABEL = slice(1, 4), slice(1, MOMENTS - 2), slice(MOMENTS - 2, MOMENTS)
HIDDEN = 64
OCTAVES = 4  # of the direction, and of the time
CODE = 8  # numbers in a frame's appearance code; the first three are also the logarithm of its gain
FINEST_CELLS = 1.2  # of the finest level, under which no cone is taken to be: training never saw a narrower one
BATCH = 1024  # rows are padded to a multiple, since products in bfloat16 are compiled anew for each shape


class RadianceField(nn.Module):
    def __init__(self, levels: Levels, table: Tensor) -> None:
        """`table` is the grid's entries, in Adam's rows."""
        super().__init__()
        self.levels, self.table = levels, table
        self.least_width = FINEST_CELLS / levels.resolutions[-1]
        generator = torch.Generator().manual_seed(0)
        self.head = _network(generator, LEVELS * FEATURES, HIDDEN, CHANNELS)
        seen = LOOK.stop - LOOK.start + 4 * (1 + 2 * OCTAVES) + CODE
        self.shader = _network(generator, seen, HIDDEN, HIDDEN, 3)
        self.to(table.device)

    def forward(self, samples: Tensor) -> Tensor:
        """Raw channels (n, CHANNELS) of places and their cones' widths (n, 4)."""
        padded = pad(samples, (0, 0, 0, -len(samples) % BATCH))
        return self._run(self.head, encode(self.table, padded, self.levels, self.least_width))[: len(samples)]

    def shade(self, sums: Tensor, directions: Tensor, times: Tensor, codes: Tensor | None = None) -> Tensor:
        """The rays' colours, times their alpha, from their composited channels. Without codes, in the usual light."""
        codes = sums.new_zeros(len(sums), CODE) if codes is None else codes
        seen = torch.cat([sums[:, LOOK], fourier(torch.cat([directions, times[:, None]], 1) / 2, OCTAVES), codes], 1)
        sheen = self._run(self.shader, pad(seen, (0, 0, 0, -len(seen) % (BATCH // 4))))[: len(seen)]
        return (sums[:, COLOUR] + sums[:, :1] * sheen) * codes[:, :3].exp()

    def stored(self) -> Field:
        table = self.table.detach().view(-1, FEATURES).half().cpu().numpy()
        weights = parameters_to_vector(self.parameters()).detach().cpu().numpy()
        return Field(self.levels.resolutions, self.levels.most_entries, self.levels.is_contracted, table, weights)

    def _run(self, network: nn.Module, values: Tensor) -> Tensor:
        with fastest_type(values.device):
            return network(values).float()


def new_field(levels: Levels, device: torch.device) -> RadianceField:
    table = np.random.default_rng(0).random((levels.entries * FEATURES // WIDTH, WIDTH), np.float32)
    return RadianceField(levels, torch.as_tensor(2e-4 * (table - 0.5), device=device))


def restored_field(stored: Field, device: torch.device) -> RadianceField:
    levels = Levels(stored.resolutions, stored.most_entries, stored.is_contracted)
    field = RadianceField(levels, torch.as_tensor(stored.table.astype(np.float32, "C"), device=device))
    if len(stored.table) != levels.entries or len(stored.weights) != sum(each.numel() for each in field.parameters()):
        raise KinerigError("The take's field is damaged: reconstruct again.")
    vector_to_parameters(torch.tensor(stored.weights, dtype=torch.float32, device=device), field.parameters())
    return field.requires_grad_(False)


def _network(generator: torch.Generator, *widths: int) -> nn.Sequential:
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    for layer in layers:
        nn.init.kaiming_uniform_(layer.weight, generator=generator)
        nn.init.zeros_(layer.bias)
    layers[-1].weight.data *= 0.3
    return nn.Sequential(*(each for layer in layers[:-1] for each in (layer, nn.ReLU(inplace=True))), layers[-1])
