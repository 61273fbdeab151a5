"""Whether the user has put work into a rig. A wrong yes only leaves a hidden copy, so every setting counts."""

import hashlib
from collections.abc import Iterator, Sequence

import bpy
import numpy as np

from .editing.arrays import numbers
from .editing.bone_shapes import own_shape
from .editing.riders import is_staging
from .keys import curves
from .record import members

# What changes by itself, or with the selection and the view, or is covered in bulk.
PASSING = {
    *("rna_type", "original", "preview", "depsgraph", "tag", "is_runtime_data", "is_active", "show_expanded"),
    *("matrix", "matrix_basis", "matrix_local", "matrix_world", "dimensions", "bound_box", "mode", "edit_bones"),
    *("texspace_location", "texspace_size", "frame_current", "texture_paint_images", "texture_paint_slots"),
    *("vertices", "edges", "loops", "polygons", "loop_triangles", "loop_triangle_polygons", "uv_layers"),
    *("vertex_normals", "polygon_normals", "corner_normals", "attributes", "uv_layer_clone", "uv_layer_stencil"),
    *("pixels", "resolution", "filepath", "filepath_raw", "file_format", "packed_files", "render_slots", "tiles"),
    *("internal_links", "keyframe_points", "frame_range", "angle", "angle_x", "angle_y", "points"),
}
PASSING_STARTS = ("select", "active", "generated_", "paint_")
# Of the armature object. A replacement takes these over, so changing them is no edit.
PLACEMENT = (
    *("parent", "parent_type", "parent_bone", "parent_vertices", "matrix_parent_inverse", "rotation_mode"),
    *("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"),
    *("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale"),
)
HOLDERS = (bpy.types.Scene, bpy.types.Collection, bpy.types.Screen, bpy.types.WorkSpace, bpy.types.WindowManager)


def own_data(armature: bpy.types.Object) -> list[bpy.types.ID]:
    """The rig's objects and bone shapes, and the meshes, materials, images and actions under them."""
    objects = members(armature) + list(filter(None, map(own_shape, armature.pose.bones)))
    data = [each.data for each in objects]
    materials = [material for each in data for material in getattr(each, "materials", ()) if material]
    trees = [material.node_tree for material in materials if material.node_tree]
    showing = [node for tree in trees for node in tree.nodes]
    showing += [background for each in data for background in getattr(each, "background_images", ())]
    images = [each.image for each in showing if getattr(each, "image", None)]
    actions = [each.animation_data.action for each in objects + data if each.animation_data]
    return list(dict.fromkeys(filter(None, objects + data + materials + images + actions)))


def is_edited(armature: bpy.types.Object, leaving: Sequence[bpy.types.Object] = ()) -> bool:
    """Also if something of the user's refers to a piece of it, but for the children that are `leaving` it."""
    own = own_data(armature)
    users = set().union(*bpy.data.user_map(subset=own).values()).difference(own, leaving)
    is_used = any(not isinstance(user, HOLDERS) for user in users)
    return is_used or fingerprint(armature) != armature.kinerig.fingerprint


def fingerprint(armature: bpy.types.Object) -> str:
    digest, own = hashlib.sha256(), own_data(armature)
    for block in own:
        ignored = {*PLACEMENT, "name"} if block == armature else set()
        for item in _Reader(block, own).settings(block, ignored):
            digest.update(item.tobytes() if isinstance(item, np.ndarray) else repr(item).encode())
    return digest.hexdigest()


class _Reader:
    """Every setting under one datablock, but for those that its keys drive."""

    def __init__(self, block: bpy.types.ID, own: list[bpy.types.ID]) -> None:
        self.own, self.seen = own, {(block.bl_rna.identifier, block.as_pointer())}
        self.keyed = {curve.data_path for curve in curves(block)}
        self.keyed_names = {path.rpartition(".")[2] for path in self.keyed}

    def settings(self, struct: bpy.types.bpy_struct, ignored: set[str]) -> Iterator[object]:
        yield from _bulk(struct)
        for field in struct.bl_rna.properties:
            name = field.identifier
            if field.is_runtime or name in PASSING or name in ignored or name.startswith(PASSING_STARTS):
                continue
            if field.type == "POINTER":
                yield from self.follow(getattr(struct, name))
            elif field.type == "COLLECTION":
                for item in getattr(struct, name):
                    if not (isinstance(item, bpy.types.Modifier) and is_staging(item)):
                        yield from self.follow(item)
            elif not field.is_readonly and not self.is_keyed(struct, name):
                value = getattr(struct, name)
                yield (
                    np.array(value)
                    if getattr(field, "is_array", False)
                    else sorted(value)
                    if isinstance(value, set)
                    else value
                )

    def follow(self, struct: bpy.types.bpy_struct | None) -> Iterator[object]:
        if struct is None:
            yield None
        elif isinstance(struct, bpy.types.ID) and not struct.is_embedded_data:
            yield self.own.index(struct) if struct in self.own else struct.name
        elif (key := (struct.bl_rna.identifier, struct.as_pointer())) not in self.seen:
            self.seen.add(key)
            yield from self.settings(struct, set())

    def is_keyed(self, struct: bpy.types.bpy_struct, name: str) -> bool:
        holders = (bpy.types.ID, bpy.types.PoseBone, bpy.types.ImageUser)
        return name in self.keyed_names and isinstance(struct, holders) and struct.path_from_id(name) in self.keyed


def _bulk(struct: bpy.types.bpy_struct) -> Iterator[object]:
    if isinstance(struct, bpy.types.ID | bpy.types.PoseBone | bpy.types.Bone):
        # Custom properties. Groups of them are add-ons' settings, which appear by themselves.
        yield sorted(name for name, value in struct.items() if not hasattr(value, "to_dict"))
    if isinstance(struct, bpy.types.Mesh):
        yield sorted(each.name for each in struct.attributes if not each.name.startswith((".", "sharp_")))
        yield from (numbers(struct.vertices, "co", 3), numbers(struct.loops, "vertex_index", 1, np.int32))
        yield from (
            numbers(struct.edges, "use_edge_sharp", 1, bool),
            numbers(struct.polygons, "material_index", 1, np.int32),
        )
        yield from (numbers(struct.polygons, "use_smooth", 1, bool), numbers(struct.edges, "use_seam", 1, bool))
        yield from (numbers(layer.uv, "vector", 2) for layer in struct.uv_layers)
        yield np.array([group.weight for vertex in struct.vertices for group in vertex.groups])
    elif isinstance(struct, bpy.types.FCurve):
        yield from (
            numbers(struct.keyframe_points, "co", 2),
            numbers(struct.keyframe_points, "interpolation", 1, np.int32),
        )
    elif isinstance(struct, bpy.types.Image):
        yield struct.is_dirty, struct.packed_file and struct.packed_file.size
    elif isinstance(struct, bpy.types.Bone):
        yield np.array(struct.matrix_local).round(4) + 0, round(struct.length, 4)  # Edit Mode rounds them anew
