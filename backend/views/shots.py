"""A shot from a file of cameras or from its stored form, and whether it can be rendered."""

import unicodedata
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from ..errors import KinerigError
from ..geometry.rigid import transform
from ..take.capture import Capture, SplatSet
from ..take.edits import LABELS, Box, Edits, Lattice
from ..take.field import FieldSet
from ..take.layouts import check
from ..take.records import read_record
from ..take.shot import FORBIDDEN, MOST_PICTURES, Instant, Shot, check_size
from ..take.soft import SoftTake
from ..take.store import AnyTake, read_result
from ..take.types import Take

LONGEST_NAME = 120  # bytes: a video's name holds two, and file systems allow 255
FLATTEST = 1e-6  # least ratio of a camera's scales that single precision can still invert
TIME_DIGITS = 6  # decimals of a frame that are kept, so that 10/119 of 119 frames is frame 10
LONGEST_SHUTTER = 4  # frames; a streak is straight, and over more than this few motions are
# From one entry of a move to the next. Any further is a cut, or a list of separate views.
MOST_TURN, MOST_TRAVEL, MOST_FRAMES = 0.25, 0.25, 8  # radians; of the distance to the subject; of the take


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
    return replace(shot, later=_later(shot, take)), [
        f"The lens distortion in {path.name} is left out: the pictures are pinhole views."
    ] * is_distorted


def _later(shot: Shot, take: AnyTake) -> Instant | None:
    """Each entry of a move in time order leads to the next, and the last before a cut goes on as it came."""
    if len(shot) < 2 or (np.diff(shot.times) < 0).any():
        return None
    cameras = shot.camera_from_world
    steps = cameras[1:] @ np.linalg.inv(cameras[:-1])
    distances = np.linalg.norm(transform(cameras[:-1], _middle(take)), axis=1)
    leads_on = (
        (np.trace(steps[:, :3, :3], axis1=1, axis2=2) > 1 + 2 * np.cos(MOST_TURN))
        & (np.linalg.norm(steps[:, :3, 3], axis=1) <= MOST_TRAVEL * distances)
        & (np.diff(shot.times) <= MOST_FRAMES)
        & (shot.sizes[1:] == shot.sizes[:-1]).all(axis=1)
    )
    if not leads_on.any():
        return None
    later = Instant(cameras.copy(), shot.lens.astype(float), shot.times + 1)
    pairs = np.flatnonzero(leads_on)
    for entries in (pairs + 1, pairs):  # the second overwrites the first, but for a move's last entry
        later.camera_from_world[entries] = steps[pairs] @ cameras[entries]
        later.times[entries] = shot.times[entries] + np.diff(shot.times)[pairs]
    later.lens[pairs] = shot.lens[pairs + 1]
    return later


def _middle(take: AnyTake) -> np.ndarray:
    return take.primitives.centre.mean(0) if isinstance(take, Take) else take.centre


def read_shot(folder: Path) -> Shot:
    try:
        shot = read_record(folder, Shot, folder)
    except (KinerigError, NotADirectoryError) as error:
        raise KinerigError(f"{folder} does not hold a shot that Kinerig stored.") from error
    return replace(shot, guests=tuple(replace(guest, take=str(folder / guest.take)) for guest in shot.guests))


