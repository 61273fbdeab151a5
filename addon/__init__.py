"""The part of Kinerig that runs inside Blender: bpy, numpy and the standard library only."""
