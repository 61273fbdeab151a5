"""A take of every kind and every released version opens in Blender, whatever it is called."""

import json

import bpy
import pytest
from blender_extension import module
from kept_takes import NAMES, unpacked
from kinerig.backend.take.store import read_header, read_result

pytest_plugins = ["blender_extension"]
pytestmark = pytest.mark.usefixtures("inputs")


@pytest.mark.parametrize("name", NAMES)
def test_a_kept_take_is_imported_with_its_meshes_camera_and_footage(tmp_path, name):
    take = read_result(unpacked(name, tmp_path / "take"))
    assert bpy.ops.kinerig.import_take(directory=str(tmp_path / "take")) == {"FINISHED"}
    root = module("record").active_root(bpy.context)
    assert any(child.type == "MESH" and child.data.polygons for child in root.children)
    (background,) = module("record").footage_camera(root).data.background_images
    assert tuple(background.image.size) == take.clip.size
    assert root.kinerig.recipe().footage == take.recipe.footage


@pytest.mark.parametrize("name", ['"]; print(1) #\n\\', "../" * 200, ""])
def test_a_name_stays_a_name(tmp_path, name):
    record = unpacked("rig-1", tmp_path) / read_header(tmp_path)["result"] / "record.json"
    take = json.loads(record.read_bytes())
    take["clip"]["name"] = name
    take["assessment"]["doubts"] = [{"joint": None, "reason": name, "advice": name}]
    record.write_text(json.dumps(take))
    assert bpy.ops.kinerig.import_take(directory=str(tmp_path)) == {"FINISHED"}
    rig = module("record").active_rig(bpy.context)
    assert all(rig.path_resolve(curve.data_path) is not None for curve in module("keys").curves(rig))
    assert not rig.animation_data.drivers


def test_a_job_that_loses_its_file_is_stopped_and_one_that_fills_the_disk_says_so(tmp_path):
    running, closed = module("running"), []

    def job():
        try:
            yield
        finally:
            closed.append(True)

    operator = running.JobOperator()
    operator.job = running.status.job = job()
    running.status.timer = bpy.context.window_manager.event_timer_add(1)
    next(operator.job)
    operator.cancel(bpy.context)
    assert closed and running.status.job is None and "is kept" in running.status.message

    operator.work, operator.report = lambda: (open("/dev/full", "wb", 0).write(b"x") for _ in "1"), print  # noqa: SIM115
    assert operator.execute(bpy.context) == {"CANCELLED"} and "disk is full" in running.status.message
