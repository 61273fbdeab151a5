"""The Render panel."""

from typing import get_args

import bpy

from ...backend.take.shot import Pass
from ..panel import draw_status, main_button
from ..record import Record, chosen_root
from ..rig_panels import RootPanel
from ..running import status
from ..staging.cast import enabled_roots
from ..widgets import paragraph
from . import operators
from .exposures import camera_fault, picture_size
from .matching import is_far_off
from .settings import Freeze, RenderSettings


class RenderPanel(RootPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_render"
    bl_label = "Render"
    bl_order = 30
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        layout, scene = self.layout, context.scene
        draw_frame(layout, scene)
        draw_camera(layout, scene, record.id_data)
        if not status.is_running("render"):
            main_button(layout, "kinerig.render_view", "RENDER_STILL")
            row = layout.split(factor=0.62, align=True)
            row.operator("kinerig.render_animation", icon="RENDER_ANIMATION")
            row.operator("kinerig.preview_animation")
        if status.panel == "render":
            draw_status(layout)
        for title, draw in (("Content", draw_content), ("Output", draw_output)):
            header, body = layout.panel(f"kinerig_render_{title.lower()}", default_closed=draw is draw_output)
            header.label(text=title)
            if body is not None:
                body.use_property_split, body.use_property_decorate = True, False
                draw(body, scene.kinerig_render)


def draw_frame(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    (width, height), column = picture_size(scene), layout.column(align=True)
    column.label(text=f"{width} \N{MULTIPLICATION SIGN} {height}, frames {scene.frame_start} to {scene.frame_end}")
    column.operator("kinerig.match_footage")


def draw_camera(layout: bpy.types.UILayout, scene: bpy.types.Scene, rig: bpy.types.Object) -> None:
    row = layout.split(factor=0.68, align=True)
    row.prop(scene, "camera", text="")
    row.operator_menu_enum("kinerig.add_camera", "move", text="Add", icon="ADD")
    if fault := camera_fault(scene.camera):
        paragraph(layout, f"{fault}.", "ERROR")
        layout.operator("kinerig.use_filmed_camera")
        return
    if is_far_off(scene.camera, rig):
        box = layout.box()
        paragraph(box, "This camera is far from the filmed one, so most of its view would be invented.", "ERROR")
        box.operator("kinerig.use_filmed_camera")
    freeze, halves = scene.camera.data.kinerig_freeze, layout.split(factor=0.55)
    halves.prop(freeze, "is_on")
    frame = halves.row()
    frame.active = freeze.is_on
    frame.prop(freeze, "frame")


def draw_content(layout: bpy.types.UILayout, settings: RenderSettings) -> None:
    root, render, column = chosen_root(None), bpy.context.scene.render, layout.column(align=True)
    labels = root.kinerig.labels
    if len(enabled_roots()) > 1:
        column.prop(settings, "together")
    if "object" in labels:
        column.prop(settings, "clean_plate")
    if "hands" in labels:
        hands = column.row()
        hands.active = not settings.clean_plate
        hands.prop(root, "kinerig_without_hands", text="Hide Hands")
    column.prop(render, "use_motion_blur")
    if render.use_motion_blur:
        column.prop(render, "motion_blur_shutter")
    layout.prop(settings, "objects")
    layout.prop(settings, "inpainter")
    if settings.inpainter == "cognvs":
        layout.prop(settings, "model", placeholder="Downloaded")
    if "hands" in labels and settings.inpainter != "none":
        layout.prop(settings, "tune")


def draw_output(layout: bpy.types.UILayout, settings: RenderSettings) -> None:
    layout.prop(settings, "output", placeholder="By the take")
    layout.prop(settings, "overwrite")
    layout.prop(settings, "format")
    if settings.format != "exr":
        column = layout.column(align=True, heading="Passes")
        for name in get_args(Pass):
            column.prop(settings, name)


CLASSES = (
    RenderSettings,
    Freeze,
    operators.RenderView,
    operators.RenderAnimation,
    operators.Preview,
    operators.MatchFootage,
    operators.UseFilmedCamera,
    operators.AddCamera,
    RenderPanel,
)
