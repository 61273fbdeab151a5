"""A rig read back from Blender, with whatever the user has done to it."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_takes import FRAMES, PAINT, chain_take, shown_vertices, with_gaussians
from kinerig.addon.editing.joints import part_bones, rig_joints
from kinerig.addon.editing.motion import part_poses
from kinerig.addon.editing.reading import read_asset, read_meshes
from kinerig.addon.keys import curves
from kinerig.addon.rig import build_rig
from kinerig.backend.errors import KinerigError
from kinerig.backend.geometry.rigid import transform
from kinerig.backend.geometry.turns import matrix_from_wxyz, vector_from_wxyz, wxyz_from_matrix
from kinerig.backend.take.types import Joint
from PIL import Image
from scipy.spatial.transform import Rotation


@pytest.fixture
def take(tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return with_gaussians(chain_take(tmp_path / "take", fps=24))


@pytest.fixture
def rig(take):
    return build_rig(take).armature


def covariances(gaussians):
    axes = matrix_from_wxyz(gaussians.wxyz) * gaussians.scale[:, None]
    return axes @ axes.swapaxes(1, 2)


def plays_as_shown(asset, rig, frames, scale=1):
    poses = asset.skeleton.world_from_rest()
    for index, frame in enumerate(frames):
        bpy.context.scene.frame_set(frame)
        read = np.vstack([transform(poses[mesh.part, index], mesh.vertices) for mesh in asset.meshes])
        assert read == pytest.approx(shown_vertices(rig), abs=3e-5 * scale)
    assert poses.shape[1] == len(frames)


def test_turns_agree_with_scipy():
    turns = Rotation.concatenate([Rotation.random(50, random_state=0), Rotation.from_rotvec(3.1415 * np.eye(3))])
    wxyz = wxyz_from_matrix(turns.as_matrix())
    assert matrix_from_wxyz(wxyz) == pytest.approx(turns.as_matrix())
    assert vector_from_wxyz(wxyz) == pytest.approx(turns.as_rotvec())


@pytest.mark.parametrize("fps", [24, 30, 10])
def test_an_unedited_rig_reads_back_as_its_take(tmp_path, take, fps):
    free = Joint("free", 0, np.zeros(3), np.zeros(3), np.outer(np.arange(FRAMES), [0.9, 0, 0.3, 0.1, 0, 0.2]))
    skeleton = replace(take.skeleton, joints=(*take.skeleton.joints[:2], free))
    take = replace(take, clip=replace(take.clip, fps=fps), skeleton=skeleton)
    asset = read_asset(build_rig(take).armature, tmp_path, take)
    assert (asset.fps, asset.part_names) == (pytest.approx(fps), ("Base", "Hinge 1", "Slide 2", "Free 3"))
    assert asset.skeleton.world_from_rest() == pytest.approx(take.skeleton.world_from_rest(), abs=2e-5)
    for read, limits, built in zip(asset.skeleton.joints[:2], asset.limits, take.skeleton.joints, strict=False):
        assert (read.kind, read.values) == (built.kind, pytest.approx(built.values, abs=1e-5))
        assert limits == pytest.approx(built.limits, abs=1e-5)
    for name in ("part", "centre", "rotation", "half_size", "roundness"):
        assert getattr(asset.primitives, name) == pytest.approx(getattr(take.primitives, name), abs=1e-5)
    for name in ("part", "centre", "scale", "opacity", "harmonics"):
        assert getattr(asset.gaussians, name) == pytest.approx(getattr(take.gaussians, name), abs=1e-5)
    assert np.vstack([mesh.vertices for mesh in asset.meshes]) == pytest.approx(take.surface.vertices, abs=1e-5)
    assert {mesh.texture.read_bytes() for mesh in asset.meshes} == {take.texture.read_bytes()}


def test_bones_are_found_after_renaming_copying_and_saving(tmp_path, take, rig):
    rig.data.bones["Hinge 1"].name = "Hinge 3 "
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.armature.select_all(action="SELECT")
    bpy.ops.armature.duplicate()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.duplicate()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    copy = bpy.data.objects["chain.001"]
    assert [bone.name for bone in part_bones(copy)] == ["Base", "Hinge 3 ", "Slide 2", "Hinge 3"]
    for joint, built in zip(rig_joints(copy), take.skeleton.joints, strict=True):
        assert (joint.kind, joint.parent, joint.limits) == (built.kind, built.parent, pytest.approx(built.limits))
        assert joint.axis == pytest.approx(built.axis, abs=1e-5)
    bpy.context.scene.frame_set(4)
    assert part_poses(copy) == pytest.approx(take.skeleton.world_from_rest()[:, 3], abs=1e-5)


def push_down(rig):
    animation = rig.animation_data
    animation.nla_tracks.new().strips.new("Later", 11, animation.action)
    animation.action = None
    return range(11, 11 + FRAMES)


def drive(rig):
    control = bpy.data.objects.new("Control", None)
    bpy.context.scene.collection.objects.link(control)
    for frame, x in ((1, 0), (20, -1)):
        control.location.x = x
        control.keyframe_insert("location", frame=frame)
    variable = rig.pose.bones["Hinge 3"].driver_add("rotation_euler", 0).driver.variables.new()
    variable.targets[0].id, variable.targets[0].data_path = control, "location.x"
    rig.animation_data.drivers[0].driver.type = "SUM"
    return range(1, 21)


def key_a_locked_channel(rig):
    rig.pose.bones["Hinge 1"].location.z = 0.3
    rig.pose.bones["Hinge 1"].keyframe_insert("location", frame=2)
    return range(1, FRAMES + 1)


def shift_keys(rig):
    for key in (key for curve in curves(rig) for key in curve.keyframe_points):
        key.co.x -= 5
    return range(-4, FRAMES - 4)


@pytest.mark.parametrize("edit", [push_down, drive, key_a_locked_channel, shift_keys])
def test_motion_is_read_however_it_is_made(tmp_path, rig, edit):
    frames, rig.scale = edit(rig), (3, 3, 3)
    plays_as_shown(read_asset(rig, tmp_path), rig, frames, 3)


def test_reading_leaves_the_users_frame_and_unkeyed_pose(tmp_path, rig):
    bpy.context.scene.frame_set(3)
    rig.pose.bones["Hinge 1"].rotation_euler.x = 0.123
    before = shown_vertices(rig)
    asset = read_asset(rig, tmp_path)
    assert np.array_equal(shown_vertices(rig), before)
    assert (len(bpy.data.scenes), bpy.context.scene.frame_current) == (1, 3)
    assert asset.skeleton.joints[0].values[2] == pytest.approx(4 / 3, abs=1e-5)


@pytest.mark.parametrize("is_applied", [False, True])
def test_primitives_and_gaussians_follow_object_edits(tmp_path, take, rig, is_applied):
    shape = bpy.data.objects["Hinge 3 shape 1"]
    before = np.array(shape.matrix_basis)
    shape.location, shape.scale, shape.rotation_euler = (1, 2, 3), (2, 2, -2), (0.3, 0, 1)
    change = np.array(shape.matrix_basis) @ np.linalg.inv(before)
    if is_applied:
        shape.data.transform(shape.matrix_basis)
        shape.data.flip_normals()
        shape.matrix_basis.identity()
    bpy.data.objects["Hinge 1 shape 1"].hide_set(True)
    bpy.data.objects.remove(bpy.data.objects["Slide 2 shape 1"])
    asset = read_asset(rig, tmp_path, take)
    assert [mesh.primitive for mesh in asset.meshes] == [0, 1, 4]
    assert asset.primitives.part.tolist() == [0, 0, 3]
    assert asset.primitives.centre[2] == pytest.approx((1, 2, 3), abs=1e-5)
    assert asset.primitives.half_size[2] == pytest.approx(2 * take.primitives.half_size[4], abs=1e-5)
    new, old, turn = asset.gaussians.part == 3, take.gaussians.part == 3, change[:3, :3]
    assert set(asset.gaussians.part) == {0, 3}
    assert asset.gaussians.centre[new] == pytest.approx(transform(change, take.gaussians.centre[old]), abs=1e-4)
    assert covariances(asset.gaussians)[new] == pytest.approx(
        turn @ covariances(take.gaussians)[old] @ turn.T, abs=1e-7
    )
    x, y, z = turn[:, 0] / 2  # what was seen along x is now seen along this
    assert (-y, z, -x) @ asset.gaussians.harmonics[new, 1:] == pytest.approx(
        -take.gaussians.harmonics[old, 3], abs=1e-5
    )
    mesh = asset.meshes[2]
    corners = mesh.vertices[mesh.triangles] - (1, 2, 3)
    assert np.all(np.linalg.det(corners) > 0) and np.all(np.sum(corners * mesh.normals, axis=2) > 0)


def test_joined_primitives_keep_their_parts(tmp_path, take, rig):
    bpy.ops.object.select_by_type(type="MESH")
    bpy.context.view_layer.objects.active = bpy.data.objects["Slide 2 shape 1"]
    bpy.ops.object.join()
    asset = read_asset(rig, tmp_path)
    assert [(mesh.primitive, mesh.part) for mesh in asset.meshes] == list(enumerate(take.primitives.part))
    assert asset.primitives.centre == pytest.approx(take.primitives.centre, abs=1e-5)


def test_paint_and_a_mesh_parented_to_a_bone_are_read(tmp_path, rig):
    image = bpy.data.images["chain texture"]
    image.pixels[:4] = (0, 0, 1, 1)
    bpy.ops.mesh.primitive_cube_add(location=(1, 1, 1))
    knob = bpy.context.object
    knob.parent, knob.parent_type, knob.parent_bone = rig, "BONE", "Slide 2"
    knob.data.materials.append(bpy.data.objects["Base shape 1"].active_material.copy())
    nodes = knob.active_material.node_tree.nodes
    nodes.remove(nodes.active)
    nodes["Principled BSDF"].inputs["Base Color"].default_value = (0.5, 0.25, 0, 1)
    bpy.context.scene.frame_set(5)
    *shapes, own = read_meshes(rig, tmp_path)
    picture = np.asarray(Image.open(shapes[0].texture))
    assert (tuple(picture[-1, 0, :3]), tuple(picture[0, 0, :3]), image.is_dirty) == ((0, 0, 255), PAINT, True)
    assert (own.part, own.primitive, own.texture, own.colour) == (2, None, None, (0.5, 0.25, 0))
    shown = np.array([knob.matrix_world @ vertex.co for vertex in knob.data.vertices])
    assert transform(part_poses(rig)[2], own.vertices) == pytest.approx(shown, abs=1e-5)


def test_what_no_format_can_hold_is_refused(tmp_path, rig):
    (collection,) = bpy.context.view_layer.layer_collection.children
    collection.exclude = True
    with pytest.raises(KinerigError, match="tick its collection"):
        read_asset(rig, tmp_path)
    collection.exclude, bpy.context.view_layer.objects.active = False, rig
    rig.scale.x = 2
    with pytest.raises(KinerigError, match="stretched or mirrored"):
        read_asset(rig, tmp_path)
    rig.scale.x, rig.pose.bones["Base"].scale.z = 1, 2
    with pytest.raises(KinerigError, match="Base is scaled"):
        read_asset(rig, tmp_path)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones["Slide 2"])
    with pytest.raises(KinerigError, match="lost the bone of part 2"):
        read_asset(rig, tmp_path)
