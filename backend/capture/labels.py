"""Which of a capture's Gaussians are the marked object, or hands."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from ..device import best_device
from ..models.gaussians import restored
from ..models.solids import array, tensor
from ..raster.splats import plain_harmonics, render_splats
from ..take.capture import SplatSet
from ..take.edits import LABELS
from .photos import Photo

HEARD = 0.01  # pixels that a Gaussian must fill in all, to have a label of its own rather than its neighbour's
FAVOUR = (1.0, 2.0, 1.0)  # of each label: removing an object leaves a halo unless it takes the splats on its outline


def with_labels(trained: SplatSet, photos: list[Photo]) -> SplatSet:
    """Each pixel votes for its label, with the weight that it gives to each Gaussian: the gradient of its colour."""
    labelled = [(photo.view, photo.labels) for photo in photos if photo.labels is not None]
    if not labelled:
        return trained
    device, centres = best_device(), trained.gaussians.centre
    greys = torch.full((len(centres), len(LABELS)), 0.5, device=device, requires_grad=True)
    splats = restored(trained.gaussians, device)
    for view, labels in labelled:
        camera, lens = tensor(view.camera_from_world, device), tensor(view.lens, device)
        grey = replace(splats, harmonics=plain_harmonics(greys))
        render_splats(grey, camera, lens, view.size, near=trained.near).colour.backward(
            tensor(np.eye(len(LABELS))[labels], device)
        )
    assert greys.grad is not None
    votes = array(greys.grad) * FAVOUR
    heard = votes.sum(1) >= min(HEARD, votes.sum(1).max())
    nearest = KDTree(centres[heard]).query(centres)[1]
    return replace(trained, labels=votes[heard].argmax(1).astype(np.uint8)[nearest])
