"""A capture's Gaussians as the bottom layer of a picture."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..device import best_device
from ..geometry.rigid import transform
from ..layers.layer import Layer, weighted
from ..layers.view import View
from ..models.gaussians import restored
from ..models.solids import tensor
from ..raster.splats import render_splats
from ..take.capture import SplatSet
from ..take.edits import UNEDITED, Edits

FAINT = 1e-4  # alpha under which a pixel has no colour or depth of its own


class SplatLayer:
    def __init__(self, stored: SplatSet, edits: Edits = UNEDITED) -> None:
        self.near, self.centres = stored.near, stored.gaussians.centre
        self.splats, self.kept = restored(stored.gaussians, best_device()), edits.kept(self.centres)

    def draw(self, view: View, clipping: Sequence[float] = (0, np.inf)) -> Layer:
        device, scale = self.splats.means.device, abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        is_shown = self.kept & (transform(view.camera_from_world, self.centres)[:, 2] < clipping[1])
        splats = replace(self.splats, opacities=self.splats.opacities * tensor(is_shown, device))
        camera, lens = tensor(view.camera_from_world, device), tensor(view.lens, device)
        drawn = render_splats(splats, camera, lens, view.size, near=max(clipping[0], scale * self.near))
        colour, depth, alpha = (each.cpu().numpy() for each in (drawn.colour, drawn.weighted_depth, drawn.alpha))
        per_alpha = 1 / np.maximum(alpha, np.float32(FAINT))
        whole = slice(0, view.size[1]), slice(0, view.size[0])
        return Layer(whole, weighted(colour, per_alpha).clip(0, 1), depth * per_alpha, alpha, np.ones_like(alpha))
