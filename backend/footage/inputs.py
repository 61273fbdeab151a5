"""Everything that a user hands in, opened and checked against each other."""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import KinerigError
from ..limits import MOST_FRAMES
from ..take.hints import Hints, Model
from ..take.types import Cameras
from .box import Box, check_box
from .decode import WHOLE_CLIP, Source, count_frames, names_images, open_source, stored_size
from .given_cameras import read_cameras
from .given_maps import list_maps
from .lens import Distortion
from .places import check_places, stored_hints
from .weights import check_depth_model

SENSOR_WIDTH = 36  # millimetres along the picture's longer side


@dataclass(frozen=True)
class Request:
    footage: Path
    box: Box | None = None
    cameras: Path | None = None
    masks: Path | None = None
    depth: Path | None = None
    depth_model: Path | None = None
    hints: Hints = field(default_factory=Hints)
    model: Model = "gaussians"
    is_correction: bool = False  # so the take named the footage, and may have come from someone else


@dataclass(frozen=True)
class Inputs:
    """The cameras and the lists cover the frames in use, in order. A list is empty for what was not given."""

    request: Request
    source: Source
    used: slice  # of the source's frames
    cameras: Cameras | None  # in pixels of `source.size`
    distortions: list[Distortion | None]
    mask_files: list[Path]
    depth_files: list[Path]
    hints: Hints  # with clicks in the stored frames' pixels and numbering

    @property
    def expected_count(self) -> int:
        return len(range(self.source.expected_count)[self.used])

    @property
    def focal(self) -> float | None:
        """In pixels of the stored frames: the user's, or else the file's."""
        millimetres = self.hints.focal or self.source.focal
        return millimetres and millimetres / SENSOR_WIDTH * max(stored_size(self.source.size))

    def lenses(self, frame_count: int) -> list[Distortion | None]:
        return self.distortions or [None] * frame_count

    def seen_through(self, lens: Distortion, frame_count: int) -> "Inputs":
        """For footage that came without cameras, once its lens is known."""
        lenses: list[Distortion | None] = [lens] * frame_count
        hints = stored_hints(self.request.hints, self.source.size, stored_size(self.source.size), lenses)
        return replace(self, distortions=lenses, hints=hints)

    def check_decoded(self, frame_count: int) -> None:
        """A few videos decode to fewer frames than they hold, which only now shows."""
        if frame_count != self.expected_count:
            check_places(self.request.hints, self.source.size, (self.used.start or 0) + frame_count)
            _check_counts(self.source, frame_count, self.distortions, self.mask_files, self.depth_files)


def open_inputs(request: Request) -> Inputs:
    camera_file = request.cameras or (request.footage if names_images(request.footage) else None)
    _check_agreement(replace(request, cameras=camera_file))
    source, hints = open_source(request.footage), request.hints
    used = slice(hints.frames[0], hints.frames[1] + 1) if hints.frames else WHOLE_CLIP
    if (count := len(range(source.expected_count)[used])) > MOST_FRAMES:
        raise KinerigError(f"{count:,} frames are more than the limit of {MOST_FRAMES:,}: choose a range of them.")
    if request.box:
        check_box(request.box, source.size)
    check_places(hints, source.size, source.expected_count)
    if request.depth_model:
        check_depth_model(request.depth_model)
    cameras, distortions = (
        read_cameras(camera_file, source.size, source.names, camera_file == source.path) if camera_file else (None, [])
    )
    masks, depths = (list_maps(folder, source.names) if folder else [] for folder in (request.masks, request.depth))
    if {len(distortions), len(masks), len(depths)} - {0, source.expected_count}:
        _check_counts(source, count_frames(source), distortions, masks, depths)

    cameras = cameras and replace(cameras, world_from_camera=cameras.world_from_camera[used], lens=cameras.lens[used])
    stored = stored_hints(hints, source.size, stored_size(source.size), distortions[used])
    return Inputs(request, source, used, cameras, distortions[used], masks[used], depths[used], stored)


def _check_agreement(request: Request) -> None:
    hints = request.hints
    if request.box and request.masks:
        raise KinerigError("A box and masks both say where the object is: give only one of them.")
    if (hints.keep or hints.drop) and request.masks:
        raise KinerigError("Clicks do not change given masks: leave out the clicks, or the masks.")
    if hints.focal and request.cameras:
        raise KinerigError("The given cameras already fix the focal length: leave out one or the other.")
    if hints.length and (request.cameras or request.depth):
        given = "cameras" if request.cameras else "depth maps"
        raise KinerigError(f"The given {given} already fix the object's size: leave out the length.")


def _check_counts(source: Source, frame_count: int, *given: Sized) -> None:
    for things, items in zip(("cameras", "masks", "depth maps"), given, strict=True):
        if len(items) not in (0, frame_count):
            raise KinerigError(f"{source.path} has {frame_count} frames, but the number of {things} is {len(items)}.")
