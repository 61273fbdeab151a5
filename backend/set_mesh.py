"""A rough, coloured mesh of the set round a rig or a soft subject, to steer by in a viewport."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from .capture.stand_in import Sight, build_stand_in
from .errors import KinerigError
from .layers.layer import Layer
from .layers.view import View
from .progress import Update
from .take.capture import StandIn
from .take.shot import Shot
from .take.types import Cameras
from .views.studio import RENDERING, Options, open_studio

VIEWS = 24  # of the filmed cameras, evenly spread
SIDE = 240  # pixels along their longer side; the mesh is coarser still


def build_set_mesh(folder: Path, listener: Callable[[Update], None]) -> StandIn:
    """From the clean plate as the filmed cameras see it. The set is built first if no render has done so."""
    studio = open_studio(folder, Options(inpainter=None), listener, VIEWS)
    shot, sights = _filmed_shot(studio.take.cameras), list[Sight]()
    report = studio.progress.begin(RENDERING)
    for picture in studio.pictures(shot, range(len(shot)), subject=False):
        height, width = picture.depth.shape
        whole = slice(0, height), slice(0, width)
        layer = Layer(whole, picture.colour, picture.depth, np.ones_like(picture.seen), picture.seen)
        sights.append((View(picture.camera_from_world, picture.lens, (width, height)), layer))
        report(len(sights) / len(shot))
    mesh = build_stand_in(sights)
    if not len(mesh.quads):
        raise KinerigError("The footage shows too little of the set to make a mesh of it.")
    return mesh


def _filmed_shot(cameras: Cameras) -> Shot:
    width, height = (max(round(side * SIDE / max(cameras.size)), 1) for side in cameras.size)
    frames = np.linspace(0, len(cameras.lens) - 1, VIEWS).round().astype(int)
    return Shot(
        names=tuple(map(str, range(VIEWS))),
        camera_from_world=np.linalg.inv(cameras.world_from_camera[frames]),
        lens=cameras.resized((width, height)).lens[frames],
        sizes=np.tile((width, height), (VIEWS, 1)),
        times=frames.astype(float),
    )
