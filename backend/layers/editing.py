"""A user's edits, applied to Gaussians, to triangles and to whole maps of points."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn.functional import grid_sample

from ..geometry.rigid import transform, unit
from ..models.solids import array, tensor
from ..raster.draw import Model
from ..raster.splats import Splats
from ..take.edits import Edits, Lattice

MOST_TRIANGLES = 60_000  # that a mesh is divided into for bending: a few pixels each, and quick to draw
LEAST_STEP = 1e-4  # of the splats' extent; a slope over less would be lost in single precision
MISS = 1e-3  # of half of a lattice's shortest side, within which a point counts as unbent
STARTS = 12  # along each side of a lattice: points, the nearest of which a search may start from
NEWTON_STEPS, LEAST_VOLUME = 16, 1e-3  # and the share of its volume under which space counts as folded


@dataclass(frozen=True)
class _QuickLattice(Lattice):
    def shifts_at(self, points: np.ndarray) -> np.ndarray:
        places = np.ascontiguousarray(transform(self.cube_from_world.astype(points.dtype), points), np.float32)
        grid = torch.from_numpy(np.ascontiguousarray(self.shifts.T, np.float32))
        found = grid_sample(grid[None], torch.from_numpy(places)[None, None, None], "bilinear", "border", True)
        return found[0, :, 0, 0].numpy().T


def quickened(edits: Edits) -> Edits:
    """The same edits, with lattices that are fast enough for every pixel of a picture."""
    return replace(edits, lattices=tuple(_QuickLattice(each.cube_from_world, each.shifts) for each in edits.lattices))


def unbent_map(edits: Edits, points: np.ndarray) -> np.ndarray:
    goals = points.reshape(-1, 3)
    for lattice in reversed(quickened(edits).lattices):
        goals = _homed(lattice, Edits(lattices=(lattice,)).unbent(goals), goals)
    return goals.reshape(points.shape)


def _homed(lattice: Lattice, points: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Newton's method, for the points that still miss their goals: plain iteration fails in a strong bend."""
    near_enough = MISS / np.linalg.norm(lattice.cube_from_world[:3, :3], 2)
    misses, trust = goals - points - lattice.shifts_at(points), np.ones(len(points), points.dtype)
    # Far off, single precision cannot come that near.
    limits = near_enough**2 + 1e-11 * _squares(goals)
    rows, probes = np.flatnonzero(_squares(misses) > limits), (10 * near_enough * np.eye(3)).astype(points.dtype)

    def keep_better(tried: np.ndarray) -> np.ndarray:
        left = goals[rows] - tried - lattice.shifts_at(tried)
        is_better = _squares(left) < _squares(misses[rows])
        points[rows[is_better]], misses[rows[is_better]] = tried[is_better], left[is_better]
        return is_better

    if len(rows):
        starts = transform(np.linalg.inv(lattice.cube_from_world), cube_grid((STARTS,) * 3).reshape(-1, 3))
        keep_better(starts[KDTree(starts + lattice.shifts_at(starts)).query(goals[rows], eps=1)[1]])
    for _ in range(NEWTON_STEPS):
        if not len(rows):
            break
        at, miss = points[rows], misses[rows]
        shift = goals[rows] - at - miss
        x, y, z = ((probe + lattice.shifts_at(at + probe) - shift) / probes[0, 0] for probe in probes)
        minors = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], 1)
        volumes = np.maximum(np.einsum("ni,ni->n", x, minors[:, 0]), LEAST_VOLUME)
        is_better = keep_better(at + (trust[rows] / volumes)[:, None] * np.einsum("nij,nj->ni", minors, miss))
        trust[rows] = np.where(is_better, np.minimum(2 * trust[rows], 1), trust[rows] / 4)
        rows = rows[(_squares(misses[rows]) > limits[rows]) & (trust[rows] > LEAST_VOLUME)]
    return points


def cube_grid(shape: tuple[int, ...]) -> np.ndarray:
    """(*shape, 3) from -1 to 1."""
    return np.stack(np.meshgrid(*(np.linspace(-1, 1, count) for count in shape), indexing="ij"), -1)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", vectors, vectors)


def bent_map(edits: Edits, points: np.ndarray) -> np.ndarray:
    return quickened(edits).bent(points.reshape(-1, 3)).reshape(points.shape)


def kept_map(edits: Edits, points: np.ndarray) -> np.ndarray:
    return edits.kept(points.reshape(-1, 3)).reshape(points.shape[:-1])


