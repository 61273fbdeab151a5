"""What `kinerig render` reads and writes. Flat pictures stand in for the studio's, so that each can be told apart."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import av
import numpy as np
import OpenEXR
import pytest
from blender_takes import FRAMES, chain_take
from kinerig.backend.errors import KinerigError
from kinerig.backend.take.records import write_record
from kinerig.backend.take.shot import Delivery
from kinerig.backend.views import studio
from kinerig.backend.views.inserts import Insert, read_insert, with_insert
from kinerig.backend.views.ledger import open_ledger
from kinerig.backend.views.render import Order, render
from kinerig.backend.views.shots import check_shot, read_shot, shot_from_cameras
from kinerig.backend.views.types import Picture
from kinerig.commands.render import parse_frames
from PIL import Image

COUNT = 6
MOTION = {"Flow.X": 0.25, "Flow.Y": 0.5, "Flow.Z": 1, "Vector.X": -2, "Vector.Y": 3, "Vector.Z": -2, "Vector.W": 3}


def paint(index):
    return np.array([200, 30 + 40 * index, 20])


def flat_picture(index, width=32, height=24):
    left = np.broadcast_to(np.arange(width) < width // 2, (height, width))
    colour = np.full((height, width, 3), paint(index) / 255, np.float32)
    depth, matte = np.where(left, 1.5, 80).astype(np.float32), left.astype(np.float32)
    motion = np.full((height, width, 5), (0.25, 0.5, 1, 2, 3), np.float32)
    return Picture(colour, depth, matte, np.full_like(depth, 0.75), left, np.eye(4), np.ones(4), motion=motion)


class FlatStudio:
    def __init__(self):
        self.key, self.drawn, self.openings, self.stop_at = "first", [], 0, None
        self.progress = SimpleNamespace(begin=lambda stage: lambda fraction: None)

    def open(self, *_):
        self.openings += 1
        self.drawn = []
        return self

    def pictures(self, shot, wanted, subject, movers, motion):
        for index in wanted:
            if index == self.stop_at:
                raise KeyboardInterrupt
            self.drawn.append(index)
            yield flat_picture(index, *shot.sizes[index])


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return chain_take(tmp_path_factory.mktemp("take"))


@pytest.fixture
def cameras(take, tmp_path):
    def read(*entries, **shared):
        entries = entries or [{"file_path": f"shot_{index}"} for index in range(COUNT)]
        frames = [{"transform_matrix": np.eye(4).tolist()} | entry for entry in entries]
        (tmp_path / "cameras.json").write_text(json.dumps({"fl_x": 50, "frames": frames} | shared))
        return shot_from_cameras(tmp_path / "cameras.json", take)[0]

    return read


@pytest.fixture
def flat(monkeypatch):
    stand_in = FlatStudio()
    monkeypatch.setattr(studio, "open_studio", stand_in.open)
    return stand_in


@pytest.fixture
def run(take, flat, tmp_path):
    def call(shot, wanted=None, **delivery):
        order = Order(shot, Delivery(**delivery), wanted or range(len(shot)), None)
        return render(take.texture.parent, take, order, tmp_path / "out", print, print)

    return call


def test_entries_keep_their_order_and_get_the_takes_size_and_first_frame(cameras):
    shot = cameras(
        {"file_path": "./test/r_0", "time": 1},
        {"file_path": "C:\\views\\side.JPG", "time": 1 / 3, "w": 40, "h": 30},
        {"file_path": "../../up.v2"},
    )
    assert shot.names == ("r_0", "side", "up.v2")
    assert shot.times.tolist() == [FRAMES - 1, 2, 0]
    assert shot.sizes.tolist() == [[96, 64], [40, 30], [96, 64]]
    assert shot.lens[1].tolist() == [50, 50, 20, 15]
    assert shot.camera_from_world[0] @ [1, 2, -3, 1] == pytest.approx([1, -2, 3, 1])


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"file_path": "a/x.png"}, {"file_path": "b/X.jpg"}], "both be named"),
        ([{"file_path": "\u00e9"}, {"file_path": "e\u0301"}], "both be named"),
        ([{"file_path": "a/.."}], "cannot be the name"),
        ([{"file_path": "NUL"}], "cannot be the name"),
        ([{"file_path": "x" * 200}], "longer than"),
        ([{"time": 12}], "from 0 to 1"),
        ([{"time": "soon"}], "from 0 to 1"),
        ([{"w": 9000, "h": 10}], "outside the limits"),
        ([{"w": 1e30, "h": 10}], "outside the limits"),
    ],
)
def test_bad_cameras_are_refused_before_the_set_is_built(cameras, run, flat, tmp_path, entries, cause):
    with pytest.raises(KinerigError, match=cause):
        run(cameras(*entries))
    assert not flat.openings and not (tmp_path / "out").exists()


def test_a_stored_shot_comes_back_and_must_fit_the_take(cameras, take, tmp_path):
    write_record(tmp_path, replace(cameras(), poses=np.tile(np.eye(4), (COUNT, 4, 1, 1)), fps=25.0), tmp_path)
    shot = read_shot(tmp_path)
    check_shot(shot, take)
    assert shot.fps == 25
    with pytest.raises(KinerigError, match="4 parts"):
        check_shot(replace(shot, poses=shot.poses[:, :2]), take)
    with pytest.raises(KinerigError, match="scale"):
        check_shot(replace(shot, camera_from_world=shot.camera_from_world * [1, 0, 1, 1]), take)
    for field in ("fps", "pixel_aspect"):
        with pytest.raises(KinerigError, match=f"{field} is 0"):
            check_shot(replace(shot, **{field: 0.0}), take)
    with pytest.raises(KinerigError, match="does not hold a shot"):
        read_shot(tmp_path / "nothing")


def test_a_range_lies_within_the_shot():
    assert parse_frames("2,2", 5) == range(2, 3)
    for text in ("3,2", "0,5", "1", "0.5,2"):
        with pytest.raises(KinerigError, match="from 0 to 4"):
            parse_frames(text, 5)


def test_png_files_hold_the_colour_and_the_passes(cameras, run, tmp_path):
    rendered = run(cameras(), range(1, 3), passes=("depth", "invented", "matte"))
    assert [file.name for file in rendered.files] == ["shot_1.png", "shot_2.png"]

    def corners(file):
        return np.asarray(Image.open(tmp_path / "out" / file))[0, [0, -1]].tolist()

    assert corners("shot_2.png") == [paint(2).tolist()] * 2
    assert corners("depth/shot_2.png") == [1500, 0]
    assert corners("matte/shot_2.png") == [255, 0]
    assert corners("invented/shot_2.png") == [64, 64]


def test_an_exr_holds_linear_colour_and_every_pass(cameras, run):
    with OpenEXR.File(str(run(cameras(), range(1), format="exr").files[0]), separate_channels=True) as file:
        first = {name.removeprefix("Kinerig."): float(each.pixels[0, 0]) for name, each in file.channels().items()}
    colour = {"Combined.R": 0.5776, "Combined.G": 0.013, "Combined.B": 0.007, "Combined.A": 1}
    assert first == pytest.approx(colour | MOTION | {"Depth.Z": 1.5, "Matte.X": 1, "Invented.X": 0.25}, abs=1e-3)


@pytest.mark.parametrize("format", ["png", "exr", "video"])
def test_an_interrupted_render_resumes_and_a_finished_one_draws_nothing(cameras, run, flat, format):
    flat.stop_at = 4
    with pytest.raises(KeyboardInterrupt):
        run(cameras(), format=format)
    flat.stop_at = None
    assert run(cameras(), format=format).reused == 4 and flat.drawn == [4, 5]
    assert run(cameras(), format=format).reused == COUNT and flat.drawn == []
    flat.key = "second"
    assert run(cameras(), format=format).reused == 0


@pytest.mark.parametrize("format", ["png", "exr", "video"])
def test_a_file_whose_last_bytes_find_no_room_never_counts_as_finished(cameras, run, tmp_path, format):
    resource, shot = pytest.importorskip("resource"), cameras(w=320, h=240)
    (file,) = run(shot, range(1), format=format).files
    whole, limits = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    shutil.rmtree(tmp_path / "out")
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            run(shot, range(1), format=format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not file.exists() and run(shot, range(1), format=format).files[0].read_bytes() == whole


def test_a_resumed_video_of_odd_size_has_every_frame_in_its_true_colour(cameras, run, flat, tmp_path):
    shot, flat.stop_at = replace(cameras(w=33, h=25), fps=24000 / 1001), 3
    with pytest.raises(KeyboardInterrupt):
        run(shot, format="video")
    assert not list((tmp_path / "out").glob("*.mp4"))
    flat.stop_at = None
    (file,) = run(shot, format="video").files
    assert file.name == "shot_0-5.mp4" and not list((tmp_path / "out").rglob("*.png"))
    with av.open(file) as video:
        codec = video.streams.video[0].codec_context
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 1, 1)
        assert video.streams.video[0].average_rate == pytest.approx(shot.fps)
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()])
    assert frames.shape == (COUNT, 26, 34, 3)
    assert np.abs(frames - np.array([paint(index) for index in range(COUNT)])[:, None, None]).max() <= 4


def test_nothing_is_replaced_unasked(cameras, run, flat, tmp_path):
    touched = run(cameras()).files[2]
    for shot, options in ((cameras(fl_x=60), {}), (cameras(), {"subject": False})):
        with pytest.raises(KinerigError, match="different render"):
            run(shot, **options)
    touched.write_bytes(b"retouched")
    with pytest.raises(KinerigError, match=r"shot_2\.png already exists"):
        run(cameras())
    assert touched.read_bytes() == b"retouched" and flat.openings == 1
    run(cameras(), overwrite=True)
    assert flat.drawn == [2]
    with open_ledger(tmp_path / "out"), pytest.raises(KinerigError, match="Another render"):
        run(cameras())


def write_layers(file, **layers):
    """Each layer is the values of its Combined pass, and perhaps of its Depth."""
    names = [*(f"Combined.{letter}" for letter in "RGBA"), "Depth.Z"]
    channels = {
        f"{layer}.{name}": np.full((24, 32), value, np.float32)
        for layer, values in layers.items()
        for name, value in zip(names, values, strict=False)
    }
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(file))
    return file


def test_an_inserts_colour_and_depth_come_from_one_layer(tmp_path):
    file = write_layers(tmp_path / "one.exr", Ball=(1, 0, 0, 0.5, 3), Composite=(0, 1, 0, 1))
    insert = read_insert(file, (32, 24))
    assert (*insert.light[0, 0], insert.alpha[0, 0], insert.depth[0, 0]) == (1, 0, 0, 0.5, 3)
    with pytest.raises(KinerigError, match="2 view layers"):
        read_insert(write_layers(file, Ball=(1, 0, 0, 1, 3), Cube=(0, 1, 0, 1, 2)), (32, 24))
    with pytest.raises(KinerigError, match="Combined and Depth"):
        read_insert(write_layers(file, Composite=(0, 1, 0, 1)), (32, 24))


def test_an_inserts_broken_pixels_leave_the_picture_as_it_was(tmp_path):
    insert, picture = read_insert(write_layers(tmp_path / "nan.exr", Ball=[np.nan] * 5), (32, 24)), flat_picture(0)
    mixed = with_insert(picture, insert)
    assert mixed.colour == pytest.approx(picture.colour, abs=1e-4) and np.array_equal(mixed.seen, picture.seen)


def test_an_insert_shows_only_where_it_is_nearer_and_keeps_its_soft_edge():
    picture = flat_picture(0)
    picture.matte[:, 16] = 0.4
    alpha, depth = np.zeros((24, 32), np.float32), np.full((24, 32), 1e10, np.float32)
    alpha[8:16], alpha[7], depth[8:16] = 1, 0.3, 5
    mixed = with_insert(picture, Insert(alpha[..., None] * np.float32([0, 0, 1]), alpha, depth))
    assert mixed.colour[10, 25] == pytest.approx([0, 0, 1], abs=1e-4) and mixed.depth[10, 25] == 5
    assert mixed.colour[10, 5] == pytest.approx(picture.colour[10, 5], abs=1e-4)
    assert mixed.colour[2, 25] == pytest.approx(picture.colour[2, 25], abs=1e-4)
    assert (mixed.seen[[7, 10], [25, 16]] - 0.75) * 4 == pytest.approx([0.3, 0.6])
