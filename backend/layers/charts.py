"""What the frames say about one plane: its colour, where it is, and how far it may go on unseen."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..footage.glimpse import grow, joined_to, opened
from ..raster.spread import spread
from .planes import axes_about, heights

SIDE = 192  # cells of a chart, which holds the whole plane by shrinking what is far from its middle
FADE = 0.8  # of a colour's difference from the plane's usual one, each time the distance from it doubles
BEARINGS = 180  # that an edge may have
MOST_EDGES = 4
STRAY = 0.002  # share of the points on a plane that may lie beyond an edge
EDGE_EVIDENCE = 0.003  # rays that pass an edge, over points on the plane
CLOSE = 0.15  # chart units: rays that pass this near an edge say most about its bearing
ONWARD = 0.8  # of its size, that a plane which is seen to end goes on where nothing says so
NOISE = 3  # cells, halved: a smaller gap in a plane is a reflection or a wrong match


@dataclass(frozen=True)
class Sighted:
    """Points of the set, as (n, 3) arrays."""

    points: np.ndarray
    colours: np.ndarray
    eyes: np.ndarray  # of a camera that saw each


@dataclass(frozen=True)
class Chart:
    chart_from_world: np.ndarray  # (3, 4) two coordinates along the plane, and the height above it
    colour: np.ndarray
    lead: np.ndarray  # in each cell, the rays that ended on the plane less those that passed through
    on_it: np.ndarray  # (n, 2) where they did
    passed: np.ndarray

    @classmethod
    def of(
        cls, plane: np.ndarray, seen: Sighted, middle: np.ndarray, unit: float, on_it: np.ndarray, passed: np.ndarray
    ) -> "Chart":
        axes = axes_about(plane[:3]).T[1:] / unit
        above, eye_above = heights(plane, seen.points), heights(plane, seen.eyes)
        crossings = seen.eyes + (seen.points - seen.eyes) * (eye_above / np.maximum(eye_above - above, 1e-9))[:, None]
        places = (crossings - middle) @ axes.T
        columns, rows = (SIDE / 2 * (1 + places / (1 + np.abs(places)))).astype(int).clip(0, SIDE - 1).T
        cells = rows * SIDE + columns

        def count(which: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(cells[which], weights, SIDE**2).reshape(SIDE, SIDE).astype(np.float32)

        hits, usual = count(on_it), np.median(seen.colours[on_it] if on_it.any() else seen.colours, axis=0)
        sums = np.dstack([count(on_it, each) for each in (seen.colours[on_it] - usual).T])
        colour = usual + spread(sums / np.maximum(hits, 1)[..., None], hits.clip(0, 1), FADE)
        lead = cv2.blur(hits - count(passed), (3, 3))
        majority = lead.ravel()[cells]
        frame = np.vstack([np.column_stack([axes, -axes @ middle]), plane])
        return cls(frame, colour, lead, places[on_it & (majority > 0)], places[passed & (majority < 0)])

    @cached_property
    def gaps(self) -> np.ndarray:
        """Cells that rays do pass through. Where the plane lies all round them, they saw a reflection in it."""
        passed = opened(grow(grow(self.lead < -0.01, 1), -1), NOISE)
        return joined_to(passed, self.inside_outline < 0)

    @property
    def unseen(self) -> np.ndarray:
        return grow(opened(np.abs(self.lead) < 0.01, 1), 2)

    @cached_property
    def inside_outline(self) -> np.ndarray:
        """How far each cell lies within the convex outline of the points on it, in chart units."""
        bearings, limits = self._limits()
        return (limits - _cell_places() @ bearings.T).min(-1)

    @property
    def is_a_surface(self) -> bool:
        """Not if most rays pass between the places where it was hit: then it only cuts through separate things."""
        return (
            len(self.on_it) > 0
            and (self.lead > 0.01).sum() > 1.5 * ((self.lead < -0.01) & (self.inside_outline > 0)).sum()
        )

    def reach(self) -> np.ndarray:
        """Positive where it is taken to be. Tables and walls have straight edges, which carry on where hidden."""
        bearings, limits = self._limits()
        beyond = self.passed[:: len(self.passed) // 4000 + 1] @ bearings.T - limits
        evidence = (beyond > 0) * (0.2 + np.exp(-beyond.clip(0) / CLOSE)) * len(self.passed) / max(len(beyond), 1)
        edges: list[int] = []
        while len(edges) < MOST_EDGES and evidence.sum(0).max() > EDGE_EVIDENCE * len(self.on_it):
            edges.append(int(evidence.sum(0).argmax()))
            evidence[beyond[:, edges[-1]] > 0] = 0
        if not edges:
            return np.ones((SIDE, SIDE))
        slack = np.full(BEARINGS, ONWARD * np.mean(limits))
        slack[edges] = 0
        return np.where(self.gaps, -0.01, (limits + slack - _cell_places() @ bearings.T).min(-1)).clip(-1, 1)

    def core(self) -> np.ndarray:
        """Where the frames leave no doubt of it: well within its outline, and away from any gap."""
        inside = grow((self.inside_outline > 0) & ~self.gaps, -2)
        near_hits, near_gaps = (
            cv2.distanceTransform((~each).view(np.uint8), cv2.DIST_L2, 3) for each in (self.lead > 0.01, self.gaps)
        )
        return inside & (near_gaps > 1.5 * near_hits)

    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors all round, and how far its points reach along each."""
        angles = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)
        bearings = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        return bearings, np.quantile(bearings @ self.on_it[:: len(self.on_it) // 10_000 + 1].T, 1 - STRAY, axis=1)


def _cell_places() -> np.ndarray:
    shrunk = (np.arange(SIDE, dtype=np.float32) + 0.5) * 2 / SIDE - 1
    return np.dstack(np.meshgrid(*[shrunk / (1 - np.abs(shrunk))] * 2))
