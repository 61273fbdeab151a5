"""The active rig's result, and its corrections, against a scripted backend."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from blender_extension import OBEDIENT, module, script_backend, stored_take
from blender_takes import shown_vertices, the_armature, true_vertices
from kinerig.addon.recipes import without_edit
from kinerig.backend.geometry.rigid import transform
from kinerig.backend.take.hints import Assessment, Doubt, Recipe
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import read_take
from kinerig.backend.take.words import edit_text, hint_words, parse_edit

pytest_plugins = ["blender_extension"]

BOX = (10, 12, 60, 50)
DOUBT = Doubt(1, "The slide barely moves.", "Pull it all the way out.")
KINDS = ("objects", "meshes", "armatures", "cameras", "materials", "images", "actions", "collections")


@pytest.fixture(autouse=True)
def take(tmp_path, inputs):
    script_backend(tmp_path, OBEDIENT)
    recipe = Recipe(inputs.video, BOX, quality="draft")
    made = stored_take(tmp_path / "take", recipe=recipe, assessment=Assessment((0.9, 0.3, 0.7), (DOUBT,)))
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    return made


def names():
    return {kind: sorted(getattr(bpy.data, kind).keys()) for kind in KINDS}


def last_recipe(tmp_path):
    return read_take(tmp_path / "take").recipe


def reopen(tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))


def test_the_result_survives_reopening_without_its_take(tmp_path):
    (tmp_path / "take").rename(tmp_path / "gone")
    reopen(tmp_path)
    bpy.context.view_layer.objects.active = bpy.data.objects["Slide 2 shape 1"]
    record = module("record").active_rig(bpy.context).kinerig
    assert [(row.name, round(row.confidence, 2)) for row in record.joints] == [
        *(("Hinge 1", 0.9), ("Slide 2", 0.3), ("Hinge 3", 0.7))
    ]
    assert record.joints[0].travel == "229°"
    assert [(doubt.text, doubt.advice) for doubt in record.doubts_about(1)] == [(DOUBT.reason, DOUBT.advice)]
    assert record.is_doubtful() and not record.is_sure()


@pytest.mark.parametrize(
    ("assessment", "is_sure", "is_doubtful"),
    [
        (Assessment((0.9, 0.7, 1)), True, False),
        (Assessment((0.9, 0.5, 1)), False, True),
        (Assessment((1, 1, 1), (replace(DOUBT, joint=None),)), False, True),
        (Assessment(), False, False),
    ],
)
def test_only_a_confident_result_with_no_doubt_is_sure(tmp_path, assessment, is_sure, is_doubtful):
    stored_take(tmp_path / "other", assessment=assessment)
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "other"))
    assert (bpy.context.object.kinerig.is_sure(), bpy.context.object.kinerig.is_doubtful()) == (is_sure, is_doubtful)
    with pytest.raises(RuntimeError, match="does not say what it was made from"):
        bpy.ops.kinerig.flip_joint()


def test_corrections_add_up_and_each_can_be_taken_back(tmp_path):
    bpy.ops.kinerig.correct_mask(
        keep=[{"name": "", "frame": 3, "place": (20, 30)}], drop=[{"name": "", "frame": 4, "place": (5, 6)}]
    )
    bpy.ops.kinerig.set_joint_kind(joint=1, kind="slide")
    bpy.ops.kinerig.draw_hinge(joint=3, frame=2, start=(1, 2), end=(30, 40))
    reopen(tmp_path)
    bpy.ops.kinerig.flip_joint(joint=2)
    bpy.ops.kinerig.add_joint(frame=5, place=(7, 8))
    bpy.ops.kinerig.remove_joint(joint=2)
    words = ["--keep=3,20,30", "--drop=4,5,6", "--edit=1:slide", "--edit=3:line:2,1,2,30,40", "--edit=2:flip"]
    words += ["--edit=add:5,7,8", "--edit=2:remove"]
    assert hint_words(last_recipe(tmp_path).hints) == words
    assert the_armature().pose.bones.keys()[1] == the_armature().kinerig.joints[0].name == "Slide 1"
    for index in (4, 0):
        bpy.ops.kinerig.remove_correction(index=index)
        del words[index]
        assert hint_words(last_recipe(tmp_path).hints) == words
    assert (last_recipe(tmp_path).box, last_recipe(tmp_path).quality) == (BOX, "draft")


@pytest.mark.parametrize(
    ("edits", "unwanted", "joints_left", "expected"),
    [
        ("1:remove 1:flip 2:slide", 0, 2, "2:flip 3:slide"),
        ("2:remove 1:remove 1:flip", 0, 1, "1:remove 2:flip"),
        ("add:0,1,1 2:slide add:0,2,2 3:flip 1:free", 0, 3, "add:0,2,2 2:flip 1:free"),
        ("add:0,1,1 2:remove add:0,2,2 2:flip", 1, 2, "add:0,1,1 add:0,2,2 3:flip"),
    ],
)
def test_later_edits_stay_with_their_joints_when_one_is_taken_back(edits, unwanted, joints_left, expected):
    left = without_edit(tuple(map(parse_edit, edits.split())), unwanted, joints_left)
    assert " ".join(map(edit_text, left)) == expected


def test_a_correction_replaces_the_rig_where_it_stands_in_one_undo_step(tmp_path, take):
    scene, old = bpy.context.scene, the_armature()
    old.name, old.parent, old.location, old.scale = "My lamp", bpy.data.objects["Light"], (1, 2, 3), (2, 2, 2)
    scene.camera = module("record").footage_camera(old)
    for mode in ("EDIT", "POSE"):
        bpy.ops.object.mode_set(mode=mode)
    scene.frame_set(4)
    reopen(tmp_path)
    before, place = names(), np.array(the_armature().matrix_world)
    bpy.ops.ed.undo_push()
    bpy.ops.kinerig.flip_joint("EXEC_DEFAULT", True, joint=1)
    assert (the_armature().name, bpy.context.mode) == ("My lamp", "POSE")
    assert {kind: len(each) for kind, each in names().items()} == {kind: len(each) for kind, each in before.items()}
    assert names()["objects"] == before["objects"]
    assert bpy.context.scene.camera.parent == the_armature()
    assert shown_vertices(the_armature()) == pytest.approx(transform(place, true_vertices(take, 3)), abs=1e-4)
    assert [note.text for note in the_armature().kinerig.notes] == ["No depth model."]
    bpy.ops.ed.undo()
    assert names() == before
    bpy.ops.kinerig.flip_joint(joint=2)
    assert hint_words(last_recipe(tmp_path).hints) == ["--edit=2:flip"]


def test_a_view_over_the_footage_outlasts_a_correction_and_its_undo():
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(area=area, region=area.regions[-1]):
        bpy.ops.kinerig.view_footage()
    bpy.ops.ed.undo_push()
    for step in (lambda: bpy.ops.kinerig.flip_joint("EXEC_DEFAULT", True), bpy.ops.ed.undo, bpy.ops.ed.redo):
        step()
        assert area.spaces.active.camera.parent == the_armature()
        assert shape().visible_get(viewport=area.spaces.active)
    assert module("running").status.message == ""


def shape():
    return bpy.data.objects["Hinge 1 shape 1"]


def shader():
    return shape().active_material.node_tree.nodes["Principled BSDF"]


EDITS = {
    "vertex": lambda: setattr(shape().data.vertices[3].co, "x", 9),
    "uv": lambda: setattr(shape().data.uv_layers[0].uv[0], "vector", (0.123, 0.4)),
    "shape moved": lambda: setattr(shape().location, "z", 9),
    "shape deleted": lambda: bpy.data.objects.remove(shape()),
    "shape key": lambda: shape().shape_key_add(),
    "modifier": lambda: shape().modifiers.new("Bevel", "BEVEL"),
    "material": lambda: setattr(shader().inputs["Metallic"], "default_value", 1),
    "paint": lambda: bpy.data.images["chain texture"].pixels.foreach_set([0.5] * 1024),
    "key": lambda: the_armature().pose.bones["Hinge 1"].keyframe_insert("rotation_euler", index=0, frame=40),
    "limit": lambda: setattr(the_armature().pose.bones["Hinge 1"].constraints[0], "max_x", 0.1),
    "child": lambda: setattr(bpy.data.objects["Cube"], "parent", the_armature()),
    "target": lambda: setattr(bpy.data.objects["Cube"].constraints.new("TRACK_TO"), "target", shape()),
    "shared material": lambda: bpy.data.objects["Cube"].data.materials.append(shape().active_material),
    "custom property": lambda: shape().__setitem__("mass", 3),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_any_work_on_a_rig_is_noticed(edit):
    assert not module("fingerprint").is_edited(the_armature())
    edit()
    assert module("fingerprint").is_edited(the_armature())


def test_an_edited_rig_is_kept_switched_off_and_its_path_carries_over(take):
    old, cube = the_armature(), bpy.data.objects["Cube"]
    mesh = shape()
    mesh.data.vertices[3].co.x, cube.parent = 9, old
    for frame, height in ((1, 0), (7, 5)):
        old.location.z = height
        old.keyframe_insert("location", frame=frame)
    bpy.ops.kinerig.flip_joint(joint=1)
    assert 'unticked collection "chain (old)"' in module("running").status.message
    assert mesh.data.vertices[3].co.x == 9 and cube.parent == old and cube.visible_get()
    assert not {old.name, mesh.name} & set(bpy.context.view_layer.objects.keys())
    bpy.context.scene.frame_set(7)
    assert shown_vertices(bpy.context.object) == pytest.approx(np.add(true_vertices(take, 6), (0, 0, 5)), abs=1e-4)
    assert cube.matrix_world.translation.z == pytest.approx(5)


def test_trimming_keeps_the_timeline_and_moves_the_box_with_the_object(tmp_path, take):
    masks = np.zeros((2, 32, 48), bool)
    masks[1, 4:10, 20:30] = True
    (tmp_path / "take" / "stages" / "masks-0").mkdir(parents=True)
    np.savez(tmp_path / "take" / "stages" / "masks-0" / "arrays.npz", frames=[0, 3], subject=masks)
    tuning = the_armature().kinerig.tuning
    tuning.use_frames, tuning.first, tuning.quality, tuning.use_length, tuning.length = True, 2, "best", True, 0.3
    bpy.ops.kinerig.apply_settings()
    recipe = last_recipe(tmp_path)
    assert hint_words(recipe.hints) == ["--frames=2,6", "--length=0.3"]
    assert (recipe.box, recipe.quality) == ((40, 8, 60, 20), "best")
    bpy.context.scene.frame_set(4)
    assert shown_vertices(the_armature()) == pytest.approx(true_vertices(take, 1), abs=1e-4)
    bpy.ops.kinerig.remove_correction(index=0)
    assert (last_recipe(tmp_path).box, last_recipe(tmp_path).hints.frames) == (BOX, None)


def test_a_refused_correction_leaves_the_rig_and_its_list(tmp_path, take):
    before, old = names(), the_armature()
    with pytest.raises(RuntimeError, match="no joint 4"):
        bpy.ops.kinerig.remove_joint(joint=4)
    script_backend(tmp_path, "print(json.dumps(dict(error='Nothing moves there.')))")
    with pytest.raises(RuntimeError, match="Nothing moves there"):
        bpy.ops.kinerig.add_joint()
    write_record(tmp_path / "take", replace(take, recipe=Recipe("/other.mp4")), tmp_path / "take")
    with pytest.raises(RuntimeError, match="another video's take"):
        bpy.ops.kinerig.flip_joint()
    assert (names(), the_armature(), old.kinerig.recipe().hints.edits) == (before, old, ())


def test_wrapping_fills_lines_and_loses_no_letter():
    lines = module("widgets").wrap("Film it  again, from /a/very/long/path/to/it.", lambda line: len(line) <= 14)
    assert lines[0] == "Film it again," and max(map(len, lines)) == 14
    assert "".join(lines).replace(" ", "") == "Filmitagain,from/a/very/long/path/to/it."


def shown():
    return module("overlay").Placement.within(np.array([200, 100]), np.zeros(2), np.array([400, 200]))


@pytest.mark.parametrize("by", ["drag", "clicks"])
def test_a_hinge_is_drawn_by_a_drag_or_two_clicks_and_cut_along_itself(by):
    gesture = module("gestures").LineGesture("")
    gesture.press(3, (100, 50), shown(), False)
    if by == "clicks":
        gesture.release(3, (101, 50), shown())
        assert not gesture.done
        gesture.press(3, (300, 70), shown(), False)
    gesture.release(3, (300, 70), shown())
    assert gesture.done and [(end.frame, end.x, end.y) for end in gesture.ends] == [(3, 100, 50), (3, 200, 60)]


def test_mask_clicks_can_be_taken_back_and_must_be_on_the_picture():
    gesture = module("gestures").MaskGesture("")
    gesture.key("RET")
    assert not gesture.done
    for frame, point, ctrl in ((0, (5, 5), False), (1, (7, 7), True), (1, (-3, 7), False), (2, (9, 9), False)):
        gesture.press(frame, point, shown(), ctrl)
    gesture.key("BACK_SPACE")
    gesture.key("RET")
    assert gesture.done and [(click.frame, is_kept) for click, is_kept in gesture.clicks] == [(0, True), (1, False)]
