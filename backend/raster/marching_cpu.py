"""The CPU kernels of `marching`. In compositing, the lanes hold one sample's channels."""

from typing import Any

import numpy as np

from .hash_grid_cpu import ONE, TWO, ZERO, cube_scale, within_cube
from .lanes import WIDTH, if_less, inlined, kernel, load, power_of_half, spread, store, store_sums

# A ray's columns. The direction is a unit, SPREAD is the cone's width at a distance of 1, START and END are in the
# measure s, and GRID says which grid of occupied cells it goes through.
ORIGIN, DIRECTION, SPREAD, KNEE, START, END, GRID, COLUMNS = slice(0, 3), slice(3, 6), 6, 7, 8, 9, 10, 11
CHANNELS, MOMENTS = WIDTH, WIDTH - 2
DENSEST = 12.0  # the logarithm of a density, beyond which it changes nothing
OPAQUE = 30.0  # an optical thickness, likewise
AHEAD = 32  # steps whose cells are worked out together
# The lanes of the sigmoids, and those of 1, s and s².
ROLES = np.vstack([np.isin(np.arange(WIDTH), range(1, MOMENTS)), np.eye(WIDTH)[[0, -2, -1]]]).astype(np.float32)


@inlined
def _distance(s: Any, knee: Any) -> Any:
    return s if s < knee else knee * knee / max(TWO * knee - s, np.float32(1e-6))


@kernel
def march(
    worker: int,
    workers: int,
    rays: np.ndarray,
    taken: np.ndarray,
    grids: np.ndarray,
    steps: np.ndarray,
    counts: np.ndarray,
    stride: float,
    is_contracted: bool,
) -> None:
    side, pace, cells = np.int32(grids.shape[1]), np.float32(stride), np.empty(AHEAD, np.int32)
    across, last = np.float32(side), np.float32(side - 1)
    for ray in range(len(rays) * worker // workers, len(rays) * (worker + 1) // workers):
        x0, y0, z0, dx, dy, dz = rays[ray, 0], rays[ray, 1], rays[ray, 2], rays[ray, 3], rays[ray, 4], rays[ray, 5]
        knee, start, end = rays[ray, KNEE], rays[ray, START], rays[ray, END]
        grid, step, count = grids[int(rays[ray, GRID])].reshape(-1), taken[ray] + 1, 0
        while count < steps.shape[1] and start + np.float32(step) * pace < end:
            for ahead in range(AHEAD):
                distance = _distance(start + np.float32(np.int32(step + ahead)) * pace, knee)
                x, y, z = x0 + distance * dx, y0 + distance * dy, z0 + distance * dz
                scale = cube_scale(x, y, z, is_contracted)
                i = np.int32(min(within_cube(x * scale) * across, last))
                j = np.int32(min(within_cube(y * scale) * across, last))
                k = np.int32(min(within_cube(z * scale) * across, last))
                cells[ahead] = (i * side + j) * side + k
            for ahead in range(AHEAD):
                if grid[np.uint32(cells[ahead])] and count < steps.shape[1]:
                    if start + np.float32(step + ahead) * pace >= end:
                        break
                    steps[ray, count] = step + ahead
                    count += 1
            step += AHEAD
        counts[ray] = count


@kernel
def locate(
    rays: np.ndarray, ray: np.ndarray, s: np.ndarray, samples: np.ndarray, lengths: np.ndarray, is_contracted: bool
) -> None:
    for n in range(len(s)):
        own, square = ray[n], ZERO
        distance = _distance(s[n], rays[own, KNEE])
        for axis in range(3):
            samples[n, axis] = rays[own, axis] + distance * rays[own, 3 + axis]
            square += samples[n, axis] * samples[n, axis]
        samples[n, 3] = distance * rays[own, SPREAD]
        stretch = max(distance / rays[own, KNEE], ONE)
        lengths[n] = stretch * stretch / (max(square, ONE) if is_contracted else ONE)


@inlined
def _sample(raw: np.ndarray, lengths: np.ndarray, s: np.ndarray, n: int) -> tuple[Any, Any, Any]:
    """Its optical thickness, its sigmoids, and all its values."""
    thick = min(np.exp(min(raw[n, 0], np.float32(DENSEST))) * lengths[n], np.float32(OPAQUE))
    exponent = load(raw, n * WIDTH) * np.float32(1 / np.log(2))
    exponent = if_less(exponent, -60, -60, if_less(exponent, 60, exponent, 60))
    sigmoids = load(ROLES, 0) / (ONE + power_of_half(exponent))
    plain = load(ROLES, WIDTH) + s[n] * (load(ROLES, 2 * WIDTH) + s[n] * load(ROLES, 3 * WIDTH))
    return thick, sigmoids, sigmoids + plain


@kernel
def composite(
    worker: int, workers: int, raw: np.ndarray, lengths: np.ndarray, s: np.ndarray, starts: np.ndarray, sums: np.ndarray
) -> None:
    for ray in range(len(sums) * worker // workers, len(sums) * (worker + 1) // workers):
        total, light = spread(ZERO), ONE
        for n in range(starts[ray], starts[ray + 1]):
            thick, _, values = _sample(raw, lengths, s, n)
            passed = light * np.exp(-thick)
            total += (light - passed) * values
            light = passed
        store(sums, ray * WIDTH, total)


@kernel
def composite_slopes(
    worker: int,
    workers: int,
    raw: np.ndarray,
    lengths: np.ndarray,
    s: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
    slopes: np.ndarray,
    by_raw: np.ndarray,
) -> None:
    pull = np.empty(1, np.float32)
    for ray in range(len(sums) * worker // workers, len(sums) * (worker + 1) // workers):
        slope, behind, light = load(slopes, ray * WIDTH), load(sums, ray * WIDTH), ONE
        for n in range(starts[ray], starts[ray + 1]):
            thick, sigmoids, values = _sample(raw, lengths, s, n)
            passed = light * np.exp(-thick)
            behind = behind - (light - passed) * values
            store(by_raw, n * WIDTH, (light - passed) * slope * sigmoids * (ONE - sigmoids))
            store_sums(pull, 0, (slope * (passed * values - behind),))
            by_raw[n, 0] = pull[0] * thick if thick < OPAQUE and raw[n, 0] < DENSEST else ZERO
            light = passed
