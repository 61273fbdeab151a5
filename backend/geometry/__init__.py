"""Cameras, rigid motion and superquadrics."""
