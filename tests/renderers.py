"""What the tests of both differentiable renderers share."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch
from kinerig.backend.raster import kernels, silhouettes, splats
from scipy.spatial.transform import Rotation

SIZE = (53, 38)  # no multiple of any tile
LENS = torch.tensor([60.0, 55.0, 24.0, 21.0])


@contextmanager
def drawing_with(name):
    """Yields the device to draw on. Without a GPU, conftest.py has Triton interpret its kernels."""
    if name == "triton":
        pytest.importorskip("triton")
        chosen = kernels.triton_kernels()
    else:
        chosen = {"numba": kernels.NUMBA, "reference": kernels.REFERENCE}[name]
    with (
        patch.object(splats, "kernels_for", lambda _: chosen),
        patch.object(silhouettes, "kernels_for", lambda _: chosen),
    ):
        yield "cuda" if name == "triton" and torch.cuda.is_available() else "cpu"


def values_and_gradients(name, draw, inputs):
    """The pictures that `draw` makes of the inputs, then the inputs' gradients under a fixed random loss."""
    with drawing_with(name) as device:
        leaves = [tensor.detach().to(device).requires_grad_() for tensor in inputs]
        pictures = [picture.cpu() for picture in draw(*leaves)]
        random = torch.Generator().manual_seed(1)
        sum((picture * torch.randn(picture.shape, generator=random)).sum() for picture in pictures).backward()
    return [picture.detach() for picture in pictures], [leaf.grad.cpu() for leaf in leaves]


def assert_all_close(found, expected, share):
    """To within a share of each tensor's largest entry."""
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=share * other.abs().max().item())


def pose(turn=(0, 0, 0), shift=(0, 0, 0)):
    matrix = torch.eye(4)
    matrix[:3, :3], matrix[:3, 3] = torch.tensor(Rotation.from_rotvec(turn).as_matrix()), torch.tensor(shift)
    return matrix


def pixel_centres(size=SIZE):
    """(height, width, 2)"""
    return torch.stack(torch.meshgrid(*(torch.arange(extent) + 0.5 for extent in size), indexing="xy"), -1)
