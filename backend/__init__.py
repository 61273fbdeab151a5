"""Reconstruction, in a process of its own. Nothing here imports bpy."""
