"""What every layer gives for a view, and laying one over another."""

from dataclasses import dataclass

import cv2
import numpy as np

Window = tuple[slice, slice]

FAINT = 1e-4  # alpha under which a pixel has no colour or depth of its own


@dataclass(frozen=True)
class Layer:
    """Float32 maps of a window of the picture, outside of which the layer is empty."""

    window: Window
    colour: np.ndarray  # (rows, columns, 3) sRGB, not multiplied by alpha
    depth: np.ndarray
    alpha: np.ndarray
    seen: np.ndarray  # how much of what shows here some frame saw
    matte: np.ndarray | None = None  # how much of it is the object; None where no object is marked
    flow: np.ndarray | None = None  # (rows, columns, 3) how far it goes in the world by the next picture


@dataclass(frozen=True)
class Subject:
    """A rig or a soft subject as drawn. The maps are of the layer's window."""

    layer: Layer
    parts: np.ndarray  # int16, -1 for none; a soft subject is one part
    is_filmed: np.ndarray | None = None  # bool: where its shape is the filmed one; None for everywhere


def whole(size: tuple[int, int]) -> Window:
    return slice(0, size[1]), slice(0, size[0])


def blend(under: np.ndarray, over: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Of float32 pictures, with `share` a map from 0 to 1."""
    return under + weighted(over - under, share)


def weighted(picture: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Several times as fast as broadcasting over the channels."""
    return picture * (cv2.merge([weight] * picture.shape[2]) if picture.ndim == 3 else weight)


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return ((values - np.float32(zero)) * np.float32(1 / (one - zero))).clip(0, 1)


def window_round(x: np.ndarray, y: np.ndarray, size: tuple[int, int], margin: int = 2) -> Window | None:
    """The part of a picture that holds these places. None if they all lie beyond it."""
    (left, right), (top, bottom) = (
        np.clip([values.min() - margin, values.max() + margin + 1], 0, side).astype(int)
        for values, side in zip((x, y), size, strict=True)
    )
    return (slice(int(top), int(bottom)), slice(int(left), int(right))) if left < right and top < bottom else None
