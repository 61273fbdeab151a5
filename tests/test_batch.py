"""`kinerig batch` and split renders, on a real scheduler with two workers, and on the command's own cluster."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from distributed import Client
from filelock import FileLock
from filmed_takes import renderable_take
from kinerig.backend.batch import cluster as clusters
from kinerig.backend.batch.choice import check_choice
from kinerig.backend.batch.rendering import render_split, split
from kinerig.backend.errors import KinerigError
from kinerig.backend.take.shot import Delivery
from kinerig.backend.take.store import read_header, read_result, read_take
from kinerig.backend.views.render import Order, render
from kinerig.backend.views.shots import shot_from_cameras
from kinerig.backend.workspace import LOCK
from scenes import make_scene

PATIENCE = 120  # seconds
ON_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
SCENE = {"frame_count": 10, "size": (128, 96)}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def runners_of(process):
    with suppress(psutil.NoSuchProcess):
        return [child for child in process.children() if "runner" in child.cmdline()]
    return []


def ignore(_):
    pass


class Farm:
    def __init__(self, folder):
        self.folder, self.workers, file = folder, [], folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        self.address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]

    def start(self, role, *words):
        variables = {
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        variables["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "1s"
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, *ON_LOOPBACK]
        return psutil.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL)

    def man(self):
        while len(self.workers) < 2:
            self.workers.append(self.start("worker", self.address, "--nthreads", "1", "--no-nanny"))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(2, PATIENCE)

    def kill_a_worker(self):
        """Returns its runners."""
        worker = next(filter(runners_of, self.workers))
        runners = runners_of(worker)
        self.workers.remove(worker)
        worker.kill()
        worker.wait()
        return runners


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    made = Farm(tmp_path_factory.mktemp("farm"))
    yield made
    for process in (*made.workers, made.scheduler):
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("clips"), make_scene(**SCENE)
    (folder / "day 2").mkdir()
    shutil.copy(scene.write_video(folder / "=böx.mp4"), folder / "day 2" / "-lid.mov")
    scene.write_transforms(folder / "cameras.json")
    scene.write_masks(folder / "outlines")
    (folder / "bad.mp4").write_text("not a video")
    (folder / "._bad.mp4").write_text("AppleDouble")
    rows = ["clip,masks,cameras", "=böx,outlines,cameras.json", "day 2/-lid.mov,outlines,cameras.json"]
    (folder / "hints.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder


def start_batch(folder, output, *words, **options):
    command = [sys.executable, "-m", "kinerig", "batch", folder, "-o", output, "--quality=draft", "--progress=json"]
    return psutil.Popen([*command, *words], stdout=subprocess.PIPE, **options)


def batch(*arguments):
    with start_batch(*arguments) as process:
        lines = list(map(json.loads, process.stdout))
    return process.returncode, lines


def table(output):
    with (output / "clips.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["clip"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def first_run(farm, clips):
    """Into a folder inside the clips' own. One of the workers is killed while both are at work."""
    farm.man()
    lines, orphans, output = [], None, clips / "out"
    with start_batch(clips, output, "--scheduler", farm.address) as process:
        for line in process.stdout:
            lines.append(json.loads(line))
            if orphans is None and len(list(output.glob("takes/*/take.json"))) == 2:
                orphans = farm.kill_a_worker()
    return process.returncode, lines, orphans


def test_a_bad_clip_and_a_dead_worker_lose_nothing_else(first_run, clips):
    status, lines, orphans = first_run
    rows = table(clips / "out")
    assert list(rows) == ["'=böx.mp4", "bad.mp4", "day 2/-lid.mov"]
    assert status == 3 and rows["bad.mp4"]["status"] == "failed" and "not a video" in rows["bad.mp4"]["error"]
    for row in (rows["'=böx.mp4"], rows["day 2/-lid.mov"]):
        take = read_take(clips / "out" / row["take"])
        assert not row["error"] and int(row["frames"]) == take.clip.frame_count == 10
        assert int(row["hinges"]) == sum(joint.kind == "hinge" for joint in take.skeleton.joints)
    assert (lines[-1]["failed"], lines[-1]["reused"]) == (1, 0)
    assert sorted(line["clip"] for line in lines if "clip" in line) == ["=böx.mp4", "bad.mp4", "day 2/-lid.mov"]
    fractions = [line["fraction"] for line in lines if "fraction" in line]
    assert fractions == sorted(fractions) and len(set(fractions)) > 3
    assert Path(lines[-1]["sheet"]).read_text(encoding="utf-8").count("data:image/jpeg") == 2
    assert orphans and until(lambda: all(map(is_gone, orphans)))


