"""The Gaussians of a set, as edited, as a layer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from ..device import best_device
from ..layers.editing import edited_splats
from ..layers.layer import FAINT, Layer, weighted, whole
from ..layers.view import View
from ..models.gaussians import restored
from ..models.solids import tensor
from ..raster.splats import Rendering, Splats, plain_harmonics, render_splats
from ..take.capture import SplatSet
from ..take.edits import LABELS, UNEDITED, Edits


class SplatLayer:
    is_sided, brightest = False, 1.0

    def __init__(self, stored: SplatSet, edits: Edits = UNEDITED) -> None:
        device, labels = best_device(), stored.labels
        splats = edited_splats(restored(stored.gaussians, device), edits, sided=self.is_sided)
        if labels is not None:
            is_left = ~np.isin(labels, [LABELS.index(each) for each in edits.removed])
            splats = replace(splats, opacities=splats.opacities * tensor(is_left, device))
        self.splats, self.near = splats, stored.near
        self.on_object = None if labels is None else tensor(labels == LABELS.index("object"), device)

    def draw(self, view: View, clipping: Sequence[float] = (0, np.inf)) -> Layer:
        limits = clipping[0], clipping[1]
        drawn = self._render(self.splats, view, limits)
        colour, depth, alpha = (each.cpu().numpy() for each in (drawn.colour, drawn.weighted_depth, drawn.alpha))
        per_alpha = 1 / np.maximum(alpha, np.float32(FAINT))
        matte = None if self.on_object is None else (self.cover(view, limits, self.on_object) * per_alpha).clip(0, 1)
        colour = weighted(colour, per_alpha).clip(0, self.brightest)
        return Layer(whole(view.size), colour, depth * per_alpha, alpha, self.seen(view, limits), matte)

    def seen(self, view: View, clipping: tuple[float, float]) -> np.ndarray:
        return np.ones(view.shape, np.float32)

    def cover(self, view: View, clipping: tuple[float, float], which: Tensor) -> np.ndarray:
        """How much of each pixel shows these of the splats."""
        marked = replace(self.splats, harmonics=plain_harmonics(which[:, None].expand(-1, 3).float()))
        return self._render(marked, view, clipping).colour[..., 0].cpu().numpy()

    def _render(self, splats: Splats, view: View, clipping: tuple[float, float]) -> Rendering:
        device, scale = splats.means.device, abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        camera, lens = tensor(view.camera_from_world, device), tensor(view.lens, device)
        if clipping[1] < np.inf:
            is_near = splats.means @ camera[2, :3] + camera[2, 3] < clipping[1]
            splats = replace(splats, opacities=splats.opacities * is_near)
        return render_splats(splats, camera, lens, view.size, near=max(clipping[0], scale * self.near))
