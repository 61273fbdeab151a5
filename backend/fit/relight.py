"""Bringing each frame to the lighting that the Gaussians learnt from all of them.

Exposure drifts, parts turn into the shade, and hands cast shadows. The Gaussians' plain colours are the middle of all
that, but soft. So a frame keeps its own detail and takes its broad colours from them, and frames join without seams.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch

from ..models.gaussians import restored
from ..models.solids import array, tensor
from ..raster.splats import render_splats
from ..raster.threads import threads
from ..take.types import Gaussians
from .posed_frame import PosedFrame

SIDE = 128  # pixels across the pictures that are compared
BLUR = 2.0  # of those pixels; anything finer is detail
DARK = 24.0  # levels added to both sides of a ratio, which keeps it steady in the dark
PRIOR = 0.02  # weight of leaving a colour as it is, against one for a neighbourhood that is all in view


class Relighter:
    @threads(1)
    def __init__(self, gaussians: Gaussians) -> None:
        self.device = torch.device("cpu")  # too little work to start a GPU for
        self.splats = restored(replace(gaussians, harmonics=gaussians.harmonics[:, :1]), self.device)
        self.part = tensor(gaussians.part, self.device)

    @threads(1)
    @torch.no_grad()
    def relit(self, posed: PosedFrame, camera_from_rest: np.ndarray) -> PosedFrame:
        full = np.array(posed.part.shape[::-1])
        size = tuple(np.ceil(full * min(1, SIDE / np.sqrt(full.prod()))).astype(int).tolist())
        poses, lens = (tensor(each, self.device) for each in (camera_from_rest, posed.lens * np.tile(size / full, 2)))
        near = 0.01 * float(posed.depth.max())
        drawn = render_splats(self.splats, poses, lens, size, part=self.part, one_sided=True, near=near)
        colour, alpha = (array(each).astype(np.float32) for each in (255 * drawn.colour, drawn.alpha[..., None]))
        filmed, shows = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA)
            for each in (posed.rgb, (posed.trust > 0).astype(np.float32))
        )
        wanted, found = (
            cv2.GaussianBlur((each + DARK * alpha) * shows[..., None], (0, 0), BLUR) + PRIOR * 128
            for each in (colour, filmed * alpha)
        )
        gain = cv2.resize(wanted / found, tuple(full.tolist()))
        return replace(posed, rgb=((posed.rgb + np.float32(DARK)) * gain - DARK + 0.5).clip(0, 255).astype(np.uint8))
