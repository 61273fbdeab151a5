"""Blending convex polygons with numba.

A tile of the picture lies outside a polygon, inside it, or near a few of its lines, and only those are evaluated.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .lanes import WIDTH, if_less, kernel, load, spread, store, store_sums
from .silhouettes_reference import LEAST_CLEAR
from .threads import arrays_of, on_every_thread

TILE = WIDTH  # pixels a side; a row of a tile is one `lanes` number
CENTRES = np.arange(TILE, dtype=np.float32) + 0.5
OUTSIDE = -1


def blend(lines: Tensor, starts: Tensor, opacities: Tensor, size: tuple[int, int]) -> Tensor:
    return _Blend.apply(lines, starts, opacities, size)


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, lines: Tensor, starts: Tensor, opacities: Tensor, size: tuple[int, int]) -> Tensor:
        width, height = size
        clear = lines.new_ones(len(opacities), height, width + -width % TILE)
        context.save_for_backward(lines, starts, opacities, clear)
        on_every_thread(
            _blend, *arrays_of(lines, starts, opacities, clear), False, *[np.empty((0, 0, 0), np.float32)] * 3
        )
        return clear[..., :width]

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        lines, _, opacities, clear = context.saved_tensors
        slope = pad(slopes[0], (0, clear.shape[2] - slopes[0].shape[2]))
        sums = [tensor.new_zeros(torch.get_num_threads(), *tensor.shape) for tensor in (lines, opacities)]
        on_every_thread(_blend, *arrays_of(*context.saved_tensors), True, *arrays_of(slope, *sums))
        return sums[0].sum(0), None, sums[1].sum(0), None


@kernel
def _blend(
    worker: int,
    workers: int,
    lines: np.ndarray,
    starts: np.ndarray,
    opacities: np.ndarray,
    clear: np.ndarray,
    is_backward: bool,
    clear_slope: np.ndarray,
    line_slopes: np.ndarray,
    opacity_slopes: np.ndarray,
) -> None:
    """Forward, dim `clear` by each polygon. Backward, `clear` is finished, and each worker adds to its own slopes."""
    views, height, width = clear.shape
    bands, count = -(-height // TILE), opacities.shape[1]
    near, scratch = np.empty(len(lines), np.int64), np.empty((2, TILE), np.float32)
    for job in range(worker, views * bands, workers):
        view, top = job // bands, job % bands * TILE
        for shape in range(count):
            first, end, opacity = starts[view * count + shape], starts[view * count + shape + 1], opacities[view, shape]
            if first == end:
                continue
            opacity_slope, parting = spread(0), first
            for left in range(0, width, TILE):
                # The line that ruled out the last tile will probably do for this one.
                line, nearby = parting, 0
                for _ in range(first, end):
                    a, b = lines[line, 0], lines[line, 1]
                    middle = a * (left + TILE / 2) + b * (top + TILE / 2) + lines[line, 2]
                    change = (abs(a) + abs(b)) * (TILE - 1) / 2
                    if middle + change < -0.5:
                        parting, nearby = line, OUTSIDE
                        break
                    near[nearby] = line
                    nearby += middle - change < 0.5
                    line = line + 1 if line + 1 < end else first
                if nearby == OUTSIDE:
                    continue
                x = load(CENTRES, 0) + left
                for row in range(top, min(top + TILE, height)):
                    y, at = np.float32(row + 0.5), (view * height + row) * width + left
                    inside, nearest = spread(0.5), spread(0)
                    for k in range(nearby):
                        value = lines[near[k], 0] * x + (lines[near[k], 1] * y + lines[near[k], 2])
                        inside, nearest = if_less(value, inside, value, inside), if_less(value, inside, k, nearest)
                    inside = if_less(inside, -0.5, -0.5, inside)
                    coverage = 0.5 + inside * (1.5 - 2 * inside * inside)
                    passed = 1 - opacity * coverage
                    passed = if_less(passed, LEAST_CLEAR, LEAST_CLEAR, passed)
                    if not is_backward:
                        store(clear, at, load(clear, at) * passed)
                        continue
                    slope = -1 * load(clear_slope, at) * load(clear, at) / passed
                    opacity_slope += slope * coverage
                    if nearby == 0:
                        continue
                    store(scratch, 0, slope * opacity * (1.5 - 6 * inside * inside))
                    store(scratch, TILE, nearest)
                    for i in range(TILE):
                        if scratch[0, i] != 0:
                            line = near[int(scratch[1, i])]
                            line_slopes[worker, line, 0] += scratch[0, i] * (CENTRES[i] + left)
                            line_slopes[worker, line, 1] += scratch[0, i] * y
                            line_slopes[worker, line, 2] += scratch[0, i]
            if is_backward:
                store_sums(scratch, 0, (opacity_slope,))
                opacity_slopes[worker, view, shape] += scratch[0, 0]
