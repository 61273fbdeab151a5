"""PLY files: splats in the layout of 3D Gaussian Splatting, and the set's coloured mesh."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import KinerigError
from ..geometry.quads import triangles_of
from ..geometry.rigid import transform
from ..geometry.turns import matrix_from_wxyz, wxyz_from_matrix
from ..take.asset import Asset
from ..take.capture import StandIn
from ..take.edits import LABELS, UNEDITED, Edits
from ..take.types import Gaussians
from .edited import edited_splats

HARMONICS = 16  # per channel. Many viewers read no other number, so those that a take lacks are written as zero
LINEAR_BASIS = np.array([(0, -1, 0), (0, 0, 1), (-1, 0, 0)])  # the three linear harmonics of a direction
MARGIN = 1e-6  # keeps an opacity's logit finite
PROPERTIES = (
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{index}" for index in range(3)),
    *(f"f_rest_{index}" for index in range(3 * (HARMONICS - 1))),
    "opacity",
    *(f"scale_{index}" for index in range(3)),
    *(f"rot_{index}" for index in range(4)),
)


def write_ply(asset: Asset, path: Path, frame: int = 0, edits: Edits = UNEDITED) -> None:
    splats = asset.gaussians
    if splats is None or not len(splats.part):
        raise KinerigError("This rig has no splats: export it in another format, or reconstruct it again.")
    poses = asset.skeleton.world_from_rest()[:, frame]
    turns = poses[splats.part, :3, :3] @ matrix_from_wxyz(splats.wxyz)
    sheen = (LINEAR_BASIS @ poses[:, :3, :3] @ LINEAR_BASIS.T)[splats.part] @ splats.harmonics[:, 1:]
    centre, harmonics = transform(poses[splats.part], splats.centre), np.hstack([splats.harmonics[:, :1], sheen])
    posed = replace(splats, centre=centre, wxyz=wxyz_from_matrix(turns), harmonics=harmonics)
    write_splats(edited_splats(posed, LABELS.index("object"), edits), path)


def write_splats(splats: Gaussians, path: Path) -> None:
    """As they stand, whatever their parts."""
    opacity = splats.opacity.clip(MARGIN, 1 - MARGIN)[:, None]
    rest = np.zeros((len(splats.part), HARMONICS - 1, 3), np.float32)
    rest[:, : splats.harmonics.shape[1] - 1] = splats.harmonics[:, 1:]
    columns = (
        splats.centre,
        matrix_from_wxyz(splats.wxyz)[:, :, 2],
        splats.harmonics[:, 0],
        rest.swapaxes(1, 2).reshape(len(rest), -1),
        np.log(opacity / (1 - opacity)),
        np.log(np.maximum(splats.scale, np.finfo(np.float32).tiny)),
        splats.wxyz,
    )
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rest)}"]
    lines += [*(f"property float {name}" for name in PROPERTIES), "end_header", ""]
    path.write_bytes("\n".join(lines).encode() + np.hstack(columns, dtype="<f4").tobytes())


def write_mesh(mesh: StandIn, path: Path) -> None:
    import trimesh

    triangles, colours = triangles_of(mesh.quads), np.uint8((255 * mesh.colours).round())
    trimesh.Trimesh(mesh.vertices, triangles, vertex_colors=colours, process=False).export(path, "ply")
