"""The masks that a take's last run found, for showing them. Needs no bpy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..backend.errors import KinerigError
from ..backend.take.files import inside
from ..backend.take.records import ARRAYS, open_arrays


@dataclass(frozen=True)
class Outlines:
    frames: np.ndarray  # (k,) ascending, counted in the whole clip
    masks: np.ndarray  # (k, height, width) bool

    def nearest(self, frame: int) -> int:
        return int(self.frames[np.abs(self.frames - frame).argmin()])

    def on(self, frame: int) -> np.ndarray | None:
        return self.masks[self.frames.searchsorted(frame)] if frame in self.frames else None

    def next_frame(self, frame: int, direction: int) -> int:
        ahead = self.frames[direction * (self.frames - frame) > 0]
        return int(ahead[np.abs(ahead - frame).argmin()]) if len(ahead) else frame

    def box_near(self, frame: int, size: tuple[int, int]) -> tuple[float, float, float, float] | None:
        """Round the mask that is nearest in time, in pixels of `size`."""
        mask = self.masks[self.frames.searchsorted(self.nearest(frame))]
        points = np.argwhere(mask)[:, ::-1]
        if not len(points):
            return None
        corners = np.array([points.min(0), points.max(0) + 1]) * size / mask.shape[::-1]
        left, top, right, bottom = corners.round().ravel().tolist()
        return left, top, right, bottom


def read_outlines(take: Path, first_frame: int) -> Outlines | None:
    """The masks are only a cache, which a take may lack. A stopped run's are newer than the result's."""
    try:
        oldest = min(take.glob(f"stages/masks-*/{ARRAYS}"), key=lambda file: file.stat().st_mtime)
        with open_arrays(inside(take, oldest)) as array:
            return Outlines(array("frames") + first_frame, array("subject"))
    except (OSError, ValueError, KinerigError):
        return None
