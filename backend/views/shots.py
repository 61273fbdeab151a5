"""A shot from a file of cameras or from its stored form, and whether it can be rendered."""

import unicodedata
from pathlib import Path, PureWindowsPath

import numpy as np

from ..errors import KinerigError
from ..take.capture import Capture
from ..take.records import read_record
from ..take.shot import FORBIDDEN, MOST_PICTURES, Shot, check_size
from ..take.soft import SoftTake
from ..take.store import AnyTake
from ..take.types import Take

LONGEST_NAME = 120  # bytes: a video's name holds two, and file systems allow 255
FLATTEST = 1e-6  # least ratio of a camera's scales that single precision can still invert
TIME_DIGITS = 6  # decimals of a frame that are kept, so that 10/119 of 119 frames is frame 10


def shot_from_cameras(path: Path, take: AnyTake) -> tuple[Shot, list[str]]:
    """Also returns notes for the user."""
    from ..footage.given_cameras import read_views
    from ..footage.images import bare_name

    views = read_views(path, take.clip.size)
    for view in views:
        check_size(*view.size)
    shot = Shot(
        names=tuple(bare_name(view.name) if view.name else f"{number:05}" for number, view in enumerate(views)),
        camera_from_world=np.linalg.inv([view.world_from_camera for view in views]),
        lens=np.array([view.lens for view in views]),
        sizes=np.array([view.size for view in views]),
        times=np.round([view.time * (take.clip.frame_count - 1) for view in views], TIME_DIGITS),
    )
    is_distorted = any(view.distortion for view in views)
    return shot, [f"The lens distortion in {path.name} is left out: the pictures are pinhole views."] * is_distorted


def read_shot(folder: Path) -> Shot:
    try:
        return read_record(folder, Shot, folder)
    except (KinerigError, NotADirectoryError) as error:
        raise KinerigError(f"{folder} does not hold a shot that Kinerig stored.") from error


def check_shot(shot: Shot, take: AnyTake) -> None:
    count, parts = len(shot), len(take.skeleton.joints) + 1 if isinstance(take, Take) else 0
    if not 0 < count <= MOST_PICTURES:
        raise KinerigError(f"A shot has from 1 to {MOST_PICTURES:,} pictures, and this one has {count:,}.")
    _check_names(shot.names)
    if isinstance(take, SoftTake) and (shot.poses is not None or shot.meshes is not None):
        raise KinerigError("The shot has poses or meshes, and a soft subject has no parts for them.")
    shapes = {"camera_from_world": (4, 4), "lens": (4,), "sizes": (2,), "times": (), "clipping": (2,)}
    for field, shape in (shapes | {"poses": (parts, 4, 4)}).items():
        array = getattr(shot, field)
        kinds = "iu" if field == "sizes" else "iuf"
        if array is not None and (array.shape != (count, *shape) or array.dtype.kind not in kinds):
            raise KinerigError(f"The shot's {field} do not fit {count} pictures of a take with {parts} parts.")
        if array is not None and not np.isfinite(array).all():
            raise KinerigError(f"The shot's {field} are not all finite numbers.")
    for width, height in np.unique(shot.sizes, axis=0):
        check_size(int(width), int(height))
    scales = np.linalg.svd(shot.camera_from_world[:, :3, :3], compute_uv=False)
    is_broken = (scales[:, 2] <= FLATTEST * scales[:, 0]) | (shot.lens[:, :2] <= 0).any(axis=1)
    if is_broken.any():
        raise KinerigError(f"The camera of {shot.names[is_broken.argmax()]} has a scale or a focal length of zero.")
    for field, value in (("fps", shot.fps), ("pixel_aspect", shot.pixel_aspect)):
        if value is not None and not 0 < value < np.inf:
            raise KinerigError(f"The shot's {field} is {value:g}, and has to be above zero.")
    if any(not 0 <= mesh.part < parts for mesh in shot.meshes or ()):
        raise KinerigError(f"The shot has a mesh on a part that the take, with {parts} parts, lacks.")
    if any(not isinstance(take, Capture) or box.cube_from_world.shape != (4, 4) for box in shot.edits.boxes):
        raise KinerigError("The shot's boxes must each be a 4x4 matrix, and are only for a static capture.")


def _check_names(names: tuple[str, ...]) -> None:
    taken = set()
    for name in names:
        if not name.strip(". ") or FORBIDDEN.search(name) or PureWindowsPath(name).is_reserved():
            raise KinerigError(f"{name!r} cannot be the name of a picture's file.")
        if len(name.encode()) > LONGEST_NAME:
            raise KinerigError(f"The name {name} is longer than {LONGEST_NAME} bytes.")
        # Windows and macOS keep one file for names that differ only in case, or in how an accent is encoded.
        plain = unicodedata.normalize("NFC", name).casefold()
        if plain in taken:
            raise KinerigError(f"Two pictures would both be named {name}: give each camera a name of its own.")
        taken.add(plain)
