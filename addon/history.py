"""Keeping in step with what is done through Blender's own tools: undo, opening a file, and edits."""

import bpy
from bpy.app.handlers import persistent

from .editing.bone_shapes import follow_limits
from .operators import solved_camera
from .placing import views
from .retarget.duplicates import adopt_duplicates
from .running import LEFT_BEHIND, status
from .staging.viewport import follow_tools

_over_footage: set[int] = set()  # addresses of 3D views


@persistent
def note_views(*_: object) -> None:
    _over_footage.clear()
    for view in views():
        if view.use_local_camera and view.camera and view.camera.kinerig.is_member:
            _over_footage.add(view.as_pointer())


@persistent
def restore_views(*_: object) -> None:
    """Undoing a correction takes away the camera that they looked through, and brings back its forerunner."""
    for view in views():
        is_lost = view.as_pointer() in _over_footage and not (view.camera and view.camera.kinerig.is_member)
        if is_lost and (camera := solved_camera(bpy.context)):
            view.camera = camera


@persistent
def forget_message(*_: object) -> None:
    if status.message != LEFT_BEHIND:  # which loading a file has only just caused
        status.message = ""


_handlers = bpy.app.handlers
HANDLERS = [
    *((event, note_views) for event in (_handlers.undo_pre, _handlers.redo_pre)),
    *((event, restore_views) for event in (_handlers.undo_post, _handlers.redo_post)),
    *((event, forget_message) for event in (_handlers.undo_post, _handlers.redo_post, _handlers.load_post)),
    *((_handlers.depsgraph_update_post, handler) for handler in (follow_limits, adopt_duplicates, follow_tools)),
]
