"""Kinerig from a script: the panel's jobs as functions. docs/python-api.md is the manual.

Each works on the current scene, blocks until it is done, and raises KinerigError with the panel's sentence.
"""

import atexit
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar, get_args

import bpy

from . import register, unregister
from .addon import exporting, placing
from .addon.editing.binding import align_mesh, bind_mesh, unbind_mesh
from .addon.editing.joints import rig_joints
from .addon.editing.pivots import move_pivot
from .addon.editing.posing import pose_joint, rename_part, set_limits
from .addon.editing.reshaping import edit_primitive
from .addon.editing.splats import add_splats, remove_splats
from .addon.editing.tidying import smooth_keys, thin_keys
from .addon.jobs import wait
from .addon.retarget import jobs as retargeting
from .addon.retarget import pairing
from .addon.settings import EXTENSION, as_path, backend, default_take
from .addon.staging import adding
from .addon.staging.adding import add_box, add_lattice
from .addon.staging.cast import remove_label
from .addon.staging.timing import start_take
from .addon.views import rendering
from .addon.views.cameras import add_camera
from .backend.errors import KinerigError
from .backend.take.hints import Hints, Model, Recipe, Subject

__all__ = [
    "KinerigError",
    "add_box",
    "add_camera",
    "add_lattice",
    "add_set_mesh",
    "add_splats",
    "align_mesh",
    "bake_retarget",
    "bind_mesh",
    "edit_primitive",
    "export_rig",
    "import_take",
    "move_pivot",
    "pairs",
    "pose_joint",
    "reconstruct",
    "remove_label",
    "remove_retarget",
    "remove_splats",
    "rename_part",
    "render_animation",
    "render_view",
    "retarget",
    "retime",
    "rig_joints",
    "set_limits",
    "smooth_keys",
    "start_take",
    "thin_keys",
    "unbind_mesh",
]
P = ParamSpec("P")
T = TypeVar("T")
Rig: TypeAlias = bpy.types.Object  # the armature
Place = Path | str


def _let_go() -> None:
    """Blender holds on to property callbacks. If they still lead to bpy when Python ends, bpy 4.2 crashes."""
    unregister()
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__package__}."):
            vars(module).pop("bpy", None)


if not hasattr(bpy.types.Scene, "kinerig"):  # under the bpy package, where no extension is switched on
    register()
    atexit.register(_let_go)


def _with_backend(job: Callable[P, T]) -> Callable[P, T]:
    """Under the bpy package the backend is this same Python. Factory settings forget that, so each job says it."""

    @wraps(job)
    def run(*arguments: P.args, **named: P.kwargs) -> T:
        if EXTENSION not in (addons := bpy.context.preferences.addons):
            addons.new().module = EXTENSION
            addons[EXTENSION].preferences.python = sys.executable
        return job(*arguments, **named)

    return run


render_view = _with_backend(rendering.render_view)
render_animation = _with_backend(rendering.render_animation)
export_rig = _with_backend(exporting.export_rig)
add_set_mesh = _with_backend(adding.add_set_mesh)


@_with_backend
def reconstruct(
    footage: Place,
    take: Place | None = None,
    *,
    subject: Subject = "rig",
    model: Model = "gaussians",
    box: tuple[float, float, float, float] | None = None,
    quality: str | None = None,
    frames: tuple[int, int] | None = None,
    focal: float | None = None,
    length: float | None = None,
    cameras: Place | None = None,
    masks: Place | None = None,
    depth: Place | None = None,
) -> Rig:
    """Make a take, by default beside the footage, and add it to the scene. The options are the command line's."""
    if (client := backend()) is None:
        raise KinerigError("Press Set Up Backend first.")
    if subject not in get_args(Subject) or model not in get_args(Model):
        raise KinerigError("The subject is 'rig', 'soft' or 'none', and the model is 'gaussians' or 'field'.")
    cameras, masks, depth = (str(_absolute(each)) if each else None for each in (cameras, masks, depth))
    hints = Hints(frames=frames, focal=focal, length=length)
    folder = _absolute(take) if take else default_take(_absolute(footage), subject, model)
    recipe = Recipe(str(_absolute(footage)), box, cameras, masks, depth, quality=quality, hints=hints, model=model)
    placing.add_take(folder, wait(client.reconstruct(recipe, folder, subject)))
    return bpy.context.view_layer.objects.active


def import_take(take: Place) -> Rig:
    """Add a finished take to the scene. Needs no backend."""
    placing.add_take(_absolute(take))
    return bpy.context.view_layer.objects.active


def _absolute(place: Place) -> Path:
    return as_path(str(place)) or Path.cwd()


def retarget(
    rig: Rig,
    target: bpy.types.ID | Sequence[bpy.types.Object | bpy.types.PoseBone],
    joint: int | str | None = None,
    **settings: Any,
) -> None:
    """Add to the rig's pairs, and make them all live.

    With only a target, or a list of objects or pose bones, the pairs are found as the Retarget button finds them.
    A `joint` or any setting makes one pair: `bone`, `shape_key` or `path` says what in the target it drives.
    """
    pairing.add_live(pairing.retarget_of(rig), target, joint, settings)


def pairs(rig: Rig) -> bpy.types.bpy_prop_collection:
    """The panel's list. A live retarget follows changes to its items. Ask again after adding to any rig's."""
    return pairing.retarget_of(rig).pairs


def retime(rig: Rig, start: float | None = None, speed: float = 1, reverse: bool = False, loop: str = "OFF") -> None:
    """When the targets move. `start` defaults to the rig's own first frame; `loop` is OFF, REPEAT or BOUNCE."""
    retargeting.retime(pairing.retarget_of(rig), start, speed, reverse, loop)


def bake_retarget(rig: Rig) -> list[bpy.types.Action]:
    """Turn the retarget into keys, in a new action for each target."""
    retargeting.bake_keys(found := pairing.retarget_of(rig))
    return list(retargeting.actions_of(found).values())


def remove_retarget(rig: Rig) -> None:
    """Give the targets their own animation back, and clear the pairs."""
    retargeting.remove(pairing.retarget_of(rig))
