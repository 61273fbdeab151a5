"""The subject as one frame shows it, and where that body goes in the frames round it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree

from ..fit.placing import camera_up
from ..footage.glimpse import glimpse
from ..footage.types import Depths, Frames, Masks, Tracks
from ..geometry.camera import project, unproject
from ..geometry.rigid import invert, pose, rotate, transform, unit
from ..layers.planes import plane_through
from ..layers.soft import NEAR
from ..layers.view import View
from ..models.gaussians import restored
from ..models.solids import array, tensor
from ..raster.splats import render_splats
from ..take.types import Cameras
from .lattice import CORNERS
from .sheet import OUTLINE, PITCH, Picture, Sheet
from .shell import blow_up
from .sketch import NODES, Sketch, clustered, means_by

PULLING = 6  # tracks, that a vertex of the sheet takes its first guess from
UPRIGHT = 0.7  # how far the subject is taken to stand upright, rather than square to the camera
DEPTH_ERROR, DEPTH_SHARE = 0.02, 0.8  # that share of the front must be within that relative error of given depth
STRETCHES = 0.4, 3.0  # the least and the most of a node; beyond them the sheet has folded or torn


@dataclass(frozen=True)
class Footage:
    frames: Frames
    masks: Masks
    tracks: Tracks
    cameras: Cameras
    depths: Depths | None
    centre: np.ndarray  # (3,) of the subject, which sets its distance

    def view(self, frame: int) -> View:
        return View(invert(self.cameras.world_from_camera[frame]), self.cameras.lens[frame], self.cameras.size)

    def nearest_row(self, frame: int) -> int:
        return int(np.abs(self.masks.frames - frame).argmin())


@dataclass(frozen=True)
class Stop:
    """The body in one frame."""

    poses: np.ndarray  # (nodes, 4, 4) world from canonical
    lost: float  # the share of it that does not match the picture
    misfit: float | None  # mean square error, beyond that in its own frame. None without a mask to judge it by


class Body:
    def __init__(self, footage: Footage, anchor: int, most: int) -> None:
        """`anchor` is a frame whose mask shows the subject."""
        self.footage, self.anchor = footage, anchor
        mask, view = footage.masks.subject[footage.nearest_row(anchor)], footage.view(anchor)
        grain = max(1, np.sqrt(mask.sum() / NODES) / PITCH)  # pixels of the frame, in one of the sheet
        self.size = round(view.size[0] / grain), round(view.size[1] / grain)

        up, towards = camera_up(footage.cameras), unit(view.eye - footage.centre)
        plane = plane_through(footage.centre, unit(towards - UPRIGHT * up * (towards @ up)))
        given = footage.depths.metres[anchor] if footage.depths else None
        gaussians, middles = blow_up(view, footage.frames.rgb(anchor), mask, plane, given, most)
        node, cells = clustered(self._pixels(anchor, middles) // PITCH, 0 * gaussians.part, 1)
        self.pixels, nodes = PITCH * (cells + 0.5), means_by(node, middles)  # a node for each cell of the sheet
        self.sheet = Sheet(self._colours(anchor), self._shrunk(mask), self.pixels)
        self.corner_weights = self.sheet.lattice.weights(PITCH * (cells[:, None] + CORNERS).reshape(-1, 2))
        still = np.tile(np.eye(4, dtype=np.float32), (1, len(nodes), 1, 1))
        gaussians, piece = replace(gaussians, part=node), np.zeros(len(nodes), int)
        self.sketch = Sketch(anchor, anchor, gaussians, nodes, piece, still, still[0])
        self.splats = restored(self.sketch.gaussians, torch.device("cpu"))
        self.own_error = self._errors(anchor, still[0], self._picture(anchor))[0]

    def carried(self, way: int) -> Iterator[Stop]:
        """In each frame from the anchor to the clip's end, or with `way` -1 to its start."""
        footage, placing = self.footage, self.sheet.lattice.vertices
        for frame in range(self.anchor + way, footage.frames.count if way > 0 else -1, way):
            guess = placing + self._tracked(frame - way, frame, placing)
            if not footage.masks.subject[footage.nearest_row(frame)].any():
                placing = guess  # it is out of sight, and the sheet would only cling to something else
                yield Stop(self._poses(frame, placing), 0, None)
                continue
            picture = self._picture(frame)
            placing = self.sheet.laid(picture, placing, guess)
            poses, misfit = self._poses(frame, placing), None
            if picture.hidden is not None:
                error, is_off_depth = self._errors(frame, poses, picture)
                misfit = np.inf if is_off_depth else max(error - self.own_error, 0)
            yield Stop(poses, self.sheet.lost(picture, placing), misfit)

    def _colours(self, frame: int) -> np.ndarray:
        return glimpse(self.footage.frames, frame, self.size, "RGB") * np.float32(1 / 255)

    def _shrunk(self, mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask.astype(np.float32), self.size, interpolation=cv2.INTER_AREA)

    def _picture(self, frame: int) -> Picture:
        masks, row = self.footage.masks, self.footage.nearest_row(frame)
        if masks.frames[row] != frame:
            return Picture.of(self._colours(frame))
        hidden = masks.occluder[row] & ~masks.subject[row]
        return Picture.of(self._colours(frame), self._shrunk(masks.subject[row]), self._shrunk(hidden))

    def _pixels(self, frame: int, points: np.ndarray) -> np.ndarray:
        view = self.footage.view(frame).resized(self.size)
        return project(view.lens, transform(view.camera_from_world, points)) - 0.5

    def _tracked(self, old: int, new: int, placing: np.ndarray) -> np.ndarray:
        """How far the tracks near each vertex go between two frames."""
        tracks = self.footage.tracks
        pixels = tracks.at(np.array([old, new]), np.flatnonzero(tracks.on_subject))
        pixels = pixels[np.isfinite(pixels).all((1, 2))] * np.divide(self.size, self.footage.frames.size) - 0.5
        if len(pixels) < PULLING:
            return np.zeros_like(placing)
        away, nearest = KDTree(pixels[:, 0]).query(placing, PULLING)
        weights = 1 / (away + away.mean(1, keepdims=True) + 1e-6)[..., None] ** 2
        return (weights * (pixels[:, 1] - pixels[:, 0])[nearest]).sum(1) / weights.sum(1)

    def _poses(self, frame: int, placing: np.ndarray) -> np.ndarray:
        """Affine, so that neighbours stay joined as they stretch. A node keeps its distance and its thickness."""
        corners = (self.corner_weights @ placing).reshape(-1, 2, 2, 2)  # node, row, column, x and y
        slopes = np.stack([np.diff(corners, axis=axis).mean((1, 2)) for axis in (2, 1)], -1) / PITCH
        left, stretches, right = np.linalg.svd(slopes)
        stretches[:, 1] *= np.linalg.det(left @ right)
        left[:, :, 1] *= np.linalg.det(left @ right)[:, None]
        slopes = left * stretches.clip(*STRETCHES)[:, None] @ right

        nodes, before = self.sketch.nodes, self._pixels(self.anchor, self.sketch.nodes)
        after = corners.mean((1, 2)) + np.einsum("nij,nj->ni", slopes, before - self.pixels)
        _, was = self._lifted(self.anchor, before, np.eye(2))
        places, now = self._lifted(frame, after, slopes)
        linear = now @ np.linalg.inv(was)
        return pose(linear, places - rotate(linear, nodes)).astype(np.float32)

    def _lifted(self, frame: int, pixels: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes behind these pixels; and as columns, how they move with two steps in the picture and one back."""
        view = self.footage.view(frame).resized(self.size)
        depths = np.abs(transform(view.camera_from_world, self.sketch.nodes)[:, 2:])
        rays, axes = unproject(view.lens, pixels + 0.5), np.zeros((len(pixels), 3, 3))
        axes[:, :2, :2], axes[:, :, 2] = depths[..., None] * slopes / view.lens[:2, None], rays
        world_from_camera = invert(view.camera_from_world)
        return transform(world_from_camera, rays * depths), world_from_camera[:3, :3] @ axes

    @torch.no_grad()
    def _errors(self, frame: int, poses: np.ndarray, picture: Picture) -> tuple[float, bool]:
        """The mean square in colour and outline, over the subject's area; and whether it strays from given depth."""
        view, cpu = self.footage.view(frame).resized(self.size), torch.device("cpu")
        cameras, node = tensor(view.camera_from_world @ poses, cpu), torch.as_tensor(self.sketch.gaussians.part)
        near = NEAR * float(np.linalg.norm(np.ptp(self.sketch.nodes, axis=0))) / 2 + 1e-9
        drawn = render_splats(
            self.splats, cameras, tensor(view.lens, cpu), self.size, part=node, one_sided=True, near=near
        )
        alpha, filmed = array(drawn.alpha), picture.levels[0]
        misses = np.dstack([array(drawn.colour) + (1 - alpha[..., None]) / 2, OUTLINE * alpha]) - filmed
        assert picture.hidden is not None, "only a frame with a mask is judged"
        cover = filmed[..., 3] / OUTLINE
        error = float((np.einsum("ijk,ijk->ij", misses, misses) * (1 - picture.hidden)).sum() / (3 * cover.sum()))
        if self.footage.depths is None:
            return error, False
        sensed = cv2.resize(self.footage.depths.metres[frame], self.size, interpolation=cv2.INTER_NEAREST)
        known = (np.minimum(alpha, cover) > 0.5) & (sensed > 0)
        is_close = np.abs(array(drawn.depth)[known] / sensed[known] - 1) < DEPTH_ERROR
        return error, bool(is_close.sum() < DEPTH_SHARE * known.sum())
