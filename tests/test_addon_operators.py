"""The installed extension's operators, against a scripted backend that speaks the protocol."""

import importlib
import json
import shlex
import sys
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from blender_takes import chain_take, shown_vertices, the_armature, true_vertices
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import FORMAT, HEADER, VERSION

EXTENSION = "bl_ext.user_default.kinerig"


def module(name):
    return importlib.import_module(f"{EXTENSION}.addon.{name}")


@pytest.fixture(scope="module", autouse=True)
def installed(extension_zip):
    bpy.ops.extensions.package_install_files(filepath=str(extension_zip), repo="user_default", enable_on_install=True)
    yield
    bpy.ops.preferences.addon_disable(module=EXTENSION)


@pytest.fixture(autouse=True)
def inputs(installed, tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.context.preferences.addons[EXTENSION].preferences.python = ""
    bpy.context.scene.kinerig.video = str(tmp_path / "-my clip é; $HOME.mp4")
    return bpy.context.scene.kinerig


@pytest.fixture
def take(tmp_path):
    folder = tmp_path / "take"
    made = chain_take(folder, fps=24)
    write_record(folder, made, folder)
    (folder / HEADER).write_text(json.dumps({"format": FORMAT, "version": VERSION, "result": "."}))
    return made


def script_backend(folder, body):
    script = folder / "python"
    (folder / "backend.py").write_text(f"import json, os, sys\n{body}")
    script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(folder / "backend.py")])} "$@"')
    script.chmod(0o755)
    bpy.context.preferences.addons[EXTENSION].preferences.python = str(script)


def test_reconstruct_passes_the_inputs_on_and_adds_the_rig_in_one_undo_step(tmp_path, inputs, take):
    script_backend(
        tmp_path,
        f"json.dump(sys.argv[1:], open({str(tmp_path / 'words')!r}, 'w'))\n"
        f"print(json.dumps(dict(take={str(tmp_path / 'take')!r}, summary='Three joints.')))",
    )
    inputs.box, inputs.depth = (0, 2, 30, 40), str(tmp_path / "depth")
    bpy.ops.ed.undo_push()
    before = bpy.data.objects.keys()
    assert bpy.ops.kinerig.reconstruct("EXEC_DEFAULT", True) == {"FINISHED"}
    assert json.loads((tmp_path / "words").read_text()) == [
        *("-m", "kinerig", "reconstruct", f"--output={inputs.video}.take", "--box=0,2,30,40"),
        *(f"--depth={inputs.depth}", "--progress=json", "--", inputs.video),
    ]
    assert shown_vertices(the_armature()) == pytest.approx(true_vertices(take, 0), abs=2e-5)
    assert module("running").status.message == "Three joints. Added chain on frames 1 to 7."
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == before


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ("print(json.dumps(dict(error='It is not a video.'))); sys.exit(1)", "It is not a video."),
        ("sys.exit('It is cut short.')", "It is cut short."),
        ("import kinerig_is_missing", "The backend failed: ModuleNotFoundError: No module named 'kinerig_is_missing'."),
        ("os.kill(os.getpid(), 9)", "The backend stopped with code -9, perhaps for lack of memory."),
    ],
)
def test_a_failed_job_shows_one_sentence_and_adds_nothing(tmp_path, body, sentence):
    script_backend(tmp_path, body)
    with pytest.raises(RuntimeError) as raised:
        bpy.ops.kinerig.reconstruct()
    assert str(raised.value).strip() == f"Error: {sentence}"
    assert module("running").status.message == sentence
    assert not bpy.data.armatures


def test_a_missing_interpreter_is_named(tmp_path):
    bpy.context.preferences.addons[EXTENSION].preferences.python = str(tmp_path / "gone")
    with pytest.raises(RuntimeError, match="gone could not be started"):
        bpy.ops.kinerig.draw_box()


def test_nothing_runs_or_downloads_before_set_up_with_online_access_off():
    bpy.context.preferences.system.use_online_access = False
    assert not bpy.ops.kinerig.reconstruct.poll()
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        bpy.ops.kinerig.set_up_backend()
    assert not module("settings").own_environment().folder.exists()


