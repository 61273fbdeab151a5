"""What the footage says of the shape, as points and rays. Lengths are in radii of the object.

Each primitive is compared with the evidence alone, and a set of them is judged by combining those rows. So trying a
change costs only the rows of the primitives that it adds.
"""

from dataclasses import dataclass, fields

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..geometry.camera import unproject
from ..models.gaussians import Binding
from ..models.solids import SHARPEST, Solids, array, tensor
from ..raster.silhouettes import gauge
from .targets import Targets

MEASURED_NOISE, GUESSED_NOISE = 0.007, 0.03
RAYS = 9000
OUTLINE_WEIGHT = 2.0  # against the marks: a wrong outline is seen at once, and training can seldom mend it
OUTLINE_REACH = 0.012  # from the outline, at which a pixel on the wrong side counts in full
NEAR_OUTLINE = 0.05  # rays are drawn mostly from within this distance, where changes show
SHORT_OF_POINT = 0.02  # a sight line ends this far before its point, which may be that far out
FAR = 1e3  # stands for no primitive at all


@dataclass(frozen=True)
class Marks:
    """`samples.Landmarks` as tensors."""

    points: Tensor
    eyes: Tensor
    part: Tensor
    measured: bool  # or else taken from a surface that was guessed

    @classmethod
    def on(cls, solids: Solids, binding: Binding) -> "Marks":
        """The bound points that no other primitive of their part covers, as guesses."""
        points, rotations, _ = binding.frames(solids)
        normals, part = rotations[..., 2], solids.part[binding.primitive]
        above = cls(points + GUESSED_NOISE * normals, points, part, False)
        pairs = (above.box_distances(solids) < 0).nonzero().T
        exposed = torch.ones_like(part, dtype=torch.bool)
        exposed[pairs[1, solids[pairs[0]].distance(above.points[pairs[1]]) < 0]] = False
        return cls(points, points + normals, part, False)[exposed]

    @property
    def noise(self) -> float:
        """How far from the surface a sound point may lie."""
        return MEASURED_NOISE if self.measured else GUESSED_NOISE

    def __len__(self) -> int:
        return len(self.part)

    def __getitem__(self, rows: Tensor) -> "Marks":
        return Marks(self.points[rows], self.eyes[rows], self.part[rows], self.measured)

    @torch.no_grad()
    def box_distances(self, solids: Solids) -> Tensor:
        """(solids, marks) from each bounding box in the mark's own part: the least that the true distance can be."""
        local = _local(solids, self.points.T).abs_().sub_(solids.half_size[..., None]).amax(1)
        return local.masked_fill_(solids.part[:, None] != self.part, FAR)

    def obstructions(self, solids: Solids) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs of a primitive and a mark whose sight line it may cross, and how deeply it does."""
        back = self.eyes - self.points
        back = back / back.norm(dim=1, keepdim=True)
        starts, own = self.points + SHORT_OF_POINT * back, solids.part[:, None] == self.part
        primitive, mark, along = _crossings(solids, starts.T, back.T, own)
        deepest = starts[mark] + along[:, None] * back[mark]
        return primitive, mark, (-solids[primitive].distance(deepest)).clamp(min=0)


@dataclass(frozen=True)
class Rows:
    covers: Tensor  # (solids, rays) bool
    distance: Tensor  # (solids, marks) signed
    obstruction: Tensor  # (solids, marks)

    def __getitem__(self, rows: list[int]) -> "Rows":
        return Rows(*(getattr(self, each.name)[rows] for each in fields(self)))


class Evidence:
    """The marks, and rays through a sample of the known pixels."""

    def __init__(self, marks: Marks, targets: Targets, camera_from_rest: Tensor) -> None:
        """`camera_from_rest` is (views, parts, 4, 4)."""
        self.marks, rng, samples = marks, np.random.default_rng(0), []
        depths = array(camera_from_rest[:, 0, :3, 3].norm(dim=1))
        for view, (lens, depth) in enumerate(zip(array(targets.lenses), depths, strict=True)):
            inside, known = (array(each[view] > 0.5) for each in (targets.subject, targets.known))
            within, beyond = (cv2.distanceTransform(each.view(np.uint8), cv2.DIST_L2, 3) for each in (inside, ~inside))
            off = (np.maximum(within, beyond).clip(max=FAR) - 1) * depth / lens[0]
            worth = known * np.minimum(off / OUTLINE_REACH, 1).clip(min=0) + 1e-9
            chance = (worth / (1 + off.clip(min=0) / NEAR_OUTLINE) * np.where(inside, 2, 1)).astype(float).ravel()
            count = RAYS // len(targets)
            drawn = np.searchsorted(
                chance.cumsum(), (np.arange(count) + rng.random(count)) / count * 0.99999 * chance.sum()
            )
            pixels = np.stack(np.divmod(drawn, inside.shape[1])[::-1], 1) + 0.5
            shares = worth.ravel()[drawn] * chance.sum() / chance[drawn] / RAYS / max(inside.sum(), 1)
            samples.append((unproject(lens, pixels), inside.ravel()[drawn], shares))
        rays, filled, weights = (tensor(np.array(each), marks.points.device) for each in zip(*samples, strict=True))
        self.filled, self.weights = filled.flatten(), weights.flatten()
        rest_from_camera = camera_from_rest.detach().inverse()[:, :, :3]
        self.origins, self.directions = (
            torch.einsum("vpij,vrj->pivr", rest_from_camera, each).flatten(2)
            for each in (pad(0 * rays, (0, 1), value=1), pad(rays, (0, 1)))
        )

    @torch.no_grad()
    def rows(self, solids: Solids) -> Rows:
        covers = torch.zeros(len(solids), len(self.filled), dtype=torch.bool, device=self.filled.device)
        primitive, ray, _ = _crossings(solids, self.origins[solids.part], self.directions[solids.part], ~covers)
        covers[primitive, ray] = True
        distance = self.marks.box_distances(solids)
        primitive, mark = ((distance < 3 * self.marks.noise) & _is_round(solids)[:, None]).nonzero().T
        distance[primitive, mark] = solids[primitive].distance(self.marks.points[mark])
        obstruction = torch.zeros_like(distance)
        primitive, mark, depth = self.marks.obstructions(solids)
        obstruction[primitive, mark] = depth
        return Rows(covers, distance, obstruction)

    def misfit(self, *groups: Rows) -> float:
        """Roughly the shares of the outline and of the surface that all these primitives together get wrong."""
        covers, distance, obstruction = (
            torch.cat([getattr(rows, each.name) for rows in groups]) for each in fields(Rows)
        )
        outline = self.weights @ (covers.view(torch.uint8).amax(0) != self.filled).float()
        squares = torch.stack([distance.amin(0) / 2, obstruction.amax(0)]).square() / self.marks.noise**2
        return float(OUTLINE_WEIGHT * outline + (squares / (1 + squares)).sum() / max(len(self.marks), 1))


def _local(solids: Solids, points: Tensor) -> Tensor:
    """(n, 3, m) from (3, m) or (n, 3, m): with the coordinates apart, sums and extremes over them are vectorised."""
    return solids.rotation.mT @ (points - solids.centre[..., None])


def _is_round(solids: Solids) -> Tensor:
    return solids.roundness.amax(1) > 3 * SHARPEST


@torch.no_grad()
def _crossings(solids: Solids, origins: Tensor, directions: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The `allowed` (n, m) pairs of a primitive and a ray that meets it, and where on the ray is deepest inside."""
    starts = _local(solids, origins).div_(solids.half_size[..., None])
    ways = (solids.rotation / solids.half_size[:, None]).mT @ directions
    middles, spans = -starts / ways, ways.abs().reciprocal_()
    enter, leave = (middles - spans).amax(1).clamp_(min=0), (middles + spans).amin(1)
    primitive, ray = (allowed & (enter < leave)).nonzero().T
    enter, leave = enter[primitive, ray], leave[primitive, ray]
    along, meets = (enter + leave) / 2, torch.ones_like(ray, dtype=torch.bool)

    # The middle of the chord is the deepest point of a box. A cylinder's is nearest its axis, a ball's its centre.
    pairs = _is_round(solids)[primitive].nonzero()[:, 0]
    start, way = (each[primitive[pairs], :, ray[pairs]].T.contiguous() for each in (starts, ways))
    nearest = -(start * way).cumsum(0)[1:] / (way * way).cumsum(0)[1:].clamp(min=1e-12)
    tries = torch.cat([along[None, pairs], nearest.clamp(enter[pairs], leave[pairs])])
    points = (start[:, None] + tries * way[:, None]).permute(1, 2, 0)
    least, best = gauge(points, solids.roundness[primitive[pairs]]).min(0)
    along[pairs], meets[pairs] = tries.gather(0, best[None])[0], least < 1
    return primitive[meets], ray[meets], along[meets]
