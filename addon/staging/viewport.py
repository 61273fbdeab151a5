"""Boxes and lattices as modifiers on a take's own objects, so that they show, and play without the add-on."""

import bpy
from bpy.app.handlers import persistent

from ..editing.riders import SET, STAGING, STAND_IN, is_staging
from ..record import is_rig, is_root
from .tools import is_tool, working

Cut = tuple[bpy.types.Object, str]  # a box, and the label of its node: all else about it that the nodes hold
MOST_LEVELS, MOST_FACES = 3, 10_000  # of a rig's mesh, split so that a flat side of one face can bend and be cut
SPACING = 180  # between nodes, in the editor


@persistent
def follow_tools(scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
    """Tools are also duplicated, deleted and disabled with Blender's own commands."""
    updated = (update.id.original for update in graph.updates)
    if graph.id_type_updated("COLLECTION") or any(
        isinstance(each, bpy.types.Object) and is_tool(each) for each in updated
    ):
        for root in list(filter(is_root, scene.objects)):
            show_edits(root)


def show_edits(root: bpy.types.Object) -> None:
    """Changes nothing where all is as it should be."""
    made = (each for each in root.children if each.kinerig.is_member or STAND_IN in each)
    pieces = [each for each in made if each.type in ("MESH", "POINTCLOUD") and each.is_editable]
    lattices = working(root, "bend")
    cuts = [(box, f"{box.kinerig.tool} {box.empty_display_size}") for box in working(root, "crop", "remove")]
    trees = {each.node_group for piece in pieces for each in _own(piece) if each.type == "NODES"} - {None}
    tree = next((each for each in trees if _cuts_of(each) == cuts), None)
    tree = (tree or _cutter(cuts)) if cuts and pieces else None
    for piece in pieces:
        wanted = [*(lattices if piece.type == "MESH" else ()), *filter(None, [tree])]
        acting = (each for each in _own(piece) if each.type != "SUBSURF")
        found = [each.object if each.type == "LATTICE" else each.node_group for each in acting]
        if found != wanted or bool(_own(piece)) != bool(wanted):
            _set_modifiers(piece, wanted, is_rig(root) and piece.type == "MESH" and piece.get(STAND_IN) != SET)
    for unused in [each for each in trees if not each.users]:
        bpy.data.node_groups.remove(unused)


def _own(piece: bpy.types.Object) -> list[bpy.types.Modifier]:
    return list(filter(is_staging, piece.modifiers))


def _set_modifiers(piece: bpy.types.Object, wanted: list[bpy.types.ID], is_coarse: bool) -> None:
    for modifier in _own(piece):
        piece.modifiers.remove(modifier)
    if wanted and is_coarse:
        detail = piece.modifiers.new(STAGING["SUBSURF"], "SUBSURF")
        levels = sum(len(piece.data.polygons) * 4**level <= MOST_FACES for level in range(1, MOST_LEVELS + 1))
        detail.subdivision_type, detail.levels, detail.render_levels = "SIMPLE", levels, levels
        detail.use_limit_surface, detail.use_custom_normals, detail.uv_smooth = False, True, "NONE"
    for each in wanted:
        if isinstance(each, bpy.types.Object):
            piece.modifiers.new(STAGING["LATTICE"], "LATTICE").object = each
        else:
            piece.modifiers.new(STAGING["NODES"], "NODES").node_group = each


def _cuts_of(tree: bpy.types.NodeTree) -> list[Cut]:
    nodes = sorted((node for node in tree.nodes if node.type == "OBJECT_INFO"), key=lambda node: node.name)
    return [(node.inputs[0].default_value, node.label) for node in nodes]


def _cutter(cuts: list[Cut]) -> bpy.types.NodeTree:
    """Deletes each point that is outside every box that crops, or inside one that removes."""
    tree = bpy.data.node_groups.new(STAGING["NODES"], "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")

    def add(kind: str, *inputs: object, **settings: object) -> bpy.types.Node:
        node = tree.nodes.new(kind)
        node.location.x = SPACING * len(tree.nodes)
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, value in zip(node.inputs, inputs, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, socket)
            else:
                socket.default_value = value
        return node

    position, outside = add("GeometryNodeInputPosition").outputs[0], {}
    for box, label in cuts:
        corner = (box.empty_display_size,) * 3
        placed = add("GeometryNodeObjectInfo", box, transform_space="RELATIVE", label=label).outputs["Transform"]
        point = add("FunctionNodeTransformPoint", position, add("FunctionNodeInvertMatrix", placed).outputs[0])
        for operation in ("ABSOLUTE", "MAXIMUM", "DISTANCE"):
            others = [corner] * (operation != "ABSOLUTE")
            point = add("ShaderNodeVectorMath", point.outputs[0], *others, operation=operation)
        outside[box] = point.outputs["Value"]  # how far, which is true above zero
    is_gone: object = any(box.kinerig.tool == "crop" for box in outside)
    for kind, operation in (("crop", "AND"), ("remove", "IMPLY")):
        for box in (box for box in outside if box.kinerig.tool == kind):
            is_gone = add("FunctionNodeBooleanMath", outside[box], is_gone, operation=operation).outputs[0]
    add("NodeGroupOutput", add("GeometryNodeDeleteGeometry", add("NodeGroupInput").outputs[0], is_gone).outputs[0])
    return tree
