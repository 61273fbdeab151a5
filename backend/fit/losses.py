"""D-Prism's losses (arXiv 2604.17082), and two that keep the measured points. Lengths are in radii of the object."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from ..models.articulation import Articulation
from ..models.solids import Solids
from ..raster.silhouettes import gauge
from ..raster.splats import Rendering
from .evidence import Marks

STRUCTURE_SHARE = 0.2  # of the image loss; the rest is the absolute difference
WINDOW = 4  # pixels across the windows in which structure is compared
STEADY_CONTRAST = 0.03**2  # the variance under which a window counts as plain
THIN_COVER = 0.3  # alpha under which a pixel's colour is no longer scaled up to full strength
UNEXPLAINED = 0.1  # the distance that a point is charged for, if its primitives fade
OVERLAP_EDGE = 0.07  # half sizes inside a primitive from which a point counts in full; touching costs nothing
SPECK = 1e-5  # volume at which the inverse volume stops growing


def image(rendering: Rendering, colours: Tensor, inner: Tensor) -> Tensor:
    """Colours alone: dividing by alpha leaves the outline to the loss that is exact about it."""
    weights = (inner * rendering.alpha.detach())[..., None]
    difference = (rendering.colour / rendering.alpha.clamp(min=THIN_COVER)[..., None] - colours) * weights
    # Green stands for brightness. This is one minus the contrast and structure terms of SSIM.
    pair = torch.stack([difference[..., 1], colours[..., 1]])
    pair = torch.cat([pair, pair.sum(0, keepdim=True)])
    means, squares = avg_pool2d(torch.stack([pair, pair.square()]), WINDOW, ceil_mode=True)
    apart, filmed, drawn = squares - means.square()
    structure = WINDOW**2 * (apart / (filmed + drawn + STEADY_CONTRAST)).sum()
    return ((1 - STRUCTURE_SHARE) * difference.abs().sum() / 3 + STRUCTURE_SHARE * structure) / inner.sum().clamp(min=1)


def outline(alpha: Tensor, subject: Tensor, known: Tensor) -> Tensor:
    """The share of the object's area that is wrong."""
    return ((alpha - subject).square() * known).sum() / subject.sum().clamp(min=1)


def surface(solids: Solids, marks: Marks) -> Tensor:
    """Each mark's distance from the surface: from its nearest primitive or, as far as that has faded, the next."""
    bounds, nearest = marks.box_distances(solids).topk(min(3, len(solids)), 0, largest=False)
    chosen = solids[nearest.flatten()]
    distance = chosen.distance(marks.points.repeat(len(nearest), 1)).view_as(nearest).maximum(bounds - 1e-4)
    distance, order = distance.sort(dim=0, stable=True)
    cost = _robust(distance.new_tensor(UNEXPLAINED), marks.noise)
    layers = zip(_robust(distance, marks.noise), chosen.opacity.view_as(nearest).gather(0, order), strict=True)
    for own, opacity in reversed(list(layers)):
        cost = torch.lerp(cost, own, opacity)
    return cost.mean()


def free_space(solids: Solids, marks: Marks) -> Tensor:
    """How deeply primitives stand in the way of the marks' sight lines."""
    primitive, _, depth = marks.obstructions(solids)
    return (_robust(depth, marks.noise) * solids.opacity.index_select(0, primitive)).sum() / len(marks)


def occupancy(solids: Solids, poses: Tensor, unit_points: Tensor) -> Tensor:
    """(n, n, m) how far points of each primitive, given as (m, 3) in half sizes, are inside each other one when
    they stand at (n, 4, 4) poses. Points outside their own primitive count for nothing."""
    points = (unit_points * solids.half_size[:, None]) @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
    local = (points.flatten(0, 1) - poses[:, None, :3, 3]) @ (poses[:, :3, :3] / solids.half_size[:, None])
    inside = ((1 - gauge(local, solids.roundness[:, None])) / OVERLAP_EDGE).clamp(0, 1)
    inside = inside.unflatten(1, (len(solids), -1)).transpose(0, 1)
    return inside * inside.diagonal().T.detach()[:, None]


def overlap(solids: Solids, poses: Tensor, unit_points: Tensor, across_parts: float) -> Tensor:
    """The volume that primitives share, counted `across_parts` times between different parts."""
    shared = occupancy(solids, poses, unit_points).mean(2) * (1 - torch.eye(len(solids), device=poses.device))
    shared = shared * torch.where(solids.part[:, None] == solids.part, 1, across_parts)
    return (8 * solids.half_size.prod(1).detach() * solids.opacity) @ shared @ solids.opacity


def parsimony(solids: Solids) -> Tensor:
    return solids.opacity.sqrt().mean()


def inverse_volume(solids: Solids) -> Tensor:
    """Keeps a primitive from dwindling to a speck instead of fading."""
    return (SPECK / (solids.volume() + SPECK)).mean()


def motion(articulation: Articulation, times: Tensor, interval: float) -> tuple[Tensor, Tensor, Tensor]:
    """At the (n,) times: how much the increments change over the `interval` after, how far they shift their parts,
    and how far the inverse network is from undoing them."""
    middles = articulation.middles
    rotations, shifts = articulation.network(middles, torch.stack([times, times + interval])[..., None])
    rough = rotations.diff(dim=0).square().sum((-1, -2)).mean() + shifts.diff(dim=0).square().sum(-1).mean()
    back_rotations, back_shifts = articulation.inverse(middles + shifts[0].detach(), times[:, None])
    apart = (back_rotations - rotations[0].mT).square().sum((-1, -2)) + (back_shifts + shifts[0]).square().sum(-1)
    return rough, shifts[0].square().sum(-1).mean(), apart.mean()


def _robust(distance: Tensor, noise: float) -> Tensor:
    """About the distance itself near `noise`, but smooth at zero and ever flatter for outliers."""
    return noise * (distance / noise).square().log1p()
