import os
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from kinerig.addon.client import Backend, latest_progress
from kinerig.addon.environment import FETCH_MODEL, Environment, find_python, torch_build
from kinerig.addon.jobs import Progress, run, wait
from kinerig.backend.errors import KinerigError
from kinerig.backend.take.hints import Recipe
from PIL import Image

# The grandchild ignores polite signals, and holds a lock for as long as it lives.
GRANDCHILD = """
import filelock, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with filelock.FileLock(sys.argv[1]):
    print("locked")
    time.sleep(600)
"""
BUILD_BACKEND = """
import shutil
def build_wheel(wheel_directory, *_, **__):
    shutil.copy("backend/toy-1-py3-none-any.whl", wheel_directory)
    return "toy-1-py3-none-any.whl"
"""


def last_line(lines):
    return Progress(lines[-1] if lines else "", 0)


def test_closing_a_job_ends_its_whole_process_tree(tmp_path):
    child = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"
    job = run([sys.executable, "-c", child, GRANDCHILD, tmp_path / "lock"], last_line)
    assert any(progress.stage == "locked" for progress in job)
    job.close()
    with FileLock(tmp_path / "lock", timeout=60) as lock:
        assert lock.is_locked


def test_a_job_does_not_see_blenders_packages(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    report = "import site, sys; print(sys.argv[1] in sys.path, '' in sys.path, site.ENABLE_USER_SITE, 'é')"
    assert wait(run([sys.executable, "-c", report, tmp_path], last_line)).lines == ["False False False é"]


def test_the_real_backend_gives_a_frame_and_the_clips_measures(tmp_path):
    sample, backend = Path(__file__).parent.parent / "sample" / "chest.mp4", Backend(Path(sys.executable), online=False)
    wait(backend.save_frame(sample, 3, tmp_path / "é 1.png"))
    with Image.open(tmp_path / "é 1.png") as picture:
        assert wait(backend.measure(sample)) == (60, picture.size) == (60, (640, 480))


@pytest.mark.parametrize("command", ["save_frame", "measure", "reconstruct"])
def test_the_real_backends_sentence_arrives_unchanged(tmp_path, command):
    notes, output = tmp_path / "notes é.mp4", tmp_path / "x.png"
    notes.write_text("no video")
    arguments = {"save_frame": (notes, 0, output), "measure": (notes,), "reconstruct": (Recipe(str(notes)), output)}
    with pytest.raises(KinerigError) as raised:
        wait(getattr(Backend(Path(sys.executable), online=False), command)(*arguments[command]))
    assert str(raised.value) == f"{notes} is not a video."


def test_progress_skips_what_libraries_print():
    lines = [
        '{"stage": "Tracking", "fraction": 0.4, "seconds_left": 20.5}',
        'W1 "stage" warning',
        "17",
        '{"note": "No depth model."}',
        '{"take": "x"}',
    ]
    assert latest_progress(lines) == Progress("Tracking", 0.4, 20.5, ("No depth model.",))


@pytest.mark.parametrize(
    ("platform", "has_nvidia", "build"),
    [("linux", False, "cpu"), ("linux", True, None), ("win32", False, None), ("win32", True, "cu130")],
)
def test_torch_build_suits_the_machine(platform, has_nvidia, build):
    assert torch_build(platform, has_nvidia) == build


def test_set_up_names_the_backends_model_loader():
    """Set-up goes on if this step fails, so nothing else would notice a renamed function."""
    names = {}
    exec(FETCH_MODEL.partition(";")[0], names)
    assert callable(names["model_folder"])


def test_no_usable_python_gets_one_sentence():
    with pytest.raises(KinerigError, match=r"No Python 3\.99 .* python3-venv"):
        wait(find_python(["3.99"]))


def write_wheel(folder, name, version, requires=""):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", f"version = '{version}'")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_set_up_resumes_after_a_stop_and_a_failure_and_notices_an_update(tmp_path, monkeypatch):
    """Real venv and pip, on a toy project and a folder of toy wheels."""
    project, wheels = tmp_path / "project", tmp_path / "wheels"
    (project / "backend").mkdir(parents=True)
    wheels.mkdir()
    (project / "builder.py").write_text(BUILD_BACKEND)
    (project / "pyproject.toml").write_text(
        'project = {name = "toy", version = "1", dependencies = ["torch==2"]}\n'
        'build-system = {requires = [], build-backend = "builder", backend-path = ["."]}'
    )
    write_wheel(project / "backend", "toy", "1", "Requires-Dist: torch==2\n")
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": str(wheels)}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    monkeypatch.setattr("kinerig.addon.environment.torch_build", lambda *_, **__: "cpu")
    environment = Environment(Path(tmp_path, "Мой Blender", "environment"), project)

    stopped = environment.set_up()
    assert any(environment.python.exists() for _ in stopped)
    stopped.close()
    with pytest.raises(KinerigError, match=r"^Installing libraries failed: No matching distribution .* torch==2\.$"):
        wait(environment.set_up())
    assert not environment.is_ready()

    write_wheel(wheels, "torch", "2+cpu")
    write_wheel(wheels, "torch", "2+cu130")
    (packages,) = environment.folder.glob("lib/*/site-packages")
    with zipfile.ZipFile(wheels / "torch-2+cpu-py3-none-any.whl") as wheel:  # as if pip was stopped here
        wheel.extract("torch-2+cpu.dist-info/METADATA", packages)
    seen = []
    wait(environment.set_up(), seen.append)
    assert environment.is_ready()
    assert [each.fraction for each in seen if each.stage == "Installing libraries"][-1] > seen[0].fraction
    assert wait(run([environment.python, "-c", "import toy, torch; print(torch.version)"], last_line)).lines == [
        "2+cpu"
    ]

    (project / "builder.py").write_text(BUILD_BACKEND + "# updated")
    assert not replace(environment).is_ready()
