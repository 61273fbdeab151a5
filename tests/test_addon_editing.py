"""The Edit Rig panel's fields and buttons, through the installed extension."""

import importlib
import subprocess
import sys
from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import EXTENSION, OBEDIENT, module, script_backend, stored_take
from blender_takes import FRAMES, chain_take, shown_vertices, the_armature, true_vertices, vertex_parts, with_gaussians
from kinerig.addon.editing.joints import rig_joints
from kinerig.addon.editing.motion import part_poses, played_poses
from kinerig.addon.editing.pivots import move_pivot
from kinerig.addon.editing.posing import pose_joint, rename_part, set_limits
from kinerig.addon.editing.reading import read_asset
from kinerig.addon.editing.reshaping import edit_primitive
from kinerig.addon.editing.splats import has_splats
from kinerig.addon.editing.tidying import smooth_keys, thin_keys
from kinerig.addon.keys import curves
from kinerig.addon.rig import build_rig
from kinerig.backend.errors import KinerigError
from kinerig.backend.geometry.rigid import pose, transform
from kinerig.backend.geometry.superquadric import gauge
from kinerig.backend.take.hints import Recipe
from kinerig.backend.take.types import Cameras, Joint, Skeleton

pytest_plugins = ["blender_extension"]

PLAYER = """
import sys, bpy, numpy as np
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
assert not hasattr(bpy.types.Object, "kinerig") and bpy.data.images["chain texture"].size[0] == 16
bpy.context.scene.frame_set(5)
shown = [each.evaluated_get(bpy.context.evaluated_depsgraph_get()) for each in bpy.context.scene.objects]
places = {each.name: [each.matrix_world @ point.vector for point in each.data.attributes["position"].data]
          for each in shown if each.type in ("MESH", "POINTCLOUD")}
np.savez(sys.argv[2], **{name: np.array(points) for name, points in places.items()})
"""


@pytest.fixture
def take(tmp_path, inputs):
    gaussians = with_gaussians(chain_take(tmp_path / "spare")).gaussians
    made = stored_take(tmp_path / "take", recipe=Recipe(inputs.video, quality="draft"), gaussians=gaussians)
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    return made


@pytest.fixture
def rig(take):
    return the_armature()


def paths(rig):
    return np.array([bpy.context.scene.frame_set(frame + 1) or shown_vertices(rig) for frame in range(FRAMES)])


def drawn(bone):
    """Its shape's points in the rest frame."""
    points = np.array([vertex.co for vertex in bone.custom_shape.data.vertices])
    return transform(np.array(bone.custom_shape_transform.bone.matrix_local), points)


def test_a_slider_moves_its_joint_between_its_limits_and_is_no_edit(take, rig):
    for joint, built in zip(rig_joints(rig), take.skeleton.joints, strict=True):
        joint.bone.kinerig_share = 25
        step = replace(built, values=np.array([np.interp(0.25, (0, 1), built.limits)])).steps()[0]
        assert part_poses(rig)[joint.part] == pytest.approx(part_poses(rig)[joint.parent] @ step, abs=1e-5)
        assert joint.bone.kinerig_share == pytest.approx(25, abs=1e-3)
    assert not module("fingerprint").is_edited(rig)


def test_limits_clamp_the_motion_and_redraw_the_bone_shapes(tmp_path, take, rig):
    objects, hinge, slide = bpy.data.objects.keys(), *rig_joints(rig)[:2]
    hinge.bone.kinerig_hinge_max, hinge.bone.kinerig_hinge_min = 3.0, -0.5
    slide.bone.constraints.remove(slide.limit)
    set_limits(rig, "Slide 2", -0.1, 0.2)
    asset = read_asset(rig, tmp_path)
    assert asset.limits[:2] == pytest.approx(np.array([(-0.5, 3), (-0.1, 0.2)]), abs=1e-5)
    for read, built, limits in zip(asset.skeleton.joints, take.skeleton.joints, asset.limits, strict=True):
        assert read.values == pytest.approx(built.values.clip(*limits), abs=1e-5)
    _, y, z = transform(np.linalg.inv(hinge.bone.bone.matrix_local), drawn(hinge.bone)).T
    angles, along = np.arctan2(z, y)[np.hypot(y, z) > 1e-3], (drawn(slide.bone) - slide.origin) @ slide.axis
    assert (angles.min(), angles.max(), along.min(), along.max()) == pytest.approx((-0.5, 3, -0.1, 0.2), abs=1e-4)
    assert bpy.data.objects.keys() == objects and not hinge.bone.custom_shape.users_collection
    hinge.bone.kinerig_hinge_min = 4
    assert hinge.limits == (3, 3)


