"""Cameras for a capture that came without them: from tracks for a video, and by COLMAP for separate photos."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..colmap import pycolmap
from ..errors import KinerigError
from ..footage.decode import WHOLE_CLIP
from ..footage.glimpse import are_alike, corners, follow, glimpse, patches, size_within
from ..footage.images import ImageSequence
from ..footage.inputs import Inputs
from ..footage.lens import Distortion
from ..footage.tracks import find_tracks
from ..footage.types import Frames, Masks
from ..solve.cameras import solve_cameras
from ..solve.distortion import check_lens
from ..take.types import Cameras

GLIMPSE = 240  # pixels across the pictures that tell a video's frames from photos
FOLLOWED = 0.8  # share of its corners that carry on from one frame of a video to the next
LAPSES = 0.05  # share of a video's frames in which they do not, through blur or a jerk
FEATURES = 3000  # in a photo, at most; matching takes their square
FEWEST_PLACED = 3  # photos
STRAIGHT = 1.0  # pixels by which a lens may move the picture's corners and still count as a pinhole


@dataclass(frozen=True)
class Placement:
    cameras: Cameras | None  # None if they must be solved again, on straightened frames
    distortion: Distortion | None
    placed: np.ndarray  # the frames that the cameras are for

    def applied_to(self, inputs: Inputs, frame_count: int) -> Inputs:
        source = inputs.source
        if len(self.placed) < frame_count:
            files = [source.files[inputs.used][frame] for frame in self.placed]
            inputs = replace(inputs, source=ImageSequence(source.path, files), used=WHOLE_CLIP)
        if self.distortion:
            inputs = inputs.seen_through(self.distortion, len(self.placed))
        return replace(inputs, cameras=self.cameras and self.cameras.resized(source.size))


def place_cameras(inputs: Inputs, frames: Frames, _draft: Path, report: Callable[[float], None]) -> Placement:
    if isinstance(inputs.source, ImageSequence) and not inputs.distortions and not _is_continuous(frames):
        return _by_colmap(inputs, frames, report)
    nothing = np.zeros((2, *frames.size[::-1]), bool)
    masks = Masks(np.array([0, frames.count - 1]), nothing, nothing)
    tracks, every = find_tracks(frames, masks, lambda done: report(0.7 * done)), np.arange(frames.count)
    if not inputs.distortions:
        lens = check_lens(frames, tracks, lambda done: report(0.7 + 0.3 * done))
        if lens.distortion or inputs.focal is None:
            return Placement(None if lens.distortion else lens.cameras, lens.distortion, every)
    cameras = solve_cameras(frames, tracks, None, inputs.focal, lambda done: report(0.7 + 0.3 * done))
    return Placement(cameras, None, every)


def _is_continuous(frames: Frames) -> bool:
    def carries_on(before: np.ndarray, after: np.ndarray) -> bool:
        points = corners(before, np.ones(before.shape, bool), 100)
        there, holds = follow(before, after, points)
        alike = are_alike(patches(before, points[holds]), patches(after, there[holds]))
        return bool(alike.sum() > FOLLOWED * len(points))

    greys = (glimpse(frames, frame, size_within(frames, GLIMPSE)) for frame in range(frames.count))
    return bool(np.mean([carries_on(*pair) for pair in pairwise(greys)]) >= 1 - LAPSES)


def _by_colmap(inputs: Inputs, frames: Frames, report: Callable[[float], None]) -> Placement:
    """All the photos share one lens. Where they fall into groups with nothing in common, the largest is kept."""
    names = {frames.path(frame).name: frame for frame in range(frames.count)}
    reader, extraction = pycolmap.ImageReaderOptions(), pycolmap.FeatureExtractionOptions()
    extraction.sift.max_num_features = FEATURES
    if inputs.focal:
        reader.camera_params = f"{inputs.focal},{frames.size[0] / 2},{frames.size[1] / 2},0"
    mapping = pycolmap.IncrementalPipelineOptions(random_seed=0, extract_colors=False, min_model_size=FEWEST_PLACED)
    mapping.ba_refine_focal_length = not inputs.hints.focal
    with TemporaryDirectory(prefix="kinerig-", ignore_cleanup_errors=True) as scratch:
        database = Path(scratch, "features.db")
        pycolmap.extract_features(database, frames.folder, list(names), pycolmap.CameraMode.SINGLE, reader, extraction)
        report(0.3)
        pycolmap.match_exhaustive(database)
        report(0.7)
        models = pycolmap.incremental_mapping(database, frames.folder, scratch, mapping).values()
    model = max(models, key=lambda each: each.num_reg_images(), default=None)
    if model is None or model.num_reg_images() < FEWEST_PLACED:
        raise KinerigError(
            f"The photos in {inputs.source.path} have too little in common to find their cameras: "
            "take them closer together, or give the cameras."
        )
    images = sorted((each for each in model.images.values() if each.has_pose), key=lambda each: names[each.name])
    poses = np.array([np.vstack([each.cam_from_world().inverse().matrix(), (0, 0, 0, 1)]) for each in images])
    focal, x, y, bend = images[0].camera.params.tolist()
    is_bent = abs(bend) * np.hypot(x, y) ** 3 / focal**2 > STRAIGHT
    return Placement(
        Cameras(poses, np.tile([focal, focal, x, y], (len(images), 1)), frames.size),
        Distortion("SIMPLE_RADIAL", (focal, x, y, bend), frames.size) if is_bent else None,
        np.array([names[each.name] for each in images]),
    )
