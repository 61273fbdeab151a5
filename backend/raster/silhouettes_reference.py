"""Blending convex polygons in plain PyTorch, on any device."""

import torch
from torch import Tensor

LEAST_CLEAR = 1e-6  # share of light that the kernels let through a solid polygon, since their gradients divide by it


def blend(lines: Tensor, starts: Tensor, opacities: Tensor, size: tuple[int, int]) -> Tensor:
    """(views, height, width) the share of light that passes polygons with (views, n) opacities.

    A polygon's (lines, 3) run from its entry in `starts` to the next; one without any is not drawn. A line's product
    with (x, y, 1) is at least 1/2 where it covers a pixel, and at most -1/2 where it does not.
    """
    x, y = (torch.arange(extent, dtype=lines.dtype, device=lines.device) + 0.5 for extent in size)
    polygons = iter(lines.split(starts.diff().tolist()))
    pictures = []
    for view in opacities:
        # The empty sums let a picture of nothing have gradients, like any other.
        clear = (1 + lines[:0].sum() + view[:0].sum()).expand(size[::-1])
        for opacity, polygon in zip(view, polygons, strict=False):
            if len(polygon):
                a, b, c = polygon.T
                with torch.no_grad():
                    nearest = (a * x[:, None] + (b * y[:, None] + c)[:, None]).argmin(2)
                inside = (a[nearest] * x + b[nearest] * y[:, None] + c[nearest]).clamp(-0.5, 0.5)
                clear = clear * (1 - opacity * (0.5 + inside * (1.5 - 2 * inside * inside)))
        pictures.append(clear)
    return torch.stack(pictures)
