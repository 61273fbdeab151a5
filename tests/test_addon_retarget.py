"""Retargeted motion against curves that are worked out here, live and baked."""

import subprocess
import sys

import bpy
import numpy as np
import pytest
from blender_extension import module
from mathutils import Matrix
from render_scenes import key
from retarget_scenes import (
    LID_FRAMES,
    LID_TRAVEL,
    add_armature,
    add_box,
    add_chest,
    add_rig,
    joint,
    kinerig,
    lid_share,
    open_rigify_arm,
    over,
    shown,
    snapshot,
    turn,
)
from scipy.spatial.transform import Rotation

pytest_plugins = ["blender_extension"]
pytestmark = pytest.mark.usefixtures("inputs")
FRAMES = np.arange(-1, LID_FRAMES + 4)
SHARES = lid_share(FRAMES - 1)
AWKWARD = 'say "ah" \\ [0].value'
CLOSE = 1e-4  # of things about a unit long that travel about a unit: a tenth of the 0.1% that is promised


def live_then_baked(rig):
    yield "live"
    kinerig().bake_retarget(rig)
    assert not any(each.name.startswith("Kinerig") for each in bpy.data.objects)
    yield "baked"


def follows(thing, expected, frames=FRAMES):
    return over(frames, lambda: shown(thing)) == pytest.approx(np.array(expected), abs=CLOSE)


def shape_value(mesh):
    keys = mesh.data.shape_keys.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return keys.key_blocks[1].value


def add_face():
    face = add_box("Face", (1, 1, 1))
    face.shape_key_add(), face.shape_key_add(name=AWKWARD)
    face.data.shape_keys.key_blocks[1].value = 0.25
    return face


