"""Rendering and exporting edited takes from the panel, through the real backend."""

import sys
from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import EXTENSION, module, stored_take
from blender_takes import chain_take, stored_capture, true_vertices, with_gaussians
from bpy_extras.object_utils import world_to_camera_view
from kinerig.backend.take.field import Field, FieldSet
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import read_result
from mathutils import Vector
from PIL import Image
from render_scenes import SIZE, ball, imported_rig

pytest_plugins = ["blender_extension"]


@pytest.fixture
def root(inputs, tmp_path):
    """Its two splats are red, at x = -0.5, and green, at x = 0.5. A box removes the green one."""
    bpy.context.preferences.addons[EXTENSION].preferences.python = sys.executable
    stored_capture(tmp_path / "take")
    root = imported_rig(tmp_path / "take")
    bpy.ops.kinerig.add_box(cut="remove")
    bpy.context.object.location, bpy.context.object.scale = (0.5, 0, 0), (0.1, 0.1, 0.1)
    return root


def test_a_view_holds_what_the_box_leaves_and_the_user_s_object_on_nothing(root):
    root.location = (3, 1, 2)
    ball((0, 0, 0.6), 0.15, (0, 0, 1), root)
    picture = np.asarray(Image.open(module("views.rendering").render_view().files[0]), int)
    strongest = np.bincount(picture[picture[..., 3] > 200, :3].argmax(1), minlength=3)
    assert picture[0, 0, 3] == 0 and strongest[0] > 10 and strongest[1] == 0 and strongest[2] > 10


def exported(file):
    bpy.ops.kinerig.export_splats(filepath=str(file))
    return np.frombuffer(file.read_bytes().partition(b"end_header\n")[2], "<f4").reshape(-1, 62)


def stretch(factor):
    """Along X, from -2 to 2."""
    bpy.ops.kinerig.add_lattice()
    lattice = bpy.context.object
    lattice.location, lattice.scale, lattice.data.interpolation_type_u = (0, 0, 0), (4 / 3,) * 3, "KEY_LINEAR"
    for point in lattice.data.points:
        point.co_deform.x *= factor


def test_a_second_take_hides_the_first_where_it_is_nearer(root, tmp_path):
    """The guest's green splat is put just before the host's red one, and then just behind it."""
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    guest, scene, place = bpy.context.object, bpy.context.scene, Vector((-0.5, 0, 0))
    x, y, _ = world_to_camera_view(scene, scene.camera, place)
    for share, channel in ((0.2, 1), (-0.2, 0)):
        guest.location = place.lerp(scene.camera.location, share) - Vector((0.5, 0, 0))
        picture = np.asarray(Image.open(module("views.rendering").render_view().files[0]))
        assert picture[int((1 - y) * SIZE[1]), int(x * SIZE[0]), :3].argmax() == channel


def test_exported_splats_are_bent_and_then_cut(root, tmp_path):
    bpy.context.object.location.x = 1
    stretch(2)
    (row,) = exported(tmp_path / "a.ply")
    assert row[:3] == pytest.approx((-1, 0, 0), abs=1e-3)
    assert np.exp(row[-7:-4]) == pytest.approx((0.4, 0.2, 0.2), abs=1e-3)


def test_exported_splats_lack_a_removed_label(root, tmp_path):
    capture = read_result(folder := tmp_path / "take")
    write_record(folder, replace(capture, set=replace(capture.set, labels=np.uint8([0, 1]))), folder)
    imported_rig(folder).kinerig_without_set = True
    assert exported(tmp_path / "a.ply")[:, :3].tolist() == [[0.5, 0, 0]]


def test_a_scaled_rigs_splats_are_edited_as_posed(root, tmp_path):
    take = with_gaussians(chain_take(tmp_path / "chain", fps=24))
    stored_take(tmp_path / "rig", gaussians=take.gaussians)
    imported_rig(tmp_path / "rig").scale = (3, 3, 3)
    bpy.context.scene.frame_set(4)
    stretch(1.5)
    bpy.ops.kinerig.add_box(cut="crop")
    bpy.context.object.location, bpy.context.object.scale = (5, 0, 0), (5, 5, 5)
    expected = true_vertices(take, 3) * (4.5, 3, 3)
    found = exported(tmp_path / "a.ply")[:, :3]
    assert np.sort(found, 0) == pytest.approx(np.sort(expected[expected[:, 0] > 0], 0), abs=1e-3)


def test_a_field_arrives_as_a_mesh_and_has_no_splats_to_export(root, tmp_path):
    capture, field = (
        read_result(folder := tmp_path / "take"),
        Field((2,) * 8, 8, False, np.zeros((64, 4), "f2"), np.zeros(1)),
    )
    write_record(
        folder, replace(capture, set=FieldSet(field, np.zeros(3), 1, np.ones((2, 2, 2), bool), 0.1, True)), folder
    )
    root = imported_rig(folder)
    assert {child.type for child in root.children} == {"CAMERA", "MESH"} and not bpy.ops.kinerig.export_splats.poll()
    with pytest.raises(Exception, match="radiance field has no splats"):
        module("exporting").export_rig(root, tmp_path / "a.ply")
