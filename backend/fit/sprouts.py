"""Clones for what the model lacks altogether, such as a handle. Lengths are in radii of the object.

The paper's clone starts on its original and has thousands of steps to wander off. These start where the evidence is
unexplained. Training then fits them, and pruning removes the ones that were wrong.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor

from ..geometry.camera import project, unproject
from ..geometry.rigid import frame_about, invert, transform
from ..models.solids import Solids, array
from ..raster.silhouettes import render_silhouette
from ..solve.estimate import boxes, joined
from ..take.types import Primitives
from .evidence import Marks
from .targets import Targets

BARE_RAYS, DEPTHS, REACH = 200, 60, 1.3  # points are tried along that many rays, this far either side of the middle
SOFTNESS = 2.0  # pixels round the model within which the object counts as covered
FEWEST_VIEWS = 3  # in which a place must be bare
ASTRAY = 0.03  # distance of a mark from the surface
LINK = 0.07  # between points of one cluster
FEWEST_POINTS = 8
MOST_SPROUTS = 2  # from each kind of evidence
THINNEST = 0.01  # half size to start from


@torch.no_grad()
def with_sprouts(solids: Primitives, marks: Marks, targets: Targets, camera_from_rest: Tensor) -> Primitives:
    """`camera_from_rest` is (views, parts, 4, 4)."""
    tensors, sprouts = Solids.of(solids, camera_from_rest.device), []
    for clouds in (_bare_places(tensors, targets, camera_from_rest), _stray_marks(tensors, marks)):
        clusters = [(part, cluster) for part, cloud in clouds for cluster in _clusters(cloud)]
        for part, cluster in sorted(clusters, key=lambda each: -len(each[1]))[:MOST_SPROUTS]:
            own = np.flatnonzero(solids.part == part)
            directions = np.linalg.eigh(np.cov(cluster.T))[1]
            frames = solids.rotation[own[solids.half_size[own].prod(1).argmax()]], frame_about(*directions.T[:2])
            options = []
            for rotation in frames:
                low, high = np.quantile(cluster @ rotation, [0.03, 0.97], axis=0)
                options.append(
                    boxes(part, rotation @ (low + high) / 2, rotation, np.maximum((high - low) / 2, THINNEST))
                )
            sprouts.append(min(options, key=lambda each: each.half_size.prod()))
    return joined(solids, *sprouts)


def _stray_marks(solids: Solids, marks: Marks) -> Iterator[tuple[int, np.ndarray]]:
    astray = marks[marks.box_distances(solids).amin(0) > ASTRAY]
    for part in astray.part.unique().tolist():
        yield part, array(astray.points[astray.part == part])


def _bare_places(solids: Solids, targets: Targets, camera_from_rest: Tensor) -> Iterator[tuple[int, np.ndarray]]:
    """Per part, the places that no view shows empty, and that most often show object where the model has none."""
    shape = solids.half_size, solids.roundness, solids.opacity
    alpha = render_silhouette(solids.poses(camera_from_rest), *shape, targets.lenses, targets.size, SOFTNESS)
    bare, empty = array((targets.subject > 0.5) & (alpha < 0.05)), array((targets.subject == 0) & (targets.known > 0))
    views, rows, columns = np.nonzero(bare)
    if len(views) < BARE_RAYS:
        return
    rng, poses, lenses = np.random.default_rng(0), array(camera_from_rest), array(targets.lenses)
    drawn = rng.choice(len(views), BARE_RAYS, replace=False)
    views, rays = views[drawn], unproject(lenses[views[drawn]], np.column_stack([columns, rows])[drawn] + 0.5)
    found = {}
    for part in solids.part.unique().tolist():
        depths = (
            poses[views, part, 2, 3, None] + np.linspace(-REACH, REACH, DEPTHS) + rng.random((BARE_RAYS, 1)) / DEPTHS
        )
        places = transform(invert(poses[views, part])[:, None], rays[:, None] * depths[..., None]).reshape(-1, 3)
        votes, vetoes = np.zeros((2, len(places)), int)
        for view, lens in enumerate(lenses):
            x, y = (
                project(lens, transform(poses[view, part], places)).clip(0, np.subtract(targets.size, 1)).astype(int).T
            )
            votes += bare[view, y, x]
            vetoes += empty[view, y, x]
        found[part] = places.reshape(BARE_RAYS, DEPTHS, 3), np.where(vetoes > 1, 0, votes).reshape(BARE_RAYS, DEPTHS)
    # Each ray keeps its one best place, in whichever part; between equals, the nearest to the object's middle.
    places, votes = (np.hstack(each) for each in zip(*found.values(), strict=True))
    best = np.arange(BARE_RAYS), (votes - np.linalg.norm(places, axis=2) / (2 * REACH)).argmax(1)
    for number, part in enumerate(found):
        yield part, places[best][(best[1] // DEPTHS == number) & (votes[best] >= FEWEST_VIEWS)]


def _clusters(cloud: np.ndarray) -> list[np.ndarray]:
    if len(cloud) < FEWEST_POINTS:
        return []
    tree = KDTree(cloud)
    labels = connected_components(tree.sparse_distance_matrix(tree, LINK), directed=False)[1]
    return [cloud[labels == label] for label in np.flatnonzero(np.bincount(labels) >= FEWEST_POINTS)]
