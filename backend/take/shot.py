"""What to render of a take, as plain data: a camera, a moment and a pose for each picture."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ..errors import KinerigError
from .asset import Mesh
from .edits import UNEDITED, Edits

Format = Literal["png", "video", "exr"]
Pass = Literal["depth", "matte", "invented", "flow"]
InpainterName = Literal["embedded", "cognvs"]

FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')  # in a file's name, on one system or another
LONGEST_SIDE = 8192  # pixels
MOST_PIXELS = 4096 * 4096  # in a picture; a window of them has to fit in memory
MOST_PICTURES = 100_000  # an hour of video


@dataclass(frozen=True)
class Instant:
    """Where a shot's camera and rig stand at other moments than its own, one for each picture."""

    camera_from_world: np.ndarray
    lens: np.ndarray
    times: np.ndarray
    poses: np.ndarray | None = None


@dataclass(frozen=True)
class Guest:
    """Another take in the same pictures."""

    take: str  # its folder; in a stored shot, it may be relative to the shot's
    shot: "Shot"  # the same cameras as seen from its world, with its own times, poses and edits


@dataclass(frozen=True)
class Shot:
    names: tuple[str, ...]  # of each picture's file, without its ending
    # (n, 4, 4) from the take's world. It is not rigid where the rig has been scaled, and depth comes in its units.
    camera_from_world: np.ndarray
    lens: np.ndarray  # (n, 4) fx, fy, cx, cy in pixels of `sizes`
    sizes: np.ndarray  # (n, 2) width and height
    times: np.ndarray  # (n,) in frames of the take, from 0; a time outside the clip counts as its nearer end
    clipping: np.ndarray | None = None  # (n, 2) nearest and furthest depth drawn
    poses: np.ndarray | None = None  # (n, parts, 4, 4) world from rest; None for the filmed pose at each time
    meshes: tuple[Mesh, ...] | None = None  # the primitives' meshes, as edited; None for the take's own
    fps: float | None = None  # of a video; None for the clip's
    pixel_aspect: float = 1.0  # a pixel's width over its height, as a tag for players: `lens` already allows for it
    edits: Edits = UNEDITED
    guests: tuple[Guest, ...] = ()
    # One frame of the shot later, for flow and blur. None for a camera that stays, and one frame of the take later.
    # A rig with `poses` holds its pose, unless this has poses too.
    later: Instant | None = None
    shutter: float = 0.0  # frames over which motion blurs, centred on each picture's moment

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Delivery:
    """How a shot is finished and written."""

    format: Format = "png"
    passes: tuple[Pass, ...] = ()  # as files beside the colour; an EXR always holds all of them
    inpainter: InpainterName | None = "embedded"  # None for a quick preview
    tune: bool = True
    model: Path | None = None  # the inpainter's weights; None for its own
    subject: bool = True  # False for a clean plate
    movers: bool = True  # False hides hands and other moving things
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.format not in get_args(Format):
            raise KinerigError(f"The format is one of {', '.join(get_args(Format))}, not {self.format!r}.")


@dataclass(frozen=True)
class Rendered:
    files: tuple[Path, ...]  # of the colour: one for each picture, or the video
    pictures: int
    reused: int  # pictures that an earlier run had finished

    @property
    def summary(self) -> str:
        first = self.files[0]
        where = f"{self.pictures} frames to {first.parent}" if len(self.files) > 1 else first
        return f"Wrote {where}" + (f" ({self.reused} kept from an earlier run)" if self.reused else "")


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > LONGEST_SIDE or width * height > MOST_PIXELS:
        raise KinerigError(
            f"A picture of {width}x{height} is outside the limits: "
            f"sides of up to {LONGEST_SIDE} pixels, and {MOST_PIXELS / 1e6:.1f} megapixels."
        )
