"""Where the texels of an atlas lie on a model."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..raster.draw import Model
from ..raster.triangles import rasterise


@dataclass(frozen=True)
class Texels:
    """Texels of a square atlas, each a point on one of the model's triangles."""

    side: int
    index: np.ndarray  # (n,) into the flattened atlas, top row first
    face: np.ndarray  # (n,)
    barycentrics: np.ndarray  # (n, 3)

    @classmethod
    def of(cls, model: Model, side: int) -> "Texels":
        """Every texel that a triangle covers."""
        corners = np.dstack([model.uv, np.ones(model.triangles.shape)])
        fragments = rasterise(corners, np.array([side, -side, 0, side]), (side, side))
        index = np.flatnonzero(fragments.face >= 0)
        return cls(side, index, fragments.face.take(index), fragments.barycentrics.reshape(-1, 3).take(index, axis=0))

    def only(self, rows: np.ndarray) -> "Texels":
        return Texels(self.side, self.index[rows], self.face[rows], self.barycentrics.take(rows, axis=0))

    def interpolate(self, corners: np.ndarray) -> np.ndarray:
        """(n, channels) from (triangles, 3, channels) values."""
        return np.einsum("nk,nkc->nc", self.barycentrics, corners.astype(np.float32).take(self.face, axis=0))

    def image(self, values: np.ndarray) -> np.ndarray:
        """(side, side, ...) holding (n, ...) values, and zero elsewhere."""
        image = np.zeros((self.side**2, *values.shape[1:]), values.dtype)
        image[self.index] = values
        return image.reshape(self.side, self.side, *values.shape[1:])

    def nearest(self) -> np.ndarray:
        """(side, side) the row of the nearest of these texels; indexing by it pads the gutters."""
        bare = 1 - self.image(np.ones(len(self.index), np.uint8))
        return cv2.distanceTransformWithLabels(bare, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1] - 1
