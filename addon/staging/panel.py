"""The Edit Take panel, its buttons, and the fields that it shows."""

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty

from ...backend.take.edits import Label
from ..editing.riders import SET
from ..editing.stand_ins import stand_ins
from ..jobs import Job
from ..operators import BackendOperator, RootOperator, has_root
from ..panel import draw_status
from ..record import TOOLS, Record, active_root, is_capture
from ..rig_panels import RootPanel
from ..running import Outcome, refuse, status
from ..widgets import paragraph
from .adding import add_box, add_lattice, set_mesh_job
from .cast import labels_of, remove_label, removed_labels
from .timing import start_of, start_take
from .tools import tools

ICONS = {"crop": "SELECT_INTERSECT", "remove": "SELECT_SUBTRACT", "bend": "LATTICE_DATA"}
WITHOUT: dict[Label, str] = {
    "object": "Leave the filmed object and its shadow out of renders",
    "hands": "Leave hands and other moving things out of renders",
    "set": "Leave all that stood still out of renders. Of several takes, only one keeps its set unless you say so",
}


class ToolOperator(RootOperator):
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and (context.mode == "OBJECT" or refuse(cls, "This needs Object Mode"))


class AddBox(ToolOperator, bpy.types.Operator):
    bl_idname = "kinerig.add_box"
    bl_label = "Add Box"
    bl_description = "Add a box that cuts the take in the viewport, in renders and in exported splats"

    cut: EnumProperty(name="Cut", description="What the box does", items=TOOLS[1:3])

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return f"{cls.bl_description}. {next(how for key, _, how in TOOLS if key == properties.cut)}"

    def run(self, context: bpy.types.Context) -> None:
        add_box(None, self.cut)


class AddLattice(ToolOperator, bpy.types.Operator):
    bl_idname = "kinerig.add_lattice"
    bl_label = "Add Lattice"
    bl_description = "Add a lattice that bends the take, set and all. Move its points in Edit Mode"

    def run(self, context: bpy.types.Context) -> None:
        add_lattice()


class AddSetMesh(BackendOperator, bpy.types.Operator):
    bl_idname = "kinerig.add_set_mesh"
    bl_label = "Add Set Mesh"
    bl_description = "Build the set, if no render has yet, and add a rough mesh of it that shows only in the viewport"
    bl_options = {"UNDO"}
    panel = "staging"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not has_root(cls, context):
            return False
        return super().poll(context) if lacks_set(active_root(context)) else refuse(cls, "This take has its set's mesh")

    def work(self) -> Job[Outcome]:
        return Outcome(f"Added {(yield from set_mesh_job(None)).name}.")


def lacks_set(root: bpy.types.Object) -> bool:
    return (root.kinerig.is_soft or not is_capture(root)) and not stand_ins(root, SET)


class StagingPanel(RootPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_staging"
    bl_label = "Edit Take"
    bl_order = 25
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        layout, root = self.layout, record.id_data
        row = layout.row()
        row.label(text=root.name, translate=False)
        row.prop(root, "hide_render", text="", emboss=False)
        layout.prop(root, "kinerig_start")
        draw_labels(layout, root)
        draw_tools(layout, root)
        if lacks_set(root) and not status.is_running("staging"):
            layout.operator("kinerig.add_set_mesh", icon="MESH_GRID")
        if status.panel == "staging":
            draw_status(layout)


def draw_labels(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    if not (labels := labels_of(root)):
        return
    column = layout.column(align=True)
    column.label(text="Leave out of renders:")
    row = column.row(align=True)
    for label in (label for label in WITHOUT if label in labels):
        row.prop(root, f"kinerig_without_{label}", toggle=True)
    if "set" in set(removed_labels(root)) - root.kinerig.removed:
        paragraph(layout, "It stands in another take's set.", "INFO")


def draw_tools(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    column = layout.column(align=True)
    column.label(text="Add a box that will:")
    row = column.row(align=True)
    for cut, title, _ in TOOLS[1:3]:
        row.operator("kinerig.add_box", text=title, icon=ICONS[cut]).cut = cut
    layout.operator("kinerig.add_lattice", icon=ICONS["bend"])
    if listed := tools(root):
        column = layout.box().column(align=True)
        for tool in listed:
            row = column.row()
            row.label(text=tool.name, icon=ICONS[tool.kinerig.tool], translate=False)
            row.prop(tool, "hide_render", text="", emboss=False)


def _without(label: Label) -> object:
    return BoolProperty(
        name=label.title(),
        description=WITHOUT[label],
        options=set(),
        get=lambda root: label in removed_labels(root),
        set=lambda root, is_removed: remove_label(root, label, is_removed),
    )


def add_properties() -> None:
    bpy.types.Object.kinerig_start = IntProperty(
        name="Start Frame",
        description="The scene frame on which the take starts. Its keys and its footage move with it",
        options=set(),
        get=start_of,
        set=start_take,
    )
    for label in WITHOUT:
        setattr(bpy.types.Object, f"kinerig_without_{label}", _without(label))


def remove_properties() -> None:
    for name in ("start", *(f"without_{label}" for label in WITHOUT)):
        delattr(bpy.types.Object, f"kinerig_{name}")


CLASSES = (AddBox, AddLattice, AddSetMesh, StagingPanel)