def test_a_bone_shape_follows_its_constraint_and_leaves_a_copy_of_the_rig_alone(rig):
    slide, copy = rig_joints(rig)[1], rig.copy()
    bpy.context.scene.collection.objects.link(copy)
    before = drawn(slide.bone)
    slide.limit.max_y = 7
    bpy.context.view_layer.update()
    assert ((drawn(slide.bone) - slide.origin) @ slide.axis).max() == pytest.approx(7, abs=1e-4)
    assert drawn(copy.pose.bones[slide.name]) == pytest.approx(before)


def test_renaming_keeps_the_motion_and_reaches_exports(tmp_path, rig):
    before = paths(rig)
    rig.pose.bones["Hinge 1"].kinerig_name = name = 'Lid "a"/../é]'
    rig.pose.bones["Base"].kinerig_name = " "
    assert rename_part(rig, 3, "Slide 2") == "Slide 2.001"
    assert np.sort(paths(rig), axis=1) == pytest.approx(np.sort(before, axis=1))
    asset = read_asset(rig, tmp_path)
    assert asset.part_names == ("Base", name, "Slide 2", "Slide 2.001")
    assert (asset.meshes[2].name, asset.meshes[2].part) == (f"{name} shape 1", 1)


@pytest.mark.parametrize("part", ["Base", "Slide 2", "Free 3"])
def test_a_pivot_moves_and_the_path_stays(tmp_path, inputs, part):
    take = chain_take(tmp_path, fps=24)
    free = Joint("free", 2, np.zeros(3), np.zeros(3), np.outer(np.arange(FRAMES), [0.9, 0, 0.3, 0.1, 0, 0.2]))
    rig = build_rig(replace(take, skeleton=replace(take.skeleton, joints=(*take.skeleton.joints[:2], free)))).armature
    rig.location, rig.scale, lamp = (1, 0, 0), (2, 2, 2), bpy.data.objects["Light"]
    lamp.parent, lamp.parent_type, lamp.parent_bone = rig, "BONE", part
    before, place = paths(rig), np.array(lamp.matrix_world)
    bpy.ops.object.mode_set(mode="POSE")
    move_pivot(rig, part, (0.3, -0.4, 0.5))
    assert shown_vertices(rig) == pytest.approx(before[-1], abs=5e-5)
    assert paths(rig) == pytest.approx(before, abs=5e-5)
    assert np.array(lamp.matrix_world) == pytest.approx(place, abs=5e-5)
    assert (rig.matrix_world @ rig.pose.bones[part].head)[:] == pytest.approx((0.3, -0.4, 0.5), abs=5e-5)
    assert bpy.context.mode == "POSE"


def test_a_hinge_makes_the_same_angles_about_its_new_line(take, rig):
    bpy.context.scene.cursor.location = origin = np.array([0.3, -0.4, 0.5])
    bpy.ops.kinerig.move_pivot(part=1, use_axis=True, axis=(0, 2, 0))
    hinge, *others = take.skeleton.joints
    moved = replace(hinge, origin=origin, axis=np.array([0, 1.0, 0]))
    expected = replace(take, skeleton=replace(take.skeleton, joints=(moved, *others)))
    assert paths(rig) == pytest.approx(np.array([true_vertices(expected, frame) for frame in range(FRAMES)]), abs=3e-5)
    assert np.linalg.norm(drawn(rig.pose.bones["Hinge 1"]) - origin, axis=1).min() < 1e-5


@pytest.fixture
def jittery(tmp_path, inputs):
    """2,000 frames of a hinge and a free part."""
    take, count = chain_take(tmp_path, parts=(0, 1, 2), fps=24), 2000
    wave = np.sin(np.arange(count) / 40).clip(-0.5)[:, None] + np.random.default_rng(0).normal(0, 0.002, (count, 7))
    hinge = replace(take.skeleton.joints[0], values=wave[:, 0])
    cameras = Cameras(
        *(each[:1].repeat(count, 0) for each in (take.cameras.world_from_camera, take.cameras.lens)), (9, 9)
    )
    skeleton = Skeleton(np.tile(np.eye(4), (count, 1, 1)), (hinge, replace(hinge, kind="free", values=wave[:, 1:])))
    return build_rig(
        replace(take, clip=replace(take.clip, frame_count=count), cameras=cameras, skeleton=skeleton)
    ).armature


