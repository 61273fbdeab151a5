import numpy as np
import pytest
import torch
from kinerig.backend.geometry import superquadric
from kinerig.backend.raster.silhouettes import gauge, render_silhouette
from renderers import LENS, SIZE, assert_all_close, pixel_centres, pose, values_and_gradients
from scipy.ndimage import binary_dilation, binary_erosion

KERNELS = ["numba", "triton"]
ROUNDNESSES = [(0.02, 0.02), (1, 1), (0.02, 1), (1, 0.02), (0.3, 0.6)]
LARGE, LARGE_LENS = (212, 152), 4 * LENS


def alone(matrix, half_size, roundness, softness=1.0, lens=LARGE_LENS, size=LARGE):
    shape = (torch.as_tensor(values, dtype=matrix.dtype)[None] for values in (half_size, roundness))
    return render_silhouette(matrix[None], *shape, torch.ones(1), lens, size, softness)


def least_gauge(matrix, half_size, roundness, pixels):
    """Along each pixel's ray, by ternary search: below 1 if the ray meets the shape."""
    rays = np.append((pixels - LARGE_LENS[2:].numpy()) / LARGE_LENS[:2].numpy(), np.ones_like(pixels[..., :1]), -1)
    turn, shift = matrix[:3, :3].double().numpy(), matrix[:3, 3].double().numpy()

    def at(depth):
        return superquadric.gauge((rays * depth[..., None] - shift) @ turn / half_size, np.array(roundness, float))

    low, high = np.zeros(rays.shape[:-1]), np.full(rays.shape[:-1], 10.0)
    for _ in range(36):
        first, second = (2 * low + high) / 3, (low + 2 * high) / 3
        is_nearer = at(first) < at(second)
        low, high = np.where(is_nearer, low, first), np.where(is_nearer, second, high)
    return at(low)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("softness", [0.7, 4])
def test_kernels_match_the_reference(name, softness):
    random = np.random.default_rng(0)
    poses = [pose(random.normal(size=3), random.normal((0, 0, 3), 0.5)) for _ in range(10)]
    poses[1], poses[7] = pose(), pose(shift=(0, 0, -3))
    half_size = torch.tensor(random.uniform(0.1, 0.8, (5, 3)), dtype=torch.float32)
    inputs = [torch.stack(poses).view(2, 5, 4, 4), half_size, torch.tensor(ROUNDNESSES)]
    inputs += [torch.tensor([1, 0.5, 0, 0.9, 1]), torch.stack([LENS, 1.2 * LENS])]
    found, expected = (
        values_and_gradients(each, lambda *leaves: [render_silhouette(*leaves, SIZE, softness)], inputs)
        for each in (name, "reference")
    )
    assert_all_close(found[0], expected[0], 1e-4)
    assert_all_close(found[1], expected[1], 1e-3)


@pytest.mark.parametrize("roundness", ROUNDNESSES)
@pytest.mark.parametrize(
    ("matrix", "half_size"),
    [
        (pose((0.5, 0.8, 0.2), (0.2, -0.1, 3)), (0.7, 0.4, 0.5)),
        (pose(shift=(0, 0, 3)), (0.7, 0.4, 0.5)),
        (pose((1.4, 0.3, 0.2), (0, 0, 3)), (0.9, 0.6, 0.01)),
        (pose((0.1, 0.2, 0), (0.3, 0.5, 1)), (0.4, 0.2, 3)),
    ],
    ids=["oblique", "face on", "thin", "reaching behind the camera"],
)
def test_coverage_is_one_half_on_the_true_outline(matrix, half_size, roundness):
    covered = alone(matrix, half_size, roundness, softness=3).numpy() > 0.5
    rim = binary_dilation(covered) & ~binary_erosion(covered)
    assert rim.sum() > 200
    wrong = pixel_centres(LARGE).numpy()[rim]
    wrong = wrong[(least_gauge(matrix, half_size, roundness, wrong) < 1) != covered[rim]]
    # Each pixel on the wrong side has the outline within a tenth of a pixel.
    around = wrong[:, None] + 0.1 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    hits = least_gauge(matrix, half_size, roundness, around) < 1
    assert (hits.any(1) & ~hits.all(1)).all()


