"""Training free Gaussians against the photos."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor

from ..device import best_device
from ..fit.loop import Group, train
from ..footage.glimpse import evenly
from ..geometry.rigid import unit
from ..models.gaussians import stored
from ..models.solids import tensor
from ..quality import Effort
from ..raster.splats import render_splats
from ..take.capture import SplatSet
from .cloud import Cloud
from .likeness import WINDOW, unlikeness
from .photos import CLEAR, Photo
from .seeds import Seeds, usual_distance

COARSE = 0.1  # share of the steps that see the photos at half their size
GROWN = 0.5  # share of the steps by which the splats have reached their number
ROUND = 100  # steps between changes to the splats' number
ROUNDS = 12  # of such changes, however short the training
PIXELS_PER_SPLAT = 30  # of all the photos together; more splats would learn each photo's own noise
FEWEST_SPLATS = 1000  # that are allowed, however small the photos
FADING = 0.0005  # the charge for opacity, on which splats that no picture needs fade away
EXPOSURE_RATE = 2e-3  # of the logarithm of each photo's gain in each channel
NEAR = 0.05  # of the usual distance to the set; nothing nearer to a camera is drawn
# For each degree of harmonics, the spread of the directions from which the set must have been seen, as the mean
# distance between unit vectors. With less, they fit the photos and go wild beside them.
SPREADS = (0.1, 0.35, 0.6)
SAMPLES = 64  # seeds and cameras that the spread is measured on


def train_splats(
    photos: list[Photo], seeds: Seeds, is_cut_out: bool, effort: Effort, report: Callable[[float], None]
) -> SplatSet:
    device, rng, steps = best_device(), np.random.default_rng(0), effort.count_steps(len(photos))
    eyes = np.array([photo.view.eye for photo in photos])
    degree, near = _degree(seeds, eyes), NEAR * usual_distance(seeds, [photo.view for photo in photos])
    pixels = sum(np.count_nonzero(photo.pixels[..., 3] >= CLEAR) for photo in photos)
    budget = min(effort.gaussians, max(pixels // PIXELS_PER_SPLAT, FEWEST_SPLATS))
    cloud = Cloud(_thinned(seeds, budget // 3, rng), eyes, degree, device)
    first_count = len(cloud)
    interval = len(photos) * ceil(min(ROUND, steps / ROUNDS) / len(photos))  # whole passes over the photos
    halved = [photo.within(max(photo.view.size) / 2) for photo in photos]
    order = np.concatenate([rng.permutation(len(photos)) for _ in range(steps // len(photos) + 1)])
    # A camera changes its exposure as it goes. Pictures with alpha are rendered or prepared, and do not.
    gains = torch.zeros(len(photos), 3, device=device, requires_grad=True)

    def loss_at(step: int) -> Tensor:
        photo, splats = (halved if step < COARSE * steps else photos)[order[step]], cloud.splats()
        camera, lens = tensor(photo.view.camera_from_world, device), tensor(photo.view.lens, device)
        drawn = render_splats(splats, camera, lens, photo.view.size, near=near)
        pulls = drawn.screen_gradients  # a hook that held the whole rendering would keep every step's graph alive
        splats.opacities.register_hook(lambda _: cloud.note(pulls))
        colour = drawn.colour if is_cut_out else _exposed(drawn.colour, (gains[order[step]] - gains.mean(0)).exp())
        # Before a backdrop that keeps changing, the only way to match a photo is to match its alpha too.
        backdrop, (above, before) = tensor(rng.random(3), device), rng.integers(WINDOW, size=2).tolist()
        filmed = torch.as_tensor(photo.pixels, device=device)
        misfit = unlikeness(colour, drawn.alpha, filmed, backdrop, (above, before))
        return misfit + FADING / budget * splats.opacities.sum()

    def after_step(step: int) -> None:
        if (step + 1) % interval == 0 and step + interval < steps:
            grown, is_growing = min((step + 1) / (GROWN * steps), 1), step - interval < GROWN * steps
            cloud.adapt(round(first_count + (budget - first_count) * grown) if is_growing else 0)
        report((step + 1) / steps)

    train([Group([gains], EXPOSURE_RATE)], loss_at, steps, (1, 0.1), after_step, [cloud.shapes, cloud.looks])
    with torch.no_grad():
        splats = cloud.splats()
    splats = replace(splats, harmonics=splats.harmonics[:, : (degree + 1) ** 2])
    return SplatSet(stored(splats, torch.zeros(len(cloud), dtype=torch.int64)), near, is_cut_out)


def _exposed(colour: Tensor, gain: Tensor) -> Tensor:
    """By whole rows, which is several times as fast as broadcasting over three channels."""
    return (colour.flatten(1) * gain.repeat(colour.shape[1])).view_as(colour)


def _degree(seeds: Seeds, eyes: np.ndarray) -> int:
    sights = unit(seeds.centre[evenly(len(seeds.centre), SAMPLES), None] - eyes[evenly(len(eyes), SAMPLES)])
    spreads = np.linalg.norm(sights[:, None] - sights[:, :, None], axis=3).mean((1, 2))
    return int(np.searchsorted(SPREADS, np.median(spreads)))


def _thinned(seeds: Seeds, most: int, rng: np.random.Generator) -> Seeds:
    if len(seeds.centre) <= most:
        return seeds
    kept = np.sort(rng.choice(len(seeds.centre), most, replace=False))
    wider = seeds.width[kept] * np.sqrt(len(seeds.centre) / most)
    return replace(seeds, centre=seeds.centre[kept], width=wider, colour=seeds.colour[kept])
