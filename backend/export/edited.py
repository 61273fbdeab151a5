"""Splats as a take's edits leave them."""

from dataclasses import replace

import numpy as np

from ..errors import KinerigError
from ..geometry.turns import matrix_from_wxyz, wxyz_from_matrix
from ..take.edits import LABELS, Edits
from ..take.types import Gaussians


def scaled_edits(edits: Edits, factor: float) -> Edits:
    """The same edits, of a world that has been scaled about its origin."""
    shrink = np.diag([*[1 / factor] * 3, 1])
    boxes = (replace(box, cube_from_world=box.cube_from_world @ shrink) for box in edits.boxes)
    lattices = (
        replace(each, cube_from_world=each.cube_from_world @ shrink, shifts=factor * each.shifts)
        for each in edits.lattices
    )
    return replace(edits, boxes=tuple(boxes), lattices=tuple(lattices))


def edited_splats(splats: Gaussians, labels: np.ndarray | int, edits: Edits) -> Gaussians:
    """`labels` are places in `LABELS`, for each splat or for all."""
    is_removed = np.isin(labels, [LABELS.index(label) for label in edits.removed])
    splats = splats.only(edits.kept(edits.bent(splats.centre)) & ~is_removed)
    if not len(splats.part):
        raise KinerigError("The boxes and what is left out leave no splats to export.")
    return _bent(splats, edits) if edits.lattices else splats


def _bent(splats: Gaussians, edits: Edits) -> Gaussians:
    """The ends of each one's axes are bent, and it becomes the ellipsoid that they then span."""
    centre, axes = splats.centre.astype(float), matrix_from_wxyz(splats.wxyz) * splats.scale[:, None]
    spans = [(edits.bent(centre + axis) - edits.bent(centre - axis)) / 2 for axis in np.moveaxis(axes, 2, 0)]
    turns, scale, _ = np.linalg.svd(np.stack(spans, axis=2))
    turns[:, :, 2] *= np.sign(np.linalg.det(turns))[:, None]
    return replace(splats, centre=edits.bent(centre), wxyz=wxyz_from_matrix(turns), scale=scale)
