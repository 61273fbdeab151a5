"""Wavefront OBJ, the one mesh format with a texture that every reader of URDF takes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..take.asset import Mesh
from ..views.formats import srgb_from_linear
from .looks import Look, split_vertices
from .shapes import THINNEST

MATERIALS = "looks.mtl"


def shown_colour(look: Look) -> np.ndarray:
    """(3,) sRGB: simulators put a material's numbers on the screen as they are."""
    return srgb_from_linear(np.array([look.colour]))[0].round(6)


def write_materials(folder: Path, looks: list[Look], copies: dict[Path, str]) -> None:
    lines = []
    for index, look in enumerate(looks):
        lines += [f"newmtl look-{index}", "Kd {:.6f} {:.6f} {:.6f}".format(*shown_colour(look)), "Ks 0 0 0"]
        lines += [f"map_Kd {copies[look.texture]}"] if look.texture else []
    (folder / MATERIALS).write_text("\n".join([*lines, ""]), encoding="ascii")


def write_mesh(path: Path, mesh: Mesh, look: int) -> None:
    points, normals, uv, triangles = split_vertices(_with_volume(mesh))
    sections = (
        f"mtllib {MATERIALS}\nusemtl look-{look}\n",
        _lines("v %.8g %.8g %.8g", points),
        _lines("vt %.6f %.6f", uv),
        _lines("vn %.5f %.5f %.5f", normals),
        _lines("f %d/%d/%d %d/%d/%d %d/%d/%d", triangles.repeat(3, axis=1) + 1),
    )
    path.write_text("".join(sections), encoding="ascii")


def write_hull(path: Path, points: np.ndarray, triangles: np.ndarray) -> None:
    path.write_text(_lines("v %.8g %.8g %.8g", points) + _lines("f %d %d %d", triangles + 1), encoding="ascii")


def _with_volume(mesh: Mesh) -> Mesh:
    """A flat mesh, such as a label, gets a back: MuJoCo refuses the whole model for one that encloses nothing."""
    offsets = mesh.vertices - mesh.vertices.mean(axis=0)
    axes = np.linalg.eigh(offsets.T @ offsets)[1]
    thickness, _, length = np.ptp(offsets @ axes, axis=0)
    if thickness >= THINNEST * length:
        return mesh
    behind = axes[:, 0] * (-1 if mesh.normals.sum(axis=(0, 1)) @ axes[:, 0] > 0 else 1)
    return replace(
        mesh,
        vertices=np.vstack([mesh.vertices, mesh.vertices + THINNEST * length * behind]),
        triangles=np.vstack([mesh.triangles, mesh.triangles[:, ::-1] + len(mesh.vertices)]),
        normals=np.vstack([mesh.normals, -mesh.normals[:, ::-1]]),
        uv=np.vstack([mesh.uv, mesh.uv[:, ::-1]]),
    )


def _lines(pattern: str, rows: np.ndarray) -> str:
    return f"{pattern}\n" * len(rows) % tuple(rows.ravel().tolist())