def channels(rig):
    return np.array([[curve.evaluate(frame) for frame in range(1, 2001)] for curve in curves(rig)])


@pytest.mark.parametrize("is_thinning", [True, False])  # a function here would keep bpy alive, and hang the exit
def test_keys_are_tidied_within_the_stated_error(jittery, is_thinning):
    before = channels(jittery)
    done = (thin_keys if is_thinning else smooth_keys)(jittery, 0.01)
    after, errors = channels(jittery), []
    for rows in (slice(0, 1), slice(1, 5), slice(5, 8)):  # the hinge, and the free part's turn and shift
        errors.append(
            np.linalg.norm((after - before)[rows], axis=0).max() / np.linalg.norm(np.ptp(before[rows], axis=1))
        )
    assert max(errors) == pytest.approx(done.error, abs=1e-5) and done.error <= 0.01
    assert np.abs(np.diff(after, 2)).mean() < np.abs(np.diff(before, 2)).mean() / 8
    assert after[:, [0, -1]] == pytest.approx(before[:, [0, -1]])
    assert done.keys_before == 16000 and done.keys_after <= (1200 if is_thinning else 16000)
    turn = played_poses(jittery, np.array([777.0]))[1, 0]
    assert np.arccos((np.trace(turn[:3, :3]) - 1) / 2) == pytest.approx(abs(after[0, 776]), abs=1e-4)


def test_thinning_takes_the_tremor_out_of_a_base_that_stands_still(tmp_path, inputs):
    take = chain_take(tmp_path, fps=24)
    base = pose(np.eye(3), np.random.default_rng(0).normal(0, 1e-4, (FRAMES, 3)))
    rig = build_rig(replace(take, skeleton=replace(take.skeleton, world_from_base=base))).armature
    assert thin_keys(rig, part="Base").keys_after == 2 * 3


def test_tidying_respects_eased_keys_modifiers_and_other_parts(jittery):
    thin_keys(jittery, 0.2, part=1)
    hinge, *others = curves(jittery)
    for key in hinge.keyframe_points:
        key.interpolation = "BEZIER"
    hinge.modifiers.new("NOISE")
    before, count = channels(jittery)[0], len(hinge.keyframe_points)
    assert thin_keys(jittery, 0.01, "Hinge 1").keys_after == count
    smooth_keys(jittery, 0.01, "Hinge 1")
    assert np.abs(channels(jittery)[0] - before).max() < 0.01 * 1.52
    assert {len(curve.keyframe_points) for curve in others} == {2000}


@pytest.mark.parametrize("roundness", [(0.02, 0.02), (0.02, 1), (1, 1)], ids=["box", "cylinder", "ball"])
@pytest.mark.parametrize("row", [2, 3])
def test_a_primitive_takes_a_size_and_roundness_with_its_texture_on(tmp_path, take, rig, roundness, row):
    shape, built = bpy.data.objects[rig_joints(rig)[row - 2].name + " shape 1"], take.primitives
    before = read_asset(rig, tmp_path).meshes[row]
    shape.scale = (1, 2, 1)
    shape.kinerig_size, shape.kinerig_roundness = (0.2, 1.0, 0.6), (0.5, 0.5)
    shape.kinerig_roundness = roundness
    assert (shape.kinerig_size[:], shape.kinerig_roundness[:]) == (
        pytest.approx((0.2, 1, 0.6)),
        pytest.approx(roundness),
    )
    asset = read_asset(rig, tmp_path)
    after, half = asset.meshes[row], np.array([0.1, 0.5, 0.3])
    assert (*asset.primitives.half_size[row], *asset.primitives.roundness[row]) == pytest.approx((*half, *roundness))

    def local(points):
        return (points - built.centre[row]) @ built.rotation[row]

    for points in (after.vertices, asset.gaussians.centre[asset.gaussians.part == after.part]):
        assert gauge(local(points) / half, np.array(roundness)) == pytest.approx(1, abs=1e-4)
    # Each face shows about the spot of the texture that lay in its direction from the centre.
    old, new = (local(mesh.vertices[mesh.triangles].mean(1)) for mesh in (before, after))
    old, new = old / built.half_size[row], new / half
    nearest = np.linalg.norm(after.uv.mean(1)[:, None] - before.uv.mean(1), axis=2).argmin(1)
    assert np.min(np.sum(old[nearest] * new, axis=1) / np.linalg.norm([old[nearest], new], axis=2).prod(0)) > 0.9
    bpy.context.scene.frame_set(5)
    shown = shape.evaluated_get(bpy.context.evaluated_depsgraph_get())
    moved = transform(take.skeleton.world_from_rest()[after.part, 4], after.vertices)
    assert np.array([shown.matrix_world @ vertex.co for vertex in shown.data.vertices]) == pytest.approx(
        moved, abs=3e-5
    )
    assert after.texture is not None


