"""Which Gaussians the footage shows, and the colours that they start from."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..geometry.quads import triangles_of
from ..models.gaussians import CAGE, Binding, cage_vertices
from ..models.solids import Solids, array, tensor
from ..raster.triangles import rasterise
from .targets import Targets

DEPTH_SIDE = 128  # pixels across the depth maps that tell what is hidden
BURIED = 0.01  # radii behind the surface in view at which a Gaussian may still come to show
GRAZING = 0.1  # the least cosine towards the camera


def _cage_triangles() -> np.ndarray:
    grid = np.arange(CAGE.size // 3).reshape(CAGE.shape[:3])
    quads = np.stack([grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, 1:, 1:], grid[:, :-1, 1:]], -1)
    return triangles_of(quads.reshape(-1, 4))


@torch.no_grad()
def seen_colours(
    solids: Solids, binding: Binding, targets: Targets, camera_from_rest: Tensor, views: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Each bound point's mean colour (n, 3) in those of the views that show it, and (n,) whether any does."""
    points, rotations, _ = binding.frames(solids)
    points, normals, part = points.T.contiguous(), rotations[..., 2].T.contiguous(), solids.part[binding.primitive]
    cages, triangles = cage_vertices(solids), _cage_triangles()
    (width, height), total = targets.size, points.new_zeros(len(part), 4)
    shrink = min(1, DEPTH_SIDE / np.sqrt(width * height))
    for view in views:
        poses, lens = camera_from_rest[view, :, :3], targets.lenses[view]
        own = poses[solids.part]
        corners = array(cages @ own[..., :3].mT + own[:, None, :, 3])[:, triangles].reshape(-1, 3, 3)
        depths = rasterise(corners, array(lens) * shrink, (int(width * shrink) + 1, int(height * shrink) + 1)).depth
        eyes = -(poses[..., :3] * poses[..., 3:]).sum(1)
        towards = eyes.T[:, part] - points
        facing = (towards * normals).sum(0) / towards.square().sum(0).sqrt()
        rows = (facing > GRAZING).nonzero()[:, 0]
        own, facing = poses[part[rows]], facing[rows]
        placed = (own[..., :3] @ points.T[rows, :, None])[..., 0] + own[..., 3]
        depth = placed[:, 2]
        pixels = placed[:, :2] / depth[:, None].clamp(min=1e-6) * lens[:2] + lens[2:]
        inside = pixels.clamp(lens.new_zeros(2), lens.new_tensor([width - 0.5, height - 0.5]))
        (x, y), (small_x, small_y) = inside.long().T, (inside * shrink).long().T
        front = tensor(depths, points.device)[small_y, small_x]
        shows = (inside == pixels).all(1) & (
            (front == 0) | ((depth - front) * facing < BURIED + depth / lens[0] / shrink)
        )
        # Pixels on the outline are partly background, and serve only where there is nothing else.
        weight = (
            shows
            * facing
            * (targets.inner[view, y, x] + 0.01 * targets.subject[view, y, x] * targets.known[view, y, x])
        )
        total[rows] += torch.cat([targets.colours[view, y, x] * weight[:, None], weight[:, None]], 1)
    return total[:, :3] / total[:, 3:].clamp(min=1e-12), total[:, 3] > 0


def nearest_seen(points: Tensor, part: Tensor, seen: Tensor) -> Tensor:
    """(n,) for each point, the row among the `seen` ones of the nearest, on its own part if any of that is seen."""
    places = array(torch.cat([points, 100.0 * part[:, None]], 1))
    return tensor(KDTree(places[array(seen)], balanced_tree=False).query(places, eps=1.0)[1], points.device)
