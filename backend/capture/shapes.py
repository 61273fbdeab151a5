"""A splat's place, turn, size and opacity as one row of free numbers, and back."""

from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..raster.lanes import WIDTH, kernel, load, power_of_half, spread, store
from ..raster.threads import arrays_of, on_every_thread

# The columns. A place is in the row's own UNIT, its distance from the cameras, so that one rate suits near and far.
# A turn is a quaternion, w first, of any length. Sizes are logarithms. The rest of the 16 columns are spare.
PLACE, TURN, SIZE, LOGIT, UNIT = slice(0, 3), slice(3, 7), slice(7, 10), 10, 11
_PLACE, _TURN, _SIZE = PLACE.start, TURN.start, SIZE.start
_HALVINGS = np.zeros(WIDTH, np.float32)  # per unit of each column, to give the sizes and the odds against opacity
_HALVINGS[SIZE], _HALVINGS[LOGIT] = -1 / log(2), 1 / log(2)

Shapes = tuple[Tensor, Tensor, Tensor, Tensor]


def unpack(rows: Tensor) -> Shapes:
    """The means, rotations, scales and opacities of `Splats`."""
    return _Unpack.apply(rows) if rows.device.type == "cpu" else reference_unpack(rows)


def reference_unpack(rows: Tensor) -> Shapes:
    w, x, y, z = (rows[:, TURN] / rows[:, TURN].norm(dim=1, keepdim=True)).unbind(1)
    halves = (
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    )
    means = rows[:, PLACE] * rows[:, UNIT, None].detach()
    return means, 2 * torch.stack(halves, 1).view(-1, 3, 3), rows[:, SIZE].exp(), rows[:, LOGIT].sigmoid()


class _Unpack(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(rows.new_empty(len(rows), *shape) for shape in ((3,), (3, 3), (3,), ()))
        on_every_thread(_forward, *arrays_of(rows, *shapes))
        context.save_for_backward(rows, *shapes[2:])
        return shapes

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> Tensor:
        result = torch.empty_like(context.saved_tensors[0])
        on_every_thread(_backward, *arrays_of(*context.saved_tensors, *slopes, result))
        return result


@kernel
def _forward(
    worker: int,
    workers: int,
    rows: np.ndarray,
    means: np.ndarray,
    turns: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
) -> None:
    powers, one, two = np.empty(WIDTH, np.float32), np.float32(1), np.float32(2)
    for n in range(len(rows) * worker // workers, len(rows) * (worker + 1) // workers):
        store(powers, 0, power_of_half(load(rows, n * WIDTH) * load(_HALVINGS, 0)))
        w, x, y, z = rows[n, _TURN], rows[n, _TURN + 1], rows[n, _TURN + 2], rows[n, _TURN + 3]
        s, m = two / (w * w + x * x + y * y + z * z), turns[n]
        m[0, 0], m[0, 1], m[0, 2] = one - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)
        m[1, 0], m[1, 1], m[1, 2] = s * (x * y + w * z), one - s * (x * x + z * z), s * (y * z - w * x)
        m[2, 0], m[2, 1], m[2, 2] = s * (x * z - w * y), s * (y * z + w * x), one - s * (x * x + y * y)
        for axis in range(3):
            means[n, axis] = rows[n, _PLACE + axis] * rows[n, UNIT]
            scales[n, axis] = powers[_SIZE + axis]
        opacities[n] = one / (one + powers[LOGIT])


@kernel
def _backward(
    worker: int,
    workers: int,
    rows: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
    by_mean: np.ndarray,
    by_turn: np.ndarray,
    by_scale: np.ndarray,
    by_opacity: np.ndarray,
    result: np.ndarray,
) -> None:
    one, two = np.float32(1), np.float32(2)
    for n in range(len(rows) * worker // workers, len(rows) * (worker + 1) // workers):
        store(result, n * WIDTH, spread(0))
        w, x, y, z = rows[n, _TURN], rows[n, _TURN + 1], rows[n, _TURN + 2], rows[n, _TURN + 3]
        s, m = two / (w * w + x * x + y * y + z * z), by_turn[n]
        # The slopes of the matrix, as its skew part, its symmetric part and its diagonal.
        a, b, c = m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]
        yz, xz, xy = m[2, 1] + m[1, 2], m[0, 2] + m[2, 0], m[1, 0] + m[0, 1]
        xx, yy, zz = m[0, 0], m[1, 1], m[2, 2]
        by_w = a * x + b * y + c * z
        by_x = a * w + xy * y + xz * z - two * x * (yy + zz)
        by_y = b * w + xy * x + yz * z - two * y * (xx + zz)
        by_z = c * w + xz * x + yz * y - two * z * (xx + yy)
        along = (by_w * w + by_x * x + by_y * y + by_z * z) * s / two  # the quaternion's length changes nothing
        result[n, _TURN], result[n, _TURN + 1] = s * (by_w - along * w), s * (by_x - along * x)
        result[n, _TURN + 2], result[n, _TURN + 3] = s * (by_y - along * y), s * (by_z - along * z)
        for axis in range(3):
            result[n, _PLACE + axis] = by_mean[n, axis] * rows[n, UNIT]
            result[n, _SIZE + axis] = by_scale[n, axis] * scales[n, axis]
        result[n, LOGIT] = by_opacity[n] * opacities[n] * (one - opacities[n])
