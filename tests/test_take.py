import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from kinerig.backend.errors import KinerigError
from kinerig.backend.progress import Progress
from kinerig.backend.take.store import read_take
from kinerig.backend.take.types import Clip, Take
from kinerig.backend.workspace import open_workspace, stage_name
from PIL import Image
from scenes import make_scene

LABELS = ("one", "two", "painted")


def paint(file, label):
    """A picture whose width tells the label."""
    Image.new("RGB", (LABELS.index(label) + 1, 1)).save(file)


def label_of(file):
    with Image.open(file) as image:
        return LABELS[image.width - 1]


def publish(folder, label):
    """Stores the true take of a scene, with a texture and a preview that hold `label`."""

    def write(draft):
        for name in ("texture.png", "00000.jpg"):
            paint(draft / name, label)
        (draft / "preview.mp4").write_text(label)

    scene = make_scene()
    with open_workspace(folder) as workspace:
        stage = workspace.stage(stage_name("look", label), write)
        parts = scene.cameras, scene.skeleton, scene.primitives, scene.surface
        take = Take(
            Clip("b\u00f6x", 24, 29.97, (320, 240)), *parts, stage / "texture.png", stage, folder / "preview.mp4"
        )
        workspace.publish(stage_name("result", label), take, stage / "preview.mp4")
    return take


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_take_comes_back_as_written_after_being_moved(tmp_path):
    written = publish(tmp_path / "a", "one")
    take = read_take((tmp_path / "a").rename(tmp_path / "b"))
    assert take.clip == written.clip
    assert label_of(take.texture) == take.preview.read_text() == "one"
    assert take.skeleton.joints[0].kind == "hinge"
    assert np.array_equal(take.skeleton.world_from_rest(), written.skeleton.world_from_rest())
    assert np.array_equal(take.surface.quads, written.surface.quads)


def test_reading_a_take_needs_only_numpy():
    code = (
        "import sys, numpy; old = set(sys.modules); import kinerig.backend.take.store; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"kinerig"}


def test_stale_stages_go_but_what_the_user_added_or_changed_stays(tmp_path):
    first = publish(tmp_path, "one")
    paint(first.texture, "painted")
    mine = [tmp_path / "scene.blend", tmp_path / "stages" / "notes.txt", first.frames / "notes.txt"]
    for file in mine:
        file.write_text("mine")
    backup = shutil.copytree(first.frames, tmp_path / "stages" / "backup")
    publish(tmp_path, "two")
    assert {file.name for file in first.frames.iterdir()} == {"texture.png", "notes.txt"}
    assert len(list(tmp_path.glob("stages/result-*"))) == 1

    publish(tmp_path, "one")
    assert label_of(read_take(tmp_path).texture) == "painted"
    assert [file.read_text() for file in mine] == ["mine"] * 3
    assert (backup / "00000.jpg").exists()


def test_a_lost_file_is_made_again(tmp_path):
    publish(tmp_path, "one").texture.unlink()
    with pytest.raises(KinerigError, match="lost its texture"):
        read_take(tmp_path)
    publish(tmp_path, "one")
    assert label_of(read_take(tmp_path).texture) == "one"


def test_the_users_own_files_are_never_replaced(tmp_path):
    publish(tmp_path / "take", "one").preview.write_text("my own cut")
    (tmp_path / "take.json").write_text('{"format": "something else"}')
    before = contents(tmp_path)
    for folder, cause in (tmp_path / "take", "move it"), (tmp_path, "other files"), (tmp_path / "take.json", "a file"):
        with pytest.raises(KinerigError, match=cause):
            publish(folder, "two")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("folder", ["take", "new/deep/take"])
def test_bad_input_leaves_everything_as_it_was(tmp_path, folder):
    publish(tmp_path / "take", "one")
    before = contents(tmp_path)
    with pytest.raises(KinerigError, match="bad"), open_workspace(tmp_path / folder) as workspace:
        workspace.stage(stage_name("frames"), lambda draft: (draft / "00000.jpg").touch())
        raise KinerigError("bad")
    assert contents(tmp_path) == before


def test_a_second_job_on_a_take_is_refused(tmp_path):
    with open_workspace(tmp_path), pytest.raises(KinerigError, match="Another job"):
        publish(tmp_path, "one")
    with pytest.raises(KinerigError, match="not finished"):
        read_take(tmp_path)


def test_a_newer_version_is_refused_by_name(tmp_path):
    (tmp_path / "take.json").write_text(json.dumps({"format": "kinerig-take", "version": 7}))
    for use in (read_take, lambda folder: publish(folder, "one")):
        with pytest.raises(KinerigError, match="version 7"):
            use(tmp_path)


@pytest.mark.parametrize("way", ["relative", "absolute", "linked texture", "linked frame"])
def test_a_take_cannot_name_a_file_outside_itself(tmp_path, way):
    take, private = publish(tmp_path / "take", "one"), tmp_path / "private.png"
    private.touch()
    record = next(tmp_path.glob("take/stages/result-*/record.json"))
    if way.startswith("linked"):
        link = take.texture if "texture" in way else take.frames / "00000.jpg"
        link.unlink()
        link.symlink_to(private)
    else:
        name = "../private.png" if way == "relative" else str(private)
        record.write_text(json.dumps(json.loads(record.read_text()) | {"texture": name}))
    with pytest.raises(KinerigError, match="outside itself"):
        read_take(tmp_path / "take")


@pytest.mark.parametrize("damage", ["cut", "pickle"])
def test_damaged_arrays_are_refused(tmp_path, damage):
    publish(tmp_path, "one")
    file = next(tmp_path.glob("stages/result-*/arrays.npz"))
    if damage == "cut":
        file.write_bytes(file.read_bytes()[:500])
    else:
        np.savez(file, **dict(np.load(file)) | {"cameras.lens": np.array([{}])})
    with pytest.raises(KinerigError, match="damaged"):
        read_take(tmp_path)


def test_time_left_follows_the_pace_and_the_fraction_never_falls():
    updates, now = [], [0.0]
    progress = Progress({"first": 100, "second": 300}, updates.append, lambda: now[0])
    report = progress.begin("first")
    for now[0], fraction in (100, 0.5), (150, 0.2):
        report(fraction)
    now[0] = 200
    progress.begin("second")
    assert [update.fraction for update in updates] == [0, 0.125, 0.125, 0.25]
    assert (updates[0].seconds_left, updates[-1].seconds_left) == pytest.approx((400, 600), rel=0.05)
    progress.follow({"first": 100, "second": 100})
    progress.begin("first")
    progress.begin("second")
    assert [update.fraction for update in updates[-2:]] == [0.25, 0.625]
