"""One picture from the layers of one or several takes, by their depths alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from ..views.types import FAR_OFF, MOTION_COLUMNS, Picture
from .layer import FAINT, Layer, Window, blend, weighted, whole
from .shadows import Lamp, shading
from .view import View

TIE = 1 + 1e-6  # ratio of depths within which the later of two layers is in front


@dataclass(frozen=True)
class Figure:
    """A layer that leaves some of the picture clear."""

    layer: Layer
    leeway: float = 1.0  # times the depth of its own take's earlier layers, up to which it is still drawn over them
    is_set: bool = False
    is_trained: bool = False  # see `Picture.trained`


@dataclass(frozen=True)
class Drawing:
    """What one take gives to a picture, in its own world."""

    view: View
    ground: Picture | None  # its set, where that fills the picture
    figures: tuple[Figure, ...]
    lamps: tuple[Lamp, ...]  # by which other takes cast shadows on its set
    corners: Callable[[], np.ndarray] | None = None  # of its subject's triangles, which cast them
    later: View | None = None  # the camera one frame later, where motion is wanted


def compose(drawings: Sequence[Drawing]) -> Picture:
    """The first is the host. The picture's camera is that of the first ground, whose guessed room fills the holes."""
    drawings = [_shadowed(each, drawings) for each in drawings]
    host, owned = drawings[0], [(each, figure) for each in drawings for figure in each.figures]
    orders, alphas = _ranked(owned, drawings)
    picture = _ground(drawings)
    if host.later is not None and picture.motion is None:
        picture = replace(picture, motion=np.zeros((*host.view.shape, MOTION_COLUMNS), np.float32))
    if picture.trained is None and any(figure.is_trained for _, figure in owned):
        picture = replace(picture, trained=np.zeros_like(picture.seen))
    figures = [figure for _, figure in owned]
    _mix(picture, figures, _shares(figures, orders, alphas))

    nearest = np.full_like(picture.depth, np.inf)
    for (drawing, figure), order, alpha in zip(owned, orders, alphas, strict=True):
        layer, window = figure.layer, figure.layer.window
        is_front = (alpha >= 0.5) & (order < TIE * nearest[window])
        np.copyto(nearest[window], order, where=is_front)
        np.copyto(picture.depth[window], layer.depth, where=is_front)
        if not figure.is_set:
            picture.moving[window] |= alpha > 0
        if picture.motion is not None:
            is_front |= (alpha > 0) & (picture.depth[window] == FAR_OFF)
            motion = _motion(drawing, host, window, layer.depth, layer.flow)
            np.copyto(picture.motion[window], motion, where=is_front[..., None])
    if picture.alpha is not None:
        picture.colour[:] = weighted(picture.colour, 1 / np.maximum(picture.alpha, np.float32(FAINT)))
    picture.colour.clip(0, 1, out=picture.colour)
    return picture


def _between(goal: View, start: View) -> np.ndarray:
    """(4, 4) from one take's world to another's, given the same camera in each."""
    return np.linalg.inv(goal.camera_from_world) @ start.camera_from_world


def _shadowed(drawing: Drawing, drawings: Sequence[Drawing]) -> Drawing:
    """With the other takes' shadows on its set. Where one falls on another it adds nothing."""
    view, ground = drawing.view, drawing.ground
    casters = [
        cv2.transform(corners, _between(view, other.view)[:3])
        for other in drawings
        if other is not drawing and other.corners and len(corners := other.corners())
    ]
    if not casters:
        return drawing

    def shade_on(window: Window, depth: np.ndarray) -> np.ndarray:
        points = view.cropped(window).points(depth)
        return np.min([shading(drawing.lamps, corners, points) for corners in casters], axis=0)

    for figure in drawing.figures:
        if figure.is_set:
            figure.layer.colour[:] *= shade_on(figure.layer.window, figure.layer.depth)
    if ground is None:
        return drawing
    before = np.float32(1) if ground.shade is None else ground.shade
    shade = np.minimum(shade_on(whole(view.size), ground.depth), before)
    return replace(drawing, ground=replace(ground, colour=ground.colour * (shade / before), shade=shade))


def _ground(drawings: Sequence[Drawing]) -> Picture:
    """The sets that fill the picture, as one; or a clear picture, which invents nothing."""
    host, merged = drawings[0], None
    for drawing in drawings:
        if (ground := drawing.ground) is None:
            continue
        if host.later is not None:
            ground = replace(ground, motion=_motion(drawing, host, whole(host.view.size), ground.depth, None))
        merged = ground if merged is None else _merged(merged, ground)
    if merged is not None:
        return merged
    view, nothing = host.view, np.zeros(host.view.shape, np.float32)
    maps = cv2.merge([nothing] * 3), nothing + FAR_OFF, nothing.copy(), nothing + 1, nothing > 0
    return Picture(*maps, view.camera_from_world, view.lens, alpha=nothing)


