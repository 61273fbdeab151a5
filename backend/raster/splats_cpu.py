"""Compositing splats with numba.

A cell of the picture is 8 x 8 blocks, and a block's 4 x 4 pixels are one `lanes` number. A cell's running sums fit the
nearest cache. It takes its splats from front to back, each over just the blocks that it touches and that still have
light: a set of blocks is the bits of one integer. The gradient goes front to back as well, since what lies behind a
splat is the finished pixel less what lies before it. No result depends on which thread takes which cell.
"""

from math import log, sqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cells import CELL, sort_into_cells
from .lanes import (
    BLOCK,
    WIDTH,
    absolute,
    add_row,
    bits_less,
    claim,
    if_less,
    inlined,
    kernel,
    load,
    load_block,
    lowest_bit,
    power_of_half,
    prefetch,
    spread,
    store,
    store_block,
    store_sums,
)
from .projection import ACROSS, BLUE, COLUMNS, DARKEST, DEPTH, DOWN, GREEN, OPACITY, REACH_Y, RED, SHEAR, SLOPED, X, Y
from .projection_cpu import Project
from .threads import on_every_thread

SIDE = CELL // BLOCK
BLOCKS = SIDE * SIDE
# Where a block keeps the light that is left, its four sums (or their slopes), the worth to the loss of all that is
# behind, and the present splat's cover.
LIGHT, REDS, GREENS, BLUES, DEPTHS, BEHIND, COVER, BLOCK_FLOATS = range(0, 8 * WIDTH, WIDTH)
PIXELS = BLOCKS * BLOCK_FLOATS  # where the state keeps an aligned copy of PIXEL_X and PIXEL_Y
# Centres within the cell: of the pixels of each column of blocks, of each row of blocks, and of the blocks themselves.
PIXEL_Y, PIXEL_X = (np.arange(SIDE)[:, None] * BLOCK + np.indices((BLOCK, BLOCK)).reshape(2, 1, -1) + 0.5).astype("f")
BLOCK_Y, BLOCK_X = (np.indices((SIDE, SIDE)) * BLOCK + BLOCK / 2).astype("f")
IN_HALVINGS = np.float32(sqrt(1 / log(2)))  # scales a footprint's shape from powers of e to powers of 2
BATCH = 32  # splats between looks for blocks that have gone dark
AHEAD = 3  # splats; far enough down the list for memory to deliver a footprint in time

project = Project.apply


def composite(footprints: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    width, height = size
    splats, starts, in_view = sort_into_cells(footprints.detach().numpy(), size)
    padded = height + -height % BLOCK, width + -width % BLOCK
    pictures = _Composite.apply(footprints, splats, starts, padded)
    colour, depth, alpha = pictures if padded == (height, width) else (each[:height, :width] for each in pictures)
    return colour, depth, alpha, torch.from_numpy(in_view)


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, footprints: Tensor, splats: np.ndarray, starts: np.ndarray, shape: tuple[int, int]
    ) -> tuple[Tensor, ...]:
        pictures = tuple(footprints.new_empty(*shape, *channels) for channels in ((3,), (), ()))
        context.lists = splats, starts, np.zeros(len(splats), np.int64)  # the last for the blocks that each touches
        on_every_thread(_forward, *_workspace(), footprints.detach().numpy(), *context.lists, _arrays(*pictures))
        context.save_for_backward(footprints, *pictures)
        return pictures

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        footprints, *pictures = _arrays(*context.saved_tensors)
        splats, _, touches = context.lists
        sums, result = np.empty((len(splats), SLOPED), np.float32), np.zeros_like(footprints)
        on_every_thread(_backward, *_workspace(), footprints, *context.lists, tuple(pictures), _arrays(*slopes), sums)
        _gather(footprints, splats, touches, sums, result)
        return torch.from_numpy(result), None, None, None


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


def _workspace() -> tuple[np.ndarray, np.ndarray]:
    """A state for each thread, from PyTorch, which aligns it to cache lines; and the count of cells taken."""
    states = torch.empty(torch.get_num_threads(), PIXELS + 2 * SIDE * WIDTH, dtype=torch.float32).numpy()
    states[:, PIXELS:] = np.append(PIXEL_X, PIXEL_Y)
    return states, np.zeros(1, np.int64)


