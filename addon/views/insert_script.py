"""What the second Blender runs for inserts.py. It imports nothing of the add-on's, and may change what it likes."""

import json
import sys
from pathlib import Path
from typing import Any

import bpy


def load_scene(file: Path, name: str) -> bpy.types.Scene:
    """Appended, since opening the file would play its animation over whatever has not been keyed."""
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(file)) as (_, wanted):
        wanted.scenes = [name]
    return wanted.scenes[0]


def stop_animation(scene: bpy.types.Scene) -> None:
    scene.timeline_markers.clear()
    for block in bpy.data.user_map():
        for owner in (block, getattr(block, "node_tree", None)):
            if animation := getattr(owner, "animation_data", None):
                animation.use_tweak_mode = animation.use_nla = False
                animation.action = None


def set_output(scene: bpy.types.Scene, layer_name: str) -> None:
    render, files = scene.render, scene.render.image_settings
    render.film_transparent = render.use_file_extension = True
    render.use_compositing = render.use_sequencer = render.use_border = render.use_multiview = render.use_stamp = False
    render.use_single_layer = False
    if hasattr(files, "media_type"):  # from 5.0
        files.media_type = "MULTI_LAYER_IMAGE"
    files.file_format, files.color_management = "OPEN_EXR_MULTILAYER", "FOLLOW_SCENE"
    files.color_depth, files.exr_codec, files.use_preview = "32", "ZIP", False
    for layer in scene.view_layers:
        layer.use = layer.name == layer_name
        layer.use_pass_combined = layer.use_pass_z = True
        layer.pass_alpha_threshold = 0  # so that glass and smoke cards have a depth too


def hide(scene: bpy.types.Scene, plan: dict[str, Any]) -> None:
    """The filmed object still shades the user's objects, and shows in their reflections."""
    for each in scene.objects.values():
        if each.type == "CAMERA":
            each.hide_render = False  # or one that a marker cuts to is not moved
        elif each.name_full in plan["unseen"] and scene.render.engine != "BLENDER_WORKBENCH":
            each.visible_camera = False
        elif each.name_full in plan["unseen"] + plan["hidden"]:
            each.driver_remove("hide_render")
            each.driver_add("hide_render").driver.expression = "1"  # a driver overrides keys, too


def trim(mesh: bpy.types.Mesh, attribute: str) -> None:
    """Take out the vertices of primitives."""
    import bmesh

    editable = bmesh.new()
    editable.from_mesh(mesh)
    if (numbers := editable.verts.layers.int.get(attribute)) is not None:
        bmesh.ops.delete(editable, geom=[vertex for vertex in editable.verts if vertex[numbers]])
        editable.to_mesh(mesh)


class Hold:
    """Pins the rig's bones for frozen time, whatever moves them otherwise."""

    def __init__(self, rig: bpy.types.Object) -> None:
        bones = rig.pose.bones if rig.pose else ()  # a capture has none
        self.own = [each for bone in bones for each in bone.constraints if each.enabled]
        self.pins = {bone.name: bone.constraints.new("COPY_TRANSFORMS") for bone in bones}
        for pin in self.pins.values():
            pin.target = bpy.data.objects.new("Pin", None)
            pin.target.parent = rig

    def at(self, bones: dict[str, list[list[float]]] | None) -> None:
        from mathutils import Matrix  # as a module, bpy has to be imported first

        for constraint in self.own:
            constraint.enabled = bones is None
        for name, pin in self.pins.items():
            pin.enabled = bones is not None
            if bones is not None:
                pin.target.matrix_parent_inverse = Matrix(bones[name])


def main(folder: Path) -> None:
    plan = json.loads((folder / "plan.json").read_bytes())
    scene = load_scene(folder / "scene.blend", plan["scene"])
    if plan["is_still"]:
        stop_animation(scene)
    set_output(scene, plan["layer"])
    hide(scene, plan)
    for each in scene.objects:
        if each.name_full in plan["trimmed"]:
            trim(each.data, plan["primitive_attribute"])
    holds = [Hold(scene.objects[name]) for name in plan["roots"]]
    for picture in plan["pictures"]:
        for hold, bones in zip(holds, picture["bones"], strict=True):
            hold.at(bones)
        scene.frame_set(picture["frame"])
        scene.render.filepath = str(folder / "draft.tmp" / "insert")  # Blender reads # and { in a name as patterns
        with bpy.context.temp_override(scene=scene):  # the operator's own `scene` would not bring its frame along
            bpy.ops.render.render(write_still=True)
        (folder / "draft.tmp" / "insert.exr").rename(folder / f"{picture['name']}.exr")


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
