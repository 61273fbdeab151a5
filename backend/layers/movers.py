"""Hands and other moving things as a layer: cut from their own frame, given a body, and carried on past its edge."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..footage.glimpse import grow, pieces
from ..geometry.quads import triangles_of
from ..raster.draw import Model
from ..raster.spread import spread
from ..take.edits import Edits
from .editing import loose_model
from .layer import Layer
from .meshes import draw_mesh
from .view import View

SMALLEST = 12  # pixels of the mask
FLATNESS = 0.7  # a limb's depth over its width
CLEARANCE = 0.985  # of the depth of what it hides: the furthest that a mover lies
BEYOND = 1.0  # picture sizes that an arm goes on for
OUTLINE_BLUR = 1.2  # pixels of the mask, which its stairs are smoothed by


@dataclass(frozen=True)
class Movers:
    model: Model
    photo: np.ndarray  # uint8
    mask: np.ndarray  # in their frame, at a low resolution
    is_seen: np.ndarray  # (triangles,) bool

    def draw(self, view: View, samples: int, edits: Edits) -> Layer | None:
        all_seen = np.full((1, 1, 3), 255, np.uint8)
        drawn = draw_mesh(self.model, np.eye(4)[None], self.photo, all_seen, view, samples, edits)
        if drawn is None:
            return None
        return replace(drawn.layer, seen=np.append(self.is_seen, True).astype(np.float32).take(drawn.face))


def make_movers(
    view: View, mask: np.ndarray, photo: np.ndarray, given: np.ndarray, behind: np.ndarray, on_rig: np.ndarray
) -> Movers | None:
    """`given` is measured depth or 0, and `behind` that of the set and the rig. All but the photo are `view`'s size."""
    shells = []
    for piece in pieces(mask, SMALLEST):
        inset = cv2.distanceTransform(piece.view(np.uint8), cv2.DIST_L2, 3)
        depth = _measured(piece, given) if (given * grow(piece, -1)).any() else None
        middle = _held_at(piece, behind, on_rig) if depth is None else np.median(depth[piece])
        bulge = _bulge(inset) * (middle / view.lens[0])
        if depth is None:
            depth = np.minimum(middle, _smooth_inside(cv2.erode(behind, np.ones((5, 5))) * CLEARANCE, piece)) - bulge
        shells += _shells(view, piece, depth.astype(np.float32), (depth + 2 * bulge).astype(np.float32))
    if not shells:
        return None
    corners, uv, is_seen = (np.concatenate(each) for each in zip(*shells, strict=True))
    return Movers(loose_model(corners, uv), photo, mask, is_seen)


def _measured(piece: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The rim's own depth may be that of what lies behind."""
    known = grow(piece, -1) & (given > 0)
    known &= np.abs(given - cv2.medianBlur(given, 5)) < 0.02 * given
    known &= given < 1.5 * np.median(given[known]) if known.any() else piece
    return spread(given[..., None], known.astype(np.float32))[..., 0]


def _held_at(piece: np.ndarray, behind: np.ndarray, on_rig: np.ndarray) -> float:
    """A hand is about as far off as the part of the object that it is nearest to in the picture."""
    if not on_rig.any():
        return float(np.quantile(behind[piece], 0.1))
    away = cv2.distanceTransform((~piece).view(np.uint8), cv2.DIST_L2, 3)[on_rig]
    return float(np.average(behind[on_rig], weights=np.exp((away.min() - away) / 4)))


def _smooth_inside(values: np.ndarray, piece: np.ndarray) -> np.ndarray:
    weight = piece.astype(np.float32)
    return (cv2.GaussianBlur(values * weight, (0, 0), 6) + 1e-6 * values) / (cv2.GaussianBlur(weight, (0, 0), 6) + 1e-6)


def _bulge(inset: np.ndarray) -> np.ndarray:
    """Half of its thickness in pixels, as if each limb were round."""
    radius = cv2.blur(cv2.dilate(inset, np.ones((21, 21))), (11, 11))
    return FLATNESS * cv2.GaussianBlur(np.sqrt(np.maximum(inset * (2 * radius - inset), 0)), (0, 0), 1.5)


def _shells(view: View, piece: np.ndarray, front: np.ndarray, back: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """The corners, texture coordinates and seen flags of the triangles on the piece's two sides."""
    (rows, columns), (width, height) = np.nonzero(piece), view.size
    places = _smoothed(piece, np.stack([columns, rows], -1)[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)])
    uv, pixels = (places / view.size * (1, -1) + (0, 1)).astype(np.float32), (places - 0.5).astype(np.float32)
    at_edge = rows == 0, columns == width - 1, rows == height - 1, columns == 0  # for each side of a pixel
    onward = _onward(view, front, rows, columns, np.any(at_edge, axis=0))
    sheets = []
    for depth in (front, back):
        along = cv2.remap(depth, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        quads = cv2.transform(np.dstack([pixels * along[..., None], along]), view.world_from_pixel[:3])
        sheets.append((quads, uv, depth is front))
        for side, where in enumerate(at_edge):
            ends = [side, (side + 1) % 4, (side + 1) % 4, side]
            sheets.append((quads[where][:, ends] + np.outer([0, 0, 1, 1], onward), uv[where][:, ends], False))
    return [(triangles_of(quads), triangles_of(uv), np.full(2 * len(quads), is_seen)) for quads, uv, is_seen in sheets]


def _smoothed(piece: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Pixel corners, with those on the outline moved onto a smooth one."""
    padded = cv2.copyMakeBorder(piece.astype(np.float32), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    sharp = (padded[1:, 1:] + padded[:-1, 1:] + padded[1:, :-1] + padded[:-1, :-1]) / 4
    level = cv2.GaussianBlur(sharp, (0, 0), OUTLINE_BLUR, borderType=cv2.BORDER_REPLICATE)
    at = corners[..., 1], corners[..., 0]
    slope = np.stack([each[at] for each in np.gradient(level)[::-1]], -1)
    shift = slope * ((0.5 - level[at]) * (sharp[at] < 1) / ((slope**2).sum(-1) + 1e-3))[..., None]
    return corners + shift.clip(-0.6, 0.6) * ((corners > 0) & (corners < piece.shape[::-1]))


def _onward(view: View, depth: np.ndarray, rows: np.ndarray, columns: np.ndarray, at_edge: np.ndarray) -> np.ndarray:
    """The way that a limb leaves the picture, judged by its last stretch."""
    if not at_edge.any():
        return np.zeros(3)
    points = view.points(depth)[rows, columns]
    end = points[at_edge].mean(0)
    away = np.linalg.norm(points - end, axis=1)
    way = end - points[away <= np.quantile(away, 0.8)].mean(0)
    return way / (np.linalg.norm(way) + 1e-9) * BEYOND * depth[rows, columns].mean() * max(view.size) / view.lens[0]
