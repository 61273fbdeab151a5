"""What the inpainter is shown of a picture, and what is kept of its work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..layers.layer import blend
from ..raster.spread import spread
from .types import FAR_OFF, Inpainter, Picture


@dataclass(frozen=True)
class _Shown(Picture):
    """Inpainters change only the colour, so the picture as it was drawn comes back with theirs."""

    drawn: Picture = field(kw_only=True)


def inpainted(
    inpainter: Inpainter, draw: Callable[[int], Picture], count: int, wanted: Sequence[int]
) -> Iterator[Picture]:
    def show(index: int) -> Picture:
        drawn = draw(index)
        return _Shown(**vars(unshaded(_opaque(drawn))), drawn=drawn)

    for shown in inpainter.finish(show, count, wanted):
        assert isinstance(shown, _Shown)
        drawn, colour = shown.drawn, shown.colour if shown.shade is None else shown.colour * shown.shade
        # Its mending is made for a rig's quickly built set, and would only blur what has been trained in full.
        yield replace(drawn, colour=colour if drawn.trained is None else blend(colour, drawn.colour, drawn.trained))


def unshaded(picture: Picture) -> Picture:
    """The object's shadows are taken off for the inpainter, so that they fall on what it invents and do not smear."""
    if picture.shade is None:
        return picture
    shade = np.maximum(picture.shade, picture.colour)  # nothing comes out brighter than white
    return replace(picture, colour=picture.colour / shade, shade=shade)


def _opaque(picture: Picture) -> Picture:
    """What is clear becomes one more hole, with the colour and depth from around it."""
    if (alpha := picture.alpha) is None:
        return picture
    is_there = (picture.depth < FAR_OFF).astype(np.float32)
    filled = spread(np.dstack([picture.colour, picture.depth * is_there]), is_there)
    return replace(
        picture,
        colour=np.where(alpha[..., None] > 0, picture.colour, filled[..., :3]),
        depth=filled[..., 3].copy() if is_there.any() else np.ones_like(alpha),
        seen=(1 - (1 - picture.seen) / np.maximum(alpha, np.float32(1e-3))).clip(0, 1) * (alpha > 0),
        alpha=None,
    )
