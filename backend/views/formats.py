"""Pictures as PNG, multilayer EXR and H.264."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np

from ..take.shot import Pass
from .types import Picture

LAYER = "Kinerig"  # Blender's compositor shows it as a view layer, with a socket for each pass
BT709, LIMITED_RANGE = 1, 1  # FFmpeg's code points
LARGEST_HALF = 6e4  # half floats end soon after
VIDEO_QUALITY = {"crf": "15", "preset": "veryfast"}  # close enough to lossless to be graded and encoded again


def linear_from_srgb(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, cv2.pow((signal + 0.055) / 1.055, 2.4))


def srgb_from_linear(light: np.ndarray) -> np.ndarray:
    """Light above 1 is carried on along the curve, so that an EXR gets it back."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * cv2.pow(np.maximum(light, 0), 1 / 2.4) - 0.055)


def eight_bit(values: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(values, 0), alpha=255)


def colour_pixels(picture: Picture, holds_alpha: bool) -> np.ndarray:
    """A transparent picture is RGBA or, for a format that holds no alpha, laid over white."""
    if picture.alpha is None:
        return eight_bit(picture.colour)
    alpha = picture.alpha[..., None]
    return eight_bit(np.dstack([picture.colour, alpha]) if holds_alpha else 1 + (picture.colour - 1) * alpha)


def write_pass(path: Path, picture: Picture, name: Pass, pixel_aspect: float) -> None:
    if name == "flow":
        _write_channels(path, _motion_channels(picture), pixel_aspect)
    else:
        write_png(path, _pass_pixels(picture, name))


def _pass_pixels(picture: Picture, name: Pass) -> np.ndarray:
    """Depth is in the form that `reconstruct` reads: 16-bit millimetres, with 0 for what lies beyond them."""
    if name == "depth":
        millimetres = np.maximum(np.rint(picture.depth * 1000), 1)
        return np.where(millimetres < 2**16, millimetres, 0).astype(np.uint16)
    return eight_bit(picture.matte if name == "matte" else 1 - picture.seen)


def write_png(path: Path, pixels: np.ndarray) -> None:
    """RGB, RGBA or grey. OpenCV encodes several times faster than Pillow, but cannot open every path on Windows."""
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    path.write_bytes(cv2.imencode(".png", pixels)[1].data)


def read_png(path: Path) -> np.ndarray:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)


def write_exr(path: Path, picture: Picture, pixel_aspect: float) -> None:
    alpha = np.ones_like(picture.matte) if picture.alpha is None else picture.alpha
    light = linear_from_srgb(picture.colour) * alpha[..., None]
    halves = {f"Combined.{letter}": light[..., index] for index, letter in enumerate("RGB")}
    halves |= {"Combined.A": alpha, "Matte.X": picture.matte, "Invented.X": 1 - picture.seen}
    channels = {name: np.ascontiguousarray(values, np.float16) for name, values in halves.items()}
    depth = {"Depth.Z": np.ascontiguousarray(picture.depth, np.float32)}
    _write_channels(path, channels | depth | _motion_channels(picture), pixel_aspect)


def _motion_channels(picture: Picture) -> dict[str, np.ndarray]:
    """Vector is as Cycles has it, with y up: the previous place less this one, and then this one less the next."""
    assert picture.motion is not None
    *flow, right, down = cv2.split(picture.motion.clip(-LARGEST_HALF, LARGEST_HALF))
    names = "Flow.X", "Flow.Y", "Flow.Z", "Vector.X", "Vector.Y"
    channels = {name: each.astype(np.float16) for name, each in zip(names, (*flow, -right, down), strict=True)}
    return channels | {"Vector.Z": channels["Vector.X"], "Vector.W": channels["Vector.Y"]}


def _write_channels(path: Path, channels: dict[str, np.ndarray], pixel_aspect: float) -> None:
    import OpenEXR

    header = {
        "type": OpenEXR.scanlineimage,
        "compression": OpenEXR.ZIP_COMPRESSION,
        "pixelAspectRatio": pixel_aspect,
        "colorInteropID": "lin_rec709_scene",
    }
    encoded = BytesIO()  # writing a file itself, OpenEXR says nothing if the last bytes find no room
    OpenEXR.File(header, {f"{LAYER}.{name}": values for name, values in channels.items()}).write(encoded)
    path.write_bytes(encoded.getbuffer())


@contextmanager
def open_video(
    path: Path, size: tuple[int, int], fps: float, pixel_aspect: float
) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives the function that appends an RGB frame. Players need even sides, so an odd one repeats its last pixel."""
    import av

    right, bottom = size[0] % 2, size[1] % 2
    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "faststart"}) as video:
        stream = video.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=VIDEO_QUALITY)
        stream.width, stream.height, stream.pix_fmt = size[0] + right, size[1] + bottom, "yuv420p"
        codec = stream.codec_context
        codec.thread_type, codec.sample_aspect_ratio = "FRAME", Fraction(pixel_aspect).limit_denominator(1000)
        # The values are the footage's own, so they are tagged as ordinary footage is.
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.color_range = LIMITED_RANGE

        def append(rgb: np.ndarray) -> None:
            frame = av.VideoFrame.from_ndarray(np.pad(rgb, ((0, bottom), (0, right), (0, 0)), "edge"), "rgb24")
            video.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")))

        yield append
        video.mux(stream.encode())
