"""Whatever a reader is given, it ends in a result or a KinerigError."""

import io
import json
import warnings

import av
import numpy as np
import OpenEXR
import pytest
from fuzzing import NUMBERS, TEXTS, attempt, damaged_array, damaged_bytes, damaged_json, pick, rounds
from kept_takes import NAMES, unpacked
from kinerig.backend.colmap import pycolmap
from kinerig.backend.footage.decode import count_frames, displayed_picture, open_source
from kinerig.backend.footage.given_cameras import named_images, read_cameras, read_views
from kinerig.backend.footage.given_maps import _mask, _open_map, read_depths
from kinerig.backend.footage.quicktime import track_values
from kinerig.backend.footage.types import Frames
from kinerig.backend.take.store import HEADER, read_header, read_result
from kinerig.backend.take.types import Take
from kinerig.backend.take.words import hint_words, parse_hints
from kinerig.backend.terminal import describe_joints, summarise
from kinerig.backend.views.inserts import read_insert
from kinerig.backend.views.ledger import Origin, open_ledger
from PIL import Image

SIZE = (48, 32)
NOISE = np.random.default_rng(0).integers(256, size=(*SIZE[::-1], 3), dtype=np.uint8)


def both(outcomes):
    """Damage that is always refused, or never, has not reached far into the reader."""
    return {outcome is None for outcome in outcomes} == {True, False}


def read_damaged(file, read, count):
    whole = file.read_bytes()
    assert read() is not None
    outcomes = []
    for random in rounds(count):
        file.write_bytes(damaged_bytes(random, whole))
        outcomes.append(attempt(read))
    file.write_bytes(whole)
    return outcomes


def test_quicktime_tags():
    def box(kind, *contents):
        return (8 + sum(map(len, contents))).to_bytes(4) + kind + b"".join(contents)

    keys = box(b"keys", bytes(8), box(b"mdta", b"other"), box(b"mdta", b"focal"))
    values = box(b"ilst", box((2).to_bytes(4), box(b"data", (1).to_bytes(4), bytes(4), b"26")))
    whole = box(b"ftyp", b"qt  ") + box(b"moov", box(b"trak", box(b"meta", keys, values)))
    found = {tuple(track_values(io.BytesIO(damaged_bytes(random, whole)), "focal")) for random in rounds(1500)}
    assert found >= {(), ("26",)}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_videos(tmp_path, name):
    with av.open(tmp_path / name, "w") as video:
        stream = video.add_stream("libx264", 24, width=SIZE[0], height=SIZE[1])
        for level in range(3):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full_like(NOISE, 50 * level), "rgb24")))
        video.mux(stream.encode())

    def read():
        source = open_source(tmp_path / name)
        assert 0 < source.fps < np.inf
        return count_frames(source), displayed_picture(source)

    assert both(read_damaged(tmp_path / name, read, 60))


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "webp", "bmp"])
def test_images_and_masks(tmp_path, ending):
    tags = Image.Exif()
    tags[0x0112], tags[0x8769] = 3, {0xA405: 26}  # upside down, through a 26 mm lens
    for name in "01":
        Image.fromarray(NOISE).save(tmp_path / f"{name}.{ending}", exif=tags.tobytes())

    def read():
        return displayed_picture(open_source(tmp_path)), _mask(_open_map(tmp_path / f"0.{ending}", SIZE))

    assert any(each is None for each in read_damaged(tmp_path / f"0.{ending}", read, 60))


@pytest.mark.parametrize("name", ["0.png", "0.tif"])
def test_depth_maps(tmp_path, name):
    Image.fromarray(NOISE[..., 0].astype(np.uint16) * 9).save(file := tmp_path / name)
    outcomes = read_damaged(file, lambda: read_depths([file], Frames(tmp_path, 1, SIZE), [None]), 80)
    assert any(each is None for each in outcomes)


def cameras_of(path):
    cameras, _ = read_cameras(path, SIZE, ("0", "1"))
    assert np.isfinite(cameras.world_from_camera).all() and np.isfinite(cameras.lens).all()
    assert (cameras.lens[:, :2] > 0).all()
    return cameras


def test_transforms(tmp_path):
    entries = [{"file_path": f"{k}", "time": k, "transform_matrix": np.eye(4).tolist(), "fl_y": 50} for k in (0, 1)]
    whole = {"camera_angle_x": 0.9, "w": 48, "h": 32, "cx": 24, "k1": 0.1, "camera_model": "OPENCV", "frames": entries}
    file, outcomes = tmp_path / "transforms.json", []
    for name in ("0.png", "1.png"):
        (tmp_path / name).touch()
    for random in rounds(500):
        file.write_text(json.dumps(damaged_json(random, whole)))
        outcomes += attempt(cameras_of, file), attempt(read_views, file, SIZE), attempt(named_images, file)
    assert both(outcomes)
    file.write_text("[" * 100_000)
    assert attempt(cameras_of, file) is None