def test_a_rerun_does_only_what_has_changed_and_replaces_nothing_of_the_users(first_run, farm, clips):
    output, scheduler = clips / "out", f"--scheduler={farm.address}"
    (clips / "bad.mp4").unlink()
    written = {file: file.stat().st_mtime_ns for file in output.glob("takes/**/*")}
    status, lines = batch(clips, output, scheduler)
    assert (status, len(lines), lines[0]["reused"]) == (0, 1, 2)
    assert written == {file: file.stat().st_mtime_ns for file in output.glob("takes/**/*")}

    (output / "clips.csv").write_text("my remarks")
    os.utime(clips / "=böx.mp4", (1, 1))
    make_scene(frame_count=4, size=(128, 96)).write_video(clips / "day 2" / "-lid.mov")
    status, _ = batch(clips, output, "--export=glb")  # on the command's own cluster
    rows = table(output)
    assert status == 3 and "has 4 frames" in rows["day 2/-lid.mov"]["error"]
    assert read_take(output / "replaced" / "1-day 2--lid").clip.frame_count == 10
    assert (output / "replaced" / "1-clips.csv").read_text() == "my remarks"
    assert (output / rows["'=böx.mp4"]["exports"]).read_bytes().startswith(b"glTF")
    assert all(file.stat().st_mtime_ns == written[file] for file in output.glob("takes/=*/**/*"))


def test_killing_the_command_stops_its_jobs_on_a_cluster(farm, tmp_path):
    farm.man()
    (folder := tmp_path / "clips").mkdir()
    make_scene(**SCENE).write_video(folder / "a.mp4")
    take = tmp_path / "out" / "takes" / "a"
    with start_batch(folder, tmp_path / "out", "--scheduler", farm.address) as process:
        until((take / "take.json").exists)
        process.kill()
    with FileLock(take / LOCK, timeout=PATIENCE):
        assert "result" not in read_header(take)  # a job that was left to run would have a result, or no take


def test_a_scheduler_without_workers_or_one_that_dies_ends_the_wait(tmp_path, monkeypatch):
    empty = Farm(tmp_path)
    try:
        with monkeypatch.context() as patch, pytest.raises(KinerigError, match="has had no worker"):
            patch.setattr(clusters, "DESERTED_SECONDS", 0.5)
            clusters.open_cluster(None, empty.address, 1, tmp_path, tmp_path, ignore).__enter__()
        monkeypatch.setattr(clusters, "CONNECT_SECONDS", 1)
        with pytest.raises(KinerigError, match="connection to the scheduler was lost"):
            clusters.open_cluster(
                None, empty.address, 1, tmp_path, tmp_path, lambda _: empty.scheduler.kill()
            ).__enter__()
    finally:
        with suppress(psutil.NoSuchProcess):
            empty.scheduler.kill()
        empty.scheduler.wait()


def test_a_worker_with_other_code_or_other_files_is_refused(farm, tmp_path, monkeypatch):
    farm.man()
    with pytest.raises(KinerigError, match=r"cannot see .*elsewhere"):
        clusters.open_cluster(None, farm.address, 1, tmp_path / "elsewhere", tmp_path, ignore).__enter__()
    monkeypatch.setattr(clusters, "code_digests", lambda: ["older"])
    with pytest.raises(KinerigError, match="another version of Kinerig"):
        clusters.open_cluster(None, farm.address, 1, tmp_path, tmp_path, ignore).__enter__()


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(KinerigError, match="No Dask scheduler answers at 127"):
        deaf.bind(("127.0.0.1", 0))
        clusters.open_cluster(None, f"127.0.0.1:{deaf.getsockname()[1]}", 1, tmp_path, tmp_path, ignore).__enter__()


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:x", "127.0.0.1:99999", "http://127.0.0.1:1"])
def test_a_malformed_address_is_refused(tmp_path, address):
    with pytest.raises(KinerigError, match="not a scheduler's address"):
        clusters.open_cluster(None, address, 1, tmp_path, tmp_path, ignore).__enter__()


