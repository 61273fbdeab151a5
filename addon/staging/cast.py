"""Which takes of the scene are rendered together, and what is left out of each.

Two filmed rooms would stand in each other. So unless the user says otherwise, one take keeps its set and hands.
"""

from collections.abc import Iterator

import bpy

from ...backend.errors import KinerigError
from ...backend.take.edits import LABELS, Edits, Label
from ..editing.riders import ancestors
from ..record import chosen_root, is_root
from .tools import read_boxes, read_lattices, working


def enabled_roots() -> list[bpy.types.Object]:
    """Those that Blender's own render would show, in the Outliner's order of collections."""
    return list(dict.fromkeys(_roots_under(bpy.context.view_layer.layer_collection)))


def _roots_under(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    if layer.collection.hide_render:
        return
    if not layer.exclude:
        yield from (each for each in layer.collection.objects if is_root(each) and not each.hide_render)
    for child in layer.children:
        yield from _roots_under(child)


def cast_of(root: bpy.types.Object) -> list[bpy.types.Object]:
    """What a render of `root` shows. First comes the take whose room it is, whichever is selected."""
    roots = (bpy.context.scene.kinerig_render.together and enabled_roots()) or [root]
    leader = _leader(roots)

    def rank(each: bpy.types.Object) -> tuple[bool, ...]:
        return "set" in _removed(each, roots), not _is_room(each), each != leader

    return sorted(roots, key=rank)


def labels_of(root: bpy.types.Object) -> tuple[Label, ...]:
    """Those that can be removed from it."""
    return tuple(label for label in LABELS if label in root.kinerig.labels)


def removed_labels(root: bpy.types.Object) -> tuple[Label, ...]:
    roots = enabled_roots() if bpy.context.scene.kinerig_render.together else []
    return _removed(root, roots if root in roots else [root])


def remove_label(root: bpy.types.Object | None, label: Label, is_removed: bool = True) -> None:
    """Leave the "object", the "hands" or the "set" out of the take's renders, or with False keep it in."""
    root = chosen_root(root)
    record = root.kinerig
    if label not in labels_of(root):
        known = " or ".join(map(repr, labels_of(root))) or "nothing, since no object was marked in it"
        raise KinerigError(f"{root.name} has no label {label!r}: it can be rendered without {known}.")
    record.kept, record.removed = record.kept - {label}, record.removed - {label}
    if is_removed:
        record.removed |= {label}
    else:
        record.kept |= {label}


def read_edits(root: bpy.types.Object) -> Edits:
    """As they stand now."""
    return Edits(read_boxes(root), read_lattices(root), removed_labels(root))


def _removed(root: bpy.types.Object, roots: list[bpy.types.Object]) -> tuple[Label, ...]:
    record = root.kinerig
    rooms = [each for each in roots if _is_room(each) and _holds_on(each)]
    is_visitor = not _holds_on(root) and not record.is_cut_out and (bool(rooms) or root != _leader(roots))
    removed = record.removed | ({"set", "hands"} - record.kept if is_visitor else set())
    return tuple(label for label in labels_of(root) if label in removed)


def _is_room(root: bpy.types.Object) -> bool:
    """Whether its set would fill the picture."""
    return not root.kinerig.is_cut_out and not working(root, "crop")


def _holds_on(root: bpy.types.Object) -> bool:
    """Whether it keeps its set in any company: by the user's choice, or because it has nothing else."""
    return "set" in root.kinerig.kept or "set" not in root.kinerig.labels


def _leader(roots: list[bpy.types.Object]) -> bpy.types.Object:
    """Of those with an object and a room, the one whose camera films the scene, or else the first."""
    scene = bpy.context.scene
    camera = next((marker.camera for marker in scene.timeline_markers if marker.camera), scene.camera)
    able = [each for each in roots if "set" in each.kinerig.labels and not each.kinerig.is_cut_out] or roots
    return next((each for each in (ancestors(camera) if camera else ()) if each in able), able[0])
