from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.decode import displayed_picture, open_source, store_frames
from PIL import Image

ORANGE = (200, 110, 40)


def marked(width=96, height=64):
    """Orange, with a white top left corner."""
    picture = np.full((height, width, 3), ORANGE, np.uint8)
    picture[:16, :16] = 255
    return picture


def noise(count):
    return np.random.default_rng(0).integers(0, 255, (count, 64, 96, 3), np.uint8)


def write_video(path, pictures, codec="libx264", pixels="yuv420p", times=None, options=None, prepare=None, **tags):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 30)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = pixels
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format=pixels, dst_colorspace=tags.get("colorspace"), dst_color_range=tags.get("color_range")
            )
            frame.pts = times[index] if times else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def stored(path, tmp_path):
    (tmp_path / "stored").mkdir()
    return store_frames(open_source(path), [], tmp_path / "stored", lambda fraction: None)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709])
def test_colours_survive_each_range_matrix_and_depth(tmp_path, pixels, levels, matrix):
    video = write_video(tmp_path / "a.mp4", [marked()] * 2, pixels=pixels, colorspace=matrix, color_range=levels)
    assert stored(video, tmp_path).rgb(1)[40, 60] == pytest.approx(ORANGE, abs=4)


@pytest.mark.parametrize(("transfer", "paper"), [(18, 191), (16, 148)])
def test_hdr_paper_is_light_and_colours_regain_their_saturation(tmp_path, transfer, paper):
    picture = np.full((64, 96, 3), paper, np.uint8)
    picture[32:] = (paper, paper - 30, paper - 30)
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    shown = displayed_picture(open_source(write_video(tmp_path / "a.mp4", [picture] * 2, pixels="yuv420p10le", **tags)))
    assert shown[8, 48] == pytest.approx((205,) * 3, abs=6)
    assert int(shown[56, 48, 0]) - int(shown[56, 48, 1]) > 60


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_video_is_shown_as_its_display_matrix_says(tmp_path, turns, mirrored):
    video = write_video(
        tmp_path / "a.mp4", [marked()] * 2, prepare=lambda stream: stream.set_display_rotation(90 * turns, mirrored)
    )
    expected = np.rot90(marked(), turns)[:, :: -1 if mirrored else 1]
    assert np.abs(displayed_picture(open_source(video)).astype(int) - expected).mean() < 3


def test_wide_pixels_are_made_square_and_large_frames_are_stored_smaller(tmp_path):
    video = write_video(tmp_path / "a.mp4", [marked(1440, 1080)] * 2, sample_aspect_ratio=Fraction(4, 3))
    assert open_source(video).size == (1920, 1080)
    frames = stored(video, tmp_path)
    assert frames.size == (1280, 720)
    assert frames.rgb(1).shape == (720, 1280, 3)


def test_an_uneven_clip_has_its_mean_rate(tmp_path):
    assert open_source(write_video(tmp_path / "a.mp4", noise(5), times=[0, 1, 2, 5, 8])).fps == pytest.approx(15)


def test_a_trimmed_clip_is_whole_although_its_header_counts_more(tmp_path):
    video = write_video(tmp_path / "a.mp4", noise(20), times=list(range(-8, 12)))
    with av.open(str(video)) as container:
        assert container.streams.video[0].frames == 20
    assert stored(video, tmp_path).count == 12


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("index_last.mp4", "libx264", None),
        ("index_first.mov", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", None),
        ("a.avi", "mpeg4", None),
    ],
)
def test_a_whole_file_is_read_and_half_of_one_is_refused(tmp_path, name, codec, options):
    video = write_video(tmp_path / name, noise(60), codec, options=options)
    assert (stored(video, tmp_path).count, open_source(video).fps) == (60, 30)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(KinerigError, match="cut short"):
        open_source(video)


def test_what_is_no_footage_is_refused_by_its_cause(tmp_path):
    write_video(tmp_path / "whole.mp4", noise(3))
    write_video(tmp_path / "one.mp4", noise(1))
    Image.fromarray(marked()).save(tmp_path / "still.png")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    for name in ("notes.txt", "notes.mp4"):
        (tmp_path / name).write_text("Some words.\n" * 900)
    causes = {
        "one.mp4": "only one frame",
        "still.png": "only one frame",
        "empty.mp4": "is empty",
        "folder": "holds no PNG",
        "list.mp4": "not a video",
        "notes.txt": "not a video",
        "notes.mp4": "not a video",
        "missing.mp4": "does not exist",
    }
    for name, cause in causes.items():
        with pytest.raises(KinerigError, match=cause):
            open_source(tmp_path / name)


def test_a_folder_is_read_in_natural_order_whatever_its_formats_and_stray_files(tmp_path):
    Image.new("L", (64, 48), 10).save(tmp_path / "shot 1.PNG")
    Image.fromarray(np.full((48, 64), 60 * 257, np.uint16)).save(tmp_path / "shot 2.tif")
    Image.new("RGBA", (64, 48), (0, 0, 0, 0)).save(tmp_path / "shot 9.png")
    Image.new("RGB", (64, 48), (120,) * 3).save(tmp_path / "shot 10.jpg")
    for stray in ("._shot 1.PNG", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    frames = stored(tmp_path, tmp_path)
    assert [frames.grey(frame).mean() for frame in range(frames.count)] == pytest.approx([10, 60, 255, 120], abs=1)


def test_photographs_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in "ab":
        Image.fromarray(marked()).save(tmp_path / f"{name}.jpg", exif=exif, quality=95)
    assert np.abs(stored(tmp_path, tmp_path).rgb(0).astype(int) - np.rot90(marked(), -1)).mean() < 3


@pytest.mark.parametrize("cause", ["is 32x32 pixels", "is damaged"])
def test_an_odd_image_is_named(tmp_path, cause):
    Image.fromarray(marked()).save(tmp_path / "1.png")
    Image.fromarray(marked(32, 32)).save(tmp_path / "2.png")
    if "damaged" in cause:
        (tmp_path / "2.png").write_bytes((tmp_path / "1.png").read_bytes()[:80])
    with pytest.raises(KinerigError, match=rf"2\.png .*{cause}"):
        stored(tmp_path, tmp_path)
