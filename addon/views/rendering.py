"""Render View, Render Animation and Preview, as jobs and as plain functions."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, get_args

import bpy

from ...backend.errors import KinerigError
from ...backend.take.records import write_record
from ...backend.take.shot import FORBIDDEN, Delivery, Pass, Rendered
from ..jobs import Job, wait
from ..record import chosen_root
from ..settings import as_path, backend
from ..staging.cast import cast_of
from ..takes import present_root, root_take
from .exposures import Exposure, read_exposures
from .inserts import draw_inserts, own_objects
from .shot import build_shot, shutter_of
from .showing import load_render, show

LONGEST_TITLE = 80  # bytes, which leaves room in a name for its frame and its version


def render_view(
    rig: bpy.types.Object | None = None, folder: str | Path | None = None, objects: str | None = None, **changes: Any
) -> Rendered:
    """Render the scene as it stands through its camera, to a new file.

    The scene's other takes are rendered with `rig`, which defaults to the active one. The rest default to the Render
    panel's settings. `objects` is "none", "rig" or "all", and `changes` are fields of `Delivery`, such as
    `format="exr"` or `inpainter=None`.
    """
    return wait(render_job(rig, None, folder, objects, **changes))


def render_animation(
    rig: bpy.types.Object | None = None, folder: str | Path | None = None, objects: str | None = None, **changes: Any
) -> Rendered:
    """Render the scene's frame range, or what is left of it. The arguments are those of `render_view`."""
    return wait(render_job(rig, scene_frames(), folder, objects, **changes))


def preview_job() -> Job[Rendered]:
    """A preview is thrown away when Blender closes, and replaces the one before."""
    folder = Path(bpy.app.tempdir, "kinerig-preview")
    return render_job(None, scene_frames(), folder, inpainter=None, format="png", passes=(), overwrite=True)


def scene_frames() -> range:
    scene = bpy.context.scene
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def render_job(
    rig: bpy.types.Object | None,
    frames: Sequence[int] | None,
    folder: str | Path | None = None,
    objects: str | None = None,
    **changes: Any,
) -> Job[Rendered]:
    """Without `frames`, a still of the scene as it stands."""
    settings, cast, client = bpy.context.scene.kinerig_render, cast_of(chosen_root(rig)), backend()
    if client is None:
        raise KinerigError("Press Set Up Backend first.")
    delivery, which = replace(settings.delivery(), **changes), objects or settings.objects
    uids, take_folder = [each.session_uid for each in cast], root_take(cast[0])[0]
    folder = as_path(str(folder or "")) or settings.folder(take_folder)

    with_motion = delivery.format == "exr" or "flow" in delivery.passes or shutter_of(bpy.context.scene) > 0
    exposures = yield from read_exposures(uids, frames, with_motion)
    title = _title(exposures, delivery)
    if frames is None:
        delivery = replace(delivery, format="exr" if delivery.format == "exr" else "png", overwrite=False)
        names = [_free_name(folder, f"{title}_{exposures[0].frame:04}")]
    else:
        folder, names = folder / title, [f"{title}_{each.frame:04}" for each in exposures]

    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir, ignore_cleanup_errors=True) as scratch:
        cast, stored, inserts = list(map(present_root, uids)), Path(scratch), None
        write_record(stored, build_shot(cast, exposures, names, stored), stored)
        if shown := own_objects(cast, which, delivery.subject):
            inserts, named = stored / "inserts", dict(zip(names, exposures, strict=True))
            yield from draw_inserts(cast, shown, delivery.subject, named, frames is None, inserts)
        rendered = yield from client.render(take_folder, stored, delivery, inserts, folder)
    show(load_render(rendered), [each.frame for each in exposures])
    return rendered


def _title(exposures: list[Exposure], delivery: Delivery) -> str:
    """The camera's name, or the scene's where markers cut between cameras."""
    cameras = {each.camera for each in exposures}
    name = cameras.pop() if len(cameras) == 1 else bpy.context.scene.name
    name = re.sub(r"[\s.#]", "_", FORBIDDEN.sub("_", name)).encode()[:LONGEST_TITLE].decode(errors="ignore")
    return name if delivery.subject else f"{name}_clean"


def _free_name(folder: Path, name: str) -> str:
    """A still never replaces an earlier one."""

    def is_free(candidate: str) -> bool:
        places = (folder / each / candidate for each in ("", *get_args(Pass)))
        return not any(os.path.lexists(f"{place}{ending}") for place in places for ending in (".png", ".exr"))

    return next(filter(is_free, (name if number == 1 else f"{name}_v{number}" for number in count(1))))
