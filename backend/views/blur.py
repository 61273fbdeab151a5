"""Motion blur: the mean, in linear light, of a picture carried along its own motion to moments round its own."""

from dataclasses import replace

import cv2
import numpy as np
from numba import njit

from ..layers.layer import FAINT, Window, weighted, window_round
from .formats import linear_from_srgb, srgb_from_linear
from .types import Picture

LEAST_STREAK = 0.25  # pixels; a shorter one cannot be seen
SPACING, FEWEST_MOMENTS, MOST_MOMENTS = 1.0, 4, 64  # pixels between two moments of the longest streak; their number
NEARER = 0.97  # ratio of depths that makes one surface stand in front of another


def blurred(picture: Picture, shutter: float) -> Picture:
    """Colour, alpha and the mattes blur over `shutter` frames. Depth and motion stay those of the moment itself."""
    assert picture.motion is not None
    size = picture.depth.shape[1], picture.depth.shape[0]
    streaks = (picture.motion[..., 3:] * np.float32(shutter)).clip(-max(size), max(size))
    lengths = cv2.magnitude(*cv2.split(streaks))
    rows, columns = np.nonzero(lengths > LEAST_STREAK)
    if not len(rows):
        return picture
    longest = float(lengths.max())
    window = window_round(columns, rows, size, int(longest / 2) + 3)
    assert window is not None
    alpha = np.ones_like(picture.seen[window]) if picture.alpha is None else picture.alpha[window]
    light = cv2.merge([weighted(linear_from_srgb(picture.colour[window]), alpha), alpha])
    maps = [light, cv2.merge([picture.matte[window], picture.seen[window], alpha])]
    moments = int(np.clip(np.ceil(longest / SPACING), FEWEST_MOMENTS, MOST_MOMENTS))
    light, mattes = _averaged(maps, picture.depth[window], streaks[window], moments)
    colour = srgb_from_linear(weighted(light[..., :3], 1 / np.maximum(light[..., 3], np.float32(FAINT))))
    return replace(
        picture,
        colour=_patched(picture.colour, window, colour),
        matte=_patched(picture.matte, window, mattes[..., 0]),
        seen=_patched(picture.seen, window, mattes[..., 1]),
        alpha=None if picture.alpha is None else _patched(picture.alpha, window, light[..., 3]),
    )


def _patched(whole: np.ndarray, window: Window, part: np.ndarray) -> np.ndarray:
    whole = whole.copy()
    whole[window] = part
    return whole


def _averaged(maps: list[np.ndarray], depth: np.ndarray, streaks: np.ndarray, moments: int) -> list[np.ndarray]:
    depth, streaks = _with_rims(np.ascontiguousarray(depth, np.float32), np.ascontiguousarray(streaks))
    totals, sources, nearest = [np.zeros_like(each) for each in maps], np.empty_like(streaks), np.empty_like(depth)
    for time in (np.arange(moments) + 0.5) / moments - 0.5:
        _find_sources(depth, streaks, float(time), nearest, sources)
        for total, each in zip(totals, maps, strict=True):
            total += cv2.remap(each, sources, np.zeros(0), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return [total / np.float32(moments) for total in totals]


@njit(cache=True, nogil=True)
def _with_rims(depth: np.ndarray, streaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A thing's soft edge has the depth of what lies behind. It must go with the thing, or its outline would stay."""
    (height, width), new_depth, new_streaks = depth.shape, depth.copy(), streaks.copy()
    for row in range(height):
        for column in range(width):
            nearest = NEARER * depth[row, column]
            for i in range(max(row - 1, 0), min(row + 2, height)):
                for j in range(max(column - 1, 0), min(column + 2, width)):
                    if depth[i, j] < nearest:
                        nearest = new_depth[row, column] = depth[i, j]
                        new_streaks[row, column, 0], new_streaks[row, column, 1] = streaks[i, j, 0], streaks[i, j, 1]
    return new_depth, new_streaks


@njit(cache=True, nogil=True)
def _find_sources(
    depth: np.ndarray, streaks: np.ndarray, time: float, nearest: np.ndarray, sources: np.ndarray
) -> None:
    """For each pixel, the place in the picture of the nearest thing that is there at `time`, in shutters."""
    height, width = depth.shape
    nearest[:] = np.inf
    for row in range(height):
        for column in range(width):
            across, down = time * streaks[row, column, 0], time * streaks[row, column, 1]
            left, top = column + int(np.floor(across + 0.25)), row + int(np.floor(down + 0.25))
            right, bottom = column + int(np.floor(across + 0.75)), row + int(np.floor(down + 0.75))
            for i in range(max(top, 0), min(bottom + 1, height)):
                for j in range(max(left, 0), min(right + 1, width)):
                    if depth[row, column] < nearest[i, j]:
                        nearest[i, j], sources[i, j, 0], sources[i, j, 1] = depth[row, column], j - across, i - down
    for row in range(height):
        for column in range(width):
            if nearest[row, column] < np.inf:
                continue
            # What was here has left. The nearest sight of what it hid is back along its way, unless that is covered.
            x, y = column - time * streaks[row, column, 0], row - time * streaks[row, column, 1]
            i, j = min(max(int(y + 0.5), 0), height - 1), min(max(int(x + 0.5), 0), width - 1)
            is_covered = depth[i, j] < NEARER * depth[row, column]
            sources[row, column, 0], sources[row, column, 1] = column if is_covered else x, row if is_covered else y
