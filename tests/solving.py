"""Running the solver on the synthetic scenes, and measuring it against their truth."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from kinerig.backend.fit.shape import fit_shape
from kinerig.backend.footage.tracks import find_tracks
from kinerig.backend.footage.types import Frames, Tracks
from kinerig.backend.geometry import rigid
from kinerig.backend.solve.estimate import Estimate
from kinerig.backend.solve.motion import solve_motion
from scenes import Scene, make_scene

FOLDER = tempfile.TemporaryDirectory()


def quiet(_):
    pass


@dataclass(frozen=True)
class Filmed:
    scene: Scene
    frames: Frames
    tracks: Tracks

    def solve(self, cameras=False, depth=False, prior=None):
        given, depths = self.scene.cameras if cameras else None, self.scene.depths if depth else None
        return solve_motion(self.frames, self.scene.masks, self.tracks, given, depths, None, prior, quiet)

    def shape(self, motion, depth=False):
        return fit_shape(
            self.frames, self.scene.masks, self.tracks, motion, self.scene.depths if depth else None, quiet
        )

    @property
    def truth(self):
        return as_estimate(self.scene)


@cache
def film(kind="hinge", orbit_degrees=60, moving_base=False):
    scene = make_scene(kind, orbit_degrees, moving_base, frame_count=36, size=(480, 360))
    frames = scene.write_frames(Path(tempfile.mkdtemp(dir=FOLDER.name)))
    return Filmed(scene, frames, find_tracks(frames, scene.masks, quiet))


def as_estimate(model):
    poses = rigid.invert(model.cameras.world_from_camera) @ model.skeleton.world_from_base
    return Estimate(np.arange(len(poses)), poses, model.skeleton.joints, model.primitives)


def axis_degrees(estimate, truth, index=0):
    """Between two estimates' axes as their first cameras see them, so that the world frames may differ."""
    ours, theirs = (
        rigid.rotate(each.camera_from_parts()[each.joints[index].parent, 0], each.joints[index].axis)
        for each in (estimate, truth)
    )
    return np.degrees(np.arccos(min(1, abs(ours @ theirs))))


def travel(estimate, index=0):
    return np.ptp(estimate.joints[index].values)
