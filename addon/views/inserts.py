"""The user's own objects, drawn by the scene's engine for the backend to composite.

A second Blender draws them from a copy of the file, so the open one stays as it is, and stays usable.
"""

import json
import sys
from pathlib import Path

import bpy

from ...backend.errors import KinerigError
from ..editing.riders import SET, STAND_IN, carrier, is_skinned
from ..editing.solids import NUMBER, vertex_rows
from ..jobs import Job, Progress, failure, run
from ..record import is_capture, is_rig, is_root, members
from ..staging.cast import removed_labels
from .exposures import Exposure

SCRIPT = Path(__file__).with_name("insert_script.py")
UNDRAWN = {"ARMATURE", "CAMERA", "EMPTY", "LATTICE", "LIGHT", "LIGHT_PROBE", "SPEAKER"}  # kinds of object


def drawn_objects() -> list[bpy.types.Object]:
    objects = bpy.context.view_layer.objects
    return [each for each in objects if each.type not in UNDRAWN or each.instance_collection]


def filmed_objects(root: bpy.types.Object) -> set[bpy.types.Object]:
    """Those that the backend draws whole. Of a mesh that the user has joined to a primitive, it draws only that."""

    def is_whole(each: bpy.types.Object) -> bool:
        return each.type != "MESH" or each.get(STAND_IN) == SET or -1 not in vertex_rows(each.data)

    return {each for each in members(root) if is_capture(root) or is_whole(each)}


def own_objects(cast: list[bpy.types.Object], which: str, has_subject: bool) -> list[bpy.types.Object]:
    """What rides on a rig is part of its object, and is left out with it."""
    if which not in ("none", "rig", "all"):
        raise KinerigError(f"The objects to render are 'none', 'rig' or 'all', not {which!r}.")
    roots, subjects = list(filter(is_root, bpy.data.objects)), _with_subjects(cast, has_subject)
    filmed = {each for root in roots for each in filmed_objects(root)}
    children, rigs = {each for root in cast for each in root.children_recursive}, list(filter(is_rig, roots))

    def is_wanted(each: bpy.types.Object) -> bool:
        if carriers := [rig for rig in rigs if is_skinned(each, rig) or carrier(each, rig)]:
            return which != "none" and any(rig in subjects for rig in carriers)
        return which == "all" or (which == "rig" and each in children)

    may_show = (each for each in drawn_objects() if not each.hide_render or each.animation_data)
    return [each for each in may_show if each not in filmed and is_wanted(each)]


def _with_subjects(cast: list[bpy.types.Object], has_subject: bool) -> list[bpy.types.Object]:
    return [root for root in cast if has_subject and "object" not in removed_labels(root)]


def draw_inserts(
    cast: list[bpy.types.Object],
    shown: list[bpy.types.Object],
    has_subject: bool,
    exposures: dict[str, Exposure],
    is_still: bool,
    folder: Path,
) -> Job[None]:
    """Writes an EXR in `folder` for each exposure, under its name."""
    # A capture's stand-in is its whole room, which would shut the light out of the room that it has been put in.
    shading = (root for root in _with_subjects(cast, has_subject) if root == cast[0] or "hands" in root.kinerig.labels)
    filmed = {each for root in shading for each in filmed_objects(root)}
    others = set(drawn_objects()) - set(shown)

    def held(exposure: Exposure) -> list[object]:
        return [None if exposure.frozen_at is None else stance.bones for stance in exposure.stances]

    plan = {
        "scene": bpy.context.scene.name,
        "layer": bpy.context.view_layer.name,
        "roots": [root.name for root in cast],
        "unseen": [each.name_full for each in others & filmed],
        "hidden": [each.name_full for each in others - filmed],
        "trimmed": [
            each.name_full for each in shown if each.type == "MESH" and any(is_skinned(each, root) for root in cast)
        ],
        "primitive_attribute": NUMBER,
        "is_still": is_still,
        "pictures": [{"name": name, "frame": each.frame, "bones": held(each)} for name, each in exposures.items()],
    }
    folder.mkdir()
    (folder / "plan.json").write_text(json.dumps(plan), encoding="utf-8")
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True, compress=False)
    except RuntimeError as error:
        raise KinerigError(f"A copy of the scene could not be saved in {folder}.") from error

    def describe(_: list[str]) -> Progress:
        return Progress("Rendering your objects", len(list(folder.glob("*.exr"))) / len(exposures))

    ended = yield from run([*_second_blender(), SCRIPT, "--", folder], describe)
    if ended.code:
        raise failure("Rendering your objects", ended)


def _second_blender() -> list[str]:
    """The words before a script. It may run the file's own scripts only if this Blender would do so unasked."""
    if not bpy.app.binary_path:  # bpy is a module of an ordinary Python
        return [sys.executable]
    is_trusted = bpy.context.preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail
    trust = "--enable-autoexec" if is_trusted else "--disable-autoexec"
    return [bpy.app.binary_path, "--background", trust, "--python-exit-code", "1", "--python"]
