"""A take of every kind and every released version is whole, and exports. test_addon_kept_takes.py imports them."""

import json

import numpy as np
import pytest
import trimesh
from kept_takes import NAMES, unpacked
from kinerig.backend.capture.fitting import over_white
from kinerig.backend.capture.preview import frame_views
from kinerig.backend.capture.sets import open_set
from kinerig.backend.footage.types import Masks, Tracks
from kinerig.backend.take.capture import Capture
from kinerig.backend.take.records import read_record
from kinerig.backend.take.store import VERSION, read_result
from kinerig.backend.take.types import Take
from kinerig.backend.workspace import MANIFEST, file_digest, open_workspace
from PIL import Image
from test_cli import kinerig

ENDINGS = {"rig": (".glb", ".ply"), "soft": (".blend",), "capture": (".ply",), "field": (".blend",)}


def test_this_version_has_its_takes():
    assert {f"{kind}-{VERSION}" for kind in ENDINGS} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_kept_take_opens_whole_and_exports(tmp_path, name):
    folder = unpacked(name, tmp_path / "take")
    take = read_result(folder)
    for manifest in folder.glob(f"stages/*/{MANIFEST}"):
        assert all(file_digest(manifest.parent / file) == own for file, own in json.loads(manifest.read_text()).items())
    with open_workspace(folder) as workspace:
        workspace.check_preview()
    if sources := getattr(take, "sources", None):
        assert read_record(sources.masks, Masks, folder).subject.any()
        assert read_record(sources.tracks, Tracks, folder).on_subject.any()
    for ending in ENDINGS[name.partition("-")[0]]:
        ended = kinerig("export", folder, tmp_path / f"out{ending}")
        assert ended.returncode == 0, ended.stderr
        assert (tmp_path / f"out{ending}").stat().st_size > 10_000
    if isinstance(take, Capture):
        drawn = over_white(open_set(take.set).draw(frame_views(take.cameras, take.clip.size, 1)[0]))
        filmed = np.asarray(Image.open(take.frames / "00000.jpg")) / 255
        assert np.abs(drawn - filmed).mean() < np.abs(1 - filmed).mean() / 2
    if isinstance(take, Capture):
        assert kinerig("export", folder, tmp_path / "set.ply", "--set").returncode == 0
        mesh = trimesh.load_mesh(tmp_path / "set.ply", process=False)
        assert mesh.vertices == pytest.approx(take.stand_in.vertices)
        assert mesh.visual.vertex_colors[:, :3] / 255 == pytest.approx(take.stand_in.colours, abs=1 / 255)
    if isinstance(take, Take):
        assert [joint.kind for joint in take.skeleton.joints] == ["hinge"]
        assert len(trimesh.load_mesh(tmp_path / "out.glb").faces) == 2 * len(take.surface.quads)
