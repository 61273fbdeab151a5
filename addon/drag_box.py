"""Dragging a box round the object, on the first frame laid over the 3D view."""

import inspect
from dataclasses import dataclass

import blf
import bpy
import gpu
import numpy as np
from bpy.props import IntVectorProperty, StringProperty
from gpu_extras.batch import batch_for_shader
from gpu_extras.presets import draw_texture_2d

HINT = "Drag a box round the whole object. Esc or right-click cancels."
MARGIN = 16  # interface pixels round the picture
HINT_HEIGHT = 32  # interface pixels below the picture
SHORTEST_DRAG = 5  # screen pixels on each side: less is a slipped click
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

    def box(self, start: tuple[int, int], end: tuple[int, int]) -> list[int] | None:
        """Left, top, right and bottom of a drag in any direction, cut to the picture. None for a slip."""
        points = np.clip((np.array([start, end]) - self.corner) / self.zoom, 0, self.size)
        points[:, 1] = self.size[1] - points[:, 1]
        if np.ptp(points, axis=0).min() * self.zoom < SHORTEST_DRAG:
            return None
        return [*map(int, np.floor(points.min(0))), *map(int, np.ceil(points.max(0)))]

    def in_region(self, box: list[int]) -> tuple[float, ...]:
        """Left, bottom, right and top."""
        left, top, right, bottom = box
        return tuple(
            (self.corner + self.zoom * np.array([[left, self.size[1] - bottom], [right, self.size[1] - top]])).flat
        )


def place(size: np.ndarray, area: bpy.types.Area, view: bpy.types.Region) -> Placement:
    """Clear of the toolbar, sidebar and headers, which float over the view."""
    origin, scale = np.array([view.x, view.y]), bpy.context.preferences.system.ui_scale
    low, high = np.zeros(2), np.array([view.width, view.height], float)
    for other in area.regions:
        if other.type in ("TOOLS", "UI", "HEADER", "TOOL_HEADER") and min(other.width, other.height) > 1:
            axis = int(other.alignment in ("TOP", "BOTTOM"))
            start = (other.x, other.y)[axis] - origin[axis]
            if other.alignment in ("LEFT", "BOTTOM"):
                low[axis] = max(low[axis], start + (other.width, other.height)[axis])
            else:
                high[axis] = min(high[axis], start)
    return Placement.within(size, low + scale * np.array([MARGIN, HINT_HEIGHT]), high - scale * MARGIN)


def fill(colour: tuple[float, ...], left: float, bottom: float, right: float, top: float) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", colour)
    corners = [(left, bottom), (right, bottom), (left, top), (right, top)]
    batch_for_shader(shader, "TRI_STRIP", {"pos": corners}).draw(shader)


def fill_between(colour: tuple[float, ...], inner: tuple[float, ...], outer: tuple[float, ...]) -> None:
    fill(colour, outer[0], outer[1], outer[2], inner[1])
    fill(colour, outer[0], inner[3], *outer[2:])
    fill(colour, outer[0], inner[1], inner[0], inner[3])
    fill(colour, inner[2], inner[1], outer[2], inner[3])


class DragBox(bpy.types.Operator):
    bl_idname = "kinerig.drag_box"
    bl_label = "Draw Box"
    bl_description = "Set the box round the object"
    bl_options = {"UNDO", "INTERNAL"}

    picture: StringProperty(description="The first frame, as a file")
    box: IntVectorProperty(description="Left, top, right and bottom, in pixels of the first frame", size=4)

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.kinerig.box = self.box
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if context.area is None or context.area.type != "VIEW_3D":
            return {"CANCELLED"}
        self.area, self.mouse = context.area, (-1, -1)
        self.start: tuple[int, int] | None = None
        self.view = [region for region in self.area.regions if region.type == "WINDOW"][-1]
        self.image = bpy.data.images.load(self.picture)
        self.handler = bpy.types.SpaceView3D.draw_handler_add(self.paint, (), "WINDOW", "POST_PIXEL")
        self.had_gizmos, context.space_data.show_gizmo = context.space_data.show_gizmo, False
        context.window.cursor_modal_set("CROSSHAIR")
        context.window_manager.modal_handler_add(self)
        self.area.tag_redraw()
        return {"RUNNING_MODAL"}

    def placement(self) -> Placement:
        return place(np.array(self.image.size), self.area, self.view)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.mouse = (event.mouse_x - self.view.x, event.mouse_y - self.view.y)
        self.view.tag_redraw()
        if event.type in ("ESC", "RIGHTMOUSE") and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        if event.type == "LEFTMOUSE" and event.value == "PRESS":
            self.start = self.mouse
        elif self.start is not None:
            box = self.placement().box(self.start, self.mouse)
            self.box = box or (0, 0, 0, 0)
            if event.type == "LEFTMOUSE":
                self.start = None
                if box:
                    self.cancel(context)
                    return self.execute(context)
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self.handler, "WINDOW")
        bpy.data.images.remove(self.image)
        self.area.spaces.active.show_gizmo = self.had_gizmos
        context.window.cursor_modal_restore()
        self.area.tag_redraw()

    def paint(self) -> None:
        if bpy.context.region != self.view:
            return
        shown, scale = self.placement(), bpy.context.preferences.system.ui_scale
        fill(BACKDROP, 0, 0, self.view.width, self.view.height)
        draw_texture_2d(gpu.texture.from_image(self.image), shown.corner, *(shown.zoom * shown.size), **LINEAR)
        gpu.state.blend_set("ALPHA")
        x, y = self.mouse  # guides, since a box's corner lies away from the edges that it has to touch
        fill(GUIDE, x, 0, x + scale, self.view.height)
        fill(GUIDE, 0, y, self.view.width, y + scale)
        if any(self.box):
            edges = shown.in_region(self.box)
            fill_between(SHADE, edges, shown.in_region([0, 0, *shown.size]))
            fill_between(OUTLINE, edges, tuple(edges + 2 * scale * np.array([-1, -1, 1, 1])))
        gpu.state.blend_set("NONE")
        blf.size(0, 14 * scale)
        blf.color(0, 1, 1, 1, 1)
        middle = shown.corner[0] + shown.zoom * shown.size[0] / 2
        blf.position(0, middle - blf.dimensions(0, HINT)[0] / 2, shown.corner[1] - 0.7 * HINT_HEIGHT * scale, 0)
        blf.draw(0, HINT)
