"""Bare footage through the whole command, and then one more hint at a time."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from depth_model import tiny_model
from kinerig.backend.take.scaling import longest_side
from kinerig.backend.take.store import read_take
from kinerig.backend.take.words import recipe_words
from scenes import FIELD_OF_VIEW, make_scene
from test_cli import KINERIG, json_lines, kinerig

FOCAL = 18 / np.tan(FIELD_OF_VIEW / 2)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("bare"), make_scene()
    tiny_model(folder / "model")
    scene.write_video(folder / "a.mp4")
    options = [f"--box={','.join(map(str, scene.box))}", "--frames=1,22", f"--focal={FOCAL}", "--depth-model=model"]
    result = kinerig("reconstruct", "a.mp4", "-o", "take", "--quality=draft", *options, cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder / "take"


@pytest.fixture
def take(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "take")


def again(take, *more):
    recipe = read_take(take).recipe
    return ["reconstruct", recipe.footage, "-o", take, "--progress=json", *recipe_words(recipe), *more]


def first_line(arguments):
    with subprocess.Popen([*KINERIG, *arguments], stdout=subprocess.PIPE) as job:
        line = json.loads(job.stdout.readline())
        job.kill()
    return line


def test_the_take_follows_the_range_and_the_focal_length(first_run):
    take, scene = read_take(first_run), make_scene()
    assert (take.clip.first_frame, take.clip.frame_count, len(take.cameras.lens)) == (1, 22, 22)
    assert take.cameras.lens == pytest.approx(scene.cameras.lens[1:23])
    assert len(take.assessment.confidence) == len(take.skeleton.joints) == 1


def test_a_length_redoes_no_stage_and_loads_no_solver(take):
    before = sorted(take.glob("stages/[!r]*"))
    result = kinerig(*again(take, "--length=0.3"), without="numba")
    assert [line.get("take") for line in json_lines(result)] == [str(take)]
    assert longest_side(read_take(take)) == pytest.approx(0.3)
    assert sorted(take.glob("stages/[!r]*")) == before


@pytest.mark.parametrize(
    ("hint", "stage"),
    [
        ("--frames=2,22", "Reading frames"),
        ("--keep=5,160,120", "Finding the object"),
        ("--drop=5,10,10", "Finding the object"),
        ("--focal=50", "Finding joints"),
    ],
)
def test_a_hint_starts_at_the_first_stage_that_depends_on_it(take, hint, stage):
    assert first_line(again(take, hint))["stage"] == stage


def test_an_edit_redoes_only_the_correction_and_what_follows(take):
    assert json_lines(kinerig(*again(take, "--edit=1:slide")))[0]["stage"] == "Correcting joints"
    assert [joint.kind for joint in read_take(take).skeleton.joints] == ["slide"]


def test_without_its_depth_model_the_job_says_so_and_goes_on(take, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no models")}
    arguments = [word for word in again(take) if not str(word).startswith("--depth-model")]
    with subprocess.Popen([*KINERIG, *arguments], stdout=subprocess.PIPE, env=offline) as job:
        note, update = (json.loads(job.stdout.readline()) for _ in range(2))
        job.kill()
    assert "could not be downloaded" in note["note"] and update["stage"] == "Finding joints"


def test_another_depth_model_is_run_afresh(take, tmp_path):
    tiny_model(tmp_path / "other", depth_estimation_type="metric")
    assert first_line(again(take, f"--depth-model={tmp_path / 'other'}"))["stage"] == "Guessing depth"
