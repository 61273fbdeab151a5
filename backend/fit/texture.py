"""Baking the footage into the surface's texture.

Primitives only approximate the object, so frames disagree about where its markings lie and their mean is a blur.
Instead each side of each part takes its best frame wherever that is good enough, and other frames patch the rest.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from ..footage.types import Frames, Masks
from ..geometry import rigid
from ..raster.draw import Model
from ..take.types import Cameras, Gaussians, Primitives, Skeleton, Surface
from .posed_frame import GRAZING, PosedFrame
from .relight import Relighter
from .texels import Texels
from .unseen import fill_unseen

MOST_FRAMES = 24  # spread over the clip; more are too like their neighbours to add anything
SIDES = (512, 1024, 2048)  # texels
TEXELS_PER_PIXEL = 1.2  # resampling at the footage's own density would soften it
CHOICE_SIDE = 320  # texels of the coarse atlas on which frames are chosen: over one across the thinnest chart
GOOD_ENOUGH = (0.35, 0.65)  # shares of the best frame's quality between which a frame fades in
SIDE_POWER = 12  # of a normal's cosine to a side; neighbouring sides blend over about 15 degrees
NEGLIGIBLE = 0.01  # a weight that changes a colour by a level or two


def bake_texture(
    frames: Frames,
    masks: Masks,
    cameras: Cameras,
    skeleton: Skeleton,
    primitives: Primitives,
    surface: Surface,
    report: Callable[[float], None],
    gaussians: Gaussians | None = None,
) -> np.ndarray:
    """(side, side, 3) RGB uint8, top row first. Without Gaussians, each frame keeps its own lighting."""
    model, relighter = Model.of(primitives, surface), Relighter(gaussians) if gaussians else None
    camera_from_rest = rigid.invert(cameras.world_from_camera) @ skeleton.world_from_rest()
    usable = [row for row, subject in enumerate(masks.subject) if (subject & ~masks.occluder[row]).any()]
    rows = np.take(usable, np.linspace(0, len(usable) - 1, min(len(usable), MOST_FRAMES)).round().astype(int))
    coarse = Texels.of(model, CHOICE_SIDE)

    def pose(row: int) -> tuple[PosedFrame, np.ndarray]:
        frame, clear = masks.frames[row], masks.subject[row] & ~masks.occluder[row]
        posed = PosedFrame.of(model, camera_from_rest[:, frame], cameras.lens[frame], frames.rgb(frame), clear)
        return posed, posed.look(coarse)[2]

    posed_frames, quality = [], np.zeros((len(rows), len(coarse.index)), np.float32)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for number, (posed, quality[number]) in enumerate(pool.map(pose, rows)):
            poses = camera_from_rest[:, masks.frames[rows[number]]]
            posed_frames.append(relighter.relit(posed, poses) if relighter else posed)
            report(0.4 * number / len(rows))
        texels = Texels.of(model, _texture_side(model, posed_frames))
        weights = _choose_frames(quality, model, primitives, coarse)
        padding = coarse.nearest()
        total = np.zeros((len(texels.index), 5), np.float32)
        layers = pool.map(lambda posed, weight: _layer(posed, weight[padding], texels), posed_frames, weights)
        for number, (covered, layer) in enumerate(layers):
            total[covered] = total.take(covered, axis=0) + layer
            report(0.4 + 0.4 * number / len(rows))

    mean = total[:, :4] / np.maximum(total[:, 4:], np.finfo(np.float32).tiny)
    texture = fill_unseen(mean, texels, model, primitives)
    report(1.0)
    return texture


def _texture_side(model: Model, posed_frames: list[PosedFrame]) -> int:
    """The smallest side that keeps the detail of the nearest frame."""
    depths = [(posed.lens[0], posed.depth[posed.trust > 0]) for posed in posed_frames]
    pixels_per_unit = max((focal / depth.mean() for focal, depth in depths if len(depth)), default=0)
    a, b, c = model.vertices[model.triangles.T]
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum()
    uv_area = np.linalg.det(model.uv[:, 1:] - model.uv[:, :1]).sum()
    wanted = TEXELS_PER_PIXEL * pixels_per_unit * np.sqrt(area / uv_area)
    return next((side for side in SIDES if side >= wanted), SIDES[-1])


def _choose_frames(quality: np.ndarray, model: Model, primitives: Primitives, texels: Texels) -> np.ndarray:
    """(frames, texels) weights. For each side of each part the frames are stacked, best on top, and each is opaque
    where it is nearly as good as any."""
    best = quality.max(axis=0, initial=np.finfo(np.float32).tiny)
    opacity = _ramp(quality / best, GOOD_ENOUGH)
    normals = texels.interpolate(model.normals[model.triangles])
    weights = np.zeros_like(quality)
    for part in np.unique(primitives.part):
        largest = np.argmax((primitives.part == part) * primitives.half_size.prod(axis=1))
        members = np.flatnonzero((model.triangle_part[texels.face] == part) & opacity.any(axis=0))
        cosines = normals[members] @ primitives.rotation[largest]
        shares = np.maximum(np.hstack([cosines, -cosines]), 0) ** SIDE_POWER
        for share in (shares / shares.sum(axis=1, keepdims=True)).T:
            side, uncovered = members[share > NEGLIGIBLE], share[share > NEGLIGIBLE]
            for frame in np.argsort(-quality[:, side] @ uncovered, kind="stable"):
                weight = uncovered * opacity[frame, side]
                weights[frame, side] += weight
                uncovered = uncovered - weight
    return weights


def _layer(posed: PosedFrame, coarse_weight: np.ndarray, texels: Texels) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the texels that a frame paints, and for each its weight times red, green, blue, certainty and 1."""
    weight = cv2.resize(coarse_weight, (texels.side, texels.side)).take(texels.index)
    rows = np.flatnonzero(weight > NEGLIGIBLE)
    pixels, facing, quality = posed.look(texels.only(rows))
    layer = np.column_stack([posed.colours(pixels), _ramp(facing, GRAZING), np.ones_like(facing)])
    return rows, layer * (weight[rows] * (quality > 0))[:, None]


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)
