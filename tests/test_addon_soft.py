"""A soft subject in the scene."""

import bpy
import numpy as np
import pytest
from blender_takes import stored_soft

pytest_plugins = ["blender_extension"]


@pytest.fixture
def take(inputs, tmp_path):
    stored = stored_soft(tmp_path / "take")
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    return stored


def test_every_frame_shows_one_mesh_in_that_frame_s_shape_by_keys_alone(take):
    root, scene = bpy.context.object, bpy.context.scene
    skins = [child for child in root.children if child.type == "MESH"]
    assert not any(skin.modifiers or skin.animation_data.drivers for skin in skins)
    for frame in range(take.clip.frame_count):
        scene.frame_set(scene.frame_start + frame)
        (skin,) = (each for each in skins if not each.hide_render)
        assert [each for each in skins if not each.hide_viewport] == [skin]
        shown = skin.evaluated_get(bpy.context.evaluated_depsgraph_get())
        places = np.array([shown.matrix_world @ vertex.co for vertex in shown.data.vertices])
        assert places == pytest.approx(take.span_at(frame).vertices(frame), abs=1e-4)


def test_the_panel_keeps_the_box_and_gives_the_take_a_folder_of_its_own(inputs, tmp_path):
    inputs.video, inputs.subject, inputs.box = str(tmp_path / "a.mp4"), "soft", (1, 2, 30, 40)
    assert inputs.recipe().box == (1, 2, 30, 40) and inputs.take_folder().name == "a.mp4.soft.take"
