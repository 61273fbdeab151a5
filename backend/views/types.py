"""What passes between drawing a view, inpainting it and writing it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

FAR_OFF = np.float32(1e9)  # the depth of a clear pixel
MOTION_COLUMNS = 5


@dataclass(frozen=True)
class Picture:
    """Float32 maps of one size, and the camera that they are for."""

    colour: np.ndarray  # (height, width, 3) sRGB from 0 to 1; where nothing was seen, only a rough guess
    depth: np.ndarray  # (height, width) positive everywhere: where nothing was seen, that of the guessed room
    matte: np.ndarray  # (height, width) from 0 to 1, how much of the pixel is the object
    seen: np.ndarray  # (height, width) from 0 to 1, how much of it some frame saw. The rest is invented
    moving: np.ndarray  # (height, width) bool: the object, a hand, or anything else that is not the set
    camera_from_world: np.ndarray  # (4, 4), not always rigid
    lens: np.ndarray  # (4,)
    shade: np.ndarray | None = None  # (height, width, 3) what the object's shadows leave of the colour
    alpha: np.ndarray | None = None  # (height, width) where it is transparent; the colour is not multiplied by it
    trained: np.ndarray | None = None  # (height, width) how much of the pixel is a capture, which needs no mending
    # (height, width, 5) up to the next picture: the scene flow in the host's world, then pixels right and down
    motion: np.ndarray | None = None


@dataclass(frozen=True)
class Example:
    """A frame of the footage, and the layers drawn from its camera without the help of that frame's own pixels."""

    photo: np.ndarray  # (height, width, 3) uint8
    drawn: Picture


class Inpainter(Protocol):
    @property
    def key(self) -> str:
        """Changes whenever the weights or the way of tuning them do."""

    def tune(self, examples: Sequence[Example], folder: Path, report: Callable[[float], None]) -> None:
        """Fine-tune on one clip's frames, given in order of time, and store the outcome in `folder`."""

    def load_tuning(self, folder: Path) -> None: ...

    def finish(self, draw: Callable[[int], Picture], count: int, wanted: Sequence[int]) -> Iterator[Picture]:
        """The `wanted` ones of a shot's `count` pictures, ascending, with only their colour changed.

        A picture comes out the same whichever others are wanted, so a shot can be resumed or shared out.
        """
