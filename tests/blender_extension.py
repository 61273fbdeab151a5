"""The installed extension, and scripted backends that speak its protocol.

Load this as a plugin. Importing its fixtures keeps bpy alive past Python's end, and the process then hangs.
PYTEST_DONT_REWRITE, since its helpers are imported first.
"""

import importlib
import json
import shlex
import sys
from dataclasses import replace

import bpy
import pytest
from blender_takes import chain_take
from kinerig.backend.take.records import read_record, write_record
from kinerig.backend.take.shot import Shot
from kinerig.backend.take.store import FORMAT, HEADER, VERSION

EXTENSION = "bl_ext.user_default.kinerig"
# Reads its words with the real parsers, and rewrites the take in place as if it had obeyed them.
OBEDIENT = """
from dataclasses import replace
from pathlib import Path
from kinerig.backend.take.hints import Recipe
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import read_take
from kinerig.backend.take.words import numbers_in, parse_hints
if sys.argv[1] == "-c":
    sys.exit(print(json.dumps(dict(frame_count=7, size=[54, 96]))))
def every(name):
    return [word.partition("=")[2] for word in sys.argv if word.startswith(f"--{name}=")]
def one(name):
    return next(iter(every(name)), None)
hints = parse_hints(every("keep"), every("drop"), one("frames"), one("focal"), one("length"), every("edit"))
box = one("box") and tuple(numbers_in(one("box")))
recipe = Recipe(sys.argv[-1], box, *map(one, ("cameras", "masks", "depth", "depth-model", "quality")), hints)
folder = Path(one("output"))
take = read_take(folder)
joints = list(take.skeleton.joints)
for edit in hints.edits:
    if edit.action in ("hinge", "slide"):
        joints[edit.joint] = replace(joints[edit.joint], kind=edit.action)
clip = replace(take.clip, first_frame=hints.frames[0] if hints.frames else 0)
write_record(folder, replace(take, clip=clip, skeleton=replace(take.skeleton, joints=joints), recipe=recipe), folder)
print(json.dumps(dict(note="No depth model.")))
"""
# Keeps the shot that it is handed.
KEEPER = """
import shutil
from pathlib import Path
from PIL import Image
words = dict(word.partition("=")[::2] for word in sys.argv)
kept = Path(__file__).with_name("kept")
shutil.rmtree(kept, ignore_errors=True)
shutil.copytree(words["--shot"], kept)
(kept / "words.json").write_text(json.dumps(sys.argv[3:]))
files = [Path(words["--output"], f"{name}.png") for name in json.loads((kept / "record.json").read_text())["names"]]
for file in files:
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), (200, 90, 30)).save(file)
print(json.dumps(dict(files=list(map(str, files)), pictures=len(files), reused=0)))
"""


def module(name):
    return importlib.import_module(f"{EXTENSION}.addon.{name}")


@pytest.fixture(scope="session")
def installed(extension_zip):
    """Only once: after a second install, bpy 4.2 crashes when Python exits."""
    bpy.ops.extensions.package_install_files(filepath=str(extension_zip), repo="user_default", enable_on_install=True)
    yield
    bpy.ops.preferences.addon_disable(module=EXTENSION)


@pytest.fixture
def inputs(installed, tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.context.preferences.addons[EXTENSION].preferences.python = ""
    bpy.context.scene.kinerig.video = str(tmp_path / "-my clip é; $HOME.mp4")
    return bpy.context.scene.kinerig


@pytest.fixture
def handed(tmp_path):
    """Presses a button, and returns the shot that `KEEPER` got."""

    def press(button):
        assert getattr(bpy.ops.kinerig, button)() == {"FINISHED"}
        return read_record(tmp_path / "kept", Shot, tmp_path / "kept")

    return press


def stored_take(folder, **changes):
    take = replace(chain_take(folder, fps=24), **changes)
    write_record(folder, take, folder)
    (folder / HEADER).write_text(json.dumps({"format": FORMAT, "version": VERSION, "result": "."}))
    return take


def script_backend(folder, body):
    script = folder / "python"
    (folder / "backend.py").write_text(f"import json, os, sys\n{body}")
    script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(folder / "backend.py")])} "$@"')
    script.chmod(0o755)
    bpy.context.preferences.addons[EXTENSION].preferences.python = str(script)
