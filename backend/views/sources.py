"""A take as a source of pictures: from an entry of a shot to that take's layers."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..layers.compositing import Drawing
from ..layers.flow import Step
from ..layers.scene import Care, Moment, Scene
from ..layers.view import View
from ..take.shot import Shot
from ..take.store import AnyTake


class Source(Protocol):
    @property
    def take(self) -> AnyTake: ...

    @property
    def key(self) -> object:
        """Plain values that change whenever the same take and shot would be drawn otherwise."""

    def drawer(self, shot: Shot, care: Care, motion: bool) -> Callable[[int], Drawing]:
        """The shot's edits are made once, for all of its pictures."""


def view_of(shot: Shot, index: int) -> View:
    width, height = shot.sizes[index].tolist()
    return View(shot.camera_from_world[index], shot.lens[index], (width, height))


def later_view(shot: Shot, index: int) -> View:
    view, later = view_of(shot, index), shot.later
    return view if later is None else View(later.camera_from_world[index], later.lens[index], view.size)


def clipping_of(shot: Shot, index: int) -> tuple[float, float]:
    near, far = (0, np.inf) if shot.clipping is None else shot.clipping[index]
    return float(near), float(far)


class SubjectSource:
    """A rig or a soft subject, in its set."""

    def __init__(self, scene: Scene, key: str) -> None:
        self.scene, self.take, self.key = scene, scene.filmed.take, key

    def drawer(self, shot: Shot, care: Care, motion: bool) -> Callable[[int], Drawing]:
        scene, cast = self.scene, self.scene.cast(shot.edits, shot.meshes)

        def draw(index: int) -> Drawing:
            frame = round(self._within(shot.times[index]))
            poses = scene.filmed.poses[:, frame] if shot.poses is None else shot.poses[index]
            view, clipping = view_of(shot, index), clipping_of(shot, index)
            if not motion:
                return scene.layers(view, Moment(frame, poses, cast), care, clipping)
            moment = Moment(frame, poses, cast, self._step(shot, index, frame))
            return scene.layers(view, moment, care, clipping, later_view(shot, index))

        return draw

    def _within(self, time: float) -> float:
        return float(np.clip(time, 0, self.take.clip.frame_count - 1))

    def _step(self, shot: Shot, index: int, frame: int) -> Step:
        later, time = shot.later, shot.times[index]
        frames = self._within(time + 1 if later is None else later.times[index]) - self._within(time)
        if later is not None and later.poses is not None:
            return Step(frames, later.poses[index])
        if shot.poses is not None:
            return Step(frames, shot.poses[index])
        poses, goal = self.scene.filmed.poses, self._within(frame + frames)
        before, after = poses[:, int(np.floor(goal))], poses[:, int(np.ceil(goal))]
        return Step(frames, before + (after - before) * (goal % 1))
