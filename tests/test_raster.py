import numpy as np
import pytest
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.raster.draw import Model
from kinerig.backend.raster.triangles import rasterise
from kinerig.backend.take.types import Primitives

LENS, SIZE = np.array([40.0, 44.0, 30.5, 25.0]), (64, 48)


def cast_rays(corners):
    """The plain reference: solve for where each pixel's ray meets each triangle's plane."""
    columns, rows = np.meshgrid(np.arange(SIZE[0]) + 0.5, np.arange(SIZE[1]) + 0.5)
    rays = np.dstack([(columns - LENS[2]) / LENS[0], (rows - LENS[3]) / LENS[1], np.ones_like(rows)])
    face, barycentrics, depth = np.full(rows.shape, -1), np.zeros(rays.shape), np.zeros(rows.shape)
    for index, (a, b, c) in enumerate(corners):
        system = np.stack(np.broadcast_arrays(a - b, a - c, rays), axis=-1)
        u, v, distance = np.moveaxis(np.linalg.inv(system) @ a, -1, 0)
        hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (distance > 0) & ((face < 0) | (distance < depth))
        face[hit], depth[hit], barycentrics[hit] = index, distance[hit], np.dstack([1 - u - v, u, v])[hit]
    return face, barycentrics, depth


def ball(parts=(0,)):
    count = len(parts)
    primitives = Primitives(
        np.array(parts),
        np.zeros((count, 3)),
        np.tile(np.eye(3), (count, 1, 1)),
        np.ones((count, 3)),
        np.ones((count, 2)),
    )
    return Model.of(primitives, mesh_primitives(primitives))


def moved(*offsets):
    poses = np.tile(np.eye(4), (len(offsets), 1, 1))
    poses[:, :3, 3] = offsets
    return poses


@pytest.mark.parametrize("distance", [5, 1, -0.5], ids=["in front", "crossing the camera's plane", "mostly behind"])
def test_rasteriser_matches_ray_casting(distance):
    corners = np.random.default_rng(1).normal(size=(30, 3, 3)) + np.array([0, 0, distance])
    fragments = rasterise(corners, LENS, SIZE)
    face, barycentrics, depth = cast_rays(corners)
    assert len(np.unique(face)) > 2
    assert np.array_equal(fragments.face, face)
    assert np.allclose(fragments.barycentrics, barycentrics, atol=1e-5)
    assert np.allclose(fragments.depth, depth, rtol=1e-5)


def test_edges_through_pixel_centres_leave_no_crack():
    a, b, c, d = np.array([[0.5, 0.5, 1], [8.5, 0.5, 1], [8.5, 8.5, 1], [0.5, 8.5, 1]])
    covered = rasterise(np.array([[a, b, c], [a, c, d]]), np.array([1, 1, 0, 0]), (12, 12)).face >= 0
    assert covered[:9, :9].all() and covered.sum() == 81


def test_empty_degenerate_and_unknown_triangles_draw_nothing():
    for corners in (np.empty((0, 3, 3)), np.ones((1, 3, 3)), np.full((1, 3, 3), np.nan)):
        assert (rasterise(corners, LENS, SIZE).face == -1).all()


def test_from_inside_a_closed_mesh_every_pixel_is_covered():
    assert ball().rasterise(moved((0, 0, 0)), LENS, SIZE).depth.min() > 0.6


def test_draw_poses_each_part_and_reads_the_texture_top_row_first():
    model = ball(parts=(0, 1))
    ramp = (np.arange(256) + 0.5).astype(np.uint8)
    texture = np.dstack(np.broadcast_arrays(ramp, ramp[::-1, None], np.uint8(200)))
    canvas = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    fragments = model.draw(canvas, texture, moved((-1.5, 0, 5), (1.5, 0, 5)), LENS)

    covered = fragments.face >= 0
    assert model.triangle_part[fragments.face[25, [18, 42]]].tolist() == [0, 1]
    uv = np.einsum("pk,pki->pi", fragments.barycentrics[covered], model.uv[fragments.face[covered]])
    assert np.abs(canvas[covered][:, :2] - (uv * 256 - 0.5)).max() < 0.51
    assert (canvas[covered][:, 2] == 200).all() and not canvas[~covered].any()


def test_the_side_towards_the_light_is_brighter():
    canvas = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    ball().draw(canvas, np.full((4, 4, 3), 200, np.uint8), moved((0, 0, 3)), LENS, light=np.array([0.5, 0, 0]))
    assert 100 <= canvas[25, 19, 0] < canvas[25, 30, 0] < canvas[25, 41, 0] <= 200
