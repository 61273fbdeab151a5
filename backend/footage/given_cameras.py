"""Other tools' cameras: NeRF and nerfstudio transforms.json, and COLMAP models."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from ..colmap import pycolmap
from ..errors import KinerigError
from ..limits import LARGEST_TEXT, LONGEST_SIDE, check_bytes
from ..take.checker import LARGEST, SMALLEST
from ..take.files import read_json
from ..take.types import Cameras
from .colmap_binary import check_whole
from .images import ENDINGS, NATURAL, bare_name, in_frame_order
from .lens import Distortion

Size = tuple[int, int]

OPENCV_FROM_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])
SHAPE_TOLERANCE = 0.02  # share by which rounding a scaled picture's sides may change its aspect
ROTATION_TOLERANCE = 0.02  # passes a rotation printed with two or three decimals
NARROWEST = 1e-6  # radians of a view; exporters stand in for an orthographic camera with a very long lens
TIME_TOLERANCE = 1e-4  # of the clip: passes a last time that was summed in single precision
NO_NUMBER = (TypeError, ValueError, OverflowError)  # what `float` raises
PINHOLE_MODELS = ("SIMPLE_PINHOLE", "PINHOLE")
RADIAL_MODELS = ("SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")


@dataclass(frozen=True)
class View:
    name: str
    world_from_camera: np.ndarray
    lens: tuple[float, ...]  # fx, fy, cx, cy in pixels of `size`
    size: Size
    distortion: Distortion | None
    time: float = 0  # from 0 to 1 across the clip; read only for cameras to render


def read_views(path: Path, size: Size) -> list[View]:
    """Cameras to render, whose time may stand still or run backwards. `size` is for those that state none."""
    if _is_colmap(path):
        return _colmap_views(path)
    entries = _listed_entries(path)
    views = _transforms_views(path, entries, size)
    return [replace(view, time=_time(path, entry)) for view, entry in zip(views, entries, strict=True)]


def _time(path: Path, entry: dict[str, Any]) -> float:
    with suppress(*NO_NUMBER):
        if -TIME_TOLERANCE <= (time := float(entry.get("time", 0))) <= 1 + TIME_TOLERANCE:
            return time
    raise KinerigError(
        f"Entry {entry['number']} of {path} has the time {entry['time']!r}, but times run from 0 to 1 across the clip."
    )


def _is_colmap(path: Path) -> bool:
    if not path.exists():
        raise KinerigError(f"{path} does not exist.")
    return path.is_dir() or path.suffix.lower() in (".txt", ".bin")


def read_cameras(
    path: Path, size: Size, frame_names: Sequence[str], is_footage: bool = False
) -> tuple[Cameras, list[Distortion | None]]:
    """In the frames' order, and in pixels of `size`, the footage's as displayed.

    Where the file is the footage as well, an entry whose image is missing has no frame, and is left out.
    """
    views = _colmap_views(path) if _is_colmap(path) else _transforms_views(path, _entries(path), size)
    if is_footage:
        views = [view for view in views if _image(path, view.name)]
    views = [views[index] for index in in_frame_order([view.name for view in views], frame_names)]
    for width, height in (view.size for view in views):
        if abs(width * size[1] / (height * size[0]) - 1) > SHAPE_TOLERANCE:
            raise KinerigError(
                f"The cameras in {path} are for pictures of {width}x{height}, but the footage is {size[0]}x{size[1]}."
            )
    lens = np.array([view.lens * np.tile(np.divide(size, view.size), 2) for view in views])
    cameras = Cameras(np.stack([view.world_from_camera for view in views]), lens, size)
    return cameras, [view.distortion for view in views]


def named_images(path: Path) -> tuple[list[Path], list[str]]:
    """The images of a transforms.json, in the order of its cameras, and the names of those that are missing."""
    images, missing = [], []
    for entry in _entries(path):
        if not entry["file_path"]:
            raise KinerigError(f"Entry {entry['number']} of {path} has no file_path.")
        if found := _image(path, entry["file_path"]):
            images.append(found)
        else:
            missing.append(entry["file_path"])
    if missing and len(images) < 2:
        raise KinerigError(f"{path} names images that do not exist, such as {path.parent / missing[0]}.")
    return images, missing


def _image(transforms: Path, name: str) -> Path | None:
    stated = transforms.parent / name.replace("\\", "/")
    # NeRF's own files leave the ending out.
    return next((file for ending in ("", *ENDINGS) if os.path.isfile(file := Path(f"{stated}{ending}"))), None)


def _entries(path: Path) -> list[dict[str, Any]]:
    """In the order in which they were filmed."""
    entries = _listed_entries(path)
    if all(isinstance(entry.get("time"), int | float) for entry in entries):
        entries.sort(key=lambda entry: entry["time"])
    return entries


def _listed_entries(path: Path) -> list[dict[str, Any]]:
    """Each frame's entry, with the file's shared values filled in."""
    check_bytes(path, LARGEST_TEXT)
    try:
        document = read_json(path)
    except ValueError as error:
        raise KinerigError(f"{path} is not valid JSON: {error}.") from error
    listed = document.get("frames") if isinstance(document, dict) else None
    if not isinstance(listed, list) or not listed or not all(isinstance(entry, dict) for entry in listed):
        raise KinerigError(f'{path} has no list of "frames", so it is not a transforms.json.')
    entries: list[dict[str, Any]] = []
    for number, own in enumerate(listed, 1):
        entry = {key: value for source in (document, own) for key, value in source.items() if value is not None}
        entries.append(entry | {"number": number, "file_path": str(entry.get("file_path", ""))})
    # nerfstudio lists numbered images in whatever order they were solved.
    if len({re.sub(r"\d+", "0", bare_name(entry["file_path"])) for entry in entries}) == 1:
        entries = natsorted(entries, key=lambda entry: entry["file_path"], alg=NATURAL)
    return entries


def _transforms_views(path: Path, entries: list[dict[str, Any]], size: Size) -> list[View]:
    views = []
    for entry in entries:
        try:
            views.append(_transforms_view(entry, size))
        except ValueError as error:
            raise KinerigError(f"Entry {entry['number']} of {path} {error}.") from error
    return views


def _transforms_view(entry: dict[str, Any], footage_size: Size) -> View:
    """A ValueError's text completes a sentence about the entry."""

    def number(key: str, default: float, low: float = -LARGEST, high: float = LARGEST) -> float:
        try:
            value = float(entry.get(key, default))
        except NO_NUMBER:
            value = math.nan
        if key in entry and not low < value < high:
            raise ValueError(f"has an impossible {key}: {entry[key]!r}")
        return value

    def focal(axis: str, side: int) -> float:
        if f"fl_{axis}" in entry:
            return number(f"fl_{axis}", 0, low=SMALLEST)
        return side / 2 / math.tan(number(f"camera_angle_{axis}", math.nan, low=NARROWEST, high=math.pi) / 2)

    size = round(number("w", footage_size[0], 1, math.inf)), round(number("h", footage_size[1], 1, math.inf))
    if max(size) > LONGEST_SIDE:
        raise ValueError(f"is for a picture of {size[0]:g}x{size[1]:g}, which is outside the limits")
    stated = [length for length in (focal("x", size[0]), focal("y", size[1])) if not math.isnan(length)]
    if not stated:
        raise ValueError("has no focal length: it needs fl_x or camera_angle_x")
    lens = (stated[0], stated[-1], number("cx", size[0] / 2), number("cy", size[1] / 2))

    model = "OPENCV_FISHEYE" if entry.get("is_fisheye") else str(entry.get("camera_model", "OPENCV")).upper()
    distortion: Distortion | None
    if model == "OPENCV_FISHEYE":
        distortion = Distortion(model, lens + tuple(number(key, 0) for key in ("k1", "k2", "k3", "k4")), size)
    elif model in PINHOLE_MODELS + RADIAL_MODELS:
        terms = tuple(number(key, 0) for key in ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"))
        distortion = Distortion("FULL_OPENCV", lens + terms, size) if any(terms) else None
    else:
        raise ValueError(f"has the camera_model {model}, which is not supported")
    pose = _rigid(entry.get("transform_matrix")) @ OPENCV_FROM_OPENGL
    return View(entry["file_path"], pose, lens, size, distortion)


def _rigid(rows: Any) -> np.ndarray:
    try:
        matrix = np.array(rows, dtype=float)
    except NO_NUMBER:
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)) or not (np.abs(matrix) < LARGEST).all():
        raise ValueError("has no transform_matrix of 4 by 4 numbers")
    # Exporters pass on the scale of a Blender camera, which changes nothing that it sees.
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    is_turn = np.linalg.det(matrix[:3, :3]) > 0 and np.ptp(scales) < ROTATION_TOLERANCE * scales[0]
    if not is_turn or not np.allclose(matrix[3:], (0, 0, 0, 1), atol=1e-4):
        raise ValueError("has a transform_matrix that is not a rotation and a translation, row by row")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = left @ right, matrix[:3, 3]
    return pose