def test_a_lid_drives_a_door_a_drawer_a_rigify_bone_and_a_shape_key_and_undo_restores_the_scene(tmp_path):
    arm, chest, face = open_rigify_arm(tmp_path), add_chest(tmp_path), add_face()
    door = add_box("Door", (0.9, 0.04, 2), location=(3, 1, 1), rotation_euler=(0, 0, 0.5))
    drawer = add_box("Drawer", (0.5, 0.4, 0.2), location=(-2, 0, 0), rotation_euler=(0.2, 0, 1), scale=(2, 3, 1))
    control, bent = arm.pose.bones["forearm_fk.L"], arm.pose.bones["ORG-forearm.L"]
    assert "IK_FK" in module("retarget.targets").rigify_advice(control)
    arm.pose.bones["upper_arm_parent.L"]["IK_FK"] = 1.0
    arm.update_tag()
    assert not module("retarget.targets").rigify_advice(control)
    shut, closed, straight, before = shown(door), shown(drawer), shown(bent), snapshot()
    bpy.ops.ed.undo_push()

    bpy.context.scene.kinerig_retargets.target = door  # its hinge is guessed: upright, on an edge, opening frontwards
    bpy.ops.kinerig.retarget()
    kinerig().retarget(chest, drawer, motion="SLIDE", axis="-Y", end=0.9)
    kinerig().retarget(chest, [control])
    kinerig().retarget(chest, face)
    bpy.ops.ed.undo_push()
    live = snapshot()
    for _ in live_then_baked(chest):
        assert follows(door, [shut @ turn(-LID_TRAVEL * share, "Z", (-0.45, 0, 0)) for share in SHARES])
        assert follows(drawer, [closed @ np.array(Matrix.Translation((0, -0.3 * share, 0))) for share in SHARES])
        assert follows(bent, [straight @ turn(LID_TRAVEL * share, "X") for share in SHARES])
        assert over(FRAMES, lambda: shape_value(face)) == pytest.approx(SHARES, abs=CLOSE)
    bpy.ops.kinerig.retarget_off("EXEC_DEFAULT", True)
    assert snapshot() == before
    bpy.ops.kinerig.retarget_bake("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert snapshot() == before
    bpy.ops.ed.undo()
    assert snapshot() == live
    bpy.ops.ed.undo()
    assert snapshot() == before and not bpy.context.scene.kinerig_retargets.all


def test_a_bone_under_a_scaled_root_slides_in_the_worlds_units(tmp_path):
    rig = add_chest(tmp_path)
    bones = add_armature({"root": ((0, 0, 0), (0, 1, 1), None), "tip": ((0, 1, 1), (1, 1, 1), "root")}).pose.bones
    bones["root"].scale = (2, 2, 2)
    kinerig().retarget(rig, bones.id_data, 1, bone="tip", motion="SLIDE", axis="Y", start=0, end=0.5)
    for _ in live_then_baked(rig):
        places = over(FRAMES, lambda: shown(bones["tip"]))[:, :3, 3]
        assert np.linalg.norm(places - places[0], axis=1) == pytest.approx(0.5 * SHARES, abs=CLOSE)


def test_turns_of_more_than_a_circle_are_right_in_every_rotation_mode_with_no_jump_between_keys(tmp_path):
    chest, axis, pivot, rests = add_chest(tmp_path, travel=7.5), (0.3, 0.9, -0.2), (0.4, -0.1, 0.2), {}
    for mode in ("QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"):
        for tilt in (0, 1):
            box = add_box(mode, (1, 1, 1), rotation_euler=(0.4 * tilt, -0.3 * tilt, 2 * tilt), rotation_mode=mode)
            rests[box] = shown(box), axis if tilt else (0, 1, 0)
            kinerig().retarget(chest, box, axis=rests[box][1], pivot=pivot, mode="AMOUNT")
    for _ in live_then_baked(chest):
        expected = [[rest @ turn(7.5 * share, about, pivot) for rest, about in rests.values()] for share in SHARES]
        assert over(FRAMES, lambda: [shown(box) for box in rests]) == pytest.approx(np.array(expected), abs=CLOSE)
    for frame in range(1, LID_FRAMES):
        bpy.context.scene.frame_set(frame, subframe=0.5)
        for box, (rest, about) in rests.items():
            assert shown(box) == pytest.approx(rest @ turn(7.5 * lid_share(frame - 0.5), about, pivot), abs=0.5)


@pytest.mark.parametrize("scale", [(2, 0.5, 3), (-2, 1, 1)])
def test_a_stretched_or_mirrored_child_turns_rigidly_on_top_of_its_own_animation(tmp_path, scale):
    chest, van = add_chest(tmp_path), add_box("Van", (1, 1, 1), rotation_euler=(0, 0.3, 1), scale=(0.5,) * 3)
    door = add_box("Door", (1, 1, 1), parent=van, scale=scale, delta_rotation_euler=(0.3, 0, 0))
    key(door, "location", {1: (0, 0, 0), 40: (2, 1, 0)})
    key(door, "rotation_euler", {5: (0, 0, 0), 15: (0.5, 0, 1)})
    key(door, "color", {1: (1, 0, 0, 1), 9: (0, 1, 0, 1)})
    frames, stretch = np.arange(1, 44), np.diag([*np.abs(scale), 1])
    own, before = over(frames, lambda: shown(door)), snapshot()
    kinerig().retarget(chest, door, axis="Z", pivot=(0.5, 0.5, 0))
    pivot = np.abs(scale) * (0.5, 0.5, 0)
    swings = [np.linalg.inv(stretch) @ turn(LID_TRAVEL * lid_share(each - 1), "Z", pivot) @ stretch for each in frames]
    for _ in live_then_baked(chest):
        assert follows(door, own @ swings, frames)
        assert over([9], lambda: tuple(door.color)).tolist() == [[0, 1, 0, 1]]
    kinerig().remove_retarget(chest)
    assert snapshot() == before


def test_amounts_are_in_the_worlds_units_between_hinges_and_slides(tmp_path):
    desk = add_rig(tmp_path, [joint("hinge", 1.2), joint("slide", 0.4, axis=(0, 1, 0))])
    desk.scale = (2, 2, 2)
    arm = add_armature({"root": ((0, 0, 0), (0, 0, 1), None), AWKWARD: ((1, 0, 0), (1, 2, 1), "root")})
    arm.scale, bone = (0.1, 0.1, 0.1), arm.pose.bones[AWKWARD]
    bone.bone.use_local_location = False
    rack, wheel = add_box("Rack", (1, 1, 1)), add_box("Wheel", (1, 1, 1))
    rest = shown(bone)
    kinerig().retarget(desk, arm, 2, bone=AWKWARD, mode="AMOUNT", invert=True)
    kinerig().retarget(desk, rack, 1, motion="SLIDE", axis="X", mode="AMOUNT", factor=0.5, offset=0.1, highest=0.6)
    kinerig().retarget(desk, wheel, "Slide 2", motion="TURN", axis="Y", start=1, end=3, invert=True)
    for _ in live_then_baked(desk):
        assert follows(bone, [rest @ np.array(Matrix.Translation((0, -8 * share, 0))) for share in SHARES])
        assert follows(rack, [Matrix.Translation((min(0.6 * share + 0.1, 0.6), 0, 0)) for share in SHARES])
        assert follows(wheel, [turn(3 - 2 * share, "Y") for share in SHARES])


@pytest.mark.parametrize(
    ("timing", "filmed"),
    [
        ({}, lambda frame: (frame - 1) * 1.25),
        ({"start": 10, "speed": 0.7, "reverse": True}, lambda frame: 24 - (frame - 10) * 0.7 * 1.25),
        ({"start": 4, "speed": 2, "loop": "REPEAT"}, lambda frame: (frame - 4).clip(0) * 10 % 101 / 5 * 1.25),
        ({"speed": 1.5, "loop": "BOUNCE"}, lambda frame: 24 - abs((frame - 1) * 1.5 * 1.25 % 48 - 24)),
    ],
)
def test_timing_of_a_30_fps_take_in_a_24_fps_scene(tmp_path, timing, filmed):
    chest, face, frames = add_chest(tmp_path, fps=30), add_face(), np.arange(1, 121)
    bpy.context.scene.frame_end = 120
    kinerig().retarget(chest, face)
    kinerig().retime(chest, **timing)
    for _ in live_then_baked(chest):
        assert over(frames, lambda: shape_value(face)) == pytest.approx(lid_share(filmed(frames)), abs=CLOSE)


@pytest.mark.parametrize("start", [1, 11])
def test_live_follows_later_edits_of_the_rigs_keys_limits_and_names(tmp_path, start):
    chest, face = add_chest(tmp_path), add_face()
    kinerig().retarget(chest, face)
    kinerig().retime(chest, start=start)
    lid = chest.pose.bones[1]
    lid.name = AWKWARD
    for point in module("keys").curves(chest)[0].keyframe_points:
        point.co.y /= 2
    lid.constraints[0].max_x = 0.4 * LID_TRAVEL
    chest.animation_data.action.update_tag()
    seen = over(FRAMES + start - 1, lambda: shape_value(face))
    assert seen == pytest.approx(np.minimum(SHARES / 2, 0.4), abs=CLOSE)


PLAY = """
import sys, bpy, numpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[1], use_scripts=False)
bpy.ops.outliner.orphans_purge(do_recursive=True)
bpy.ops.wm.save_mainfile()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1], use_scripts=False)
assert not hasattr(bpy.context.scene, "kinerig")
bpy.context.scene.frame_set(20)
numpy.save(sys.argv[2], bpy.data.objects["Door"].matrix_world)
assert all(each.driver.is_simple_expression for block in bpy.data.objects if block.animation_data
           for each in block.animation_data.drivers)
"""


def test_a_live_file_plays_without_the_add_on_or_python_and_comes_back_whole(tmp_path, monkeypatch):
    chest, door = add_chest(tmp_path), add_box("Door", (1, 1, 1))
    before = snapshot()
    kinerig().retarget(chest, door, axis=(1, 2, 3), pivot=(1 / 3, 1 / 7, 0), offset=1 / 9, lowest=-1 / 3, highest=7 / 3)
    kinerig().retime(chest, start=8)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "live.blend"))
    monkeypatch.setenv("BLENDER_USER_RESOURCES", str(tmp_path))
    subprocess.run([sys.executable, "-c", PLAY, tmp_path / "live.blend", tmp_path / "door.npy"], check=True)
    expected = turn(LID_TRAVEL * lid_share(12) + 1 / 9, (1, 2, 3), (1 / 3, 1 / 7, 0))
    assert np.load(tmp_path / "door.npy") == pytest.approx(expected, abs=CLOSE)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "live.blend"))
    bpy.ops.kinerig.remove_retarget()
    assert snapshot() == before


