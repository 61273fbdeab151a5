"""The Kinerig tab of the 3D view's sidebar."""

import math
import textwrap

import bpy

from .jobs import Progress
from .operators import is_viewing_footage
from .running import status
from .settings import backend, own_environment

GIVEN = ("cameras", "masks", "depth")
LETTER_WIDTH = 6.2  # interface pixels: a little over the mean, so that no line is cut off
SIDE_PADDING = 60  # interface pixels that the tabs, margins and a box take from a sidebar's width


class Panel(bpy.types.Panel):
    bl_idname = "KINERIG_PT_main"
    bl_label = bl_category = "Kinerig"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"

    def draw(self, context: bpy.types.Context) -> None:
        layout, inputs = self.layout, context.scene.kinerig
        if backend() is None:
            draw_set_up(layout, context)
        else:
            draw_steps(layout, inputs)
        draw_status(layout, context)
        layout.separator()
        if inputs.take:
            column = layout.column(align=True)
            column.operator("kinerig.view_footage", icon="VIEW_CAMERA", depress=is_viewing_footage(context))
            column.operator("kinerig.open_preview", icon="PLAY")
        layout.operator("kinerig.import_take", icon="IMPORT")


def draw_set_up(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if own_environment().stamp.exists():
        paragraph(layout, context, "The backend needs updating to match the add-on.")
    else:
        paragraph(
            layout, context, "Kinerig's backend is a one-time download. It takes 2 GB of disk, or more with CUDA."
        )
    if not bpy.app.online_access:
        layout.prop(context.preferences.system, "use_online_access")
    main_button(layout, "kinerig.set_up_backend", "URL")


def draw_steps(layout: bpy.types.UILayout, inputs: bpy.types.PropertyGroup) -> None:
    steps = layout.column()
    steps.enabled = status.job is None
    steps.label(text="1. Pick a video")
    steps.prop(inputs, "video", text="")
    steps.label(text="2. Mark the object")
    box = steps.column(align=True)
    box.enabled = not inputs.masks
    box.operator("kinerig.draw_box", icon="SELECT_SET")
    if any(inputs.box):
        box.row(align=True).prop(inputs, "box", text="")
    steps.label(text="3. Build its rig")
    header, options = layout.panel("kinerig_options", default_closed=True)
    given = [name for name in GIVEN if getattr(inputs, name)]
    header.label(text=f"Options: {', '.join(given)}" if given else "Options")  # so that none is forgotten when shut
    if options is not None:
        options.enabled = status.job is None
        options.prop(inputs, "output", placeholder="Beside the video")
        for name in GIVEN:
            options.prop(inputs, name, placeholder="Not given")
    main_button(layout, "kinerig.reconstruct", "ARMATURE_DATA")


def main_button(layout: bpy.types.UILayout, operator: str, icon: str) -> None:
    row = layout.row()
    row.scale_y = 1.5
    row.operator(operator, icon=icon)


def draw_status(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if status.progress is not None:
        column = layout.column(align=True)
        column.progress(factor=status.progress.fraction, text=status.progress.stage)
        row = layout.row()
        row.label(text=time_left(status.progress))
        row.operator("kinerig.cancel", icon="X")
    elif status.message:
        box = layout.box()
        box.alert = status.failed
        paragraph(box, context, status.message)


def time_left(progress: Progress) -> str:
    seconds = progress.seconds_left
    if seconds is None:
        return f"{progress.fraction:.0%}"
    return f"{math.ceil(seconds)} s left" if seconds < 100 else f"{round(seconds / 60)} min left"


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str) -> None:
    """Blender's labels do not wrap."""
    width = context.region.width / context.preferences.system.ui_scale - SIDE_PADDING
    column = layout.column(align=True)
    column.scale_y = 0.8
    for line in textwrap.wrap(text, max(int(width / LETTER_WIDTH), 1)):
        column.label(text=line, translate=False)