def edited_splats(splats: Splats, edits: Edits, poses: np.ndarray | None = None, sided: bool = False) -> Splats:
    """Bent, and with no opacity where they are cut. They stay in the frame that (n, 4, 4) `poses` take to the world.

    Their axes go through the bend's Jacobian, so neighbours still overlap. The renderer needs no right angles
    between them, but the third axis of `sided` splats is kept square to the surface, since it tells front from back.
    """
    if not edits.reshapes or not len(splats.means):
        return splats
    device, means = splats.means.device, array(splats.means).astype(float)
    places = means if poses is None else transform(poses, means)
    bent = bent_map(edits, places)
    splats = replace(splats, opacities=splats.opacities * tensor(edits.kept(bent), device))
    if not edits.lattices:
        return splats
    axes = array(splats.rotations) if poses is None else poses[:, :3, :3] @ array(splats.rotations)
    # The slope is taken across each splat's own width, since a wide one may span several cells of the lattice.
    least = LEAST_STEP * np.linalg.norm(places.std(0)) + 1e-9
    steps = np.maximum(array(splats.scales), least)[..., None]
    ahead, behind = (bent_map(edits, places[:, None] + way * steps * axes.swapaxes(1, 2)) for way in (1, -1))
    rows = (ahead - behind) / (2 * steps)
    if sided:
        rows[:, 2] = unit(np.cross(rows[:, 0], rows[:, 1]) + 1e-12) * np.linalg.norm(rows[:, 2], axis=1, keepdims=True)
    axes = rows.swapaxes(1, 2)
    if poses is not None:
        back = np.linalg.inv(poses)
        bent, axes = transform(back, bent), back[:, :3, :3] @ axes
    return replace(splats, means=tensor(bent, device), rotations=tensor(np.ascontiguousarray(axes), device))


def edited_triangles(corners: np.ndarray, edits: Edits) -> tuple[np.ndarray, np.ndarray]:
    """Bent and cut exactly, and for each the triangle that it came from.

    `corners` is (triangles, 3, columns): a place in the world, and then whatever else varies across a triangle.
    """
    source = np.arange(len(corners))
    if not edits.reshapes:
        return corners, source
    if edits.lattices:
        while 0 < 4 * len(corners) <= MOST_TRIANGLES:
            six = np.concatenate([corners, (corners + np.roll(corners, -1, 1)) / 2], 1)
            corners = six[:, [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]].reshape(-1, *corners.shape[1:])
            source = source.repeat(4)
        corners = np.dstack([bent_map(edits, corners[..., :3]), corners[..., 3:]]).astype(corners.dtype)
    for box in edits.boxes:
        for side in (*box.cube_from_world[:3], *-box.cube_from_world[:3]):
            corners, source = _split(corners, source, corners[..., :3] @ side[:3] + side[3] - 1)
    kept = edits.kept(corners[..., :3].mean(1))
    return corners[kept], source[kept]


def edited_model(model: Model, poses: np.ndarray, edits: Edits) -> tuple[Model, np.ndarray]:
    """As one part in the world, and for each triangle the one that it came from."""
    corners, source = edited_triangles(np.dstack([model.posed(poses)[model.triangles], model.uv]), edits)
    return loose_model(corners[..., :3], corners[..., 3:]), source


def loose_model(corners: np.ndarray, uv: np.ndarray) -> Model:
    """Of (triangles, 3, 3) corners that share no vertices, as one part."""
    vertices, nothing = corners.reshape(-1, 3), np.zeros(len(corners), int)
    return Model(vertices, vertices, nothing.repeat(3), np.arange(len(vertices)).reshape(-1, 3), uv, nothing, nothing)


def _split(corners: np.ndarray, source: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A triangle that crosses a plane, above which its corners have these `heights`, becomes three that do not."""
    above = heights > 0
    crosses = above.any(1) & ~above.all(1)
    if not crosses.any():
        return corners, source
    rows, above = np.flatnonzero(crosses)[:, None], above[crosses]
    lone = (above == (above.sum(1, keepdims=True) == 1)).argmax(1)
    order = (lone[:, None] + np.arange(3)) % 3
    turned, heights = corners[rows, order], heights[rows, order][..., None]
    cuts = turned[:, :1] + (turned[:, 1:] - turned[:, :1]) * (heights[:, :1] / (heights[:, :1] - heights[:, 1:]))
    pieces = np.concatenate([turned, cuts], 1)[:, [0, 3, 4, 3, 1, 2, 3, 2, 4]].reshape(-1, *corners.shape[1:])
    return (
        np.concatenate([corners[~crosses], pieces.astype(corners.dtype)]),
        np.concatenate([source[~crosses], source[crosses].repeat(3)]),
    )
