"""Cameras, parts and joints from tracks and outlines."""
