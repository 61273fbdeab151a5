"""The set, the rig and hands, drawn from new cameras and compared with the truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from filmed_takes import (
    SHADOW,
    SLEEVE,
    SUN,
    in_shadow,
    moved,
    renderable_take,
    shot_of,
    sightings,
    sunlit,
    with_arm,
    world_points,
)
from kinerig.backend.errors import KinerigError
from kinerig.backend.export.assets import asset_of
from kinerig.backend.footage.glimpse import grow
from kinerig.backend.layers.scene import Care, Moment
from kinerig.backend.views.studio import RENDERING, SET, Options, open_studio
from scenes import bent_depth, make_scene

SIZE = (192, 144)


def studio_of(folder, listener=lambda update: None):
    return open_studio(folder, Options(inpainter=None), listener)


def picture_of(studio, view, frame, **options):
    return next(studio.pictures(shot_of(view, frame), [0], **options))


def psnr(picture, view, where):
    return -10 * np.log10(((picture.colour - view.images[0] / 255)[where] ** 2).mean())


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.fixture(scope="module")
def orbit():
    return make_scene(orbit_degrees=70, frame_count=16, size=SIZE)


@pytest.fixture(scope="module")
def orbited(orbit, tmp_path_factory):
    """With a shadow, and depth from the camera's motion alone."""
    return studio_of(renderable_take(sunlit(orbit), tmp_path_factory.mktemp("orbit"), depth=False))


@pytest.fixture(scope="module")
def still():
    return make_scene(orbit_degrees=0, frame_count=10, size=SIZE)


@pytest.fixture(scope="module")
def sensed(still, tmp_path_factory):
    """With an arm, and given depth."""
    return studio_of(renderable_take(with_arm(still)[0], tmp_path_factory.mktemp("still")))


def test_a_moving_camera_gives_the_set_its_depth_and_colour(orbit, orbited):
    view = sunlit(moved(orbit, 8, 15, rise=0.2))
    picture = picture_of(orbited, view, 8)
    seen = picture.seen == 1
    assert seen.mean() > 0.8
    assert np.quantile(np.abs(picture.depth / view.depths.metres[0] - 1)[seen], 0.9) < 0.02
    assert psnr(picture, view, seen) > 27
    assert overlap(picture.matte > 0.5, view.parts[0] >= 0) > 0.98


def test_the_filmed_camera_gets_its_frame_back(orbit, orbited):
    scene = orbited.scene
    view = replace(moved(orbit, 5, 0), images=scene.filmed.frames.rgb(5)[None])
    camera, moment = scene.filmed.view(5, SIZE), Moment(5, scene.filmed.poses[:, 5], scene.cast())
    plain, full = (scene.draw(camera, moment, care) for care in (Care.PLAIN, Care.FULL))
    away_from_the_outline = grow(view.parts[0] < 0, -7) | grow(view.parts[0] >= 0, -3)
    assert psnr(full, view, away_from_the_outline) > max(psnr(plain, view, away_from_the_outline) + 6, 40)


def test_the_seen_mask_is_what_some_frame_saw(still, sensed):
    view = moved(still, 9, 30, rise=0.2)
    picture, room = picture_of(sensed, view, 9, movers=False), grow(view.parts[0] < 0, -2)
    truly = np.isfinite(sightings(still, world_points(view, 0).reshape(-1, 3))).any((0, 2)).reshape(room.shape)
    assert 0.2 < truly[room].mean() < 0.8
    assert (picture.seen > 0.5)[room & grow(truly, -3)].mean() > 0.99
    assert (picture.seen > 0.5)[room & grow(~truly, -3)].mean() < 0.01


def test_the_objects_back_counts_as_unseen(still, sensed):
    front, back = (moved(still, 0, degrees) for degrees in (0, 180))
    low = np.arange(SIZE[1])[:, None] > 0.65 * SIZE[1]
    assert picture_of(sensed, front, 0).seen[low & (front.parts[0] == 0)].mean() > 0.8
    assert picture_of(sensed, back, 0).seen[low & (back.parts[0] == 0)].mean() < 0.2


def test_the_guessed_room_carries_the_floor_on_beyond_the_frame(still, sensed):
    view = moved(still, 9, 30)
    picture = picture_of(sensed, view, 9, movers=False)
    floor = (picture.seen == 0) & (np.abs(world_points(view, 0)[..., 2]) < 0.01)
    assert floor.mean() > 0.1
    assert np.quantile(np.abs(picture.depth / view.depths.metres[0] - 1)[floor], 0.95) < 0.02


def test_the_lamp_is_found_and_a_new_pose_casts_its_own_shadow(orbit, orbited):
    (lamp,) = orbited.scene.scenery.lamps
    assert np.degrees(np.arccos(lamp.towards @ SUN)) < 2
    assert lamp.shadow == pytest.approx([SHADOW] * 3, abs=0.06)
    filmed, opened = (moved(orbit, 0, 60, opening=angle) for angle in (0, 1.7))
    newly_dark = grow(in_shadow(opened, 0) & ~in_shadow(filmed, 0) & (filmed.parts[0] < 0), -1)
    assert newly_dark.sum() > 100
    before, after = (picture_of(orbited, view, 0).colour[newly_dark].mean() for view in (filmed, opened))
    assert after / before == pytest.approx(SHADOW, abs=0.06)


