"""The fine texture of the set's large planes, seen square on and continued without end.

The video model is too coarse to paint grain or weave. This supplies them, fixed to the world and in perspective.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from ..layers.planes import axes_about
from ..views.types import Picture
from .quilt import quilted
from .sketch import Sketch, length, resized, sketch_of, sketch_size

SIDE = 768  # texels of a swatch, which wraps round
LONGEST = 640  # pixels of the pictures that swatches are cut from
PLANES, VOTERS, CANDIDATES = 6, 4000, 200
SMALLEST = 0.015  # share of the pixels under which a plane is not worth a swatch
ON_PLANE = 0.025  # of a point's distance from the camera
ALIGNED = 0.9  # cosine between a point's normal and its plane's
PARALLEL, SAME_PLANE = 0.998, 15  # the cosine between two swatches of one plane, and the texels between them
STRETCHED = 2.5  # texels: a pixel longer than this on the plane is too blurred to copy
COARSEST = 10.0  # texels, the deviation of the blur that parts texture from what the video model paints
PATCHY = 4.0  # texels, the deviation of the blur under which colours are compared
TINTED = 0.15  # difference of log colours from the plane's commonest, beyond which something lies on it
SHADE = 0.3  # how much brightness counts in that, against hue
JOINT = 13  # texels: a thinner mark, such as the joint between tiles, belongs to the surface
DARK = 0.05  # of sRGB, added before dividing by a colour


@dataclass(frozen=True)
class Source:
    sketch: Sketch
    colour: np.ndarray  # at most LONGEST pixels long


@dataclass(frozen=True)
class Swatches:
    swatch_from_world: np.ndarray  # (n, 4, 4) to texels across, down and off the plane
    texture: np.ndarray  # (n, SIDE, SIDE, 3) the share by which colour differs from that around it


def source_of(picture: Picture, size: tuple[int, int] | None = None) -> Source:
    width, height = np.ceil(np.multiply(picture.depth.shape[::-1], min(LONGEST / max(picture.depth.shape), 1)))
    return Source(sketch_of(picture, size or sketch_size(picture)), resized(picture.colour, (int(width), int(height))))


def cut_swatches(sources: Sequence[Source]) -> Swatches:
    frames, textures = [], []
    for plane in _planes([each.sketch for each in sources]):
        if (flat := _rectified(plane, sources)) and (texture := quilted(*_texture(*flat[1:]))) is not None:
            frames.append(flat[0])
            textures.append(texture)
    return _stacked(frames, textures)


def crispest(own: Swatches, others: Swatches) -> Swatches:
    """For each plane of either, the swatch with the most contrast: the other was seen from further off, or blurred."""
    frames, textures = list(own.swatch_from_world), list(own.texture)
    for frame, texture in zip(others.swatch_from_world, others.texture, strict=True):
        own_from_other = own.swatch_from_world @ np.linalg.inv(frame)
        cosines = own_from_other[:, 2, 2] / length(own_from_other[:, :3, 2])
        apart = np.abs(own_from_other[:, 2] @ (SIDE / 2, SIDE / 2, 0, 1))
        for row in np.flatnonzero((cosines > PARALLEL) & (apart < SAME_PLANE)):
            if texture.std() > textures[row].std():
                frames[row], textures[row] = frame, texture
        if not ((cosines > ALIGNED) & (apart < 3 * SAME_PLANE)).any():
            frames.append(frame)
            textures.append(texture)
    return _stacked(frames, textures)


def _stacked(frames: Sequence[np.ndarray], textures: Sequence[np.ndarray]) -> Swatches:
    return Swatches(np.reshape(frames, (-1, 4, 4)), np.array(textures, np.float32).reshape(-1, SIDE, SIDE, 3))


def _planes(sketches: Sequence[Sketch]) -> list[np.ndarray]:
    """Each a unit normal and an offset. The guessed room votes too, since it is what the swatches are laid on."""
    rows = np.concatenate(
        [np.dstack([each.points, each.normals, length(each.rays)])[~each.moving] for each in sketches]
    )
    rows = np.random.default_rng(0).choice(rows, min(VOTERS, len(rows)), replace=False).astype(float)
    planes: list[np.ndarray] = []
    while len(planes) < PLANES and len(rows) > SMALLEST * VOTERS:
        points, normals, reach = rows[:, :3], rows[:, 3:6], rows[:, 6]
        tried = np.column_stack([normals, -(normals * points).sum(1)])[:CANDIDATES]
        votes = _lie_on(tried.T, points, normals, reach[:, None])
        best = votes.sum(0).argmax()
        members = votes[:, best]
        if members.sum() < SMALLEST * VOTERS:
            break
        centre = points[members].mean(0)
        normal = np.linalg.svd(points[members] - centre, full_matrices=False)[2][2]
        planes.append(np.append(normal, -normal @ centre) * np.sign(normal @ tried[best, :3]))
        rows = rows[~(members | _lie_on(planes[-1], points, normals, reach))]
    return planes


def _lie_on(planes: np.ndarray, points: np.ndarray, normals: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return (np.abs(points @ planes[:3] + planes[3]) < ON_PLANE * reach) & (normals @ planes[:3] > ALIGNED)


def _rectified(plane: np.ndarray, sources: Sequence[Source]) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """swatch_from_world, the plane's colours, and where they were seen."""
    masks, widths, lengths = [], [], []
    for source in sources:
        sketch = source.sketch
        reach = length(sketch.rays)
        mask = _lie_on(plane, sketch.points, sketch.normals, reach) & (sketch.known > 0.95)
        masks.append(cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
        widths.append(reach / (sketch.view.lens[0] * source.colour.shape[1] / mask.shape[1]))
        lengths.append(widths[-1] * reach / np.maximum(np.abs(sketch.rays @ plane[:3]), 1e-9))
    points = np.concatenate([source.sketch.points[mask] for source, mask in zip(sources, masks, strict=True)])
    if not len(points):
        return None
    texel = np.median(np.concatenate([np.sqrt(w * h)[m] for w, h, m in zip(widths, lengths, masks, strict=True)]))
    normal, up, across = axes_about(plane[:3]).T
    axes = np.column_stack([across, -up, normal]) * texel
    centre = np.median(points, 0)
    world_from_swatch = np.eye(4)
    world_from_swatch[:3, :3] = axes
    world_from_swatch[:3, 3] = centre - plane[:3] * (centre @ plane[:3] + plane[3]) - axes @ (SIDE / 2, SIDE / 2, 0)
    colour, sharpest = np.zeros((SIDE, SIDE, 3), np.float32), np.zeros((SIDE, SIDE), np.float32)
    for source, mask, long in zip(sources, masks, lengths, strict=True):
        sharpness = (texel / long * mask).astype(np.float32)
        if sharpness.max() > 1 / STRETCHED:
            sharpness = _warped(sharpness, source.sketch, world_from_swatch, cv2.INTER_NEAREST)
            better = (sharpness > np.maximum(1.2 * sharpest, 1 / STRETCHED)).view(np.uint8)
            cv2.copyTo(_warped(source.colour, source.sketch, world_from_swatch, cv2.INTER_LINEAR), better, colour)
            cv2.copyTo(sharpness, better, sharpest)
    return (np.linalg.inv(world_from_swatch), colour, sharpest > 0) if sharpest.any() else None


def _warped(image: np.ndarray, sketch: Sketch, world_from_swatch: np.ndarray, method: int) -> np.ndarray:
    view = sketch.view.resized((image.shape[1], image.shape[0]))
    image_from_swatch = (view.pixel_from_world @ world_from_swatch)[:3, [0, 1, 3]]
    border = cv2.BORDER_CONSTANT if method == cv2.INTER_NEAREST else cv2.BORDER_REPLICATE
    return cv2.warpPerspective(image, image_from_swatch, (SIDE, SIDE), None, method | cv2.WARP_INVERSE_MAP, border)


def _texture(colour: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The texture, and where it is that of the bare surface: not of a picture on it, or a thing."""
    local = _blurred(colour, seen, PATCHY) + DARK
    # In logs, with brightness counting less than hue, since grain and shade change mostly that.
    logs = np.log(local)
    logs -= (1 - SHADE) * cv2.transform(logs, np.full((3, 3), 1 / 3))
    tried = np.random.default_rng(0).choice(logs[seen], CANDIDATES)
    usual = tried[(cdist(tried, tried) < TINTED).sum(1).argmax()]
    bare = (length(logs - usual) < TINTED).view(np.uint8)
    bare = (cv2.morphologyEx(bare, cv2.MORPH_CLOSE, np.ones((JOINT, JOINT), np.uint8)) > 0) & seen
    bare = (cv2.erode((bare | ~seen).view(np.uint8), np.ones((5, 5), np.uint8)) > 0) & seen
    smooth = _blurred(colour, bare, COARSEST)
    return (colour - smooth) / (smooth + DARK) * bare[..., None], bare


def _blurred(colour: np.ndarray, where: np.ndarray, deviation: float) -> np.ndarray:
    weighted = resized(cv2.merge([colour * where[..., None], where.astype(np.float32)]), (SIDE // 4,) * 2)
    weighted = cv2.GaussianBlur(weighted, (0, 0), deviation / 4)
    return resized(weighted[..., :3] / np.maximum(weighted[..., 3:], 1e-6), (SIDE, SIDE))
