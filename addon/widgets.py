"""What the panels share."""

import textwrap

import blf
import bpy

from ..backend.take.hints import Recipe
from .overlay import interface_scale
from .recipes import has_cameras
from .settings import Tuning

SIDE_PADDING = 62  # interface pixels that the tabs, margins and a box take from a sidebar's width
ICON_WIDTH = 24  # interface pixels
NARROW_LETTER = 4.5  # interface pixels: no sentence's letters are narrower than this on average


class Sidebar:
    bl_category = "Kinerig"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"


def paragraph(layout: bpy.types.UILayout, text: str, icon: str = "NONE", beside: float = 0) -> None:
    """Blender's labels do not wrap. `beside` is the interface pixels that other things take from the line."""
    context, scale = bpy.context, interface_scale()
    width = context.region.width - scale * (SIDE_PADDING + beside + ICON_WIDTH * (icon != "NONE"))
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    for letters in range(max(int(width / scale / NARROW_LETTER), 1), 0, -1):
        lines = textwrap.wrap(text, letters)
        if all(blf.dimensions(0, line)[0] <= width for line in lines):
            break
    column = layout.column(align=True)
    column.scale_y = 0.8 if len(lines) > 1 else 1
    for row, line in enumerate(lines):
        column.label(text=line, icon="BLANK1" if row and icon != "NONE" else icon, translate=False)


def draw_tuning(layout: bpy.types.UILayout, tuning: Tuning, recipe: Recipe) -> None:
    """Leaves out what the recipe's cameras or depth already fix."""
    optional(layout, tuning, "use_frames", "first", "last")
    if not has_cameras(recipe):
        optional(layout, tuning, "use_focal", "focal")
    if not has_cameras(recipe) and not recipe.depth:
        optional(layout, tuning, "use_length", "length")


def optional(layout: bpy.types.UILayout, tuning: Tuning, switch: str, *fields: str) -> None:
    halves = layout.split(factor=0.55)
    halves.prop(tuning, switch)
    row = halves.row(align=True)
    row.active = getattr(tuning, switch)
    for field in fields:
        row.prop(tuning, field, text="")
