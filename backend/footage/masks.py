"""The object's outline on keyframes, from a box round it in the first frame, from clicks, or from what moves."""

from collections.abc import Callable, Sequence

import numpy as np

from ..errors import KinerigError
from ..quality import KEYFRAMES
from ..take.hints import Click
from .box import Box
from .glimpse import evenly, glimpse, size_within
from .hands import find_hands
from .types import Frames, Masks
from .weights import SAM, model_folder

LONGEST_GAP, MOST_KEYFRAMES = 11, 120  # frames between keyframes, on average; tracks on the object start only there
SURVEYED = 120  # frames looked at to space the keyframes
SURVEY_SIDE = 160  # pixels
CHANGED = 12  # grey levels; more than noise and compression
MOST_THREADS = 4  # the model's steps are too small to share out further: sixteen were slower
LOADING = 0.3  # of the stage's time


def find_masks(
    frames: Frames,
    box: Box | None,
    keep: Sequence[Click],
    drop: Sequence[Click],
    report: Callable[[float], None],
    most: int = KEYFRAMES,
) -> Masks:
    """Without a box the object is what moves, unless `keep` points at something apart from that."""
    model_folder(SAM)  # may fail, so it comes before the seconds that torch takes to load
    import torch

    from ..raster.threads import threads

    with threads(min(torch.get_num_threads(), MOST_THREADS)):
        keyframes, subject = _outline(frames, box, keep, drop, report, most)
    return Masks(keyframes, subject, find_hands(frames, keyframes, subject))


def _outline(
    frames: Frames,
    box: Box | None,
    keep: Sequence[Click],
    drop: Sequence[Click],
    report: Callable[[float], None],
    most: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The keyframes, and the object's mask in each."""
    from .boxed import thing_in_box
    from .clicks import Corrections
    from .follower import Follower, Views
    from .moving import moving_thing

    views, corrections = Views(frames), Corrections(keep, drop, may_replace=box is None)
    if box:
        corners = np.reshape(box, (2, 2))
        first = thing_in_box(views.around(0, corners), corners)
        fault = "No object was found in the box: draw it closely round the object in the first frame."
    else:
        first = moving_thing(frames, views)
        fault = "Nothing with a clear outline moves in this clip, hands aside: give a box round the object."
    if not first.any() and not keep:
        raise KinerigError(fault)

    keyframes = np.union1d(choose_keyframes(frames, most), [click.frame for click in (*keep, *drop)]).astype(int)
    # A correction reaches later frames on the way forward, and earlier ones on the way back from the last.
    last = int(np.searchsorted(keyframes, max(corrections.frames, default=0)))
    route = [*range(len(keyframes)), *(range(last, -1, -1) if last else ())]
    subject, follower = np.zeros((len(keyframes), *first.shape), bool), Follower(frames, views)
    subject[0] = first
    for step, index in enumerate(route):
        report(LOADING + (1 - LOADING) * step / len(route))
        frame, mask = int(keyframes[index]), subject[index]
        sets_out = step in (0, len(keyframes))
        if not sets_out:
            found = follower.advance(frame)
            mask = found if step < len(keyframes) else corrections.merged(frame, mask, found)
        subject[index] = corrections.applied(views, frame, mask)
        if sets_out or frame in corrections.frames:
            follower.start(frame, subject[index])
    if not subject[0].any():
        raise KinerigError("The clicks leave no object in the first frame: remove one, or start at a later frame.")
    return keyframes, subject


def choose_keyframes(frames: Frames, most: int = KEYFRAMES) -> np.ndarray:
    """The first frame, the last, and others between: half spaced by time and half by how much changes.

    Only a long clip gets more than `most`.
    """
    most = max(most, min(frames.count // LONGEST_GAP, MOST_KEYFRAMES))
    if frames.count <= most:
        return np.arange(frames.count)
    surveyed = evenly(frames.count, SURVEYED)
    size = size_within(frames, SURVEY_SIDE)
    pictures = np.stack([glimpse(frames, frame, size) for frame in surveyed]).astype(np.int16)
    change = np.cumsum([0, *(np.abs(np.diff(pictures, axis=0)) > CHANGED).sum(axis=(1, 2))])
    advance = surveyed / surveyed[-1] + change / max(change[-1], 1)
    return np.unique(np.interp(np.linspace(0, advance[-1], most), advance, surveyed).round().astype(int))