def test_a_new_pose_casts_a_soft_shadow_where_the_footage_shows_no_lamp(still, sensed):
    assert not sensed.scene.scenery.lamps
    filmed, opened = (moved(still, 0, 60, opening=angle) for angle in (0, 2.6))
    before, after = (picture_of(sensed, view, 0, movers=False) for view in (filmed, opened))
    ratio = (after.colour.sum(-1) / before.colour.sum(-1))[~before.moving & ~after.moving]
    assert ratio.min() < 0.85 and ratio.max() < 1.001


def test_the_clean_plate_has_neither_the_object_nor_its_shadow(orbit, orbited):
    view = moved(orbit, 12, 0)
    plate = picture_of(orbited, view, 12, subject=False)
    dark = grow(in_shadow(view, 0), -2) & (plate.seen == 1)
    assert not plate.matte.any() and dark.sum() > 100
    assert plate.colour[dark].mean() == pytest.approx(view.images[0][dark].mean() / 255, rel=0.08)
    assert (plate.depth > view.depths.metres[0] + 0.05)[grow(view.parts[0] == 1, -2)].all()


def is_sleeve(picture):
    return np.abs(picture.colour * 255 - SLEEVE).max(-1) < 40


def test_an_arm_comes_from_its_own_frame_and_can_be_hidden(still, sensed):
    arm = with_arm(still)[1]
    for frame in (2, 7):
        view = moved(still, frame, 0)
        shown, hidden = (picture_of(sensed, view, frame, movers=movers) for movers in (True, False))
        assert overlap(is_sleeve(shown), arm[frame]) > 0.85
        assert np.median(shown.depth[arm[frame]]) == pytest.approx(1.2, abs=0.02)
        assert psnr(hidden, view, arm[frame]) > 25


def test_an_arm_goes_on_beyond_the_frames_edge(still, sensed):
    view = moved(still, 5, 0)
    wide = replace(view, cameras=replace(view.cameras, lens=view.cameras.lens * (0.6, 0.6, 1, 1)))
    picture = picture_of(sensed, wide, 5)
    assert is_sleeve(picture)[:, 0].any()
    assert picture.seen[:, 0].max() == 0


def test_without_depth_the_set_is_a_floor_and_a_backdrop(still, tmp_path):
    filmed, arm = with_arm(still)
    studio, view = studio_of(renderable_take(filmed, tmp_path, depth=False)), moved(still, 4, 15)
    picture = picture_of(studio, view, 4, movers=False)
    floor = (picture.seen == 1) & (np.abs(world_points(view, 0)[..., 2]) < 0.005) & grow(view.parts[0] < 0, -2)
    assert floor.mean() > 0.3 and psnr(picture, view, floor) > 25
    assert not is_sleeve(picture).any()
    assert overlap(is_sleeve(picture_of(studio, moved(still, 4, 0), 4)), arm[4]) > 0.7


def test_a_depth_prior_places_the_walls(still, tmp_path):
    view = moved(still, 4, 0)
    walls = (world_points(view, 0)[..., 2] > 0.3) & grow(view.parts[0] < 0, -4)
    errors = []
    for name, prior in (("plain", None), ("prior", bent_depth(still.depths.metres, np.array([0, 5, 9])))):
        picture = picture_of(studio_of(renderable_take(still, tmp_path / name, False, prior)), view, 4)
        errors.append(np.abs(picture.depth / view.depths.metres[0] - 1)[walls].mean())
    assert errors[1] < min(errors[0] / 2, 0.12)


def test_edited_primitives_are_drawn_as_edited(still, sensed):
    view, (body, _) = moved(still, 0, 10), asset_of(sensed.take).meshes
    lower = replace(body, vertices=body.vertices * (1, 1, 0.5))
    picture = next(sensed.pictures(replace(shot_of(view, 0), meshes=(lower,)), [0], movers=False))
    heights = world_points(replace(view, depths=replace(view.depths, metres=picture.depth[None])), 0)[..., 2]
    assert heights[picture.matte == 1].max() == pytest.approx(0.22, abs=0.01)
    assert not next(sensed.pictures(replace(shot_of(view, 0), meshes=()), [0])).matte.any()


def test_the_set_is_built_once_and_kept_in_the_take(sensed):
    stages = []
    again = studio_of(sensed.scene.filmed.folder, lambda update: stages.append(update.stage))
    again.progress.begin(RENDERING)
    assert SET not in stages and stages and again.key == sensed.key


def test_a_take_that_has_lost_its_frames_is_refused(sensed, tmp_path):
    folder = shutil.copytree(sensed.scene.filmed.folder, tmp_path / "take")
    (folder / "frames" / "00003.jpg").unlink()
    with pytest.raises(KinerigError, match="lost frames"):
        studio_of(folder)
