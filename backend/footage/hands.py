"""Hands on the object: skin-coloured patches that touch it and move against the background."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
from scipy import ndimage

from .decode import THREADS
from .glimpse import WINDOW, corners, departures, evenly, follow, glimpse, grow, resize_mask, size_within, values_at
from .types import Frames

SIDE = 320  # pixels
# Degrees of CIELAB hue. Skin of any shade is redder than most wood; the second limit parts it from red wood.
REDDEST, YELLOWEST = -20, (58, 46)
LEAST_CHROMA, MOST_CHROMA = 5, 45  # greys have no hue to speak of, and only paint is more vivid
BIN, BINS = (16, 4, 4), (16, 64, 64)  # of 8-bit CIELAB: the size of a colour bin, and their number
OTHER_COLOUR = (50, 7, 7)  # more than a passing shadow changes a pixel by
PASSING_SHARE = 0.5  # of the mean over all skin colours
THINNEST = 1  # pixels, halved; colour fringes along edges are no thicker
TOUCH = 3  # pixels
REACH = 0.3  # of the object's diagonal; further off, a hand hides nothing of it
MOST_HELD = 0.6  # of the object's rim; what borders more is what it lies on
JUDGED = 24  # frames in which motion is measured
MOVING_SHARE = 0.3  # of a patch's points over time; a hand also rests
LASTING = 0.8  # of the frames; the set would slide out of touch under a camera that gives it parallax
FEWEST_POINTS = 10  # over time; fewer could all be slips


def find_hands(frames: Frames, chosen: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Like `subject`, which holds the object's mask in each of the `chosen` frames."""
    size = size_within(frames, SIDE)
    objects = np.stack([resize_mask(mask, size) for mask in subject])
    judged = evenly(len(chosen), JUDGED)
    with ThreadPoolExecutor(THREADS) as pool:
        pictures = list(pool.map(lambda frame: glimpse(frames, frame, size, "RGB"), chosen))
        labs = np.stack(list(pool.map(smooth_lab, pictures)))
        palette = _passing_colours(labs[judged], objects[judged])
        patches = np.stack(list(pool.map(partial(_touching_skin, palette), labs, objects)), axis=1)
    evidence = []
    for index, other in zip(judged, [*judged[1:], judged[-2]], strict=True):
        if (skin := patches[:, index].any(axis=0)).any():
            before, after = (cv2.cvtColor(pictures[each], cv2.COLOR_RGB2GRAY) for each in (index, other))
            evidence.append((index, *_skin_motion(before, after, skin, objects[index] | objects[other])))
    occluder = np.zeros_like(subject)
    for index, hands in enumerate(np.any([_moving(level, evidence) for level in patches], axis=0)):
        if hands.any():
            occluder[index] = resize_mask(_near_object(hands, objects[index]), frames.size) & ~subject[index]
    return occluder


def smooth_lab(rgb: np.ndarray) -> np.ndarray:
    """OpenCV's 8-bit CIELAB: lightness up to 255, and grey at 128."""
    return cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), (3, 3), 0)


def skin_coloured(lab: np.ndarray, yellowest: float = YELLOWEST[0]) -> np.ndarray:
    a, b = lab[..., 1] - np.float32(128), lab[..., 2] - np.float32(128)
    hue = np.degrees(np.arctan2(b, a))
    chroma = np.hypot(a, b)
    return (chroma > LEAST_CHROMA) & (chroma < MOST_CHROMA) & (hue > REDDEST) & (hue < yellowest)


def _colour_bins(lab: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(tuple(lab[..., axis] // BIN[axis] for axis in range(3)), BINS)


def _passing_colours(labs: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Per colour bin, whether it comes and goes like a hand, rather than staying put like a pink table or a poster."""
    ordered = np.sort(np.where(objects[..., None], np.int16(256), labs.astype(np.int16)), axis=0)
    usual = np.take_along_axis(ordered, ((~objects).sum(axis=0) // 2)[None, ..., None], axis=0)
    skin = skin_coloured(labs) & ~objects
    passing = (np.abs(labs[skin] - np.broadcast_to(usual, labs.shape)[skin]) > OTHER_COLOUR).any(axis=1)
    bins = _colour_bins(labs[skin])
    passed, seen = (np.bincount(each, minlength=np.prod(BINS)) for each in (bins[passing], bins))
    return passed * len(bins) >= PASSING_SHARE * seen * passing.sum()


def _touching_skin(palette: np.ndarray, lab: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """A map for each of YELLOWEST."""
    allowed = palette[_colour_bins(lab)] & ~grow(subject, 1)
    rim = grow(subject, TOUCH + 1) & ~grow(subject, TOUCH)
    levels = []
    for limit in YELLOWEST:
        skin = grow(grow(skin_coloured(lab, limit) & allowed, -THINNEST), THINNEST)
        count, labels = cv2.connectedComponents(skin.view(np.uint8))
        held = np.bincount(labels[rim], minlength=count)
        levels.append(skin & ((held > 0) & (held < MOST_HELD * rim.sum()))[labels])
    return np.stack(levels)


def _skin_motion(
    before: np.ndarray, after: np.ndarray, skin: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points on the skin, and their departures from the set."""
    clear = ~grow(subject, WINDOW // 2)
    on_set, on_object, on_skin = (
        _matches(before, after, region, most)
        for region, most in ((clear & ~grow(skin, WINDOW // 2), 200), (subject, 50), (clear & skin, 60))
    )
    return on_skin[0], *departures(on_skin, on_set, on_object)


def _matches(before: np.ndarray, after: np.ndarray, region: np.ndarray, most: int) -> np.ndarray:
    """(2, n, 2) points of `region` in both pictures"""
    start = corners(before, region, most)
    end, holds = follow(before, after, start)
    return np.stack([start[holds], end[holds]])


def _moving(patches: np.ndarray, evidence: list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Patches that overlap from frame to frame are one thing, and are judged together."""
    labels, count = ndimage.label(patches)
    tally = np.zeros((count + 1, 3))
    for index, points, shifts, moves in evidence:
        np.add.at(tally, values_at(labels[index], points), np.column_stack([np.ones(len(points)), shifts, moves]))
    seen, shifted, moved = tally.T
    lasts = np.array([0] + [span.stop - span.start for span, *_ in ndimage.find_objects(labels)]) > LASTING * len(
        labels
    )
    is_hand = (seen >= FEWEST_POINTS) & (np.where(lasts, shifted, moved) > MOVING_SHARE * seen)
    return patches & is_hand[labels]


def _near_object(hands: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """With highlights and the gap to the object filled in."""
    whole = grow(grow(hands, 2 * TOUCH), -TOUCH - 1)
    distance = cv2.distanceTransform((~subject).view(np.uint8), cv2.DIST_L2, 3)
    return whole & (distance < REACH * np.linalg.norm(cv2.boundingRect(subject.view(np.uint8))[2:]))
