"""Tracks as the solver uses them: on its own frames, on the plane at unit depth, with given depth attached."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from ..footage.types import Depths, Tracks
from ..geometry.camera import unproject
from ..take.types import Cameras
from .terms.tracks import Scales

DEPTH_NOISE = 0.001  # of the distance; the least that given depth is trusted to
SHORT_CLIP = 120  # solver frames, for up to which the sizes of samples and the priors are set
MOST_PLACES = 1_500_000  # tracks times frames, at 56 bytes each; only a long clip has more
STUCK = 4.0  # noises within which a track has not moved
DEPTH_EDGE = 0.03  # of the distance; a larger step between neighbouring depth pixels is an edge


def busyness(frames: int) -> float:
    """Times as much as in a short clip that happens over so many solver frames. A long clip's lie further apart too."""
    return max(1, (frames / SHORT_CLIP) ** 2)


@dataclass(frozen=True)
class Sightings:
    seen: np.ndarray  # (n, k, 7) x, y, inverse depth, one over its noise, and the upper triangle that whitens x and y
    runs: np.ndarray  # (n, 2) first of the k frames in which each is seen, and the one after the last
    parts: np.ndarray  # (n,) or -1 for whichever suits it best
    expected: np.ndarray  # (k,) inverse depth at which points are looked for first
    scales: Scales
    weight: float = 1.0  # per sighting

    def __len__(self) -> int:
        return len(self.runs)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.overlap(0, self.seen.shape[1])

    def pick(self, which: np.ndarray, part: int | np.ndarray | None = None) -> "Sightings":
        parts = self.parts[which] if part is None else np.full(len(self.parts[which]), part)
        return replace(self, seen=self.seen[which], runs=self.runs[which], parts=parts)

    def overlap(self, start: int, stop: int) -> np.ndarray:
        """How many of those frames each track is seen in."""
        return np.count_nonzero(self.seen[:, start:stop, 4], axis=1)

    def stuck(self) -> np.ndarray:
        """Which tracks keep their place in the picture."""
        extents = np.linalg.norm(np.nanmax(self.seen[..., :2], 1) - np.nanmin(self.seen[..., :2], 1), axis=1)
        return extents * self.seen[..., 4].max(1) < STUCK

    def during(self, start: int, stop: int) -> "Sightings":
        """Every track must be seen in at least one of those frames."""
        seen = np.ascontiguousarray(self.seen[:, start:stop])
        return replace(self, seen=seen, runs=self.runs.clip(start, stop) - start, expected=self.expected[start:stop])

    def joined(self, other: "Sightings") -> "Sightings":
        seen, runs, parts = (
            np.concatenate(pair)
            for pair in ((self.seen, other.seen), (self.runs, other.runs), (self.parts, other.parts))
        )
        return replace(self, seen=seen, runs=runs, parts=parts)

    def scaled(self, **changes: Any) -> "Sightings":
        return replace(self, scales=self.scales._replace(**changes))

    def thinned(self, most: int) -> "Sightings":
        """An even sample, in which a track's chance grows with its length. `most` holds for a short clip."""
        most = round(most * busyness(self.seen.shape[1]))
        return self.pick(_sample(self.lengths, most)) if len(self) > most else self


def _sample(lengths: np.ndarray, most: int) -> np.ndarray:
    if len(lengths) <= most:
        return np.arange(len(lengths))
    return np.sort(np.random.default_rng(0).choice(len(lengths), most, replace=False, p=lengths / lengths.sum()))


def sight(
    tracks: Tracks,
    which: np.ndarray,
    frames: np.ndarray,
    cameras: Cameras,
    depths: Depths | None,
    noise: np.ndarray,
    scales: Scales,
    least: int = 3,
) -> Sightings:
    """Those of `which` that show in `least` of the frames. `noise`, per frame of the clip, adds to their own."""
    numbers = np.flatnonzero(
        which & (tracks.first <= frames[-1]) & (tracks.first + np.diff(tracks.offsets) > frames[0])
    )
    counts = np.concatenate(
        [
            np.isfinite(tracks.at(frames, some)[..., 0]).sum(1)
            for some in np.array_split(numbers, 1 + len(numbers) * len(frames) // MOST_PLACES)
        ]
    )
    enough = counts >= min(least, len(frames))
    numbers = numbers[enough][_sample(counts[enough], MOST_PLACES // len(frames))]
    pixels = tracks.at(frames, numbers)
    shown = np.isfinite(pixels[..., 0])
    seen = np.zeros((*shown.shape, 7))
    seen[..., :2] = unproject(cameras.lens[frames], pixels)[..., :2]
    xx, xy, yy = np.moveaxis(
        tracks.at(frames, numbers, tracks.covariances)[shown] / cameras.lens[:, 0].mean() ** 2, -1, 0
    )
    floor = np.broadcast_to(noise[frames] ** 2, shown.shape)[shown]
    xx, yy = xx + floor, yy + floor
    across = 1 / np.sqrt(xx - xy**2 / yy)
    seen[shown, 4:] = np.stack([across, -across * xy / yy, 1 / np.sqrt(yy)], 1)
    if depths is not None:
        nearness = np.stack(
            [inverse_depth(depths.metres[f], pixels[:, k] / cameras.size) for k, f in enumerate(frames)], 1
        )
        jitter = np.abs(np.diff(np.log(nearness), 2, axis=1))
        jitter = jitter[np.isfinite(jitter)]
        spread = max(DEPTH_NOISE, 1.5 * float(np.median(jitter)) if len(jitter) else 0)
        seen[..., 2], seen[..., 3] = np.nan_to_num(nearness), np.nan_to_num(1 / (spread * nearness))
    runs = np.stack([shown.argmax(1), len(frames) - shown[:, ::-1].argmax(1)], 1)
    return Sightings(seen, runs, np.full(len(numbers), -1), np.ones(len(frames)), scales)


def inverse_depth(metres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """At (n, 2) shares of the picture's width and height; NaN where unknown or on an edge."""
    where = np.nan_to_num(places[:, ::-1] * metres.shape - 0.5, nan=-9).T
    corners = [np.floor(where) + np.reshape(step, (2, 1)) for step in np.ndindex(2, 2)]
    around = np.stack([map_coordinates(metres, corner, order=0) for corner in corners])
    sound = np.ptp(around, axis=0) < DEPTH_EDGE * around.min(0)
    return 1 / np.where(sound, map_coordinates(metres, where, order=1), np.nan)
