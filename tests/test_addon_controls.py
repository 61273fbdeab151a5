"""What a new user needs in order to find their way: tooltips, reasons, and help with a new file's cube and camera."""

import bpy
import pytest
from blender_extension import EXTENSION, module, stored_take

pytest_plugins = ["blender_extension"]
pytestmark = pytest.mark.usefixtures("inputs")
OWNERS = bpy.types.Scene, bpy.types.Object, bpy.types.PoseBone, bpy.types.Camera


def operators():
    return [getattr(bpy.ops.kinerig, name) for name in dir(bpy.ops.kinerig)]


def own_fields(struct):
    return [field for field in struct.properties if field.is_runtime]


def with_nested(fields):
    for field in fields:
        is_group = field.type in ("POINTER", "COLLECTION") and isinstance(field.fixed_type, bpy.types.PropertyGroup)
        yield from with_nested(own_fields(field.fixed_type)) if is_group else [field]


def test_every_operator_field_and_choice_has_a_tooltip():
    buttons = [operator.get_rna_type() for operator in operators()]
    preferences = bpy.context.preferences.addons[EXTENSION].preferences.bl_rna
    added = [field for owner in OWNERS for field in own_fields(owner.bl_rna) if field.identifier.startswith("kinerig")]
    fields = list(with_nested(added + [field for each in (*buttons, preferences) for field in own_fields(each)]))
    choices = [item for field in fields if field.type == "ENUM" for item in field.enum_items]
    names = {each.identifier for each in fields + choices}
    assert {
        "python",
        "quality",
        "kinerig_share",
        "density",
        "kinerig_without_hands",
        "pivot",
        "BOUNCE",
        "orbit",
    } < names
    assert [each.identifier for each in buttons + fields + choices if not each.description] == []


@pytest.mark.parametrize("state", ["empty", "rig", "edit mode", "no camera", "busy"])
def test_every_disabled_button_says_why(tmp_path, monkeypatch, state):
    if state != "empty":
        stored_take(tmp_path)
        bpy.ops.kinerig.import_take(directory=str(tmp_path))
        bpy.context.preferences.addons[EXTENSION].preferences.python = __file__
    if state == "edit mode":
        bpy.ops.object.mode_set(mode="EDIT")
    if state == "no camera":
        bpy.data.batch_remove([each for each in bpy.data.objects if each.type == "CAMERA"])
    if state == "busy":
        monkeypatch.setattr(module("running").status, "job", iter(()))
    disabled = [operator for operator in operators() if not operator.poll()]
    assert disabled
    for operator in disabled:
        with pytest.raises(RuntimeError, match=r"poll\(\) [A-Z]"):  # Blender's own reason starts "failed"
            operator()


def test_a_new_file_is_told_of_its_cube_and_camera_and_can_match_the_footage(tmp_path):
    take, scene, status = stored_take(tmp_path), bpy.context.scene, module("running").status
    bpy.data.objects["Cube"].scale = 20, 20, 20
    bpy.ops.kinerig.import_take(directory=str(tmp_path))
    assert "Cube may hide it" in status.message
    bpy.data.objects["Cube"].location.x, scene.frame_start, scene.render.fps = 20, 11, 48
    scene.camera.location *= 10
    bpy.ops.kinerig.import_take(directory=str(tmp_path))
    assert "hide" not in status.message

    rig, is_far_off = bpy.context.object, module("views.matching").is_far_off
    assert is_far_off(scene.camera, rig)
    bpy.ops.kinerig.use_filmed_camera()
    assert scene.camera.parent == rig and not is_far_off(scene.camera, rig)
    scene.frame_start, scene.render.resolution_percentage = 1, 50
    bpy.ops.kinerig.match_footage()
    assert module("views.exposures").picture_size(scene) == take.clip.size
    assert (scene.frame_start, scene.frame_end, scene.render.fps) == (11, 9 + 2 * take.clip.frame_count, 48)