def test_the_backend_stays_offline_when_blender_does(tmp_path):
    bpy.context.preferences.system.use_online_access = False
    script_backend(tmp_path, "print(json.dumps(dict(error='offline=' + os.environ['HF_HUB_OFFLINE'])))")
    with pytest.raises(RuntimeError, match="offline=1"):
        bpy.ops.kinerig.reconstruct()


@pytest.mark.parametrize("way", ["escape", "button"])
def test_a_running_job_lets_events_through_until_it_is_cancelled(way):
    """Timers never fire under the bpy wheel, so the events are handed over here."""
    running, closed = module("running"), []

    def job():
        try:
            yield module("jobs").Progress("Tracking", 0.5, 3)
        finally:
            closed.append(True)

    def send(kind):
        return operator.modal(bpy.context, SimpleNamespace(type=kind, value="PRESS"))

    operator = running.JobOperator()
    operator.job = running.status.job = job()
    running.status.timer = bpy.context.window_manager.event_timer_add(1)
    assert send("TIMER") == send("G") == {"PASS_THROUGH"}
    assert running.status.progress.stage == "Tracking"
    assert not bpy.ops.kinerig.set_up_backend.poll()
    if way == "button":
        bpy.ops.kinerig.cancel()
    assert "CANCELLED" in send("ESC" if way == "escape" else "MOUSEMOVE")
    assert closed and bpy.ops.kinerig.set_up_backend.poll()


def test_a_finished_job_waits_while_the_user_edits_a_mesh():
    assert module("operators").users_work() is None
    bpy.ops.object.mode_set(mode="EDIT")
    assert module("operators").users_work() == "Waiting for Object Mode"


def test_import_needs_no_backend_and_viewing_it_leaves_the_scenes_camera(tmp_path, take):
    own_camera = bpy.context.scene.camera
    bpy.ops.kinerig.import_take(directory=str(tmp_path / "take"))
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(area=area, region=area.regions[-1]):
        bpy.ops.kinerig.view_footage()
        assert area.spaces.active.camera.parent == the_armature()
        assert bpy.context.scene.camera == own_camera
        assert not bpy.data.objects["Cube"].local_view_get(area.spaces.active)
        bpy.ops.kinerig.view_footage()
    assert area.spaces.active.camera == bpy.context.scene.camera == own_camera
    with pytest.raises(RuntimeError, match="lost its preview"):
        bpy.ops.kinerig.open_preview()
    with pytest.raises(RuntimeError, match="is not a take"):
        bpy.ops.kinerig.import_take(directory=str(tmp_path))


def test_a_new_video_inherits_neither_the_box_nor_the_take(tmp_path, inputs, take):
    inputs.box, inputs.output = (1, 2, 3, 4), str(tmp_path / "take")
    inputs.video = str(tmp_path / "other.mov")
    assert not any(inputs.box)
    assert inputs.take_folder() == tmp_path / "other.mov.take"


def test_a_drag_gives_the_box_in_the_pictures_pixels():
    shown = module("drag_box").Placement.within(np.array([1080, 1920]), np.array([0, 20]), np.array([1000, 500]))
    assert shown.box((400, 400), (450, 300)) == shown.box((450, 400), (400, 300)) == [140, 400, 340, 800]
    assert shown.in_region([140, 400, 340, 800]) == (400, 300, 450, 400)
    assert shown.box((0, 0), (2000, 2000)) == [0, 0, 1080, 1920]
    assert shown.box((400, 400), (402, 300)) is None


def test_every_control_has_a_tooltip(inputs):
    operators = [getattr(bpy.ops.kinerig, name).get_rna_type() for name in dir(bpy.ops.kinerig)]
    groups = [*operators, inputs.bl_rna, bpy.context.preferences.addons[EXTENSION].preferences.bl_rna]
    fields = [field for group in groups for field in group.properties if field.is_runtime]
    assert len(operators) > 5 and len(fields) > 5
    assert [each.identifier for each in operators + fields if not each.description] == []
