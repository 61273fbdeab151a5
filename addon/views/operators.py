"""The Render panel's buttons."""

import math

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty

from ...backend.take.shot import Rendered
from ..jobs import Job
from ..operators import BackendOperator, CameraOperator, RootOperator, has_root, solved_camera
from ..record import active_root
from ..running import Outcome, refuse
from .cameras import ANGLE, APPROACH, NAMES, add_camera
from .exposures import camera_fault
from .matching import match_footage
from .rendering import preview_job, render_job, scene_frames

MOVES = {
    "orbit": "Circle the object while the footage plays",
    "dolly": "Move towards the object while the footage plays",
    "frozen": "Circle the object while the footage and the pose are held at the current frame",
}


class RenderOperator(BackendOperator):
    panel = "render"

    def render(self) -> Job[Rendered]:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if fault := camera_fault(context.scene.camera):
            return refuse(cls, fault)
        return has_root(cls, context) and super().poll(context)

    def work(self) -> Job[Outcome]:
        return Outcome(f"{(yield from self.render()).summary}.")


class RenderView(RenderOperator, bpy.types.Operator):
    bl_idname = "kinerig.render_view"
    bl_label = "Render View"
    bl_description = "Render the filmed scene through the scene's camera, with its takes as they are posed now"

    def render(self) -> Job[Rendered]:
        return render_job(None, None)


class RenderAnimation(RenderOperator, bpy.types.Operator):
    bl_idname = "kinerig.render_animation"
    bl_label = "Render Animation"
    bl_description = "Render the scene's frame range. Esc cancels, and pressing this again resumes"

    def render(self) -> Job[Rendered]:
        return render_job(None, scene_frames())


class Preview(RenderOperator, bpy.types.Operator):
    bl_idname = "kinerig.preview_animation"
    bl_label = "Preview"
    bl_description = "Render the scene's frame range quickly, without inpainting, to a temporary folder"

    def render(self) -> Job[Rendered]:
        return preview_job()


class MatchFootage(RootOperator, bpy.types.Operator):
    bl_idname = "kinerig.match_footage"
    bl_label = "Match Footage"
    bl_description = "Set the scene's resolution and frame range to the footage's. The frame rate stays"
    bl_options = {"UNDO"}

    def run(self, context: bpy.types.Context) -> None:
        match_footage(context.scene, active_root(context))


class UseFilmedCamera(CameraOperator, bpy.types.Operator):
    bl_idname = "kinerig.use_filmed_camera"
    bl_label = "Use Filmed Camera"
    bl_description = "Make the rig's solved camera the scene's"
    bl_options = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.camera = solved_camera(context)
        return {"FINISHED"}


class AddCamera(RootOperator, bpy.types.Operator):
    bl_idname = "kinerig.add_camera"
    bl_label = "Add Camera"
    bl_description = "Add a moving camera that starts from the filmed one, and make it the scene's"
    bl_options = {"REGISTER", "UNDO"}

    move: EnumProperty(
        name="Move", description="What the camera does", items=[(key, NAMES[key], MOVES[key]) for key in NAMES]
    )
    angle: FloatProperty(
        name="Angle",
        description="How far round it goes, anticlockwise from above. The further, the more has to be invented",
        default=ANGLE,
        soft_min=-math.tau,
        soft_max=math.tau,
        step=100,
        subtype="ANGLE",
    )
    approach: FloatProperty(
        name="Approach",
        description="The share of the way to the object that it goes. Below zero it pulls back",
        default=APPROACH,
        soft_min=-1,
        max=0.95,
        subtype="FACTOR",
    )
    ease: BoolProperty(name="Ease", description="Start and stop gently", default=True)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        for name in ("move", "approach" if self.move == "dolly" else "angle", "ease"):
            self.layout.prop(self, name)

    def run(self, context: bpy.types.Context) -> None:
        add_camera(self.move, None, self.angle, self.approach, self.ease)
        if any(marker.camera for marker in context.scene.timeline_markers):
            self.report({"WARNING"}, "Markers choose this scene's cameras: bind the new one to a marker to use it.")
