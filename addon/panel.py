"""The first panel of the Kinerig tab: from a video to a rig."""

import math

import bpy

from .jobs import Progress
from .record import active_root
from .running import MAIN, status
from .settings import Inputs, backend, own_environment
from .widgets import Sidebar, draw_tuning, paragraph

GIVEN = {"camera": "camera", "cameras": "cameras", "masks": "masks", "depth": "depth", "depth_model": "model"}
TUNED = {"use_frames": "frames", "use_focal": "focal", "use_length": "length"}
UNUSED = {"rig": (), "soft": ("use_length",), "none": ("depth", "depth_model", "use_length")}


class Panel(Sidebar, bpy.types.Panel):
    bl_idname = "KINERIG_PT_main"
    bl_label = "Kinerig"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        if backend() is None:
            draw_set_up(layout, context)
        else:
            draw_steps(layout, context.scene.kinerig)
        if status.panel == MAIN or active_root(context) is None:
            draw_status(layout)


def draw_set_up(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if own_environment().stamp.exists():
        paragraph(layout, "The backend needs updating to match the add-on.")
    else:
        paragraph(layout, "Kinerig's backend is a one-time download. It takes 2 GB of disk, or more with CUDA.")
    if not bpy.app.online_access:
        layout.prop(context.preferences.system, "use_online_access")
    if not status.is_running(MAIN):
        main_button(layout, "kinerig.set_up_backend", "URL")
        layout.operator("kinerig.import_take", icon="IMPORT")


def draw_steps(layout: bpy.types.UILayout, inputs: Inputs) -> None:
    steps = layout.column()
    steps.label(text="1. Pick a video")
    steps.prop(inputs, "video", text="")
    steps.column(align=True).prop(inputs, "subject", expand=True)
    is_rig = inputs.subject == "rig"
    draw_box_step(steps, inputs)
    steps.label(text="3. Build its rig" if is_rig else "3. Capture it")
    steps.row().prop(inputs, "model", expand=True)
    steps.row().prop(inputs.tuning, "quality", expand=True)
    header, options = layout.panel("kinerig_options", default_closed=True)
    given = [word for name, word in TUNED.items() if applies(inputs, name) and getattr(inputs.tuning, name)]
    given += [word for name, word in GIVEN.items() if applies(inputs, name) and getattr(inputs, name)]
    header.label(text=f"Options: {', '.join(given)}" if given else "Options")  # so that none is forgotten when shut
    if options is not None:
        draw_options(options, inputs)
    if not status.is_running(MAIN):
        row = main_button(layout, "kinerig.reconstruct", "ARMATURE_DATA" if is_rig else "POINTCLOUD_DATA")
        row.operator("kinerig.import_take", text="", icon="IMPORT")


def applies(inputs: Inputs, option: str) -> bool:
    return option not in UNUSED[inputs.subject]


def draw_box_step(steps: bpy.types.UILayout, inputs: Inputs) -> None:
    title = "2. Mark an object, if you like" if inputs.subject == "none" else "2. Mark the object, or use what moves"
    steps.label(text="2. Mark the object" if any(inputs.box) else title)
    box = steps.column(align=True)
    box.operator("kinerig.draw_box", icon="SELECT_SET")
    if any(inputs.box) and not inputs.masks:
        row = box.row(align=True)
        row.prop(inputs, "box", text="")
        row.operator("kinerig.clear_box", text="", icon="X")


def draw_options(layout: bpy.types.UILayout, inputs: Inputs) -> None:
    draw_tuning(layout, inputs.tuning, inputs.recipe(), applies(inputs, "use_length"))
    fields = layout.column()
    fields.use_property_split, fields.use_property_decorate = True, False
    fields.prop(inputs, "camera", icon="CAMERA_DATA", placeholder="No camera")
    for name in ("masks", "depth") if inputs.camera else ("cameras", "masks", "depth"):
        if applies(inputs, name):
            fields.prop(inputs, name, placeholder="Not given")
    if applies(inputs, "depth_model"):
        fields.prop(inputs, "depth_model", placeholder="Standard")
    fields.prop(inputs, "output", placeholder="By the video")


def main_button(layout: bpy.types.UILayout, operator: str, icon: str) -> bpy.types.UILayout:
    row = layout.row()
    row.scale_x = row.scale_y = 1.5
    row.operator(operator, icon=icon)
    return row


def draw_status(layout: bpy.types.UILayout) -> None:
    if status.listener is not None:
        return  # the picture's caption says what to do
    if (progress := status.progress) is not None:
        layout.progress(factor=progress.fraction, text=progress.stage)
        row = layout.row()
        row.label(text=time_left(progress))
        row.operator("kinerig.cancel", icon="X")
        for note in () if status.panel == "correct" else progress.notes:  # a rig shows its own
            paragraph(layout, note, "INFO")
    elif status.message:
        box = layout.box()
        box.alert = status.failed
        paragraph(box, status.message)


def time_left(progress: Progress) -> str:
    seconds = progress.seconds_left
    if seconds is None:
        return f"{progress.fraction:.0%}"
    return f"{math.ceil(seconds)} s left" if seconds < 100 else f"{round(seconds / 60)} min left"
