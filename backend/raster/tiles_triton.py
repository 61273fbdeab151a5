"""Listing with Triton, for each square tile of the picture, the splats that reach it, from front to back.

The splats are sorted once. Each column and each row of tiles then gets a bit for every splat, in that order, so a
tile's list is the bits that its column and its row share.
"""

# Triton reads the annotations of a kernel's parameters, and has none for a tensor.
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import projection

X, Y, REACH_X, REACH_Y = map(tl.constexpr, (projection.X, projection.Y, projection.REACH_X, projection.REACH_Y))
COLUMNS = tl.constexpr(projection.COLUMNS)
BITS = tl.constexpr(32)  # splats to a word
STRIPS, WORDS = tl.constexpr(32), tl.constexpr(256)  # at a time


def sort_into_tiles(footprints: Tensor, size: tuple[int, int], tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """Every tile's splats in one list, (tiles, 2) where each tile starts and ends in it, and which splats it holds."""
    columns, rows = (-(-extent // tile) for extent in size)
    count = footprints.shape[0]
    words = -(-count // BITS.value)
    order = footprints[:, projection.DEPTH].argsort(stable=True)
    strips, in_view = (
        order.new_empty(columns + rows, words, dtype=torch.int32),
        order.new_empty(count, dtype=torch.bool),
    )
    unclaimed, spans = order.new_zeros(()), order.new_empty(rows * columns, 2)
    mark[(words,)](*size, tile, count, order, footprints, strips, in_view, unclaimed, num_warps=1)
    splats = order.new_empty(int(unclaimed))  # the one wait for the GPU
    deal[(columns, rows)](words, order, strips, unclaimed, spans, splats, num_warps=1)
    return splats, spans, in_view


@triton.jit(do_not_specialize=["width", "height", "count"])
def mark(width, height, tile, count, order, footprints, strips, in_view, unclaimed):
    """A program per word. It also adds up the lengths of the lists."""
    rank = tl.program_id(0) * BITS + tl.arange(0, BITS)
    splat = tl.load(order + tl.minimum(rank, count - 1))
    row = footprints + splat * COLUMNS
    left, right = _reached(tl.load(row + X), tl.load(row + REACH_X), width, tile)
    top, bottom = _reached(tl.load(row + Y), tl.load(row + REACH_Y), height, tile)
    shows = (left < right) & (top < bottom) & (rank < count)
    tl.store(in_view + splat, shows, rank < count)
    tl.atomic_add(unclaimed, tl.sum(tl.where(shows, (right - left) * (bottom - top), 0)).to(tl.int64), sem="relaxed")
    bit, columns = shows.to(tl.int32) << tl.arange(0, BITS), tl.cdiv(width, tile)
    _mark_strips(strips, bit, left, right, 0, columns)
    _mark_strips(strips, bit, columns + top, columns + bottom, columns, columns + tl.cdiv(height, tile))


@triton.jit(do_not_specialize=["words"])
def deal(words, order, strips, unclaimed, spans, splats):
    """A program per tile, which claims its stretch of the list and fills it."""
    column, row = strips + tl.program_id(0) * words, strips + (tl.num_programs(0) + tl.program_id(1)) * words
    lengths = tl.zeros([WORDS], tl.int32)
    for first in range(0, words, WORDS):
        lengths += _ones(_shared(column, row, first + tl.arange(0, WORDS), words))
    length = tl.sum(lengths).to(tl.int64)
    entry = tl.atomic_add(unclaimed, -length, sem="relaxed") - length
    span = spans + 2 * (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0))
    tl.store(span, entry)
    tl.store(span + 1, entry + length)
    for first in range(0, words, WORDS):
        word = first + tl.arange(0, WORDS)
        bits = _shared(column, row, word, words)
        ones = _ones(bits)
        place = entry + (tl.cumsum(ones, 0) - ones)
        for turn in range(tl.max(ones)):
            rank = word * BITS + _ones(~bits & (bits - 1))
            tl.store(splats + place + turn, tl.load(order + rank, turn < ones), turn < ones)
            bits &= bits - 1
        entry += tl.sum(ones)


@triton.jit
def _reached(centre, reach, extent, tile):
    """Along one axis, the first tile with a pixel centre in reach and the one after the last, or zero for both."""
    first, last = tl.maximum(tl.ceil(centre - 0.5 - reach), 0), tl.minimum(tl.floor(centre - 0.5 + reach), extent - 1)
    shows = (first <= last) & (reach > 0) & (tl.abs(centre + reach) < float("inf"))
    return tl.where(shows, first, 0).to(tl.int32) // tile, (tl.where(shows, last, -1).to(tl.int32) + tile) // tile


@triton.jit
def _mark_strips(strips, bit, first, end, first_strip, end_strip):
    for start in range(first_strip, end_strip, STRIPS):
        strip = start + tl.arange(0, STRIPS)
        word = tl.sum(tl.where((first <= strip[:, None]) & (strip[:, None] < end), bit, 0), 1)
        tl.store(strips + strip * tl.num_programs(0) + tl.program_id(0), word, strip < end_strip)


@triton.jit
def _shared(column, row, word, words):
    return tl.load(column + word, word < words, 0) & tl.load(row + word, word < words, 0)


@triton.jit
def _ones(bits):
    """How many bits are set. Triton's interpreter lacks the GPU's instruction for it."""
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24
