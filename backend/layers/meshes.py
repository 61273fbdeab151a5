"""A textured mesh as a layer."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..raster.draw import Model
from ..raster.triangles import Fragments
from ..take.edits import Edits
from .editing import edited_model
from .layer import Layer, weighted, window_round
from .view import View

SOFTNESS = np.array([0.2, 0.6, 0.2])


@dataclass(frozen=True)
class Drawn:
    layer: Layer
    face: np.ndarray  # at each pixel of the layer, -1 for none


def _softened(picture: np.ndarray, samples: int) -> np.ndarray:
    """No lens draws an outline as sharply as a box over the pixel does."""
    return picture if samples == 1 else cv2.sepFilter2D(picture, -1, SOFTNESS, SOFTNESS)


def draw_mesh(
    model: Model, poses: np.ndarray, texture: np.ndarray, seen: np.ndarray, view: View, samples: int, edits: Edits
) -> Drawn | None:
    """With `samples` along each side of a pixel; `seen` is a second uint8 RGB texture. None if it is out of view."""
    source = None
    if edits.reshapes:
        (model, source), poses = edited_model(model, poses, edits), np.eye(4)[None]
    if not len(model.vertices):
        return None
    landing = view.land(model.posed(poses).astype(np.float32)[None])
    x, y = (landing.x, landing.y) if landing.depth.min() > 0 else np.array([(0, side) for side in view.size])
    if (window := window_round(x, y, view.size)) is None:
        return None
    size = view.cropped(window).size
    fine = view.cropped(window).resized((samples * size[0], samples * size[1]))
    colour, shown = np.zeros((*fine.shape, 3), np.uint8), np.full((size[1], size[0], 3), 255, np.uint8)
    fragments = model.draw(colour, texture, view.camera_from_world @ poses, fine.lens)
    coarse = Fragments(*(np.ascontiguousarray(each[::samples, ::samples]) for each in vars(fragments).values()))
    model.paint(shown, seen, coarse)
    alpha, depth, mean = (
        cv2.resize(_softened(each.astype(np.float32), samples), size, interpolation=cv2.INTER_AREA)
        for each in (fragments.face >= 0, fragments.depth, colour)
    )
    share = 1 / np.maximum(alpha, np.float32(1e-3))
    layer = Layer(window, weighted(mean, share / 255), depth * share, alpha, shown[..., 0] * np.float32(1 / 255))
    return Drawn(layer, coarse.face if source is None else np.append(source, -1).take(coarse.face))
