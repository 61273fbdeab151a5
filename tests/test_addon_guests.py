"""Several takes in one render, and the motion that flow and blur need."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import KEEPER, module, script_backend, stored_take
from blender_takes import stored_capture, stored_soft
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import read_take
from render_scenes import ball, imported_rig, linked, unsettle

pytest_plugins = ["blender_extension"]


@pytest.fixture
def rig(inputs, tmp_path):
    script_backend(tmp_path, KEEPER)
    stored_take(tmp_path / "first")
    return imported_rig(tmp_path / "first")


def added(store, folder):
    store(folder)
    bpy.ops.kinerig.import_take(directory=str(folder))
    return bpy.context.object


def duplicate(root, shares_data=False):
    for each in bpy.context.scene.objects:
        each.select_set(root in (each, each.parent))
    bpy.context.view_layer.objects.active = root
    bpy.ops.object.duplicate(linked=shares_data)
    return bpy.context.object


def stored_room(folder):
    capture = stored_capture(folder)
    write_record(folder, replace(capture, set=replace(capture.set, is_cut_out=False)), folder)


def removals():
    cast = module("staging.cast")
    return [(each, set(cast.removed_labels(each))) for each in cast.cast_of(module("record").chosen_root(None))]


@pytest.mark.parametrize("shares_data", [False, True])
def test_a_duplicate_is_a_guest_with_its_own_place_time_pose_and_edits(rig, handed, tmp_path, shares_data):
    alone, twin = handed("render_animation"), duplicate(rig, shares_data)
    twin.location, twin.kinerig_start = (2, 0, 0), 3
    module("staging.adding").add_box(twin, "remove")
    shot = handed("render_animation")
    (guest,) = shot.guests
    assert not alone.guests and alone.later is None and not alone.edits.removed
    assert shot.poses == pytest.approx(alone.poses) and shot.camera_from_world == pytest.approx(alone.camera_from_world)
    assert guest.take == str(tmp_path / "first") and guest.shot.times == pytest.approx(shot.times - 2)
    assert guest.shot.poses[2:] == pytest.approx(shot.poses[:-2], abs=1e-5) and guest.shot.meshes is None
    assert guest.shot.camera_from_world == pytest.approx(shot.camera_from_world @ np.array(twin.matrix_world), abs=1e-5)
    assert (len(shot.edits.boxes), len(guest.shot.edits.boxes)) == (0, 1)
    assert (shot.edits.removed, guest.shot.edits.removed) == ((), ("set", "hands"))


def test_a_soft_take_and_its_footage_start_later_together(rig, tmp_path):
    soft, scene = added(stored_soft, tmp_path / "soft"), bpy.context.scene
    camera = module("record").footage_camera(soft)

    def seen(frame):
        scene.frame_set(frame)
        (skin,) = (each for each in soft.children if each.type == "MESH" and not each.hide_render)
        player = camera.data.background_images[0].image_user
        picture = frame - player.frame_start + player.frame_offset
        return skin, skin.data.shape_keys and skin.data.shape_keys.eval_time, camera.location[:], picture

    before = [seen(frame) for frame in (1, 5)]
    soft.kinerig_start += 10
    assert [seen(frame) for frame in (11, 15)] == before


def test_a_retarget_follows_its_rig_to_a_new_start(rig):
    scene, door = bpy.context.scene, linked("Door")
    pairing = module("retarget.pairing")
    pairing.add_live(found := pairing.retarget_of(rig), door, 1, {"motion": "TURN"})
    module("retarget.jobs").retime(found, 30, 0.5, False, "OFF")
    scene.frame_set(36)
    before = np.array(door.matrix_world)
    rig.kinerig_start = 11
    scene.frame_set(36)
    assert np.array(door.matrix_world) == pytest.approx(before, abs=1e-4) and before[:3, :3].trace() < 2.9


def test_one_room_is_drawn_unless_the_user_asks_for_more(rig, tmp_path):
    soft, visitor = added(stored_soft, tmp_path / "soft"), {"set", "hands"}
    cut_out = added(stored_capture, tmp_path / "cut out")
    assert removals() == [(rig, set()), (cut_out, set()), (soft, visitor)]
    cut_out.hide_render = True
    bpy.context.scene.camera = module("record").footage_camera(soft)
    assert removals() == [(soft, set()), (rig, visitor)]
    rig.kinerig_without_set = False
    assert removals() == [(rig, set()), (soft, visitor)] and soft.kinerig_without_set
    soft.kinerig_without_set, soft.kinerig_without_object = False, True
    assert removals() == [(soft, {"object"}), (rig, set())]

    rig.kinerig.kept, soft.users_collection[0].hide_render = set(), True
    room = added(stored_room, tmp_path / "room")
    assert removals() == [(room, set()), (rig, visitor)]
    bpy.ops.kinerig.add_box(cut="crop")
    assert removals() == [(rig, set()), (room, set())]
    bpy.context.scene.kinerig_render.together = False
    assert removals() == [(room, set())]


def test_a_rig_whose_take_was_made_again_steps_out_of_renders(rig, handed, tmp_path):
    take = read_take(folder := tmp_path / "first")
    write_record(folder, replace(take, primitives=replace(take.primitives, centre=take.primitives.centre + 1)), folder)
    bpy.ops.kinerig.import_take(directory=str(folder))
    assert "chain is now disabled in renders" in module("running").status.message and not handed("render_view").guests
    rig.hide_render = False
    with pytest.raises(RuntimeError, match="reconstructed since chain was"):
        handed("render_view")


def test_no_take_is_drawn_as_the_users_object_and_a_disabled_one_takes_its_riders_along(rig, tmp_path):
    twin, inserts = duplicate(rig), module("views.inserts")
    added(stored_soft, tmp_path / "soft").parent = rig
    added(stored_capture, tmp_path / "capture").hide_render = True
    knob = ball((0, 0, 0), 0.1, (1, 0, 0), twin, twin.pose.bones[1].name)

    def own(which):
        return inserts.own_objects(module("staging.cast").cast_of(rig), which, True)

    assert own("all") == own("rig") == [knob]
    twin.hide_render = True
    assert own("all") == []


def test_the_next_frame_is_read_through_the_same_camera_when_blur_or_flow_need_it(rig, handed):
    scene, camera = bpy.context.scene, unsettle(rig)
    roving = handed("render_animation")
    scene.timeline_markers.new("start", frame=1).camera = camera
    scene.timeline_markers.new("cut", frame=4).camera = module("record").footage_camera(rig)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter, scene.frame_step = True, 0.25, 2
    shot = handed("render_animation")
    assert shot.shutter == 0.25 and shot.later.times == pytest.approx(shot.times + 1)
    assert shot.later.poses[:3] == pytest.approx(roving.poses[1::2])
    assert shot.later.camera_from_world[:2] == pytest.approx(roving.camera_from_world[[1, 3]])
    assert shot.later.lens[:2] == pytest.approx(roving.lens[[1, 3]])

    scene.render.use_motion_blur, scene.kinerig_render.flow, camera.data.kinerig_freeze.is_on = False, True, True
    shot = handed("render_animation")
    assert (
        shot.shutter == 0
        and shot.later.times[1] == 0
        and shot.later.poses[1] == pytest.approx(roving.poses[0], abs=1e-5)
    )


def test_what_is_not_keyed_is_no_motion(rig, handed):
    scene, slide = bpy.context.scene, rig.pose.bones[3]
    scene.frame_set(20)  # after the last key
    slide.rotation_euler.x, scene.camera.location.x, scene.kinerig_render.format = -0.3, 7, "exr"
    shot = handed("render_view")
    assert shot.later.poses == pytest.approx(shot.poses, abs=1e-5)
    assert shot.later.camera_from_world == pytest.approx(shot.camera_from_world, abs=1e-5)
    assert (slide.rotation_euler.x, scene.camera.location.x) == pytest.approx((-0.3, 7))
