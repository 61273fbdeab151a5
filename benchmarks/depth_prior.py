"""What a depth prior adds on one viewpoint, with true depth bent by a scale, a shift and smooth noise in its place.

python benchmarks/depth_prior.py
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from kinerig.backend.fit.shape import Model
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.raster import draw
from scenes import Scene, bent_depth
from solving import as_estimate, axis_degrees, film


def depth_error(model: Model, scene: Scene) -> float:
    """The mean error of the visible surface's depth, in per cent, after one scale for the clip."""
    drawn, poses, ratios = (
        draw.Model.of(model.primitives, mesh_primitives(model.primitives)),
        as_estimate(model).camera_from_parts(),
        [],
    )
    for frame in range(0, len(scene.images), 5):
        depth = drawn.rasterise(poses[:, frame], model.cameras.lens[frame], model.cameras.size).depth
        ratios.append((depth / scene.depths.metres[frame])[(depth > 0) & (scene.parts[frame] >= 0)])
    return float(100 * np.abs(np.concatenate(ratios) / np.median(np.concatenate(ratios)) - 1).mean())


def main() -> None:
    for kind, moving_base in (("hinge", False), ("hinge", True), ("slide", False), ("rigid", False), ("pot", False)):
        filmed, cells = film(kind, 0, moving_base), []
        for prior in (None, bent_depth(filmed.scene.depths.metres, np.arange(0, 36, 7))):
            model = filmed.shape(filmed.solve(prior=prior))
            jointed = model.skeleton.joints and filmed.truth.joints
            axis = f", axis {axis_degrees(as_estimate(model), filmed.truth):.2f}°" if jointed else ""
            cells.append(f"depth {depth_error(model, filmed.scene):.2f}%{axis}")
        print(f"{kind + ' (moving base)' * moving_base:20} without: {cells[0]:28} with: {cells[1]}", flush=True)


if __name__ == "__main__":
    main()
