"""The object's outline on keyframes, from a box round it in the first frame."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..errors import KinerigError
from ..take.hints import Click
from .anchors import Anchors
from .box import Box
from .glimpse import evenly, glimpse, size_within
from .hands import find_hands
from .moving import moving_thing
from .types import Frames, Masks
from .weights import SAM, model_folder

KEYFRAMES = 22
SURVEYED = 120  # frames looked at to space the keyframes
SURVEY_SIDE = 160  # pixels
CHANGED = 12  # grey levels; more than noise and compression
MARGIN = 0.25  # of the object's longer side, seen round it
SPECK = 0.004  # of the object's area; a smaller island or hole is the model's noise
LOADING = 0.25  # of the stage's time


def find_masks(
    frames: Frames, box: Box | None, keep: Sequence[Click], drop: Sequence[Click], report: Callable[[float], None]
) -> Masks:
    """Without a box, the object is what moves."""
    model_folder(SAM)  # may fail, so it comes before the seconds that torch takes to load
    extent = np.reshape(box, (2, 2)) if box else _extent(_tidy(moving_thing(frames)))
    from .sam import Follower

    keyframes, follower, anchors = choose_keyframes(frames), Follower(), Anchors(frames)
    subject = np.zeros((len(keyframes), frames.size[1], frames.size[0]), bool)
    for index, (frame, mask) in enumerate(zip(keyframes, subject, strict=True)):
        report(LOADING + (1 - LOADING) * index / len(keyframes))
        anchors.move_to(frame)
        window, origin = _window(np.vstack([extent, anchors.points()]), frames.size)
        picture = frames.rgb(frame)[window]
        mask[window] = _tidy(follower.advance(picture) if index else follower.start(picture, extent - origin))
        if not subject[0].any():
            raise KinerigError("No object was found in the box: draw it closely round the object in the first frame.")
        if (points := anchors.reminder(mask)) is not None:
            mask[window] = _tidy(follower.insist(_extent(mask, anchors.points()) - origin, points - origin))
        anchors.renew(mask)
        extent = _extent(mask) if mask.any() else np.array([(0, 0), frames.size])
    return Masks(keyframes, subject, find_hands(frames, keyframes, subject))


def choose_keyframes(frames: Frames) -> np.ndarray:
    """The first frame, the last, and others between: half spaced by time and half by how much changes."""
    if frames.count <= KEYFRAMES:
        return np.arange(frames.count)
    surveyed = evenly(frames.count, SURVEYED)
    size = size_within(frames, SURVEY_SIDE)
    pictures = np.stack([glimpse(frames, frame, size) for frame in surveyed]).astype(np.int16)
    change = np.cumsum([0, *(np.abs(np.diff(pictures, axis=0)) > CHANGED).sum(axis=(1, 2))])
    advance = surveyed / surveyed[-1] + change / max(change[-1], 1)
    return np.unique(np.interp(np.linspace(0, advance[-1], KEYFRAMES), advance, surveyed).round().astype(int))


def _window(points: np.ndarray, size: tuple[int, int]) -> tuple[tuple[slice, slice], np.ndarray]:
    """The part of the frame that the model sees, and its corner. A close view gives a finer outline."""
    margin = MARGIN * np.ptp(points, axis=0).max()
    low = (points.min(axis=0) - margin).clip(0).astype(int)
    high = np.minimum(points.max(axis=0) + margin, size).astype(int)
    return (slice(low[1], high[1]), slice(low[0], high[0])), low


def _extent(mask: np.ndarray, *points: np.ndarray) -> np.ndarray:
    """(2, 2) corners of the box round all of them"""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    everything = np.vstack([*points, *([(x, y), (x + width, y + height)] if width else [])])
    return np.array([everything.min(axis=0), everything.max(axis=0)])


def _tidy(mask: np.ndarray) -> np.ndarray:
    smallest = SPECK * mask.sum()
    for _ in ("islands", "holes"):
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        mask = ~(mask & (stats[:, cv2.CC_STAT_AREA] >= smallest)[labels])
    return mask
