"""Stepping along rays past empty space, and compositing the samples on them. Each has its reference here.

A ray is walked in a measure `s` that is the distance up to the ray's knee, and goes evenly in inverse distance from
there, to infinity at twice the knee. Rays are rows of a float32 table, whose columns `marching_cpu` names.
"""

from typing import Any

import torch
from torch import Tensor

from . import marching_cpu
from .hash_grid import in_cube
from .marching_cpu import CHANNELS, COLUMNS, DENSEST, DIRECTION, END, GRID, KNEE, MOMENTS, ORIGIN, SPREAD, START
from .threads import arrays_of, on_every_thread


def distance_at(s: Tensor, knee: Tensor) -> Tensor:
    return torch.where(s < knee, s, knee * knee / (2 * knee - s).clamp(min=1e-6))


def measure_at(distance: Tensor, knee: Tensor) -> Tensor:
    return torch.where(distance < knee, distance, 2 * knee - knee * knee / distance)


def march(
    rays: Tensor, taken: Tensor, stride: float, grids: Tensor, is_contracted: bool, most: int
) -> tuple[Tensor, Tensor]:
    """The next steps that end in an occupied cell: their numbers (rays, most), and how many each ray has.

    Step `k` ends at START + k * stride, and each ray goes on from the step `taken`. `grids` is bool, of
    (grids, side, side, side).
    """
    if rays.device.type != "cpu":
        return reference_march(rays, taken, stride, grids, is_contracted, most)
    if rays.shape[1:] != (COLUMNS,) or len(set(grids.shape[1:])) != 1:
        raise ValueError("The rays or the grids have the wrong shape.")
    steps, counts = torch.zeros(len(rays), most, dtype=torch.int32), torch.empty(len(rays), dtype=torch.int32)
    arrays = arrays_of(rays, taken, grids, steps, counts)
    on_every_thread(marching_cpu.march, *arrays, stride, is_contracted)
    return steps, counts


def reference_march(
    rays: Tensor, taken: Tensor, stride: float, grids: Tensor, is_contracted: bool, most: int
) -> tuple[Tensor, Tensor]:
    count = max(int(((rays[:, END] - rays[:, START]).max() / stride).ceil()), most)
    numbers, side = torch.arange(1, count + 1, device=rays.device), grids.shape[1]
    s = rays[:, START, None] + numbers * stride
    places = rays[:, None, ORIGIN] + distance_at(s, rays[:, KNEE, None])[..., None] * rays[:, None, DIRECTION]
    x, y, z = (in_cube(places, is_contracted) * side).long().clamp(0, side - 1).unbind(-1)
    hits = grids[rays[:, GRID, None].long(), x, y, z] & (s < rays[:, END, None]) & (numbers > taken[:, None])
    first = hits.byte().sort(dim=1, descending=True, stable=True)[1][:, :most]
    return (numbers[first] * hits.gather(1, first)).int(), hits.sum(1).clamp(max=most).int()


def locate(rays: Tensor, ray: Tensor, s: Tensor, is_contracted: bool) -> tuple[Tensor, Tensor]:
    """Places and the cone's widths (n, 4); and the length for a unit of `s`, which shrinks as space is squeezed."""
    if rays.device.type != "cpu":
        return reference_locate(rays, ray, s, is_contracted)
    samples, lengths = s.new_empty(len(s), 4), torch.empty_like(s)
    marching_cpu.locate(*arrays_of(rays, ray, s, samples, lengths), is_contracted)
    return samples, lengths


def reference_locate(rays: Tensor, ray: Tensor, s: Tensor, is_contracted: bool) -> tuple[Tensor, Tensor]:
    own = rays[ray]
    distance = distance_at(s, own[:, KNEE])
    places = own[:, ORIGIN] + distance[:, None] * own[:, DIRECTION]
    squeeze = places.square().sum(1).clamp(min=1) if is_contracted else 1
    lengths = (distance / own[:, KNEE]).clamp(min=1).square() / squeeze
    return torch.cat([places, (distance * own[:, SPREAD])[:, None]], 1), lengths


def thickness(raw: Tensor, lengths: Tensor) -> Tensor:
    """Optical, of samples whose first raw channel is the logarithm of their density."""
    return raw[:, 0].clamp(max=DENSEST).exp() * lengths


def composite(raw: Tensor, lengths: Tensor, s: Tensor, ray: Tensor, count: int) -> Tensor:
    """(count, CHANNELS) sums of Tᵢ(1 - exp(-σᵢδᵢ)) times: 1, the sigmoids of the raw channels, and lastly s and s².

    The samples come in order of their ray, and from near to far.
    """
    if raw.shape != (len(s), CHANNELS):
        raise ValueError(f"A sample has {CHANNELS} channels.")
    return (_Composite.apply if raw.device.type == "cpu" else reference_composite)(raw, lengths, s, ray, count)


def reference_composite(raw: Tensor, lengths: Tensor, s: Tensor, ray: Tensor, count: int) -> Tensor:
    thick = thickness(raw, lengths).clamp(max=marching_cpu.OPAQUE)
    before = thick.cpu().double().cumsum(0) - thick.cpu()  # not every accelerator has double precision
    before = (before - before[torch.searchsorted(ray, ray).cpu()]).float().to(raw.device)
    values = torch.cat([torch.ones_like(s)[:, None], raw[:, 1:MOMENTS].sigmoid(), torch.stack([s, s * s], 1)], 1)
    weights = (-before).exp() * -(-thick).expm1()
    return raw.new_zeros(count, CHANNELS).index_add(0, ray, weights[:, None] * values)


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, raw: Tensor, lengths: Tensor, s: Tensor, ray: Tensor, count: int) -> Tensor:
        starts, sums = torch.searchsorted(ray, torch.arange(count + 1)), raw.new_empty(count, CHANNELS)
        context.inputs = arrays_of(raw, lengths, s, starts, sums)
        on_every_thread(marching_cpu.composite, *context.inputs)
        return sums

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        by_raw = torch.empty(context.inputs[0].shape)
        on_every_thread(marching_cpu.composite_slopes, *context.inputs, slopes.contiguous().numpy(), by_raw.numpy())
        return by_raw, None, None, None, None
