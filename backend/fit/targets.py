"""The frames that training learns from: each cropped round the object, all at one size."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..footage.glimpse import evenly
from ..footage.types import Frames, Masks
from ..models.solids import tensor

MARGIN = 0.08  # of the object's size, kept round it, where a primitive that sticks out is still seen to
HAND_MARGIN = 2  # pixels round an occluder that count as unknown too


@dataclass(frozen=True)
class Targets:
    frames: Tensor  # (views,) of the clip
    lenses: Tensor  # (views, 4)
    colours: Tensor  # (views, height, width, 3) sRGB, 0 to 1
    subject: Tensor  # (views, height, width) the share of each pixel that the object covers
    known: Tensor  # (views, height, width) 0 on occluders and beyond the frame, else 1
    inner: Tensor  # (views, height, width) 1 where a pixel has the object's colour and nothing else

    @property
    def size(self) -> tuple[int, int]:
        return self.subject.shape[2], self.subject.shape[1]

    def __len__(self) -> int:
        return len(self.frames)


class Footage:
    """Up to `count` frames in which the object shows, read once."""

    def __init__(self, frames: Frames, masks: Masks, lenses: np.ndarray, count: int) -> None:
        shown = np.flatnonzero(masks.subject.any((1, 2)))
        rows = shown[evenly(len(shown), count)]
        self.frames, self.lenses = masks.frames[rows], lenses[masks.frames[rows]]
        boxes = np.array([cv2.boundingRect(masks.subject[row].astype(np.uint8)) for row in rows])
        self.extent = np.ceil(boxes[:, 2:].max(0) + 2 * MARGIN * boxes[:, 2:].max()).astype(int)
        self.corners = boxes[:, :2] + (boxes[:, 2:] - self.extent) // 2
        self.crops = []
        square = np.ones((2 * HAND_MARGIN + 1,) * 2, np.uint8)
        for row, corner in zip(rows, self.corners, strict=True):
            subject, occluder = (255 * each[row].astype(np.uint8) for each in (masks.subject, masks.occluder))
            layers = frames.rgb(masks.frames[row]), subject, ~cv2.dilate(occluder, square)
            shift = np.column_stack([np.eye(2), -corner])
            self.crops.append(
                [cv2.warpAffine(each, shift, tuple(self.extent), flags=cv2.INTER_NEAREST) for each in layers]
            )

    def targets(self, side: int, device: torch.device) -> Targets:
        """With no more pixels than a square of `side`."""
        size = np.ceil(self.extent * min(1, side / np.sqrt(self.extent.prod()))).astype(int)
        lenses = (self.lenses - np.pad(self.corners, ((0, 0), (2, 0)))) * np.tile(size / self.extent, 2)
        colours, subject, known = (
            np.array([cv2.resize(crop, tuple(size), interpolation=cv2.INTER_AREA) for crop in layer])
            for layer in zip(*self.crops, strict=True)
        )
        inner = np.array([cv2.erode(each, np.ones((3, 3), np.uint8)) > 127 for each in np.minimum(subject, known)])
        return Targets(
            tensor(self.frames, device),
            tensor(lenses, device),
            *(tensor(each, device) / 255 for each in (colours, subject)),
            *(tensor(each, device).float() for each in (known == 255, inner)),
        )
