"""What is saved: the add-on's preferences, and the panel's inputs in each scene."""

from functools import cache
from pathlib import Path

import bpy
from bpy.props import IntVectorProperty, StringProperty

from ..backend.errors import KinerigError
from ..backend.take.store import HEADER
from .client import Backend
from .environment import Environment

EXTENSION = __name__.rsplit(".", 2)[0]
# From 4.5 a path field must declare that it understands "//".
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def as_path(text: str) -> Path | None:
    return Path(bpy.path.abspath(text)).expanduser().absolute() if text else None


class Preferences(bpy.types.AddonPreferences):
    bl_idname = EXTENSION

    python: StringProperty(
        name="Backend Python",
        description="A Python that already has Kinerig installed. Leave empty for the one that Set Up Backend makes",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "python")
        self.layout.label(text="Kinerig is a tab in the 3D view's sidebar (press N).")


@cache
def own_environment() -> Environment:
    return Environment(Path(bpy.utils.extension_path_user(EXTENSION)) / "env")  # short, for Windows' limit on paths


def backend() -> Backend | None:
    """None until it is set up."""
    python = as_path(bpy.context.preferences.addons[EXTENSION].preferences.python)
    if python is None and not own_environment().is_ready():
        return None
    return Backend(python or own_environment().python, bpy.app.online_access)


def forget_last_video(inputs: "Inputs", context: bpy.types.Context) -> None:
    """The old box means nothing on a new video, and the old take must not be replaced by it."""
    inputs.property_unset("box")
    folder = as_path(inputs.output)
    if folder and (folder / HEADER).exists():
        inputs.output = ""


def path_field(name: str, description: str, subtype: str, **more: object) -> object:
    return StringProperty(name=name, description=description, subtype=subtype, options=PATH_OPTIONS, **more)


class Inputs(bpy.types.PropertyGroup):
    video: path_field(
        "Video",
        "A video of the object moving, a folder of its frames, or a transforms.json",
        "FILE_PATH",
        update=forget_last_video,
    )
    box: IntVectorProperty(
        name="Box",
        description="Left, top, right and bottom of the object, in pixels of the first frame",
        size=4,
        min=0,
        options=set(),
    )
    output: path_field(
        "Save To",
        "A new or empty folder for the result. Leave empty for a folder beside the video, named after it",
        "DIR_PATH",
    )
    cameras: path_field("Cameras", "Known cameras: a transforms.json, or the folder of a COLMAP model", "FILE_PATH")
    masks: path_field("Masks", "A folder with a mask of the object for each frame, used instead of a box", "DIR_PATH")
    depth: path_field("Depth", "A folder with a 16-bit depth map in millimetres for each frame", "DIR_PATH")
    take: StringProperty(description="The take that was last added to this scene", options={"HIDDEN"})

    def footage(self) -> Path:
        footage = as_path(self.video)
        if footage is None:
            raise KinerigError("Pick a video first.")
        return footage

    def take_folder(self) -> Path:
        return as_path(self.output) or Path(f"{self.footage()}.take")
