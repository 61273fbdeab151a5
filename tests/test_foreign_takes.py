"""A take from someone else, made to mislead. test_take.py has the plainer cases."""

import json
import os
import zipfile
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest
from kept_takes import unpacked
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.hands import BINS
from kinerig.backend.footage.images import open_image
from kinerig.backend.footage.inputs import Request
from kinerig.backend.footage.types import DepthPrior, Masks, Tracks
from kinerig.backend.inpaint import swatches
from kinerig.backend.layers import charts
from kinerig.backend.layers.room import Room
from kinerig.backend.layers.scenery import Scenery
from kinerig.backend.pipeline import reconstruct
from kinerig.backend.take import layouts
from kinerig.backend.take.asset import Asset, Mesh
from kinerig.backend.take.edits import Edits
from kinerig.backend.take.records import ARRAYS, STRUCTURE, read_record, write_record
from kinerig.backend.take.store import HEADER, KINDS, read_header, read_result
from kinerig.backend.workspace import SCRATCH, open_workspace
from PIL import Image

POSTSCRIPT = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\nshowpage\n"


@pytest.fixture
def rig(tmp_path):
    return unpacked("rig-1", tmp_path / "take")


def result_of(take):
    return take / read_header(take)["result"]


def change_json(file, path, value):
    holder = document = json.loads(file.read_bytes())
    *outer, last = (int(key) if key.isdecimal() else key for key in path.split("."))
    for key in outer:
        holder = holder[key]
    holder[last] = value
    file.write_text(json.dumps(document))


def held_types(kind):
    """The dataclasses within a type that have arrays of their own."""
    if not is_dataclass(kind):
        return {each for inner in get_args(kind) for each in held_types(inner)}
    hints = [get_type_hints(kind)[field.name] for field in fields(kind)]
    own = {kind} if any(np.ndarray in (hint, *get_args(hint)) for hint in hints) else set()
    return own.union(*map(held_types, hints))


def test_every_type_with_arrays_that_a_reader_meets_has_a_layout():
    roots = (*KINDS, Masks, Tracks, DepthPrior, Scenery, Asset, Edits)
    assert {kind.__name__ for root in roots for kind in held_types(root)} <= layouts.LAYOUTS.keys()
    known = layouts.CHART_SIDE, layouts.SWATCH_SIDE, layouts.COLOUR_BINS
    assert known == (charts.SIDE, swatches.SIDE, np.prod(BINS))


@pytest.mark.parametrize(
    ("name", "array", "change"),
    [
        ("rig-1", "surface.quads", lambda quads: quads + 1),
        ("rig-1", "surface.quads", lambda quads: quads - 1),
        ("rig-1", "surface.quads", lambda quads: quads.astype(float)),
        ("rig-1", "surface.vertices", np.zeros_like),
        ("rig-1", "surface.uv", lambda uv: uv[1:]),
        ("rig-1", "surface.quad_primitive", lambda rows: rows + 1),
        ("rig-1", "primitives.part", lambda parts: parts + 9),
        ("rig-1", "gaussians.part", lambda parts: parts + 9),
        ("rig-1", "gaussians.harmonics", lambda terms: terms[:, :3]),
        ("rig-1", "gaussians.centre", lambda centres: centres * np.nan),
        ("rig-1", "cameras.world_from_camera", np.zeros_like),
        ("rig-1", "cameras.lens", lambda lens: lens[1:]),
        ("soft-1", "spans.0.skin_node", lambda nodes: nodes + 10**6),
        ("soft-1", "spans.0.gaussians.part", lambda nodes: nodes + 10**6),
        ("soft-1", "spans.0.poses", lambda poses: np.concatenate([poses] * 2)),
        ("capture-1", "stand_in.quads", lambda quads: quads + 10**6),
        ("capture-1", "set.gaussians.part", lambda parts: parts + 1),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(tmp_path, name, array, change):
    file = result_of(unpacked(name, tmp_path)) / ARRAYS
    arrays = dict(np.load(file))
    np.savez(file, **arrays | {array: change(arrays[array])})
    with pytest.raises(KinerigError, match=r"damaged \([A-Z]\w+\.[\w.]+ "):
        read_result(tmp_path)


def test_so_are_those_of_the_stages_and_of_a_shot(rig, tmp_path):
    take = read_result(rig)
    sizes = {"frames": take.clip.frame_count, "width": take.clip.size[0], "height": take.clip.size[1]}
    masks, tracks = read_record(take.sources.masks, Masks, rig, sizes), read_record(take.sources.tracks, Tracks, rig)
    corners = np.zeros((1, 3, 3))
    for record in (
        replace(masks, frames=masks.frames + 1),
        replace(masks, subject=masks.subject[:, 1:], occluder=masks.occluder[:, 1:]),
        replace(tracks, offsets=tracks.offsets + 1),
        replace(tracks, first=np.full_like(tracks.first, sizes["frames"] - 1)),
        Room(np.zeros((1, 3, 4)), np.zeros((1, 2, 2, 4), np.float32)),
        Mesh("mesh", 0, np.eye(3), np.array([[0, 1, 3]]), corners, corners[..., :2], None),
    ):
        write_record(tmp_path, record, tmp_path)
        with pytest.raises(KinerigError, match=rf"damaged \({type(record).__name__}\."):
            read_record(tmp_path, type(record), tmp_path, sizes)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("clip.frame_count", 10**9, "frame_count"),
        ("clip.fps", 0, "fps"),
        ("clip.name", "a\0b", "is no str"),
        ("clip.name", "\ud800", "surrogates"),
        ("recipe.quality", "draft --output=x", "no preset"),
        ("recipe.hints.edits", [{"action": "line"}], "clicks"),
        ("skeleton.joints", [{"kind": "__import__"}], "damaged"),
        ("primitives.centre", "surface.vertices", "damaged"),
        ("sources.masks", "../elsewhere", "outside itself"),
        ("frames", "//host/share", "outside itself"),
    ],
)
def test_values_that_would_reach_blender_or_a_command_line_are_refused(rig, path, value, cause):
    change_json(result_of(rig) / STRUCTURE, path, value)
    with pytest.raises(KinerigError, match=cause):
        read_result(rig)


