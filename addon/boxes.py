"""Boxes that cut a capture's Gaussians, and the panel that lists them."""

import bpy
import numpy as np
from bpy.props import EnumProperty
from mathutils import Matrix

from ..backend.errors import KinerigError
from ..backend.take.edits import Box
from .armature import select_only
from .record import CUTS, active_root, is_capture
from .rig_panels import draw_findings
from .running import refuse
from .settings import as_path
from .widgets import Sidebar, paragraph

FIRST_SIZE = 0.5  # a new box's half side, in sizes of the capture's empty


def box_objects(root: bpy.types.Object) -> list[bpy.types.Object]:
    return [each for each in root.children if each.type == "EMPTY" and each.kinerig.cut != "none"]


def read_boxes(root: bpy.types.Object) -> tuple[Box, ...]:
    """As they stand now. One that is disabled in renders is left out."""
    bpy.context.view_layer.update()
    boxes = []
    for each in (each for each in box_objects(root) if not each.hide_render):
        world_from_cube = np.array(each.matrix_world @ Matrix.Scale(each.empty_display_size, 4), float)
        if not np.linalg.det(world_from_cube):
            raise KinerigError(f"The box {each.name} has a size of zero.")
        boxes.append(Box(np.linalg.solve(world_from_cube, np.array(root.matrix_world)), each.kinerig.cut == "crop"))
    return tuple(boxes)


def add_box(root: bpy.types.Object, cut: str) -> bpy.types.Object:
    """At the 3D cursor, and selected."""
    box = bpy.data.objects.new(f"{cut.title()} box", None)
    box.parent, box.empty_display_type, box.show_in_front, box.kinerig.cut = root, "CUBE", True, cut
    box.location = root.matrix_world.inverted_safe() @ bpy.context.scene.cursor.location
    box.scale = (FIRST_SIZE * root.empty_display_size,) * 3
    root.users_collection[0].objects.link(box)
    select_only(box)
    return box


class AddBox(bpy.types.Operator):
    bl_idname = "kinerig.add_box"
    bl_label = "Add Box"
    bl_description = "Add a box at the 3D cursor that cuts the capture in renders and exported splats"
    bl_options = {"REGISTER", "UNDO"}

    cut: EnumProperty(name="Cut", description="What the box does", items=CUTS[1:])

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if context.mode != "OBJECT":
            return refuse(cls, "This needs Object Mode")
        root = active_root(context)
        return (root is not None and is_capture(root) and not root.kinerig.is_soft) or refuse(
            cls, "Select a static capture"
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        add_box(active_root(context), self.cut)
        return {"FINISHED"}


class CapturePanel(Sidebar, bpy.types.Panel):
    bl_idname = "KINERIG_PT_capture"
    bl_label = "Capture"
    bl_order = 1

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_capture(active_root(context))

    def draw(self, context: bpy.types.Context) -> None:
        layout, root = self.layout, active_root(context)
        if root is None:
            return
        layout.label(text=root.name, icon="EMPTY_AXIS", translate=False)
        if not (take := as_path(root.kinerig.take)) or not take.exists():
            paragraph(layout, "The take has moved. Where is it now?", "ERROR")
            layout.prop(root.kinerig, "take", text="")
        draw_findings(layout, context, root.kinerig)
        if root.kinerig.is_soft:
            return
        row = layout.row(align=True)
        for cut, title, _ in CUTS[1:]:
            row.operator("kinerig.add_box", text=f"{title} Box", icon="MESH_CUBE").cut = cut
        for box in box_objects(root):
            row = layout.row()
            row.label(text=box.name, translate=False)
            row.prop(box, "hide_render", text="", emboss=False)


CLASSES = (AddBox, CapturePanel)
