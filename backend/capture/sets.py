"""A stored set of either model, as a layer."""

from ..field.layer import FieldLayer
from ..take.capture import SplatSet
from ..take.edits import UNEDITED, Edits
from ..take.field import FieldSet
from .layer import SplatLayer


def open_set(stored: SplatSet | FieldSet, edits: Edits = UNEDITED) -> SplatLayer | FieldLayer:
    return FieldLayer(stored, edits) if isinstance(stored, FieldSet) else SplatLayer(stored, edits)
