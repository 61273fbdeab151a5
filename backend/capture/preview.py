"""The preview video of a capture or a soft subject: the footage, beside the result through the same camera."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..footage.glimpse import evenly, glimpse, size_within
from ..footage.types import Frames
from ..layers.layer import Layer
from ..layers.view import View
from ..take.hints import Model
from ..take.types import Cameras
from ..views.formats import eight_bit, open_video
from .fitting import over_white

SIDE = 480  # pixels along the longer side of each half
MOST_FRAMES = {"gaussians": 90, "field": 16}  # a longer clip is thinned and shown at a lower rate
SHORTEST = 6.0  # seconds; a few photos at a video's rate would flash by


def frame_views(cameras: Cameras, size: tuple[int, int], most: int) -> dict[int, View]:
    """Of evenly spread frames."""
    lenses, poses = cameras.resized(size).lens, np.linalg.inv(cameras.world_from_camera)
    return {frame: View(poses[frame], lenses[frame], size) for frame in evenly(len(poses), most).tolist()}


def write_preview(
    path: Path,
    frames: Frames,
    fps: float,
    cameras: Cameras,
    draw: Callable[[View, int], Layer],
    model: Model,
    report: Callable[[float], None],
) -> None:
    size = size_within(frames, SIDE)
    views = frame_views(cameras, size, MOST_FRAMES[model])
    with open_video(path, (2 * size[0], size[1]), len(views) / max(frames.count / fps, SHORTEST), 1) as append:
        for frame, view in views.items():
            append(np.hstack([glimpse(frames, frame, size, "RGB"), eight_bit(over_white(draw(view, frame)))]))
            report(frame / frames.count)
