"""A set's field as the bottom layer of a picture."""

from collections.abc import Sequence

import numpy as np
import torch

from ..device import best_device
from ..layers.layer import Layer
from ..layers.view import View
from ..models.field import restored_field
from ..take.edits import UNEDITED, Edits
from ..take.field import FieldSet
from .drawing import draw_field
from .editing import edited
from .space import Space


class FieldLayer:
    def __init__(self, stored: FieldSet, edits: Edits = UNEDITED) -> None:
        device = best_device()
        self.near, self.field = stored.near, restored_field(stored.field, device)
        centres, occupied = torch.tensor(stored.centre, dtype=torch.float64), torch.tensor(stored.occupied)
        space = Space(centres[None], stored.radius, stored.field.is_contracted, occupied[None].to(device))
        self.space, self.query = edited(space, lambda samples, _: self.field(samples), edits)

    def draw(self, view: View, clipping: Sequence[float] = (0, np.inf)) -> Layer:
        scale = abs(np.linalg.det(view.camera_from_world)) ** (1 / 3)
        return draw_field(self.field, self.space, self.query, view, (max(clipping[0], scale * self.near), clipping[1]))[
            0
        ]