def test_colmap_text(tmp_path):
    files = {
        "cameras.txt": "1 SIMPLE_RADIAL 48 32 50 24 16 0.1 \n",
        "images.txt": "1 1 0 0 0 0 0 0 1 0.png \n 3 4 -1 \n 2 0 1 0 0 1 2 3 1 1.png \n \n",
        "points3D.txt": "",
    }
    outcomes = []
    for random in rounds(300):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        name = pick(random, ("cameras.txt", "images.txt"))
        words = files[name].split(" ")
        words[random.integers(len(words))] = str(pick(random, NUMBERS + TEXTS))
        (tmp_path / name).write_bytes(" ".join(words).encode(errors="replace"))
        outcomes += attempt(cameras_of, tmp_path), attempt(read_views, tmp_path, SIZE)
    assert both(outcomes)


def test_colmap_binary(tmp_path):
    """Two cameras of a rig, which see one point."""
    options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=1, num_points3D=1)
    options.num_points2D_without_point3D = 0
    pycolmap.synthesize_dataset(options).write_binary(tmp_path)
    files, outcomes = sorted(tmp_path.iterdir()), []
    assert len(files) == 5 and len(read_views(tmp_path, SIZE)) == 2
    for file in files:
        outcomes += read_damaged(file, lambda: read_views(tmp_path, SIZE), 40)
        whole = file.read_bytes()
        for length in range(len(whole) - 1, 0, -7):
            file.write_bytes(whole[:length])
            assert attempt(read_views, tmp_path, SIZE) is None
        file.write_bytes(whole)
    assert both(outcomes)


def test_hints_are_refused_or_come_back_from_their_words():
    whole = {"keep": "1,2,3", "frames": "1,9", "focal": "26", "length": "0.3"}
    examples = [*whole.items(), *(("edit", text) for text in ("1:flip", "add:1,2,3", "2:line:1,2,3,40,50"))]

    def parse(option, text):
        return parse_hints(**{option: [text] if option in ("keep", "edit") else text})

    outcomes = []
    for random in rounds(1500):
        option, text = pick(random, examples)
        at = random.integers(len(text))
        text = text[:at] + str(pick(random, (*NUMBERS, *TEXTS, ",", ":", "9" * 5000))) + text[at + 1 :]
        outcomes.append(hints := attempt(parse, option, text))
        if hints:
            assert parse(option, hint_words(hints)[0].partition("=")[2]) == hints
    assert both(outcomes)


@pytest.mark.parametrize("name", NAMES)
def test_takes(tmp_path, name):
    result = unpacked(name, tmp_path) / read_header(tmp_path)["result"]
    arrays = dict(np.load(result / "arrays.npz"))

    def read():
        take = read_result(tmp_path)
        if isinstance(take, Take):
            take.skeleton.world_from_rest()[take.primitives.part[take.surface.quad_primitive]]
        return summarise(take), describe_joints(take)

    outcomes = read_damaged(result / "arrays.npz", read, 20)
    for file, count in (tmp_path / HEADER, 20), (result / "record.json", 60):
        whole = file.read_bytes()
        for random in rounds(count):
            file.write_text(json.dumps(damaged_json(random, json.loads(whole))))
            outcomes.append(attempt(read))
        file.write_bytes(whole)
    for random in rounds(60):
        key = pick(random, sorted(key for key in arrays if arrays[key].size))
        with warnings.catch_warnings(action="ignore"):
            np.savez(result / "arrays.npz", **arrays | {key: damaged_array(random, arrays[key])})
        outcomes.append(attempt(read))
    assert both(outcomes)


def test_a_renders_ledger(tmp_path):
    with open_ledger(tmp_path) as ledger, ledger.adding("a.png", Origin("request", "studio")) as draft:
        draft.write_text("picture")

    def read():
        with open_ledger(tmp_path) as ledger:
            return ledger.claim("a.png", "request", False)

    (log,) = tmp_path.rglob("*.jsonl")
    outcomes, entry = read_damaged(log, read, 50), json.loads(log.read_text())
    for random in rounds(50):
        log.write_text(json.dumps(damaged_json(random, entry)))
        outcomes.append(attempt(read))
    assert both(outcomes) and (tmp_path / "a.png").read_text() == "picture"


def test_inserts(tmp_path):
    names = [*(f"Layer.Combined.{letter}" for letter in "RGBA"), "Layer.Depth.Z"]
    with OpenEXR.File({}, {name: np.ones(SIZE[::-1], np.float32) for name in names}) as file:
        file.write(str(tmp_path / "a.exr"))
    assert both(read_damaged(tmp_path / "a.exr", lambda: read_insert(tmp_path / "a.exr", SIZE), 100))
