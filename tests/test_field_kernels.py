"""The hash grid and marching against their references, and sampling on fields that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from kinerig.backend.field.space import grown, open_space
from kinerig.backend.field.tracing import trace
from kinerig.backend.layers.view import View
from kinerig.backend.raster import marching
from kinerig.backend.raster.hash_grid import Levels, contracted, encode, expanded, reference_encode
from kinerig.backend.raster.marching_cpu import CHANNELS, KNEE, MOMENTS
from still_scenes import camera, lens
from torch.testing import assert_close

SIZE = 24, 18
VIEW = View(np.linalg.inv(camera(20)), lens(SIZE), SIZE)
either_space = pytest.mark.parametrize("is_contracted", [False, True])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def space_and_rays(is_contracted):
    space = open_space(np.zeros(3), 1.0, is_contracted, 1.0, torch.device("cpu"))
    pixels = torch.cartesian_prod(*map(torch.arange, SIZE))
    return space, space.rays(space.camera(VIEW), pixels, torch.zeros(len(pixels)), 0.1, np.inf)[0]


@either_space
def test_the_hash_grid_and_its_slopes_are_the_reference_s(is_contracted):
    levels = Levels((4, 9, 30, 200), 1 << 11, is_contracted)
    table = torch.randn(levels.entries, 4, requires_grad=True)
    places = (3 if is_contracted else 0.99) * (2 * torch.rand(301, 3) - 1)
    samples = torch.cat([places, 0.1 * torch.rand(301, 1)], 1).requires_grad_(not is_contracted)
    found, expected = (method(table, samples, levels, 0.004) for method in (encode, reference_encode))
    assert_close(found, expected, atol=1e-4, rtol=1e-3)
    inputs, slopes = (table,) if is_contracted else (table, samples), torch.randn_like(found)
    assert_close(*(torch.autograd.grad(each, inputs, slopes) for each in (found, expected)), atol=2e-3, rtol=1e-3)


def test_a_wide_cone_reads_only_the_coarse_levels():
    levels = Levels((4, 200), 1 << 11, False)
    narrow, wide = encode(torch.ones(levels.entries, 4), torch.tensor([[0, 0, 0, 0.001], [0, 0, 0, 0.1]]), levels, 0)
    assert narrow.min() > 0.99 and wide[:4].min() > 0.99 and not wide[4:].any()


def test_places_that_are_not_numbers_stay_within_the_table():
    levels = Levels((4, 200), 1 << 11, True)
    samples = torch.tensor([[np.nan, np.inf, -np.inf, 0], [1e30, -1e30, 0, 0]])
    assert encode(torch.ones(levels.entries, 4), samples, levels, 0).max() == pytest.approx(1)


def test_contraction_brings_any_place_within_two_and_can_be_undone():
    places = torch.randn(200, 3) * torch.logspace(-1, 1.5, 200)[:, None]
    assert contracted(places * 1e4).norm(dim=1).max() <= 2
    assert_close(expanded(contracted(places)), places, rtol=1e-3, atol=1e-5)


@either_space
def test_marching_finds_the_reference_s_steps_and_places(is_contracted):
    space, rays = space_and_rays(is_contracted)
    given = rays, torch.randint(9, (len(rays),)).int(), space.stride, torch.rand(1, 32, 32, 32) < 0.15, is_contracted, 6
    (steps, counts), (expected, expected_counts) = marching.march(*given), marching.reference_march(*given)
    assert counts.max() == 6 and ((steps == expected).all(1) & (counts == expected_counts)).float().mean() > 0.99
    ray = torch.randint(len(rays), (50,))
    given = rays, ray, 1.9 * rays[ray, KNEE] * torch.rand(50), is_contracted
    assert_close(marching.locate(*given), marching.reference_locate(*given), rtol=1e-4, atol=1e-5)


def test_compositing_and_its_slopes_are_the_reference_s():
    raw, ray = (2 * torch.randn(90, CHANNELS)).requires_grad_(), torch.randint(20, (90,)).sort()[0]
    given = raw, torch.rand(90), torch.rand(90), ray, 22
    found, expected = marching.composite(*given), marching.reference_composite(*given)
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    slopes = torch.randn_like(found)
    assert_close(*(torch.autograd.grad(each, raw, slopes) for each in (found, expected)), atol=1e-4, rtol=1e-3)


def below(height):
    def query(samples, _):
        return torch.where(samples[:, 2:3] < height, 12.0, -30.0).expand(-1, CHANNELS).contiguous()

    return query


def heights_hit(rays, sums):
    hit = sums[:, 0] > 0.99
    return (rays[:, 2] + rays[:, 5] * marching.distance_at(sums[:, MOMENTS], rays[:, KNEE]))[hit]


def test_fine_samples_gather_at_a_surface_and_place_it_within_a_coarse_step():
    space, rays = space_and_rays(False)
    traced = trace(space, below(0), rays)
    heights = heights_hit(rays, traced.sums)
    assert len(heights) > 100 and heights.abs().max() < space.stride / 5
    assert (traced.samples[:, 2].abs() < 2 * space.stride).float().mean() > 0.95


def test_empty_cells_are_skipped_and_nothing_changes():
    space, rays = space_and_rays(False)
    floor = torch.cat([2 * torch.rand(9000, 2) - 1, torch.zeros(9000, 1)], 1)
    slow, quick = (
        trace(each, below(0), rays) for each in (space, replace(space, occupied=grown(space.holding(floor), 3)))
    )
    hit = slow.sums[:, 0] > 0.99
    assert_close(quick.sums[hit], slow.sums[hit], atol=1e-4, rtol=1e-4)
    assert quick.work < 0.7 * slow.work


def test_contracted_space_reaches_a_floor_far_beyond_its_radius():
    space, rays = space_and_rays(True)
    heights = heights_hit(rays, trace(space, below(-3), rays).sums)
    assert len(heights) > 250 and heights.median() == pytest.approx(-3, rel=0.05)
