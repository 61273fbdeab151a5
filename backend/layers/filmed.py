"""A take's footage, with the camera, the pose and the masks of each frame."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..errors import KinerigError
from ..fit.placing import camera_up, level_axes
from ..footage.given_maps import read_stored_depth
from ..footage.glimpse import evenly, glimpse, resize_mask
from ..footage.images import open_image
from ..footage.types import DepthPrior, Frames, Masks, Tracks
from ..geometry.rigid import transform
from ..raster.draw import Model
from ..raster.triangles import rasterise
from ..take.files import inside
from ..take.records import read_record
from ..take.soft import SoftTake
from ..take.types import Take
from .view import View

KEY_FRAMES = 24  # that the set is pooled from; a clip of the usual length has masks on about as many


class Filmed:
    def __init__(self, take: Take | SoftTake, folder: Path) -> None:
        if take.sources is None:
            raise KinerigError(f"The take {folder} holds no footage to render: only a reconstruction does.")
        self.take, self.folder, self.sources = take, folder, take.sources
        count = take.clip.frame_count
        if len(list(take.frames.glob("*.jpg"))) < count:
            raise KinerigError(f"The take has lost frames from {take.frames}: reconstruct again to restore them.")
        self.frames = Frames(take.frames, count, open_image(take.frames / "00000.jpg").size)
        if isinstance(take, SoftTake):
            # Its own motion is in its spans. To the other layers it is one part that nobody moves.
            self.poses, self.centre, self.up = (
                np.tile(np.eye(4), (1, count, 1, 1)),
                take.centre,
                camera_up(take.cameras),
            )
            self.radius = float(np.linalg.norm(np.ptp(self.vertices(0), axis=0))) / 2
            return
        self.model = Model.of(take.primitives, take.surface)
        self.poses = take.skeleton.world_from_rest()  # (parts, frames, 4, 4)
        self.centre = self.model.posed(self.poses[:, 0]).mean(0)
        self.radius = float(np.linalg.norm(np.ptp(take.surface.vertices, axis=0))) / 2
        self.up = level_axes(take.primitives, take.cameras)[0]

    @cached_property
    def masks(self) -> Masks:
        return read_record(self.sources.masks, Masks, self.folder, self.frames.sizes)

    @property
    def keys(self) -> np.ndarray:
        return self.masks.frames[evenly(len(self.masks.frames), KEY_FRAMES)]

    @property
    def eyes(self) -> np.ndarray:
        return self.take.cameras.world_from_camera[:, :3, 3]

    def tracks(self) -> Tracks:
        return read_record(self.sources.tracks, Tracks, self.folder, self.frames.sizes)

    def prior(self) -> DepthPrior | None:
        prior = self.sources.prior
        return read_record(prior, DepthPrior, self.folder, self.frames.sizes) if prior else None

    def view(self, frame: int, size: tuple[int, int]) -> View:
        cameras = self.take.cameras
        return View(np.linalg.inv(cameras.world_from_camera[frame]), cameras.lens[frame], cameras.size).resized(size)

    def photo(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        """(height, width, 3) float32 from 0 to 1"""
        return glimpse(self.frames, frame, size, "RGB") * np.float32(1 / 255)

    def given_depth(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        """0 for unknown."""
        if self.sources.depth is None:
            return np.zeros(size[::-1], np.float32)
        depth = read_stored_depth(inside(self.folder, self.sources.depth / f"{frame:05}.png"))
        # Inverse depth is linear across a plane, so blending it is exact there. At an edge, one side is taken.
        nearness = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
        smooth, picked = (
            cv2.resize(nearness, size, interpolation=way) for way in (cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT)
        )
        nearness = np.where(np.abs(smooth - picked) < 0.01 * picked, smooth, picked)
        return np.divide(1, nearness, out=0 * nearness, where=nearness > 0)

    def vertices(self, frame: int) -> np.ndarray:
        """(v, 3) in the world, of the rig or of a soft subject's skin as it stood in that frame."""
        if isinstance(self.take, SoftTake):
            return self.take.span_at(frame).vertices(frame)
        return self.model.posed(self.poses[:, frame])

    def corners(self, frame: int) -> np.ndarray:
        """(triangles, 3, 3) float32, likewise."""
        mesh = self.take.span_at(frame) if isinstance(self.take, SoftTake) else self.model
        return self.vertices(frame).astype(np.float32)[mesh.triangles]

    def rig_depth(self, frame: int, view: View) -> np.ndarray:
        """Likewise, and 0 off it."""
        if isinstance(self.take, SoftTake):
            return rasterise(transform(view.camera_from_world, self.corners(frame)), view.lens, view.size).depth
        return self.model.rasterise(view.camera_from_world @ self.poses[:, frame], view.lens, view.size).depth

    def subject(self, frame: int, size: tuple[int, int]) -> np.ndarray | None:
        """None for a frame without a mask."""
        rows = np.flatnonzero(self.masks.frames == frame)
        return resize_mask(self.masks.subject[rows[0]], size) if len(rows) else None

    def hands(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        """In the nearest frame with a mask, and only near the object."""
        return resize_mask(self.masks.occluder[np.abs(self.masks.frames - frame).argmin()], size)

    def covered(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        """Where the rig or the object's mask lies."""
        subject, rig = self.subject(frame, size), self.rig_depth(frame, self.view(frame, size)) > 0
        return rig if subject is None else rig | subject
