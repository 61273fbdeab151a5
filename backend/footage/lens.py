"""Removing lens distortion, so that everything later sees pinholes."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..colmap import pycolmap
from ..take.types import Cameras


@dataclass(frozen=True)
class Distortion:
    """A COLMAP camera that is no pinhole. Removing it keeps the focal length and the principal point."""

    model: str
    parameters: tuple[float, ...]
    size: tuple[int, int]  # the picture that the parameters are in pixels of


@dataclass(frozen=True)
class LensCheck:
    cameras: Cameras  # from the tracks alone, through a pinhole of unknown focal length
    distortion: Distortion | None


def undistort(picture: np.ndarray, distortion: Distortion | None, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
    """`picture` covers the camera's view, at any resolution."""
    if distortion is None:
        return picture
    source = _source_pixels(distortion, picture.shape[1], picture.shape[0])
    return cv2.remap(picture, source[0], source[1], interpolation, borderMode=cv2.BORDER_REPLICATE)


def undistort_point(share: np.ndarray, distortion: Distortion | None) -> np.ndarray:
    """Where `undistort` takes a place, given as shares of the picture's width and height."""
    if distortion is None:
        return share
    camera = _camera(distortion)
    ray = np.append(camera.cam_from_img(share * distortion.size), 1)
    return (camera.calibration_matrix() @ ray)[:2] / distortion.size


def _camera(distortion: Distortion) -> pycolmap.Camera:
    width, height = distortion.size
    return pycolmap.Camera(model=distortion.model, width=width, height=height, params=distortion.parameters)


@lru_cache(maxsize=4)
def _source_pixels(distortion: Distortion, width: int, height: int) -> np.ndarray:
    camera = _camera(distortion)
    scale = np.divide(distortion.size, (width, height))
    centres = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * scale
    rays = np.column_stack([centres, np.ones(len(centres))]) @ np.linalg.inv(camera.calibration_matrix()).T
    source = camera.img_from_cam(rays) / scale - 0.5
    return np.ascontiguousarray(source.T.reshape(2, height, width), dtype=np.float32)
