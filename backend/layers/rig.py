"""The rig as a layer: its textured meshes, in any pose."""

import cv2
import numpy as np

from ..fit.posed_frame import PosedFrame
from ..fit.texels import Texels
from ..footage.glimpse import grow
from ..footage.images import open_image
from ..raster.draw import Model
from ..take.asset import Mesh
from ..take.edits import UNEDITED, Edits
from ..take.types import Take
from .editing import edited_triangles
from .filmed import Filmed
from .layer import Subject
from .meshes import draw_mesh
from .view import View

SEEN_SIDE = 256  # texels
SAME_PLACE = 1e-4  # of the object's radius: Blender keeps vertices in single precision


class Rig:
    def __init__(
        self, filmed: Filmed, seen: np.ndarray, meshes: tuple[Mesh, ...] | None = None, edits: Edits = UNEDITED
    ) -> None:
        assert isinstance(filmed.take, Take), "a soft subject has a layer of its own"
        self.model, self.edits, self.is_filmed = filmed.model, edits, np.ones(len(filmed.model.triangles), bool)
        self.texture, self.seen = np.array(open_image(filmed.take.texture).convert("RGB")), cv2.merge([seen] * 3)
        if meshes is not None:
            self._reshape(filmed, [mesh for mesh in meshes if mesh.primitive is not None])

    def _reshape(self, filmed: Filmed, meshes: list[Mesh]) -> None:
        original, counts = self.model, [len(mesh.triangles) for mesh in meshes]
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])

        def is_filmed(mesh: Mesh) -> bool:
            own = original.triangle_primitive == mesh.primitive
            before = original.vertices[np.unique(original.triangles[own])]
            return (
                before.shape == mesh.vertices.shape
                and np.abs(before - mesh.vertices).max() < SAME_PLACE * filmed.radius
            )

        parts = np.array([mesh.part for mesh in meshes], int)
        vertices = np.concatenate([original.vertices[:0], *(mesh.vertices for mesh in meshes)])
        self.model = Model(
            vertices,
            np.zeros_like(vertices),
            np.repeat(parts, np.diff(starts)),
            np.concatenate(
                [original.triangles[:0], *(m.triangles + at for m, at in zip(meshes, starts, strict=False))]
            ),
            np.concatenate([original.uv[:0], *(mesh.uv for mesh in meshes)]),
            np.repeat(np.array([mesh.primitive for mesh in meshes], int), counts),
            np.repeat(parts, counts),
        )
        self.is_filmed = np.repeat(np.array([is_filmed(mesh) for mesh in meshes], bool), counts)

    def corners(self, frame: int, poses: np.ndarray) -> np.ndarray:
        """(triangles, 3, 3) float32 in the world."""
        return edited_triangles(self.model.posed(poses).astype(np.float32)[self.model.triangles], self.edits)[0]

    def draw(self, view: View, frame: int, poses: np.ndarray, samples: int) -> Subject | None:
        """None if it is out of view."""
        if not (drawn := draw_mesh(self.model, poses, self.texture, self.seen, view, samples, self.edits)):
            return None
        parts = np.append(self.model.triangle_part, -1).astype(np.int16).take(drawn.face)
        is_filmed = None if self.is_filmed.all() else np.append(self.is_filmed, False).take(drawn.face)
        return Subject(drawn.layer, parts, is_filmed)


def seen_texels(filmed: Filmed) -> np.ndarray:
    if not isinstance(filmed.take, Take):
        return np.zeros((0, 0), np.uint8)
    texels, masks = Texels.of(filmed.model, SEEN_SIDE), filmed.masks
    seen = np.zeros(len(texels.index), bool)
    for frame in filmed.keys:
        row, view = np.searchsorted(masks.frames, frame), filmed.view(frame, filmed.frames.size)
        if (clear := masks.subject[row] & ~masks.occluder[row]).any():
            poses = view.camera_from_world @ filmed.poses[:, frame]
            seen |= PosedFrame.of(filmed.model, poses, view.lens, filmed.frames.rgb(frame), clear).look(texels)[2] > 0
    # Texels near an outline are not trusted for their colour, yet they were seen.
    return grow(seen[texels.nearest()].reshape(SEEN_SIDE, SEEN_SIDE), 1).astype(np.uint8) * np.uint8(255)
