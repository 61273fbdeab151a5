"""Adding a box, a lattice or the set's mesh to a take."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import bpy
from mathutils import Vector

from ...backend.errors import KinerigError
from ...backend.take.capture import Capture, StandIn
from ...backend.take.records import read_record
from ..armature import select_only
from ..camera import extent
from ..capture import adopt, build_set
from ..editing.riders import SET
from ..editing.stand_ins import stand_ins
from ..fingerprint import fingerprint
from ..jobs import Job, wait
from ..record import chosen_root, is_capture, is_rig, members
from ..settings import backend
from ..takes import present_root, root_take
from .viewport import show_edits

BOX_SIDES = {"crop": 1.0, "remove": 0.25}  # in sizes of what was filmed
LATTICE_POINTS = 4  # along each side: the least that has inner points, which bend the middle and leave the rest


def add_box(root: bpy.types.Object | None = None, cut: Literal["crop", "remove"] = "crop") -> bpy.types.Object:
    """Add a box round the middle of what was filmed, that keeps or removes what is inside it, and select it."""
    if cut not in BOX_SIDES:
        raise KinerigError(f"A box's cut is 'crop' or 'remove', not {cut!r}.")
    root = chosen_root(root)
    middle, size = extent(root_take(root)[1])
    box = bpy.data.objects.new(f"{cut.title()} box", None)
    box.empty_display_type, box.location = "CUBE", middle
    box.scale = Vector.Fill(3, BOX_SIDES[cut] * size / 2)
    return _placed(root, box, cut)


def add_lattice(root: bpy.types.Object | None = None) -> bpy.types.Object:
    """Add a lattice round the middle of what was filmed, that bends the take, and select it."""
    root = chosen_root(root)
    middle, size = extent(root_take(root)[1])
    data = bpy.data.lattices.new("Lattice")
    data.points_u = data.points_v = data.points_w = LATTICE_POINTS
    lattice = bpy.data.objects.new(data.name, data)
    lattice.location, lattice.scale = middle, Vector.Fill(3, size / (data.points[-1].co.x - data.points[0].co.x))
    if is_capture(root):  # Blender's splats take no lattice, so the mesh shows in their place
        for each in members(root):
            if each.type in ("MESH", "POINTCLOUD") and each.name in bpy.context.view_layer.objects:
                each.hide_set(each.type == "POINTCLOUD")
    return _placed(root, lattice, "bend")


def _placed(root: bpy.types.Object, tool: bpy.types.Object, kind: str) -> bpy.types.Object:
    tool.show_in_front, tool.kinerig.tool = True, kind
    adopt(root, tool)
    show_edits(root)
    if bpy.context.mode == "OBJECT" and tool.visible_get():
        select_only(tool)
    return tool


def add_set_mesh(root: bpy.types.Object | None = None) -> bpy.types.Object:
    """Add a rough, coloured mesh of a rig's or a soft subject's set, which shows in the viewport only."""
    return wait(set_mesh_job(root))


def set_mesh_job(root: bpy.types.Object | None) -> Job[bpy.types.Object]:
    root, client = chosen_root(root), backend()
    uid, (folder, take) = root.session_uid, root_take(root)
    if isinstance(take, Capture) or stand_ins(root, SET):
        raise KinerigError(f"{root.name} has a mesh of its set already.")
    if client is None:
        raise KinerigError("Press Set Up Backend first.")
    with TemporaryDirectory(prefix="kinerig-", ignore_cleanup_errors=True) as scratch:
        yield from client.call("-m", "kinerig", "export", "--set", "--record", "--", folder, scratch)
        stored = read_record(Path(scratch), StandIn, Path(scratch))
    root = present_root(uid)
    was_as_built = is_rig(root) and fingerprint(root) == root.kinerig.fingerprint
    mesh = build_set(root, take, stored)
    mesh.kinerig.is_member = True
    show_edits(root)
    if was_as_built:  # it is no work of the user's, which a correction would have to keep
        root.kinerig.fingerprint = fingerprint(root)
    return mesh
