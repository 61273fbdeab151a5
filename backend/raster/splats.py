"""Differentiable Gaussian splats. docs/renderers.md gives the conventions."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from .kernels import kernels_for
from .projection import CAMERA_COLUMNS, CONSTANT_HARMONIC, FAINTEST, X, Y

NEAR = 0.01  # world units


@dataclass(frozen=True)
class Splats:
    """Float32 tensors on one device. Gradients reach all of them."""

    means: Tensor  # (n, 3)
    rotations: Tensor  # (n, 3, 3) world from splat: the columns are its axes
    scales: Tensor  # (n, 3) standard deviations along those axes; a flat splat has zero for the third
    opacities: Tensor  # (n,) 0 to 1
    harmonics: Tensor  # (n, 1 or 4 or 9 or 16, 3) about the world's axes, as in splat PLY files; see `plain_harmonics`


@dataclass(frozen=True)
class Rendering:
    colour: Tensor  # (height, width, 3) times alpha, that is, over black
    weighted_depth: Tensor  # (height, width) depth times alpha
    alpha: Tensor  # (height, width)
    in_view: Tensor  # (n,) bool: the splat reaches into the picture, though others may hide it
    screen_gradients: Tensor  # (n, 2) zero until `backward` adds the loss's slope per pixel that a splat's centre moves

    @property
    def depth(self) -> Tensor:
        """(height, width) the blended depth of the splats' centres along the optical axis, 0 where there are none."""
        return self.weighted_depth / self.alpha.clamp(min=FAINTEST)


def plain_harmonics(colours: Tensor) -> Tensor:
    """(n, 1, 3) harmonics that show (n, 3) colours in every direction."""
    return (colours[:, None] - 0.5) / CONSTANT_HARMONIC


def render_splats(
    splats: Splats,
    camera_from_world: Tensor,
    lens: Tensor,
    size: tuple[int, int],
    *,
    part: Tensor | None = None,
    one_sided: bool = False,
    near: float = NEAR,
) -> Rendering:
    """Blend the splats from front to back. The results are on the device that holds the splats.

    `camera_from_world` is a rigid (4, 4) and `lens` is (4,) fx, fy, cx, cy in pixels of `size`, which is width and
    height. Gradients reach both. For a rig, leave the splats in the rest frame, and give (parts, 4, 4) matrices
    with each splat's `part`, (n,) int64: that costs next to nothing, and the harmonics turn with their part.

    A splat is left out if its centre is less than `near` ahead or, with `one_sided`, if its third axis points away.
    """
    home = splats.means.device
    kernels = kernels_for(home)
    device = kernels.workplace(home)
    poses = camera_from_world.reshape(-1, 16)[:, :12].to(device)
    view = torch.cat([lens.to(device), _constants(device, *size, near, not one_sided)])
    cameras = torch.cat([poses, view.expand(len(poses), -1)], 1).float()
    columns = splats.means, splats.rotations, splats.scales, splats.opacities[:, None], splats.harmonics
    tables = tuple(values.flatten(1).to(device) for values in columns)
    _check(part, cameras, tables, near)
    part = torch.zeros(len(splats.means), dtype=torch.int64, device=device) if part is None else part.to(device)
    footprints = kernels.splats.project(part, cameras, *tables)
    screen_gradients = splats.means.new_zeros(len(footprints), 2)

    def keep(gradients: Tensor) -> None:
        screen_gradients.add_(gradients[:, X : Y + 1].to(home))

    if footprints.requires_grad:
        footprints.register_hook(keep)
    colour, depth, alpha, in_view = (result.to(home) for result in kernels.splats.composite(footprints, size))
    return Rendering(colour, depth, alpha, in_view, screen_gradients)


@lru_cache
def _constants(device: torch.device, *values: float) -> Tensor:
    """Kept, because a copy to a GPU waits for all the work before it."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def _check(part: Tensor | None, cameras: Tensor, tables: tuple[Tensor, ...], near: float) -> None:
    """The kernels trust all of this, and would otherwise reach outside the tensors."""
    widths = [table.shape[1] for table in tables]
    if widths[:4] != [3, 9, 3, 1] or widths[4] not in (3, 12, 27, 48) or cameras.shape[1] != CAMERA_COLUMNS:
        raise ValueError("The splats and the lens must have the documented shapes.")
    if not near > 0:
        raise ValueError("The near limit must be positive.")
    if any(len(table) != len(tables[0]) or table.dtype != torch.float32 for table in tables):
        raise ValueError("The splats' tensors must be float32 and equally long.")
    if not len(cameras):
        raise ValueError("There must be a camera matrix.")
    if part is not None and not (
        part.dtype == torch.int64 and part.shape == tables[0].shape[:1] and part.equal(part.clamp(0, len(cameras) - 1))
    ):
        raise ValueError("Each splat's part must be the int64 index of a camera matrix.")