def _colmap_views(path: Path) -> list[View]:
    places = (path, path / "0", path / "sparse", path / "sparse" / "0") if path.is_dir() else (path.parent,)
    folder = next((p for p in places if (p / "cameras.bin").is_file() or (p / "cameras.txt").is_file()), None)
    if folder is None:
        raise KinerigError(f"{path} is not a COLMAP model: it has no cameras.bin or cameras.txt.")
    try:
        return natsorted(_model_views(folder), key=lambda view: view.name, alg=NATURAL)
    except (ValueError, RuntimeError, LookupError, MemoryError) as error:
        raise KinerigError(f"The COLMAP model in {folder} is damaged or lacks a file.") from error


def _model_views(folder: Path) -> list[View]:
    check_whole(folder)
    model = pycolmap.Reconstruction(folder)
    views, names = [], {} if (folder / "images.bin").is_file() else _text_names(folder / "images.txt")
    for image in (image for image in model.images.values() if image.has_pose):
        camera = model.cameras[image.camera_id]
        name, size = camera.model.name, (camera.width, camera.height)
        if name == "EQUIRECTANGULAR":
            raise KinerigError(f"The COLMAP model in {folder} has a panoramic camera, which is not supported.")
        is_pinhole = name in PINHOLE_MODELS + RADIAL_MODELS and not camera.params[camera.extra_params_idxs()].any()
        distortion = None if is_pinhole else Distortion(name, tuple(camera.params.tolist()), size)
        lens = (camera.focal_length_x, camera.focal_length_y, camera.principal_point_x, camera.principal_point_y)
        if not (min(*size, *lens[:2]) > SMALLEST and (np.abs([*size, *camera.params]) < LARGEST).all()):
            raise KinerigError(f"In the COLMAP model in {folder}, camera {image.camera_id} has an impossible lens.")
        pose = _rigid(image.cam_from_world().inverse().matrix())
        views.append(View(names.get(image.image_id, image.name), pose, lens, size, distortion))
    if not views:
        raise KinerigError(f"The COLMAP model in {folder} has no posed images.")
    return views


def _text_names(file: Path) -> dict[int, str]:
    """By image number. COLMAP cuts a name at its first space, and takes any line after an image's for its points."""
    lines, names = iter(file.read_text(encoding="utf-8", errors="replace").split("\n")), {}
    for line in filter(lambda line: line.strip() and not line.lstrip().startswith("#"), lines):
        number, *_, name = line.strip().split(maxsplit=9)
        names[int(number)] = name
        points = next(lines, "")
        if len(points.split()) % 3 or not re.fullmatch(r"[-+.eE\d\s]*", points):
            raise KinerigError(f"In {file}, the image {name} needs a line of points after it, which may be empty.")
    return names