def test_a_sculpted_primitive_can_be_resized_but_is_not_meshed_again(rig):
    shape = bpy.data.objects["Base shape 1"]
    shape.data.vertices[0].co *= 1.2
    edit_primitive(shape, size=(1, 1, 1))
    with pytest.raises(KinerigError, match="lose its sculpted shape"):
        edit_primitive(shape, size=(2, 2, 2), roundness=(1, 1))
    assert shape.kinerig_size[:] == pytest.approx((1, 1, 1))


BAD = {
    "no part 9": lambda rig: pose_joint(rig, 9, 0.5),
    "base has no joint": lambda rig: set_limits(rig, 0, 0, 1),
    "from 0 to 1": lambda rig: pose_joint(rig, 1, 50),
    "lower first": lambda rig: set_limits(rig, 1, 1, 0),
    "two numbers with": lambda rig: set_limits(rig, 1, 0, np.nan),
    "share of the travel": lambda rig: thin_keys(rig, -1),
    "length zero": lambda rig: move_pivot(rig, 1, (0, 0, 0), (0, 0, 0)),
    "above zero": lambda rig: edit_primitive(bpy.data.objects["Base shape 1"], (1, 0, 1)),
    "0.02 to 1": lambda rig: edit_primitive(bpy.data.objects["Base shape 1"], (1, 1, 1), (0, 2)),
    "not a single primitive": lambda rig: edit_primitive(bpy.data.objects["Cube"], (1, 1, 1)),
}


def test_bad_input_gets_a_sentence_and_changes_nothing(rig):
    for words, attempt in BAD.items():
        with pytest.raises(KinerigError, match=words):
            attempt(rig)
    assert not module("fingerprint").is_edited(rig)


def bind_cube(*call):
    bpy.data.objects["Cube"].select_set(True)
    bpy.ops.kinerig.align_mesh()
    bpy.ops.kinerig.bind_mesh(*call)


def set_field(holder, name, value):
    setattr(holder, name, value)
    bpy.ops.ed.undo_push()


