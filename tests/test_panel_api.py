"""The examples of docs/python-api.md, run as a user of the bpy package would run them."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from blender_extension import OBEDIENT
from kinerig.backend.footage.types import Tracks
from kinerig.backend.take.hints import Hints, Recipe
from kinerig.backend.take.records import write_record
from kinerig.backend.take.store import FORMAT, HEADER, VERSION, read_take
from kinerig.backend.take.types import Sources
from PIL import Image
from scenes import make_scene

MANUAL = (Path(__file__).parent.parent / "docs" / "python-api.md").read_text(encoding="utf-8")
# A reconstruction takes half a minute, so that one job is answered by a script. The others get the real backend.
BEFORE = """
import bpy, kinerig.api
bpy.ops.wm.read_factory_settings()
scripted = bpy.context.preferences.addons.new()
scripted.module = "kinerig"
scripted.preferences.python = "./python"
"""
AFTER_FIRST = "bpy.context.preferences.addons.remove(scripted)\n"
CHECKS = """
assert len(actions) == 2 and pieces and all(piece.parent == chest for piece in pieces)
scene.frame_set(14)
assert abs(door.rotation_euler.z + 1.2) < 0.02 and abs(bpy.data.lights[0].energy - 1000) < 15
assert room.hide_render and room.dimensions.length > 1 and len(room.data.polygons) > 1000
assert all(hasattr(api, name) and name in open("manual.md").read() for name in api.__all__)
"""


def test_the_manuals_examples_run(tmp_path):
    filmed, take = make_scene(frame_count=7, size=(160, 120)), tmp_path / "chest.take"
    tracks = Tracks(np.zeros(0, int), np.zeros(1, int), np.zeros((0, 2)), np.zeros((0, 3)), np.zeros(0, bool))
    for name, record in (("masks", filmed.masks), ("tracks", tracks)):
        (take / name).mkdir(parents=True)
        write_record(take / name, record, take)
    sources, true = (
        Sources(take / "masks", take / "tracks", None, filmed.write_depth(take / "depth")),
        filmed.take(take),
    )
    write_record(take, replace(true, sources=sources, clip=replace(true.clip, fps=24)), take)
    (take / HEADER).write_text(json.dumps({"format": FORMAT, "version": VERSION, "result": "."}))
    (tmp_path / "backend.py").write_text(f"import json, sys\n{OBEDIENT}")
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} backend.py "$@"')
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "manual.md").write_text(MANUAL, encoding="utf-8")

    first, *others = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    script = "".join([BEFORE, first, AFTER_FIRST, *others, CHECKS])
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, check=True)

    footage = str(tmp_path / "sample" / "chest.mp4")
    assert read_take(take).recipe == Recipe(footage, (121, 116, 525, 435), quality="draft", hints=Hints(length=0.5))
    assert [Image.open(file).size for file in (tmp_path / "renders").glob("*.png")] == [(160, 120)]
    assert "Lid" in trimesh.load(tmp_path / "chest.glb").graph.nodes
