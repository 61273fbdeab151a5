"""Compositing splats with numba.

The picture is cut into cells whose running sums fit the cache. A cell takes its splats one by one from front to back,
each over just the 4 x 4 blocks of pixels that it reaches; a block is one `lanes` number. The gradient goes front to
back as well, since what lies behind a splat is the finished pixel less what lies before it, so nothing is stored per
pixel and splat. It does not depend on which thread takes which cell.
"""

from math import log, sqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .lanes import WIDTH, any_less, if_less, kernel, load, power_of_half, spread, store, store_sums
from .projection import ACROSS, BLUE, DARKEST, DEPTH, DOWN, GREEN, OPACITY, REACH_X, REACH_Y, RED, SHEAR, SLOPED, X, Y
from .projection_cpu import Project
from .threads import on_every_thread

BLOCK = 4  # pixels a side
CELL_WIDTH, CELL_HEIGHT = 64, 32  # pixels
CELL_COLUMNS, CELL_ROWS = CELL_WIDTH // BLOCK, CELL_HEIGHT // BLOCK
# Where a block keeps the light that is left, its four sums (or their slopes), and the worth of all that is behind.
LIGHT, REDS, GREENS, BLUES, DEPTHS, BEHIND, BLOCK_FLOATS = range(0, 7 * WIDTH, WIDTH)
CELL_FLOATS = CELL_COLUMNS * CELL_ROWS * BLOCK_FLOATS
CENTRES = np.float32(np.mgrid[:BLOCK, :BLOCK][::-1] + 0.5).copy()  # x, then y, of a block's pixels
IN_HALVINGS = np.float32(sqrt(1 / log(2)))  # scales a footprint's shape from powers of e to powers of 2
LOOK_EVERY = 64  # splats between looks at whether a cell has any light left
RADIX = 11  # bits of a depth that are sorted at once

project = Project.apply


def composite(footprints: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return _Composite.apply(footprints, size)


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, footprints: Tensor, size: tuple[int, int]) -> tuple[Tensor, ...]:
        width, height = size
        in_view = torch.empty(len(footprints), dtype=torch.bool)
        table = footprints.detach().numpy()
        context.lists = _sort_into_cells(table, table.view(np.uint32), width, height, in_view.numpy())
        pictures = [footprints.new_empty(height, width, *channels) for channels in ((3,), (), ())]
        on_every_thread(_forward, _cell_buffers(), table, *context.lists, *(picture.numpy() for picture in pictures))
        context.save_for_backward(footprints, *pictures)
        context.mark_non_differentiable(in_view)
        return *pictures, in_view

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        table, *pictures = (tensor.detach().contiguous().numpy() for tensor in (*context.saved_tensors, *slopes[:3]))
        splats = context.lists[1]
        sums = np.zeros((len(splats), SLOPED), np.float32)
        on_every_thread(_backward, _cell_buffers(), table, *context.lists, *pictures, sums)
        result = np.zeros_like(table)
        _gather(table, splats, sums, result)
        return torch.from_numpy(result), None


def _cell_buffers() -> np.ndarray:
    """From PyTorch, which aligns them to cache lines."""
    return torch.empty(torch.get_num_threads(), CELL_FLOATS, dtype=torch.float32).numpy()


