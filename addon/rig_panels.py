"""The panels of the active rig: what was found, how far to trust it, and the corrections."""

import bpy

from ..backend.take.hints import SURE
from .corrections import KINDS
from .editing.joints import marked_bones
from .operators import is_viewing_footage
from .panel import draw_status
from .recipes import corrections
from .record import UNKNOWN, WHOLE, Record, Remark, active_rig, active_root, is_capture, is_rig
from .running import status
from .settings import as_path
from .widgets import ICON_WIDTH, Sidebar, draw_tuning, paragraph


class RigPanel(Sidebar):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_rig(active_root(context))

    def draw(self, context: bpy.types.Context) -> None:
        if rig := active_root(context):
            self.draw_rig(context, rig.kinerig)

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        raise NotImplementedError


class RootPanel(RigPanel):
    """For a capture as well."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return active_root(context) is not None


class ResultPanel(RigPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_result"
    bl_label = ""
    bl_order = 1

    def draw_header(self, context: bpy.types.Context) -> None:
        """The verdict stays in sight when the panel is shut."""
        if rig := active_rig(context):
            record = rig.kinerig
            self.layout.alert = record.is_doubtful()
            title = "Doubtful result" if record.is_doubtful() else "Result"
            icon = verdict_icon(record.is_sure(), record.is_doubtful())
            self.layout.label(text=f"{title}: {rig.name}", icon=icon, translate=False)

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        layout = self.layout
        if not record.joints:
            layout.label(text="No joint was found.")
        draw_findings(layout, context, record)


class CapturePanel(RigPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_capture"
    bl_label = "Capture"
    bl_order = 1

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_capture(active_root(context))

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        self.layout.label(text=record.id_data.name, icon="EMPTY_AXIS", translate=False)
        draw_lost(self.layout, record, "take")
        draw_findings(self.layout, context, record)


def draw_lost(layout: bpy.types.UILayout, record: Record, name: str) -> None:
    if not (path := as_path(getattr(record, name))) or not path.exists():
        paragraph(layout, f"The {name} has moved. Where is it now?", "ERROR")
        layout.prop(record, name, text="")


def draw_findings(layout: bpy.types.UILayout, context: bpy.types.Context, record: Record) -> None:
    for doubt in record.doubts_about(WHOLE):
        draw_doubt(layout.box(), doubt, "ERROR")
    bones = marked_bones(record.id_data) if record.joints else {}
    for index, joint in enumerate(record.joints):
        draw_joint(layout.box(), record, index, bones.get(index + 1, joint).name)
    column = layout.column(align=True)
    column.operator("kinerig.view_footage", icon="VIEW_CAMERA", depress=is_viewing_footage(context))
    column.operator("kinerig.open_preview", icon="PLAY")
    if record.notes:
        header, notes = layout.panel("kinerig_notes")
        header.label(text="Notes", icon="INFO")
        for note in () if notes is None else record.notes:
            paragraph(notes, note.text)


def verdict_icon(is_sure: bool, is_doubtful: bool) -> str:
    return "ERROR" if is_doubtful else "CHECKMARK" if is_sure else "QUESTION"


def draw_joint(layout: bpy.types.UILayout, record: Record, index: int, name: str) -> None:
    joint, doubts = record.joints[index], record.doubts_about(index)
    is_doubtful = bool(doubts) or 0 <= joint.confidence < SURE
    icon = verdict_icon(joint.confidence >= SURE and not record.doubts_about(WHOLE), is_doubtful)
    column = layout.column(align=True)
    column.label(text=f"{name}, travel {joint.travel}", icon=icon, translate=False)
    if joint.confidence == UNKNOWN:
        column.label(text="Confidence unknown", icon="BLANK1")
    else:
        text = f"Confidence {joint.confidence:.0%}{': doubtful' if is_doubtful else ''}"
        column.alert = is_doubtful
        column.label(text=text, icon="BLANK1", translate=False)
    for doubt in doubts:
        draw_doubt(layout, doubt, "BLANK1")


def draw_doubt(layout: bpy.types.UILayout, doubt: Remark, icon: str) -> None:
    paragraph(layout, doubt.text, icon)
    paragraph(layout, doubt.advice, "LIGHT")


class CorrectPanel(RigPanel, bpy.types.Panel):
    bl_idname = "KINERIG_PT_correct"
    bl_label = "Correct"
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}  # or it would push the panels under it off a laptop's screen

    def draw_rig(self, context: bpy.types.Context, record: Record) -> None:
        layout = self.layout
        if not record.recipe_json:
            paragraph(layout, "This take does not say what it was made from, so it cannot be corrected.")
            return
        if status.panel == "correct":
            draw_status(layout)
        for name in ("video", "take"):
            draw_lost(layout, record, name)
        for number, joint in enumerate(record.joints, 1):
            draw_joint_buttons(layout.column(align=True), number, joint.kind)
        row = layout.row(align=True)
        row.operator("kinerig.correct_mask")
        row.operator("kinerig.add_joint")
        draw_corrections(layout, record)
        header, settings = layout.panel("kinerig_rig_settings", default_closed=True)
        header.label(text="Frames and Settings")
        if settings is not None:
            settings.row().prop(record.tuning, "quality", expand=True)
            draw_tuning(settings, record.tuning, record.recipe())
            settings.operator("kinerig.apply_settings", icon="FILE_REFRESH")


def draw_corrections(layout: bpy.types.UILayout, record: Record) -> None:
    if listed := corrections(record.recipe().hints, len(record.joints)):
        layout.label(text="Corrections so far")
        made = layout.box().column(align=True)
        for index, correction in enumerate(listed):
            row = made.row()
            paragraph(row, correction.label, beside=ICON_WIDTH)
            row.operator("kinerig.remove_correction", text="", icon="X", emboss=False).index = index


def draw_joint_buttons(layout: bpy.types.UILayout, number: int, current: str) -> None:
    halves = layout.split(factor=0.25, align=True)
    halves.label(text=f"Joint {number}")
    kinds = halves.row(align=True)
    for kind in KINDS:
        button = kinds.operator("kinerig.set_joint_kind", text=kind.title(), depress=kind == current)
        button.joint, button.kind = number, kind
    row = layout.row(align=True)
    row.operator("kinerig.draw_hinge").joint = number
    flip = row.row(align=True)
    flip.enabled = current != "free"  # its tooltip says why
    flip.operator("kinerig.flip_joint").joint = number
    row.operator("kinerig.remove_joint", text="", icon="TRASH").joint = number
