"""Finding the lamps, as the directions from which the rig's shadows best explain the dark patches of the set."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from ..footage.glimpse import evenly, opened, resize_mask, size_within
from ..geometry.rigid import unit
from .filmed import Filmed
from .planes import axes_about
from .shadows import Lamp, ShadowMap
from .surveys import Survey

FRAMES = 8
SIDE = 256  # pixels
DIRECTIONS = 90  # tried over the sky, about 15° apart
STARTS = 4  # of those, that are followed up
LOWEST = np.radians(20)  # the shadow of a lower lamp is so long that any edge in the set can be taken for it
SPREADS = (0.0, 0.015, 0.04, 0.1, 0.2)
SURROUND = 13  # pixels, halved; a shadow is told from the set's own shades by being darker than this much around it
WIDE, BROAD_LEEWAY = 40, 1.2  # pixels, halved; and how much deeper than it seems on that scale a shadow may be
SAME_HUE = 0.07  # between the logarithms of two channels
MOST_LAMPS = 2
LEAST_FIT = 0.2  # share of the variance of the set's shades, along a shadow's edge, that the lamp must explain
SURE = 5  # standard deviations; the search tries so many shadows that some fit by chance
FAINTEST, DARKEST = 0.95, 0.3  # of what is left in a shadow


@dataclass(frozen=True)
class _Sample:
    corners: np.ndarray
    points: np.ndarray
    clear: np.ndarray  # float32
    levels: np.ndarray  # (rows, columns, 3) logarithms of the frame's colours

    def contrast(self, values: np.ndarray, reach: int = SURROUND) -> np.ndarray:
        """Against the clear pixels around."""
        total, share = (cv2.blur(each, (2 * reach + 1,) * 2) for each in (values * self.clear, self.clear))
        return (values - total / np.maximum(share, np.float32(0.01))) * self.clear

    def shades(self, reach: int = SURROUND) -> np.ndarray:
        """What is far darker or lighter than any shadow, such as a cable on a white desk, counts no more than one."""
        return cv2.merge([self.contrast(each, reach) for each in cv2.split(self.levels)]).clip(-0.5, 0.5)

    def darkness(self, towards: np.ndarray, spread: float, side: int) -> np.ndarray:
        return ShadowMap(self.corners, towards, spread, side).darkness(self.points)


def find_lamps(filmed: Filmed, surveys: list[Survey]) -> tuple[Lamp, ...]:
    samples = [_sample(filmed, surveys[index]) for index in evenly(len(surveys), FRAMES)]
    lamps: list[Lamp] = []
    while len(lamps) < MOST_LAMPS:
        towards, spread = _search(samples, filmed.up)
        darks = [each.darkness(towards, spread, 256) for each in samples]
        # A soft shadow can pass for a change in the set's own colour at one scale, but seldom at both.
        (levels, fit), (broad_levels, broad_fit) = (_depth_of(samples, darks, reach) for reach in (SURROUND, WIDE))
        levels = np.maximum(levels, BROAD_LEEWAY * broad_levels)
        if min(fit, broad_fit) < LEAST_FIT or np.exp(levels).mean() > FAINTEST or _significance(samples, darks) < SURE:
            break
        lamps.append(Lamp(towards, spread, np.exp(levels).clip(DARKEST, 1)))
        samples = [
            replace(each, levels=each.levels - dark[..., None] * levels)
            for each, dark in zip(samples, darks, strict=True)
        ]
    return tuple(lamps)


def _significance(samples: list[_Sample], darks: list[np.ndarray]) -> float:
    """How well the shadow fits, in standard deviations of how it would with the pictures slid about at random."""
    edges = np.stack([each.contrast(dark) for each, dark in zip(samples, darks, strict=True)])
    greys = np.stack([each.shades().mean(-1) for each in samples])
    slides = np.random.default_rng(0).integers(WIDE, np.max(greys.shape[1:]), (30, 2))
    by_chance = [np.vdot(edges, np.roll(greys, slide, (1, 2))) for slide in slides]
    return float(-np.vdot(edges, greys) / (np.sqrt(np.mean(np.square(by_chance))) + 1e-6))


def _depth_of(samples: list[_Sample], darks: list[np.ndarray], reach: int) -> tuple[np.ndarray, float]:
    """(3,) the logarithm of what a shadow leaves; and the share of the variance along its edge that it explains."""
    edges = np.concatenate([each.contrast(dark, reach).ravel() for each, dark in zip(samples, darks, strict=True)])
    shades = np.concatenate([each.shades(reach).reshape(-1, 3) for each in samples])
    levels = edges @ shades / (edges @ edges + 1e-6)
    return levels, float(levels.mean() ** 2 * (edges**4).sum() / (((edges * shades.mean(1)) ** 2).sum() + 1e-6))


def _search(samples: list[_Sample], up: np.ndarray) -> tuple[np.ndarray, float]:
    greys = [each.shades().mean(-1, dtype=np.float32) for each in samples]

    def score(towards: np.ndarray, spread: float, side: int = 192, stride: int = 1) -> float:
        if towards @ up < np.sin(LOWEST):
            return -np.inf
        edges = [each.contrast(each.darkness(towards, spread, side)) for each in samples[::stride]]
        match = sum(np.vdot(edge, grey) for edge, grey in zip(edges, greys[::stride], strict=True))
        return float(-match / np.sqrt(sum(np.vdot(edge, edge) for edge in edges) + 10))

    axes, steps = axes_about(up), np.arange(DIRECTIONS) + 0.5
    rise, turn = 1 - (1 - np.sin(LOWEST)) * steps / DIRECTIONS, steps * np.pi * (3 - 5**0.5)
    sky = np.column_stack([rise, np.sqrt(1 - rise**2) * np.cos(turn), np.sqrt(1 - rise**2) * np.sin(turn)]) @ axes.T

    def climbed(towards: np.ndarray, steps: tuple[float, ...], spread: float, stride: int) -> np.ndarray:
        for step in steps:
            for sideways in axes_about(towards).T[1:]:
                nearby = [unit(towards + way * step * sideways) for way in (0, -1, 1)]
                towards = max(nearby, key=lambda each: score(each, spread, 192 // stride, stride))
        return towards

    starts = sorted(sky, key=lambda towards: -score(towards, 0.08, 64, 2))[:STARTS]
    best = max((climbed(each, (0.12, 0.06), 0.04, 2) for each in starts), key=lambda each: score(each, 0.04))
    for radians in ((0.06, 0.03), (0.015, 0.008, 0.004)):
        spread = max(SPREADS, key=partial(score, best))
        best = climbed(best, radians, spread, 1)
    return best, spread


def _sample(filmed: Filmed, survey: Survey) -> _Sample:
    size = size_within(filmed.frames, SIDE)
    clear = resize_mask(survey.clear, size).astype(np.float32)
    corners = filmed.corners(survey.frame)
    points = survey.view.resized(size).points(cv2.resize(survey.guessed_around, size))
    sample = _Sample(corners, points, clear, np.log(filmed.photo(survey.frame, size) + 0.02))
    # A shadow hardly changes the hue. Where that changes, one thing meets another.
    same_hue = np.ptp(cv2.GaussianBlur(sample.shades(), (0, 0), 3), axis=-1) < SAME_HUE
    return replace(sample, clear=clear * opened(same_hue, 1))