def test_a_bake_that_was_only_made_stepped_counts_as_edited(tmp_path):
    rig, door = add_chest(tmp_path), add_box("Door", (1, 0.05, 2))
    kinerig().retarget(rig, door)
    name = kinerig().bake_retarget(rig)[0].name
    for point in module("keys").curves(door)[0].keyframe_points:
        point.interpolation = "CONSTANT"
    with pytest.raises(kinerig().KinerigError, match="not 'repeat'"):
        kinerig().retime(rig, loop="repeat")
    kinerig().remove_retarget(rig)
    assert bpy.data.actions[name].use_fake_user


def test_a_rig_drives_another_whose_joints_are_in_another_order_with_other_rest_poses(tmp_path):
    tumble = np.array([0.4, -0.9, 2.5, 0.3, 0.1, -0.2])
    base = joint("free", tumble / 2, origin=(0, 0, 0)).steps()
    joints = [joint("hinge", 1), joint("slide", 0.3), joint("hinge", 0.5, parent=1), joint("free", tumble)]
    source = add_rig(tmp_path, joints, base=base)
    joints = [joint("slide", 2), joint("free", 0 * tumble), joint("hinge", 2, axis=(0, 0, 1))]
    target = add_rig(tmp_path, [*joints, joint("hinge", 3, parent=3, axis=(0, 1, 0))], fps=60, name="other")
    target.rotation_euler, target.scale = (0, 0, 2), (3, 3, 3)
    before = snapshot()
    kinerig().retarget(source, target)
    pairs = kinerig().pairs(source)
    assert [(pair.part, pair.bone, pair.use) for pair in pairs] == [
        *((1, "Hinge 3", True), (2, "Slide 1", True), (3, "Hinge 4", True), (4, "Free 2", True), (0, "Base", False))
    ]
    pairs[4].use, pairs[4].mode = True, "AMOUNT"

    def bases(rig, name):
        graph = bpy.context.evaluated_depsgraph_get
        return over(FRAMES, lambda: np.array(rig.evaluated_get(graph()).pose.bones[name].matrix_basis))

    for _ in live_then_baked(source):
        assert bases(target, "Hinge 4") == pytest.approx(np.array([turn(3 * s, "X") for s in SHARES]), abs=CLOSE)
        assert bases(target, "Slide 1")[:, 1, 3] == pytest.approx(2 * SHARES, abs=CLOSE)
        assert bases(target, "Free 2") == pytest.approx(bases(source, "Free 4"), abs=CLOSE)  # each in its own size
        assert bases(target, "Base")[:, :3, 3] == pytest.approx(bases(source, "Base")[:, :3, 3] / 3, abs=CLOSE)
    kinerig().remove_retarget(source)
    assert snapshot() == before