def check_shot(shot: Shot, take: AnyTake) -> None:
    if not 0 < len(shot) <= MOST_PICTURES:
        raise KinerigError(f"A shot has from 1 to {MOST_PICTURES:,} pictures, and this one has {len(shot):,}.")
    _check_names(shot.names)
    _check_for_take(shot, take)
    for width, height in np.unique(shot.sizes, axis=0):
        check_size(int(width), int(height))
    for field, value in (("fps", shot.fps), ("pixel_aspect", shot.pixel_aspect)):
        if value is not None and not 0 < value < np.inf:
            raise KinerigError(f"The shot's {field} is {value:g}, and has to be above zero.")
    if not 0 <= shot.shutter <= LONGEST_SHUTTER:
        raise KinerigError(f"The shutter is {shot.shutter:g} frames, and has to be from 0 to {LONGEST_SHUTTER}.")
    for guest in shot.guests:
        its, name = guest.shot, Path(guest.take).name
        if its.guests:
            raise KinerigError(f"The guest {name} has guests of its own: list them all in the shot itself.")
        if len(its) != len(shot):
            raise KinerigError(f"The guest {name} has {len(its):,} pictures, and the shot has {len(shot):,}.")
        _check_for_take(its, read_result(Path(guest.take)))
        if not (np.array_equal(its.sizes, shot.sizes) and np.allclose(its.lens, shot.lens)):
            raise KinerigError(f"The guest {name} has other lenses or sizes than the shot.")
        if (its.later is None) != (shot.later is None):
            raise KinerigError(f"Either both the guest {name} and the shot say where they are later, or neither.")


def _check_for_take(shot: Shot, take: AnyTake) -> None:
    count, parts = len(shot), len(take.skeleton.joints) + 1 if isinstance(take, Take) else 0
    instants: dict[str, Shot | Instant] = {"": shot} | ({"later ": shot.later} if shot.later else {})
    if isinstance(take, SoftTake) and (shot.meshes is not None or any(e.poses is not None for e in instants.values())):
        raise KinerigError("The shot has poses or meshes, and a soft subject has no parts for them.")
    shapes = {"camera_from_world": (4, 4), "lens": (4,), "sizes": (2,), "times": (), "clipping": (2,)}
    for which, instant in instants.items():
        for field, shape in (shapes | {"poses": (parts, 4, 4)}).items():
            array, name = getattr(instant, field, None), which + field
            kinds = "iu" if field == "sizes" else "iuf"
            if array is not None and (array.shape != (count, *shape) or array.dtype.kind not in kinds):
                raise KinerigError(f"The shot's {name} do not fit {count} pictures of a take with {parts} parts.")
            if array is not None and not np.isfinite(array).all():
                raise KinerigError(f"The shot's {name} are not all finite numbers.")
        is_broken = _is_flat(instant.camera_from_world) | (instant.lens[:, :2] <= 0).any(axis=1)
        if is_broken.any():
            raise KinerigError(f"The camera of {shot.names[is_broken.argmax()]} has a scale or a focal length of zero.")
    if any(not 0 <= mesh.part < parts for mesh in shot.meshes or ()):
        raise KinerigError(f"The shot has a mesh on a part that the take, with {parts} parts, lacks.")
    _check_edits(shot.edits, take)


def _is_flat(matrices: np.ndarray) -> np.ndarray:
    scales = np.linalg.svd(matrices[..., :3, :3], compute_uv=False)
    return scales[..., 2] <= FLATTEST * scales[..., 0]


def _has_labels(stored: SplatSet | FieldSet) -> bool:
    return stored.has_labels if isinstance(stored, FieldSet) else stored.labels is not None


def _check_edits(edits: Edits, take: AnyTake) -> None:
    shapes: tuple[Box | Lattice, ...] = (*edits.boxes, *edits.lattices)
    for each in shapes:
        kind = type(each).__name__.lower()
        try:
            check(each)
        except ValueError as error:
            raise KinerigError(f"A {kind} of the shot cannot be used: {error}.") from error
        if not np.allclose(each.cube_from_world[3], (0, 0, 0, 1), atol=1e-5):
            raise KinerigError(f"A {kind} of the shot is not placed by an affine matrix.")
        if _is_flat(each.cube_from_world):
            raise KinerigError(f"A {kind} of the shot is flat or endless along one side.")
    if unknown := [label for label in edits.removed if label not in LABELS]:
        raise KinerigError(f"What can be removed is one of {', '.join(LABELS)}, not {unknown[0]!r}.")
    if edits.removed and isinstance(take, Capture) and not _has_labels(take.set):
        raise KinerigError(
            f"No object was marked in the capture {take.clip.name}, so nothing can be removed by label: "
            "reconstruct it with --box or --masks."
        )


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
