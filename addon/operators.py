"""The panel's buttons."""

from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..backend.errors import KinerigError
from ..backend.take.store import read_take
from .client import Backend
from .jobs import Job, Progress
from .rig import build_rig
from .running import JobOperator, fail, is_idle, refuse, status, succeed
from .settings import as_path, backend, own_environment

TAKE_MARK = "kinerig_take"  # on a footage camera: the folder that it came from


class SetUpBackend(JobOperator, bpy.types.Operator):
    bl_idname = "kinerig.set_up_backend"
    bl_label = "Set Up Backend"
    bl_description = "Download PyTorch, the other libraries and the segmentation model into a folder of Kinerig's own"

    def work(self) -> Job[str]:
        if not bpy.app.online_access:
            raise KinerigError("Setting up needs the internet: turn on Allow Online Access in Preferences > System.")
        yield from own_environment().set_up()
        return "The backend is ready."


class FootageOperator(JobOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if backend() is None:
            return refuse(cls, "Press Set Up Backend first")
        return is_idle(cls) if context.scene.kinerig.video else refuse(cls, "Pick a video first")


def ready_backend() -> Backend:
    found = backend()
    assert found is not None, "poll has checked"
    return found


class DrawBox(FootageOperator, bpy.types.Operator):
    bl_idname = "kinerig.draw_box"
    bl_label = "Draw Box"
    bl_description = "Show the first frame, and drag a box round the whole object on it"

    def work(self) -> Job[str]:
        picture = Path(bpy.app.tempdir, "kinerig-first-frame.png")
        picture.unlink(missing_ok=True)
        yield from ready_backend().call("first-frame", bpy.context.scene.kinerig.footage(), output=picture)
        bpy.ops.kinerig.drag_box("INVOKE_DEFAULT", True, picture=str(picture), box=bpy.context.scene.kinerig.box)
        return ""


class Reconstruct(FootageOperator, bpy.types.Operator):
    bl_idname = "kinerig.reconstruct"
    bl_label = "Reconstruct"
    bl_description = "Find the object's parts, joints, shape and texture, and add it to the scene. Esc cancels"
    bl_options = {"UNDO"}

    def work(self) -> Job[str]:
        inputs = bpy.context.scene.kinerig
        result = yield from ready_backend().call(
            "reconstruct",
            inputs.footage(),
            output=inputs.take_folder(),
            box=",".join(map(str, inputs.box)) if any(inputs.box) and not inputs.masks else None,
            cameras=as_path(inputs.cameras),
            masks=as_path(inputs.masks),
            depth=as_path(inputs.depth),
            progress="json",
        )
        while self.options.is_invoke and (obstacle := users_work()):
            yield Progress(obstacle, 1)
        return f"{result['summary'].rstrip('.')}. {add_take(Path(result['take']))}"


def users_work() -> str | None:
    """What adding a rig now would interrupt."""
    if bpy.context.mode != "OBJECT":
        return "Waiting for Object Mode"
    windows = bpy.context.window_manager.windows
    if any(each.bl_idname.startswith("TRANSFORM_OT") for window in windows for each in window.modal_operators):
        return "Waiting for the drag to end"
    return "Waiting for the render" if bpy.app.is_job_running("RENDER") else None


def add_take(folder: Path) -> str:
    scene = bpy.context.scene
    rig = build_rig(read_take(folder))
    scene.kinerig.take = rig.camera[TAKE_MARK] = str(folder)
    for area in bpy.context.screen.areas if bpy.context.screen else ():
        if area.type == "VIEW_3D" and area.spaces.active.shading.color_type == "MATERIAL":
            area.spaces.active.shading.color_type = "TEXTURE"  # the same for all that has no texture
    return f"Added {rig.armature.name} on frames {rig.timing.first} to {rig.timing.last}."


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


class OpenPreview(bpy.types.Operator):
    bl_idname = "kinerig.open_preview"
    bl_label = "Open Preview"
    bl_description = "Play the take's preview video: the model and its joints over the footage, beside a turntable"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.scene.kinerig.take)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            preview = read_take(Path(context.scene.kinerig.take)).preview
            # The system opens a file by its ending, so a take from someone else must not get to name a program.
            if preview.suffix != ".mp4" or not preview.is_file():
                raise KinerigError("The take has lost its preview video: reconstruct again to restore it.")
        except KinerigError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return bpy.ops.wm.path_open(filepath=str(preview))


class ViewFootage(bpy.types.Operator):
    bl_idname = "kinerig.view_footage"
    bl_label = "View Over Footage"
    bl_description = "Show the rig alone, through the solved camera. Press again to go back. The scene is not changed"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return isinstance(context.space_data, bpy.types.SpaceView3D) and footage_camera(context.scene) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        view, camera = context.space_data, footage_camera(context.scene)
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
    members = {rig, *rig.children}
    if context.mode == "OBJECT" and rig.visible_get():
        rig.select_set(True)  # local view starts from the selection
    bpy.ops.view3d.localview(frame_selected=False)
    if context.space_data.local_view:
        for each in context.view_layer.objects:
            each.local_view_set(context.space_data, each in members)


def footage_camera(scene: bpy.types.Scene) -> bpy.types.Object | None:
    cameras = (each for each in reversed(scene.objects.values()) if each.type == "CAMERA")
    return next((camera for camera in cameras if camera.get(TAKE_MARK) == scene.kinerig.take), None)


def is_viewing_footage(context: bpy.types.Context) -> bool:
    view = context.space_data
    return view.use_local_camera and view.camera == footage_camera(context.scene)
