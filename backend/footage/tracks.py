"""Point tracks on the object and on the set around it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from .patches import RADIUS, Patches, cut_patches, follow_patches
from .types import Frames, Masks, Tracks

LONG_SIDE = 800  # pixels; phone footage holds little detail beyond this
BORDER = RADIUS + 3  # pixels at the picture's edge where no patch fits
MAX_DOUBT = 3.0  # pixels; the shift that would explain what differs between a patch and its match
WARP_STIFFNESS = 0.1  # holds the warp near the last frame's where the patch cannot tell, as along a thin strip
MIN_MATCH = 0.85  # correlation below which a patch is lost
BLUR = 1.0  # pixels; sensor noise that stays put would hold patches back
MAX_STRETCH = 1.7  # a patch squeezed or spread by more no longer shows the same surface
ERROR_PER_DOUBT = 0.35  # a match's true error over that shift, as measured on rendered scenes
MIN_LENGTH = 4  # frames
SUBJECT_TRACKS, SET_TRACKS = 500, 350  # alive at a time, at most
BIRTH_INTERVAL = 3  # frames between searches for new patches
SET_MARGIN = 15  # pixels kept clear round the object, whose mask may be some frames old


def tracking_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1.0, LONG_SIDE / max(size))
    return round(size[0] * scale), round(size[1] * scale)


def find_tracks(frames: Frames, masks: Masks, report: Callable[[float], None]) -> Tracks:
    view = TrackingView(frames, masks)
    with ThreadPoolExecutor(1) as pool:
        meanwhile = pool.submit(_sweep, view, False, lambda _: None)
        (on_object, count), (on_set, others) = _sweep(view, True, report), meanwhile.result()
    on_set[:, 0] += count
    return collect([on_object, on_set], np.arange(count + others) < count, np.divide(frames.size, view.size))


def _sweep(view: "TrackingView", subject: bool, report: Callable[[float], None]) -> tuple[np.ndarray, int]:
    """Patches are born going forwards, then followed backwards too. Returns rows of `sighted`, and how many ids."""
    forwards, backwards, count = _Flock(view, subject), _Flock(view, subject), view.frames.count
    births: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    last_birth, total = -BIRTH_INTERVAL, 0
    for frame in range(count):
        forwards.advance(frame)
        due = frame - last_birth >= BIRTH_INTERVAL
        if frame in view.mask_index and (due or not view.all_masked) if subject else due:
            centres = forwards.vacancies(frame)
            births[frame] = forwards.add(frame, total + np.arange(len(centres)), centres)
            forwards.note(frame, forwards.ids >= total, np.full(len(forwards.ids), np.nan))
            last_birth, total = frame, total + len(centres)
        report(0.6 * frame / count)
    for frame in reversed(range(count)):
        backwards.advance(frame)
        if frame in births:
            backwards.add(frame, *births[frame])
        report(1 - 0.4 * frame / count)
    return np.vstack(forwards.sightings + backwards.sightings), total


class TrackingView:
    """Frames and masks at the tracking resolution."""

    def __init__(self, frames: Frames, masks: Masks) -> None:
        self.frames, self.masks, self.size = frames, masks, tracking_size(frames.size)
        self.mask_index = {int(frame): index for index, frame in enumerate(masks.frames)}
        self.all_masked = np.diff(masks.frames).max() < BIRTH_INTERVAL

    def grey(self, frame: int) -> np.ndarray:
        return cv2.resize(self.frames.grey(frame), self.size, interpolation=cv2.INTER_AREA)

    def region(self, frame: int, subject: bool) -> np.ndarray:
        """The pixels that are surely the object's, or surely the set's, by the nearest mask."""
        index = int(np.abs(self.masks.frames - frame).argmin())
        mask, occluder = self.masks.subject[index], self.masks.occluder[index]
        region = (mask if subject else ~(mask | occluder)).astype(np.uint8)
        region = cv2.resize(region, self.size, interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.erode(region, np.ones((3, 3) if subject else (SET_MARGIN, SET_MARGIN), np.uint8))


class _Flock:
    """The patches on the object, or else on the set, that are alive during one sweep through the clip."""

    def __init__(self, view: TrackingView, subject: bool) -> None:
        self.view, self.subject = view, subject
        self.grey = self.picture = np.zeros((1, 1), np.float32)
        self.patches = cut_patches(self.picture, self.picture, np.zeros((0, 2), int), WARP_STIFFNESS)[0]
        self.ids = np.zeros(0, int)
        self.sightings: list[np.ndarray] = []

    def advance(self, frame: int) -> None:
        before, self.grey = self.grey, self.view.grey(frame)
        self.picture = blurred(self.grey.astype(np.float32), BLUR)
        if not len(self.ids):
            return
        starts = self.patches.warp[:, :, 2].astype(np.float32)
        rough = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.1)
        guesses = cv2.calcOpticalFlowPyrLK(
            before, self.grey, starts, starts.copy(), winSize=(16, 16), maxLevel=4, criteria=rough, minEigThreshold=1e-6
        )[0]
        match = follow_patches(self.picture, self.patches, guesses, WARP_STIFFNESS)
        alive = matched(self.patches, match)
        stretch = np.linalg.svd(self.patches.warp[:, :, :2], compute_uv=False)
        alive &= (stretch[:, 0] < MAX_STRETCH) & (stretch[:, 1] > 1 / MAX_STRETCH)
        if frame in self.view.mask_index:
            columns, rows = (self.patches.warp[:, :, 2] * alive[:, None]).round().astype(int).T
            inside = cv2.dilate(self.view.region(frame, True), np.ones((5, 5), np.uint8))[rows, columns] > 0
            alive &= inside == self.subject
        self.patches = Patches(*(field[alive] for field in self.patches))
        self.ids = self.ids[alive]
        self.note(frame, np.ones(len(self.ids), bool), match[alive])

    def note(self, frame: int, which: np.ndarray, match: np.ndarray) -> None:
        self.sightings.append(sighted(self.patches, self.ids, frame, match)[which])

    def vacancies(self, frame: int) -> np.ndarray:
        """Corners, in whole pixels, where no patch is yet."""
        most = SUBJECT_TRACKS if self.subject else SET_TRACKS
        free = np.pad(self.view.region(frame, self.subject)[BORDER:-BORDER, BORDER:-BORDER], BORDER)
        spacing = max(4, round(np.sqrt(free.sum() / most) * 0.9))
        left, top, width, height = cv2.boundingRect(free)
        if len(self.ids) >= most or not width:
            return np.zeros((0, 2), int)
        for x, y in self.patches.warp[:, :, 2].round().astype(int).tolist():
            cv2.circle(free, (x, y), spacing, (0,), -1)
        crop = np.s_[top - 3 : top + height + 3, left - 3 : left + width + 3]
        corners = cv2.goodFeaturesToTrack(
            self.picture[crop], most - len(self.ids), 1e-4, spacing, mask=free[crop], blockSize=3
        )
        return np.zeros((0, 2), int) if corners is None else corners[:, 0].astype(int) + np.array([left - 3, top - 3])

    def add(self, frame: int, ids: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start the patches that have enough texture, and return their ids and centres."""
        born, keep = cut_patches(self.picture, self.view.region(frame, self.subject), centres, WARP_STIFFNESS)
        self.patches = Patches(*(np.concatenate([old, new[keep]]) for old, new in zip(self.patches, born, strict=True)))
        self.ids = np.concatenate([self.ids, ids[keep]])
        return ids[keep], centres[keep]


