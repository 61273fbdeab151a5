"""Drawing a rigged, textured surface from a camera."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..compiling import compiled
from ..geometry import rigid
from ..geometry.quads import triangles_of
from ..take.types import Primitives, Surface
from .triangles import Fragments, rasterise


@dataclass(frozen=True)
class Model:
    """A surface cut into triangles, each vertex and triangle knowing the part that carries it."""

    vertices: np.ndarray  # (v, 3) in the rest frame
    normals: np.ndarray  # (v, 3) unit length, in the rest frame
    vertex_part: np.ndarray  # (v,)
    triangles: np.ndarray  # (t, 3); quad k is triangles 2k and 2k + 1
    uv: np.ndarray  # (t, 3, 2)
    triangle_primitive: np.ndarray  # (t,)
    triangle_part: np.ndarray  # (t,)

    @classmethod
    def of(cls, primitives: Primitives, surface: Surface) -> "Model":
        triangles = triangles_of(surface.quads)
        triangle_primitive = np.repeat(surface.quad_primitive, 2)
        triangle_part = primitives.part[triangle_primitive]
        vertex_part = np.zeros(len(surface.vertices), dtype=int)
        vertex_part[triangles] = triangle_part[:, None]
        # Weighting by area keeps a flat face flat right up to its supporting loops.
        a, b, c, d = surface.vertices[surface.quads.T]
        normals = np.zeros(surface.vertices.shape)
        np.add.at(normals, surface.quads, np.cross(c - a, d - b)[:, None])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        uv = triangles_of(surface.uv)
        return cls(surface.vertices, normals, vertex_part, triangles, uv, triangle_primitive, triangle_part)

    def posed(self, poses: np.ndarray) -> np.ndarray:
        """(v, 3) the vertices under (parts, 4, 4) poses."""
        return rigid.transform(poses[self.vertex_part], self.vertices)

    def rasterise(self, camera_from_rest: np.ndarray, lens: np.ndarray, size: tuple[int, int]) -> Fragments:
        """`camera_from_rest` is (parts, 4, 4)."""
        return rasterise(self.posed(camera_from_rest)[self.triangles], lens, size)

    def draw(
        self,
        canvas: np.ndarray,
        texture: np.ndarray,
        camera_from_rest: np.ndarray,
        lens: np.ndarray,
        light: np.ndarray | None = None,
    ) -> Fragments:
        """Paint over an RGB uint8 canvas. `light` points at a lamp in the camera's frame; its length is the
        share of the brightness that depends on facing it."""
        fragments = self.rasterise(camera_from_rest, lens, (canvas.shape[1], canvas.shape[0]))
        brightness = np.ones(len(self.vertices))
        if light is not None:
            facing = np.einsum("vi,vi->v", (light @ camera_from_rest[:, :3, :3])[self.vertex_part], self.normals)
            brightness += (facing - np.linalg.norm(light)) / 2
        self.paint(canvas, texture, fragments, brightness)
        return fragments

    def paint(
        self, canvas: np.ndarray, texture: np.ndarray, fragments: Fragments, brightness: np.ndarray | None = None
    ) -> None:
        brightness = np.ones(len(self.vertices)) if brightness is None else brightness
        height, width = texture.shape[:2]
        texels = self.uv * (width, -height) + (-0.5, height - 0.5)
        corners = np.dstack([texels, brightness[self.triangles]]).astype(np.float32)
        # A read-only or strided texture would compile the kernel a second time.
        texture = np.require(texture, requirements=("C", "W"))
        _paint(fragments.face, fragments.barycentrics, corners, texture, canvas)


@partial(compiled, fastmath=True)
def _paint(face: np.ndarray, weights: np.ndarray, corners: np.ndarray, texture: np.ndarray, canvas: np.ndarray) -> None:
    """Bilinear texturing; `corners` holds the texel column, texel row and brightness of each triangle's corners."""
    last_row, last_column = texture.shape[0] - 1, texture.shape[1] - 1
    for row in range(face.shape[0]):
        for column in range(face.shape[1]):
            index = face[row, column]
            if index < 0:
                continue
            x = y = brightness = 0.0
            for k in range(3):
                x += weights[row, column, k] * corners[index, k, 0]
                y += weights[row, column, k] * corners[index, k, 1]
                brightness += weights[row, column, k] * corners[index, k, 2]
            left, top = min(max(int(x), 0), last_column), min(max(int(y), 0), last_row)
            right, bottom = min(left + 1, last_column), min(top + 1, last_row)
            across, down = max(x - left, 0.0), max(y - top, 0.0)
            for channel in range(3):
                upper = texture[top, left, channel] * (1 - across) + texture[top, right, channel] * across
                lower = texture[bottom, left, channel] * (1 - across) + texture[bottom, right, channel] * across
                canvas[row, column, channel] = int((upper + (lower - upper) * down) * brightness + 0.5)
