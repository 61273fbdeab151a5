"""Undo, and another file, while a job runs. Timers never fire under the bpy wheel, so jobs are stepped here."""

import os
from types import SimpleNamespace

import bpy
import pytest
from blender_extension import OBEDIENT, module, script_backend, stored_take
from blender_takes import shown_vertices, the_armature, true_vertices
from kinerig.backend.take.hints import Recipe

pytest_plugins = ["blender_extension"]

# Gives its process id as a stage, and goes on once the file `go` lies beside it.
HELD = """
import time
print(json.dumps(dict(stage=str(os.getpid()), fraction=0, seconds_left=1)))
while not os.path.exists(os.path.join(os.path.dirname(__file__), "go")):
    time.sleep(0.02)
"""


@pytest.fixture(autouse=True)
def take(tmp_path, inputs):
    script_backend(tmp_path, HELD + OBEDIENT)
    yield stored_take(inputs.take_folder(), recipe=Recipe(inputs.video))
    (tmp_path / "go").touch()


def started(operator, **members):
    """The operator's job as its button starts it, and the process id of its backend."""
    job = operator.work(SimpleNamespace(is_from_button=True, **members))
    return job, next(int(progress.stage) for progress in job if progress.stage.isdigit())


def undo_and_finish(job, folder):
    bpy.ops.ed.undo()
    (folder / "go").touch()
    return module("jobs").wait(job).message


def test_a_reconstruction_outlasts_an_undo(tmp_path, take):
    bpy.context.scene.kinerig.video, video = "", bpy.context.scene.kinerig.video
    bpy.ops.ed.undo_push()
    bpy.context.scene.kinerig.video = video
    bpy.ops.ed.undo_push()
    job, _ = started(module("operators").Reconstruct)
    assert "Added chain" in undo_and_finish(job, tmp_path) and not bpy.context.scene.kinerig.video
    assert shown_vertices(the_armature()) == pytest.approx(true_vertices(take, 0), abs=2e-5)


@pytest.mark.parametrize(("is_moved", "outcome"), [(True, "Replaced chain"), (False, "Added chain")])
def test_a_correction_outlasts_the_undo_of_a_move_or_of_the_rig_itself(tmp_path, inputs, take, is_moved, outcome):
    bpy.ops.ed.undo_push()
    bpy.ops.kinerig.import_take("EXEC_DEFAULT", True, directory=str(inputs.take_folder()))
    if is_moved:
        the_armature().location.x = 5
        bpy.ops.ed.undo_push()
    flip = {"ask": lambda _: (), "corrected": lambda subject: subject.edited("flip")}
    job, _ = started(module("corrections").FlipJoint, **flip)
    assert outcome in undo_and_finish(job, tmp_path) and "flip" in the_armature().kinerig.recipe_json
    assert shown_vertices(the_armature()) == pytest.approx(true_vertices(take, 0), abs=2e-5)


def test_a_job_ends_with_its_file():
    running = module("running")
    operator = running.JobOperator()
    operator.job, backend = started(module("operators").Reconstruct)
    running.status.job, running.status.timer = operator.job, bpy.context.window_manager.event_timer_add(1)
    operator.cancel(bpy.context)  # as Blender does before it opens another file, or closes the window
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    with pytest.raises(ProcessLookupError):
        os.kill(backend, 0)
    assert running.status.message == running.LEFT_BEHIND and not bpy.data.armatures
    assert bpy.ops.kinerig.import_take.poll()
