"""The set's depth in each key frame, by the best route that the footage allows."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from ..footage.glimpse import grow, size_within
from ..raster.spread import spread
from .charts import Sighted
from .filmed import Filmed
from .guessed_depth import guessed_planes, planes_depth, prior_depth
from .planes import find_planes
from .room import sure_planes
from .stereo import sweep_depth, triangulate
from .view import Landing, View

MOVING_SIDE, STILL_SIDE = 320, 640  # a splat for each pixel of these; a moving camera gathers more of them
ENOUGH_TRAVEL = 0.15  # of the distance to the object, for the camera's own motion to tell depth
ENOUGH_POINTS = 100
OUTLINE_ERROR = 0.007  # of the picture's long side: left out round the object, for blur and errors in its mask
AGREEMENT = 0.025  # relative, between two frames' depths of one surface
GIVEN_NOISE, STEREO_NOISE = 0.005, 0.008  # relative
ON_A_PLANE = 0.04  # relative depth
FRINGE, DEPTH_EDGE = 2, 0.08  # pixels, and the relative step within them that makes an edge
SQUARES = 32  # along the picture's long side, which planes are looked for in


@dataclass(frozen=True)
class Survey:
    frame: int
    view: View
    depth: np.ndarray  # positive everywhere
    clear: np.ndarray  # bool: the set shows here
    trusted: np.ndarray  # bool: and its depth is more than a guess from the pixels around

    @cached_property
    def points(self) -> np.ndarray:
        return self.view.points(self.depth)

    @cached_property
    def guessed_around(self) -> np.ndarray:
        """Its depth, with what is not trusted taken from the surroundings."""
        return _filled(self.depth, self.trusted) if self.trusted.any() else self.depth

    @cached_property
    def _nearest_around(self) -> np.ndarray:
        return cv2.erode(self.depth, np.ones((3, 3), np.uint8)) * self.trusted

    def without(self, region: np.ndarray) -> "Survey":
        return replace(self, clear=self.clear & ~region, trusted=self.trusted & ~region)

    def agrees(self, landing: Landing) -> np.ndarray:
        """Whether this frame saw a surface at each of those points."""
        gap = np.abs(landing.nearest(self.depth) - landing.depth)
        return landing.read(self.trusted) & (gap < AGREEMENT * landing.depth)

    def sees_through(self, landing: Landing) -> np.ndarray:
        return (landing.nearest(self._nearest_around) > (1 + 2 * AGREEMENT) * landing.depth) & (landing.depth > 0)


def votes(points: np.ndarray, surveys: list[Survey]) -> tuple[np.ndarray, np.ndarray]:
    """For a map of points, how many frames saw a surface there, and how many saw past it."""
    agreeing, denying = np.zeros((2, *points.shape[:2]), np.uint8)
    for survey in surveys:
        landing = survey.view.land(points)
        agreeing += survey.agrees(landing)
        denying += survey.sees_through(landing)
    return agreeing, denying


@dataclass(frozen=True)
class Surveys:
    each: list[Survey]
    planes: np.ndarray
    has_parallax: bool
    measured: bool  # whether the depth is the set's own, by parallax or a sensor


def survey_set(filmed: Filmed, report: Callable[[float], None]) -> Surveys:
    travel = np.linalg.norm(np.ptp(filmed.eyes, axis=0)) / np.linalg.norm(filmed.eyes[0] - filmed.centre)
    points, noise = triangulate(filmed) if travel > ENOUGH_TRAVEL else (np.zeros((0, 3)), np.zeros(0))
    has_parallax, eye = len(points) > ENOUGH_POINTS, filmed.eyes.mean(0)
    size = size_within(filmed.frames, MOVING_SIDE if has_parallax else STILL_SIDE)

    def survey_all(depth_of: Callable[[int], np.ndarray], done: float) -> list[Survey]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            surveys = list(pool.map(lambda frame: _survey(filmed, frame, depth_of(frame)), filmed.keys.tolist()))
        report(done)
        return surveys

    if filmed.sources.depth is not None:
        surveys = [_without_fringes(each) for each in survey_all(lambda frame: filmed.given_depth(frame, size), 1)]
        return Surveys(surveys, _planes_in(surveys, GIVEN_NOISE, eye), has_parallax, True)
    if has_parallax:
        # The tracks find only the planes that have corners on them. The first sweep finds the rest for the second.
        planes = find_planes(points[:, None], noise, eye)
        for done in (0.5, 1):
            surveys = survey_all(partial(sweep_depth, filmed, size=size, points=points, planes=planes), done)
            surveys = _cross_checked(_cross_checked(surveys, 0), 1)
            planes = _planes_in(surveys, STEREO_NOISE, eye)
        return Surveys(_cross_checked(_flattened(surveys, planes, filmed.up), 1), planes, True, True)
    planes = guessed_planes(filmed)
    if from_prior := prior_depth(filmed, size, planes):
        surveys = survey_all(lambda frame: from_prior(filmed.view(frame, size)), 1)
        return Surveys(surveys, _planes_in(surveys, STEREO_NOISE, eye), False, False)
    return Surveys(survey_all(lambda frame: planes_depth(filmed.view(frame, size), planes), 1), planes, False, False)


def _survey(filmed: Filmed, frame: int, depth: np.ndarray) -> Survey:
    size, known = (depth.shape[1], depth.shape[0]), depth > 0
    view, clear = filmed.view(frame, size), ~grow(filmed.covered(frame, size), max(round(OUTLINE_ERROR * max(size)), 1))
    filled = _filled(depth, known) if known.any() else planes_depth(view, guessed_planes(filmed))
    return Survey(frame, view, filled, clear, clear & known)


def _without_fringes(survey: Survey) -> Survey:
    """Just behind an edge in a sensor's depth, a pixel may have the colour of what is in front."""
    nearest = cv2.erode(survey.depth, np.ones((2 * FRINGE + 1,) * 2, np.uint8))
    return survey.without(nearest < (1 - DEPTH_EDGE) * survey.depth)