@pytest.mark.parametrize("roundness", [(0.05, 0.05), (0.9, 0.9), (0.05, 0.9), (0.3, 0.6)])
def test_gradients_match_finite_differences(roundness):
    weights = (pixel_centres(LARGE) / 30).sin().sum(2) + 1

    def loss(numbers):
        turn, shift, half_size, exponents = numbers.split([3, 3, 3, 2])
        rotation = torch.linalg.cross(torch.eye(3).double(), turn[None]).matrix_exp()
        matrix = torch.cat([torch.cat([rotation, shift[:, None]], 1), torch.eye(4)[3:]])
        return (alone(matrix, half_size, exponents, softness=2).double() * weights).sum()

    numbers = torch.tensor([0.5, 0.8, 0.2, 0.2, -0.1, 3, 0.7, 0.4, 0.5, *roundness]).double().requires_grad_()
    differences = torch.stack([loss(numbers + step) - loss(numbers - step) for step in 0.02 * torch.eye(11)]) / 0.04
    (gradient,) = torch.autograd.grad(loss(numbers), numbers)
    torch.testing.assert_close(gradient[:9], differences[:9], rtol=0.03, atol=60)
    # A few chords stand for a box's rounded corner, and do not move quite as it does.
    torch.testing.assert_close(gradient[9:], differences[9:], rtol=0.1, atol=0)


def test_the_edge_is_as_wide_as_the_softness():
    picture = alone(pose(shift=(0, 0, 3)), (1, 1, 1), (1, 1), 5, torch.tensor([160.0, 160, 106, 76]))
    outside = (pixel_centres(LARGE) - torch.tensor([106, 76])).norm(dim=2) - 160 / 8**0.5
    step = (0.5 - outside / 10).clamp(0, 1)
    assert_all_close([picture], [step * step * (3 - 2 * step)], 0.01)


def test_a_sharp_corner_has_no_spike():
    sharp, soft = (
        alone(pose((1.5, 0, 0)) @ pose((0, 0, 0.8), (0, 3, 0.2)), (0.5, 0.5, 1e-3), (0.02, 0.02), s) for s in (1, 4)
    )
    assert sharp.any()
    assert not soft[~binary_dilation(sharp.numpy() > 0, iterations=8)].any()


def test_opacities_blend():
    poses = torch.stack([pose(shift=(0, 0, 3)), pose(shift=(0, 0, 5))])
    picture = render_silhouette(poses, torch.ones(2, 3), torch.ones(2, 2), torch.tensor([0.5, 0.6]), LENS, SIZE)
    assert picture[21, 24] == pytest.approx(0.8)


def test_a_ball_far_larger_than_the_picture_is_drawn():
    picture = alone(pose(shift=(0, 1, 1)), (1, 1, 1), (1, 1), lens=torch.tensor([2e4, 2e4, 106, 76]))
    assert picture.mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("name", [*KERNELS, "reference"])
@pytest.mark.parametrize("depths", [[], [0.5], [-3.0], [np.nan]], ids=["none", "around", "behind", "not a number"])
def test_a_picture_of_nothing_is_clear(name, depths):
    poses = torch.eye(4).repeat(len(depths), 1, 1)
    poses[:, 2, 3] = torch.tensor(depths)
    inputs = poses, *(torch.ones(len(depths), *shape) for shape in ((3,), (2,), ())), LENS
    pictures, gradients = values_and_gradients(name, lambda *leaves: [render_silhouette(*leaves, SIZE)], inputs)
    assert not any(tensor.any() for tensor in pictures + gradients[:4])


@pytest.mark.parametrize("arguments", [((1, -1, 1), (1, 1)), ((1, 1, 1), (0, 1)), ((1, 1, 1), (1, 1), 0)])
def test_impossible_shapes_are_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        alone(pose(shift=(0, 0, 3)), *arguments)


def test_the_gauge_is_the_one_of_the_meshes():
    points, roundness = np.random.default_rng(0).normal(size=(20, 5, 3)), np.array(ROUNDNESSES)
    assert gauge(torch.tensor(points), torch.tensor(roundness)).numpy() == pytest.approx(
        superquadric.gauge(points, roundness)
    )
