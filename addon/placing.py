"""Putting a take into the user's scene: as a new rig, or in the place of an earlier one."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from ..backend.geometry.rigid import transform
from ..backend.take.capture import Capture
from ..backend.take.store import read_result, read_take
from ..backend.take.types import Take
from ..backend.terminal import summarise
from .capture import build_capture
from .editing.gaussians import SOURCE
from .editing.riders import ancestors
from .fingerprint import PLACEMENT, fingerprint, is_edited, own_data
from .jobs import Job, Progress
from .keys import Timing, copy_curve, curves
from .record import find_object, footage_camera, is_root, members
from .retarget.jobs import hand_over, release
from .rig import Rig, build_rig, leave_modes, real_time
from .running import Outcome
from .settings import as_path
from .soft import build_soft
from .staging.cast import cast_of, enabled_roots
from .staging.tools import is_tool
from .staging.viewport import show_edits


def users_work(replacing: bpy.types.Object | None = None) -> str | None:
    """What adding a rig now would interrupt."""
    context = bpy.context
    if context.mode != "OBJECT" and (context.mode, context.object) != ("POSE", replacing):
        return "Waiting for Object Mode"
    windows = context.window_manager.windows
    if any(each.bl_idname.startswith("TRANSFORM_OT") for window in windows for each in window.modal_operators):
        return "Waiting for the drag to end"
    return "Waiting for the render" if bpy.app.is_job_running("RENDER") else None


def wait_for_user(replacing: int | None = None) -> Job[None]:
    while obstacle := users_work(find_object(replacing)):
        yield Progress(obstacle, 1)


def add_take(folder: Path, notes: Sequence[str] = (), clip_start: int | None = None) -> Outcome:
    """With `clip_start`, the video plays frame for frame from that scene frame, as it does in Blender's tracker."""
    take = read_result(folder)
    timing = real_time(take, bpy.context.scene)
    if clip_start is not None:
        timing = Timing(clip_start + take.clip.first_frame, 1, take.clip.frame_count)
    if not isinstance(take, Take):
        root, _ = build_capture(take, timing) if isinstance(take, Capture) else build_soft(take, timing)
        root.kinerig.fill(take, folder, timing, notes)
        mark_members(root)
    else:
        rig = build_rig(take, timing)
        root = rig.armature
        root.kinerig.fill(take, folder, timing, notes)
        seal(rig)
    for view in views():
        if view.shading.color_type == "MATERIAL":
            view.shading.color_type = "TEXTURE"  # the same for all that has no texture
    added = f"Added {root.name} on frames {timing.first} to {timing.last}."
    for stale in superseded(root):
        stale.hide_render = True
        added += f" {stale.name} is now disabled in renders, since its take has been replaced."
    if others := [each.name for each in cast_of(root) if each != root]:
        added += f" It is rendered together with {others[0]}: see Edit Take."
    if cover := covering_object(root):
        added += f" {cover.name} may hide it: View Over Footage shows it alone."
    return Outcome(f"{summarise(take)}. {added}", root.kinerig.is_doubtful())


def superseded(root: bpy.types.Object) -> list[bpy.types.Object]:
    """Those built from an earlier result in the same folder. They cannot be rendered, and would stop the others."""
    sharing = (each for each in enabled_roots() if as_path(each.kinerig.take) == as_path(root.kinerig.take))
    return [each for each in sharing if (each.data or each).get(SOURCE) != (root.data or root)[SOURCE]]


def covering_object(armature: bpy.types.Object) -> bpy.types.Object | None:
    """A mesh whose box holds the whole rig, as the cube of a new file does."""
    shapes = [each for each in armature.children if each.type == "MESH"]
    corners = np.array([shape.matrix_world @ Vector(corner) for shape in shapes for corner in shape.bound_box])
    for other in bpy.context.view_layer.objects:
        if other.type == "MESH" and other.parent != armature and other.visible_get():
            box, inside = np.array(other.bound_box), transform(np.array(other.matrix_world.inverted_safe()), corners)
            if np.all((box.min(axis=0) < inside) & (inside < box.max(axis=0))):
                return other
    return None


