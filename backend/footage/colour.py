"""Wide-gamut and HDR video as sRGB, which is what the models and the texture expect."""

from functools import cache

import cv2
import numpy as np

# Code points of ITU-T H.273, as FFmpeg reports them.
PQ, HLG = 16, 18
WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
SRGB_PRIMARIES = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
D65 = (0.3127, 0.3290)

PQ_PAPER, HLG_PAPER = 203, 0.265  # where HDR puts a sheet of white paper: in nits, and in scene light
EXPOSURE = 0.65  # of sRGB white for that paper, which leaves room for the tables that phones expose above it
KNEE = 0.5  # of sRGB white; brighter light is compressed instead of clipped
STRIP = 32  # rows converted at a time, so that their floats stay in the processor's cache


def to_srgb(picture: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Both are (height, width, 3) uint8 RGB. Ordinary video passes through."""
    if transfer not in (PQ, HLG) and primaries not in WIDE_PRIMARIES:
        return picture
    shown = np.empty_like(picture)
    for top in range(0, len(picture), STRIP):
        light = cv2.LUT(picture[top : top + STRIP], _light_table(transfer))
        if primaries in WIDE_PRIMARIES:
            light = cv2.transform(light, _srgb_from_wide(primaries))
            cv2.threshold(light, 0, 0, cv2.THRESH_TOZERO, light)
        # A square root spreads light over 256 steps evenly enough to index a table, and is far quicker than a power.
        root = cv2.convertScaleAbs(cv2.sqrt(light, light), alpha=255)
        cv2.LUT(root, _srgb_of_root_table(), shown[top : top + STRIP])
    return shown


@cache
def _srgb_from_wide(primaries: int) -> np.ndarray:
    return np.linalg.solve(_xyz_from_rgb(SRGB_PRIMARIES), _xyz_from_rgb(WIDE_PRIMARIES[primaries]))


@cache
def _light_table(transfer: int) -> np.ndarray:
    signal = np.linspace(0, 1, 256)
    if transfer == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = _roll_off(EXPOSURE * scene / HLG_PAPER)
    elif transfer == PQ:
        root = signal ** (32 / 2523)
        nits = 10000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        light = _roll_off(EXPOSURE * nits / PQ_PAPER)
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


def _roll_off(light: np.ndarray) -> np.ndarray:
    excess = np.maximum(light - KNEE, 0)
    return np.minimum(light, KNEE) + excess / (1 + excess / (1 - KNEE))


@cache
def _srgb_of_root_table() -> np.ndarray:
    light = np.linspace(0, 1, 256) ** 2
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)


def _xyz_from_rgb(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    columns = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65)]).T
    return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])
