"""Adding the add-on to Blender, and taking it out again."""

import bpy

from . import corrections, operators, panel, record, rig_panels, settings
from .history import HANDLERS
from .running import status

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
    )
)


def register() -> None:
    register_classes()
    bpy.types.Scene.kinerig = bpy.props.PointerProperty(type=settings.Inputs)
    bpy.types.Object.kinerig = bpy.props.PointerProperty(type=record.Record)
    for event, handler in HANDLERS:
        event.append(handler)


def unregister() -> None:
    status.end()
    for event, handler in HANDLERS:
        event.remove(handler)
    del bpy.types.Scene.kinerig, bpy.types.Object.kinerig
    unregister_classes()