def test_a_split_video_is_the_unsplit_one_though_a_worker_dies(farm, tmp_path):
    farm.man()
    scene = make_scene(**SCENE)
    folder = renderable_take(scene, tmp_path / "take")
    take = read_result(folder)
    shot = shot_from_cameras(scene.write_transforms(tmp_path / "cameras.json"), take)[0]
    order, updates, orphans = Order(shot, Delivery("video", ("depth",), tune=False), range(1, 9), None), [], []

    def listen(update):
        updates.append(update)
        is_split = sum(each.stage == "Rendering" for each in updates) > 2
        if is_split and not orphans and all(map(runners_of, farm.workers)):
            orphans.extend(farm.kill_a_worker())

    def split_render(listener, asked=order):
        return render_split(folder, take, asked, tmp_path / "split", listener, ignore, None, farm.address)

    shared = split_render(listen)
    assert orphans and (shared.pictures, shared.reused) == (8, 0)
    assert [each.fraction for each in updates] == sorted(each.fraction for each in updates)
    assert split_render(ignore) == replace(shared, reused=8)
    with pytest.raises(KinerigError, match="is from a different render"):
        split_render(ignore, replace(order, delivery=replace(order.delivery, inpainter=None)))

    whole = render(folder, take, order, tmp_path / "whole", ignore, ignore)
    files = [
        {file.relative_to(top): file.read_bytes() for file in top.rglob("*") if file.suffix in (".png", ".mp4")}
        for top in (tmp_path / "split", tmp_path / "whole")
    ]
    assert len(files[0]) == 9 and files[0] == files[1] and shared.files[0].name == whole.files[0].name
    assert render(folder, take, order, tmp_path / "split", ignore, ignore).reused == 8


@pytest.mark.parametrize(("count", "slots", "shares"), [(1, 4, 1), (10, 3, 3), (450, 2, 4), (5000, 2, 8)])
def test_ranges_cover_a_render_once(count, slots, shares):
    ranges = split(range(5, 5 + count), slots)
    assert [index for each in ranges for index in each] == list(range(5, 5 + count))
    assert len(ranges) == shares and max(map(len, ranges)) - min(map(len, ranges)) <= 1


def test_a_local_cluster_is_private_survives_crashes_and_dies_with_its_command(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    for name in "ab":
        make_scene(**SCENE).write_video(folder / f"{name}.mp4")
    with start_batch(folder, tmp_path / "out", "--workers=1", env=os.environ | {"TMPDIR": str(temporary)}) as process:
        try:
            with ThreadPoolExecutor() as pool:
                ended = pool.submit(next, (line for line in map(json.loads, process.stdout) if "clip" in line))
                while not wait([ended], 0.05).done:
                    for runner in runners_of(process):
                        with suppress(psutil.NoSuchProcess):
                            runner.kill()
            first, runners = ended.result(), until(lambda: runners_of(process))
            listening = [each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
        finally:
            process.kill()
    assert (first["clip"], first["status"]) == ("a.mp4", "failed") and "crashed" in first["reason"]
    assert listening == ["127.0.0.1"] * 2  # the scheduler and the worker, and no web server
    assert until(lambda: all(map(is_gone, runners)))
    assert not list(temporary.iterdir()) and not list(tmp_path.glob("out/.kinerig-batch/scratch/*"))


def test_a_missing_extra_and_a_contradiction_are_named(monkeypatch):
    with pytest.raises(KinerigError, match="only one of them"):
        check_choice(2, "127.0.0.1:1")
    with pytest.raises(KinerigError, match="at least 1"):
        check_choice(0, None)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(KinerigError, match=r'pip install "\.\[batch\]"'):
        check_choice(None, None)
