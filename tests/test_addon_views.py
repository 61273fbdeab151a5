"""The Render panel, against a scripted backend that keeps what it is handed."""

import json
import math
import shutil
from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import KEEPER, module, script_backend, stored_take
from kinerig.backend.geometry.camera import project
from kinerig.backend.geometry.rigid import invert, transform
from kinerig.backend.take.records import write_record
from render_scenes import SIZE, ball, centroid, composited, cycles_picture, imported_rig, linked, unsettle

pytest_plugins = ["blender_extension"]


@pytest.fixture
def take(inputs, tmp_path):
    script_backend(tmp_path, KEEPER)
    return stored_take(tmp_path / "clip.take")


@pytest.fixture
def rig(take, tmp_path):
    return imported_rig(tmp_path / "clip.take")


@pytest.fixture
def scene(rig):
    return bpy.context.scene


def filmed_poses(take):
    return take.skeleton.world_from_rest().swapaxes(0, 1)


@pytest.mark.parametrize(
    ("fit", "aspect", "portrait"), [("AUTO", (1, 1), True), ("AUTO", (1, 1.5), False), ("VERTICAL", (1.3, 1), False)]
)
def test_the_shot_projects_as_cycles_does(rig, scene, handed, tmp_path, fit, aspect, portrait):
    camera, render = unsettle(rig), scene.render
    camera.data.sensor_fit, render.pixel_aspect_x, render.pixel_aspect_y = fit, *aspect
    if portrait:
        render.resolution_x, render.resolution_y = render.resolution_y, render.resolution_x
    scene.timeline_markers.new("start", frame=1).camera = camera
    scene.timeline_markers.new("cut", frame=6).camera = module("record").footage_camera(rig)
    scene.frame_step, scene.kinerig_render.objects = 3, "none"
    shot = handed("render_animation")
    assert shot.names == ("Scene_0001", "Scene_0004", "Scene_0007") and shot.meshes is None
    assert shot.sizes.tolist() == [list(SIZE[::-1] if portrait else SIZE)] * 3

    for child in rig.children:
        child.hide_render = child.type == "MESH"
    places, parts = np.array([(0.4, 0, 0.1), (-0.1, 0.3, -0.2), (0, -0.3, 0.3)]), [0, 2, 3]
    for place, part, colour in zip(places, parts, np.eye(3), strict=True):
        ball(place, 0.06, colour, rig, rig.pose.bones[part].name)
    bpy.context.scene.world = None
    for index, frame in enumerate((1, 4, 7)):
        scene.frame_set(frame)
        picture = cycles_picture(tmp_path / f"{frame}.exr")
        in_camera = transform(shot.camera_from_world[index] @ shot.poses[index, parts], places)
        seen = [centroid(picture[..., channel]) for channel in range(3)]
        assert np.abs(project(shot.lens[index], in_camera) - seen).max() < 0.25


def test_time_follows_the_clip_at_another_rate_and_from_a_later_start(take, handed, tmp_path):
    write_record(folder := tmp_path / "clip.take", replace(take, clip=replace(take.clip, first_frame=20)), folder)
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start = 48, 3
    imported_rig(folder)
    shot = handed("render_animation")
    assert shot.times == pytest.approx([0, 0.5, 1, 1.5, 2]) and shot.fps == 48
    assert shot.poses[::2] == pytest.approx(filmed_poses(take)[:3], abs=1e-5)
    assert shot.camera_from_world[::2] == pytest.approx(invert(take.cameras.world_from_camera[:3]), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "value"), [("location", (1, 0, 0)), ("rotation_euler", (0, 1, 0)), ("scale", (2,) * 3)]
)
def test_a_rig_whose_transform_was_applied_is_not_rendered_in_the_wrong_place(rig, name, value):
    module("editing.pivots").move_pivot(rig, 0, (0, 0, 0))
    setattr(rig, name, value)
    assert module("takes").root_take(rig)
    bpy.ops.object.transform_apply()
    with pytest.raises(Exception, match="has been applied"):
        module("takes").root_take(rig)


