"""Any input as stored frames."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ..errors import KinerigError
from .given_cameras import named_images
from .images import ImageSequence, list_images
from .lens import Distortion, undistort
from .types import Frames
from .video import Video

Source = Video | ImageSequence

LONG_SIDE = 1280  # pixels; tracks and outlines gain nothing from more, and every later stage pays for it
SHORT_SIDE = 32  # pixels; a smaller picture has no room for a patch to track
JPEG_QUALITY = 95
THREADS = min(os.cpu_count() or 1, 8)
WHOLE_CLIP = slice(None)


def open_source(path: Path) -> Source:
    if not path.exists():
        raise KinerigError(f"{path} does not exist.")
    source: Source
    if path.is_dir():
        source = ImageSequence(path, list_images(path))
    elif names_images(path):
        source = ImageSequence(path, *named_images(path))
    elif path.is_file():
        source = Video(path)
    else:
        raise KinerigError(f"{path} is not a file or a folder.")
    _check_count(source, source.expected_count)
    if min(stored_size(source.size)) < SHORT_SIDE:
        raise KinerigError(f"{path} is {source.size[0]}x{source.size[1]} pixels, which is too small.")
    return source


def names_images(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".json"


def displayed_picture(source: Source, frame: int = 0) -> np.ndarray:
    """RGB, as displayed and at full size: the picture that boxes and clicks are in pixels of."""
    if 0 <= frame < source.expected_count:
        for picture in islice(source.pictures(source.size), frame, None):
            return picture()
    raise KinerigError(f"{source.path} has no frame {frame}: its frames are 0 to {count_frames(source) - 1}.")


def count_frames(source: Source) -> int:
    """Only decoding tells for certain how many frames a video has."""
    return sum(1 for _ in source.pictures(source.size))


def stored_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1, LONG_SIDE / max(size))
    return round(size[0] * scale), round(size[1] * scale)


def store_frames(
    source: Source,
    distortions: Sequence[Distortion | None],
    folder: Path,
    report: Callable[[float], None],
    used: slice = WHOLE_CLIP,
) -> Frames:
    """The `used` frames, numbered from 0. Those beyond the end of `distortions` are stored as they are."""
    size = stored_size(source.size)
    target = Frames(folder, 0, size)

    def store(index: int, picture: Callable[[], np.ndarray]) -> None:
        rgb = undistort(picture(), distortions[index] if index < len(distortions) else None)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        target.path(index).write_bytes(jpeg.tobytes())

    count = 0
    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for picture in islice(source.pictures(size), used.start, used.stop):
            waiting.append(pool.submit(store, count, picture))
            count += 1
            if len(waiting) > 2 * THREADS:  # decoded frames would otherwise pile up in memory
                waiting.popleft().result()
            report(count / len(range(source.expected_count)[used]))
        for job in waiting:
            job.result()
    _check_count(source, count)
    return Frames(folder, count, size)


def _check_count(source: Source, count: int) -> None:
    if count < 2:
        raise KinerigError(f"{source.path} has only one frame, and motion needs a video or several images.")
