"""What the take of a soft subject is, as plain data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry.quads import triangles_of
from ..geometry.rigid import transform
from .capture import StandIn
from .field import SoftField
from .hints import Assessment, Recipe
from .types import Cameras, Clip, Gaussians, Sources


@dataclass(frozen=True)
class Span:
    """A run of frames in which one set of canonical Gaussians is the subject.

    The deformation field is stored as the poses of its nodes, which take the place of a rig's parts.
    """

    first: int
    poses: np.ndarray  # (frames, nodes, 4, 4) world from canonical: affine, since a node may stretch
    gaussians: Gaussians  # one-sided; `part` is the node
    is_seen: np.ndarray  # (n,) bool: false for a guessed back
    skin: StandIn  # round the canonical Gaussians
    skin_node: np.ndarray  # (v,) that each of its vertices rides on
    onward: np.ndarray | None = None  # (nodes, 4, 4) the poses one frame after the last; None if they stay

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.poses))

    @property
    def triangles(self) -> np.ndarray:
        return triangles_of(self.skin.quads)

    def vertices(self, frame: int) -> np.ndarray:
        """(v, 3) of the skin, in the world."""
        return transform(self.poses[frame - self.first, self.skin_node], self.skin.vertices)

    def next_poses(self, frame: int) -> np.ndarray:
        """(nodes, 4, 4) one frame later, even where another span has taken over or the clip has ended."""
        if frame + 1 in self.frames:
            return self.poses[frame + 1 - self.first]
        return self.poses[-1] if self.onward is None else self.onward

    def velocities(self, frame: int) -> np.ndarray:
        """(n, 3) how far each Gaussian goes in the world, from this frame to the next."""
        change = self.next_poses(frame) - self.poses[frame - self.first]
        return transform(change[self.gaussians.part], self.gaussians.centre)


@dataclass(frozen=True)
class SoftTake:
    """The fields that `Take` has too mean the same."""

    clip: Clip
    cameras: Cameras
    spans: tuple[Span, ...]  # in order, and every frame is in just one
    centre: np.ndarray  # (3,) of the subject in the first frame
    frames: Path
    preview: Path
    assessment: Assessment
    sources: Sources
    recipe: Recipe | None = None
    field: SoftField | None = None  # drawn in place of the Gaussians, which then only say where it is

    def span_at(self, frame: int) -> Span:
        return next(span for span in self.spans if frame in span.frames)
