"""An asset from a take, and at another size. Needs only numpy."""

from dataclasses import replace

import numpy as np

from ..geometry.quads import triangles_of
from ..geometry.rigid import unit
from ..take.asset import Asset, Mesh
from ..take.scaling import scaled_object
from ..take.types import Surface, Take

CRISP_EDGE = np.radians(40)  # faces that meet at more than this are shaded apart


def asset_of(take: Take) -> Asset:
    """With the names and the shading that it gets in Blender."""
    joints, surface = take.skeleton.joints, take.surface
    names = ("Base", *(f"{joint.kind.title()} {part}" for part, joint in enumerate(joints, 1)))
    normals, meshes = _corner_normals(surface), []
    for row, part in enumerate(take.primitives.part.tolist()):
        own = surface.quad_primitive == row
        used, triangles = np.unique(triangles_of(surface.quads[own]), return_inverse=True)
        meshes.append(
            Mesh(
                f"{names[part]} shape {np.sum(take.primitives.part[: row + 1] == part)}",
                part,
                surface.vertices[used],
                triangles.reshape(-1, 3),
                triangles_of(normals[own]),
                triangles_of(surface.uv[own]),
                take.texture,
                primitive=row,
            )
        )
    limits = np.array([joint.limits for joint in joints]).reshape(-1, 2)
    return Asset(
        take.clip.name, take.clip.fps, names, take.skeleton, limits, take.primitives, tuple(meshes), take.gaussians
    )


def scaled(asset: Asset, factor: float) -> Asset:
    is_slide = np.array([joint.kind == "slide" for joint in asset.skeleton.joints])
    return replace(
        scaled_object(asset, factor),
        limits=asset.limits * np.where(is_slide, factor, 1)[:, None],
        meshes=tuple(replace(mesh, vertices=factor * mesh.vertices) for mesh in asset.meshes),
    )


def _corner_normals(surface: Surface) -> np.ndarray:
    """(q, 4, 3) each quad counts by its area, so that a flat side stays flat up to its bevel."""
    corners = surface.vertices[surface.quads]
    areas = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    order = np.argsort(surface.quads, axis=None)
    vertex = surface.quads.ravel()[order]
    place = np.arange(len(vertex)) - np.searchsorted(vertex, vertex)
    around = np.zeros((len(surface.vertices), place.max() + 1, 3))
    around[vertex, place] = areas[order // 4]
    neighbours = around[surface.quads]
    alike = np.einsum("qcnx,qx->qcn", neighbours, unit(areas))
    is_smooth = alike > np.cos(CRISP_EDGE) * np.linalg.norm(neighbours, axis=-1)
    return unit((neighbours * is_smooth[..., None]).sum(axis=2))
