"""A static capture in the scene."""

import json

import bpy
import numpy as np
import pytest
from blender_extension import module, script_backend
from blender_takes import stored_capture

pytest_plugins = ["blender_extension"]


@pytest.fixture
def capture(inputs, tmp_path):
    stored = stored_capture(tmp_path / "take")
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    return stored


def test_it_arrives_as_a_camera_and_a_coloured_mesh_or_splats(capture):
    root = bpy.context.object
    children = {child.type: child for child in root.children}
    mesh = children["MESH"].data
    image = mesh.materials[0].node_tree.nodes.active.image
    x, y = (module("editing.arrays").numbers(mesh.uv_layers[0].data, "uv", 2) * image.size[:]).astype(int).T
    assert np.reshape(image.pixels[:], (*image.size, 4))[y, x, :3] == pytest.approx(capture.stand_in.colours, abs=0.005)
    assert image.packed_file
    assert children["CAMERA"].location[:] == pytest.approx(capture.cameras.world_from_camera[0, :3, 3], abs=1e-5)
    assert ("POINTCLOUD" in children) == children["MESH"].hide_get() == module("editing.splats").has_splats()
    if "POINTCLOUD" in children:
        found = module("editing.arrays").read_attribute(children["POINTCLOUD"].data, "radiance:sh_14")
        assert found == pytest.approx(capture.set.gaussians.harmonics[:, 15])


def test_only_what_suits_a_capture_is_offered(capture, tmp_path):
    script_backend(tmp_path, "")
    shown = {name for name in ("result", "correct", "capture", "edit", "render", "export") if is_shown(name)}
    assert shown == {"capture", "render", "export"}
    assert bpy.ops.kinerig.export_splats.poll() and bpy.ops.kinerig.render_view.poll()
    with pytest.raises(RuntimeError, match="only as splats"):
        bpy.ops.kinerig.export_urdf(filepath=str(tmp_path / "a.urdf"))


def is_shown(panel):
    return getattr(bpy.types, f"KINERIG_PT_{panel}").poll(bpy.context)


def test_an_orbit_circles_what_was_looked_at(capture):
    scene = bpy.context.scene
    bpy.ops.kinerig.add_camera(move="orbit", angle=1.0)
    start = np.array(scene.camera.matrix_world.translation)
    scene.frame_set(scene.frame_end)
    end = np.array(scene.camera.matrix_world.translation)
    assert np.linalg.norm(end - start) > 1
    assert np.linalg.norm(end - capture.centre) == pytest.approx(np.linalg.norm(start - capture.centre))


def test_a_still_scene_is_asked_for_with_its_box_and_model_but_without_what_is_for_a_subject(inputs, tmp_path):
    stored_capture(tmp_path / f"{inputs.footage().name}.still.field.take")
    script_backend(tmp_path, f"json.dump(sys.argv, open({str(tmp_path / 'words')!r}, 'w'))")
    inputs.box, inputs.depth, inputs.tuning.use_length, inputs.subject = (1, 2, 30, 40), "depth", True, "none"
    inputs.model = "field"
    bpy.ops.kinerig.reconstruct()
    words = json.loads((tmp_path / "words").read_text())
    assert {word.partition("=")[0] for word in words if "=" in word} == {
        "--box",
        "--model",
        "--output",
        "--quality",
        "--progress",
        "--subject",
    }
    assert "--subject=none" in words and inputs.recipe().model == "field"
    assert module("record").is_capture(bpy.context.object)
