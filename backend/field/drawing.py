"""A whole picture of a field."""

from collections.abc import Sequence

import numpy as np
import torch

from ..layers.layer import FAINT, Layer, ramp, whole
from ..layers.view import View
from ..models.field import LABEL, RadianceField
from ..raster.marching import distance_at
from ..raster.marching_cpu import DIRECTION, KNEE, MOMENTS
from .space import Space
from .tracing import Query, trace

RAYS = 8192  # traced together; their samples still fit the CPU's cache
SURE = 0.2, 0.8  # the semantic head's shares at which a matte is black and white; it never gives 0 or 1


@torch.no_grad()
def draw_field(
    field: RadianceField, space: Space, query: Query, view: View, clipping: Sequence[float], time: float = 0.0
) -> Layer:
    (width, height), camera = view.size, space.camera(view)
    maps = camera.new_zeros(width * height, 6)
    for numbers in torch.arange(width * height, device=camera.device).split(RAYS):
        pixels = torch.stack([numbers % width, numbers // width], 1)
        rays, reach = space.rays(camera, pixels, torch.zeros_like(numbers), *clipping)
        sums = trace(space, query, space.shortened(rays)).sums
        hit = (sums[:, 0] > FAINT).nonzero()[:, 0]
        rays, reach, sums = (each.index_select(0, hit) for each in (rays, reach, sums))
        alpha, colour = sums[:, :1], field.shade(sums, rays[:, DIRECTION], torch.full_like(reach, time))
        depth = distance_at(sums[:, MOMENTS] / alpha[:, 0], rays[:, KNEE]) / reach
        maps[numbers[hit]] = torch.cat(
            [(colour / alpha).clamp(0, 1), depth[:, None], alpha, sums[:, LABEL][:, :1] / alpha], 1
        )
    planes = maps.view(height, width, 6).cpu().numpy()
    colours, depths, alphas, mattes = (planes[..., each].copy() for each in (slice(3), 3, 4, 5))
    return Layer(whole(view.size), colours, depths, alphas.clip(0, 1), np.ones_like(alphas), ramp(mattes, *SURE))
