import numpy as np
import pytest
import torch
import trimesh
from kinerig.backend.fit import losses
from kinerig.backend.fit.loop import Group, train
from kinerig.backend.geometry.superquadric import cube_mesh, gauge
from kinerig.backend.models.articulation import Articulation
from kinerig.backend.models.deformation import Deformation
from kinerig.backend.models.gaussians import Binding, BoundGaussians, FreeGaussians, restored, stored
from kinerig.backend.models.solids import Solids, TrainedSolids, array
from kinerig.backend.take.types import Joint, Primitives, part_poses
from scipy.spatial.transform import Rotation

CPU = torch.device("cpu")
HALF_SIZE = np.array([0.5, 0.3, 0.2])
SHAPES = [(0.02, 0.02), (0.02, 1.0), (1.0, 1.0), (0.4, 0.2)]


def solid(roundness):
    rotation = Rotation.from_rotvec([[0.3, -0.8, 0.5]]).as_matrix()
    one = Primitives(np.zeros(1, int), np.array([[0.1, 0.2, -0.3]]), rotation, HALF_SIZE[None], np.array([roundness]))
    return Solids.of(one, CPU)


@pytest.mark.parametrize("roundness", SHAPES)
def test_volume_is_that_of_the_mesh(roundness):
    hull = trimesh.convex.convex_hull(cube_mesh(HALF_SIZE, np.array(roundness)).vertices)
    assert float(solid(roundness).volume()) == pytest.approx(hull.volume, rel=0.025)


@pytest.mark.parametrize("roundness", SHAPES)
def test_bound_gaussians_lie_flat_on_the_surface_and_cover_it(roundness):
    solids = solid(roundness)
    points, rotations, spacing = Binding.grid(solids, 0.03).frames(solids)
    local = array(solids.local(points)[0])
    assert np.abs(gauge(local / HALF_SIZE, np.array(roundness)) - 1).max() < 0.04
    hull = trimesh.convex.convex_hull(local)
    assert float(spacing.prod(1).sum()) == pytest.approx(hull.area, rel=0.15)

    each = solids[torch.zeros(len(points), dtype=torch.long)]
    rise = each.distance(points + 0.01 * rotations[..., 2]) - each.distance(points)
    assert float(rise.median()) == pytest.approx(0.01, rel=0.05) and float(rise.min()) > 0.005


def test_distance_beside_a_thin_plate_is_to_its_nearest_side():
    plate = Primitives(
        np.zeros(1, int), np.zeros((1, 3)), np.eye(3)[None], np.array([[1, 1, 0.01]]), np.full((1, 2), 0.02)
    )
    points = torch.tensor([[0.9, 0, 0.005], [1.2, 0, 0.02], [0, 0, 0], [0, 0, 0.3]])
    distances = Solids.of(plate, CPU)[torch.zeros(4, dtype=torch.long)].distance(points)
    assert array(distances) == pytest.approx([-0.005, 0.2, -0.01, 0.29], abs=1e-4)


def test_one_side_moves_without_the_opposite_one():
    start = solid(SHAPES[0])
    trained = TrainedSolids(start)
    trained.sides.data[0, 0, 0] += 0.2
    moved = trained()
    along = float(start.local(moved.centre).detach()[0, 0, 0])
    assert along + array(moved.half_size)[0, 0] * np.array([-1, 1]) == pytest.approx([-0.5, 0.7], abs=1e-6)


def test_gaussians_survive_being_stored():
    solids = solid(SHAPES[2])
    binding = Binding.grid(solids, 0.1)
    splats = FreeGaussians(BoundGaussians(binding, torch.rand(len(binding.primitive), 3))(solids))()
    again = restored(stored(splats, binding.primitive), CPU)
    for name, values in vars(splats).items():
        torch.testing.assert_close(getattr(again, name), values)


def test_the_deformation_network_learns_a_bend_and_keeps_the_first_frame():
    network, places, times = (
        Deformation(2, 2),
        torch.linspace(-1, 1, 9)[:, None] * torch.ones(3),
        torch.linspace(0, 1, 7),
    )
    wanted = 0.2 * places**2 * times[:, None, None]

    def error(_):
        return (network(places, times[:, None])[1] - wanted).square().mean()

    before = error(0).item()
    assert before == pytest.approx(wanted.square().mean().item())
    train([Group(list(network.parameters()), 3e-3)], error, 150, (1, 0.1), float)
    assert error(0).item() < before / 50
    assert network(places, times[0])[1].abs().max() < 1e-6


def moved_articulation():
    """A part that spins past a whole turn, with a hinge on it, and a network that moves it."""
    time = np.linspace(0, 1, 9)
    free = Joint("free", 0, np.eye(3)[2], np.array([0.2, 0, 0.1]), np.outer(time, [0, 0.5, 7, 0.3, 0, 0.2]))
    hinge = Joint("hinge", 1, np.eye(3)[0], np.array([0, 0.3, 0]), time)
    articulation = Articulation(np.tile(np.eye(4), (9, 1, 1)), (free, hinge), {1: np.array([0.1, 0.3, 0])}, CPU)
    torch.nn.init.normal_(articulation.network.head.weight, std=0.01, generator=torch.Generator().manual_seed(0))
    return articulation


def test_baked_joints_move_as_the_network_does_and_do_not_jump():
    articulation = moved_articulation()
    baked, poses = articulation.baked(), array(articulation(torch.arange(9)))
    assert np.abs(poses - array(articulation.tracked)).max() > 0.02
    assert part_poses(poses[:, 0], baked).swapaxes(0, 1) == pytest.approx(poses, abs=1e-5)
    assert np.abs(baked[0].values[0]).max() < 1e-6 and baked[0].values[-1, 2] > 4


def test_the_inverse_network_learns_to_carry_points_back():
    articulation, points = moved_articulation(), torch.eye(3) / 2
    pose = articulation(torch.tensor([5]))[0, 1].detach()

    def error():
        return (articulation.carried_back(points @ pose[:3, :3].T + pose[:3, 3], 1, 5) - points).abs().max().item()

    def disagreement(_):
        return losses.motion(articulation, articulation.times, 0.1)[2]

    before = error()
    train([Group(list(articulation.inverse.parameters()), 2e-3)], disagreement, 100, (1, 0.1), float)
    assert error() < before / 5
