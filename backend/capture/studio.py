"""A capture as a source of pictures."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..fit.placing import camera_up
from ..layers.compositing import Drawing, Figure
from ..layers.layer import Layer, ramp
from ..layers.scene import Care
from ..layers.shadows import overhead
from ..layers.view import View
from ..raster.spread import spread
from ..take.capture import Capture
from ..take.shot import Shot
from ..views.inserts import UNCLIPPED
from ..views.sources import clipping_of, later_view, view_of
from ..views.types import Picture
from ..workspace import code_digests
from .sets import open_set

COVERED = (0.3, 0.8)  # alphas of the splats between which a pixel comes to count as seen


class CaptureSource:
    """Nothing is built for it first, and the inpainter is not tuned on it."""

    def __init__(self, capture: Capture) -> None:
        self.take, self.lamps = capture, (overhead(camera_up(capture.cameras)),)
        self.key = [code_digests(package) for package in ("capture", "field", "layers")]

    def drawer(self, shot: Shot, care: Care, motion: bool) -> Callable[[int], Drawing]:
        stored = self.take.set
        still, is_clear = open_set(stored, shot.edits), stored.is_cut_out or shot.edits.leave_it_clear

        def draw(index: int) -> Drawing:
            view, later = view_of(shot, index), later_view(shot, index) if motion else None
            layer = still.draw(view, clipping_of(shot, index))
            if not is_clear:
                return Drawing(view, self._ground(view, layer), (), self.lamps, later=later)
            if layer.matte is None:
                layer = replace(layer, matte=np.ones_like(layer.alpha))
            return Drawing(view, None, (Figure(layer, is_set=True, is_trained=True),), self.lamps, later=later)

        return draw

    def _ground(self, view: View, layer: Layer) -> Picture:
        """Its holes take their colour and depth from around."""
        seen = ramp(layer.alpha, *COVERED)
        filled = spread(np.dstack([layer.colour, layer.depth]), seen)
        depth = filled[..., 3] if seen.any() else np.full_like(seen, np.linalg.norm(self.take.centre - view.eye))
        matte = np.zeros_like(seen) if layer.matte is None else layer.matte * seen
        maps = filled[..., :3].copy(), np.maximum(depth, UNCLIPPED[0]), matte, seen, np.zeros(view.shape, bool)
        return Picture(*maps, view.camera_from_world, view.lens, trained=seen.copy())