def test_a_kind_of_take_from_a_later_release_is_named(rig):
    change_json(rig / HEADER, "subject", "liquid")
    with pytest.raises(KinerigError, match=r"'liquid'.*update Kinerig"):
        read_result(rig)


@pytest.mark.parametrize("way", ["stated size", "method", "stated shape"])
def test_an_archive_cannot_unpack_to_a_huge_size(rig, way):
    file = result_of(rig) / ARRAYS
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2 if way == "method" else zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            longer = content.replace(b"'shape': (", b"'shape': (999999999999,", 1).replace(b" " * 13, b"", 1)
            archive.writestr(name, longer if way == "stated shape" else content)
        if way == "stated size":
            archive.filelist[0].file_size = 2**30
    with pytest.raises(KinerigError, match={"stated size": "would unpack", "method": "packed"}.get(way, "damaged")):
        read_result(rig)


def test_a_picture_is_only_ever_read_as_what_its_name_says(rig):
    take = read_result(rig)
    frame = take.frames / "00003.jpg"
    Image.open(frame).copy().save(frame, progressive=True, exif=Image.Exif(), comment="retouched")
    read_result(rig)
    for write in (
        lambda: frame.write_bytes(POSTSCRIPT),
        lambda: Image.new("L", take.clip.size).save(frame),
        lambda: Image.new("RGB", (9, 9)).save(frame),
    ):
        write()
        with pytest.raises(KinerigError, match="damaged"):
            read_result(rig)
    take.texture.write_bytes(POSTSCRIPT)
    with pytest.raises(KinerigError, match="not a PNG"):
        read_result(rig)
    with pytest.raises(KinerigError, match="not an image") as raised:
        open_image(take.texture)
    assert isinstance(raised.value.__cause__, Image.UnidentifiedImageError)


@pytest.mark.parametrize("name", [HEADER, STRUCTURE, ARRAYS, "00001.jpg", "texture.png"])
def test_a_pipe_in_place_of_a_file_is_not_waited_for(rig, name):
    for file in list(rig.rglob(name)):
        file.unlink()
        os.mkfifo(file)
    with pytest.raises(KinerigError):
        read_result(rig)


def test_a_job_neither_writes_nor_reads_through_a_link(rig, tmp_path):
    private, stage = tmp_path / "private", read_result(rig).sources.masks
    private.write_text("mine")
    (rig / "decoy").mkdir()
    (rig / "decoy" / HEADER).symlink_to(private)
    (rig / SCRATCH).symlink_to("decoy")
    (stage / "99999.png").symlink_to(private)
    with open_workspace(rig) as workspace:
        workspace.write_header()
        with pytest.raises(KinerigError, match="outside itself"):
            workspace.has(stage.name)
    assert private.read_text() == "mine"


def test_a_record_is_found_by_a_relative_path(rig, monkeypatch):
    masks = read_result(rig).sources.masks.relative_to(rig.parent)
    monkeypatch.chdir(rig.parent)
    assert read_record(masks, Masks, Path(rig.name)).subject.any()


def test_a_correction_does_not_take_in_private_footage_that_the_recipe_names(rig):
    private = Path(__file__).parent.parent / "sample" / "chest.mp4"
    change_json(result_of(rig) / STRUCTURE, "recipe.footage", str(private))
    before = sorted(rig.glob("stages/*"))
    with pytest.raises(KinerigError, match="not the footage that this rig was made from"):
        reconstruct(Request(private, is_correction=True), rig, pytest.fail)
    assert sorted(rig.glob("stages/*")) == before
