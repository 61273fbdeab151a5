"""The set as a take stores it, and building it from the footage."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..errors import KinerigError
from ..footage.glimpse import grow, opened, resize_mask, size_within
from ..models.gaussians import stored
from ..raster.splats import Splats
from ..take.field import FieldSet
from ..take.types import Gaussians
from .charts import Sighted
from .filmed import Filmed
from .lamps import find_lamps
from .passers import Passers
from .passing import find_passers
from .pooling import Patches, evened, owned, patches_of
from .rig import seen_texels
from .room import Room, guess_room, sure_planes
from .set_field import train_scenery_field
from .shadows import Lamp, shading
from .surveys import Survey, survey_set, votes
from .training import Target, as_splats, draw_splats, train_set

NEAR = 0.05  # of the object's radius
MOVING_SIDE, STILL_SIDE = 640, 960  # pixels of the pictures that the splats are trained on
ROOM_POINTS = 150_000
BARE = 0.5  # alpha under which a pixel of a key frame still lacks a splat
NEAR_A_PLANE = 0.35  # the logarithm of a ratio of depths
HAND_MARGIN = 3  # pixels of its mask, for blur
USELESS = 0.02  # opacity


@dataclass(frozen=True)
class Scenery:
    splats: Gaussians  # in the world, lit as if the object were not there
    room: Room
    solid: Room | None  # the stretches of its planes that hide what lies behind them, even where unseen
    lamps: tuple[Lamp, ...]
    measured: bool  # whether its depth is known well enough for it to hide the rig
    passers: Passers
    seen_texels: np.ndarray  # a small uint8 copy of the rig's texture, 255 where some frame saw it; or empty
    field: FieldSet | None = None  # drawn in place of the splats, if the take asks for it


def build_scenery(filmed: Filmed, report: Callable[[float], None]) -> Scenery:
    found = survey_set(filmed, lambda done: report(0.2 * done))
    passers, passing_near = find_passers(filmed, found, lambda done: report(0.2 + 0.1 * done))
    surveys = [
        each.without(resize_mask(grow(passing, HAND_MARGIN), each.view.size))
        for each, passing in zip(found.each, passing_near, strict=True)
    ]
    if not any(each.trusted.any() for each in surveys):
        raise KinerigError("The object fills the picture in every frame, so there is no set to render.")
    lamps = find_lamps(filmed, surveys)
    report(0.3)
    size = size_within(filmed.frames, MOVING_SIDE if found.has_parallax else STILL_SIDE)
    targets = [_target(filmed, each, lamps, size) for each in surveys]
    colours = [cv2.resize(each.colour, surveys[0].view.size, interpolation=cv2.INTER_AREA) for each in targets]
    colours = evened(surveys, colours)
    patches = Patches.joined(
        [patches_of(each.view, each.depth, *rest) for each, *rest in zip(surveys, colours, owned(surveys), strict=True)]
    )
    few = slice(None, None, len(patches.centre) // ROOM_POINTS + 1)
    sighted = Sighted(patches.centre[few], patches.colour[few], patches.eye[few])
    room = guess_room(found.planes, sighted, filmed.centre, filmed.up)
    solid = sure_planes(found.planes, sighted, filmed.up, only_unseen=True)
    near = NEAR * filmed.radius
    patches = _with_gaps_filled(patches, surveys, colours, room, near)
    report(0.4)
    is_field = filmed.take.recipe is not None and filmed.take.recipe.model == "field"
    share = 0.15 if is_field else 0.6
    splats = train_set(as_splats(patches), targets, found.has_parallax, near, lambda done: report(0.4 + share * done))
    useful = splats.opacities > USELESS
    splats = Splats(*(values[useful] for values in vars(splats).values()))
    field = None
    if is_field:
        given = splats, targets, filmed.centre, found.has_parallax, near
        field = train_scenery_field(*given, lambda done: report(0.55 + 0.45 * done))
    on_base = torch.zeros(len(splats.means), dtype=torch.int8)
    return Scenery(stored(splats, on_base), room, solid, lamps, found.measured, passers, seen_texels(filmed), field)


def _target(filmed: Filmed, survey: Survey, lamps: tuple[Lamp, ...], size: tuple[int, int]) -> Target:
    view, corners = survey.view.resized(size), filmed.corners(survey.frame)
    shade = shading(lamps, corners, view.points(1 / cv2.resize(1 / survey.guessed_around, size)))
    return Target(view, filmed.photo(survey.frame, size) / shade, resize_mask(survey.clear, size).astype(np.float32))


def _with_gaps_filled(
    patches: Patches, surveys: list[Survey], colours: list[np.ndarray], room: Room, near: float
) -> Patches:
    """What the frames showed but could not place goes at the first likely depth that no other frame sees through."""
    groups, drawn = [patches], [as_splats(patches)]
    for survey, colour in zip(surveys, colours, strict=True):
        bare = survey.clear & ~survey.trusted
        for splats in drawn if bare.any() else ():
            bare &= draw_splats(splats, survey.view, near)[2].cpu().numpy() < BARE
        bare = grow(opened(bare, 1), 1) & survey.clear
        if not bare.any():
            continue
        around, (_, in_room) = survey.guessed_around, room.draw(survey.view, np.ones_like(bare))
        # A plane of the room that lies about where the surroundings do is the likeliest place, and the tidiest.
        likeliest = np.where(np.abs(np.log(in_room / around)) < NEAR_A_PLANE, in_room, around)
        for depth in (likeliest, in_room):
            free = opened(bare & (votes(survey.view.points(depth), surveys)[1] == 0), 1)
            groups.append(patches_of(survey.view, depth, colour, free))
            bare &= ~free
        drawn[1:] = [as_splats(Patches.joined(groups[1:]))]
    return Patches.joined(groups)
