"""The general start: a body from one frame, carried both ways while it matches the footage, and then the next."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .body import Body, Footage, Stop
from .rounding import place_step, rounded_gaussians, rounded_poses
from .sketch import Sketch, continued

PRICE = 5e-3  # of a new span: the mean square errors that a body may run up over the frames on one side of its own
TOTAL_SHARE, LEAST_SHARE = 16, 0.25  # times one span's most Gaussians: in a take of many spans, and in each of them


class Journey:
    """A body's stops by frame, each worked out when it is first asked for."""

    def __init__(self, body: Body) -> None:
        self.sketch, self.anchor = body.sketch, body.anchor
        self._stops = {body.anchor: Stop(body.sketch.poses[0], 0, 0)}
        self._ahead: dict[int, Iterator[Stop]] = {way: body.carried(way) for way in (-1, 1)}

    def at(self, frame: int) -> Stop:
        way = 1 if frame > self.anchor else -1
        for each in range(self.anchor, frame + way, way):
            if each not in self._stops:
                self._stops[each] = next(self._ahead[way])
        return self._stops[frame]

    def reach(self, outlined: list[int]) -> int:
        """How many of these frames, which lead away from the anchor, it can stand for."""
        spent = 0.0
        for count, (before, frame) in enumerate(pairwise([self.anchor, *outlined])):
            spent += (self.at(frame).misfit or 0) * abs(frame - before)
            if spent > PRICE:
                return count
        return len(outlined)

    def through(self, frames: range, count: int) -> Sketch:
        """`count` is the clip's."""
        poses = np.stack([self.at(frame).poses for frame in frames])
        is_last = frames.stop == count
        onward = continued(self.at(max(count - 2, 0)).poses, poses[-1]) if is_last else self.at(frames.stop).poses
        gaussians, nodes = rounded_gaussians(self.sketch.gaussians), self.sketch.nodes
        poses, onward = (rounded_poses(each, nodes, place_step(gaussians)) for each in (poses, onward))
        return replace(self.sketch, first=frames.start, gaussians=gaussians, poses=poses, onward=onward)


def carried_sketches(footage: Footage, most: int, report: Callable[[float], None]) -> tuple[Sketch, ...]:
    """`most` is the number of Gaussians in one."""
    shown, count = footage.masks.frames[footage.masks.subject.any((1, 2))].tolist(), footage.frames.count
    sketches, first, done, reach = list[Sketch](), 0, 0, 1
    earlier: Journey | None = None
    while done < len(shown):
        # Short spans come in numbers, so each gets fewer Gaussians.
        spans = (len(sketches) + 1) * len(shown) / done if done else 1
        share = min(max(TOTAL_SHARE / spans, LEAST_SHARE), 1)
        journey, row = _reaching_back(footage, shown[done:], reach, round(share * most))
        if earlier:
            handover = _handover(earlier, journey, range(shown[done - 1] + 1, shown[done]))
            sketches.append(earlier.through(range(first, handover), count))
            first = handover
        reach = journey.reach(shown[done + row + 1 :])
        earlier, done = journey, done + row + 1 + reach
        report(done / len(shown))
    assert earlier, "the first mask shows the subject"
    return (*sketches, earlier.through(range(first, count), count))


def _reaching_back(footage: Footage, shown: list[int], reach: int, most: int) -> tuple[Journey, int]:
    """A body that can stand for the first of these frames, from as late a one as `reach` suggests; and its row."""
    row = min(max(reach, 1), len(shown) - 1)
    while (reached := (journey := Journey(Body(footage, shown[row], most))).reach(shown[:row][::-1])) < row:
        row = min(reached, row // 2)
    return journey, row


def _handover(earlier: Journey, later: Journey, between: range) -> int:
    """The later span's first frame. Those without masks go to whichever body matches them better."""
    gains = [later.at(frame).lost - earlier.at(frame).lost for frame in between]
    return between.start + int(np.cumsum([0, *gains]).argmax())
