"""A video file as upright sRGB pictures."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation

from ..errors import KinerigError
from ..limits import LARGEST_VIDEO, check_bytes, check_pixels, check_source_frames
from ..take.words import numbers_in, plausible_focal
from .colour import to_srgb
from .images import as_text
from .quicktime import track_values

# The quick conversion is a level or two too dark, and repeats each colour sample instead of interpolating.
SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
FLIP_CODES = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}  # OpenCV's, by the directions of x and y
RATE_ROUNDING = 0.002  # share of the rate that time stamps rounded to milliseconds can be off by
FOCAL_TAG = "com.apple.quicktime.camera.focal_length.35mm_equivalent"
MISSING_TIME = 0.3  # seconds by which a whole Matroska file's packets may end before its stated duration


class Video:
    """Opening one checks that it is whole, without decoding more than a frame."""

    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.files = path, as_text(path.stem), [path]
        check_bytes(path, LARGEST_VIDEO)
        with self._opened() as (container, stream):
            check_pixels(path, (stream.width, stream.height))
            check_source_frames(path, stream.frames)
            packets = self._survey(container, stream)
            self.expected_count = len(packets)
            self.fps = _mean_rate([time for time in packets if time is not None], float(stream.guessed_rate or 25))
        with self._opened() as (container, stream):
            first = next(container.decode(stream), None)
            if first is None:
                raise KinerigError(f"{path} holds no frames.")
            width, height = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
            check_pixels(path, (width, height))
            self.focal = _stated_focal(path, container)
        self._transposed, self._steps = _orientation(first)
        self.size = (height, width) if self._transposed else (width, height)

    def pictures(self, size: tuple[int, int]) -> Iterator[Callable[[], np.ndarray]]:
        """Per frame, a job that any thread may run for its RGB picture."""
        with self._opened() as (container, stream):
            stream.thread_type = "AUTO"
            count = 0
            try:
                for frame in container.decode(stream):
                    yield partial(self._picture, frame, size)
                    count += 1
            except av.FFmpegError as error:
                raise KinerigError(f"{self.path} is damaged: it cannot be decoded past frame {count}.") from error

    def _picture(self, frame: av.VideoFrame, size: tuple[int, int]) -> np.ndarray:
        width, height = size[::-1] if self._transposed else size
        # FFmpeg's accurate conversion gives the same values three times as fast in planes as in packed pixels.
        planar = frame.reformat(
            width, height, "gbrp", interpolation=SCALING, src_color_range=frame.color_range, threads=1
        )
        rgb = to_srgb(_interleaved(planar), frame.color_trc, frame.color_primaries)
        rgb = cv2.transpose(rgb) if self._transposed else rgb
        return cv2.flip(rgb, FLIP_CODES[self._steps]) if self._steps in FLIP_CODES else rgb

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        not_video = KinerigError(f"{self.path} is not a video.")
        # Given a name, FFmpeg would read "a:b.mp4" as a protocol, and let a playlist open other files and hosts.
        with self.path.open("rb") as file:
            if not file.peek(1):
                raise KinerigError(f"{self.path} is empty.")
            is_mp4 = file.peek(8)[4:8] == b"ftyp"
            try:
                with av.open(file, "r", options={"protocol_whitelist": "none"}, metadata_errors="ignore") as container:
                    stream = container.streams.best("video")
                    # The tty format would draw any text file as a film.
                    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
                        raise not_video
                    if stream.codec_context is None:
                        raise KinerigError(f"{self.path} uses a codec that cannot be decoded: convert it to H.264.")
                    yield container, stream
            except av.FFmpegError as error:
                # An MP4 usually has its index at the end, so half of one cannot even be opened.
                raise (self._cut_short() if is_mp4 else not_video) from error

    def _survey(self, container: InputContainer, stream: av.VideoStream) -> list[float | None]:
        """The times of the frames that are shown. The header's count also takes in those that a trim hides."""
        file_size = self.path.stat().st_size
        if any(entry.pos + entry.size > file_size for entry in stream.index_entries):
            raise self._cut_short()
        times, end, ends_mid_packet = [], 0.0, False
        for packet in container.demux():
            if not packet.size:
                continue
            ends_mid_packet = packet.is_corrupt
            time = None if packet.pts is None else float(packet.pts * packet.time_base)
            end = max(end, (time or 0) + float((packet.duration or 0) * packet.time_base))
            if packet.stream is stream and not packet.is_discard:
                times.append(time)
                check_source_frames(self.path, len(times))
        stated = (container.duration or 0) / av.time_base
        if ends_mid_packet or ("matroska" in container.format.name and end < stated - MISSING_TIME):
            raise self._cut_short()
        return times

    def _cut_short(self) -> KinerigError:
        return KinerigError(f"{self.path} is cut short: the file ends before the video does.")


def _mean_rate(times: list[float], stated: float) -> float:
    if len(set(times)) < 2:
        return stated
    measured = (len(times) - 1) / (max(times) - min(times))
    return stated if abs(measured / stated - 1) < RATE_ROUNDING else measured


def _stated_focal(path: Path, container: InputContainer) -> float | None:
    """Millimetres, 35 mm equivalent."""
    with path.open("rb") as file:
        stated = numbers_in(next(track_values(file, FOCAL_TAG), container.metadata.get(FOCAL_TAG, "")))
    return plausible_focal(stated[0]) if stated else None


def _interleaved(frame: av.VideoFrame) -> np.ndarray:
    green, blue, red = (
        np.frombuffer(memoryview(plane), np.uint8).reshape(frame.height, -1)[:, : frame.width] for plane in frame.planes
    )
    return cv2.merge((red, green, blue))


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, int]]:
    """Whether to swap the axes for display, and then the direction, 1 or -1, of x and of y."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return False, (1, 1)
    (x_from_x, y_from_x), (x_from_y, y_from_y) = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]
    transposed = bool(abs(y_from_x) > abs(x_from_x))
    x, y = (x_from_y, y_from_x) if transposed else (x_from_x, y_from_y)
    return transposed, (-1 if x < 0 else 1, -1 if y < 0 else 1)