def replace_rig(old: bpy.types.Object, folder: Path, notes: Sequence[str]) -> Outcome:
    """The old rig is deleted only if it is just as it was built. Otherwise it is kept, switched off."""
    take, was_posing = read_take(folder), bpy.context.mode == "POSE"
    leave_modes()
    released = release(old)  # first, or its drivers would count as the user's work
    name, moving = old.name, staging_of(old)
    is_kept = is_edited(old, [each for each in moving if not each.constraints])  # which may aim at a piece of it
    for block in own_data(old) if not is_kept else members(old):
        block.name += " (old)"  # frees the names
    rig = build_rig(take, old.kinerig.timing(take))
    (spare,) = rig.armature.users_collection  # it was built there since the old one's may be hidden
    for member in spare.objects.values():
        for home in old.users_collection:
            home.objects.link(member)
    bpy.data.collections.remove(spare)
    rig.armature.name, record = name, rig.armature.kinerig
    record.fill(take, folder, rig.timing, notes)
    record.clip_start, record.first_recipe_json = old.kinerig.clip_start, old.kinerig.first_recipe_json
    record.removed, record.kept = old.kinerig.removed, old.kinerig.kept
    seal(rig)  # before it takes over any keys of the user's, so that those go on counting as edits
    take_place(rig.armature, old)
    take_views(rig, old)
    take_staging(rig.armature, old, moving)
    hand_over(old, rig.armature, released)
    message = f"{summarise(take)}. Replaced {name}."
    if is_kept:
        message += f' The old rig had your work in it, so it is kept in the unticked collection "{put_away(old)}".'
    else:
        bpy.data.batch_remove(own_data(old))
    if was_posing and rig.armature.visible_get():
        bpy.ops.object.mode_set(mode="POSE")
    return Outcome(message, record.is_doubtful())


def mark_members(root: bpy.types.Object) -> None:
    for member in (root, *root.children):
        member.kinerig.is_member = True
    bpy.context.view_layer.update()


def seal(rig: Rig) -> None:
    mark_members(rig.armature)
    rig.armature.kinerig.fingerprint = fingerprint(rig.armature)


def take_place(new: bpy.types.Object, old: bpy.types.Object) -> None:
    for name in PLACEMENT:
        setattr(new, name, getattr(old, name))
    for constraint in old.constraints:
        new.constraints.copy(constraint)
    for curve in curves(old):
        if curve.data_path in PLACEMENT:
            copy_curve(curve, new)


def staging_of(old: bpy.types.Object) -> list[bpy.types.Object]:
    """Its children that belong to the filmed place rather than to its shape: tools, takes, cameras and their pivots."""
    cameras = [each for each in bpy.data.objects if each.type == "CAMERA" and not each.kinerig.is_member]
    pivots = {each for camera in cameras for each in ancestors(camera) if each.type == "EMPTY"}
    plain = (child for child in old.children if child.parent_type == "OBJECT")
    return [child for child in plain if is_tool(child) or is_root(child) or child in pivots or child in cameras]


def take_staging(new: bpy.types.Object, old: bpy.types.Object, moving: list[bpy.types.Object]) -> None:
    for child in moving:
        inverse = child.matrix_parent_inverse.copy()  # a new parent clears it
        child.parent, child.matrix_parent_inverse = new, inverse
    show_edits(old)
    show_edits(new)


def take_views(rig: Rig, old: bpy.types.Object) -> None:
    scene, old_camera = bpy.context.scene, footage_camera(old)
    for holder in (scene, *scene.timeline_markers, *views()):
        if old_camera is not None and holder.camera == old_camera:
            holder.camera = rig.camera
    for view in views():
        if view.local_view and old.visible_get(viewport=view):
            for member in members(rig.armature):
                member.local_view_set(view, True)


def put_away(armature: bpy.types.Object) -> str:
    """Into a collection of its own, whose name is returned. The user's objects stay in view, and still follow it."""
    scene, collection = bpy.context.scene, bpy.data.collections.new(armature.name)
    scene.collection.children.link(collection)
    for member in members(armature):
        for home in member.users_collection:
            home.objects.unlink(member)
        collection.objects.link(member)
    for layer in scene.view_layers:
        layer.layer_collection.children[collection.name].exclude = True
    return collection.name


def views() -> list[bpy.types.SpaceView3D]:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    return [area.spaces.active for area in areas if area.type == "VIEW_3D"]
