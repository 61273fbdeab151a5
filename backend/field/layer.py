"""The fields of a set and of a soft subject, as layers of a picture."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from ..device import best_device
from ..layers.layer import Layer
from ..layers.view import View
from ..models.field import restored_field
from ..models.solids import tensor
from ..take.edits import UNEDITED, Edits
from ..take.field import FieldSet, SoftField
from ..take.soft import Span
from .drawing import draw_field
from .editing import FieldEdits
from .space import Space
from .tracing import Query
from .warp import NEAR, Warp, time_of


class FieldLayer:
    def __init__(self, stored: FieldSet, edits: Edits = UNEDITED) -> None:
        device = best_device()
        self.near, self.has_labels, self.field = stored.near, stored.has_labels, restored_field(stored.field, device)
        centres, occupied = torch.tensor(stored.centre, dtype=torch.float64), torch.from_numpy(stored.occupied.copy())
        space = Space(centres[None], stored.radius, stored.field.is_contracted, occupied[None].to(device))
        edits = edits if stored.has_labels else replace(edits, removed=())  # its semantic head is untrained
        self.space, self.query = FieldEdits(edits).applied(space, lambda samples, _: self.field(samples))

    def draw(self, view: View, clipping: Sequence[float] = (0, np.inf)) -> Layer:
        scale = abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        layer = draw_field(self.field, self.space, self.query, view, (max(clipping[0], scale * self.near), clipping[1]))
        return layer if self.has_labels else replace(layer, matte=None)


class SoftFieldLayer:
    def __init__(self, stored: SoftField, spans: Sequence[Span], edits: Edits = UNEDITED) -> None:
        self.spans, self.cubes, self.radius = spans, stored.cubes, stored.radius
        self.edits = FieldEdits(replace(edits, removed=()))
        self.field, self._at = restored_field(stored.field, best_device()), lru_cache(2)(self._prepare)

    def draw(self, view: View, frame: int) -> Layer:
        near = NEAR * self.radius * abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        return draw_field(self.field, *self._at(frame), view, (near, np.inf), time_of(frame, self.spans))

    def _prepare(self, frame: int) -> tuple[Space, Query]:
        device = self.field.table.device
        warp = Warp(self.spans, self.cubes, self.radius, [frame], device)
        span = self.spans[warp.span[0]]
        poses = tensor(span.poses[frame - span.first], device)
        return self.edits.applied(warp.space, warp.query(self.field, {0: poses}))
