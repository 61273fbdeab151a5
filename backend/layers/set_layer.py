"""The set as the bottom layer: its splats or its field where some frame saw it, and the guessed room elsewhere."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import torch

from ..capture.layer import SplatLayer
from ..field.layer import FieldLayer
from ..take.capture import SplatSet
from ..take.edits import UNEDITED, Edits
from ..views.types import Picture
from .editing import kept_map
from .layer import ramp, weighted
from .room import WALLS
from .scenery import NEAR, Scenery
from .view import View

COVERED = (0.25, 0.6)  # alphas of the splats between which a pixel comes to count as seen
BEHIND = 1.1  # times the depth of a solid plane, beyond which a splat shows only through a gap in it
TURNED_AWAY = -0.35  # the cosine towards the camera under which a splat shows its back, however rough its normal
FEW = 0.002  # share of the splats


class _SetSplats(SplatLayer):
    """Flat, and facing the way that they were filmed from. With `exact`, their backs count as unseen."""

    is_sided, brightest = True, np.inf  # they are stored unshaded, and white may have stood in a shadow

    def __init__(self, stored: SplatSet, edits: Edits, exact: bool) -> None:
        super().__init__(stored, edits)
        self.exact, self.normals = exact, self.splats.rotations[..., 2].contiguous()

    def seen(self, view: View, clipping: tuple[float, float]) -> np.ndarray:
        if self.exact:
            towards = self.splats.means.new_tensor(view.eye) - self.splats.means
            backs = torch.linalg.vecdot(towards, self.normals) < TURNED_AWAY * towards.norm(dim=1)
            if backs.float().mean() >= FEW:
                return ramp(cv2.resize(self.cover(_halved(view), clipping, backs), view.size), 0.8, 0.5)
        return super().seen(view, clipping)


class SetLayer:
    def __init__(self, scenery: Scenery, radius: float, edits: Edits = UNEDITED) -> None:
        self.edits, self.room = replace(edits, removed=()), scenery.room
        # The planes do not bend, and must not hide what has been bent behind them.
        self.solid = None if edits.lattices else scenery.solid
        stored = SplatSet(scenery.splats, NEAR * radius, is_cut_out=False)
        self._splats = cache(lambda exact: _SetSplats(stored, self.edits, exact))
        self.field = FieldLayer(scenery.field, self.edits) if scenery.field else None

    def draw(self, view: View, near: float, exact: bool) -> Picture:
        """Unless `exact`, what shows from behind or through a gap counts as seen. It has an alpha if it is cropped."""
        splats, clipping, edits = self._splats(exact), (near, np.inf), self.edits
        if self.field is None:
            layer = splats.draw(view, clipping)
        else:
            layer = replace(self.field.draw(view, clipping), seen=splats.seen(view, clipping))
        shown, depth = ramp(layer.alpha, *COVERED), layer.depth
        if exact and self.solid:
            small = _halved(view)
            solid = cv2.resize(self.solid.draw(small, np.ones(small.shape, bool), edits.boxes)[1], view.size)
            shown *= ramp(depth / solid, BEHIND + 0.03, BEHIND)
        guess, guessed_depth = self.room.draw(view, (shown < 1) | bool(edits.boxes), edits.boxes, WALLS)
        if removals := tuple(box for box in edits.boxes if not box.crops):
            # A plane that a box only grazes is still there, though its splats have gone.
            is_patch = ~kept_map(Edits(removals), view.points(guessed_depth))
            shown *= np.where(is_patch, ramp(depth / guessed_depth, BEHIND + 0.03, BEHIND), 1)
        alpha, share = None, shown
        if edits.crops:
            crops = Edits(tuple(box for box in edits.boxes if box.crops))
            alpha = np.maximum(shown, kept_map(crops, view.points(guessed_depth)))
            share = shown / np.maximum(alpha, np.float32(1e-6))
        return Picture(
            colour=weighted(layer.colour, share) + weighted(guess, 1 - share),
            depth=np.where(shown > 0, depth, guessed_depth),
            matte=np.zeros_like(depth),
            seen=share * layer.seen,
            moving=np.zeros(view.shape, bool),
            camera_from_world=view.camera_from_world,
            lens=view.lens,
            alpha=alpha,
        )


def _halved(view: View) -> View:
    return view.resized((-(-view.size[0] // 2), -(-view.size[1] // 2)))
