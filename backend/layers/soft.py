"""A soft subject as a layer, in the rig's place: its Gaussians or its field, as they stood in any frame."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from ..device import best_device
from ..field.layer import SoftFieldLayer
from ..footage.glimpse import grow
from ..models.gaussians import restored
from ..models.solids import tensor
from ..raster.splats import Splats, plain_harmonics, render_splats
from ..take.edits import UNEDITED, Edits
from ..take.soft import SoftTake
from .editing import bent_map, edited_splats, edited_triangles
from .layer import FAINT, Layer, Subject, ramp, weighted, whole, window_round
from .view import View

NEAR = 0.02  # of the subject's radius; nothing nearer to a camera is drawn
COVERED = (0.04, 0.9)  # alphas of the splats, between which the subject comes to hide all that is behind it
MARGIN = 0.05  # of the picture's long side, by which the splats may reach past their skin


class SoftLayer:
    def __init__(self, take: SoftTake, edits: Edits = UNEDITED) -> None:
        self.take, self.edits, self.device = take, edits, best_device()
        self._splats = lru_cache(2)(self._restore)
        self.field = SoftFieldLayer(take.field, take.spans, edits) if take.field else None

    def corners(self, frame: int, poses: np.ndarray) -> np.ndarray:
        """(triangles, 3, 3) float32 in the world. It has no joints, so `poses` change nothing."""
        span = self.take.span_at(frame)
        return edited_triangles(span.vertices(frame).astype(np.float32)[span.triangles], self.edits)[0]

    def draw(self, view: View, frame: int, poses: np.ndarray, samples: int) -> Subject | None:
        """As `Rig.draw`, for a rig of one part that stands still."""
        span = self.take.span_at(frame)
        landing = view.land(bent_map(self.edits, span.vertices(frame)).astype(np.float32)[None])
        x, y = (landing.x, landing.y) if landing.depth.min() > 0 else np.array([(0, side) for side in view.size])
        if (window := window_round(x, y, view.size, round(MARGIN * max(view.size)))) is None:
            return None
        layer = replace(self.whole(view.cropped(window), frame), window=window)
        return Subject(layer, np.zeros(layer.alpha.shape, np.int16))

    def whole(self, view: View, frame: int) -> Layer:
        span = self.take.span_at(frame)
        cameras = tensor(view.camera_from_world @ span.poses[frame - span.first], self.device)
        scale = abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        near = NEAR * scale * float(np.linalg.norm(np.ptp(span.gaussians.centre, axis=0))) / 2 + 1e-9
        node, lens = torch.as_tensor(span.gaussians.part, device=self.device).long(), tensor(view.lens, self.device)
        splats, whites = self._splats(span.first)
        if self.edits.reshapes:
            splats = edited_splats(splats, self.edits, span.poses[frame - span.first, span.gaussians.part], sided=True)
        drawn, sighted = (
            render_splats(each, cameras, lens, view.size, part=node, one_sided=True, near=near)
            for each in (splats, replace(splats, harmonics=whites))
        )
        maps = drawn.colour, drawn.weighted_depth, drawn.alpha, sighted.colour[..., 0]
        colour, depth, alpha, seen = (each.cpu().numpy() for each in maps)
        per_alpha = 1 / np.maximum(alpha, np.float32(FAINT))
        colour, seen = weighted(colour, per_alpha).clip(0, 1), ramp(seen * per_alpha, 0.1, 0.5)
        if self.field:
            # It may reach a little past the Gaussians, which tell nothing there. Further out it is only specks.
            layer, covered = self.field.draw(view, frame), alpha > COVERED[0]
            return replace(layer, alpha=layer.alpha * grow(covered, 2), seen=np.where(covered, seen, 1), matte=None)
        return Layer(whole(view.size), colour, depth * per_alpha, ramp(alpha, *COVERED), seen)

    def _restore(self, first: int) -> tuple[Splats, torch.Tensor]:
        """A span's splats; and harmonics that are white where some frame saw them and black elsewhere."""
        span = self.take.span_at(first)
        splats = restored(span.gaussians, self.device)
        whites = tensor(np.outer(span.is_seen, np.ones(3)), self.device)
        return splats, plain_harmonics(whites)
