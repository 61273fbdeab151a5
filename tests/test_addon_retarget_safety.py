"""The pairs that are found, and that nothing of the target's is lost, whatever the user does next."""

import bpy
import numpy as np
import pytest
from blender_extension import module
from render_scenes import key
from retarget_scenes import (
    LID_TRAVEL,
    add_armature,
    add_box,
    add_chest,
    add_rig,
    joint,
    kinerig,
    lid_share,
    over,
    shown,
    snapshot,
    turn,
)

pytest_plugins = ["blender_extension"]
pytestmark = pytest.mark.usefixtures("inputs")
FRAMES = np.arange(1, 30, 3)
SHARES = lid_share(FRAMES - 1)
AWKWARD = 'say "ah" \\ [0]'
ARM = {"root": ((0, 0, 0), (0, 0, 1), None), "arm": ((0, 0, 1), (0, 1, 2), "root")}


def refused(words):
    return pytest.raises(kinerig().KinerigError, match=words)


def add_driver(holder, name, expression, index=-1):
    driver = holder.driver_add(name, index).driver
    driver.expression = expression
    return driver


@pytest.mark.parametrize("is_baked", [False, True])
def test_own_nla_drivers_and_keys_play_on_and_come_back_after_renaming(tmp_path, is_baked):
    chest, arm, face = add_chest(tmp_path), add_armature(ARM), add_box("Face", (1, 1, 1))
    bone, smile = arm.pose.bones["arm"], (face.shape_key_add(), face.shape_key_add(name="smile"))[1]
    key(bone, "location", {1: (0, 0, 0), 20: (0, 1, 0)})
    module("retarget.changes").add_strip(arm, arm.animation_data, "Walk")
    arm.animation_data.action = None
    key(bone, "scale", {1: (1, 1, 1), 20: (2, 2, 2)})
    bone.rotation_mode = "ZXY"
    clock = add_driver(bone, "rotation_euler", "now / 50", 2).variables.new()
    clock.name, clock.targets[0].id_type = "now", "SCENE"
    clock.targets[0].id, clock.targets[0].data_path = bpy.context.scene, "frame_current"
    add_driver(smile, "value", "frame / 100")
    own = over(FRAMES, lambda: shown(bone))
    bone.name, smile.name, arm.name = AWKWARD, AWKWARD, "Robot"
    renamed = snapshot()
    bone.name, smile.name, arm.name = "arm", "smile", "Armature"

    kinerig().retarget(chest, arm)
    kinerig().retarget(chest, face)
    if is_baked:
        kinerig().bake_retarget(chest)
    bone.name, smile.name, arm.name = AWKWARD, AWKWARD, "Robot"
    swung = own @ [turn(LID_TRAVEL * share, "X") for share in SHARES]
    assert over(FRAMES, lambda: shown(bone)) == pytest.approx(swung, abs=1e-4)
    assert over(FRAMES, lambda: smile.value) == pytest.approx(SHARES, abs=1e-4)
    assert [kinerig().pairs(chest)[0].bone, kinerig().pairs(chest)[1].shape_key] == [AWKWARD] * 2
    bpy.ops.kinerig.retarget_live()
    assert over(FRAMES, lambda: shown(bone)) == pytest.approx(swung, abs=1e-4)
    kinerig().remove_retarget(chest)
    assert snapshot() == renamed
    assert over(FRAMES, lambda: shown(bone)) == pytest.approx(own)


def test_a_hidden_target_in_the_nla_is_baked_from_a_rig_in_the_nla_whose_timing_cannot_change_live(tmp_path):
    chest, door = add_chest(tmp_path), add_box("Door", (1, 1, 1))
    key(door, "location", {1: (0, 0, 0), 20: (0, 1, 0)})
    for each in (chest, door):
        module("retarget.changes").add_strip(each, each.animation_data, "Pushed down")
        each.animation_data.action = None
    own = over(FRAMES, lambda: shown(door))
    kinerig().retarget(chest, door, axis="Z", pivot=(1, 0, 0))
    with refused("needs a bake"):
        kinerig().retime(chest, start=4)
    door.hide_viewport = True
    kinerig().bake_retarget(chest)
    door.hide_viewport = False
    swung = own @ [turn(LID_TRAVEL * share, "Z", (1, 0, 0)) for share in lid_share(FRAMES - 4)]
    assert over(FRAMES, lambda: shown(door)) == pytest.approx(swung, abs=1e-4)
    assert len(bpy.data.scenes) == 1


