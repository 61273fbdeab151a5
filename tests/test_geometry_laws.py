"""Laws that the geometry obeys for any input, on seeded samples that take in the awkward angles and shapes."""

import numpy as np
import pytest
from kinerig.backend.geometry.camera import project, unproject
from kinerig.backend.geometry.rigid import frame_about, invert, pose, rotate, transform, unit
from kinerig.backend.geometry.superquadric import ROUNDEST, SHARPEST, cube_mesh, gauge, outside_by
from kinerig.backend.geometry.turns import (
    matrix_from_wxyz,
    nearest_rotation,
    vector_from_wxyz,
    wxyz_from_matrix,
    wxyz_path,
)
from kinerig.backend.take.edits import Box, Edits, Lattice
from kinerig.backend.take.types import Cameras, Joint
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

COUNT = 400
AWKWARD = (0, 1e-12, 1e-6, np.pi / 2, np.pi - 1e-9, np.pi, 2 * np.pi - 1e-9)  # radians


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def same(found, wanted, tolerance=1e-8):
    assert_allclose(found, np.broadcast_to(wanted, np.shape(found)), atol=tolerance, rtol=0)


def turns(random):
    """Rotation vectors, half of them by awkward angles, and a quarter about the frame's own axes."""
    axes = unit(random.normal(size=(COUNT, 3)))
    axes[::4] = np.eye(3)[random.integers(3, size=COUNT // 4)]
    angles = np.where(random.random(COUNT) < 0.5, random.choice(AWKWARD, COUNT), random.uniform(0, np.pi, COUNT))
    return axes * angles[:, None]


def points(random):
    return random.normal(size=(COUNT, 3)) * 10 ** random.uniform(-3, 3, (COUNT, 1))


def poses(random):
    return pose(Rotation.from_rotvec(turns(random)).as_matrix(), points(random))


def test_rigid_motions_are_a_group_that_keeps_distances(random):
    first, second, a, b = poses(random), poses(random), points(random), points(random)
    same(first @ invert(first), np.eye(4))
    same(invert(first @ second), invert(second) @ invert(first))
    same(transform(first @ second, a), transform(first, transform(second, a)))
    same(transform(first, a) - transform(first, b), rotate(first, a - b))
    same(np.linalg.norm(rotate(first, a), axis=1), np.linalg.norm(a, axis=1))
    same(transform(first[0], a), transform(first[[0] * COUNT], a))


def test_each_form_of_a_rotation_gives_the_same_one(random):
    matrices = Rotation.from_rotvec(turns(random)).as_matrix()
    wxyz, path = wxyz_from_matrix(matrices), wxyz_path(matrices)
    same(matrix_from_wxyz(wxyz), matrices)
    same(matrix_from_wxyz(path), matrices)
    same(Rotation.from_rotvec(vector_from_wxyz(path)).as_matrix(), matrices)
    assert (wxyz[:, 0] >= 0).all() and ((path[1:] * path[:-1]).sum(1) >= 0).all()
    same(nearest_rotation(matrices * random.uniform(0.1, 10, (COUNT, 1, 3))), matrices)
    same(np.linalg.det(nearest_rotation(random.normal(size=(COUNT, 3, 3)))), 1)
    same(frame_about(matrices[..., 0], 2 * matrices[..., 1] - matrices[..., 0]), matrices)


@pytest.mark.parametrize("kind", ["hinge", "slide"])
def test_a_joints_values_add_up_and_its_axis_stays(random, kind):
    axis, origin, (a, b) = unit(random.normal(size=3)), random.normal(size=3), random.uniform(-7, 7, (2, COUNT))
    a[: len(AWKWARD)] = AWKWARD
    first, second, both = (Joint(kind, 0, axis, origin, values).steps() for values in (a, b, a + b))
    same(first @ second, both)
    same(transform(first, origin), origin + np.outer(a, axis) * (kind == "slide"))
    same(rotate(first, axis), axis)


def test_a_free_joint_turns_about_its_origin_and_then_shifts(random):
    vectors, shifts, origin = turns(random), points(random), random.normal(size=3)
    steps = Joint("free", 0, np.zeros(3), origin, np.hstack([vectors, shifts])).steps()
    same(steps[:, :3, :3], Rotation.from_rotvec(vectors).as_matrix())
    same(transform(steps, origin), origin + shifts)


def test_a_pixels_ray_lands_on_it_at_any_depth_and_any_size(random):
    lens, pixels = random.uniform(50, 5000, (COUNT, 4)), random.uniform(-1000, 5000, (COUNT, 2))
    rays = unproject(lens, pixels)
    same(project(lens, rays * 10 ** random.uniform(-6, 6, (COUNT, 1))), pixels)
    resized = Cameras(poses(random), lens, (400, 300)).resized((100, 150))
    same(project(resized.lens, rays), pixels * (0.25, 0.5))


def roundnesses(random, count):
    return random.uniform(SHARPEST - 0.3, ROUNDEST + 0.3, (count, 2)).clip(SHARPEST, ROUNDEST)


def test_a_superquadrics_gauge_is_a_norm_between_a_boxs_and_a_balls(random):
    a, b, roundness = points(random), points(random), roundnesses(random, COUNT)
    level, factors = gauge(a, roundness), random.uniform(-3, 3, COUNT)
    same(gauge(a * factors[:, None], roundness), level * np.abs(factors))
    assert (gauge(a + b, roundness) <= level + gauge(b, roundness) + 1e-9).all()
    assert (np.abs(a).max(1) - 1e-9 <= level).all() and (level <= np.linalg.norm(a, axis=1) + 1e-9).all()
    half_size = 10 ** random.uniform(-2, 1, (COUNT, 3))
    assert ((outside_by(a * half_size, half_size, roundness) > 0) == (level > 1)).all()


def test_a_superquadrics_mesh_lies_on_it_is_closed_and_faces_outwards(random):
    for roundness in roundnesses(random, 12):
        half_size = 10 ** random.uniform(-2, 1, 3)
        mesh = cube_mesh(half_size, roundness)
        same(gauge(mesh.vertices / half_size, roundness), 1)
        corners = (np.dstack([g[:-1, :-1], g[1:, :-1], g[1:, 1:], g[:-1, 1:]]).reshape(-1, 4) for g in mesh.sides)
        quads = np.vstack(list(corners))
        edges = list(zip(quads.ravel(), np.roll(quads, -1, 1).ravel(), strict=True))
        assert len(set(edges)) == len(edges) and set(edges) == {edge[::-1] for edge in edges}
        a, b, c, d = (mesh.vertices / half_size)[quads.T]
        assert ((np.cross(c - a, d - b) * (a + b + c + d)).sum(1) > 0).all()


def lattice(random, slope):
    """Neighbouring shifts differ by up to `slope` cells along each axis."""
    counts = random.integers(2, 6, 3)
    cube_from_world = pose(Rotation.from_rotvec(random.normal(size=3)).as_matrix(), random.uniform(-0.5, 0.5, 3))
    return Lattice(cube_from_world, random.uniform(-1, 1, (*counts, 3)) * slope / (counts.max() - 1))


def test_unbending_undoes_bending(random):
    edits, places = Edits(lattices=(lattice(random, 0.3), lattice(random, 0.3))), random.uniform(-2, 2, (COUNT, 3))
    assert np.abs(edits.bent(places) - places).max() > 0.05
    same(edits.unbent(edits.bent(places)), places, 1e-3)
    same(edits.bent(edits.unbent(places)), places, 1e-3)


def test_a_lattice_holds_an_affine_motion_exactly_and_boxes_cut_in_any_order(random):
    slope, grid = random.normal(size=(3, 3)), np.stack(np.meshgrid(*[np.linspace(-1, 1, 3)] * 3, indexing="ij"), -1)
    places = random.uniform(-1, 1, (COUNT, 3))
    same(Edits(lattices=(Lattice(np.eye(4), grid @ slope),)).bent(places), places + places @ slope)
    crop, hole = Box(np.diag([2, 1, 1, 1.0]), True), Box(np.diag([1, 2, 1, 1.0]), False)
    wanted = (np.abs(places[:, 0]) <= 0.5) & (np.abs(places[:, 1]) > 0.5)
    assert (Edits((crop, hole)).kept(places) == wanted).all() and (Edits((hole, crop)).kept(places) == wanted).all()
