"""The box that a user draws round the object."""

import math

import cv2
import numpy as np

from ..errors import KinerigError
from ..take.words import numbers_in
from .lens import Distortion, undistort

Box = tuple[float, float, float, float]  # left, top, right, bottom

OVERSHOOT = 0.05  # share of the picture that a drag may stray past its edge; more means the wrong pixels were meant
SMALLEST_SIDE = 4  # pixels; also catches a box given in fractions of the picture


def parse_box(text: str) -> Box:
    """Any two opposite corners."""
    match numbers_in(text):
        case [x0, y0, x1, y1]:
            return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
    raise KinerigError(f"The box {text!r} is not four numbers X0,Y0,X1,Y1, such as 120,80,560,400.")


def check_box(box: Box, size: tuple[int, int]) -> None:
    corners, text = np.reshape(box, (2, 2)), ",".join(f"{number:g}" for number in box)
    if (corners[1] - corners[0]).min() < SMALLEST_SIDE:
        raise KinerigError(f"The box {text} is too small: give it in pixels, at least {SMALLEST_SIDE} each way.")
    showing = np.diff(corners.clip(0, size), axis=0)
    if np.abs(corners / size - 0.5).max() > 0.5 + OVERSHOOT or showing.min() < SMALLEST_SIDE:
        raise KinerigError(f"The box {text} is off the picture, which is {size[0]}x{size[1]} pixels.")


def stored_box(box: Box, size: tuple[int, int], stored: tuple[int, int], distortion: Distortion | None) -> Box:
    """From pixels of the first frame as displayed to those of the stored one."""
    left, top, right, bottom = (np.reshape(box, (2, 2)).clip(0, size) * stored / size).ravel()
    region = np.zeros(stored[::-1], np.uint8)
    region[math.floor(top) : math.ceil(bottom), math.floor(left) : math.ceil(right)] = 1
    x, y, width, height = cv2.boundingRect(undistort(region, distortion, cv2.INTER_NEAREST))
    return x, y, x + width, y + height