def test_what_is_not_keyed_is_rendered_and_survives_an_animation(take, rig, scene, handed):
    camera, hinge = unsettle(rig), rig.pose.bones[1]
    rig["wobble"] = 0.0
    rig.keyframe_insert('["wobble"]')
    scene.frame_set(3)
    hinge.rotation_euler.x, camera.data.lens, rig["wobble"] = 0.1, 20, 0.5
    assert handed("render_animation").poses == pytest.approx(filmed_poses(take), abs=1e-5)
    assert (scene.frame_current, hinge.rotation_euler.x, camera.data.lens) == pytest.approx((3, 0.1, 20))
    assert rig["wobble"] == 0.5
    view = handed("render_view")
    step = replace(take.skeleton.joints[0], values=np.array([0.1])).steps()[0]
    assert view.poses[0, 1] == pytest.approx(take.skeleton.world_from_base[2] @ step, abs=1e-5)
    assert view.times.tolist() == [2] and view.lens[0, 0] == pytest.approx(20 / 36 * SIZE[0])


def test_disabled_cameras_and_armatures_are_read_truly_or_refused(take, rig, scene, handed):
    unsettle(rig)
    expected = handed("render_animation")
    scene.camera.hide_viewport = rig.hide_viewport = True
    shot = handed("render_animation")
    assert shot.camera_from_world == pytest.approx(expected.camera_from_world)
    assert shot.poses == pytest.approx(expected.poses) and shot.lens == pytest.approx(expected.lens)
    scene.camera = linked("Plain", bpy.data.cameras.new("Plain"))
    rig.hide_viewport, rig.users_collection[0].hide_viewport = False, True
    with pytest.raises(RuntimeError, match="disabled in viewports"):
        handed("render_animation")


def test_edited_and_hidden_primitives_go_with_the_shot(take, rig, handed):
    first, second = sorted((each for each in rig.children if each.type == "MESH"), key=lambda each: each.name)[:2]
    first.scale.x = 2
    assert len(handed("render_view").meshes) == 5
    first.scale.x, second.hide_render = 1, True
    assert len(handed("render_view").meshes) == 4


def test_settings_become_options_and_a_still_never_replaces_another(rig, scene, handed, tmp_path):
    settings, scene.camera.name = scene.kinerig_render, "../a: b"
    settings.format, settings.matte, rig.kinerig_without_hands, settings.tune = "video", True, True, False
    settings.overwrite, scene.view_settings.view_transform = True, "AgX"
    assert [handed("render_view").names for _ in range(2)] == [("___a__b_0001",), ("___a__b_0001_v2",)]
    words = set(json.loads((tmp_path / "kept" / "words.json").read_text()))
    assert {
        f"--output={tmp_path / 'clip.renders'}",
        "--format=png",
        "--pass=matte",
        "--no-tune",
    } < words
    assert not words & {"--overwrite", "--preview", "--clean-plate"}
    image = bpy.data.images["___a__b_0001_v2.png"]
    assert not image.use_view_as_render and image.colorspace_settings.name == "sRGB"
    handed("preview_animation")
    assert "--preview" in json.loads((tmp_path / "kept" / "words.json").read_text())
    assert bpy.data.images["___a__b_0001.png.001"].source == "SEQUENCE"


