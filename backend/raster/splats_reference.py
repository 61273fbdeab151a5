"""Splats in plain PyTorch, on any device: what the kernels are tested and timed against."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .projection import DEPTH, FAINTEST, REACH_X, RED, SLOPED, X, Y, footprint

TILE = 8  # pixels; in benchmarks/splat_step.py, 4 is no faster and 16 is slower
BATCH = 4096  # pairs of a tile and a splat that are blended at once, so that the temporaries stay in cache


def project(part: Tensor, cameras: Tensor, *tables: Tensor) -> Tensor:
    """(n, COLUMNS) from (parts, CAMERA_COLUMNS) cameras, and means, rotations, scales, opacities and harmonics."""
    camera = cameras[0] if len(cameras) == 1 else cameras.T.index_select(1, part)
    mean, rotation, scale, (opacity,), harmonics = (table.T.contiguous().unbind() for table in tables)
    columns = footprint(mean, rotation, scale, opacity, harmonics, camera.unbind())
    return torch.stack([*columns[:SLOPED], *(reach.detach() for reach in columns[SLOPED:])], 1)


def composite(footprints: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Colour, depth times alpha, alpha, and which splats reach into the picture."""
    columns, rows = (-(-extent // TILE) for extent in size)
    splats, starts, in_view = sort_into_tiles(footprints, size, TILE)
    # Tiles with about as many splats go together, padded with a clear splat.
    counts, tiles = starts.diff().sort(descending=True)
    listed = pad(footprints[:, :SLOPED].index_select(0, splats), (0, 0, 0, 1))
    lengths, batches, done = counts.tolist(), [], 0
    while done < len(tiles):
        longest = max(lengths[done], 1)
        batch = slice(done, done + max(BATCH // longest, 1))
        rank = torch.arange(longest, device=tiles.device)
        batches.append(
            (tiles[batch], torch.where(rank < counts[batch, None], starts[tiles[batch], None] + rank, len(splats)))
        )
        done = batch.stop
    gathered = listed.index_select(0, torch.cat([slots.flatten() for _, slots in batches]))
    blended = []
    for (members, slots), lists in zip(batches, gathered.split([slots.numel() for _, slots in batches]), strict=True):
        blended.append(_blend(lists.unflatten(0, slots.shape), members % columns * TILE, members // columns * TILE))
    picture = torch.cat(blended).index_select(0, tiles.argsort()).view(rows, columns, TILE, TILE, 5).transpose(1, 2)
    picture = picture.reshape(rows * TILE, columns * TILE, 5)[: size[1], : size[0]]
    return picture[..., :3], picture[..., 3], picture[..., 4], in_view


@torch.no_grad()
def sort_into_tiles(footprints: Tensor, size: tuple[int, int], tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """Every tile's splats from front to back in one list, where each tile starts in it, and which splats it holds."""
    columns, rows = (-(-extent // tile) for extent in size)
    centre, reach = footprints[:, X : Y + 1] - 0.5, footprints[:, REACH_X:]
    first, last = (centre - reach).ceil().clamp(min=0), (centre + reach).floor().minimum(centre.new_tensor(size) - 1)
    in_view = ((first <= last) & (reach > 0)).all(1)

    order = in_view.nonzero()[:, 0]
    order = order[footprints[order, DEPTH].argsort(stable=True)]
    first = first[order].int() // tile
    spans = last[order].int() // tile - first + 1
    counts = spans.prod(1)
    owner = torch.repeat_interleave(counts)
    rank = (torch.arange(len(owner), device=owner.device) - (counts.cumsum(0) - counts)[owner]).int()
    width = spans[owner, 0]
    tiles, by_tile = ((first[:, 1] * columns + first[:, 0])[owner] + rank // width * columns + rank % width).sort(
        stable=True
    )
    starts = torch.searchsorted(tiles, torch.arange(columns * rows + 1, dtype=tiles.dtype, device=tiles.device))
    return order[owner[by_tile]], starts, in_view


def _blend(lists: Tensor, left: Tensor, top: Tensor) -> Tensor:
    """(tiles, pixels, 5) from (tiles, splats, SLOPED)"""
    shapes, values = lists.split(RED, 2)
    x, y, across, shear, down, opacity = shapes.permute(2, 0, 1).contiguous()[:, :, None, None]
    centres = torch.arange(TILE, device=lists.device) + 0.5
    dx, dy = (left[:, None] + centres)[:, None, :, None] - x, (top[:, None] + centres)[:, :, None, None] - y
    # Far from a splat, the exponential would be a denormal number, which is slow.
    falloff = (-(across * dx + shear * dy).square().clamp(max=30)).exp()
    alpha = (falloff * (opacity * (-(down * dy).square().clamp(max=30)).exp())).flatten(1, 2)
    alpha = torch.threshold(alpha, FAINTEST, 0)
    clear = 1 - alpha
    return (alpha / clear * clear.cumprod(2)) @ pad(values, (0, 1), value=1)