def blurred(grey: np.ndarray, blur: float) -> np.ndarray:
    return cv2.GaussianBlur(grey, (7, 7), blur)


def matched(patches: Patches, match: np.ndarray) -> np.ndarray:
    return (match > MIN_MATCH) & (2 * (1 - match) < (MAX_DOUBT * patches.slope) ** 2)


def sighted(patches: Patches, ids: np.ndarray, frame: int, match: np.ndarray) -> np.ndarray:
    """A row per patch: id, frame, place, squared mismatch, and the error's covariance per unit of that."""
    linear = patches.warp[:, :, :2]
    shape = linear @ patches.blur @ linear.swapaxes(1, 2)
    return np.column_stack(
        [ids, np.full(len(ids), frame), patches.warp[:, :, 2], 2 * (1 - match), shape.reshape(-1, 4)[:, [0, 1, 3]]]
    )


def collect(sightings: list[np.ndarray], on_subject: np.ndarray, scale: np.ndarray) -> Tracks:
    """From rows of `sighted`, in which a patch's own birth has no mismatch. `scale` leads to the stored frames."""
    rows = np.vstack(sightings)
    lengths = np.bincount(rows[:, 0].astype(int), minlength=len(on_subject))
    kept = lengths >= min(MIN_LENGTH, rows[:, 1].max(initial=1) + 1)
    rows = rows[kept[rows[:, 0].astype(int)]]
    ids, frames = (np.cumsum(kept) - 1)[rows[:, 0].astype(int)], rows[:, 1].astype(int)
    first, last = np.full(kept.sum(), frames.max(initial=0)), np.zeros(kept.sum(), int)
    np.minimum.at(first, ids, frames)
    np.maximum.at(last, ids, frames)
    offsets = np.concatenate([[0], np.cumsum(last - first + 1)])
    usual = (np.bincount(ids, np.nan_to_num(rows[:, 4]), len(first)) / (lengths[kept] - 1))[ids]
    mismatch = (usual + np.where(np.isnan(rows[:, 4]), usual, rows[:, 4])).clip(0) / 2
    pixels, covariances = np.full((offsets[-1], 2), np.nan, np.float32), np.full((offsets[-1], 3), np.nan, np.float32)
    pixels[offsets[ids] + frames - first[ids]] = (rows[:, 2:4] + 0.5) * scale
    covariances[offsets[ids] + frames - first[ids]] = (
        rows[:, 5:] * (mismatch * (ERROR_PER_DOUBT * scale[0]) ** 2)[:, None]
    )
    return Tracks(first, offsets, pixels, covariances, on_subject[kept])
