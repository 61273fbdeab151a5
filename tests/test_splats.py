from dataclasses import replace

import numpy as np
import pytest
import torch
from kinerig.backend.raster.projection import BLUR, DARKEST, FAINTEST, MOST_OPAQUE
from kinerig.backend.raster.splats import Splats, plain_harmonics, render_splats
from renderers import LENS, SIZE, assert_all_close, pixel_centres, pose, values_and_gradients
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

KERNELS = ["numba", "triton"]
CAMERAS = torch.stack([pose((0.1, -0.2, 0.3), (0.1, 0, 3)), pose((1, 2, 0), (0, 0.2, 2.5)), pose(shift=(0, 0, 1))])


def cloud(count, degree=0, scale=0.08):
    """Some are flat, some solid, some clear, some out of view and, for the last camera, some behind it."""
    random = np.random.default_rng(0)
    scales = scale * random.lognormal(0, 0.7, (count, 3))
    scales[::3, 2] = 0
    opacities = random.uniform(-0.1, 1.2, count).clip(0, 1)
    harmonics = random.normal(0, 1, (count, (degree + 1) ** 2, 3))
    columns = (
        random.normal(0, 0.8, (count, 3)),
        Rotation.random(count, random).as_matrix(),
        scales,
        opacities,
        harmonics,
    )
    return Splats(*(torch.tensor(values, dtype=torch.float32) for values in columns))


def balls(means, scale, opacity=1.0, colours=None):
    means = torch.tensor(means, dtype=torch.float32)
    harmonics = plain_harmonics(torch.ones_like(means) if colours is None else torch.tensor(colours))
    count = len(means)
    return Splats(
        means, torch.eye(3).expand(count, 3, 3), torch.full((count, 3), scale), torch.full((count,), opacity), harmonics
    )


def outcome(name, splats, cameras, part=None, **options):
    renderings = []

    def draw(*leaves):
        parts = None if part is None else part.to(leaves[0].device)
        renderings.append(render_splats(Splats(*leaves[:5]), *leaves[5:], SIZE, part=parts, **options))
        return renderings[0].colour, renderings[0].weighted_depth, renderings[0].alpha

    pictures, gradients = values_and_gradients(name, draw, [*vars(splats).values(), cameras, LENS])
    return pictures, [*gradients, renderings[0].screen_gradients.cpu()], renderings[0].in_view.cpu()


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("splats", "cameras", "options"),
    [
        (cloud(150, 0), CAMERAS[0], {}),
        (cloud(150, 1), CAMERAS[0], {"one_sided": True}),
        (cloud(150, 2), CAMERAS, {"part": torch.arange(150) % 3, "near": 0.3}),
        (cloud(150, 3), CAMERAS[1], {}),
    ],
    ids=["plain", "one-sided", "parts", "third degree"],
)
def test_kernels_match_the_reference(name, splats, cameras, options):
    found, expected = (outcome(each, splats, cameras, **options) for each in (name, "reference"))
    assert_all_close(found[0], expected[0], 2e-4)
    assert_all_close(found[1], expected[1], 1e-3)
    assert found[2].equal(expected[2])
    assert 0 < found[2].sum() < len(found[2])


@pytest.mark.parametrize("name", KERNELS)
def test_stopping_where_no_light_is_left_changes_little(name):
    found, expected = (outcome(each, cloud(300, scale=0.5), CAMERAS[0]) for each in (name, "reference"))
    assert (expected[0][2] > 1 - DARKEST).float().mean() > 0.5
    assert_all_close(found[0], expected[0], 5e-4)
    assert_all_close(found[1], expected[1], 5e-3)


def test_a_splat_is_its_covariance_projected_and_blurred():
    mean, scales = torch.tensor([0.3, -0.2, 0.1]), torch.tensor([0.3, 0.1, 0.05])
    rotation = pose((0.5, 1, 0.2))[:3, :3]
    splat = replace(balls([mean.tolist()], 1.0, 0.8), rotations=rotation[None], scales=scales[None])

    def in_camera(point):
        return CAMERAS[0, :3, :3] @ point + CAMERAS[0, :3, 3]

    def pixel(point):
        return LENS[:2] * in_camera(point)[:2] / in_camera(point)[2] + LENS[2:]

    spread = torch.autograd.functional.jacobian(pixel, mean) @ rotation * scales
    sharp = spread @ spread.T
    blurred, offsets = sharp + BLUR * torch.eye(2), pixel_centres() - pixel(mean)
    alpha = MOST_OPAQUE * 0.8 * (sharp.det() / blurred.det()).sqrt()
    alpha = torch.threshold(alpha * (-0.5 * (offsets @ blurred.inverse() * offsets).sum(2)).exp(), FAINTEST, 0)
    rendering = render_splats(splat, CAMERAS[0], LENS, SIZE)
    assert_all_close([rendering.alpha, rendering.depth], [alpha, in_camera(mean)[2] * (alpha > 0)], 1e-4)


