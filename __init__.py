"""Kinerig: a video of an articulated object becomes a rigged, keyed, textured model.

Blender calls the two functions below. They import late, since the backend shares this package and has no bpy.
"""


def register() -> None:
    from .addon import registration

    registration.register()


def unregister() -> None:
    from .addon import registration

    registration.unregister()
