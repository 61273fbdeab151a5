import numpy as np
import pytest
import trimesh
from kinerig.backend.fit.surface import GUTTER, mesh_primitives
from kinerig.backend.geometry.superquadric import gauge
from kinerig.backend.take.types import Primitives
from scipy.spatial.transform import Rotation

ROUNDNESS = [(0.02, 0.02), (0.1, 0.1), (0.2, 0.2), (0.5, 0.5), (1, 1), (0.05, 1), (1, 0.05), (0.4, 1), (0.02, 0.29)]
HALF_SIZES = [(1, 1, 1), (1, 0.7, 0.01), (0.03, 0.03, 1)]


def primitives_of(half_sizes, roundnesses):
    count = len(half_sizes)
    centres = np.random.default_rng(0).normal(size=(count, 3))
    rotations = Rotation.random(count, random_state=0).as_matrix()
    return Primitives(np.zeros(count, int), centres, rotations, np.array(half_sizes, float), np.array(roundnesses))


def random_primitives(count):
    random = np.random.default_rng(count)
    return primitives_of(np.exp(random.uniform(-3, 0, (count, 3))), random.uniform(0.02, 1, (count, 2)))


def signed_areas(polygons):
    x, y = np.moveaxis(polygons, -1, 0)
    return (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) / 2


def test_gauge_is_the_implicit_equation():
    points = np.random.default_rng(0).normal(size=(100, 3))
    x, y, z = np.abs(points / gauge(points, np.array([0.4, 0.8]))[:, None]).T
    assert np.allclose((x**2.5 + y**2.5) ** 2 + z**5, 1)
    assert gauge(np.array([[0, 0, 0], [1e6, 0, 1]]), np.array([0.02, 0.02])) == pytest.approx([0, 1e6])


@pytest.mark.parametrize("half_size", HALF_SIZES)
@pytest.mark.parametrize("roundness", ROUNDNESS)
def test_mesh_is_closed_small_and_on_the_surface(half_size, roundness):
    primitives = primitives_of([half_size], [roundness])
    surface = mesh_primitives(primitives)
    unit = (surface.vertices - primitives.centre[0]) @ primitives.rotation[0] / half_size
    mesh = trimesh.Trimesh(unit, surface.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), process=False)

    assert mesh.is_volume and mesh.euler_number == 2
    assert (np.einsum("ti,ti->t", mesh.face_normals, mesh.triangles_center) > 0.5).all()
    assert len(surface.quads) <= 600
    valences = np.bincount(np.bincount(surface.quads.ravel()))
    assert valences[3] == 8 and valences[4] == len(unit) - 8
    assert np.allclose(gauge(unit, primitives.roundness[0]), 1)
    assert gauge(mesh.subdivide().subdivide().vertices, primitives.roundness[0]).min() > 0.985


def test_a_sharp_box_has_flat_faces_and_loops_beside_its_edges():
    primitives = primitives_of([(1, 1, 1)], [(0.02, 0.02)])
    unit = (mesh_primitives(primitives).vertices - primitives.centre[0]) @ primitives.rotation[0]
    face = unit[unit[:, 2] > 0.997]
    assert face[:, :2].min(axis=0).max() < -0.97 and face[:, :2].max(axis=0).min() > 0.97


@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_atlas_has_gutters_no_overlap_and_even_density(count):
    surface = mesh_primitives(random_primitives(count))
    low, high = surface.uv.min(axis=1), surface.uv.max(axis=1)
    assert low.min() >= GUTTER / 2 - 1e-9 and high.max() <= 1 - GUTTER / 2 + 1e-9
    for quad in range(0, len(low), 7):
        gaps = np.maximum(low - high[quad], low[quad] - high).max(axis=1)
        assert (gaps < -1e-9).sum() == 1
        assert (gaps[surface.quad_primitive != surface.quad_primitive[quad]] > GUTTER - 1e-9).all()

    uv_areas = signed_areas(surface.uv)
    assert (uv_areas > 0).all() and uv_areas.sum() > 0.45
    a, b, c, d = surface.vertices[surface.quads.T]
    areas = np.linalg.norm(np.cross(c - a, d - b), axis=1) / 2
    density = np.sqrt(np.bincount(surface.quad_primitive, uv_areas) / np.bincount(surface.quad_primitive, areas))
    assert density.max() / density.min() < 1.4