def test_what_cannot_be_rendered_is_refused_by_name(take, rig, scene, handed, tmp_path):
    scene.timeline_markers.new("start", frame=1).camera = filmed = scene.camera
    scene.timeline_markers.new("cut", frame=5).camera = flat = linked("Flat", bpy.data.cameras.new("Flat"))
    flat.data.type = "ORTHO"
    with pytest.raises(RuntimeError, match="Flat is orthographic"):
        handed("render_animation")
    assert (scene.frame_current, scene.camera) == (1, filmed)
    with pytest.raises(Exception, match="not 'jpg'"):
        module("views.rendering").render_view(format="jpg")
    filmed.data.type = "PANO"
    with pytest.raises(RuntimeError, match="panoramic"):
        handed("render_view")
    filmed.data.type, scene.render.resolution_x = "PERSP", 20000
    with pytest.raises(RuntimeError, match="outside the limits"):
        handed("render_view")
    moved = replace(take.primitives, centre=take.primitives.centre + 1)
    write_record(folder := tmp_path / "clip.take", replace(take, primitives=moved), folder)
    with pytest.raises(RuntimeError, match="reconstructed since"):
        handed("render_view")
    shutil.rmtree(folder)
    with pytest.raises(RuntimeError, match="has moved"):
        handed("render_view")


@pytest.mark.parametrize("move", ["orbit", "dolly", "frozen"])
def test_an_added_camera_starts_as_filmed_and_is_undone(take, rig, scene, handed, move):
    rig.location, rig.scale, rig.rotation_euler = (1, 2, 3), (2, 2, 2), (0.3, 0, 1)
    scene.frame_set(4)
    filmed = handed("render_animation")
    bpy.ops.ed.undo_push()
    before, start = bpy.data.objects.keys(), 3 if move == "frozen" else 0
    bpy.ops.kinerig.add_camera("EXEC_DEFAULT", True, move=move, angle=0.5, approach=0.25)
    shot = handed("render_animation")
    assert shot.camera_from_world[0] == pytest.approx(filmed.camera_from_world[start], abs=1e-4)
    assert shot.lens[0] == pytest.approx(filmed.lens[start], abs=1e-3)
    assert shot.times == pytest.approx(np.full(7, 3) if move == "frozen" else filmed.times)
    assert shot.poses == pytest.approx(filmed.poses[shot.times.astype(int)], abs=1e-5)
    centre = module("views.cameras")._centre(take, start)
    first, last = transform(shot.camera_from_world[[0, -1]], centre)
    assert last == pytest.approx(first * (0.75 if move == "dolly" else 1), abs=1e-4)
    turn = np.linalg.solve(shot.camera_from_world[-1], shot.camera_from_world[0])
    assert math.atan2(turn[1, 0], turn[0, 0]) == pytest.approx(0 if move == "dolly" else 0.5, abs=1e-4)
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == before


@pytest.mark.parametrize("button", ["render_view", "render_animation"])
def test_own_objects_are_drawn_in_the_shots_pose_and_the_scene_is_left_alone(rig, scene, handed, tmp_path, button):
    camera, place = unsettle(rig), np.array([0.1, 0.3, -0.2])
    knob = ball(place, 0.08, (1, 0, 0), rig, rig.pose.bones[1].name)
    if button == "render_view":
        with bpy.context.temp_override(
            active_object=(lid := bpy.data.objects["Hinge 1 shape 1"]), selected_editable_objects=[knob, lid]
        ):
            assert bpy.ops.object.join() == {"FINISHED"}
    ball((1, 2, 0.5), 1, (0, 1, 0))
    scene.frame_set(3)
    rig.pose.bones[1].rotation_euler.x, scene.frame_step = 0.1, 6
    camera.data.kinerig_freeze.is_on = button == "render_animation"
    before = bpy.data.objects.keys(), scene.render.filepath, scene.render.film_transparent, bpy.data.filepath
    shot = handed(button)
    assert before == (bpy.data.objects.keys(), scene.render.filepath, False, "")
    for index, name in enumerate(shot.names):
        alpha = composited(tmp_path / "kept" / "inserts" / f"{name}.exr", "Combined")[..., 3]
        expected = project(shot.lens[index], transform(shot.camera_from_world[index] @ shot.poses[index, 1], place))
        assert centroid(alpha) == pytest.approx(expected, abs=0.25)