def _merged(first: Picture, second: Picture) -> Picture:
    """A guess at a room hides nothing, and the second one's never shows."""
    share = second.seen * np.where(second.depth < first.depth, np.float32(1), 1 - first.seen)

    def mixed(under: np.ndarray | None, over: np.ndarray | None, missing: float) -> np.ndarray | None:
        if (given := over if under is None else under) is None:
            return None
        under, over = (np.full_like(given, missing) if each is None else each for each in (under, over))
        return blend(under, over, share)

    wins = share >= 0.5
    if first.motion is not None and second.motion is not None:
        np.copyto(first.motion, second.motion, where=wins[..., None])
    return replace(
        first,
        colour=blend(first.colour, second.colour, share),
        depth=np.where(wins, second.depth, first.depth),
        matte=blend(first.matte, second.matte, share),
        seen=first.seen + second.seen * (1 - first.seen),
        shade=mixed(first.shade, second.shade, 1),
        trained=mixed(first.trained, second.trained, 0),
    )


def _overlap(first: Window, second: Window) -> tuple[Window, Window]:
    """What two windows share, counted from the corner of each. It may be empty."""

    def within(own: slice, other: slice) -> slice:
        start = max(own.start, other.start)
        return slice(start - own.start, max(min(own.stop, other.stop), start) - own.start)

    rows, columns = (within(*pair) for pair in zip(first, second, strict=True))
    other_rows, other_columns = (within(*pair) for pair in zip(second, first, strict=True))
    return (rows, columns), (other_rows, other_columns)


def _ranked(
    owned: Sequence[tuple[Drawing, Figure]], drawings: Sequence[Drawing]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each figure, the depth by which it is put in order, and its alpha where no ground hides it."""
    orders, alphas = list[np.ndarray](), list[np.ndarray]()
    for owner, figure in owned:
        layer = figure.layer
        order, shows = layer.depth.copy(), np.ones(layer.depth.shape, bool)
        for drawing in drawings:
            if ground := drawing.ground:
                limit = ground.depth[layer.window] * (figure.leeway if drawing is owner else 1)
                shows &= (layer.depth < limit) | (ground.seen[layer.window] < 0.5)
        for (drawing, earlier), its_order, its_alpha in zip(owned, orders, alphas, strict=False):
            if drawing is owner:
                here, there = _overlap(layer.window, earlier.layer.window)
                wins = (layer.depth[here] / figure.leeway < earlier.layer.depth[there]) & (its_alpha[there] > 0)
                np.minimum(order[here], its_order[there], out=order[here], where=wins)
                shows[here] |= wins & (its_alpha[there] >= 0.5)
        orders.append(order)
        alphas.append(layer.alpha * shows)
    return orders, alphas


def _shares(figures: Sequence[Figure], orders: list[np.ndarray], alphas: list[np.ndarray]) -> list[np.ndarray]:
    """How much of each pixel is each figure's: its alpha, times what those in front of it let through."""
    shares = [alpha.copy() for alpha in alphas]
    for first, second in combinations(range(len(figures)), 2):
        here, there = _overlap(figures[first].layer.window, figures[second].layer.window)
        is_covered = orders[second][there] < TIE * orders[first][here]
        shares[first][here] *= 1 - alphas[second][there] * is_covered
        shares[second][there] *= 1 - alphas[first][here] * ~is_covered
    return shares


def _mix(picture: Picture, figures: Sequence[Figure], shares: list[np.ndarray]) -> None:
    """Changes the picture's maps. Every change is worked out against the ground before any is made."""
    changes = []
    for figure, share in zip(figures, shares, strict=True):
        layer = figure.layer
        for under, over in (
            (picture.colour, layer.colour),
            (picture.seen, layer.seen),
            (picture.matte, 0 if layer.matte is None else layer.matte),
            (picture.shade, 1),
            (picture.alpha, 1),
            (picture.trained, int(figure.is_trained)),
        ):
            if under is not None:
                changes.append((under[layer.window], weighted(over - under[layer.window], share)))
    for part, change in changes:
        part += change


def _motion(drawing: Drawing, host: Drawing, window: Window, depth: np.ndarray, flow: np.ndarray | None) -> np.ndarray:
    """`Picture.motion` of a layer. A guest's also has the way in which it is carried through the host's world."""
    assert drawing.later is not None and host.later is not None
    points = drawing.view.cropped(window).points(depth)
    now, then = drawing.view.land(points), drawing.later.land(points if flow is None else points + flow)
    placed, placed_later = _between(host.view, drawing.view), _between(host.later, drawing.later)
    travel = np.zeros_like(points) if drawing is host else cv2.transform(points, (placed_later - placed)[:3])
    if flow is not None:
        travel += cv2.transform(flow, placed_later[:3, :3])
    is_ahead = (then.depth > 0) & (now.depth > 0)
    return cv2.merge([travel, (then.x - now.x) * is_ahead, (then.y - now.y) * is_ahead])