@kernel
def _sort_into_cells(
    footprints: np.ndarray, bits: np.ndarray, width: int, height: int, in_view: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each cell starts in a list of splats from front to back, that list, and each splat's range of blocks."""
    columns, rows = -(-width // CELL_WIDTH), -(-height // CELL_HEIGHT)
    boxes, starts = np.empty((len(footprints), 4), np.uint16), np.zeros(columns * rows + 2, np.int64)
    keys, spare, count = np.empty(len(footprints), np.int64), np.empty(len(footprints), np.int64), 0
    for splat in range(len(footprints)):
        x, y = footprints[splat, X] - 0.5, footprints[splat, Y] - 0.5
        reach_x, reach_y = footprints[splat, REACH_X], footprints[splat, REACH_Y]
        left, right = max(np.ceil(x - reach_x), 0.0), min(np.floor(x + reach_x), width - 1.0)
        top, bottom = max(np.ceil(y - reach_y), 0.0), min(np.floor(y + reach_y), height - 1.0)
        in_view[splat] = (left <= right) & (top <= bottom) & (reach_y > 0) & (abs(x + y + reach_x + reach_y) < np.inf)
        if in_view[splat]:
            boxes[splat, 0], boxes[splat, 1] = int(left) // BLOCK, int(right) // BLOCK
            boxes[splat, 2], boxes[splat, 3] = int(top) // BLOCK, int(bottom) // BLOCK
            keys[count] = np.int64(bits[splat, DEPTH]) << 32 | splat  # positive floats sort as their bits do
            count += 1
            for row in range(boxes[splat, 2] // CELL_ROWS, boxes[splat, 3] // CELL_ROWS + 1):
                for column in range(boxes[splat, 0] // CELL_COLUMNS, boxes[splat, 1] // CELL_COLUMNS + 1):
                    starts[row * columns + column + 2] += 1
    for shift in range(32, 64, RADIX):
        places = np.zeros((1 << RADIX) + 1, np.int64)
        for k in range(count):
            places[(keys[k] >> shift) % (1 << RADIX) + 1] += 1
        for digit in range(1 << RADIX):
            places[digit + 1] += places[digit]
        for k in range(count):
            digit = (keys[k] >> shift) % (1 << RADIX)
            spare[places[digit]] = keys[k]
            places[digit] += 1
        keys, spare = spare, keys
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    splats = np.empty(starts[-1], np.uint32)
    for k in range(count):
        splat = keys[k] & 0xFFFFFFFF
        for row in range(boxes[splat, 2] // CELL_ROWS, boxes[splat, 3] // CELL_ROWS + 1):
            for column in range(boxes[splat, 0] // CELL_COLUMNS, boxes[splat, 1] // CELL_COLUMNS + 1):
                splats[starts[row * columns + column + 1]] = splat
                starts[row * columns + column + 1] += 1
    return starts, splats, boxes


@kernel
def _forward(
    worker: int, workers: int, buffers: np.ndarray, footprints: np.ndarray, starts: np.ndarray, splats: np.ndarray,
    boxes: np.ndarray, colour: np.ndarray, depth: np.ndarray, alpha: np.ndarray,
) -> None:  # fmt: skip
    state, (height, width) = buffers[worker], alpha.shape
    columns, centres_x, centres_y = -(-width // CELL_WIDTH), load(CENTRES, 0), load(CENTRES, WIDTH)
    for cell in range(worker, len(starts) - 2, workers):
        left, top = cell % columns * CELL_COLUMNS, cell // columns * CELL_ROWS
        for at in range(0, CELL_FLOATS, BLOCK_FLOATS):
            store(state, at + LIGHT, spread(1))
            for channel in range(REDS, BEHIND, WIDTH):
                store(state, at + channel, spread(0))
        for entry in range(starts[cell], starts[cell + 1]):
            if entry % LOOK_EVERY == 0 and _is_dark(state):
                break
            splat = splats[entry]
            x, y, across, shear, down, opacity, red, green, blue, distance, end = _read(footprints, splat)
            first, last = max(boxes[splat, 0] - left, 0), min(boxes[splat, 1] - left, CELL_COLUMNS - 1)
            for row in range(max(boxes[splat, 2] - top, 0), min(boxes[splat, 3] - top, CELL_ROWS - 1) + 1):
                dx, dy = (
                    centres_x + (np.float32((left + first) * BLOCK) - x),
                    centres_y + (np.float32((top + row) * BLOCK) - y),
                )
                sheared, v = shear * dy, down * dy
                at = (row * CELL_COLUMNS + first) * BLOCK_FLOATS
                for _ in range(first, last + 1):
                    u, light = across * dx + sheared, load(state, at + LIGHT)
                    power = u * u + v * v
                    weight = if_less(DARKEST, light, if_less(power, end, opacity * power_of_half(power), 0), 0) * light
                    store(state, at + LIGHT, light - weight)
                    store(state, at + REDS, load(state, at + REDS) + weight * red)
                    store(state, at + GREENS, load(state, at + GREENS) + weight * green)
                    store(state, at + BLUES, load(state, at + BLUES) + weight * blue)
                    store(state, at + DEPTHS, load(state, at + DEPTHS) + weight * distance)
                    dx, at = dx + BLOCK, at + BLOCK_FLOATS
        for j in range(min(CELL_HEIGHT, height - top * BLOCK)):
            for i in range(min(CELL_WIDTH, width - left * BLOCK)):
                at, p, q = _place(i, j), top * BLOCK + j, left * BLOCK + i
                colour[p, q, 0], colour[p, q, 1], colour[p, q, 2] = (
                    state[at + REDS],
                    state[at + GREENS],
                    state[at + BLUES],
                )
                depth[p, q], alpha[p, q] = state[at + DEPTHS], 1 - state[at + LIGHT]


@kernel
def _backward(
    worker: int, workers: int, buffers: np.ndarray, footprints: np.ndarray, starts: np.ndarray, splats: np.ndarray,
    boxes: np.ndarray, colour: np.ndarray, depth: np.ndarray, alpha: np.ndarray,
    colour_slope: np.ndarray, depth_slope: np.ndarray, alpha_slope: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    state, (height, width) = buffers[worker], alpha.shape
    columns, centres_x, centres_y = -(-width // CELL_WIDTH), load(CENTRES, 0), load(CENTRES, WIDTH)
    for cell in range(worker, len(starts) - 2, workers):
        if starts[cell] == starts[cell + 1]:
            continue
        left, top = cell % columns * CELL_COLUMNS, cell // columns * CELL_ROWS
        for at in range(0, CELL_FLOATS, WIDTH):
            store(state, at, spread(0))
        for j in range(min(CELL_HEIGHT, height - top * BLOCK)):
            for i in range(min(CELL_WIDTH, width - left * BLOCK)):
                at, p, q = _place(i, j), top * BLOCK + j, left * BLOCK + i
                behind = depth_slope[p, q] * depth[p, q] - alpha_slope[p, q] * (1 - alpha[p, q])
                for c in range(3):
                    state[at + REDS + c * WIDTH] = colour_slope[p, q, c]
                    behind += colour_slope[p, q, c] * colour[p, q, c]
                state[at + LIGHT], state[at + DEPTHS], state[at + BEHIND] = 1, depth_slope[p, q], behind
        for entry in range(starts[cell], starts[cell + 1]):
            if entry % LOOK_EVERY == 0 and _is_dark(state):
                break
            splat = splats[entry]
            x, y, across, shear, down, opacity, red, green, blue, distance, end = _read(footprints, splat)
            by_u = by_dy = by_u_dx = by_u_dy = by_dy_dy = plain = reds = greens = blues = depths = spread(0)
            first, last = max(boxes[splat, 0] - left, 0), min(boxes[splat, 1] - left, CELL_COLUMNS - 1)
            for row in range(max(boxes[splat, 2] - top, 0), min(boxes[splat, 3] - top, CELL_ROWS - 1) + 1):
                dx, dy = (
                    centres_x + (np.float32((left + first) * BLOCK) - x),
                    centres_y + (np.float32((top + row) * BLOCK) - y),
                )
                sheared, v = shear * dy, down * dy
                at = (row * CELL_COLUMNS + first) * BLOCK_FLOATS
                row_plain = row_by_u = spread(0)
                for _ in range(first, last + 1):
                    u, light = across * dx + sheared, load(state, at + LIGHT)
                    power = u * u + v * v
                    cover = if_less(DARKEST, light, if_less(power, end, opacity * power_of_half(power), 0), 0)
                    weight = cover * light
                    r, g, b, d = (
                        load(state, at + REDS),
                        load(state, at + GREENS),
                        load(state, at + BLUES),
                        load(state, at + DEPTHS),
                    )
                    worth = weight * (r * red + g * green + b * blue + d * distance)
                    behind_lanes = load(state, at + BEHIND) - worth
                    store(state, at + LIGHT, light - weight)
                    store(state, at + BEHIND, behind_lanes)
                    slope = worth - behind_lanes * (cover / (1 - cover))  # per logarithm of the cover
                    reds, greens, blues, depths = (
                        reds + weight * r,
                        greens + weight * g,
                        blues + weight * b,
                        depths + weight * d,
                    )
                    row_plain, row_by_u, by_u_dx = row_plain + slope, row_by_u + slope * u, by_u_dx + slope * u * dx
                    dx, at = dx + BLOCK, at + BLOCK_FLOATS
                plain, by_dy, by_dy_dy = plain + row_plain, by_dy + row_plain * dy, by_dy_dy + row_plain * dy * dy
                by_u, by_u_dy = by_u + row_by_u, by_u_dy + row_by_u * dy
            store_sums(
                sums, entry * SLOPED, (by_u, by_dy, by_u_dx, by_u_dy, by_dy_dy, plain, reds, greens, blues, depths)
            )


@kernel
def _gather(footprints: np.ndarray, splats: np.ndarray, sums: np.ndarray, slopes: np.ndarray) -> None:
    """Add up each splat's sums from its cells, and turn them into its footprint's slopes."""
    for entry in range(len(splats)):
        splat = splats[entry]
        for column in range(SLOPED):
            slopes[splat, column] += sums[entry, column]
    per_u, two = 2 / IN_HALVINGS, np.float32(2)
    for splat in range(len(slopes)):
        if footprints[splat, REACH_Y] > 0:
            by_u, down = per_u * slopes[splat, X], footprints[splat, DOWN]
            slopes[splat, X] = by_u * footprints[splat, ACROSS]
            slopes[splat, Y] = by_u * footprints[splat, SHEAR] + two * down * down * slopes[splat, Y]
            slopes[splat, ACROSS] *= -per_u
            slopes[splat, SHEAR] *= -per_u
            slopes[splat, DOWN] *= -two * down
            slopes[splat, OPACITY] /= footprints[splat, OPACITY]


@kernel
def _read(footprints: np.ndarray, splat: int) -> tuple[Any, ...]:
    """A footprint in powers of 2, and the power at which it ends."""
    row = footprints[splat]
    across, shear, down = IN_HALVINGS * row[ACROSS], IN_HALVINGS * row[SHEAR], IN_HALVINGS * row[DOWN]
    radius = row[REACH_Y] * down
    return (
        row[X],
        row[Y],
        across,
        shear,
        down,
        row[OPACITY],
        row[RED],
        row[GREEN],
        row[BLUE],
        row[DEPTH],
        radius * radius,
    )


@kernel
def _is_dark(state: np.ndarray) -> bool:
    at = 0
    while at < CELL_FLOATS and not any_less(DARKEST, load(state, at + LIGHT)):
        at += BLOCK_FLOATS
    return at == CELL_FLOATS


@kernel
def _place(i: int, j: int) -> int:
    return (j // BLOCK * CELL_COLUMNS + i // BLOCK) * BLOCK_FLOATS + j % BLOCK * BLOCK + i % BLOCK
