"""A take as a .blend file of its own."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import bpy

from ..backend.errors import KinerigError
from ..backend.take.capture import Capture, StandIn
from ..backend.take.store import AnyTake
from ..backend.take.types import Take
from .camera import match_size
from .capture import build_capture, build_set
from .meshes import shader_nodes
from .rig import build_rig, real_time
from .soft import build_soft


def write_blend(take: AnyTake, path: Path, stand_in: StandIn | None = None) -> None:
    """Replaces whatever this process has open in bpy."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    match_size(scene.render, take)
    match_rate(scene.render, take)
    light_evenly(scene)
    timing = real_time(take, scene)
    if isinstance(take, Take):
        camera = build_rig(take, timing).camera
    else:
        _, camera = build_capture(take, timing) if isinstance(take, Capture) else build_soft(take, timing)
    if stand_in is not None:
        build_set(camera.parent, take, stand_in)
    scene.frame_end = timing.last
    scene.frame_set(scene.frame_start)
    open_on_footage(camera)
    path = path.absolute()
    for image in bpy.data.images:
        if image.filepath and Path(image.filepath).drive == path.drive:
            image.filepath_raw = bpy.path.relpath(image.filepath, start=str(path.parent))
    try:
        with redirect_stdout(io.StringIO()):  # it would announce the file, which may be only a draft
            bpy.ops.wm.save_as_mainfile(filepath=str(path), relative_remap=False, compress=True)
    except RuntimeError as error:
        raise KinerigError(f"{path} could not be written: {str(error).strip().rpartition(': ')[2]}.") from error


def match_rate(render: bpy.types.RenderSettings, take: AnyTake) -> None:
    render.fps = max(round(take.clip.fps), 1)
    render.fps_base = render.fps / take.clip.fps


def light_evenly(scene: bpy.types.Scene) -> None:
    """The texture holds the filmed light, so a white world and no tone mapping render it as it was filmed."""
    scene.view_settings.view_transform = "Standard"
    scene.world = bpy.data.worlds.new("Even light")
    background = next(node for node in shader_nodes(scene.world).nodes if node.type == "BACKGROUND")
    background.inputs["Color"].default_value = (1, 1, 1, 1)


def open_on_footage(camera: bpy.types.Object) -> None:
    for screen in bpy.data.screens:
        for view in (area.spaces.active for area in screen.areas if area.type == "VIEW_3D"):
            view.shading.color_type = "TEXTURE"
            view.clip_start, view.clip_end = camera.data.clip_start, camera.data.clip_end
            view.region_3d.view_perspective = "CAMERA"
