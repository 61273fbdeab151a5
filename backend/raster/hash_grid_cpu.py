"""The hash grid's CPU kernels. The lanes hold one face of a cell: four corners of four features each."""

from typing import Any

import numpy as np
from numba import types

from ..take.field import FEATURES
from .lanes import LANES, WIDTH, address, inlined, intrinsic, kernel, load, prefetch, shuffle, store_sums

BLUR_CELLS = 2.0  # that a cone covers where their level has faded to a half
FAINT = 0.01  # share under which a level is left out
RUN = 128  # samples whose entries are fetched before any is read, so that the waits for memory overlap
HALF = WIDTH // 2
# Which lanes are at the far side along x, and along y.
FAR = np.array([np.arange(WIDTH) // FEATURES % 2, np.arange(WIDTH) // HALF], np.float32)
ZERO, ONE, TWO = np.float32(0), np.float32(1), np.float32(2)


@intrinsic
def load_face(_typing: Any, array: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pairs = (builder.load(address(context, builder, array, values[0], at, HALF), align=4) for at in values[1:])
        return shuffle(builder, next(pairs), next(pairs), range(WIDTH))

    return LANES(array, types.intp, types.intp), emit


@intrinsic
def add_face(_typing: Any, array: Any, first: Any, second: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        for start, at in zip((0, HALF), values[1:3], strict=True):
            pair = address(context, builder, array, values[0], at, HALF)
            term = shuffle(builder, values[3], values[3], range(start, start + HALF))
            builder.store(builder.fadd(builder.load(pair, align=4), term), pair, align=4)

    return types.void(array, types.intp, types.intp, LANES), emit


@intrinsic
def load_for_corners(_typing: Any, array: Any, offset: Any) -> Any:
    """One set of features, repeated for each corner."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        features = builder.load(address(context, builder, array, values[0], values[1], FEATURES), align=4)
        return shuffle(builder, features, features, [lane % FEATURES for lane in range(WIDTH)])

    return LANES(array, types.intp), emit


@intrinsic
def store_corners(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Their sum."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        total = values[2]
        for half in (HALF, FEATURES):
            total = builder.fadd(*(shuffle(builder, total, total, range(at, at + half)) for at in (0, half)))
        builder.store(total, address(context, builder, array, values[0], values[1], FEATURES), align=4)

    return types.void(array, types.intp, LANES), emit


@inlined
def cube_scale(x: Any, y: Any, z: Any, is_contracted: bool) -> Any:
    """What takes a place to within a half of the origin."""
    away = max(np.sqrt(x * x + y * y + z * z), ONE)
    return (TWO - ONE / away) / away * np.float32(0.25) if is_contracted else np.float32(0.5)


@inlined
def within_cube(value: Any) -> Any:
    """From 0 to 1, even for a value that is not a number."""
    value = value + np.float32(0.5)
    return min(value, ONE) if value > ZERO else ZERO


@inlined
def _place(samples: np.ndarray, is_contracted: bool, least_width: Any, cube: np.ndarray) -> None:
    for n in range(len(samples)):
        scale = cube_scale(samples[n, 0], samples[n, 1], samples[n, 2], is_contracted)
        for axis in range(3):
            cube[axis, n] = within_cube(samples[n, axis] * scale)
        cube[3, n] = max(samples[n, 3] * scale, least_width)


@inlined
def _find(
    cube: np.ndarray, count: int, level: np.ndarray, table: np.ndarray, shares: np.ndarray, at: np.ndarray
) -> None:
    """Each sample's place within its cell, its fade, and where its four pairs start."""
    cells, along_y, along_z = np.float32(level[0]), np.int32(level[1]), np.int32(level[2])
    mask, first = np.int32(level[3]), np.int32(level[4])
    for n in range(count):
        x, y, z = cube[0, n] * cells, cube[1, n] * cells, cube[2, n] * cells
        i, j, k = np.int32(x), np.int32(y), np.int32(z)
        shares[0, n], shares[1, n], shares[2, n] = x - np.float32(i), y - np.float32(j), z - np.float32(k)
        blur = cube[3, n] * cells * np.float32(1 / BLUR_CELLS)
        fade = ONE / (ONE + (blur * blur) * (blur * blur))
        shares[3, n] = fade if fade > np.float32(FAINT) else ZERO
        at[0, n] = i + j * along_y + k * along_z
    for pair in range(3, -1, -1):
        step = np.int32(pair % 2 * along_y + pair // 2 * along_z)
        for n in range(count):
            at[pair, n] = FEATURES * (first + ((at[0, n] + step) & mask))
    for n in range(count):
        for pair in range(4):
            prefetch(table, at[pair, n])


@inlined
def _sides(share: Any, axis: int) -> Any:
    far = load(FAR, axis * WIDTH)
    return (ONE - far) + share * (TWO * far - ONE)


@kernel
def _scratch() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty((4, RUN), np.float32), np.empty((4, RUN), np.float32), np.empty((4, RUN), np.int32)


@kernel
def gather(
    worker: int,
    workers: int,
    samples: np.ndarray,
    layout: np.ndarray,
    is_contracted: bool,
    least_width: Any,
    table: np.ndarray,
    features: np.ndarray,
) -> None:
    cube, shares, at = _scratch()
    end = len(samples) * (worker + 1) // workers
    for start in range(len(samples) * worker // workers, end, RUN):
        count = min(RUN, end - start)
        _place(samples[start : start + count], is_contracted, least_width, cube)
        for level in range(len(layout)):
            _find(cube, count, layout[level], table, shares, at)
            for n in range(count):
                near, far = load_face(table, at[0, n], at[1, n]), load_face(table, at[2, n], at[3, n])
                weights = _sides(shares[0, n], 0) * _sides(shares[1, n], 1) * shares[3, n]
                target = ((start + n) * len(layout) + level) * FEATURES
                store_corners(features, target, (near + shares[2, n] * (far - near)) * weights)


@kernel
def scatter(
    worker: int,
    workers: int,
    samples: np.ndarray,
    layout: np.ndarray,
    is_contracted: bool,
    least_width: Any,
    slopes: np.ndarray,
    by_table: np.ndarray,
) -> None:
    """A level is one worker's, so no two write one entry, and the sums do not depend on their number."""
    cube, shares, at = _scratch()
    entries = by_table.reshape(-1)
    for level in range(worker, len(layout), workers):
        end = FEATURES * layout[level + 1, 4] if level + 1 < len(layout) else len(entries)
        entries[FEATURES * layout[level, 4] : end] = 0
        for start in range(0, len(samples), RUN):
            count = min(RUN, len(samples) - start)
            _place(samples[start : start + count], is_contracted, least_width, cube)
            _find(cube, count, layout[level], by_table, shares, at)
            for n in range(count):
                slope = load_for_corners(slopes, ((start + n) * len(layout) + level) * FEATURES)
                slope = slope * _sides(shares[0, n], 0) * _sides(shares[1, n], 1) * shares[3, n]
                add_face(by_table, at[0, n], at[1, n], slope * (ONE - shares[2, n]))
                add_face(by_table, at[2, n], at[3, n], slope * shares[2, n])


@kernel
def pull_places(
    worker: int,
    workers: int,
    samples: np.ndarray,
    layout: np.ndarray,
    is_contracted: bool,
    least_width: Any,
    table: np.ndarray,
    slopes: np.ndarray,
    by_samples: np.ndarray,
) -> None:
    cube, shares, at = _scratch()
    end, pulls = len(samples) * (worker + 1) // workers, np.empty(3, np.float32)
    signs_x, signs_y = TWO * load(FAR, 0) - ONE, TWO * load(FAR, WIDTH) - ONE
    for start in range(len(samples) * worker // workers, end, RUN):
        count = min(RUN, end - start)
        _place(samples[start : start + count], is_contracted, least_width, cube)
        for level in range(len(layout)):
            _find(cube, count, layout[level], table, shares, at)
            for n in range(count):
                near, far = load_face(table, at[0, n], at[1, n]), load_face(table, at[2, n], at[3, n])
                slope = load_for_corners(slopes, ((start + n) * len(layout) + level) * FEATURES)
                slope = slope * (shares[3, n] * np.float32(layout[level, 0] / 2))
                across, down = _sides(shares[0, n], 0), _sides(shares[1, n], 1)
                face = slope * (near + shares[2, n] * (far - near))
                along_z = slope * (far - near) * across * down
                store_sums(pulls, 0, (face * signs_x * down, face * across * signs_y, along_z))
                for axis in range(3):
                    by_samples[start + n, axis] += pulls[axis]
