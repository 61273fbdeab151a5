"""Masks as the solver uses them: samples on and inside each outline, and a map of the distance into empty space."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..footage.glimpse import evenly, grow
from ..footage.types import Masks
from ..geometry.camera import unproject
from ..take.types import Cameras

MAP_SIDE = 480  # pixels along the longer side of the region round the object
MARGIN = 0.35  # of the object's size, kept round it in the maps
BY_HAND = 0.25  # how surely an edge against a hand is the object's own, and not where the hand hides it
UNDER_HAND = 0.06  # of a distance into empty space that counts under a hand, so that solids do not grow to fill it
SLENDER = 0.22  # the thickness below which an object is made of rods
INSIDE_SHARE = 0.35  # of the samples


@dataclass(frozen=True)
class Outlines:
    """Lengths are on the plane at unit depth."""

    frames: np.ndarray  # (views,) frames of the clip
    samples: (
        np.ndarray
    )  # (views, n, 4) x, y, the length that it stands for, how surely it is on the edge or -1 in a gap
    distances: np.ndarray  # (views, height, width) negative where the object may be
    subject_distances: np.ndarray  # the same, but negative only where it shows
    lenses: np.ndarray  # (views, 4) of the maps
    radius: float  # of the object in the picture
    noise: float
    weight: float = 1.0  # of the whole

    def pick(self, views: np.ndarray, stride: int = 1) -> "Outlines":
        samples = self.samples[views, ::stride] * (1, 1, stride, 1)
        return replace(
            self,
            frames=self.frames[views],
            samples=samples,
            distances=self.distances[views],
            subject_distances=self.subject_distances[views],
            lenses=self.lenses[views],
        )

    @property
    def thickness(self) -> float:
        """Half the widest that the object typically is in the picture, in its radii."""
        return float(-np.median(self.subject_distances.min((1, 2))) / self.radius)

    def centres(self) -> np.ndarray:
        """(views, 3) rays through the middle of each mask's bounds."""
        middle = (self.samples[..., :2].min(1) + self.samples[..., :2].max(1)) / 2
        return np.pad(middle, ((0, 0), (0, 1)), constant_values=1)


def masked_frames(masks: Masks, most: int) -> np.ndarray:
    """At most that many of the frames in which the object shows, evenly spread."""
    shown = masks.frames[masks.subject.any((1, 2))]
    return shown[evenly(len(shown), most)]


def trace(
    masks: Masks, cameras: Cameras, frames: np.ndarray, samples: int, noise: float, notch: float = 0.0
) -> Outlines:
    """On those of the `frames` in which a mask shows the object. `noise` is in radii of the object.

    Holes and notches narrower than the share `notch` of the object's thickness are taken for faults in the mask.
    """
    views = np.array([view for view in np.flatnonzero(np.isin(masks.frames, frames)) if masks.subject[view].any()])
    left, top, width, height = cv2.boundingRect(masks.subject[views].any(0).astype(np.uint8))
    margin = round(MARGIN * max(width, height))
    low, high = (
        np.maximum([left - margin, top - margin], 0),
        np.minimum([left + width + margin, top + height + margin], cameras.size),
    )
    size = np.maximum(((high - low) * min(1, MAP_SIDE / (high - low).max())).round().astype(int), 2)
    lenses = (cameras.lens[masks.frames[views]] - (0, 0, *low)) * np.tile(size / (high - low), 2)
    rng, all_samples = np.random.default_rng(0), []
    distances, subject_distances = np.empty((2, len(views), size[1], size[0]), np.float32)
    for row, (view, lens) in enumerate(zip(views, lenses, strict=True)):
        subject, occluder = (
            cv2.resize(
                mask[view, low[1] : high[1], low[0] : high[0]].astype(np.float32),
                tuple(size),
                interpolation=cv2.INTER_AREA,
            )
            for mask in (masks.subject, masks.occluder)
        )
        inside = (subject >= min(0.5, subject.max())).astype(np.uint8)
        near_hand = grow(occluder > 0, 2)
        width = round(notch * cv2.distanceTransform(inside, cv2.DIST_L2, 3).max(initial=0).clip(0, MAP_SIDE))
        faults = grow(grow(grow((inside > 0) | near_hand, width), -width) & ~near_hand & (inside == 0), 2) & (width > 0)
        near_hand |= faults
        subject_distances[row] = _signed_distance(inside) / lens[0]
        with_hands = _signed_distance(inside | near_hand) / lens[0]
        distances[row] = np.maximum(with_hands, UNDER_HAND * subject_distances[row])
        all_samples.append(_sample(inside, near_hand, faults, lens, samples, rng))
    stacked = np.array(all_samples)
    radius = float(np.median(np.linalg.norm(np.ptp(stacked[..., :2], axis=1), axis=1))) / 2 + 1e-3
    return Outlines(masks.frames[views], stacked, distances, subject_distances, lenses, radius, noise * radius)


def _signed_distance(region: np.ndarray) -> np.ndarray:
    """Pixels from the region's edge, which runs between pixel centres."""
    outside, inside = (cv2.distanceTransform(each, cv2.DIST_L2, cv2.DIST_MASK_5) for each in (1 - region, region))
    return np.where(region, 0.5 - inside, outside - 0.5).clip(-1e4, 1e4)


def _sample(
    inside: np.ndarray,
    near_hand: np.ndarray,
    faults: np.ndarray,
    lens: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    contours = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    border = np.concatenate(contours)[:, 0]
    inner = round(count * INSIDE_SHARE)
    x, y = border[((np.arange(count - inner) + rng.random()) * len(border) / (count - inner)).astype(int)].T
    in_picture = (x > 0) & (y > 0) & (x < inside.shape[1] - 1) & (y < inside.shape[0] - 1)
    # The edge lies where the smoothed mask passes one half, a little outside its last pixel's centre.
    smooth = cv2.GaussianBlur(inside.astype(np.float32), (5, 5), 1)
    slope = np.stack([cv2.Sobel(smooth, cv2.CV_32F, *way, scale=1 / 8)[y, x] for way in ((1, 0), (0, 1))], 1)
    steepness = np.linalg.norm(slope, axis=1, keepdims=True) + 1e-3
    edge = np.stack([x, y], 1) - slope / steepness * ((smooth[y, x, None] - 0.5) / steepness).clip(0.1, 0.7)
    # Gaps that the object encloses, which a box could span while its edges kept to the outline.
    spanned = cv2.fillConvexPoly(np.zeros_like(inside), cv2.convexHull(border), (1,)) > 0
    gaps = spanned & ~grow((inside > 0) | near_hand, 2)
    body = cv2.findNonZero(inside | gaps)[:, 0]
    body = body[((np.arange(inner) + rng.random(inner)) * len(body) / inner).astype(int)]
    kinds = np.concatenate(
        [in_picture * ~faults[y, x] * np.where(near_hand[y, x], BY_HAND, 1), -1.0 * gaps[body[:, 1], body[:, 0]]]
    )
    length = np.full(count, len(border) / (count - inner) / lens[0])
    return np.column_stack([unproject(lens, np.vstack([edge, body]) + 0.5)[:, :2], length, kinds])
