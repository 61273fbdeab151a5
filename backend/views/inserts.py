"""Objects that another renderer drew, put into a picture by their depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ..errors import KinerigError
from .formats import LARGEST_HALF, linear_from_srgb, srgb_from_linear
from .types import Picture

FILTER_REACH = 2  # pixels by which a renderer's filter spreads colour beyond the pixels that have a depth
EDGE_BLUR = 0.5  # pixels: the standard deviation that makes a stepped edge look like a filtered one
UNCLIPPED = (1e-3, 1e9)  # depths; Cycles gives an empty pixel 1e10
FAR_END = 0.99  # share of the far clipping distance, about which other engines put an empty pixel
COMBINED, DEPTH = [f"Combined.{letter}" for letter in "RGBA"], "Depth.Z"  # channels, after their layer's name
AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Insert:
    light: np.ndarray  # (height, width, 3) linear, premultiplied
    alpha: np.ndarray  # (height, width)
    depth: np.ndarray  # (height, width) along the optical axis; very large where the pixel's middle is empty


def read_insert(path: Path, size: tuple[int, int]) -> Insert:
    """From a multilayer EXR as Blender writes it, in which one view layer has Combined and Depth passes."""
    import OpenEXR

    if not path.is_file():
        raise KinerigError(f"{path} does not exist.")
    try:
        with OpenEXR.File(str(path), separate_channels=True) as file:
            found = {name: channel.pixels for part in file.parts for name, channel in part.channels.items()}
        layers = [name.removesuffix(DEPTH) for name in found if name.endswith(DEPTH)]
        if len(layers) > 1:
            raise KinerigError(f"{path} has {len(layers)} view layers with a depth: render only one.")
        *planes, alpha, depth = (found[layers[0] + name].astype(np.float32) for name in (*COMBINED, DEPTH))
        # A shader that divides by zero leaves pixels that are no numbers.
        light, alpha = np.nan_to_num(np.dstack(planes)).clip(max=LARGEST_HALF), np.nan_to_num(alpha).clip(0, 1)
        insert = Insert(light, alpha, np.nan_to_num(depth, nan=UNCLIPPED[1]))
    except (RuntimeError, LookupError, ValueError) as error:
        raise KinerigError(f"{path} is not a multilayer EXR with the passes Combined and Depth.") from error
    if insert.depth.shape != size[::-1]:
        raise KinerigError(f"{path} is not {size[0]}x{size[1]} pixels, as its camera is.")
    return insert


def with_insert(picture: Picture, insert: Insert, clipping: Sequence[float] = UNCLIPPED) -> Picture:
    depth = _spread_depth(insert, clipping[0], FAR_END * clipping[1])
    shown = _unhidden(picture, depth)
    cover = shown * insert.alpha
    light = linear_from_srgb(picture.colour) * (1 - cover[..., None]) + insert.light * shown[..., None]
    alpha = picture.alpha
    if alpha is not None:  # where the picture is clear, the insert shows whichever is in front
        together = alpha + insert.alpha * (1 - alpha)
        light = light * alpha[..., None] + insert.light * (1 - alpha[..., None])
        light, alpha = light / np.maximum(together, np.float32(1e-6))[..., None], together
    return replace(
        picture,
        alpha=alpha,
        colour=srgb_from_linear(light),
        depth=np.where(cover > 0.5, np.minimum(depth, picture.depth), picture.depth),
        matte=picture.matte * (1 - cover),
        seen=picture.seen + cover * (1 - picture.seen),
        motion=None if picture.motion is None else picture.motion * (cover <= 0.5)[..., None],
    )


def _spread_depth(insert: Insert, near: float, far: float) -> np.ndarray:
    """Depth is not filtered, so a partly covered pixel takes that of its nearest neighbour."""
    nearest = cv2.erode(insert.depth, AROUND, iterations=FILTER_REACH)
    depth = np.where(insert.alpha < 1, nearest, insert.depth)
    is_empty = depth >= far
    if not (is_empty & (insert.alpha > 0)).any():
        return depth
    # Blur and glow reach further, and smoke has no depth at all: that goes in front.
    if is_empty.all():
        return np.full_like(depth, near)
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(is_empty, return_distances=False, return_indices=True)
    return depth[rows, columns]


def _unhidden(picture: Picture, depth: np.ndarray) -> np.ndarray:
    """From 0 to 1, how much of each pixel has nothing of the picture nearer than `depth`."""
    near, far = cv2.erode(picture.depth, AROUND), cv2.dilate(picture.depth, AROUND)
    smooth = cv2.GaussianBlur((depth < picture.depth).astype(np.float32), (3, 3), EDGE_BLUR)
    # Where it passes between the object and the set, the object's matte is the true edge.
    is_outline = cv2.morphologyEx(picture.matte, cv2.MORPH_GRADIENT, AROUND) > 0.5
    return np.where(depth <= near, 1, np.where(depth >= far, 0, np.where(is_outline, 1 - picture.matte, smooth)))
