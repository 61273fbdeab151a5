"""What is saved: the add-on's preferences, and the panel's inputs in each scene."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)

from ..backend.errors import KinerigError
from ..backend.quality import DEFAULT, PRESETS
from ..backend.take.hints import Model, Recipe, Subject
from ..backend.take.store import HEADER
from ..backend.take.words import FOCAL_RANGE, LENGTH_RANGE
from .client import Backend
from .environment import Environment
from .recipes import first_frame, has_cameras, has_scale

EXTENSION = __name__.rsplit(".", 2)[0]
# From 4.5 a path field must declare that it understands "//".
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
QUALITIES = {
    "draft": "The quickest, for checking the joints. The shape is rough and the texture soft",
    "standard": "A close shape and a sharp texture",
    "best": "Refines several times as long",
}
SUBJECTS = [
    ("rig", "Moving Object", "A thing that opens, folds or slides. It becomes a rig"),
    ("soft", "Soft Subject", "A person, an animal or a toy that bends. It becomes an animated mesh, to film again"),
    ("none", "Still Scene", "Nothing moves but the camera. It becomes a scene to render from new cameras"),
]
MODELS = [
    ("gaussians", "Gaussians", "Splats hold what is rendered. They can be exported"),
    ("field", "Radiance Field", "A radiance field holds what is rendered: of a moving object, its set"),
]
TAKE_MARKS = {"rig": "", "soft": ".soft", "none": ".still", "gaussians": "", "field": ".field"}
OF_ONE_VIDEO = ("box", "box_frame", "cameras", "camera", "masks", "depth")
ANY_FRAME = -1  # in place of the frame that a box was drawn on, when it was typed


def as_path(text: str) -> Path | None:
    return Path(bpy.path.abspath(text)).expanduser().absolute() if text else None


def default_take(footage: Path, subject: Subject, model: Model) -> Path:
    """One clip may have a take of each kind side by side."""
    return Path(f"{footage}{TAKE_MARKS[subject]}{TAKE_MARKS[model]}.take")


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
    """What was said of the old video is wrong for a new one, and the old take must not be replaced by it."""
    video = str(as_path(inputs.video))
    if video == inputs.last_video:
        return
    if inputs.last_video:
        for name in OF_ONE_VIDEO:
            inputs.property_unset(name)
        inputs.tuning.use_frames = inputs.tuning.use_focal = inputs.tuning.use_length = False
    inputs.last_video = video
    folder = as_path(inputs.output)
    if folder and (folder / HEADER).exists():
        inputs.output = ""


def path_field(name: str, description: str, subtype: str, **more: object) -> object:
    return StringProperty(name=name, description=description, subtype=subtype, options=PATH_OPTIONS, **more)


def forget_box_frame(inputs: "Inputs", context: bpy.types.Context) -> None:
    inputs.box_frame = ANY_FRAME


def switch(name: str, description: str) -> object:
    return BoolProperty(name=name, description=description, options=set())


class Tuning(bpy.types.PropertyGroup):
    """The settings that a reconstruction starts with, and that a finished rig can have changed."""

    quality: EnumProperty(
        name="Quality",
        description="How long the shape and the texture are refined",
        items=[(name, name.title(), QUALITIES[name]) for name in PRESETS],
        default=DEFAULT,
        options=set(),
    )
    use_frames: switch("Frame Range", "Use only a stretch of the video")
    first: IntProperty(name="First", description="The video's first frame to use, counted from 0", min=0, options=set())
    last: IntProperty(name="Last", description="The video's last frame to use, counted from 0", min=0, options=set())
    use_focal: switch("Focal Length", "Give the focal length. Otherwise it is read from the file, or estimated")
    focal: FloatProperty(
        name="Focal Length",
        description="The 35 mm equivalent: about 26 for a phone's main camera",
        default=26,
        min=FOCAL_RANGE[0],
        max=FOCAL_RANGE[1],
        unit="CAMERA",
        options=set(),
    )
    use_length: switch("Real Length", "Give the object's real size, which footage alone does not show")
    length: FloatProperty(
        name="Real Length",
        description="The object's longest side, as it stands in the first frame",
        default=0.3,
        min=LENGTH_RANGE[0],
        max=LENGTH_RANGE[1],
        unit="LENGTH",
        options=set(),
    )

    def show(self, recipe: Recipe) -> None:
        hints, self.quality = recipe.hints, recipe.quality or DEFAULT
        self.use_frames, self.use_focal, self.use_length = map(bool, (hints.frames, hints.focal, hints.length))
        self.focal, self.length = hints.focal or self.focal, hints.length or self.length

    def applied_to(self, recipe: Recipe) -> Recipe:
        """What the recipe's cameras or depth already fix is left out, as it is from the panel."""
        hints = replace(
            recipe.hints,
            frames=(self.first, self.last) if self.use_frames else None,
            focal=as_typed(self.focal) if self.use_focal and not has_cameras(recipe) else None,
            length=as_typed(self.length) if self.use_length and not has_scale(recipe) else None,
        )
        return replace(recipe, quality=self.quality, hints=hints)


