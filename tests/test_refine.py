from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from kinerig.backend.fit.control import cloned
from kinerig.backend.fit.evidence import Marks
from kinerig.backend.fit.hollows import opened
from kinerig.backend.fit.refine import refine
from kinerig.backend.fit.samples import Landmarks
from kinerig.backend.fit.shape import Model
from kinerig.backend.footage.types import Masks
from kinerig.backend.geometry import rigid
from kinerig.backend.models.gaussians import restored
from kinerig.backend.quality import DEFAULT, PRESETS
from kinerig.backend.raster.splats import render_splats
from kinerig.backend.solve.estimate import carried, chosen, corners_of, joined
from scenes import boxes, drifted, landmarks_of, make_scene

QUICK = replace(PRESETS[DEFAULT], views=12, rounds=2, round_steps=40, look_steps=0, look_side=64, gaussians=500)
NO_LANDMARKS = Landmarks(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0, int))


def refined(scene, folder, quality=QUICK, masks=None, report=float, **changes):
    model = Model(scene.cameras, scene.skeleton, scene.primitives, landmarks_of(scene), True)
    return refine(scene.write_frames(folder), masks or scene.masks, replace(model, **changes), quality, report)


def shape_error(found, true):
    """The greatest distance from a corner of a true primitive to the nearest corner that was found."""
    ours, theirs = (corners_of(each).reshape(-1, 3) for each in (found, true))
    return np.linalg.norm(theirs[:, None] - ours, axis=-1).min(1).max()


def test_a_rough_shape_becomes_exact_and_hinges_stay(tmp_path):
    scene, fractions = make_scene(orbit_degrees=160), []
    true = scene.primitives
    rough = replace(true, centre=true.centre + 0.012, half_size=true.half_size + 0.015, roundness=true.roundness + 0.2)
    result = refined(scene, tmp_path, report=fractions.append, primitives=rough)
    assert shape_error(result.primitives, true) < 0.012 < 0.04 < shape_error(rough, true)
    assert (result.primitives.roundness == 0.02).all()
    assert result.skeleton.joints[0] is scene.skeleton.joints[0]
    assert fractions == sorted(fractions) and 0 < fractions[-1] <= 1