def test_a_wheel_drives_the_cart_that_carries_it(tmp_path, capfd):
    wheel, cart = add_chest(tmp_path, travel=9), add_box("Cart", (1, 1, 1))
    wheel.parent = cart
    kinerig().retarget(wheel, cart, motion="SLIDE", axis="Y", mode="AMOUNT", factor=0.2)
    for _ in live_then_baked(wheel):
        assert follows(cart, [Matrix.Translation((0, 1.8 * share, 0)) for share in SHARES])
    assert "cycle" not in "".join(capfd.readouterr())


def test_a_free_part_moves_an_object_as_the_world_sees_it_or_drives_a_number(tmp_path):
    tumble = np.array([0.4, -0.9, 2.5, 0.3, 0.1, -0.2])
    toy, face = add_rig(tmp_path, [joint("free", tumble)]), add_face()
    cup = add_box("Cup", (1, 1, 1), location=(1, 2, 3), rotation_euler=(1.5, 0, 0.3), scale=(1, 2, 3))
    rest = shown(cup)
    kinerig().retarget(toy, cup, mode="AMOUNT")
    kinerig().retarget(toy, face)
    expected = np.tile(rest, (len(SHARES), 1, 1))
    expected[:, :3, :3] = Rotation.from_rotvec(np.outer(SHARES, tumble[:3])).as_matrix() @ rest[:3, :3]
    middles = over(FRAMES, lambda: shown(toy.pose.bones[1])[:3, 3])
    expected[:, :3, 3] += middles - middles[0]
    for _ in live_then_baked(toy):
        assert follows(cup, expected)
        assert over(FRAMES, lambda: shape_value(face)) == pytest.approx(SHARES, abs=CLOSE)
