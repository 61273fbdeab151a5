"""Time a full splat step (project, sort, composite, gradients) with the kernels and with the PyTorch reference."""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import torch
from kinerig.backend.device import best_device
from kinerig.backend.raster import splats as renderer
from kinerig.backend.raster.kernels import REFERENCE
from kinerig.backend.raster.silhouettes import render_silhouette
from kinerig.backend.raster.splats import Splats, plain_harmonics, render_splats
from scipy.spatial.transform import Rotation
from torch import Tensor

Step = Callable[[], object]
ROUNDS = 5  # the contenders take turns, so that a busy spell does not fall on one of them
SECONDS_PER_ROUND = 0.5
BALLS, PRIMITIVES = 12, 25


def scene(count: int, degree: int) -> tuple[Splats, Tensor]:
    """Balls on a floor before a wall, which fill the picture, and the splats' rotations as quaternions.

    As after training, the splats lie flat on the surfaces, overlap their neighbours several times, and vary widely in
    size, shape and opacity.
    """
    random = np.random.default_rng(0)
    flat = count // 4
    centres = random.uniform((-1.6, 0.1, 3), (1.6, 0.8, 5.5), (BALLS, 3))
    ball = random.integers(BALLS, size=count - 2 * flat)
    outwards = Rotation.random(len(ball), random).apply([0, 0, 1])
    floor = random.uniform((-3, 1.2, 2.5), (3, 1.2, 6), (flat, 3))
    wall = random.uniform((-3.7, -2.8, 6), (3.7, 1.2, 6), (flat, 3))
    means = np.vstack([floor, wall, centres[ball] + 0.4 * outwards])
    normals = np.vstack([np.repeat([[0, -1, 0], [0, 0, -1]], flat, 0), outwards])
    tangents = np.cross(normals, random.normal(size=(count, 3)))
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    rotations = np.stack([tangents, np.cross(normals, tangents), normals], 2)
    spacing = np.sqrt(75 / count)  # the surfaces come to 75 square units
    scales = spacing * random.lognormal(-0.5, 0.5, (count, 3)) * (1, 1, 0.1)
    harmonics = random.normal(0, 0.03, (count, (degree + 1) ** 2, 3))
    harmonics[:, :1] += plain_harmonics(torch.tensor(0.5 + 0.4 * np.sin(5 * means))).numpy()
    order = random.permutation(count)
    columns = means, rotations, scales, random.beta(1.5, 0.7, count), harmonics
    wxyz = np.roll(Rotation.from_matrix(rotations).as_quat(), 1, 1)
    *tensors, quaternions = (torch.tensor(values[order], dtype=torch.float32) for values in (*columns, wxyz))
    return Splats(*tensors), quaternions


def splat_steps(count: int, degree: int, size: tuple[int, int], device: torch.device) -> dict[str, Step]:
    """Each step draws colour, depth and alpha, and takes gradients from all three to the splats and the camera."""
    splats, quaternions = scene(count, degree)
    leaves = [tensor.to(device).requires_grad_() for tensor in (*vars(splats).values(), torch.eye(4))]
    lens = lens_for(size).to(device)
    slopes = [torch.randn(*size[::-1], *channels, device=device) for channels in ((3,), (), ())]

    def kernels() -> object:
        picture = render_splats(Splats(*leaves[:5]), leaves[5], lens, size)
        return torch.autograd.grad([picture.colour, picture.weighted_depth, picture.alpha], leaves, slopes)

    def reference() -> object:
        with patch.object(renderer, "kernels_for", lambda _device: REFERENCE):
            return kernels()

    steps = {"kernels": kernels, "reference": reference}
    if device.type == "cuda" and find_spec("gsplat"):
        steps["gsplat"] = gsplat_step([leaves[0], quaternions.to(device).requires_grad_(), *leaves[2:]], degree, size)
    return steps


def gsplat_step(leaves: list[Tensor], degree: int, size: tuple[int, int]) -> Step:
    from gsplat import rasterization

    fx, fy, cx, cy = lens_for(size).tolist()
    intrinsics = leaves[0].new_tensor([[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]])
    slopes = [torch.randn(1, *size[::-1], channels, device=intrinsics.device) for channels in (4, 1)]
    options = {"sh_degree": degree, "render_mode": "RGB+D", "rasterize_mode": "antialiased", "packed": False}

    def step() -> object:
        colour_and_depth, alpha, _ = rasterization(*leaves[:5], leaves[5][None], intrinsics, *size, **options)
        return torch.autograd.grad([colour_and_depth, alpha], leaves, slopes)

    return step


def outline_step(size: tuple[int, int], device: torch.device) -> Step:
    random = np.random.default_rng(0)
    poses = np.tile(np.eye(4), (PRIMITIVES, 1, 1))
    poses[:, :3, :3] = Rotation.random(PRIMITIVES, random).as_matrix()
    poses[:, :3, 3] = random.uniform((-1.2, -0.9, 3), (1.2, 0.9, 4), (PRIMITIVES, 3))
    shapes = (random.uniform(low, high, (PRIMITIVES, *k)) for low, high, *k in ((0.05, 0.5, 3), (0.02, 1, 2), (0.5, 1)))
    leaves = [torch.tensor(values, dtype=torch.float32, device=device).requires_grad_() for values in (poses, *shapes)]
    pose, half_size, roundness, opacities = leaves
    lens, slope = lens_for(size).to(device), torch.randn(size[::-1], device=device)
    return lambda: torch.autograd.grad(
        render_silhouette(pose, half_size, roundness, opacities, lens, size), leaves, slope
    )


def lens_for(size: tuple[int, int]) -> Tensor:
    return torch.tensor([0.83 * size[0], 0.83 * size[0], size[0] / 2, size[1] / 2])


def least_milliseconds(steps: dict[str, Step], device: torch.device) -> dict[str, float]:
    least = dict.fromkeys(steps, np.inf)
    for _ in range(ROUNDS):
        for name, step in steps.items():
            end = time.perf_counter() + SECONDS_PER_ROUND
            while (start := time.perf_counter()) < end:
                step()
                torch.get_device_module(device).synchronize()
                least[name] = min(least[name], 1000 * (time.perf_counter() - start))
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splats", type=int, default=30_000)
    parser.add_argument("--degree", type=int, default=3, choices=range(4))
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    options = parser.parse_args()
    size = tuple(options.size)
    print(f"{options.splats} splats of degree {options.degree} at {size[0]}x{size[1]}")
    for device in dict.fromkeys([torch.device("cpu"), best_device()]):
        print(f"{device}, {torch.get_num_threads()} threads")
        times = least_milliseconds(splat_steps(options.splats, options.degree, size, device), device)
        for name, milliseconds in times.items():
            print(f"  {name:10}{milliseconds:9.2f} ms{milliseconds / times['kernels']:8.1f} x")
        (outlines,) = least_milliseconds({"outlines": outline_step((320, 240), device)}, device).values()
        print(f"  outlines of {PRIMITIVES} primitives at 320x240: {outlines:.2f} ms")


if __name__ == "__main__":
    main()
