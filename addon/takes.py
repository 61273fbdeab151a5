"""From an armature or an empty in the scene to the take that it was built from."""

from pathlib import Path

import bpy

from ..backend.errors import KinerigError
from ..backend.take.store import AnyTake, read_result
from ..backend.take.types import Take
from .capture import capture_key
from .editing.gaussians import SOURCE, find_take
from .editing.motion import check_world
from .record import find_object, is_capture
from .settings import as_path


def root_take(root: bpy.types.Object) -> tuple[Path, AnyTake]:
    folder, panel = as_path(root.kinerig.take), "Capture" if is_capture(root) else "Correct"
    if folder is None or not folder.exists():
        raise KinerigError(f"The take of {root.name} has moved: say where it is now, in the {panel} panel.")
    if not is_capture(root) and (take := find_take(root)):
        check_world(root)
        return folder, take
    stored = read_result(folder)  # says what is wrong with it, if anything is
    if not isinstance(stored, Take) and capture_key(stored) == root.get(SOURCE):
        return folder, stored
    if is_capture(root):
        raise KinerigError(f"The take has been reconstructed since {root.name} was built from it: import it again.")
    raise KinerigError(
        f"The take has been corrected or reconstructed since {root.name} was built from it: import it again, "
        "or go back to this rig with Correct > Frames and Settings > Apply."
    )


def present_root(session_uid: int) -> bpy.types.Object:
    if (root := find_object(session_uid)) is None:
        raise KinerigError("The take is no longer in the scene.")
    return root
