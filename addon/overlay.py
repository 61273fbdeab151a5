"""A picture laid over the 3D view, and flat drawing on top of it."""

import inspect
from dataclasses import dataclass

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from gpu_extras.presets import draw_texture_2d

Point = tuple[float, float]
Colour = tuple[float, float, float, float]

MARGIN = 16  # interface pixels round the picture
LINE_HEIGHT = 22  # interface pixels
CAPTION_LINES = 3  # kept free below the picture
SHORTEST_DRAG = 5  # screen pixels: less is a slipped click
BACKDROP, SHADE, OUTLINE, GUIDE = (0.05, 0.05, 0.05, 1), (0, 0, 0, 0.6), (1, 0.63, 0.16, 1), (1, 1, 1, 0.5)
# From 5.0 the caller must say that a picture's texture is linear.
LINEAR = dict.fromkeys(
    {"is_scene_linear_with_rec709_srgb_target"} & {*inspect.signature(draw_texture_2d).parameters}, True
)


@dataclass(frozen=True)
class Placement:
    """A picture (y down) shown in a region (y up)."""

    size: np.ndarray  # picture pixels
    corner: np.ndarray  # the picture's bottom left, in the region
    zoom: float

    @classmethod
    def within(cls, size: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Placement":
        zoom = float(np.min(np.maximum(high - low, 1) / size))
        return cls(size, (low + high - zoom * size) / 2, zoom)

    def in_picture(self, point: Point) -> Point:
        x, y = ((point - self.corner) / self.zoom).tolist()
        return x, float(self.size[1] - y)

    def in_region(self, point: Point) -> Point:
        x, y = (self.corner + self.zoom * np.array([point[0], self.size[1] - point[1]])).tolist()
        return x, y

    def holds(self, point: Point) -> bool:
        return 0 <= point[0] <= self.size[0] and 0 <= point[1] <= self.size[1]

    def box(self, start: Point, end: Point) -> list[int] | None:
        """Left, top, right and bottom between two corners in the picture's pixels, cut to it. None for a slip."""
        points = np.clip([start, end], 0, self.size)
        if np.ptp(points, axis=0).min() * self.zoom < SHORTEST_DRAG:
            return None
        return [*map(int, np.floor(points.min(0))), *map(int, np.ceil(points.max(0)))]

    def edges(self, box: list[int]) -> tuple[float, ...]:
        """Left, bottom, right and top, in the region."""
        left, top, right, bottom = box
        return *self.in_region((left, bottom)), *self.in_region((right, top))


def interface_scale() -> float:
    return bpy.context.preferences.system.ui_scale or 1  # 0 where Blender has no window


def place(size: np.ndarray, area: bpy.types.Area, view: bpy.types.Region) -> Placement:
    """Clear of the toolbar, sidebar and headers, which float over the view."""
    origin, scale = np.array([view.x, view.y]), interface_scale()
    low, high = np.zeros(2), np.array([view.width, view.height], float)
    for other in area.regions:
        if other.type in ("TOOLS", "UI", "HEADER", "TOOL_HEADER") and min(other.width, other.height) > 1:
            axis = int(other.alignment in ("TOP", "BOTTOM"))
            start = (other.x, other.y)[axis] - origin[axis]
            if other.alignment in ("LEFT", "BOTTOM"):
                low[axis] = max(low[axis], start + (other.width, other.height)[axis])
            else:
                high[axis] = min(high[axis], start)
    below = MARGIN + CAPTION_LINES * LINE_HEIGHT
    return Placement.within(size, low + scale * np.array([MARGIN, below]), high - scale * MARGIN)


def draw_picture(texture: gpu.types.GPUTexture, shown: Placement) -> None:
    draw_texture_2d(texture, shown.corner, *(shown.zoom * shown.size), **LINEAR)


def mask_texture(mask: np.ndarray) -> gpu.types.GPUTexture:
    """Shade outside a (height, width) mask, and a line round it."""
    padded = np.pad(mask, 1)
    grown = padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
    colours = np.array([SHADE, OUTLINE, (0, 0, 0, 0)], np.float32)[np.where(mask, 2, grown)[::-1]]
    return gpu.types.GPUTexture(mask.shape[::-1], data=gpu.types.Buffer("FLOAT", colours.size, colours.ravel()))


def stroke(colour: Colour, start: Point, end: Point, width: float) -> None:
    """`width` is in interface pixels."""
    along = np.subtract(end, start)
    side = np.array([-along[1], along[0]]) * width * interface_scale() / 2 / max(np.hypot(*along), 1)
    strip(colour, [start - side, start + side, end - side, end + side])


def fill(colour: Colour, left: float, bottom: float, right: float, top: float) -> None:
    strip(colour, [(left, bottom), (right, bottom), (left, top), (right, top)])


def strip(colour: Colour, corners: list) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", colour)
    batch_for_shader(shader, "TRI_STRIP", {"pos": np.array(corners, np.float32)}).draw(shader)


def fill_between(colour: Colour, inner: tuple[float, ...], outer: tuple[float, ...]) -> None:
    fill(colour, outer[0], outer[1], outer[2], inner[1])
    fill(colour, outer[0], inner[3], *outer[2:])
    fill(colour, outer[0], inner[1], inner[0], inner[3])
    fill(colour, inner[2], inner[1], outer[2], inner[3])


def caption(lines: list[str], shown: Placement) -> None:
    scale, middle = interface_scale(), shown.corner[0] + shown.zoom * shown.size[0] / 2
    for row, line in enumerate(lines, 1):
        blf.size(0, (14 if row == 1 else 12) * scale)
        blf.color(0, *(1 if row == 1 else 0.75,) * 3, 1)
        blf.position(0, middle - blf.dimensions(0, line)[0] / 2, shown.corner[1] - row * LINE_HEIGHT * scale, 0)
        blf.draw(0, line)