def test_a_plain_box_is_one_primitive_and_buried_and_floating_ones_go(tmp_path):
    scene = make_scene(orbit_degrees=160)
    ninths = [(0, (x / 3, y * 0.7 / 3, 0.22), (0.5 / 3, 0.35 / 3, 0.22)) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    junk = [(1, (0.1, 0, 0.48), (0.2, 0.1, 0.02)), (0, (0, 0.6, 0.1), (0.05, 0.05, 0.05))]
    result = refined(scene, tmp_path, primitives=joined(boxes(*ninths, *junk), chosen(scene.primitives, [1])))
    assert result.primitives.part.tolist() == [0, 1]
    assert shape_error(result.primitives, scene.primitives) < 0.02


def test_hollows_thin_arms_and_round_things_come_out_as_they_are(tmp_path):
    scene = make_scene("pot", orbit_degrees=160)
    true = scene.primitives
    result = refined(scene, tmp_path, primitives=replace(true, roundness=np.minimum(true.roundness, 0.5))).primitives
    assert len(result.part) == len(true.part)
    rows = np.linalg.norm(true.centre[:, None] - result.centre, axis=-1).argmin(1)
    assert np.abs(result.half_size[rows].min(1) - true.half_size.min(1)).max() < 0.012
    assert result.roundness[rows[-1]].min() > 0.85


def test_one_viewpoint_merges_halves_and_keeps_their_depth(tmp_path):
    scene = make_scene(orbit_degrees=0)
    halves = boxes(*((0, (x, 0, 0.22), (0.25, 0.35, 0.22)) for x in (-0.25, 0.25)))
    start = joined(halves, chosen(scene.primitives, [1]))
    result = refined(scene, tmp_path, primitives=start, landmarks=NO_LANDMARKS, measured=False)
    assert result.primitives.part.tolist() == [0, 1]
    assert shape_error(result.primitives, scene.primitives) < 0.015


def test_what_a_hand_hides_is_neither_carved_away_nor_painted_on(tmp_path):
    scene = make_scene(orbit_degrees=0)
    hand = np.zeros(scene.parts.shape, bool)
    hand[:, :, 190:] = True
    images = np.where(hand[..., None], np.uint8([0, 255, 0]), scene.images)
    masks = Masks(np.arange(24), scene.masks.subject & ~hand, hand)
    quality = replace(QUICK, look_steps=12)
    result = refined(replace(scene, images=images), tmp_path, quality, masks, landmarks=NO_LANDMARKS, measured=False)
    assert shape_error(result.primitives, scene.primitives) < 0.015
    red, green, _ = result.gaussians.harmonics[:, 0].T
    assert (green - red).max() < 1


def test_the_network_corrects_a_free_part_and_leaves_a_true_one(tmp_path):
    scene, quality = make_scene("lifted"), replace(QUICK, rounds=3, round_steps=50)
    (true,), corners = scene.skeleton.joints, corners_of(scene.primitives)[1]

    def error(skeleton):
        ours, theirs = (rigid.transform(joint.steps()[:, None], corners) for joint in (skeleton.joints[0], true))
        return np.linalg.norm(ours - theirs, axis=-1).mean()

    start = drifted(scene.skeleton)
    result = refined(scene, tmp_path, quality, skeleton=start)
    assert error(result.skeleton) < error(start) / 3
    assert np.abs(result.skeleton.joints[0].values[0]).max() < 1e-5
    assert error(refined(scene, tmp_path, quality).skeleton) == 0
    assert (
        refined(scene, tmp_path, replace(QUICK, deformation=False), skeleton=start).skeleton.joints[0]
        is start.joints[0]
    )


def test_the_gaussians_show_a_frame_that_they_never_saw_better_for_being_freed(tmp_path):
    scene, kept = make_scene(), np.delete(np.arange(24), 12)
    masks = Masks(kept, scene.masks.subject[kept], scene.masks.occluder[kept])
    poses = rigid.invert(scene.cameras.world_from_camera[12]) @ scene.skeleton.world_from_rest()[:, 12]
    inner = cv2.erode(scene.masks.subject[12].astype(np.uint8), np.ones((5, 5))) > 0

    def psnr(steps):
        gaussians = refined(scene, tmp_path, replace(PRESETS["draft"], rounds=0, look_steps=steps), masks).gaussians
        camera = (torch.tensor(each, dtype=torch.float32) for each in (poses, scene.cameras.lens[12]))
        splats, part = restored(gaussians, torch.device("cpu")), torch.tensor(gaussians.part)
        drawn = render_splats(splats, *camera, scene.cameras.size, part=part).colour.numpy()
        return -10 * np.log10(np.square(drawn - scene.images[12] / 255)[inner].mean())

    assert psnr(48) > max(psnr(0) + 1, 23)


def test_a_run_repeats_exactly_and_the_choice_of_world_is_free(tmp_path):
    scene, quality = make_scene("slide"), replace(QUICK, rounds=1, round_steps=15, look_steps=5)
    first, second = (refined(scene, tmp_path, quality) for _ in range(2))
    for name in ("primitives", "gaussians"):
        np.testing.assert_equal(vars(getattr(first, name)), vars(getattr(second, name)))

    # In millimetres, kilometres from the origin.
    far, marks, (slide,) = np.array([4e6, -2e6, 1e5]), landmarks_of(scene), scene.skeleton.joints
    poses = scene.cameras.world_from_camera
    moved = refined(
        scene,
        tmp_path,
        quality,
        cameras=replace(scene.cameras, world_from_camera=rigid.pose(poses[:, :3, :3], 1e3 * poses[:, :3, 3] + far)),
        skeleton=replace(scene.skeleton, joints=(replace(slide, origin=far, values=1e3 * slide.values),)),
        primitives=replace(
            scene.primitives, centre=1e3 * scene.primitives.centre + far, half_size=1e3 * scene.primitives.half_size
        ),
        landmarks=Landmarks(1e3 * marks.points + far, 1e3 * marks.eyes + far, marks.part),
    )
    assert (moved.primitives.centre - far) / 1e3 == pytest.approx(first.primitives.centre, abs=0.003)
    assert (moved.gaussians.centre.mean(0) - far) / 1e3 == pytest.approx(first.gaussians.centre.mean(0), abs=0.02)


def test_a_model_that_no_frame_shows_and_a_part_without_primitives_do_no_harm(tmp_path):
    scene = make_scene()
    behind = carried(chosen(scene.primitives, [0]), rigid.pose(np.eye(3), np.array([[3.0, -9, 4]])))
    result = refined(scene, tmp_path, replace(QUICK, round_steps=5, look_steps=3), primitives=behind)
    assert result.primitives.part.tolist() == [0]
    assert all(
        np.isfinite(each).all() for each in [*vars(result.primitives).values(), *vars(result.gaussians).values()]
    )


def test_only_a_restless_primitive_is_cloned_and_a_large_one_keeps_its_shape():
    start = boxes((0, (0, 0, 0), (0.5, 0.2, 0.1)), (1, (0, 0, 1), (0.3, 0.3, 0.3)))
    result = cloned(start, np.array([0.4, 0.1]))
    assert result.part.tolist() == [0, 1, 0]
    assert result.half_size[[0, 2], 0].tolist() == [0.25, 0.25] and shape_error(result, start) < 1e-12


def test_cloning_finds_a_piece_that_the_solver_missed(tmp_path):
    scene = make_scene("rigid", orbit_degrees=160)
    body = chosen(scene.primitives, [0])
    result = refined(scene, tmp_path, replace(QUICK, rounds=3), primitives=body).primitives
    assert len(result.part) == 2 and shape_error(result, scene.primitives) < 0.05
    assert (
        len(refined(scene, tmp_path, replace(QUICK, round_steps=2, cloning=False), primitives=body).primitives.part)
        == 1
    )


def test_a_box_that_a_drawer_slides_into_gets_walls_and_an_opening():
    (slide,), box = make_scene("slide").skeleton.joints, boxes((0, (0, 0, 0), (0.5, 0.4, 0.3)))
    along = torch.linspace(-0.4, 0.3, 20)
    points = torch.stack([0.44 + 0 * along, along, 0 * along], 1)
    marks = Marks(points, 2 * points, torch.ones(20, dtype=torch.long), True)
    walls = opened(box, marks, (slide,))
    assert np.sign(walls.centre).sum(0).tolist() == [0, 1, 0]  # the drawer leaves towards -Y
    assert walls.half_size.min(1).max() < 0.03 and shape_error(walls, box) < 1e-9
    assert opened(box, marks, (replace(slide, kind="hinge"),)) is box
    assert opened(box, replace(marks, points=points + 1), (slide,)) is box