@kernel
def _forward(
    worker: int,
    _workers: int,
    states: np.ndarray,
    counter: np.ndarray,
    footprints: np.ndarray,
    splats: np.ndarray,
    starts: np.ndarray,
    touches: np.ndarray,
    pictures: Any,
) -> None:
    state, (colour, depth, alpha) = states[worker], pictures
    while True:
        cell = claim(counter)
        if cell >= len(starts) - 1:
            return
        left, top, blocks = _locate(cell, alpha.shape)
        for at in range(0, PIXELS, BLOCK_FLOATS):
            store(state, at + LIGHT, spread(1))
            for channel in range(REDS, BEHIND, WIDTH):
                store(state, at + channel, spread(0))
        lit = blocks
        for first in range(starts[cell], starts[cell + 1], BATCH):
            # In a loop of their own these overlap, and the next loop learns at once how long each splat takes.
            entries = range(first, min(first + BATCH, starts[cell + 1]))
            for entry in entries:
                touches[entry] = lit & _touched(_read(footprints, splats, entry, left, top)[0])
            for entry in entries:
                _blend(state, _read(footprints, splats, entry, left, top), touches[entry])
            lit = _still_lit(state, lit)
            if not lit:
                break
        while blocks:
            at, j, i = _place(lowest_bit(blocks), left, top)
            store_block(colour, j, i, (load(state, at + REDS), load(state, at + GREENS), load(state, at + BLUES)))
            store_block(depth, j, i, (load(state, at + DEPTHS),))
            store_block(alpha, j, i, (1 - load(state, at + LIGHT),))
            blocks &= blocks - 1


@inlined
def _blend(state: np.ndarray, splat: Any, touched: int) -> None:
    shape, (red, green, blue, distance) = splat
    _note_covers(state, shape, touched)
    while touched:
        at = lowest_bit(touched) * BLOCK_FLOATS
        light, cover = _light_and_cover(state, at)
        weight = cover * light
        store(state, at + LIGHT, light - weight)
        store(state, at + REDS, load(state, at + REDS) + weight * red)
        store(state, at + GREENS, load(state, at + GREENS) + weight * green)
        store(state, at + BLUES, load(state, at + BLUES) + weight * blue)
        store(state, at + DEPTHS, load(state, at + DEPTHS) + weight * distance)
        touched &= touched - 1


@kernel
def _backward(
    worker: int,
    _workers: int,
    states: np.ndarray,
    counter: np.ndarray,
    footprints: np.ndarray,
    splats: np.ndarray,
    starts: np.ndarray,
    touches: np.ndarray,
    pictures: Any,
    slopes: Any,
    sums: np.ndarray,
) -> None:
    state = states[worker]
    while True:
        cell = claim(counter)
        if cell >= len(starts) - 1:
            return
        if starts[cell] == starts[cell + 1]:
            continue
        left, top, blocks = _locate(cell, pictures[2].shape)
        _take_slopes(state, pictures, slopes, left, top, blocks)
        for entry in range(starts[cell], starts[cell + 1]):
            touched = touches[entry]
            if not touched:
                continue
            shape, (red, green, blue, distance) = _read(footprints, splats, entry, left, top)
            by_u = by_dy = by_u_dx = by_u_dy = by_dy_dy = plain = reds = greens = blues = depths = spread(0)
            _note_covers(state, shape, touched)
            while touched:
                block = lowest_bit(touched)
                at = block * BLOCK_FLOATS
                (light, cover), (dx, dy, u) = _light_and_cover(state, at), _offsets(state, shape, block)
                r, g, b = load(state, at + REDS), load(state, at + GREENS), load(state, at + BLUES)
                d, weight = load(state, at + DEPTHS), cover * light
                worth = weight * (r * red + g * green + b * blue + d * distance)
                behind = load(state, at + BEHIND) - worth
                store(state, at + LIGHT, light - weight)
                store(state, at + BEHIND, behind)
                reds, greens, blues = reds + weight * r, greens + weight * g, blues + weight * b
                slope = worth - behind * (cover / (1 - cover))  # per logarithm of the cover
                times_u, times_dy = slope * u, slope * dy
                depths, plain, by_u, by_dy = depths + weight * d, plain + slope, by_u + times_u, by_dy + times_dy
                by_u_dx, by_u_dy, by_dy_dy = by_u_dx + times_u * dx, by_u_dy + times_u * dy, by_dy_dy + times_dy * dy
                touched &= touched - 1
            found = by_u, by_dy, by_u_dx, by_u_dy, by_dy_dy, plain, reds, greens, blues, depths
            store_sums(sums, entry * SLOPED, found)


@inlined
def _take_slopes(state: np.ndarray, pictures: Any, slopes: Any, left: int, top: int, blocks: int) -> None:
    while blocks:
        at, j, i = _place(lowest_bit(blocks), left, top)
        (red, green, blue), (r, g, b) = load_block(pictures[0], j, i, 3), load_block(slopes[0], j, i, 3)
        (depth,), (d,) = load_block(pictures[1], j, i, 1), load_block(slopes[1], j, i, 1)
        (alpha,), (a,) = load_block(pictures[2], j, i, 1), load_block(slopes[2], j, i, 1)
        store(state, at + LIGHT, spread(1))
        store(state, at + REDS, r)
        store(state, at + GREENS, g)
        store(state, at + BLUES, b)
        store(state, at + DEPTHS, d)
        store(state, at + BEHIND, r * red + g * green + b * blue + d * depth - a * (1 - alpha))
        blocks &= blocks - 1


