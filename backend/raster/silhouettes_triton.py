"""Blending convex polygons with Triton: a program per tile and view."""

# Triton reads the annotations of a kernel's parameters, and has none for a tensor.
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import silhouettes_reference
from .splats_triton import tile_pixels

TILE = tl.constexpr(16)  # pixels a side
CHUNK = tl.constexpr(16)  # lines at a time
LEAST_CLEAR = tl.constexpr(silhouettes_reference.LEAST_CLEAR)


def blend(lines: Tensor, starts: Tensor, opacities: Tensor, size: tuple[int, int]) -> Tensor:
    return _Blend.apply(lines.contiguous(), starts, opacities.contiguous(), size)


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, lines: Tensor, starts: Tensor, opacities: Tensor, size: tuple[int, int]) -> Tensor:
        (width, height), (views, count) = size, opacities.shape
        clear = lines.new_empty(views, height, width)
        context.grid = triton.cdiv(width, TILE.value) * triton.cdiv(height, TILE.value), views
        context.sizes = width, height, count
        forward[context.grid](*context.sizes, starts, lines, opacities, clear)
        context.save_for_backward(starts, lines, opacities, clear)
        return clear

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        starts, lines, opacities, clear = context.saved_tensors
        by_line, by_opacity = torch.zeros_like(lines), torch.zeros_like(opacities)
        backward[context.grid](*context.sizes, starts, lines, opacities, clear * slopes[0], by_line, by_opacity)
        return by_line, None, by_opacity, None


@triton.jit(do_not_specialize=["width", "height", "count"])
def forward(width, height, count, starts, lines, opacities, clear):
    x, y, pixel, exists = tile_pixels(width, height, TILE)
    light = exists.to(tl.float32)
    for shape in range(tl.program_id(1) * count, (tl.program_id(1) + 1) * count):
        _inside, _nearest, _coverage, passed = _cover(starts + shape, lines, tl.load(opacities + shape), x, y)
        light *= passed
    tl.store(clear + tl.program_id(1).to(tl.int64) * width * height + pixel, light, exists)


@triton.jit(do_not_specialize=["width", "height", "count"])
def backward(width, height, count, starts, lines, opacities, by_logarithm, by_line, by_opacity):
    x, y, pixel, exists = tile_pixels(width, height, TILE)
    worth = tl.load(by_logarithm + tl.program_id(1).to(tl.int64) * width * height + pixel, exists, 0)
    for shape in range(tl.program_id(1) * count, (tl.program_id(1) + 1) * count):
        opacity = tl.load(opacities + shape)
        inside, nearest, coverage, passed = _cover(starts + shape, lines, opacity, x, y)
        if tl.max(inside) > -0.5:
            slope = -worth / passed
            tl.atomic_add(by_opacity + shape, tl.sum(slope * coverage), sem="relaxed")
            slope *= opacity * (1.5 - 6 * inside * inside)
            tl.atomic_add(by_line + 3 * nearest, slope * x, slope != 0, sem="relaxed")
            tl.atomic_add(by_line + 3 * nearest + 1, slope * y, slope != 0, sem="relaxed")
            tl.atomic_add(by_line + 3 * nearest + 2, slope, slope != 0, sem="relaxed")


@triton.jit
def _cover(start, lines, opacity, x, y):
    """Per pixel: how far it is inside a polygon, the nearest line, the coverage, and the share of light that passes."""
    first, end = tl.load(start), tl.load(start + 1)
    inside, nearest = tl.where(first < end, 0.5, -0.5) + 0 * x, tl.zeros(x.shape, tl.int64)
    while (first < end) & (tl.max(inside) > -0.5):
        line = lines + 3 * tl.minimum(first + tl.arange(0, CHUNK), end - 1)[:, None]
        least, place = tl.min(tl.load(line) * x + (tl.load(line + 1) * y + tl.load(line + 2)), 0, return_indices=True)
        inside, nearest = tl.minimum(least, inside), tl.where(least < inside, first + place, nearest)
        first += CHUNK
    inside = tl.maximum(inside, -0.5)
    coverage = 0.5 + inside * (1.5 - 2 * inside * inside)
    return inside, nearest, coverage, tl.maximum(1 - opacity * coverage, LEAST_CLEAR)
