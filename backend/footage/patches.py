"""Small picture patches, found again in later frames under an affine warp and a change of exposure.

A patch is always compared with the pixels it was born with, so errors do not add up from frame to frame.
The alignment is inverse compositional (Baker and Matthews, 2004). Positions count from the first pixel's centre.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..compiling import compiled, piece

RADIUS = 7  # pixels
SIDE = 2 * RADIUS + 1
GRID_Y, GRID_X = (axis.ravel().astype(np.float32) for axis in np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1])
WINDOW = np.exp(-(GRID_X**2 + GRID_Y**2) / (2 * (0.8 * RADIUS) ** 2)).astype(np.float32)
MIN_TEXTURE = 0.7  # grey levels per pixel along a patch's weaker direction; less is noise
MIN_CORNERNESS = 0.2  # its weaker slope over its stronger; less is an edge, along which it would slide
SETTLED = 0.02  # pixels; a smaller step ends the alignment
SURE_MATCH = 0.93  # correlation past which no other starting point is tried
SEARCH = 4  # pixels round the predicted place, for patches that the first guesses lose


class Patches(NamedTuple):
    weight: np.ndarray  # (n, SIDE²) sums to one
    template: np.ndarray  # (n, SIDE²) weighted mean 0 and variance 1
    descent: np.ndarray  # (n, 6, SIDE²) weighted change of the template per warp parameter
    inverse_hessian: np.ndarray  # (n, 6, 6)
    warp: np.ndarray  # (n, 2, 3) from patch to picture
    velocity: np.ndarray  # (n, 2) pixels per frame
    slope: np.ndarray  # (n,) of the template per pixel, along its weaker direction
    blur: np.ndarray  # (n, 2, 2) covariance of the shift that a unit of squared mismatch could hide


def cut_patches(
    picture: np.ndarray, allowed: np.ndarray, centres: np.ndarray, stiffness: float
) -> tuple[Patches, np.ndarray]:
    """Patches of the `allowed` pixels round whole-pixel centres, and which have the texture to be followed.

    `stiffness` resists a change in the warp's linear part; `follow_patches` must be given the same.
    """
    reach = np.arange(-RADIUS - 1, RADIUS + 2)
    rows, columns = centres[:, 1, None, None] + reach[:, None], centres[:, 0, None, None] + reach
    wide, flat = picture[rows, columns], (len(centres), SIDE * SIDE)
    weight = allowed[rows[:, 1:-1], columns[..., 1:-1]].reshape(flat) * WINDOW
    weight /= weight.sum(1, keepdims=True)
    template = wide[:, 1:-1, 1:-1].reshape(flat)
    template = template - (template * weight).sum(1, keepdims=True)
    contrast = np.sqrt((template**2 * weight).sum(1, keepdims=True)) + 1e-3
    template /= contrast
    across = (wide[:, 1:-1, 2:] - wide[:, 1:-1, :-2]).reshape(flat) / (2 * contrast)
    down = (wide[:, 2:, 1:-1] - wide[:, :-2, 1:-1]).reshape(flat) / (2 * contrast)
    slopes = np.stack([across * GRID_X, across * GRID_Y, down * GRID_X, down * GRID_Y, across, down], 1)
    for exposure in (np.ones_like(template), template):  # what a change of exposure explains says nothing of motion
        slopes -= (slopes @ (exposure * weight)[..., None]) * exposure[:, None]
    descent = slopes * weight[:, None]
    hessian = (descent @ slopes.swapaxes(1, 2)).astype(float)
    weak, strong = np.sqrt(np.linalg.eigvalsh(hessian[:, 4:, 4:]).clip(0)).T
    usable = (weak * contrast[:, 0] > MIN_TEXTURE) & (weak > MIN_CORNERNESS * strong)
    blur = np.linalg.inv(hessian[:, 4:, 4:] + 1e-6 * np.eye(2)) / (weight > 0).mean(1)[:, None, None] ** 2
    hessian += np.diag([stiffness] * 4 + [1e-6] * 2)
    warp = np.tile(np.eye(2, 3), (len(centres), 1, 1))
    warp[:, :, 2] = centres
    return Patches(
        weight, template, descent, np.linalg.inv(hessian), warp, np.zeros((len(centres), 2)), weak, blur
    ), usable


@partial(piece, fastmath=True)
def _compare(
    picture: np.ndarray, warp: np.ndarray, weight: np.ndarray, template: np.ndarray, seen: np.ndarray
) -> float:
    """The correlation with the template; `seen` receives the warped pixels, normalised as the template is."""
    reach_x, reach_y = RADIUS * (abs(warp[0, 0]) + abs(warp[0, 1])), RADIUS * (abs(warp[1, 0]) + abs(warp[1, 1]))
    height, width = picture.shape
    if not (reach_x + 1 < warp[0, 2] < width - 2 - reach_x and reach_y + 1 < warp[1, 2] < height - 2 - reach_y):
        return -1.0
    xx, xy, x0 = np.float32(warp[0, 0]), np.float32(warp[0, 1]), np.float32(warp[0, 2])
    yx, yy, y0 = np.float32(warp[1, 0]), np.float32(warp[1, 1]), np.float32(warp[1, 2])
    pixels, stride, one = picture.ravel(), np.uint32(width), np.uint32(1)
    mean = np.float32(0)
    for k in range(SIDE * SIDE):
        x, y = x0 + xx * GRID_X[k] + xy * GRID_Y[k], y0 + yx * GRID_X[k] + yy * GRID_Y[k]
        column, row = np.uint32(x), np.uint32(y)
        right, low, at = x - np.float32(column), y - np.float32(row), row * stride + column
        top = pixels[at] + right * (pixels[at + one] - pixels[at])
        bottom = pixels[at + stride] + right * (pixels[at + stride + one] - pixels[at + stride])
        seen[k] = top + low * (bottom - top)
    for k in range(SIDE * SIDE):
        mean += weight[k] * seen[k]
    variance, match = np.float32(1e-6), np.float32(0)
    for k in range(SIDE * SIDE):
        seen[k] -= mean
        variance += weight[k] * seen[k] * seen[k]
        match += weight[k] * seen[k] * template[k]
    gain = np.float32(1) / np.sqrt(variance)
    for k in range(SIDE * SIDE):
        seen[k] *= gain
    return match * gain


@partial(piece, fastmath=True)
def _align(
    picture: np.ndarray, patches: Patches, n: int, warp: np.ndarray, seen: np.ndarray, stiffness: float
) -> float:
    """Improve `warp` in place and return the correlation reached."""
    pull, step, total = np.empty(6), np.empty(6), np.zeros(6)
    match = -1.0
    for _ in range(10):
        match = _compare(picture, warp, patches.weight[n], patches.template[n], seen)
        if match < 0:
            break
        for i in range(6):
            descent, along = patches.descent[n, i], np.float32(0)
            for k in range(SIDE * SIDE):
                along += descent[k] * seen[k]
            pull[i] = along - (stiffness * total[i] if i < 4 else 0.0)
        for i in range(6):
            step[i] = 0.0
            for j in range(6):
                step[i] += patches.inverse_hessian[n, i, j] * pull[j]
            total[i] += step[i]
        for row in range(2):
            a, b = warp[row, 0], warp[row, 1]
            warp[row, 0] -= a * step[0] + b * step[2]
            warp[row, 1] -= a * step[1] + b * step[3]
            warp[row, 2] -= a * step[4] + b * step[5]
        if abs(step[4]) + abs(step[5]) < SETTLED:
            break
    return match


@partial(piece, fastmath=True)
def _search(picture: np.ndarray, patches: Patches, n: int, warp: np.ndarray, seen: np.ndarray) -> None:
    """Shift `warp` to the best match on a coarse grid round it."""
    x, y = warp[0, 2], warp[1, 2]
    best, best_x, best_y = -1.0, x, y
    for dy in range(-SEARCH, SEARCH + 1, 2):
        for dx in range(-SEARCH, SEARCH + 1, 2):
            warp[0, 2], warp[1, 2] = x + dx, y + dy
            match = _compare(picture, warp, patches.weight[n], patches.template[n], seen)
            if match > best:
                best, best_x, best_y = match, x + dx, y + dy
    warp[0, 2], warp[1, 2] = best_x, best_y


@partial(compiled, fastmath=False)
def follow_patches(picture: np.ndarray, patches: Patches, guesses: np.ndarray, stiffness: float) -> np.ndarray:
    """Move each patch onto `picture`, from its guess or else from its own velocity. Returns the correlations."""
    matches, seen = np.full(len(guesses), -1.0), np.empty(SIDE * SIDE, np.float32)
    for n in range(len(guesses)):
        before = patches.warp[n].copy()
        for attempt in range(2):
            warp = before.copy()
            for i in range(2):
                warp[i, 2] = before[i, 2] + patches.velocity[n, i] if attempt else guesses[n, i]
            if attempt:
                _search(picture, patches, n, warp, seen)
            match = _align(picture, patches, n, warp, seen, stiffness)
            if match > matches[n]:
                matches[n] = match
                for i in range(6):
                    patches.warp[n, i // 3, i % 3] = warp[i // 3, i % 3]
            if match > SURE_MATCH:
                break
        for i in range(2):
            patches.velocity[n, i] = patches.warp[n, i, 2] - before[i, 2]
    return matches
