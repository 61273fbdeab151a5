"""One frame's picture of the subject as an elastic sheet, which is laid over it in other frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from ..footage.glimpse import grow
from .lattice import Lattice
from .leaps import best_leaps

LEVELS = 3  # of a picture, each half the size of the last
ROUGH, FINE = (2,), (1, 1, 0)  # the levels on which guesses are tried, and on which the best is finished
PITCH = 2 ** (LEVELS - 1)  # pixels between the sheet's vertices: one, on the smallest level
OUTLINE = 0.5  # the mask's weight as a fourth channel, beside colours from 0 to 1
NOISE = 0.08  # difference from which a sample counts for less and less
STIFFNESS, GIVE = 0.003, 1.0  # of a link; and the strain from which it yields, so that limbs can part
UNGUIDED = 2.0  # times as stiff, where no outline keeps it from fraying
DAMPING = 1e-4  # holds a vertex that nothing else does
STEPS, SETTLED = 6, 0.03  # on a level, at most; and the usual step, in its pixels, that ends them
LOST = 0.06  # share of the sheet that, if it matches nothing, calls for a search
BEYOND = 0.3  # how much a sample of the background counts, where no mask cuts it away
ROW = 1024  # OpenCV reads samples in rows of a limited length


@dataclass(frozen=True)
class Picture:
    levels: list[np.ndarray]  # float32: colours; or, with a mask, those of the subject over grey, and its cover
    hidden: np.ndarray | None  # (height, width) float32, 1 where a hand may be in front

    @classmethod
    def of(cls, colours: np.ndarray, cover: np.ndarray | None = None, hidden: np.ndarray | None = None) -> "Picture":
        if cover is not None:
            colours = np.dstack([0.5 + (colours - 0.5) * cover[..., None], OUTLINE * cover])
        levels = [colours]
        while len(levels) < LEVELS:
            levels.append(cv2.pyrDown(levels[-1]))
        return cls(levels, hidden)


@dataclass(frozen=True)
class Samples:
    weights: sparse.csr_array  # (n, vertices)
    points: np.ndarray  # (n, 2) in pixels of the largest level
    values: dict[int, np.ndarray]  # (n, channels), by the number of channels
    cover: np.ndarray  # (n,)


class Sheet:
    """A placing of it is (vertices, 2) pixels. `colours` and `cover` are float32 from 0 to 1."""

    def __init__(self, colours: np.ndarray, cover: np.ndarray, riders: np.ndarray) -> None:
        """It also reaches under the (n, 2) pixels `riders`."""
        self.lattice = Lattice(np.concatenate([_pixels(grow(cover > 0, 1)), riders]), PITCH)
        self.coarse = Lattice(self.lattice.vertices, 2 * PITCH)
        self.samples = []
        pairs = zip(Picture.of(colours).levels, Picture.of(colours, cover).levels, strict=True)
        for level, (plain, cut) in enumerate(pairs):
            pixels = _pixels(cut[..., 3] > 0 if level else grow(cover > 0, 1))
            pixels = pixels[self.lattice.weights(pixels * 2**level).sum(1) > 0.999]
            at, points = tuple(pixels.T[::-1]), pixels * 2**level
            values = {3: plain[at], 4: cut[at]}
            self.samples.append(Samples(self.lattice.weights(points), points, values, cut[at][:, 3] / OUTLINE))
        ends, count = self.lattice.links, len(self.lattice.vertices)
        self.along = sparse.csr_array(
            (np.tile([-1.0, 1], len(ends)), ends.ravel(), 2 * np.arange(len(ends) + 1)), (len(ends), count)
        )

    def laid(self, picture: Picture, before: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The placing that matches the picture, and is least strained from the one `before`."""
        placing = self._slid(picture, before, guess, ROUGH)
        if self.lost(picture, placing) > LOST:
            searched = self._slid(picture, before, self._leapt(picture, before), ROUGH)
            placing = min(placing, searched, key=lambda each: self.lost(picture, each))
        return self._slid(picture, before, placing, FINE)

    def lost(self, picture: Picture, placing: np.ndarray) -> float:
        """The share of the samples that do not match, and of the links that have been stretched to make them."""
        samples = self.samples[1]
        places = samples.weights @ placing
        squares = np.square(_read(picture.levels[1], places / 2) - self._values(picture, 1)).sum(1)
        counts = self._counts(picture, samples, places)
        stretches = np.square(np.linalg.norm(self.along @ placing, axis=1) / PITCH - 1)
        unmatched = (counts * squares / (squares + (2 * NOISE) ** 2)).sum() / (counts.sum() + 1e-9)
        return float(unmatched + (stretches / (stretches + 1)).mean())

    def _values(self, picture: Picture, level: int) -> np.ndarray:
        return self.samples[level].values[picture.levels[0].shape[2]]

    def _counts(self, picture: Picture, samples: Samples, places: np.ndarray) -> np.ndarray:
        counts = ((places >= 0) & (places <= np.subtract(picture.levels[0].shape[1::-1], 1))).all(1)
        if picture.hidden is None:
            return counts * (BEYOND + (1 - BEYOND) * samples.cover)
        return counts * (1 - _read(picture.hidden, places)[:, 0])

    def _leapt(self, picture: Picture, before: np.ndarray) -> np.ndarray:
        samples = self.samples[-1]
        places = samples.weights @ before
        counts = BEYOND + (1 - BEYOND) * samples.cover if picture.hidden is None else np.ones(len(places), np.float32)
        weights = (self.coarse.weights(samples.points).T * counts).tocsr()
        leaps = best_leaps(self.coarse, weights, self._values(picture, -1), places / PITCH, picture.levels[-1])
        return before + PITCH * (self.coarse.weights(self.lattice.vertices) @ leaps)

    def _slid(self, picture: Picture, before: np.ndarray, placing: np.ndarray, levels: tuple[int, ...]) -> np.ndarray:
        """Gauss-Newton, on each level in turn."""
        for level in levels:
            for _ in range(STEPS):
                step = self._step(picture, level, before, placing)
                placing = placing + step
                if np.sqrt(np.square(step).mean()) < SETTLED * 2**level:
                    break
        return placing

    def _step(self, picture: Picture, level: int, before: np.ndarray, placing: np.ndarray) -> np.ndarray:
        samples, image, scale = self.samples[level], picture.levels[level], 2**level
        places = samples.weights @ placing.astype(np.float32)
        here, right, left, down, up = (
            _read(image, places / scale + np.array(nudge, np.float32))
            for nudge in ((0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))
        )
        misses, by_x, by_y = here - self._values(picture, level), (right - left) / scale, (down - up) / scale
        pairs = (by_x, by_x), (by_x, by_y), (by_y, by_y), (by_x, misses), (by_y, misses), (misses, misses)
        products = np.column_stack([np.einsum("ij,ij->i", *pair) for pair in pairs])
        trust = scale**2 * self._counts(picture, samples, places) / np.sqrt(1 + products[:, 5] / NOISE**2)
        # A sample's curvature is lumped at its cell's corners. That only shortens the step, and keeps the band narrow.
        sums = samples.weights.T @ (trust[:, None] * products[:, :5])

        strains = self._strains(before, placing)
        stiffness = STIFFNESS * (UNGUIDED if picture.hidden is None else 1)
        springs = stiffness / np.sqrt(1 + np.square(strains).sum(1) / (GIVE * PITCH) ** 2)
        slopes = sums[:, 3:] + self.along.T @ (springs[:, None] * strains)
        first, second = self.lattice.links.T
        band = np.zeros((2 * (second - first).max() + 1, len(placing), 2))
        band[0] = sums[:, [0, 2]] + (abs(self.along).T @ springs + DAMPING)[:, None]
        band[1, :, 0], band[2 * (second - first), first] = sums[:, 1], -springs[:, None]
        step = solveh_banded(band.reshape(len(band), -1), -slopes.ravel(), lower=True, check_finite=False)
        return step.reshape(-1, 2).clip(-scale, scale)

    def _strains(self, before: np.ndarray, placing: np.ndarray) -> np.ndarray:
        """(links, 2) pixels by which each has changed, apart from turning with those round it."""
        old, new = (self.along @ each @ (1, 1j) for each in (before, placing))
        touching = abs(self.along)
        turns = np.exp(1j * np.angle(touching @ (touching.T @ (new * old.conj()))))
        return (new - turns * old).view(float).reshape(-1, 2)


def _pixels(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask)[:, ::-1]


def _read(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(n, channels)"""
    x, y = (np.resize(each, (len(places) // ROW + 1, ROW)) for each in places.astype(np.float32, copy=False).T)
    values = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(x.size, -1)[: len(places)]
