"""What has been read of the scene, as the shot that the backend renders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ...backend.take.asset import Mesh
from ...backend.take.shot import Guest, Instant, Shot
from ...backend.take.store import AnyTake
from ...backend.take.types import Take
from ..editing.reading import read_meshes
from ..staging.cast import read_edits
from ..takes import root_take
from .exposures import Exposure, picture_size

UNMOVED = 1e-5  # of the object's size: more than single precision leaves, less than any edit


def shutter_of(scene: bpy.types.Scene) -> float:
    return scene.render.motion_blur_shutter if scene.render.use_motion_blur else 0.0


def build_shot(cast: Sequence[bpy.types.Object], exposures: list[Exposure], names: list[str], folder: Path) -> Shot:
    """Of the first take, with the others as its guests. Textures are written under `folder`."""
    host, *guests = (_alone(root, place, exposures, names, folder / f"take-{place}") for place, root in enumerate(cast))
    return replace(host.shot, guests=tuple(guests))


def _alone(root: bpy.types.Object, place: int, exposures: list[Exposure], names: list[str], folder: Path) -> Guest:
    scene, render, (take_folder, take) = bpy.context.scene, bpy.context.scene.render, root_take(root)
    now, later = _instant(exposures, place, take), [each.later for each in exposures if each.later]
    shot = Shot(
        names=tuple(names),
        camera_from_world=now.camera_from_world,
        lens=now.lens,
        sizes=np.tile(picture_size(scene), (len(exposures), 1)),
        times=now.times,
        clipping=np.array([each.clipping for each in exposures]),
        poses=now.poses,
        meshes=_edited_meshes(root, take, folder) if isinstance(take, Take) else None,
        fps=render.fps / render.fps_base / scene.frame_step,
        pixel_aspect=render.pixel_aspect_x / render.pixel_aspect_y,
        edits=read_edits(root),
        later=_instant(later, place, take) if later else None,
        shutter=shutter_of(scene) if later else 0.0,
    )
    return Guest(str(take_folder), shot)


def _instant(exposures: list[Exposure], place: int, take: AnyTake) -> Instant:
    return Instant(
        np.array([each.camera_from_takes[place] for each in exposures]),
        np.array([each.lens for each in exposures]),
        np.array([each.stances[place].time for each in exposures]) - take.clip.first_frame,
        np.array([each.stances[place].poses for each in exposures]) if isinstance(take, Take) else None,
    )


def _edited_meshes(rig: bpy.types.Object, take: Take, folder: Path) -> tuple[Mesh, ...] | None:
    meshes = tuple(mesh for mesh in read_meshes(rig, folder) if mesh.primitive is not None)
    return None if _are_as_built(meshes, take) else meshes


def _are_as_built(meshes: tuple[Mesh, ...], take: Take) -> bool:
    surface, texture = take.surface, take.texture.read_bytes()
    if [(mesh.primitive, mesh.part) for mesh in meshes] != list(enumerate(take.primitives.part)):
        return False
    if any(file is None or file.read_bytes() != texture for file in {mesh.texture for mesh in meshes}):
        return False
    tolerance = UNMOVED * np.ptp(surface.vertices, axis=0).max()
    for mesh in meshes:
        own = surface.quad_primitive == mesh.primitive
        vertices = surface.vertices[np.unique(surface.quads[own])]
        if len(mesh.triangles) != 2 * own.sum() or mesh.vertices.shape != vertices.shape:
            return False
        is_mapped_alike = np.array_equal(np.unique(np.float32(mesh.uv)), np.unique(np.float32(surface.uv[own])))
        if not is_mapped_alike or np.abs(mesh.vertices - vertices).max() > tolerance:
            return False
    return True
