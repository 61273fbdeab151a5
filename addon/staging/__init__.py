"""Takes as things in a scene: what cuts and bends them, what is left out, and which are rendered together."""
