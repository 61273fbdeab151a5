"""Differentiable outlines of superquadrics. docs/renderers.md gives the conventions."""

import numpy as np
import torch
from torch import Tensor

from .contours import MOST_POINTS, trace
from .kernels import kernels_for

TINY = 1e-30  # keeps a logarithm or a length off zero


def render_silhouette(
    camera_from_primitive: Tensor,
    half_size: Tensor,
    roundness: Tensor,
    opacities: Tensor,
    lens: Tensor,
    size: tuple[int, int],
    softness: float = 1.0,
) -> Tensor:
    """(..., height, width) alpha of n primitives together: 1 - product(1 - opacity * coverage).

    `camera_from_primitive` is rigid, (..., n, 4, 4); its leading dimensions are views, which cost less together than
    one by one. `half_size` is (n, 3) and positive, `roundness` (n, 2) from 0.02 to 1, `opacities` (n,) from 0 to 1,
    and `lens` (4,) or (..., 4) fx, fy, cx, cy in pixels of `size`, which is width and height. Gradients reach all five.

    Coverage is one half on the true outline, 0 from `softness` pixels outside it and 1 from as far inside. A primitive
    may reach behind the camera; one that holds the camera is not drawn.
    """
    *views, count = camera_from_primitive.shape[:-2]
    shape = (int(np.prod(views)), count)
    # Outlines are a few hundred points, and short edges need double precision, so they are made on the CPU.
    poses, lenses, sizes, roundnesses = (
        values.cpu().double().expand(*views, count, values.shape[-1]).flatten(0, -2)
        for values in (camera_from_primitive.flatten(-2), lens[..., None, :], half_size, roundness)
    )
    if softness <= 0 or (sizes <= 0).any() or ((roundnesses <= 0) | (roundnesses >= 2)).any():
        raise ValueError("Softness and half sizes must be positive, and the shapes convex.")
    lines, starts = _outlines(poses.view(-1, 4, 4)[:, :3], lenses, sizes, roundnesses)
    kernels = kernels_for(opacities.device)
    polygons = (lines / (2 * softness)).float(), starts, opacities.float().expand(shape)
    clear = kernels.silhouettes.blend(*(values.to(kernels.workplace(opacities.device)) for values in polygons), size)
    return 1 - clear.view(*views, *size[::-1]).to(opacities.device)


def _outlines(poses: Tensor, lenses: Tensor, half_size: Tensor, roundness: Tensor) -> tuple[Tensor, Tensor]:
    """(lines, 3) whose products with (x, y, 1) are pixels inside an outline, and where each primitive's start.

    The points on an outline slide over the surface as it moves, but only along the outline or the line of sight. So
    for gradients they can be taken as fixed to the surface.
    """
    points, counts = _trace(*(values.detach().numpy() for values in (poses, lenses, half_size, roundness)))
    starts = np.append(0, counts.cumsum())
    successors = np.arange(1, len(points) + 1)
    successors[starts[1:][counts > 0] - 1] = starts[:-1][counts > 0]
    owner, following = torch.from_numpy(np.repeat(np.arange(len(counts)), counts)), torch.from_numpy(successors)

    fx_fy, cx_cy = lenses[:, :, None].split(2, 1)
    pixel_from_primitive = torch.cat([fx_fy * poses[:, :2] + cx_cy * poses[:, 2:], poses[:, 2:]], 1)
    turn, shift = pixel_from_primitive.index_select(0, owner).split(3, 2)
    unit = torch.from_numpy(points)
    surface = unit / gauge(unit, roundness.index_select(0, owner))[:, None] * half_size.index_select(0, owner)
    corners = (turn * surface[:, None]).sum(2) + shift[..., 0]
    edges = _in_pixels(torch.linalg.cross(corners.index_select(0, following), corners))
    # A line across each corner keeps the soft edge of a sharp one from running out into a spike.
    bevels = _in_pixels(edges + edges.index_select(0, following))
    return torch.stack([edges, bevels], 1).flatten(0, 1), torch.from_numpy(2 * starts)


def gauge(points: Tensor, roundness: Tensor) -> Tensor:
    """`geometry.superquadric.gauge`, with gradients."""
    x, y, z = points.abs().clamp(min=TINY).log().unbind(-1)
    along_z, around_z = (roundness / 2).unbind(-1)
    section = torch.logaddexp(x / around_z, y / around_z) * around_z
    return (torch.logaddexp(section / along_z, z / along_z) * along_z).exp()


def _trace(
    poses: np.ndarray, lenses: np.ndarray, half_size: np.ndarray, roundness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    eyes = -np.einsum("nij,ni->nj", poses[..., :3], poses[..., 3]) / half_size
    points, counts = np.empty((len(eyes), MOST_POINTS, 3)), np.empty(len(eyes), np.int64)
    trace(eyes, np.column_stack([half_size, lenses[:, :2].max(1)]), np.array(roundness, order="C"), points, counts)
    return points[np.arange(MOST_POINTS) < counts[:, None]], counts


def _in_pixels(lines: Tensor) -> Tensor:
    return lines / torch.linalg.vector_norm(lines[:, :2], dim=1, keepdim=True).clamp(min=TINY)
