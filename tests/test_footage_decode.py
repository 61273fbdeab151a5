from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.colour import EXPOSURE, HLG, PQ
from kinerig.backend.footage.decode import displayed_picture, open_source, store_frames
from kinerig.backend.footage.video import FOCAL_TAG
from PIL import ExifTags, Image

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
            frame = av.VideoFrame.from_ndarray(picture, "rgb48le" if picture.dtype == np.uint16 else "rgb24").reformat(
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
    assert stored(video, tmp_path).rgb(1)[40, 60].tolist() == pytest.approx(ORANGE, abs=4)


@pytest.mark.parametrize(("transfer", "paper"), [(18, 191), (16, 148)])
def test_hdr_paper_is_light_and_colours_regain_their_saturation(tmp_path, transfer, paper):
    picture = np.full((64, 96, 3), paper, np.uint8)
    picture[32:] = (paper, paper - 30, paper - 30)
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    shown = displayed_picture(open_source(write_video(tmp_path / "a.mp4", [picture] * 2, pixels="yuv420p10le", **tags)))
    assert shown[8, 48].tolist() == pytest.approx((205,) * 3, abs=6)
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


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_photographs_are_turned_upright_each_by_its_own_tag(tmp_path, ending):
    clean = film(8)
    ways = [(0, 1), (0, -1), (2, 1), (2, -1), (1, -1), (1, 1), (3, -1), (3, 1)]  # in EXIF's order
    for orientation, (picture, (turns, direction)) in enumerate(zip(clean, ways, strict=True), 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(np.rot90(picture[:, ::direction], turns)).save(tmp_path / f"{orientation}.{ending}", exif=exif)
    assert_shows(stored(tmp_path, tmp_path), clean)


@pytest.mark.parametrize("cause", ["is 32x32 pixels", "is damaged"])
def test_an_odd_image_is_named(tmp_path, cause):
    Image.fromarray(marked()).save(tmp_path / "1.png")
    Image.fromarray(marked(32, 32)).save(tmp_path / "2.png")
    if "damaged" in cause:
        (tmp_path / "2.png").write_bytes((tmp_path / "1.png").read_bytes()[:80])
    with pytest.raises(KinerigError, match=rf"2\.png .*{cause}"):
        stored(tmp_path, tmp_path)


def film(count=6, width=96, height=64):
    """Smooth colours that differ in every frame and every direction."""
    y, x = np.indices((height, width)) / np.reshape((height, width), (2, 1, 1))
    return [np.dstack([60 + 130 * x, 60 + 130 * y, 0 * x + 60 + 14 * frame]).astype(np.uint8) for frame in range(count)]


def assert_shows(frames, pictures, levels=3):
    assert frames.count == len(pictures)
    for frame, picture in enumerate(pictures):
        assert np.abs(frames.rgb(frame).astype(int) - picture).mean(axis=(0, 1)).max() < levels


def as_hdr(picture, transfer):
    """BT.2100 signals for sRGB, with its white on the level at which HDR shows paper."""
    signal = picture / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4) / EXPOSURE
    light = light @ np.transpose([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    if transfer == HLG:
        light *= 0.265
        high = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(light <= 1 / 12, np.sqrt(3 * light), high)
    else:
        power = (light * 203 / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return np.rint(65535 * signal).astype(np.uint16)


@pytest.mark.parametrize("transfer", [None, HLG, PQ])
def test_a_phones_upright_ten_bit_hevc_gives_the_clean_frames(tmp_path, transfer):
    clean = film()
    lying = [np.ascontiguousarray(np.rot90(as_hdr(each, transfer) if transfer else each)) for each in clean]
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9} if transfer else {"colorspace": 1}

    def prepare(stream):
        stream.set_display_rotation(-90)
        stream.options = {"crf": "8", "preset": "ultrafast", "x265-params": "log-level=none"}

    video = write_video(tmp_path / "IMG_0001.MOV", lying, "libx265", "yuv420p10le", prepare=prepare, **tags)
    assert_shows(stored(video, tmp_path), clean)


@pytest.mark.parametrize(
    ("name", "how", "shown"),
    [
        ("uneven.mp4", {"times": [0, 1, 2, 7, 8, 20]}, slice(None)),
        ("trimmed.mov", {"times": range(-2, 4)}, slice(2, None)),
        ("late.mp4", {"times": range(90, 96)}, slice(None)),
        ("cafe\u0301 \u7bb1 \U0001f4e6 50%d.mp4", {}, slice(None)),
        ("a.webm", {"codec": "libvpx-vp9"}, slice(None)),
    ],
)
def test_timing_names_and_containers_change_no_frame(tmp_path, name, how, shown):
    assert_shows(stored(write_video(tmp_path / name, film(), **how), tmp_path), film()[shown], levels=4)


@pytest.mark.parametrize("turns", [0, 1])
def test_odd_sides_are_kept(tmp_path, turns):
    clean = film(3, 97, 65)
    video = write_video(tmp_path / "a.mp4", clean, "mpeg4", prepare=lambda own: own.set_display_rotation(90 * turns))
    assert_shows(stored(video, tmp_path), [np.rot90(picture, turns) for picture in clean])


def test_4k_is_stored_as_the_same_clip_at_720p(tmp_path):
    def prepare(stream):
        stream.options = {"preset": "ultrafast", "crf": "12"}

    clean = film(2, 1280, 720)
    video = write_video(tmp_path / "a.mp4", [each.repeat(3, 0).repeat(3, 1) for each in clean], prepare=prepare)
    assert open_source(video).size == (3840, 2160)
    assert_shows(stored(video, tmp_path), clean)


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_16_bit_colour_stills_give_the_clean_frames_in_the_order_of_their_numbers(tmp_path, ending):
    clean, folder = film(11), tmp_path / "\u5199\u771f"
    folder.mkdir()
    for number, picture in enumerate(clean, 1):
        deep = cv2.imencode(f".{ending}", picture[..., ::-1].astype(np.uint16) * 257)[1]
        (folder / f"frame{number}.{ending}").write_bytes(deep.tobytes())
    assert_shows(stored(folder, tmp_path), clean)


def test_a_range_is_stored_from_0_and_any_frame_can_be_shown(tmp_path):
    source = open_source(write_video(tmp_path / "a.mp4", film(), times=range(-1, 5)))
    assert_shows(store_frames(source, [], tmp_path, lambda fraction: None, slice(1, 4)), film()[2:5])
    assert np.abs(displayed_picture(source, 4).astype(int) - film()[5]).mean() < 3
    for frame in (-1, 5):
        with pytest.raises(KinerigError, match="frames are 0 to 4"):
            displayed_picture(source, frame)


@pytest.mark.parametrize(("size", "stated", "focal"), [((96, 64), 26, 26), ((60, 80), 26, 27.04), ((96, 64), 0, None)])
def test_a_photographs_focal_length_is_taken_across_its_diagonal(tmp_path, size, stated, focal):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = stated
    exif[ExifTags.Base.Orientation] = 6
    for name in "ab":
        Image.new("RGB", size).save(tmp_path / f"{name}.jpg", exif=exif)
    assert open_source(tmp_path).focal == pytest.approx(focal, abs=0.01)


@pytest.mark.parametrize(("stated", "focal"), [("27", 27), ("0", None), ("wide", None), (None, None)])
def test_a_videos_focal_length_comes_from_its_tag(tmp_path, stated, focal):
    def prepare(stream):
        stream.container.metadata.update({FOCAL_TAG: stated} if stated else {})

    video = write_video(tmp_path / "a.mp4", film(2), options={"movflags": "use_metadata_tags"}, prepare=prepare)
    assert open_source(video).focal == focal


@pytest.mark.parametrize(("kind", "value"), [(1, b"27"), (21, b"\0\0\0\x1b")])
def test_an_iphones_focal_length_comes_from_its_track(tmp_path, kind, value):
    def box(name, *parts):
        return (8 + sum(map(len, parts))).to_bytes(4) + name + b"".join(parts)

    keys = box(b"keys", (2).to_bytes(8), box(b"mdta", b"lens"), box(b"mdta", FOCAL_TAG.encode()))
    item = box((2).to_bytes(4), box(b"data", kind.to_bytes(4), bytes(4), value))
    table = box(b"meta", box(b"hdlr", bytes(8), b"mdta", bytes(14)), keys, box(b"ilst", item))
    video = write_video(tmp_path / "a.mov", film(2))
    data = bytearray(video.read_bytes())
    for name in (b"moov", b"trak"):
        start = data.rindex(name) - 4
        size = int.from_bytes(data[start : start + 4])
        data[start : start + 4] = (size + len(table)).to_bytes(4)
    video.write_bytes(data[: start + size] + table + data[start + size :])
    assert open_source(video).focal == 27
    assert_shows(stored(video, tmp_path), film(2))
