"""Listing, for each square cell of the picture, the splats that reach it, from front to back."""

import numpy as np

from .lanes import kernel
from .projection import DEPTH, REACH_X, REACH_Y, X, Y
from .threads import on_every_thread

CELL = 32  # pixels a side
RADIX = 11  # bits of a depth that are sorted at once
DIGITS = 1 << RADIX
LEFT, RIGHT, TOP, BOTTOM = range(4)  # a box of cells, whose right and bottom ends are just outside it


def sort_into_cells(footprints: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every cell's splats in one list, where each cell starts in it, and which splats it holds."""
    columns, rows = (-(-extent // CELL) for extent in size)
    count = len(footprints)
    boxes, in_view = np.empty((count, 4), np.uint16), np.empty(count, bool)
    corners, keys = np.zeros((rows + 1, columns + 1), np.int64), np.empty((2, count), np.uint64)
    places = np.zeros((3, DIGITS), np.uint32)
    order = _sort(footprints, footprints.view(np.uint32), *size, boxes, in_view, corners, keys, places)
    starts = np.append(0, corners.cumsum(0).cumsum(1)[:rows, :columns].cumsum())
    splats = np.empty(starts[-1], np.uint32)
    order = order.astype(np.uint32)
    on_every_thread(_deal, order, boxes.take(order, 0), starts[:-1].reshape(rows, columns).astype(np.uint64), splats)
    return splats, starts, in_view


@kernel
def _sort(
    footprints: np.ndarray,
    bits: np.ndarray,
    width: int,
    height: int,
    boxes: np.ndarray,
    in_view: np.ndarray,
    corners: np.ndarray,
    keys: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """The splats in view by depth, in the low halves of their keys. Summed up, `corners` counts the boxes on a cell."""
    count = 0
    for splat in range(len(footprints)):
        x, y = footprints[splat, X] - 0.5, footprints[splat, Y] - 0.5
        reach_x, reach_y = footprints[splat, REACH_X], footprints[splat, REACH_Y]
        left, right = max(np.ceil(x - reach_x), 0.0), min(np.floor(x + reach_x), width - 1.0)
        top, bottom = max(np.ceil(y - reach_y), 0.0), min(np.floor(y + reach_y), height - 1.0)
        in_view[splat] = (left <= right) & (top <= bottom) & (reach_y > 0) & (abs(x + y + reach_x + reach_y) < np.inf)
        if in_view[splat]:
            i, j = np.uint32(left / CELL), np.uint32(top / CELL)
            end_i, end_j = np.uint32(right / CELL + 1), np.uint32(bottom / CELL + 1)
            boxes[splat, LEFT], boxes[splat, RIGHT], boxes[splat, TOP], boxes[splat, BOTTOM] = i, end_i, j, end_j
            corners[j, i] += 1
            corners[j, end_i] -= 1
            corners[end_j, i] -= 1
            corners[end_j, end_i] += 1
            depth = bits[splat, DEPTH]  # positive floats sort as their bits do
            keys[0, count] = depth << 32 | splat
            count += 1
            for turn in range(3):
                places[turn, depth >> turn * RADIX & DIGITS - 1] += 1
    for turn in range(3):
        place = 0
        for digit in range(DIGITS):
            places[turn, digit], place = place, place + places[turn, digit]
        for key in keys[turn % 2, :count]:
            digit = key >> 32 + turn * RADIX & DIGITS - 1
            keys[1 - turn % 2, places[turn, digit]] = key
            places[turn, digit] += 1
    return keys[1, :count]


@kernel
def _deal(
    worker: int, workers: int, order: np.ndarray, boxes: np.ndarray, places: np.ndarray, splats: np.ndarray
) -> None:
    """Put each splat into its cells. `boxes` follows `order`, and `places` is where each cell's next one goes."""
    band = np.empty(len(order) + 1, np.uint32)
    for row in range(worker, len(places), workers):
        count = np.uint64(0)
        for rank in range(len(order)):
            band[count] = rank
            count += np.uint64((boxes[rank, TOP] <= row) & (row < boxes[rank, BOTTOM]))
        for rank in band[:count]:
            for column in range(boxes[rank, LEFT], boxes[rank, RIGHT]):
                splats[places[row, np.uint64(column)]] = order[rank]
                places[row, np.uint64(column)] += 1
