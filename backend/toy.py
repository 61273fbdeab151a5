"""A speckled cube, filmed in memory and taken through every stage that has kernels."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from .fit.surface import mesh_primitives
from .footage.tracks import find_tracks
from .footage.types import Frames, Masks
from .geometry.rigid import invert, pose
from .quality import PRESETS
from .raster.draw import Model
from .solve.adjust import cost_of
from .solve.estimate import boxes
from .solve.motion import solve_motion
from .solve.one_side import Detail, OneSide
from .take.types import Cameras

COUNT, SIDE = 12, 192  # frames, and pixels across each
QUALITY = replace(PRESETS["draft"], views=3, round_steps=1, look_steps=1, gaussians=200)
CUBE = boxes(0, np.zeros(3), np.eye(3), np.full(3, 0.5))


@dataclass(frozen=True)
class _Drawn(Frames):
    pictures: np.ndarray  # (count, height, width, 3)

    def rgb(self, frame: int) -> np.ndarray:
        return self.pictures[frame]

    def grey(self, frame: int) -> np.ndarray:
        return self.pictures[frame, ..., 0].copy()


def reconstruct_toy() -> None:
    """In the order of a job's stages, with each imported when its turn comes, to keep ahead of a job."""
    frames, masks, cameras = film()
    tracks = find_tracks(frames, masks, _ignore)
    motion = solve_motion(frames, masks, tracks, cameras, None, None, None, _ignore)
    from .fit.shape import fit_shape

    model = fit_shape(frames, masks, tracks, motion, None, _ignore)
    from .fit.refine import refine
    from .fit.texture import bake_texture

    refined = refine(frames, masks, model, QUALITY, _ignore)
    surface = mesh_primitives(refined.primitives)
    bake_texture(frames, masks, cameras, refined.skeleton, refined.primitives, surface, _ignore, refined.gaussians)

    # Footage from one viewpoint has priors of its own.
    side = OneSide.of(motion.setting, masks, tracks)
    evidence = side.evidence(Detail())
    cost_of(replace(side.resting, solids=CUBE), replace(evidence, priors=replace(evidence.priors, thickest=1.0)))


def film() -> tuple[Frames, Masks, Cameras]:
    angles = np.column_stack([np.linspace(25, 65, COUNT), np.full(COUNT, 25)])
    poses = pose(Rotation.from_euler("yx", angles, degrees=True).as_matrix(), np.array([0, 0, 3.0]))
    lens = np.array([1.4, 1.4, 0.5, 0.5]) * SIDE
    speckle = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    model, texture = Model.of(CUBE, mesh_primitives(CUBE)), cv2.resize(speckle, (512, 512))
    pictures = np.zeros((COUNT, SIDE, SIDE, 3), np.uint8)
    subject = np.stack(
        [
            model.draw(picture, texture, each[None], lens).face >= 0
            for picture, each in zip(pictures, poses, strict=True)
        ]
    )
    return (
        _Drawn(Path(), COUNT, (SIDE, SIDE), pictures),
        Masks(np.arange(COUNT), subject, np.zeros_like(subject)),
        Cameras(invert(poses), np.tile(lens, (COUNT, 1)), (SIDE, SIDE)),
    )


def _ignore(_: float) -> None:
    pass
