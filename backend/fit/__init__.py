"""Shape and look: primitives fitted to the footage, their meshes and their texture."""