EDITS = {
    "limit": lambda *_: set_field(the_armature().pose.bones["Slide 2"], "kinerig_slide_max", 0.1),
    "name": lambda *_: set_field(the_armature().pose.bones["Slide 2"], "kinerig_name", "Drawer"),
    "roundness": lambda *_: set_field(bpy.data.objects["Base shape 1"], "kinerig_roundness", (1, 1)),
    "pivot": lambda *call: bpy.ops.kinerig.move_pivot(*call, part=0, location=(1, 0, 0)),
    "thin": lambda *call: bpy.ops.kinerig.thin_keys(*call),
    "smooth": lambda *call: bpy.ops.kinerig.smooth_keys(*call),
    "bind": bind_cube,
    **({"splats": lambda *call: bpy.ops.kinerig.add_splats(*call)} if has_splats() else {}),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_each_edit_is_one_undo_step_and_is_safe_from_corrections(tmp_path, rig, edit):
    objects = bpy.data.objects.keys()
    bpy.ops.ed.undo_push()
    edit("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == objects and not module("fingerprint").is_edited(the_armature())
    bpy.ops.ed.redo()
    script_backend(tmp_path, OBEDIENT)
    bpy.ops.kinerig.flip_joint(joint=1)
    assert "chain (old)" in bpy.data.collections


def test_two_takes_in_one_file_are_edited_apart(tmp_path, take, rig):
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    second = bpy.context.object
    bpy.ops.kinerig.move_pivot(part=1)
    rename_part(second, 2, "Drawer")
    set_limits(second, 3, 0, 0)
    edit_primitive(second.children[0], (1, 1, 1))
    assert not module("fingerprint").is_edited(rig) and module("fingerprint").is_edited(second)
    assert len(read_asset(second, tmp_path).meshes) == len(take.primitives.part)
    assert paths(rig)[4] == pytest.approx(true_vertices(take, 4), abs=2e-5)


@pytest.mark.parametrize(("loop", "last"), [("OFF", 22), ("REPEAT", 40)])
def test_a_live_retarget_on_its_own_clock_is_read_as_it_plays(tmp_path, rig, loop, last):
    api, bpy.context.scene.frame_end = importlib.import_module(f"{EXTENSION}.api"), 40
    target = api.import_take(tmp_path / "take")
    api.retarget(rig, target)
    api.retime(rig, start=10, speed=0.5, loop=loop)
    poses = read_asset(target, tmp_path).skeleton.world_from_rest()
    assert poses.shape[1] == last
    for frame in (3, 15, 21):
        bpy.context.scene.frame_set(frame)
        assert poses[:, frame - 1] == pytest.approx(part_poses(target), abs=2e-5)


def test_an_edited_file_plays_in_another_folder_without_the_add_on(tmp_path, take, rig):
    bind_cube()
    if has_splats():
        bpy.ops.kinerig.add_splats()
    rename_part(rig, 1, "Lid")
    move_pivot(rig, 0, (1, 2, 3))
    piece = next(child for child in rig.children if child.name.startswith("Cube") and child.parent_bone == "Base")
    name, start = piece.name, np.array([piece.matrix_world @ vertex.co for vertex in piece.data.vertices])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take" / "saved.blend"))
    moved = (tmp_path / "take" / "saved.blend").rename(tmp_path / "spare" / "saved.blend")
    (tmp_path / "take").rename(tmp_path / "gone")
    subprocess.run([sys.executable, "-c", PLAYER, moved, tmp_path / "seen.npz"], check=True)
    with np.load(tmp_path / "seen.npz") as seen:
        assert seen[name] == pytest.approx(transform(take.skeleton.world_from_base[4], start), abs=5e-5)
        for shown in ("Slide 2 shape 1", "Slide 2 splats")[: 1 + has_splats()]:
            assert seen[shown] == pytest.approx(true_vertices(take, 4)[vertex_parts(take) == 2], abs=5e-5)


def test_gaussians_are_read_only_from_the_take_that_the_rig_was_built_from(tmp_path, take, rig):
    assert len(read_asset(rig, tmp_path).gaussians.part) == len(take.gaussians.part)
    stored_take(
        tmp_path / "other", primitives=chain_take(tmp_path / "big", scale=2).primitives, gaussians=take.gaussians
    )
    for folder in ("other", "missing"):
        rig.kinerig.take = str(tmp_path / folder)
        assert read_asset(rig, tmp_path).gaussians is None


def test_splats_stand_in_for_the_primitives_or_say_why_not(tmp_path, take, rig):
    if not has_splats():
        with pytest.raises(RuntimeError, match=r"Splats need Blender 5\.3"):
            bpy.ops.kinerig.add_splats()
        return
    for _ in range(2):
        bpy.ops.kinerig.add_splats()
    cloud, own = bpy.data.objects["Hinge 3 splats"].data, take.gaussians.part == 3
    assert (len(bpy.data.pointclouds), cloud.type) == (4, "GAUSSIAN_SPLAT")
    base = np.array([each.vector for each in cloud.attributes["radiance:base"].data])
    assert base == pytest.approx(np.column_stack([take.gaussians.harmonics[own, 0], take.gaussians.opacity[own]]))
    assert cloud.attributes["radiance:sh_2"].data[0].vector[:] == pytest.approx(
        take.gaussians.harmonics[own][0, 3], abs=1e-5
    )
    assert bpy.data.objects["Base shape 1"].hide_render and len(read_asset(rig, tmp_path).meshes) == 5
    bpy.ops.kinerig.remove_splats()
    assert not bpy.data.pointclouds and not module("fingerprint").is_edited(rig)
