"""Radiance fields of still scenes: what each piece of the model is for, and edits."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from kinerig.backend.capture.field import train_field
from kinerig.backend.capture.fitting import fit_set, over_white, psnr
from kinerig.backend.capture.labels import with_labels
from kinerig.backend.capture.photos import Photo
from kinerig.backend.capture.seeds import find_seeds
from kinerig.backend.errors import KinerigError
from kinerig.backend.field.layer import FieldLayer
from kinerig.backend.field.lessons import Lesson
from kinerig.backend.field.space import open_space
from kinerig.backend.field.still import train_set_field
from kinerig.backend.geometry.rigid import pose, transform
from kinerig.backend.layers.editing import cube_grid
from kinerig.backend.layers.view import View
from kinerig.backend.models.gaussians import stored
from kinerig.backend.quality import Effort
from kinerig.backend.raster.splats import plain_harmonics
from kinerig.backend.take.capture import SplatSet
from kinerig.backend.take.edits import Box, Edits, Lattice
from still_scenes import BALLS, TARGET, camera, lens, picture, scene

SIZE = 80, 60
RED, BLUE = (28, 33), (30, 59)  # pixels of the two balls, from `camera(0)`


def silent(_):
    pass


def view_from(place, size=SIZE):
    return View(np.linalg.inv(place), lens(size), size)


def photo(place):
    """The red ball is greener the further to the right it is seen from, and the blue one is the object."""
    splats = scene(False)
    pixels, is_blue = picture(splats, place, SIZE), torch.arange(3000) >= 1500
    marked = picture(replace(splats, harmonics=plain_harmonics(is_blue[:, None].expand(-1, 3).float())), place, SIZE)
    labels, alpha = ((marked[..., 0] > 127) & (marked[..., 3] > 60)).astype(np.uint8), pixels[..., 3:] / 255
    colour = pixels[..., :3] + np.outer(1 - labels, (0, 25 * (place[0, 3] + 2), 0)).reshape(60, 80, 3)
    pixels[..., :3] = (colour.clip(0, 255) * alpha + 255 * (1 - alpha)).round()
    return Photo(view_from(place), pixels, labels)


@pytest.fixture(scope="module")
def photos():
    return [photo(camera(18 * k, (-25, 15, 50)[k % 3])) for k in range(20)]


@pytest.fixture(scope="module")
def balls(photos):
    return train_field(photos, find_seeds(photos, True), TARGET, True, Effort(20, 80, 20, (0, 400), 0), silent)


def alphas(stored_set, **edits):
    alpha = FieldLayer(stored_set, Edits(**edits)).draw(view_from(camera(0))).alpha
    return alpha[RED] > 0.9, alpha[BLUE] > 0.1


def test_a_view_between_the_photos_matches_and_most_of_space_is_skipped(balls):
    between = photo(camera(9, 30))
    assert psnr(FieldLayer(balls).draw(between.view), between) > 29
    assert balls.occupied.mean() < 0.3


def test_colour_follows_the_direction_of_view(balls):
    def green(azimuth):
        layer = FieldLayer(balls).draw(view_from(camera(azimuth, 45)))
        return np.median(layer.colour[(layer.alpha > 0.9) & (layer.colour[..., 0] > 0.6), 1])

    # Both see the top of the ball.
    assert green(80) - green(-80) == pytest.approx(25 * 2.8 / 255, abs=0.07)


def test_cones_take_the_aliasing_out_of_a_small_picture(balls):
    layer, small = FieldLayer(balls), photo(camera(9, 30)).within(20)
    # The same rays, as every fourth of a picture whose pixels are narrow.
    narrow = over_white(layer.draw(replace(view_from(camera(9, 30)), lens=np.add(lens(SIZE), (0, 0, 0.5, 0.5)))))[
        2::4, 2::4
    ]
    aliased = -10 * np.log10(np.mean((narrow - small.pixels[..., :3] / 255) ** 2))
    assert psnr(layer.draw(small.view), small) > aliased + 1.5


def test_the_semantic_head_removes_the_object_or_the_rest(balls):
    assert alphas(balls) == (True, True)
    assert alphas(balls, removed=("object",)) == (True, False)
    assert alphas(balls, removed=("set",)) == (False, True)


def test_the_matte_is_pure_and_a_field_without_labels_loses_nothing_to_a_clean_plate(balls):
    matte = FieldLayer(balls).draw(view_from(camera(0))).matte
    assert (matte[RED], matte[BLUE]) == (0, 1)
    assert alphas(replace(balls, has_labels=False), removed=("object", "hands")) == (True, True)


def test_gaussians_take_the_label_of_the_pixels_that_they_fill(photos):
    unlabelled = SplatSet(stored(scene(False), torch.zeros(3000, dtype=torch.int64)), 0.1, True)
    assert np.mean(with_labels(unlabelled, photos).labels == (np.arange(3000) >= 1500)) > 0.99


@pytest.mark.parametrize("crops", [False, True])
def test_a_box_removes_one_ball_or_keeps_only_it(balls, crops):
    cube_from_world = np.diag([4.0, 3, 3, 1])
    cube_from_world[:3, 3] = -cube_from_world[:3, :3] @ BALLS[1][0]
    assert alphas(balls, boxes=(Box(cube_from_world, crops),)) == (not crops, crops)


def test_a_lattice_shears_the_field_as_a_sheared_camera_would(balls):
    shear = np.eye(4)
    shear[2, 0], shear[1, 3] = 0.3, 0.4
    corners = np.moveaxis(2.0 * np.indices((2, 2, 2)) - 1, 0, -1)
    lattice, view = Lattice(np.eye(4), corners @ (shear - np.eye(4))[:3, :3].T + shear[:3, 3]), view_from(camera(0))
    bent = FieldLayer(balls, Edits(lattices=(lattice,))).draw(view)
    expected = FieldLayer(balls).draw(replace(view, camera_from_world=view.camera_from_world @ shear))
    assert (
        np.abs(bent.alpha - expected.alpha).mean()
        < 0.005
        < 0.04
        < np.abs(bent.alpha - FieldLayer(balls).draw(view).alpha).mean()
    )


@pytest.mark.parametrize("linear", [np.diag([1, 1, 2.5]), np.diag([1, 1, 0.3]), [[0.5, -1, 0], [1, 0.5, 0], [0, 0, 1]]])
def test_a_strong_bend_neither_tears_the_field_nor_shows_its_untrained_cells(balls, linear):
    bend, view = pose(np.array(linear), TARGET - linear @ TARGET + (0, -0.3, 0)), view_from(camera(0))
    corners = cube_grid((2, 2, 2))
    bent = FieldLayer(balls, Edits(lattices=(Lattice(np.eye(4), transform(bend, corners) - corners),))).draw(view)
    expected = FieldLayer(balls).draw(replace(view, camera_from_world=view.camera_from_world @ bend))
    assert np.abs(bent.alpha - expected.alpha).mean() < 0.012


def test_a_crop_of_a_field_with_a_sky_still_shows_from_afar(balls):
    field = replace(balls.field, is_contracted=True)
    endless = replace(balls, field=field, occupied=np.ones_like(balls.occupied))
    layer = FieldLayer(endless, Edits((Box(pose(5 * np.eye(3), -5 * np.array(BALLS[0][0])), True),)))

    def cover(away):
        place = camera(0)
        place[:3, 3] = TARGET + away * (place[:3, 3] - TARGET)
        return layer.draw(View(np.linalg.inv(place), lens((20, 15)) * (away, away, 1, 1), (20, 15))).alpha.sum()

    assert cover(300) == pytest.approx(cover(3), rel=0.2) and cover(3) > 3


def test_a_world_too_far_from_its_origin_for_single_precision_is_refused(photos):
    far = pose(np.eye(3), np.array([-5e5, -4e6, 0]))
    moved = [
        replace(each, view=replace(each.view, camera_from_world=each.view.camera_from_world @ far)) for each in photos
    ]
    with pytest.raises(KinerigError, match="origin"):
        fit_set(moved[::3], None, True, "field", None, silent)


def test_one_viewpoint_gets_its_depth_from_supervision_and_its_exposures_from_codes():
    view, rng = view_from(camera(0)), np.random.default_rng(0)
    wall = cv2.resize(rng.uniform(60, 150, (6, 8, 3)), SIZE)
    depth = np.where(np.arange(SIZE[0]) < 40, 1.7, 5).astype(np.float32) * np.ones((SIZE[1], 1), np.float32)
    # Each exposure shows its own part of the wall, so without codes there would be steps between the parts.
    lessons = [
        Lesson(view, np.dstack([gain * wall, np.full(SIZE[::-1], 255)]).astype(np.uint8), known, depth * known)
        for gain, rows in ((0.8, range(40)), (1.25, range(20, 60)))
        for known in [np.isin(np.indices(SIZE[::-1])[0], rows)]
    ]
    space = open_space(TARGET, 1.0, True, 0.025, torch.device("cpu"))
    layer = FieldLayer(train_set_field(lessons, space, 0.1, False, 250, silent)).draw(view)
    assert np.median(np.abs(layer.depth / depth - 1)) < 0.03
    gains = (255 * layer.colour / wall).mean((1, 2))
    assert gains[45:].mean() / gains[:15].mean() == pytest.approx(1, abs=0.1)
