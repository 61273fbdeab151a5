"""Adding the add-on to Blender, and taking it out again."""

import bpy

from . import drag_box, operators, panel, settings
from .running import status

register_classes, unregister_classes = bpy.utils.register_classes_factory(
    (
        settings.Preferences,
        settings.Inputs,
        drag_box.DragBox,
        operators.SetUpBackend,
        operators.DrawBox,
        operators.Reconstruct,
        operators.Cancel,
        operators.ImportTake,
        operators.OpenPreview,
        operators.ViewFootage,
        panel.Panel,
    )
)


def register() -> None:
    register_classes()
    bpy.types.Scene.kinerig = bpy.props.PointerProperty(type=settings.Inputs)


def unregister() -> None:
    status.end()
    del bpy.types.Scene.kinerig
    unregister_classes()
