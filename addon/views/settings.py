"""What is saved: the Render panel's settings in each scene, and frozen time on each camera."""

from pathlib import Path
from typing import get_args

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, PointerProperty

from ...backend.take.shot import Delivery, Pass
from ..settings import as_path, path_field, switch

FORMATS = [
    ("png", "PNG", "A picture for each frame, in the footage's colours"),
    ("video", "Video", "An H.264 video. Render View writes a PNG"),
    ("exr", "EXR", "A multilayer EXR for each frame: linear colour, depth, both mattes and flow"),
]
INPAINTERS = [
    ("embedded", "Embedded", "Kinerig's own small model, which runs on a laptop"),
    ("cognvs", "CogNVS", "The published model. It is a large download, and needs a large GPU"),
    ("none", "None", "Quick: what no frame saw gets only a rough guess"),
]
OBJECTS = [
    ("none", "None", "Only what was filmed"),
    ("rig", "On the Rig", "Also your own objects that are parented or bound to a take, drawn by the scene's engine"),
    ("all", "All", "Also every object of the view layer, drawn by the scene's engine and placed by depth"),
]


class RenderSettings(bpy.types.PropertyGroup):
    output: path_field("Save To", "The folder for renders. Leave empty for one beside the take", "DIR_PATH")
    format: EnumProperty(name="Format", description="The kind of file", items=FORMATS, options=set())
    overwrite: switch("Overwrite", "Let an animation replace files that a different render, or anything else, left")
    depth: switch("Depth", "Also write the distance along the camera's axis, as 16-bit PNG in thousandths of a unit")
    matte: switch("Object Matte", "Also write a matte that is white on the filmed object")
    invented: switch("Invented Pixels", "Also write a matte that is white where no frame saw the scene")
    flow: switch("Scene Flow", "Also write how each pixel moves until the next frame, as EXR")
    together: BoolProperty(
        name="Other Takes",
        description="Render every take that is enabled in renders, rather than the active one alone",
        default=True,
        options=set(),
    )
    clean_plate: switch("Clean Plate", "Leave out every filmed object, its shadow and hands, and name the files apart")
    objects: EnumProperty(
        name="My Objects",
        description="Which of your objects to composite in",
        items=OBJECTS,
        default="rig",
        options=set(),
    )
    inpainter: EnumProperty(
        name="Inpainter", description="What fills in what no frame saw", items=INPAINTERS, options=set()
    )
    tune: BoolProperty(
        name="Fine-Tune",
        description="Train the inpainter on this clip first, once per take",
        default=True,
        options=set(),
    )
    model: path_field("Model", "A folder with the CogNVS checkpoint. Leave empty to download it", "DIR_PATH")

    def delivery(self) -> Delivery:
        return Delivery(
            format=self.format,
            passes=tuple(name for name in get_args(Pass) if getattr(self, name)),
            inpainter=None if self.inpainter == "none" else self.inpainter,
            tune=self.tune,
            model=as_path(self.model) if self.inpainter == "cognvs" else None,
            subject=not self.clean_plate,
            overwrite=self.overwrite,
        )

    def folder(self, take: Path) -> Path:
        return as_path(self.output) or take.with_name(f"{take.name.removesuffix('.take')}.renders")


def freeze_now(freeze: "Freeze", context: bpy.types.Context) -> None:
    if not freeze.is_property_set("frame"):
        freeze.frame = context.scene.frame_current


class Freeze(bpy.types.PropertyGroup):
    """On a camera's data, so that markers can cut between frozen and running time."""

    is_on: BoolProperty(
        name="Frozen Time",
        description="Hold the footage and the pose at one frame while this camera moves",
        options=set(),
        update=freeze_now,
    )
    frame: IntProperty(name="Frame", description="The scene frame that is held", options=set())


def add_properties() -> None:
    bpy.types.Scene.kinerig_render = PointerProperty(type=RenderSettings)
    bpy.types.Camera.kinerig_freeze = PointerProperty(type=Freeze)


def remove_properties() -> None:
    del bpy.types.Scene.kinerig_render, bpy.types.Camera.kinerig_freeze
