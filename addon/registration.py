"""Adding the add-on to Blender, and taking it out again."""

import bpy

from . import corrections, exporting, operators, panel, record, rig_panels, settings
from .editing import fields as edit_fields
from .editing import panel as edit_panel
from .history import HANDLERS
from .retarget import registration as retargeting
from .running import status
from .staging import panel as staging_panel
from .views import panel as render_panel
from .views import settings as render_settings

register_classes, unregister_classes = bpy.utils.register_classes_factory(
    (
        settings.Preferences,
        settings.Tuning,
        settings.Inputs,
        record.JointRow,
        record.Remark,
        record.Record,
        operators.SetUpBackend,
        operators.DrawBox,
        operators.ClearBox,
        operators.Reconstruct,
        operators.Cancel,
        operators.ImportTake,
        operators.OpenPreview,
        operators.ViewFootage,
        corrections.Place,
        corrections.CorrectMask,
        corrections.SetJointKind,
        corrections.DrawHinge,
        corrections.FlipJoint,
        corrections.RemoveJoint,
        corrections.AddJoint,
        corrections.ApplySettings,
        corrections.RemoveCorrection,
        panel.Panel,
        rig_panels.ResultPanel,
        rig_panels.CorrectPanel,
        rig_panels.CapturePanel,
        *staging_panel.CLASSES,
        *edit_panel.CLASSES,
        *render_panel.CLASSES,
        *exporting.CLASSES,
    )
)


def register() -> None:
    register_classes()
    bpy.types.Scene.kinerig = bpy.props.PointerProperty(type=settings.Inputs)
    bpy.types.Object.kinerig = bpy.props.PointerProperty(type=record.Record)
    edit_fields.register_fields()
    render_settings.add_properties()
    staging_panel.add_properties()
    retargeting.register()
    for event, handler in HANDLERS:
        event.append(handler)


def unregister() -> None:
    status.end()
    for event, handler in HANDLERS:
        event.remove(handler)
    del bpy.types.Scene.kinerig, bpy.types.Object.kinerig
    edit_fields.unregister_fields()
    render_settings.remove_properties()
    staging_panel.remove_properties()
    retargeting.unregister()
    unregister_classes()
