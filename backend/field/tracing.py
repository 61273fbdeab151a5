"""Coarse-to-fine sampling: even steps find where each ray stops, and the fine samples go where those have weight."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..raster.marching import composite, locate, march, thickness
from ..raster.marching_cpu import GRID, START
from .space import Space

Query = Callable[[Tensor, Tensor], Tensor]  # from samples (n, 4) and the moment of each, to their raw channels

FOG = 0.02  # the optical thickness of a coarse step where the raw density is 0
ROUNDS = 8, 8, 16, 32, 64, 128, 512  # coarse steps, after each of which the rays that have stopped are dropped
SPENT = 2e-3  # share of a ray's light under which it has stopped
FINEST = 4.0  # fine samples in a step that stops a whole ray; their number goes with the root of the weight
UNLIKELY = 0.04  # those in any step in training, so that density can grow where there is none yet
WEIGHTLESS = 1e-3  # a step is left out of a picture under this weight


@dataclass(frozen=True)
class Traced:
    sums: Tensor  # (rays, CHANNELS)
    samples: Tensor  # (n, 4) the fine ones
    weights: Tensor  # (n,) of the coarse step that each is in
    work: int  # samples, coarse and fine


@dataclass(frozen=True)
class Steps:
    ray: Tensor
    end: Tensor  # in the ray's measure
    weight: Tensor  # the most that the stretch before the end may have


def trace(space: Space, query: Query, rays: Tensor, generator: torch.Generator | None = None) -> Traced:
    """With a generator the samples are drawn at random, for training."""
    if generator:
        rays = rays.clone()
        rays[:, START] -= space.stride * torch.rand(len(rays), generator=generator).to(rays.device)
    with torch.no_grad():
        steps = _coarse(space, query, rays)
        ray, s, widths, weights = _fine(steps, space.stride, generator)
    samples, lengths = locate(rays, ray, s, space.is_contracted)
    raw = query(samples, rays[:, GRID].index_select(0, ray))
    sums = composite(raw, lengths * widths * (FOG / space.stride), s, ray, len(rays))
    return Traced(sums, samples, weights, len(steps.ray) + len(ray))


def _coarse(space: Space, query: Query, rays: Tensor) -> Steps:
    alive, found = torch.arange(len(rays), device=rays.device), []
    taken, spent, last = torch.zeros_like(alive, dtype=torch.int32), *rays.new_zeros(2, len(rays))
    for most in ROUNDS:
        numbers, counts = march(rays, taken, space.stride, space.occupied, space.is_contracted, most)
        hit = counts.nonzero()[:, 0]
        rays, alive, spent, last, numbers = (each.index_select(0, hit) for each in (rays, alive, spent, last, numbers))
        slots = numbers.view(-1).nonzero()[:, 0]
        row, ends = slots // most, (rays[:, START, None] + numbers * space.stride).view(-1).index_select(0, slots)
        samples, lengths = locate(rays, row, ends, space.is_contracted)
        thick = rays.new_zeros(len(rays), most)
        thick.view(-1)[slots] = thickness(query(samples, rays[:, GRID].index_select(0, row)), FOG * lengths)
        # A surface may start anywhere before the step that finds it, and may let light on past that step.
        earlier = torch.cat([last[:, None], thick[:, :-1]], 1)
        lost = spent[:, None] + earlier.cumsum(1)
        light = (earlier - lost).exp()
        weight = torch.where(light > SPENT, light * -(-torch.maximum(thick, earlier)).expm1(), -1)
        found.append((alive.index_select(0, row), ends, weight.view(-1).index_select(0, slots)))
        going = ((numbers[:, -1] > 0) & ((-lost[:, -1]).exp() > SPENT)).nonzero()[:, 0]
        if not len(going):
            break
        state = rays, alive, lost[:, -1], thick[:, -1], numbers[:, -1]
        rays, alive, spent, last, taken = (each.index_select(0, going) for each in state)
    return Steps(*(torch.cat(each) for each in zip(*found, strict=True)))


def _fine(steps: Steps, stride: float, generator: torch.Generator | None) -> tuple[Tensor, ...]:
    """The inverse of the steps' cumulative rates, at even intervals: each sample's ray, measure, width and weight."""
    kept = (steps.weight > (-1 if generator else WEIGHTLESS)).nonzero()[:, 0]
    ray, ends, weights = (each.index_select(0, kept) for each in (steps.ray, steps.end, steps.weight))
    if generator:
        rates, shift = FINEST * weights.sqrt() + UNLIKELY, torch.rand(len(ray), generator=generator).to(ray.device)
    else:
        rates, shift = (FINEST * weights.sqrt()).ceil(), torch.full_like(weights, 0.5)
    counts = (rates - shift).ceil().long()
    used = counts.nonzero()[:, 0]
    used = used.index_select(0, ray.index_select(0, used).int().sort(stable=True)[1])
    counts = counts.index_select(0, used)
    own = torch.repeat_interleave(counts)
    step, number = used.index_select(0, own), torch.arange(len(own), device=ray.device)
    number = number - (counts.cumsum(0) - counts).index_select(0, own)
    widths = stride / rates.index_select(0, step)
    s = ends.index_select(0, step) - stride + (number + shift.index_select(0, step)) * widths
    return ray.index_select(0, step), s, widths, weights.index_select(0, step)
