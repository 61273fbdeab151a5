"""Kills, full disks and missing networks. test_cli.py stops real runs, and test_addon_jobs.py a real install."""

import errno
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread

import psutil
import pytest
from kept_takes import unpacked
from kinerig.addon.environment import LIBRARIES, Environment, check_machine
from kinerig.addon.jobs import Exit, failure, wait
from kinerig.backend.errors import KinerigError, sentence_for
from kinerig.backend.take.store import read_result
from kinerig.backend.workspace import PREVIEW, SCRATCH, open_workspace, stage_name
from kinerig.commands.common import new_file

SAMPLE = Path(__file__).parent.parent / "sample" / "chest.mp4"
NOBODY = 65534
# Stands for Blender: its job starts a process of its own, and then says who both are.
HOST = """
import sys
from kinerig.addon.jobs import Progress, run, wait
job = '''
import os, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print(os.environ["TMPDIR"])
child.wait()
'''
wait(run([sys.executable, "-c", job], lambda lines: lines and print(lines[0], flush=True)))
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return read_result(unpacked("rig-1", tmp_path_factory.mktemp("rig")))


def reconstruct(folder, rig, name):
    """Two stages and a result, named `name`. Returns the stages that it had to write."""
    written = []

    def stage(kind, *files):
        def write(draft):
            written.append(kind)
            for file in files:
                shutil.copyfile(file, draft / file.name)
            (draft / PREVIEW).write_text(name)

        return workspace.stage(stage_name(kind, name), write)

    with open_workspace(folder) as workspace:
        frames, look = stage("frames", rig.frames / "00000.jpg"), stage("look", rig.texture)
        files = {"frames": frames, "texture": look / rig.texture.name, "preview": folder / PREVIEW, "sources": None}
        take = replace(rig, clip=replace(rig.clip, name=name), **files)
        workspace.publish(stage_name("result", name), take, look / PREVIEW)
    return written


@contextmanager
def before_each_change(act):
    """Of a file or a folder. `act` is not called again from within itself."""
    is_acting = False

    def watched(function):
        def call(*arguments, **options):
            nonlocal is_acting
            if not is_acting:
                is_acting = True
                try:
                    act()
                finally:
                    is_acting = False
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "write_text"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        yield


def use_up(room):
    if not room:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    room.pop()


def check_recovery(folder, rig, earlier):
    """It holds one whole result or none yet, and a rerun finishes it without redoing a stage or leaving litter."""
    try:
        assert read_result(folder).clip.name in (earlier, "new")
    except KinerigError as error:
        assert earlier is None and "damaged" not in str(error)
    finished = [kind for kind in ("frames", "look") if (folder / "stages" / stage_name(kind, "new")).exists()]
    assert sorted(reconstruct(folder, rig, "new") + finished) == ["frames", "look"]
    assert read_result(folder).preview.read_text() == "new" and not (folder / SCRATCH).exists()
    assert len({file.parent for file in folder.glob("stages/*/*")}) == 3


@pytest.mark.parametrize("earlier", [None, "old"])
def test_a_kill_or_a_full_disk_at_any_moment_loses_only_the_stage_in_hand(tmp_path, rig, earlier):
    take, moments = tmp_path / "take", []
    take.mkdir()
    if earlier:
        reconstruct(take, rig, earlier)
    start = shutil.copytree(take, tmp_path / "start")
    with before_each_change(lambda: moments.append(shutil.copytree(take, tmp_path / f"killed{len(moments)}"))):
        reconstruct(take, rig, "new")
    assert len(moments) > 15
    for number, killed in enumerate(moments):
        check_recovery(killed, rig, earlier)
        full = shutil.copytree(start, tmp_path / f"full{number}")
        with before_each_change(partial(use_up, [True] * number)), suppress(OSError):
            reconstruct(full, rig, "new")
        check_recovery(full, rig, earlier)


def test_a_write_that_finds_no_room_ends_the_command_with_one_sentence_and_no_half_file(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    command = [sys.executable, "-B", "-m", "kinerig", "reconstruct", SAMPLE, "-o", tmp_path, "--progress=json"]
    ended = subprocess.run([*command, "--subject=none"], capture_output=True, text=True, preexec_fn=limit)
    assert (ended.returncode, ended.stderr) == (1, "")
    assert json.loads(ended.stdout.splitlines()[-1]) == {"error": "File too large."}
    assert not list(tmp_path.rglob("*.jpg"))
    with pytest.raises(OSError) as raised:
        Path("/dev/full").write_text("x")
    assert sentence_for(raised.value) == "The disk is full: free some space and run this again."


def test_a_job_that_is_told_to_wait_gets_the_take_when_the_other_has_ended(tmp_path, rig):
    reconstruct(tmp_path, rig, "old")
    order = []

    def second():
        with open_workspace(tmp_path, wait=True):
            order.append("second")

    with open_workspace(tmp_path):
        (waiting := Thread(target=second)).start()
        waiting.join(0.2)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


def test_the_draft_of_a_killed_export_goes_with_the_next_one_of_that_file(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: 1)
        killed = [new_file(tmp_path / name, ".glb", False) for name in ("a.glb", "b.glb")]
        drafts = [each.__enter__() for each in killed]
    for draft in drafts:
        draft.write_text("half")
    with new_file(tmp_path / "a.glb", ".glb", False) as draft:
        draft.write_text("whole")
    assert set(tmp_path.iterdir()) == {tmp_path / "a.glb", drafts[1]}


def test_a_job_ends_with_a_blender_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", HOST], stdout=subprocess.PIPE, text=True) as host:
        scratch = Path(host.stdout.readline().strip())
        family = psutil.Process(host.pid).children(recursive=True)
        assert scratch.is_dir() and len(family) == 3
        host.kill()
    for process in family:
        # A container's first process may never collect them.
        with suppress(psutil.NoSuchProcess):
            for _ in range(600):
                if process.status() != psutil.STATUS_ZOMBIE:
                    with suppress(psutil.TimeoutExpired):
                        process.wait(0.1)
            assert process.status() == psutil.STATUS_ZOMBIE
    assert not scratch.exists()


@pytest.mark.parametrize(("code", "said", "guess"), [(0xC0000005, ["a warning"], "memory"), (1, [], "disk space")])
def test_a_death_without_a_sentence_gets_the_likely_cause(code, said, guess):
    assert str(failure("It", Exit(code, [], said))).endswith(f"lack of {guess}.")


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith(("PIP_", "HF_"))]:
        monkeypatch.delenv(name)


def test_setting_up_with_no_network_says_so(tmp_path, closed_port, no_proxy, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    words = "--dry-run", "--retries=1", f"--index-url={closed_port}", "absent"
    with pytest.raises(KinerigError, match="check the internet connection"):
        LIBRARIES.check(wait(Environment(Path(sys.prefix)).pip(LIBRARIES, tmp_path, *words)))


def test_a_model_with_no_network_is_named(tmp_path, closed_port, no_proxy):
    code = "from kinerig.backend.footage.weights import SAM, model_folder; model_folder(SAM)"
    variables = os.environ | {"HF_ENDPOINT": closed_port, "HF_HOME": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
    assert "KinerigError: The model facebook/sam2.1-hiera-tiny could not be downloaded" in ended.stderr


def test_an_unwritable_install_folder_is_named_before_anything_is_fetched():
    own = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)
        os.seteuid(own or NOBODY)  # root may write anywhere
        try:
            with pytest.raises(KinerigError, match=f"could not be installed in {folder}/env: Permission denied"):
                next(Environment(Path(folder, "env")).set_up())
        finally:
            os.seteuid(own)


def test_an_intel_mac_is_told_why_it_cannot_be_set_up():
    check_machine("darwin", "arm64")
    check_machine("linux", "x86_64")
    with pytest.raises(KinerigError, match="Intel Macs"):
        check_machine("darwin", "x86_64")
