"""What the mouse can mark on a frame: a box, a line, one place, or clicks on and off the object.

Points are in the picture's pixels. A gesture sets `done` once it has its answer.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from ..backend.take.hints import Click
from ..backend.take.words import SHORTEST_LINE
from .overlay import (
    GUIDE,
    OUTLINE,
    SHADE,
    SHORTEST_DRAG,
    Placement,
    Point,
    fill,
    fill_between,
    interface_scale,
    stroke,
)

KEPT, DROPPED, RIM = (0.3, 1, 0.4, 1), (1, 0.25, 0.25, 1), (0, 0, 0, 0.8)
MARK_REACH = 7  # interface pixels from a click's mark's middle to its ends


def click_at(frame: int, point: Point) -> Click:
    return Click(frame, round(point[0]), round(point[1]))


@dataclass
class Gesture:
    prompt: str
    done: bool = field(default=False, init=False)

    keys = ""  # for the caption

    def press(self, frame: int, point: Point, shown: Placement, ctrl: bool) -> None:
        pass

    def release(self, frame: int, point: Point, shown: Placement) -> None:
        pass

    def key(self, name: str) -> None:
        pass

    def paint(self, frame: int, mouse: Point, shown: Placement) -> None:
        pass


@dataclass
class BoxGesture(Gesture):
    box: list[int] | None = None
    start: Point | None = None

    def press(self, frame: int, point: Point, shown: Placement, ctrl: bool) -> None:
        self.start = point

    def release(self, frame: int, point: Point, shown: Placement) -> None:
        if self.start is not None:
            self.box, self.start = shown.box(self.start, point), None
            self.done = self.box is not None

    def paint(self, frame: int, mouse: Point, shown: Placement) -> None:
        whole, scale = shown.edges([0, 0, *shown.size]), interface_scale()
        x, y = shown.in_region(mouse)  # guides, since a box's corner lies away from the edges that it has to touch
        fill(GUIDE, x, whole[1], x + scale, whole[3])
        fill(GUIDE, whole[0], y, whole[2], y + scale)
        if box := self.box if self.start is None else shown.box(self.start, mouse):
            edges = shown.edges(box)
            fill_between(SHADE, edges, whole)
            fill_between(OUTLINE, edges, tuple(edges + 2 * scale * np.array([-1, -1, 1, 1])))


@dataclass
class LineGesture(Gesture):
    """Two clicks, or a drag."""

    start: Point | None = None
    ends: tuple[Click, ...] = ()

    def press(self, frame: int, point: Point, shown: Placement, ctrl: bool) -> None:
        if self.start is None and shown.holds(point):
            self.start = point

    def release(self, frame: int, point: Point, shown: Placement) -> None:
        if self.start is None:
            return
        # Cut along the line: clamping each axis would turn it.
        start, along = np.array(self.start), np.subtract(point, self.start)
        beyond = np.abs(point - np.clip(point, 0, shown.size))
        x, y = start + along * (1 - np.max(np.divide(beyond, np.abs(along), out=np.zeros(2), where=beyond > 0)))
        ends = click_at(frame, self.start), click_at(frame, (float(x), float(y)))
        if math.dist(*((end.x, end.y) for end in ends)) >= max(2 * SHORTEST_DRAG / shown.zoom, SHORTEST_LINE):
            self.ends, self.done = ends, True

    def paint(self, frame: int, mouse: Point, shown: Placement) -> None:
        if self.start is not None:
            for colour, width in ((RIM, 5), (OUTLINE, 3)):
                stroke(colour, shown.in_region(self.start), shown.in_region(mouse), width)


@dataclass
class PlaceGesture(Gesture):
    place: tuple[Click, ...] = ()

    def press(self, frame: int, point: Point, shown: Placement, ctrl: bool) -> None:
        if shown.holds(point):
            self.place = (click_at(frame, point),)

    def release(self, frame: int, point: Point, shown: Placement) -> None:
        self.done = bool(self.place)


@dataclass
class MaskGesture(Gesture):
    """Each click comes with whether it is on the object."""

    earlier: list[tuple[Click, bool]] = field(default_factory=list)
    clicks: list[tuple[Click, bool]] = field(default_factory=list)

    keys = "Enter: apply.  Backspace: take back a click.  "

    def press(self, frame: int, point: Point, shown: Placement, ctrl: bool) -> None:
        if shown.holds(point):
            click = click_at(frame, point)
            self.clicks = [*(each for each in self.clicks if each[0] != click), (click, not ctrl)]

    def key(self, name: str) -> None:
        if name == "BACK_SPACE":
            del self.clicks[-1:]
        self.done = name in ("RET", "NUMPAD_ENTER") and bool(self.clicks)

    def paint(self, frame: int, mouse: Point, shown: Placement) -> None:
        for click, is_kept in (each for each in self.earlier + self.clicks if each[0].frame == frame):
            x, y = shown.in_region((click.x, click.y))
            for colour, width in ((RIM, 5), (KEPT if is_kept else DROPPED, 3)):
                reach = (MARK_REACH + width / 2) * interface_scale()
                stroke(colour, (x - reach, y), (x + reach, y), width)
                if is_kept:
                    stroke(colour, (x, y - reach), (x, y + reach), width)
