"""The finished pictures of a shot of a capture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..layers.layer import blend, ramp
from ..layers.view import View
from ..progress import Progress, Update
from ..raster.spread import spread
from ..take.capture import Capture
from ..take.shot import Shot
from ..views.inserts import UNCLIPPED
from ..views.studio import RENDERING, SECONDS_PER_PICTURE, SECONDS_PER_PREVIEW, Options, open_chosen_inpainter
from ..views.types import Picture
from ..workspace import code_digests, stage_name
from .layer import SplatLayer

COVERED = (0.3, 0.8)  # alphas of the splats between which a pixel comes to count as seen
HAS_DEPTH = 0.5  # alpha from which a pixel of a transparent picture is at the splats' depth


class CaptureStudio:
    """What `views.studio.Studio` is for a rig. Nothing is built first, and the inpainter is not tuned."""

    def __init__(
        self, capture: Capture, shot: Shot, options: Options, listener: Callable[[Update], None], pictures: int
    ) -> None:
        self.layer, self.centre = SplatLayer(capture.set, shot.edits), capture.centre
        self.is_transparent = capture.set.is_cut_out or any(box.crops for box in shot.edits.boxes)
        self.inpainter = None if self.is_transparent else open_chosen_inpainter(options)
        self.key = stage_name("studio", code_digests("capture"), self.inpainter and self.inpainter.key)
        seconds = SECONDS_PER_PICTURE if self.inpainter else SECONDS_PER_PREVIEW
        self.progress = Progress({RENDERING: seconds * pictures}, listener)

    def pictures(
        self, shot: Shot, wanted: Sequence[int], subject: bool = True, movers: bool = True
    ) -> Iterator[Picture]:
        """A capture has no subject and no movers to leave out."""
        if self.inpainter is None:
            yield from (self.draw(shot, index) for index in wanted)
            return
        finished = self.inpainter.finish(lambda index: self.draw(shot, index), len(shot), wanted)
        for index, picture in zip(wanted, finished, strict=True):
            # Its mending is made for a rig's quickly built set, and would only blur what has been trained in full.
            yield replace(picture, colour=blend(picture.colour, self.draw(shot, index).colour, picture.seen))

    def draw(self, shot: Shot, index: int) -> Picture:
        """One picture, before inpainting."""
        width, height = shot.sizes[index].tolist()
        view = View(shot.camera_from_world[index], shot.lens[index], (width, height))
        layer = self.layer.draw(view) if shot.clipping is None else self.layer.draw(view, shot.clipping[index].tolist())
        rest = np.zeros(view.shape, bool), view.camera_from_world, view.lens
        if self.is_transparent:
            depth = np.where(layer.alpha >= HAS_DEPTH, layer.depth, np.float32(UNCLIPPED[1]))
            return Picture(layer.colour, depth, layer.alpha, layer.seen, *rest, alpha=layer.alpha)
        seen = ramp(layer.alpha, *COVERED)
        filled = spread(np.dstack([layer.colour, layer.depth]), seen)
        depth = filled[..., 3] if seen.any() else np.full_like(seen, np.linalg.norm(self.centre - view.eye))
        return Picture(filled[..., :3].copy(), np.maximum(depth, UNCLIPPED[0]), np.zeros_like(seen), seen, *rest)