@kernel
def _gather(
    footprints: np.ndarray, splats: np.ndarray, touches: np.ndarray, sums: np.ndarray, slopes: np.ndarray
) -> None:
    """Add up each splat's sums from its cells, and turn them into its footprint's slopes."""
    for entry in range(len(splats)):
        if touches[entry]:
            add_row(slopes, splats[entry] * COLUMNS, sums, entry * SLOPED, SLOPED)
    per_u, two = np.float32(2) / IN_HALVINGS, np.float32(2)
    for splat in range(len(slopes)):
        if footprints[splat, REACH_Y] > 0:
            by_u, down = per_u * slopes[splat, X], footprints[splat, DOWN]
            slopes[splat, X] = by_u * footprints[splat, ACROSS]
            slopes[splat, Y] = by_u * footprints[splat, SHEAR] + two * down * down * slopes[splat, Y]
            slopes[splat, ACROSS] *= -per_u
            slopes[splat, SHEAR] *= -per_u
            slopes[splat, DOWN] *= -two * down
            slopes[splat, OPACITY] /= footprints[splat, OPACITY]


@inlined
def _locate(cell: int, shape: tuple[int, int]) -> tuple[int, int, int]:
    """A cell's corner, and its blocks that are in the picture."""
    height, width = shape
    row, column = divmod(cell, -(-width // CELL))
    left, top, blocks = column * CELL, row * CELL, 0
    for at in range(0, BLOCKS, WIDTH):
        blocks |= (bits_less(load(BLOCK_X, at), width - left) & bits_less(load(BLOCK_Y, at), height - top)) << at
    return left, top, blocks


@inlined
def _place(block: int, left: int, top: int) -> tuple[int, int, int]:
    """Where a block is in the state, and its top and left in the picture."""
    return block * BLOCK_FLOATS, top + block // SIDE * BLOCK, left + block % SIDE * BLOCK


@inlined
def _still_lit(state: np.ndarray, lit: int) -> int:
    unchecked = lit
    while unchecked:
        block = lowest_bit(unchecked)
        lit ^= (bits_less(DARKEST, load(state, block * BLOCK_FLOATS + LIGHT)) == 0) << block
        unchecked &= unchecked - 1
    return lit


@inlined
def _read(footprints: np.ndarray, splats: np.ndarray, entry: int, left: int, top: int) -> tuple[Any, Any]:
    """A splat's shape from the cell's corner, in powers of 2 and with the power at which it ends; and its values."""
    later = splats[min(entry + AHEAD, len(splats) - 1)] * COLUMNS
    prefetch(footprints, later)
    prefetch(footprints, later + COLUMNS - 1)
    row = footprints[splats[entry]]
    across, shear, down = IN_HALVINGS * row[ACROSS], IN_HALVINGS * row[SHEAR], IN_HALVINGS * row[DOWN]
    x, y, radius = row[X] - np.float32(left), row[Y] - np.float32(top), row[REACH_Y] * down
    return (x, y, across, shear, down, row[OPACITY], radius * radius), (row[RED], row[GREEN], row[BLUE], row[DEPTH])


@inlined
def _touched(shape: Any) -> int:
    """Every block with a pixel that the splat covers, and a few more."""
    x, y, across, shear, down, _, end = shape
    leeway = np.float32((BLOCK - 1) / 2)
    blocks, u_leeway, v_leeway = 0, leeway * (across + abs(shear)), leeway * down
    for at in range(0, BLOCKS, WIDTH):
        dx, dy = load(BLOCK_X, at) - x, load(BLOCK_Y, at) - y
        u, v = absolute(across * dx + shear * dy) - u_leeway, absolute(down * dy) - v_leeway
        u, v = if_less(0, u, u, 0), if_less(0, v, v, 0)
        blocks |= bits_less(u * u + v * v, end) << at
    return blocks


@inlined
def _offsets(state: np.ndarray, shape: Any, block: int) -> tuple[Any, Any, Any]:
    """From a splat's centre to a block's pixels: dx, dy, and u, which is across the splat."""
    x, y, across, shear, _, _, _ = shape
    dx = load(state, PIXELS + block % SIDE * WIDTH) - x
    dy = load(state, PIXELS + (SIDE + block // SIDE) * WIDTH) - y
    return dx, dy, across * dx + shear * dy


@inlined
def _note_covers(state: np.ndarray, shape: Any, touched: int) -> None:
    """Give each block the share of light that a splat takes. Two short loops run faster than one long one."""
    down, opacity, end = shape[4], shape[5], shape[6]
    while touched:
        block = lowest_bit(touched)
        _, dy, u = _offsets(state, shape, block)
        v = down * dy
        power = u * u + v * v
        store(state, block * BLOCK_FLOATS + COVER, if_less(power, end, opacity * power_of_half(power), 0))
        touched &= touched - 1


@inlined
def _light_and_cover(state: np.ndarray, at: int) -> tuple[Any, Any]:
    light = load(state, at + LIGHT)
    return light, if_less(DARKEST, light, load(state, at + COVER), 0)
