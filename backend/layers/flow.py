"""Scene flow: how far the points of a layer go in the world, from one picture of a shot to the next."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..footage.glimpse import glimpse, grow
from ..geometry.rigid import transform
from ..raster.spread import spread
from ..take.soft import Span
from .filmed import Filmed
from .passers import optical_flow

RIM = np.ones((5, 5), np.uint8)  # pixels: a mesh's soft edge reaches this far round those that have a face


@dataclass(frozen=True)
class Step:
    """From a picture's moment to the next one's."""

    frames: float  # of the take: 0 in frozen time, and negative where it runs backwards
    poses: np.ndarray  # (parts, 4, 4) after it


def rig_flow(points: np.ndarray, parts: np.ndarray, poses: np.ndarray, later: np.ndarray) -> np.ndarray:
    """At a map of points, with each one's part or -1."""
    flow, parts = np.zeros_like(points), np.where(parts < 0, cv2.dilate(parts, RIM), parts)
    for part, change in enumerate((later - poses) @ np.linalg.pinv(poses)):
        if change.any():
            np.copyto(flow, cv2.transform(points, change[:3]), where=(parts == part)[..., None])
    return flow


def soft_flow(points: np.ndarray, wanted: np.ndarray, span: Span, frame: int) -> np.ndarray:
    """Per frame of the take. Each `wanted` point goes with the Gaussian that is nearest to it."""
    flow, gaussians = np.zeros_like(points), span.gaussians
    centres = transform(span.poses[frame - span.first, gaussians.part], gaussians.centre)
    flow[wanted] = span.velocities(frame)[KDTree(centres, balanced_tree=False).query(points[wanted], eps=1)[1]]
    return flow


def mover_flow(points: np.ndarray, mask: np.ndarray, filmed: Filmed, frame: int) -> np.ndarray:
    """Per frame of the take, by the optical flow inside the movers' mask. That shows no motion in depth."""
    size, beside = (mask.shape[1], mask.shape[0]), frame + (1 if frame + 1 < filmed.frames.count else -1)
    if beside < 0:
        return np.zeros_like(points)
    shifts = optical_flow(*(glimpse(filmed.frames, each, size) for each in (frame, beside)))
    inner = grow(mask, -1)
    shifts = spread(shifts, (inner if inner.any() else mask).astype(np.float32))
    here, there = filmed.view(frame, size).land(points), filmed.view(beside, size)
    across, down = cv2.split(cv2.remap(shifts, here.x, here.y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
    depth = there.land(points).depth
    places = cv2.merge([(here.x + across) * depth, (here.y + down) * depth, depth])
    flow = cv2.transform(places, there.world_from_pixel[:3]) - points
    return flow * ((here.depth > 0) * np.float32(beside - frame))[..., None]