def as_typed(number: float) -> float:
    """Blender keeps 0.3 as 0.30000001."""
    return float(f"{number:.6g}")


class Inputs(bpy.types.PropertyGroup):
    video: path_field(
        "Video",
        "A video, a folder of its frames or of photos, or a transforms.json",
        "FILE_PATH",
        update=forget_last_video,
    )
    subject: EnumProperty(name="Subject", description="What was filmed", items=SUBJECTS, options=set())
    model: EnumProperty(name="Model", description="What holds the filmed scene", items=MODELS, options=set())
    box: IntVectorProperty(
        name="Box",
        description="Left, top, right and bottom of the object, in pixels of the first frame",
        size=4,
        min=0,
        options=set(),
        update=forget_box_frame,
    )
    box_frame: IntProperty(description="The frame that the box was drawn on", default=ANY_FRAME)
    tuning: PointerProperty(type=Tuning, description="Quality, frames, focal length and size")
    camera: PointerProperty(
        type=bpy.types.Object,
        name="Tracked Camera",
        description="A scene camera that already follows this video. The rig is then built in that camera's world",
        poll=lambda _, candidate: candidate.type == "CAMERA",
    )
    output: path_field(
        "Save To",
        "A new or empty folder for the result. Leave empty for a folder beside the video, named after it",
        "DIR_PATH",
    )
    cameras: path_field("Camera File", "Known cameras: a transforms.json, or the folder of a COLMAP model", "FILE_PATH")
    masks: path_field("Masks", "A folder with a mask of the object for each frame, used instead of a box", "DIR_PATH")
    depth: path_field("Depth", "A folder with a 16-bit depth map in millimetres for each frame", "DIR_PATH")
    depth_model: path_field(
        "Depth Model", "A folder with a Depth Anything model. Leave empty for the one that is downloaded", "DIR_PATH"
    )
    last_video: StringProperty(description="The video that the other inputs were given for")

    def footage(self) -> Path:
        footage = as_path(self.video)
        if footage is None:
            raise KinerigError("Pick a video first.")
        return footage

    def recipe(self) -> Recipe:
        """A tracked camera stands in by its name, until its file has been written."""
        paths = (as_path(text) for text in (self.video, self.cameras, self.masks, self.depth, self.depth_model))
        footage, cameras, masks, depth, depth_model = (None if path is None else str(path) for path in paths)
        box = tuple(self.box) if any(self.box) and not masks else None
        cameras = self.camera.name if self.camera else cameras
        recipe = self.tuning.applied_to(
            Recipe(footage or "", box, cameras, masks, depth, depth_model, model=self.model)
        )
        if self.subject == "rig":
            return recipe
        recipe = replace(recipe, hints=replace(recipe.hints, length=None))
        return recipe if self.subject == "soft" else replace(recipe, depth=None, depth_model=None)

    def check_box(self) -> None:
        start = first_frame((recipe := self.recipe()).hints)
        if recipe.box and self.box_frame not in (ANY_FRAME, start):
            raise KinerigError(
                f"The box was drawn on frame {self.box_frame}: draw it again, now that {start} is first."
            )

    def take_folder(self) -> Path:
        return as_path(self.output) or default_take(self.footage(), self.subject, self.model)
