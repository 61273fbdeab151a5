"""The panel's exports, through the real backend."""

import sys

import bpy
import mujoco
import numpy as np
import pytest
from blender_extension import EXTENSION, module
from blender_takes import the_armature
from export_takes import awkward_take, store
from kinerig.backend.geometry.rigid import transform
from scipy.spatial import KDTree

pytest_plugins = ["blender_extension"]


@pytest.fixture
def take(inputs, tmp_path):
    take = awkward_take(tmp_path / "take")
    bpy.ops.kinerig.import_take(directory=str(store(take, tmp_path / "take")))
    bpy.context.preferences.addons[EXTENSION].preferences.python = sys.executable
    return take


def test_a_urdf_follows_names_sizes_and_density(take, tmp_path):
    rig, file = the_armature(), tmp_path / "rig.urdf"
    bpy.ops.kinerig.export_urdf(filepath=str(file))
    before = mujoco.MjModel.from_xml_path(str(file)).body_mass.sum()
    rig.data.bones["Hinge 3"].name, rig.scale = "Lid", (0.5, 0.5, 0.5)
    bpy.ops.kinerig.export_urdf(filepath=str(file), density=1000, overwrite=True)
    model = mujoco.MjModel.from_xml_path(str(file))
    assert model.body_mass.sum() == pytest.approx(before / 4, rel=1e-3)
    assert model.joint("Lid").range == pytest.approx(take.skeleton.joints[2].limits, abs=1e-4)


def test_splats_are_posed_as_on_the_current_frame(take, tmp_path):
    scene, splats = bpy.context.scene, take.gaussians
    scene.frame_set(1 + round(4 * scene.render.fps / take.clip.fps))
    file = module("exporting").export_rig(the_armature(), tmp_path / "rig.ply")
    centres = np.frombuffer(file.read_bytes().partition(b"end_header\n")[2], "<f4").reshape(-1, 62)[:, :3]
    poses = module("editing.motion").part_poses(the_armature())
    assert np.abs(poses - np.eye(4)).max() > 0.5
    assert KDTree(centres).query(transform(poses[splats.part], splats.centre))[0].max() < 1e-3
