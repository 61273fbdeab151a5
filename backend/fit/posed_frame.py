"""What one frame shows of the model's surface, and how far each pixel of it can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry import camera, rigid
from ..raster.draw import Model
from .texels import Texels

# The next two are shares of the subject's width, taken as the root of its area in the picture.
OUTLINE_ERROR = 0.008  # a mask is about this far out, so pixels nearer to its edge may be background
SHAPE_ERROR = 0.05  # the model's edges are about this far from the object's; other frames are preferred there
COLOUR_BLEED = 2.0  # pixels: video and JPEG keep colour at half resolution
DEPTH_STEP = 8.0  # pixel widths of depth between neighbours, beyond which one surface hides another
DEPTH_TOLERANCE = 1.5  # pixel widths behind the depth buffer, along the normal, that still count as in view
GRAZING = (0.12, 0.3)  # cosines between which a surface goes from smeared to usable
REMAP_WIDTH = 1024  # OpenCV samples only maps under 32,767 a side, so lists of points are folded


@dataclass(frozen=True)
class PosedFrame:
    """A frame, cropped to the subject, with the model posed in it."""

    rgb: np.ndarray  # (height, width, 3) uint8
    trust: np.ndarray  # (height, width) 0 off the subject, rising to 1 away from every edge
    depth: np.ndarray  # (height, width) the model's
    part: np.ndarray  # (height, width) the model's, -1 for none
    lens: np.ndarray  # (4,) of the crop
    corners: np.ndarray  # (triangles, 3, 4) position in the camera's frame, and cosine towards the camera
    triangle_part: np.ndarray  # (triangles,)
    sharpness: np.ndarray  # (parts,) fine detail over coarse, which blur lowers

    @classmethod
    def of(
        cls, model: Model, camera_from_rest: np.ndarray, lens: np.ndarray, rgb: np.ndarray, clear: np.ndarray
    ) -> "PosedFrame":
        """`clear` marks the pixels that show the subject, of which there must be some."""
        left, top, width, height = cv2.boundingRect(clear.astype(np.uint8))
        crop = np.s_[top : top + height, left : left + width]
        rgb, clear, lens = rgb[crop].copy(), clear[crop], (lens - (0, 0, left, top)).astype(np.float32)
        fragments = model.rasterise(camera_from_rest, lens, (width, height))
        part = np.append(model.triangle_part, -1).astype(np.int16).take(fragments.face)
        trust = _trust(clear, part, fragments.depth, lens[0])

        points = model.posed(camera_from_rest)
        normals = rigid.rotate(camera_from_rest[model.vertex_part], model.normals)
        corners = np.column_stack([points, -(normals * rigid.unit(points)).sum(axis=1)])[model.triangles]
        sharpness = _sharpness(rgb, np.where(trust > 0, part, -1), len(camera_from_rest))
        return cls(rgb, trust, fragments.depth, part, lens, corners, model.triangle_part, sharpness)

    def look(self, texels: Texels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per texel: its pixel (n, 2), its cosine towards the camera, and its quality, which is 0 if it is hidden
        and otherwise grows with the pixels that it covers, their sharpness and their trust."""
        values = texels.interpolate(self.corners)
        depth, facing, part = values[:, 2], values[:, 3], self.triangle_part[texels.face]
        np.maximum(depth, np.finfo(np.float32).eps, out=depth)
        pixels = camera.project(self.lens, values[:, :3])
        height, width = self.part.shape
        x, y = pixels[:, 0].clip(0, width - 0.5), pixels[:, 1].clip(0, height - 0.5)
        at = y.astype(int) * width + x.astype(int)
        magnification = self.lens[0] / depth
        seen = (x == pixels[:, 0]) & (y == pixels[:, 1]) & (facing > GRAZING[0]) & (self.part.take(at) == part)
        seen &= (depth - self.depth.take(at)) * facing * magnification < DEPTH_TOLERANCE
        return pixels, facing, seen * self.trust.take(at) * facing * magnification * self.sharpness[part]

    def colours(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 3) at (n, 2) pixels."""
        folded = np.resize(pixels - 0.5, (len(pixels) // REMAP_WIDTH + 1, REMAP_WIDTH, 2))
        colours = cv2.remap(self.rgb, folded[..., 0], folded[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        return colours.reshape(-1, 3)[: len(pixels)]


def _trust(clear: np.ndarray, part: np.ndarray, depth: np.ndarray, focal: float) -> np.ndarray:
    subject_width = np.sqrt(np.count_nonzero(clear))
    margin = COLOUR_BLEED + OUTLINE_ERROR * subject_width
    inset = _inset(clear)
    # A limb thinner than the margins keeps its middle.
    thickness = cv2.dilate(inset, np.ones((4 * int(margin) + 1,) * 2, np.uint8))
    inner = (inset > np.minimum(margin, thickness / 2)) & (part >= 0)
    square = np.ones((3, 3), np.uint8)
    smooth = cv2.morphologyEx(part, cv2.MORPH_GRADIENT, square) == 0
    smooth &= cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, square) * focal < 2 * DEPTH_STEP * depth
    return inner * np.minimum((_inset(inner & smooth) + 1) / np.float32(SHAPE_ERROR * subject_width), 1)


def _inset(region: np.ndarray) -> np.ndarray:
    """Pixels from each pixel to the outside of the region or of the picture."""
    return cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]


def _sharpness(rgb: np.ndarray, part: np.ndarray, part_count: int) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft = cv2.GaussianBlur(grey, (0, 0), 1)
    softer = cv2.GaussianBlur(soft, (0, 0), 2)
    # The extra grey level makes a plain surface equally sharp in all frames.
    fine, coarse = (
        np.bincount(part.ravel() + 1, (np.abs(detail) + 1).ravel(), part_count + 1)[1:] + 1
        for detail in (grey - soft, soft - softer)
    )
    return (fine / coarse).astype(np.float32)