def _cross_checked(surveys: list[Survey], strictness: float) -> list[Survey]:
    """A wrong match is seldom wrong in the same way from another place, and other frames see through it."""

    def check(survey: Survey) -> Survey:
        agreeing, denying = votes(survey.points, [other for other in surveys if other is not survey])
        holds = (agreeing > strictness * denying).view(np.uint8)
        return replace(survey, trusted=survey.trusted & (holds & cv2.medianBlur(holds, 3)).view(bool))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(check, surveys))


def _flattened(surveys: list[Survey], planes: np.ndarray, up: np.ndarray) -> list[Survey]:
    """Where the frames agree on a plane, what one puts about there or behind it is noise, or a reflection."""
    points = [each.points[::3, ::3][each.trusted[::3, ::3]] for each in surveys]
    eyes = np.repeat([each.view.eye for each in surveys], [len(each) for each in points], axis=0)
    if not len(eyes) or not (
        sure := sure_planes(planes, Sighted(np.concatenate(points), np.zeros_like(eyes), eyes), up)
    ):
        return surveys

    def flatten(survey: Survey) -> Survey:
        _, depth = sure.draw(survey.view, survey.clear)
        hides = survey.trusted & (survey.depth < (1 - ON_A_PLANE) * depth)
        beside = grow(hides, 2) & ~survey.trusted
        flat = survey.clear & (depth < 10 * np.median(survey.depth)) & ~hides & ~beside
        flat &= survey.trusted | (survey.guessed_around > (1 - 2 * ON_A_PLANE) * depth)
        return replace(survey, depth=np.where(flat, depth, survey.depth), trusted=survey.trusted | flat)

    return [flatten(each) for each in surveys]


def _filled(depth: np.ndarray, known: np.ndarray) -> np.ndarray:
    nearness = np.divide(1, depth, out=np.zeros_like(depth), where=known)
    return 1 / spread(nearness[..., None], known.astype(np.float32))[..., 0]


def _planes_in(surveys: list[Survey], noise: float, eye: np.ndarray) -> np.ndarray:
    """From the corners of the squares of pixels that are trusted throughout."""
    side, pieces = max(max(surveys[0].view.size) // SQUARES, 1), []
    corners = [np.s_[top : top - side or None, left : left - side or None] for top in (0, side) for left in (0, side)]
    for each in surveys:
        whole = np.all([each.trusted[corner][::side, ::side] for corner in corners], axis=0)
        pieces.append(np.stack([each.points[corner][::side, ::side][whole] for corner in corners], axis=1))
    pooled = np.concatenate(pieces)
    return find_planes(pooled, noise * np.linalg.norm(pooled[:, 0] - eye, axis=1), eye)