def test_harmonics_are_the_real_spherical_ones_of_the_line_of_sight():
    splat, camera = balls([[0, 0, 0]], 0.2), CAMERAS[1]
    x, y, z = (-camera.inverse()[:3, 3] / camera[:3, 3].norm()).tolist()
    for term, (degree, order) in enumerate((n, m) for n in range(4) for m in range(-n, n + 1)):
        value = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x)) * (np.sqrt(2) if order else 1)
        rendering = render_splats(
            replace(splat, harmonics=0.5 * torch.eye(16)[None, :, term, None].expand(1, 16, 3)), camera, LENS, SIZE
        )
        colour = rendering.colour[..., 0].sum() / rendering.alpha.sum()
        assert colour == pytest.approx(0.5 + 0.5 * (value.imag if order < 0 else value.real), abs=1e-5)


def test_the_nearer_splat_hides_the_further():
    splats = balls([[0, 0, 3], [0, 0, 2], [0, 0, -1]], 2.0, colours=[[1.0, 0, 0], [0, 1, 0], [0, 0, 1]])
    rendering = render_splats(splats, pose(), LENS, SIZE)
    assert rendering.colour[21, 24].tolist() == pytest.approx([0, 1, 0], abs=0.01)
    assert rendering.in_view.tolist() == [True, True, False]


@pytest.mark.parametrize("offset", [0, 0.25, 0.5])
def test_a_splat_below_a_pixel_keeps_its_area_wherever_it_falls(offset):
    splat = balls([[offset / 60, offset / 55, 1]], 0.005)
    assert render_splats(splat, pose(), LENS, SIZE).alpha.sum() == pytest.approx(
        2 * np.pi * 0.005**2 * 60 * 55, rel=0.04
    )


def test_screen_gradients_are_slopes_per_pixel():
    splat = balls([[0, 0, 2]], 0.1)
    splat.opacities.requires_grad_()
    rendering = render_splats(splat, pose(), LENS, SIZE)
    (rendering.alpha * (pixel_centres() @ torch.tensor([1.0, -2]))).sum().backward()
    assert (rendering.screen_gradients[0] / rendering.alpha.sum()).tolist() == pytest.approx([1, -2], rel=0.04)


@pytest.mark.parametrize("name", [*KERNELS, "reference"])
def test_degenerate_splats_have_finite_gradients(name):
    splats = balls([[0, 0, 2], [0, 0, 2], [0, 0, 0], [0, 0, 1], [1e4, 0, 0.02], [0, 0, 3]], 0.1)
    splats.scales[0, 0], splats.scales[1], splats.opacities[3], splats.scales[5] = 0, 0, 0, 1e3
    pictures, gradients, in_view = outcome(name, replace(splats, harmonics=torch.ones(6, 4, 3)), pose())
    assert all(tensor.isfinite().all() for tensor in pictures + gradients)
    assert in_view.tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("name", [*KERNELS, "reference"])
@pytest.mark.parametrize("count", [0, 5])
def test_a_picture_of_nothing_is_clear(name, count):
    splats = Splats(*(tensor[:count] for tensor in vars(cloud(5)).values()))
    pictures, gradients, _ = outcome(name, splats, pose(shift=(0, 0, -10)))
    assert not any(tensor.any() for tensor in pictures + gradients)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_splat_that_is_not_finite_is_left_out(bad):
    splats = balls([[0, 0, 2], [bad, 0, 1], [0, 0, bad], [0, 0, 1]], 0.1)
    splats.scales[3] = bad
    found, expected = (render_splats(each, pose(), LENS, SIZE) for each in (splats, balls([[0, 0, 2]], 0.1)))
    assert found.colour.equal(expected.colour)


def test_pictures_do_not_depend_on_the_number_of_threads():
    threads, outcomes = torch.get_num_threads(), []
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        pictures, gradients, _ = outcome("numba", cloud(500), CAMERAS[0])
        outcomes.append(pictures + gradients[:5])
    assert_all_close(outcomes[0], outcomes[1], 0)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({"harmonics": torch.zeros(5, 2, 3)}, {}),
        ({"scales": torch.zeros(4, 3)}, {}),
        ({"means": torch.zeros(5, 3).double()}, {}),
        ({}, {"part": torch.arange(5)}),
        ({}, {"part": -torch.ones(5).long()}),
        ({}, {"near": 0}),
    ],
)
def test_what_the_kernels_cannot_take_is_refused(change, options):
    with pytest.raises(ValueError, match="must"):
        render_splats(replace(cloud(5), **change), CAMERAS[0], LENS, SIZE, **options)
