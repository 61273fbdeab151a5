"""What refinement, cloning and deformation each add, by reconstructing with one of them switched off.

    python benchmarks/ablation.py            the test scenes, with their true cameras and masks
    python benchmarks/ablation.py FOLDER     each FOLDER/NAME that holds video.mp4, transforms.json, masks/, truth.npz
                                             and perhaps depth/

truth.npz holds `vertices`, `faces`, `vertex_part` and `poses` (parts, frames, 4, 4). Lengths are in object radii.
`chamfer` is 1000 times the sum of the mean squared distances both ways, from the surface that shows from eight
directions above and around. `epe` is the mean error of true points when the nearest found part carries them.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from kinerig.backend.fit.refine import refine
from kinerig.backend.fit.shape import Model
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.footage.inputs import Request
from kinerig.backend.geometry import rigid
from kinerig.backend.pipeline import reconstruct
from kinerig.backend.quality import DEFAULT, PRESETS
from kinerig.backend.raster import draw
from kinerig.backend.raster.triangles import rasterise
from kinerig.backend.take.types import Primitives, Skeleton
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from scenes import drifted, landmarks_of, make_scene

SCENES = ("hinge", "slide", "chain", "pot", "lifted")
VARIANTS = {
    "everything": PRESETS[DEFAULT],
    "no refinement": replace(PRESETS[DEFAULT], rounds=0),
    "no cloning": replace(PRESETS[DEFAULT], cloning=False),
    "no deformation": replace(PRESETS[DEFAULT], deformation=False),
}
FRAMES, CLOUD, LOOK_SIDE = 4, 150_000, 48


@dataclass(frozen=True)
class Moving:
    vertices: np.ndarray
    faces: np.ndarray
    vertex_part: np.ndarray
    poses: np.ndarray

    @classmethod
    def of(cls, primitives: Primitives, skeleton: Skeleton) -> "Moving":
        model = draw.Model.of(primitives, mesh_primitives(primitives))
        return cls(model.vertices, model.triangles, model.vertex_part, skeleton.world_from_rest())

    def mesh(self, frame: int) -> trimesh.Trimesh:
        posed = rigid.transform(self.poses[self.vertex_part, frame], self.vertices)
        return trimesh.Trimesh(posed, self.faces, process=False)

    def paths(self, frame: int, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """(n, frames, 3) of points that lie on these faces at `frame`."""
        since = self.poses @ rigid.invert(self.poses[:, frame, None])
        return rigid.transform(since[self.vertex_part[self.faces[faces, 0]]], points[:, None])


def outer_points(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """What shows from eight directions, and its faces."""
    turns = Rotation.from_euler("zx", [(45 * k, 110 + 35 * (k % 2)) for k in range(8)], degrees=True).as_matrix()
    lens, points, faces = np.array([4, 4, 0.5, 0.5]) * LOOK_SIDE, [], []
    for turn in turns:
        corners = (mesh.triangles - mesh.bounds.mean(0)) @ turn.T + (0, 0, 4 * mesh.scale)
        seen = rasterise(corners, lens, (LOOK_SIDE, LOOK_SIDE))
        faces.append(seen.face[seen.face >= 0])
        points.append(np.einsum("nk,nki->ni", seen.barycentrics[seen.face >= 0], mesh.triangles[faces[-1]]))
    return np.vstack(points), np.concatenate(faces)


def score(found: Moving, true: Moving) -> tuple[float, float]:
    radius, rows = true.mesh(0).scale / 2, []
    for frame in np.linspace(0, true.poses.shape[1] - 1, FRAMES).astype(int):
        ours, theirs = found.mesh(frame), true.mesh(frame)
        (cloud, cloud_faces), (true_cloud, _) = (
            trimesh.sample.sample_surface(m, CLOUD, seed=0) for m in (ours, theirs)
        )
        points, faces = outer_points(theirs)
        missing, nearest = KDTree(cloud, balanced_tree=False).query(points)
        extra = KDTree(true_cloud, balanced_tree=False).query(outer_points(ours)[0])[0]
        astray = found.paths(frame, points, cloud_faces[nearest]) - true.paths(frame, points, faces)
        chamfer = 1e3 * (np.square(missing).mean() + np.square(extra).mean()) / radius**2
        rows.append((chamfer, np.linalg.norm(astray, axis=-1).mean() / radius))
    return tuple(np.mean(rows, axis=0))


def own_clips(scratch: Path) -> Iterator[tuple[str, Request, Moving]]:
    for name in SCENES:
        scene, folder = make_scene(name, orbit_degrees=140, frame_count=60, size=(480, 360)), scratch / name
        masks, cameras = scene.write_masks(folder / "masks"), scene.write_transforms(folder / "transforms.json")
        request = Request(scene.write_video(folder / "video.mp4"), cameras=cameras, masks=masks)
        yield name, request, Moving.of(scene.primitives, scene.skeleton)


def given_clips(folder: Path) -> Iterator[tuple[str, Request, Moving]]:
    for truth in sorted(folder.glob("*/truth.npz")):
        clip, arrays = truth.parent, np.load(truth)
        depth = clip / "depth" if (clip / "depth").is_dir() else None
        request = Request(clip / "video.mp4", None, clip / "transforms.json", clip / "masks", depth)
        yield clip.name, request, Moving(*(arrays[name] for name in ("vertices", "faces", "vertex_part", "poses")))


def show(clip: str, variant: str, primitives: Primitives, skeleton: Skeleton, true: Moving) -> None:
    chamfer, epe = score(Moving.of(primitives, skeleton), true)
    print(f"{clip:16}{variant:16}{len(primitives.part):10}{chamfer:9.3f}{epe:9.4f}", flush=True)


def main() -> None:
    print(f"{'clip':16}{'variant':16}{'primitives':>10}{'chamfer':>9}{'epe':>9}")
    with TemporaryDirectory() as scratch:
        for name, request, true in given_clips(Path(sys.argv[1])) if sys.argv[1:] else own_clips(Path(scratch)):
            has_free_part = False
            for variant, quality in VARIANTS.items():
                if quality.deformation or has_free_part:
                    take = reconstruct(request, Path(scratch) / "takes" / name, lambda _: None, quality)
                    has_free_part = any(joint.kind == "free" for joint in take.skeleton.joints)
                    show(name, variant, take.primitives, take.skeleton, true)

        # The network apart from the solver: the true shape, and poses that have drifted by a known amount.
        scene = make_scene("lifted")
        model = Model(scene.cameras, drifted(scene.skeleton), scene.primitives, landmarks_of(scene), True)
        frames, true = scene.write_frames(Path(scratch) / "drifted"), Moving.of(scene.primitives, scene.skeleton)
        for variant in ("everything", "no deformation"):
            result = refine(frames, scene.masks, model, VARIANTS[variant], lambda _: None)
            show("lifted, drifted", variant, result.primitives, result.skeleton, true)


if __name__ == "__main__":
    main()
