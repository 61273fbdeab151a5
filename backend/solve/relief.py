"""A depth model's guess at the object's relief, as soft evidence."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..footage.types import DepthPrior, Masks
from ..geometry.camera import unproject
from ..take.types import Cameras

SAMPLES = 120  # per frame
EDGE = 0.01  # of the picture's width, left out inside the outline, where a depth model smears


@dataclass(frozen=True)
class Relief:
    frames: np.ndarray  # (k,) of the clip
    samples: np.ndarray  # (k, n, 3) x and y at unit depth, and nearness with mean 0 and variance 1 in each frame

    def on(self, frames: np.ndarray, stride: int) -> "Relief":
        shared = np.isin(self.frames, frames)
        return replace(self, frames=self.frames[shared], samples=np.ascontiguousarray(self.samples[shared, ::stride]))


def sample_relief(prior: DepthPrior, masks: Masks, cameras: Cameras) -> Relief:
    rng, frames, samples = np.random.default_rng(0), [], []
    margin = np.ones((2 * round(EDGE * cameras.size[0] / 2) + 1,) * 2, np.uint8)
    for frame, nearness in zip(prior.frames, prior.nearness, strict=True):
        inside = np.argwhere(cv2.erode(masks.subject[np.searchsorted(masks.frames, frame)].astype(np.uint8), margin))
        if len(inside):
            y, x = inside[rng.integers(len(inside), size=SAMPLES)].T
            values = cv2.resize(nearness, cameras.size)[y, x]
            rays = unproject(cameras.lens[frame], np.stack([x, y], 1) + 0.5)
            frames.append(frame)
            samples.append(np.column_stack([rays[:, :2], (values - values.mean()) / (values.std() + 1e-9)]))
    return Relief(np.array(frames, int), np.reshape(samples, (-1, SAMPLES, 3)))
