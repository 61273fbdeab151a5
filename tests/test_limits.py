"""What is past a stated limit is refused from its header, and what people bring is within them."""

import os
import zlib

import av
import numpy as np
import pytest
from kinerig.backend import limits
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.decode import open_source
from kinerig.backend.footage.inputs import Request, open_inputs
from kinerig.backend.take.hints import Hints
from PIL import Image


@pytest.fixture
def clip(tmp_path):
    with av.open(tmp_path / "clip.mov", "w") as video:
        stream = video.add_stream("mjpeg", 24, width=64, height=48, pix_fmt="yuvj420p")
        for _ in range(6):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")))
    return tmp_path / "clip.mov"


def test_a_name_in_another_encoding_becomes_text(clip):
    assert open_source(clip.rename(clip.with_name(os.fsdecode(b"caf\xe9.mov")))).name == "caf?"


def test_8k_stills_are_read(tmp_path):
    Image.new("L", (8192, 5464)).save(tmp_path / "0.jpg")
    os.link(tmp_path / "0.jpg", tmp_path / "1.jpg")
    assert open_source(tmp_path).size == (8192, 5464)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(13_000, 13_000), (60_000, 60_000), (40_000, 40)])
def test_a_still_with_too_many_pixels_is_refused_unread(tmp_path, size):
    Image.new("L", (1, 1)).save(tmp_path / "0.png")
    file = bytearray((tmp_path / "0.png").read_bytes())
    file[16:24] = size[0].to_bytes(4) + size[1].to_bytes(4)
    file[29:33] = zlib.crc32(file[12:29]).to_bytes(4)
    (tmp_path / "0.png").write_bytes(file)
    with pytest.raises(KinerigError, match="limit of 160 megapixels"):
        open_source(tmp_path)


@pytest.mark.parametrize(
    ("name", "most"),
    [("a.mp4", limits.LARGEST_VIDEO), ("a.json", limits.LARGEST_TEXT), ("a.png", limits.LARGEST_IMAGE)],
)
def test_too_large_a_file_is_refused_unread(tmp_path, name, most):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, most + 1)  # all a hole, which takes no room
    with pytest.raises(KinerigError, match="limit for such a file"):
        open_source(tmp_path if name == "a.png" else tmp_path / name)
    (tmp_path / name).unlink()


@pytest.mark.parametrize(("limit", "most"), [("MOST_PIXELS", 3000), ("MOST_SOURCE_FRAMES", 5)])
def test_a_video_past_a_limit_is_refused(clip, monkeypatch, limit, most):
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(KinerigError, match="than the limit"):
        open_source(clip)


def test_a_range_makes_too_long_a_clip_fit(clip, monkeypatch):
    monkeypatch.setattr("kinerig.backend.footage.inputs.MOST_FRAMES", 5)
    with pytest.raises(KinerigError, match="6 frames are more than the limit of 5: choose a range"):
        open_inputs(Request(clip))
    assert open_inputs(Request(clip, hints=Hints(frames=(1, 5)))).expected_count == 5
