"""Kinerig: a video of an articulated object becomes a rigged, keyed, textured model."""
