"""Radiance fields: tracing rays through one, training it, and drawing it as a layer."""
