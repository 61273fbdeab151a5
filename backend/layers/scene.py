"""The layers of a rig's or a soft subject's take, for any camera, moment, pose and edits."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache, partial

import cv2
import numpy as np

from ..footage.glimpse import grow, resize_mask
from ..take.asset import Mesh
from ..take.edits import UNEDITED, Edits
from ..take.soft import SoftTake
from ..views.types import Picture
from .compositing import Drawing, Figure, compose
from .editing import bent_map, unbent_map
from .filmed import Filmed
from .flow import Step, mover_flow, rig_flow, soft_flow
from .layer import Layer, Subject, whole
from .movers import Movers, make_movers
from .own_frame import Remainder
from .rig import Rig
from .scenery import Scenery
from .set_layer import SetLayer
from .shadows import contact, overhead, shading
from .soft import SoftLayer
from .view import View

CONTACT = 0.03  # relative depth by which the rig may lie behind the set and still be drawn over it
SET_FEATHER, RIG_FEATHER = 0.02, 0.002  # of the picture's long side
SAME_POSE = 1e-4  # in a pose's matrix, with lengths in radii


class Care(Enum):
    QUICK = auto()  # one sample a pixel
    PLAIN = auto()
    FULL = auto()  # with what the moment's own frame adds

    @property
    def samples(self) -> int:
        return 1 if self is Care.QUICK else 2


@dataclass(frozen=True)
class Cast:
    """What a shot shows of a take. Made by `Scene.cast`."""

    edits: Edits
    set: SetLayer | None
    rig: Rig | SoftLayer | None  # None for the clean plate
    movers: bool


@dataclass(frozen=True)
class Moment:
    frame: int
    poses: np.ndarray  # (parts, 4, 4)
    cast: Cast
    step: Step | None = None  # where motion is wanted


class Scene:
    def __init__(self, filmed: Filmed, scenery: Scenery) -> None:
        self.filmed, self.scenery, self.lamps = filmed, scenery, scenery.lamps or (overhead(filmed.up),)
        self.set, self.rig = SetLayer(scenery, filmed.radius), self._subject(UNEDITED, None)
        # A frozen moment is drawn over and over.
        self._movers, self._remainders = lru_cache(2)(self._find_movers), lru_cache(2)(self._find_remainders)

    def cast(self, edits: Edits = UNEDITED, meshes: tuple[Mesh, ...] | None = None) -> Cast:
        """Removing the object gives the clean plate, which has no movers either."""
        scenery = rig = None
        if "set" not in edits.removed:
            scenery = SetLayer(self.scenery, self.filmed.radius, edits) if edits.reshapes else self.set
        if "object" not in edits.removed:
            rig = self._subject(edits, meshes) if edits.reshapes or meshes is not None else self.rig
        return Cast(edits, scenery, rig, rig is not None and "hands" not in edits.removed)

    def draw(self, view: View, moment: Moment, care: Care) -> Picture:
        return compose([self.layers(view, moment, care)])

    def layers(
        self,
        view: View,
        moment: Moment,
        care: Care,
        clipping: tuple[float, float] = (0, np.inf),
        later: View | None = None,
    ) -> Drawing:
        rig, ground, figures = moment.cast.rig, self._ground(view, moment, care, clipping[0]), []
        if ground and ground.alpha is not None:
            layer = Layer(whole(view.size), ground.colour, ground.depth, ground.alpha, ground.seen)
            ground, figures = None, [Figure(layer, is_set=True)]
        for each, leeway in (
            (self._subject_layer(view, moment, care), 1 + CONTACT if self.scenery.measured else np.inf),
            (self._movers_layer(view, moment, care), 1 + CONTACT),
        ):
            if each:
                alpha = each.alpha * ((each.depth > clipping[0]) & (each.depth < clipping[1]))
                figures.append(Figure(replace(each, alpha=alpha), leeway))
        corners = partial(rig.corners, moment.frame, moment.poses) if rig else None
        return Drawing(view, ground, tuple(figures), self.lamps, corners, later)

    def _subject(self, edits: Edits, meshes: tuple[Mesh, ...] | None) -> Rig | SoftLayer:
        if isinstance(take := self.filmed.take, SoftTake):
            return SoftLayer(take, edits)
        return Rig(self.filmed, self.scenery.seen_texels, meshes, edits)

    def _round_by(self, view: View, frame: int) -> float:
        """How far the view is from the frame's own, in distances to the object."""
        eye = self.filmed.eyes[frame]
        return float(np.linalg.norm(view.eye - eye) / np.linalg.norm(eye - self.filmed.centre))

    def _ground(self, view: View, moment: Moment, care: Care, near: float) -> Picture | None:
        filmed, frame, cast, edits = self.filmed, moment.frame, moment.cast, moment.cast.edits
        if cast.set is None:
            return None
        picture = cast.set.draw(view, near, care is not Care.QUICK)
        points = view.points(picture.depth)
        filmed_at = unbent_map(edits, points)
        if cast.rig and (shade := self._shade(moment, cast.rig, points, filmed_at)) is not None:
            picture = replace(picture, colour=picture.colour * shade, shade=shade)
        # A box that takes most of the object away leaves a clean plate.
        is_gone = cast.rig is None or (edits.boxes and edits.kept(edits.bent(filmed.vertices(frame))).mean() < 0.5)
        if is_gone:
            picture.seen[:] *= 1 - contact(filmed, frame, filmed_at)
        if care is Care.FULL:
            shadows = not is_gone and (cast.movers or not self._movers(frame))
            picture.colour[:] += self._remainders(frame)[0].at(filmed_at, self._round_by(view, frame), shadows)
        return picture

    def _subject_layer(self, view: View, moment: Moment, care: Care) -> Layer | None:
        rig, frame, edits = moment.cast.rig, moment.frame, moment.cast.edits
        if not (drawn := rig and rig.draw(view, frame, moment.poses, care.samples)):
            return None
        layer = replace(drawn.layer, matte=np.ones_like(drawn.layer.alpha))
        if care is not Care.FULL and moment.step is None:
            return layer
        points = unbent_map(edits, view.cropped(layer.window).points(layer.depth))
        if step := moment.step:
            if isinstance(take := self.filmed.take, SoftTake):
                flow = soft_flow(points, layer.alpha > 0, take.span_at(frame), frame) * np.float32(step.frames)
            else:
                flow = rig_flow(points, drawn.parts, moment.poses, step.poses)
            layer = replace(layer, flow=_bent_flow(edits, points, flow))
        if care is Care.FULL:
            added = self._remainders(frame)[1].at(self._as_filmed(points, drawn, moment), self._round_by(view, frame))
            layer.colour[:] += added if drawn.is_filmed is None else added * drawn.is_filmed[..., None]
        return layer

    def _movers_layer(self, view: View, moment: Moment, care: Care) -> Layer | None:
        edits, movers = moment.cast.edits, self._movers(moment.frame) if moment.cast.movers else None
        if movers is None or (layer := movers.draw(view, care.samples, edits)) is None:
            return None
        if moment.step is None or moment.step.frames == 0:
            return layer
        points = unbent_map(edits, view.cropped(layer.window).points(layer.depth))
        flow = mover_flow(points, movers.mask, self.filmed, moment.frame) * np.float32(moment.step.frames)
        return replace(layer, flow=_bent_flow(edits, points, flow))

    def _shade(
        self, moment: Moment, rig: Rig | SoftLayer, points: np.ndarray, filmed_at: np.ndarray
    ) -> np.ndarray | None:
        if self.scenery.lamps:
            return shading(self.lamps, rig.corners(moment.frame, moment.poses), points)
        filmed_poses = self.filmed.poses[:, moment.frame]
        scale = np.array([1, 1, 1, self.filmed.radius])
        if rig is self.rig and np.abs((moment.poses - filmed_poses) / scale).max() < SAME_POSE:
            return None
        # The footage holds the filmed pose's shadow already, so only what the new pose adds to it is drawn.
        now = shading(self.lamps, rig.corners(moment.frame, moment.poses), points)
        return np.minimum(now / shading(self.lamps, self.rig.corners(moment.frame, filmed_poses), filmed_at), 1)

    def _as_filmed(self, points: np.ndarray, drawn: Subject, moment: Moment) -> np.ndarray:
        """Moves the points of the subject's layer to where they were in the footage."""
        for part, carry in enumerate(self.filmed.poses[:, moment.frame] @ np.linalg.inv(moment.poses)):
            if not np.allclose(carry, np.eye(4)):
                np.copyto(points, cv2.transform(points, carry[:3]), where=(drawn.parts == part)[..., None])
        return points

    def _expected(self, frame: int, size: tuple[int, int], care: Care) -> Picture:
        moment = Moment(frame, self.filmed.poses[:, frame], self.cast(Edits(removed=("hands",))))
        return self.draw(self.filmed.view(frame, size), moment, care)

    def _find_movers(self, frame: int) -> Movers | None:
        filmed, passers = self.filmed, self.scenery.passers
        if not passers.masks[passers.keys_around(frame)].any():
            return None
        size = passers.size
        expected, given = self._expected(frame, size, Care.QUICK), filmed.given_depth(frame, size)
        mask = passers.matte(filmed, frame, expected)
        photo = np.array(filmed.frames.rgb(frame))
        return make_movers(filmed.view(frame, size), mask, photo, given, expected.depth, expected.matte > 0)

    def _find_remainders(self, frame: int) -> tuple[Remainder, Remainder]:
        filmed, size = self.filmed, self.filmed.frames.size
        view, expected = filmed.view(frame, size), self._expected(frame, size, Care.PLAIN)
        missing, on_rig = filmed.photo(frame, size) - expected.colour, expected.matte > 0
        subject = filmed.subject(frame, size)
        subject = on_rig if subject is None else subject
        movers = self._movers(frame)
        passing = np.zeros_like(on_rig) if movers is None else resize_mask(grow(movers.mask, 1), size)
        return (
            Remainder.of(view, missing, expected.depth, ~grow(subject | on_rig | passing, 2), SET_FEATHER),
            Remainder.of(view, missing, expected.depth, subject & (expected.matte == 1) & ~passing, RIG_FEATHER),
        )


def _bent_flow(edits: Edits, points: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The lattices stay where they are, and things move through them."""
    return bent_map(edits, points + flow) - bent_map(edits, points) if edits.lattices else flow
