"""The panel's buttons."""

from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import IntVectorProperty, StringProperty

from ..backend.errors import KinerigError
from ..backend.take.files import is_mp4
from ..backend.take.store import read_result
from .client import Backend
from .editing.riders import SET
from .editing.stand_ins import stand_ins
from .gestures import BoxGesture
from .jobs import Job
from .picker import Picker
from .placing import add_take, wait_for_user
from .recipes import first_frame
from .record import active_rig, active_root, footage_camera
from .running import MAIN, JobOperator, Outcome, QuickOperator, fail, is_idle, refuse, status, succeed
from .settings import as_path, backend, own_environment
from .tracked_camera import camera_file, clip_start, distortion, read_camera


class SetUpBackend(JobOperator, bpy.types.Operator):
    bl_idname = "kinerig.set_up_backend"
    bl_label = "Set Up Backend"
    bl_description = "Download PyTorch, the other libraries and the segmentation model into a folder of Kinerig's own"

    def work(self) -> Job[Outcome]:
        if not bpy.app.online_access:
            raise KinerigError("Setting up needs the internet: turn on Allow Online Access in Preferences > System.")
        yield from own_environment().set_up()
        return Outcome("The backend is ready.")


class BackendOperator(JobOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_idle(cls) if backend() else refuse(cls, "Press Set Up Backend first")


class FootageOperator(BackendOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and (bool(context.scene.kinerig.video) or refuse(cls, "Pick a video first"))


def ready_backend() -> Backend:
    found = backend()
    assert found is not None, "poll has checked"
    return found


def fetch_frame(footage: Path, frame: int) -> Job[Path]:
    picture = Path(bpy.app.tempdir, "kinerig-frame.png")
    yield from ready_backend().save_frame(footage, frame, picture)
    return picture


class DrawBox(FootageOperator, bpy.types.Operator):
    bl_idname = "kinerig.draw_box"
    bl_label = "Draw Box"
    bl_description = "Show the first frame, and drag a box round the whole object on it"
    bl_options = {"UNDO"}

    box: IntVectorProperty(description="Left, top, right and bottom, in pixels of the first frame", size=4)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if context.scene.kinerig.masks:
            return refuse(cls, "The masks under Options already mark the object")
        return super().poll(context)

    def work(self) -> Job[Outcome]:
        inputs = bpy.context.scene.kinerig
        footage, frame = inputs.footage(), first_frame(inputs.recipe().hints)
        if self.is_from_button:
            gesture = BoxGesture("Drag a box round the whole object.", list(inputs.box) if any(inputs.box) else None)
            yield from Picker(gesture, range(frame, frame + 1), frame).ask(lambda frame: fetch_frame(footage, frame))
            self.box, inputs = gesture.box, bpy.context.scene.kinerig
        inputs.box = self.box
        inputs.box_frame = frame
        return Outcome()


class ClearBox(bpy.types.Operator):
    bl_idname = "kinerig.clear_box"
    bl_label = "Clear Box"
    bl_description = "Go without a box: the object is then whatever moves, and a still scene has none"
    bl_options = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.kinerig.box = (0, 0, 0, 0)
        return {"FINISHED"}


class Reconstruct(FootageOperator, bpy.types.Operator):
    bl_idname = "kinerig.reconstruct"
    bl_label = "Reconstruct"
    bl_description = "Build the object's rig, or capture the subject or scene, and add it to this scene. Esc cancels"
    bl_options = {"UNDO"}

    def work(self) -> Job[Outcome]:
        inputs, client, start = bpy.context.scene.kinerig, ready_backend(), None
        footage, recipe, folder = inputs.footage(), inputs.recipe(), inputs.take_folder()
        subject = inputs.subject
        inputs.check_box()
        if inputs.camera is None:
            notes = yield from client.reconstruct(recipe, folder, subject)
        else:
            name, start, terms = inputs.camera.name, clip_start(footage, bpy.context.scene), distortion(footage)
            count, size = yield from client.measure(footage)
            entries = yield from read_camera(name, range(start, start + count), size)
            with camera_file({"w": size[0], "h": size[1], **terms, "frames": entries}, folder) as file:
                notes = yield from client.reconstruct(replace(recipe, cameras=str(file)), folder, subject)
        if self.is_from_button:
            yield from wait_for_user()
        return add_take(folder, notes, start)


class Cancel(bpy.types.Operator):
    bl_idname = "kinerig.cancel"
    bl_label = "Cancel"
    bl_description = "Stop the job. What it has finished is kept for the next run"

    def execute(self, context: bpy.types.Context) -> set[str]:
        status.end("Cancelled.")
        return {"FINISHED"}


class ImportTake(bpy.types.Operator):
    bl_idname = "kinerig.import_take"
    bl_label = "Import Take"
    bl_description = "Add an earlier reconstruction to the scene. Needs no backend"
    bl_options = {"UNDO"}
    panel = MAIN

    directory: StringProperty(name="Take Folder", description="The take's folder", subtype="DIR_PATH")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return is_idle(cls)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            return succeed(self, add_take(as_path(self.directory) or Path.cwd()))
        except KinerigError as error:
            return fail(self, error)


def has_rig(operator: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
    return active_rig(context) is not None or refuse(operator, "Select a rig that Kinerig made")


class RigOperator(QuickOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return has_rig(cls, context)


def has_root(operator: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
    return active_root(context) is not None or refuse(operator, "Select a rig or a capture that Kinerig made")


class RootOperator(QuickOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return has_root(cls, context)


class CameraOperator:
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return has_root(cls, context) and (bool(solved_camera(context)) or refuse(cls, "This rig has lost its camera"))


class OpenPreview(RootOperator, bpy.types.Operator):
    bl_idname = "kinerig.open_preview"
    bl_label = "Open Preview"
    bl_description = "Play the take's preview video: the model and its joints over the footage, beside a turntable"

    def run(self, context: bpy.types.Context) -> None:
        rig = active_root(context)
        preview = read_result((rig and as_path(rig.kinerig.take)) or Path.cwd()).preview
        if not is_mp4(preview):
            raise KinerigError("The take has lost its preview video: reconstruct again to restore it.")
        bpy.ops.wm.path_open(filepath=str(preview))


class ViewFootage(CameraOperator, bpy.types.Operator):
    bl_idname = "kinerig.view_footage"
    bl_label = "View Over Footage"
    bl_description = "Show the rig alone, through the solved camera. Press again to go back. The scene is not changed"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not isinstance(context.space_data, bpy.types.SpaceView3D):
            return refuse(cls, "This needs a 3D view")
        return super().poll(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        view, camera = context.space_data, solved_camera(context)
        was_viewing = is_viewing_footage(context)
        if view.local_view:
            bpy.ops.view3d.localview(frame_selected=False)
        if was_viewing or camera is None:
            view.camera, view.use_local_camera = context.scene.camera, False
            view.region_3d.view_perspective = "PERSP"
            return {"FINISHED"}
        isolate(camera.parent or camera, context)
        view.use_local_camera = True  # first, or the next line would change the scene's camera
        view.camera, view.region_3d.view_perspective = camera, "CAMERA"
        return {"FINISHED"}


def isolate(rig: bpy.types.Object, context: bpy.types.Context) -> None:
    """Local view, since the rig often lands inside something: in a new file, the cube."""
    members = {rig, *rig.children} - set(stand_ins(rig, SET))  # which would cover the footage
    if context.mode == "OBJECT" and rig.visible_get():
        rig.select_set(True)  # local view starts from the selection
    bpy.ops.view3d.localview(frame_selected=False)
    if context.space_data.local_view:
        for each in context.view_layer.objects:
            each.local_view_set(context.space_data, each in members)


def solved_camera(context: bpy.types.Context) -> bpy.types.Object | None:
    rig = active_root(context)
    return rig and footage_camera(rig)


def is_viewing_footage(context: bpy.types.Context) -> bool:
    view = context.space_data
    return view.use_local_camera and view.camera == solved_camera(context)
