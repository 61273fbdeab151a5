"""Compositing splats with Triton: a program per tile, which takes a few splats at a time from front to back."""

# Triton reads the annotations of a kernel's parameters, and has none for a tensor.
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import projection
from .projection_triton import Project
from .tiles_triton import sort_into_tiles

TILE = tl.constexpr(8)  # pixels a side
CHUNK = tl.constexpr(8)  # splats at a time; with more, the gradient runs out of registers
WARPS = 1  # so that summing over a tile needs no shared memory
X, Y, ACROSS, SHEAR, DOWN, OPACITY, RED, GREEN, BLUE, DEPTH = map(tl.constexpr, range(projection.SLOPED))
COLUMNS, FAINTEST, DARKEST = map(tl.constexpr, (projection.COLUMNS, projection.FAINTEST, projection.DARKEST))

project = Project.apply


def composite(footprints: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    splats, spans, in_view = sort_into_tiles(footprints.detach(), size, TILE.value)
    colour, depth, alpha = _Composite.apply(footprints, splats, spans, size)
    return colour, depth, alpha, in_view


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, footprints: Tensor, splats: Tensor, spans: Tensor, size: tuple[int, int]) -> Any:
        pictures = tuple(footprints.new_empty(*size[::-1], *channels) for channels in ((3,), (), ()))
        forward[(len(spans),)](*size, splats, spans, footprints, *pictures, num_warps=WARPS)
        context.save_for_backward(splats, spans, footprints, *pictures)
        return pictures

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        _, spans, footprints, _, _, alpha = saved = context.saved_tensors
        result = torch.zeros_like(footprints)
        inputs = *alpha.shape[::-1], *saved, *(slope.contiguous() for slope in slopes)
        backward[(len(spans),)](*inputs, result, num_warps=WARPS)
        return result, None, None, None


@triton.jit
def tile_pixels(width, height, tile: tl.constexpr):
    """The centres of this program's pixels, their places in the picture, and which of them exist."""
    columns, within = tl.cdiv(width, tile), tl.arange(0, tile * tile)
    i, j = tl.program_id(0) % columns * tile + within % tile, tl.program_id(0) // columns * tile + within // tile
    return i + 0.5, j + 0.5, j * width + i, (i < width) & (j < height)


@triton.jit(do_not_specialize=["width", "height"])
def forward(width, height, splats, spans, footprints, colour, depth, alpha):
    x, y, pixel, exists = tile_pixels(width, height, TILE)
    light = exists.to(tl.float32)
    red, green, blue, distance = 0 * light, 0 * light, 0 * light, 0 * light
    entry, end = tl.load(spans + 2 * tl.program_id(0)), tl.load(spans + 2 * tl.program_id(0) + 1)
    while (entry < end) & (tl.max(light) > DARKEST):
        offset, listed = _chunk(splats, entry, end)
        row = footprints + offset
        _odds, weight, light, _dx, _dy, _u = _cover(row, listed, x, y, light)
        red += tl.sum(weight * _column(row, RED), 0)
        green += tl.sum(weight * _column(row, GREEN), 0)
        blue += tl.sum(weight * _column(row, BLUE), 0)
        distance += tl.sum(weight * _column(row, DEPTH), 0)
        entry += CHUNK
    tl.store(colour + 3 * pixel, red, exists)
    tl.store(colour + 3 * pixel + 1, green, exists)
    tl.store(colour + 3 * pixel + 2, blue, exists)
    tl.store(depth + pixel, distance, exists)
    tl.store(alpha + pixel, 1 - light, exists)


@triton.jit(do_not_specialize=["width", "height"])
def backward(width, height, splats, spans, footprints, colour, depth, alpha, by_colour, by_depth, by_alpha, slopes):
    x, y, pixel, exists = tile_pixels(width, height, TILE)
    light, pixel = exists.to(tl.float32), tl.where(exists, pixel, 0)
    r, g, b = tl.load(by_colour + 3 * pixel), tl.load(by_colour + 3 * pixel + 1), tl.load(by_colour + 3 * pixel + 2)
    d = tl.load(by_depth + pixel)
    # What the loss gets from all that lies behind the splats so far.
    rest = r * tl.load(colour + 3 * pixel) + g * tl.load(colour + 3 * pixel + 1) + b * tl.load(colour + 3 * pixel + 2)
    rest = light * (rest + d * tl.load(depth + pixel) - tl.load(by_alpha + pixel) * (1 - tl.load(alpha + pixel)))
    entry, end = tl.load(spans + 2 * tl.program_id(0)), tl.load(spans + 2 * tl.program_id(0) + 1)
    while (entry < end) & (tl.max(light) > DARKEST):
        offset, listed = _chunk(splats, entry, end)
        row, out = footprints + offset, slopes + offset
        odds, weight, light, dx, dy, u = _cover(row, listed, x, y, light)
        worth = r * _column(row, RED) + g * _column(row, GREEN) + b * _column(row, BLUE) + d * _column(row, DEPTH)
        worth *= weight
        slope = worth - (rest - tl.cumsum(worth, 0)) * odds  # per logarithm of the cover
        rest -= tl.sum(worth, 0)
        by_u, by_v = -2 * slope * u, -2 * slope * _column(row, DOWN) * dy
        _add(out + X, -by_u * _column(row, ACROSS), listed)
        _add(out + Y, -by_u * _column(row, SHEAR) - by_v * _column(row, DOWN), listed)
        _add(out + ACROSS, by_u * dx, listed)
        _add(out + SHEAR, by_u * dy, listed)
        _add(out + DOWN, by_v * dy, listed)
        _add(out + OPACITY, slope * (1 / _column(row, OPACITY)), listed)
        _add(out + RED, weight * r, listed)
        _add(out + GREEN, weight * g, listed)
        _add(out + BLUE, weight * b, listed)
        _add(out + DEPTH, weight * d, listed)
        entry += CHUNK


@triton.jit
def _chunk(splats, entry, end):
    """Where the next splats' footprints start, and which are listed. The others repeat the last."""
    entries = entry + tl.arange(0, CHUNK)
    return tl.load(splats + tl.minimum(entries, end - 1)) * COLUMNS, entries < end


@triton.jit
def _cover(row, listed, x, y, light):
    """Per splat and pixel: the light that it takes, per light that it passes and in all. Then what is left."""
    dx, dy = x - _column(row, X), y - _column(row, Y)
    u, v = _column(row, ACROSS) * dx + _column(row, SHEAR) * dy, _column(row, DOWN) * dy
    cover = _column(row, OPACITY) * tl.exp(-u * u - v * v)
    cover = tl.where((cover > FAINTEST) & listed[:, None], cover, 0)
    left = light * tl.cumprod(1 - cover, 0)
    odds = cover / (1 - cover)
    return odds, left * odds, tl.min(left, 0), dx, dy, u


@triton.jit
def _column(row, column):
    return tl.load(row + column)[:, None]


@triton.jit
def _add(target, values, listed):
    tl.atomic_add(target, tl.sum(values, 1), listed, sem="relaxed")