def test_a_bake_that_the_user_has_worked_on_is_kept_and_a_shared_action_is_left_alone(tmp_path):
    chest, door = add_chest(tmp_path), add_box("Door", (1, 1, 1))
    key(door, "rotation_euler", {1: (0, 0, 0), 9: (0, 0, 1)})
    twin, own = door.copy(), door.animation_data.action
    bpy.context.scene.collection.objects.link(twin)
    twins_path = over(FRAMES, lambda: shown(twin))
    kinerig().retarget(chest, door)
    (baked,) = kinerig().bake_retarget(chest)
    assert over(FRAMES, lambda: shown(twin)) == pytest.approx(twins_path)
    key(door, "color", {3: (1, 0, 0, 1)})
    kinerig().remove_retarget(chest)
    assert baked.use_fake_user and door.animation_data.action == own
    assert over(FRAMES, lambda: shown(door)) == pytest.approx(twins_path)


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_duplicate_of_a_live_target_gets_pairs_of_its_own(tmp_path, is_linked):
    chest, door = add_chest(tmp_path), add_box("Door", (1, 1, 1))
    kinerig().retarget(chest, door, axis="Z", pivot=(1, 0, 0))
    door.shape_key_add(), door.shape_key_add(name="bulge")
    kinerig().retarget(chest, door, shape_key="bulge")
    bpy.ops.object.duplicate(linked=is_linked)
    twin = bpy.context.object
    assert [pair.target for pair in kinerig().pairs(chest)] == [door, door, twin, twin][: 4 - is_linked]
    kinerig().retime(chest, start=4)
    bulge, shares = twin.data.shape_keys.key_blocks["bulge"], lid_share(FRAMES - 4)
    swung = np.array([turn(LID_TRAVEL * share, "Z", (1, 0, 0)) for share in shares])
    assert over(FRAMES, lambda: shown(twin)) == pytest.approx(swung, abs=1e-4)
    assert over(FRAMES, lambda: bulge.value) == pytest.approx(shares, abs=1e-4)
    kinerig().remove_retarget(chest)
    assert not twin.constraints and twin.data.shape_keys.animation_data is None


def test_any_number_in_any_datablock(tmp_path):
    chest, cube, lamp = add_chest(tmp_path), bpy.data.objects["Cube"], bpy.data.objects["Light"]
    cube[AWKWARD] = 0.5
    rough = 'node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value'
    places = [(lamp, "data.energy"), (cube.active_material, rough), (cube, "scale[2]")]
    places.append((cube, f'["{bpy.utils.escape_identifier(AWKWARD)}"]'))
    before = [block.path_resolve(path) for block, path in places]
    for block, path in places:
        kinerig().retarget(chest, block, path=path, start=0.2, end=0.8)
    for step in (bpy.ops.kinerig.retarget_live, bpy.ops.kinerig.retarget_bake):
        step()
        seen = over(FRAMES, lambda: [block.path_resolve(path) for block, path in places])
        assert pytest.approx(np.tile(0.2 + 0.6 * SHARES, (4, 1)), abs=1e-5) == seen.T
    kinerig().remove_retarget(chest)
    assert [block.path_resolve(path) for block, path in places] == before


def test_bad_pairs_are_refused_and_change_nothing(tmp_path):
    chest, other, arm = add_chest(tmp_path), add_chest(tmp_path, name="other"), add_armature(ARM)
    cube = bpy.data.objects["Cube"]
    bpy.ops.object.mode_set(mode="EDIT")
    arm.data.edit_bones["arm"].use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")
    kinerig().retarget(other, cube, path="location[0]")
    before = snapshot()
    for target, settings, words in (
        (cube, {"path": "location"}, "not one number"),
        (cube, {"path": "location.x"}, "by its index"),
        (cube, {"path": "users"}, "cannot animate"),
        (cube, {"path": "name"}, "not one number"),
        (cube, {"path": "nothing"}, "no property nothing"),
        (cube, {"path": "location[0]"}, "other drives this already"),
        (bpy.context.scene, {"path": "frame_end"}, "cannot animate"),
        (cube, {"shape_key": "smile"}, 'no shape key named "smile"'),
        (cube, {"axis": (0, 0, 0)}, "no direction"),
        (cube, {"joint": 5}, "no part 5"),
        (cube, {"colour": 5}, "no setting colour"),
        (arm, {"bone": "arm", "motion": "SLIDE"}, "connected to its parent"),
        (chest, {"bone": "Hinge 1"}, "cannot drive itself"),
        (chest, {}, "not the rig itself"),
    ):
        with refused(words):
            kinerig().retarget(chest, target, **settings)
        assert not kinerig().pairs(chest)
    with refused("not a rig"):
        kinerig().retarget(arm, cube)
    assert snapshot() == before


def test_a_deleted_target_drops_out_and_a_deleted_rig_can_still_be_taken_off(tmp_path):
    chest, door, cube = add_chest(tmp_path), add_box("Door", (1, 1, 1)), bpy.data.objects["Cube"]
    add_driver(cube, "scale", "2", 0)
    kinerig().retarget(chest, door)
    kinerig().retarget(chest, cube, path="scale[0]", start=1, end=3)
    bpy.ops.object.delete()
    kinerig().pairs(chest)[1].end = 5
    assert kinerig().pairs(chest)[0].problem == "Door has been deleted."
    assert over(FRAMES, lambda: cube.scale.x) == pytest.approx(1 + 4 * SHARES, abs=1e-5)
    with refused("Pair 1: Door has been deleted"):
        kinerig().bake_retarget(chest)
    bpy.data.batch_remove([chest, door])
    bpy.ops.kinerig.remove_retarget()
    assert over([5], lambda: cube.scale.x) == [2]


