"""Everything that a user hands in, opened and checked against each other."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import KinerigError
from ..take.types import Cameras
from .box import Box, check_box
from .decode import Source, names_images, open_source
from .given_cameras import read_cameras
from .given_maps import list_maps
from .lens import Distortion


@dataclass(frozen=True)
class Request:
    footage: Path
    box: Box | None = None
    cameras: Path | None = None
    masks: Path | None = None
    depth: Path | None = None


@dataclass(frozen=True)
class Inputs:
    """The lists are in the frames' order, and empty for what was not given."""

    source: Source
    box: Box | None
    cameras: Cameras | None  # in pixels of `source.size`
    distortions: list[Distortion | None]
    mask_files: list[Path]
    depth_files: list[Path]

    def lenses(self, frame_count: int) -> list[Distortion | None]:
        return self.distortions or [None] * frame_count

    def check_counts(self, frame_count: int) -> None:
        """Only decoding tells how many frames a video has."""
        for things, given in (
            ("cameras", self.distortions),
            ("masks", self.mask_files),
            ("depth maps", self.depth_files),
        ):
            if given and len(given) != frame_count:
                raise KinerigError(
                    f"{self.source.path} has {frame_count} frames, but the number of {things} is {len(given)}."
                )


def open_inputs(request: Request) -> Inputs:
    if request.box and request.masks:
        raise KinerigError("A box and masks both say where the object is: give only one of them.")
    source = open_source(request.footage)
    if request.box:
        check_box(request.box, source.size)
    camera_file = request.cameras or (request.footage if names_images(request.footage) else None)
    cameras, distortions = read_cameras(camera_file, source.size, source.names) if camera_file else (None, [])
    masks, depths = (list_maps(folder, source.names) if folder else [] for folder in (request.masks, request.depth))
    return Inputs(source, request.box, cameras, distortions, masks, depths)