def test_a_linked_rig_can_drive_and_a_linked_target_needs_an_override(tmp_path):
    add_chest(tmp_path), add_armature(ARM)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_factory_startup=True, use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["chest", "Armature"]
    chest, arm = linked.objects
    for each in linked.objects:
        bpy.context.scene.collection.objects.link(each)
    with refused("Armature is linked from another file"):
        kinerig().retarget(chest, arm)
    arm = arm.override_hierarchy_create(bpy.context.scene, bpy.context.view_layer, do_fully_editable=True)
    rest = shown(arm.pose.bones["arm"])
    kinerig().retarget(chest, arm)
    kinerig().retime(chest, start=4)
    for step in (bpy.ops.kinerig.retarget_live, bpy.ops.kinerig.retarget_bake):
        step()
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
        seen = over(FRAMES + 3, lambda: shown(bpy.data.objects["Armature", None].pose.bones["arm"]))
        assert seen == pytest.approx(rest @ [turn(LID_TRAVEL * share, "X") for share in SHARES], abs=1e-4)


def test_joints_find_bones_by_their_locks_and_tree_and_selected_doors_by_their_side(tmp_path):
    joints = [joint("slide", 1), joint("hinge", 1), joint("hinge", 1, parent=2)]
    lamp = add_rig(tmp_path, joints)
    arm = add_armature(ARM | {"hand": ((0, 1, 2), (0, 2, 2), "arm"), "tray": ((1, 0, 0), (2, 0, 0), "root")})
    arm.pose.bones["tray"].lock_rotation, arm.pose.bones["tray"].lock_location = (True,) * 3, (True, True, False)
    kinerig().retarget(lamp, arm)
    found = [(pair.bone, pair.motion, pair.axis) for pair in kinerig().pairs(lamp)]
    assert found == [("tray", "SLIDE", "Z"), ("arm", "TURN", "X"), ("hand", "TURN", "X")]

    sides = [joint("hinge", 1, axis=(0, 0, 1), origin=(x, 0, 0)) for x in (5, -5)]
    bpy.context.scene.kinerig_retargets.source = wardrobe = add_rig(tmp_path, sides, name="wardrobe")
    left, _ = (add_box(name, (1, 0.1, 2), location=(x, 0, 0)) for name, x in (("Left", 4), ("Right", 5)))
    left.select_set(True)
    bpy.ops.kinerig.retarget()
    assert [(pair.part, pair.target.name) for pair in kinerig().pairs(wardrobe)] == [(1, "Right"), (2, "Left")]
    assert [(pair.axis, pair.pivot.x) for pair in kinerig().pairs(wardrobe)] == [("Z", 0.5), ("-Z", -0.5)]


def test_pivot_buttons(tmp_path):
    chest, door = add_chest(tmp_path), add_box("Door", (1, 0.2, 2), location=(5, 0, 0))
    bpy.ops.kinerig.retarget()
    pair, seen = kinerig().pairs(chest)[0], set()
    for _ in range(4):
        bpy.ops.kinerig.place_pivot(at="EDGE")
        seen.add(tuple(np.round(np.array(pair.pivot, float), 4)))
    assert seen == {(x, y, 0) for x in (-0.5, 0.5) for y in (-0.1, 0.1)}
    bpy.context.scene.cursor.location = (6, 1, 0)
    bpy.ops.kinerig.place_pivot(at="CURSOR")
    assert tuple(pair.pivot) == pytest.approx((1, 1, 0))
    for each in (*door.data.polygons, *door.data.edges):
        each.select = False
    for vertex in door.data.vertices:
        vertex.select = vertex.co.y > 0 and vertex.co.z > 0
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.kinerig.place_pivot(at="EDGE")
    assert (*np.abs(pair.unit_axis()), *pair.pivot) == pytest.approx((1, 0, 0, 0, 0.1, 1))


def test_a_corrected_rig_takes_over_the_pairs(tmp_path):
    chest, cube = add_chest(tmp_path), bpy.data.objects["Cube"]
    kinerig().retarget(chest, cube, axis="Z", mode="AMOUNT")
    kinerig().retime(chest, start=4)
    bpy.data.batch_remove(module("fingerprint").own_data(add_chest(tmp_path, travel=0.5, name="better")))
    module("placing").replace_rig(chest, tmp_path / "better", ())
    assert [each.name for each in bpy.context.scene.objects if each.type == "ARMATURE"] == ["chest"]
    expected = np.array([turn(0.5 * share, "Z") for share in SHARES])
    assert over(FRAMES + 3, lambda: shown(cube)) == pytest.approx(expected, abs=1e-4)
