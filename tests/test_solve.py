"""Tracks, cameras, joints and shape on synthetic scenes, by every route."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from kinerig.backend.footage.lens import Distortion, undistort, undistort_point
from kinerig.backend.footage.tracks import find_tracks
from kinerig.backend.geometry import rigid
from kinerig.backend.geometry.camera import project, unproject
from kinerig.backend.solve.cameras import solve_cameras
from kinerig.backend.solve.distortion import check_lens
from kinerig.backend.solve.estimate import corners_of
from kinerig.backend.take.hints import SURE
from scipy.spatial.transform import Rotation
from solving import as_estimate, axis_degrees, film, quiet, travel


def test_tracks_stay_on_their_points_and_know_how_well():
    filmed = film()
    scene, tracks = filmed.scene, filmed.tracks
    pixels = tracks.at(np.array([12, 22]), np.arange(len(tracks.first)))
    shown = np.flatnonzero(tracks.on_subject & np.isfinite(pixels).all((1, 2)))
    x, y = pixels[shown, 0].astype(int).T
    poses = filmed.truth.camera_from_parts()[scene.parts[12, y, x]]
    points = unproject(scene.cameras.lens[12], pixels[shown, 0]) * scene.depths.metres[12, y, x, None]
    expected = project(scene.cameras.lens[22], rigid.transform(poses[:, 22] @ rigid.invert(poses[:, 12]), points))
    errors = np.linalg.norm(expected - pixels[shown, 1], axis=1)
    assert len(shown) > 150 and np.median(errors) < 0.4
    claimed = tracks.at(np.array([22]), shown, tracks.covariances)[:, 0, ::2].sum(1)
    assert np.median(errors[claimed > np.median(claimed)]) > np.median(errors[claimed < np.median(claimed)])


@pytest.mark.parametrize("orbit", [0, 60])
def test_cameras_are_solved_whether_or_not_they_move(orbit):
    filmed = film("hinge", orbit)
    cameras, truth = solve_cameras(filmed.frames, filmed.tracks, None, None, quiet), filmed.scene.cameras
    ours, theirs = (
        Rotation.from_matrix((rigid.invert(c.world_from_camera[0]) @ c.world_from_camera)[:, :3, :3])
        for c in (cameras, truth)
    )
    assert np.degrees((ours.inv() * theirs).magnitude().max()) < 0.5
    assert cameras.lens[0] == pytest.approx(truth.lens[0], rel=0.02)
    assert (np.ptp(cameras.world_from_camera[:, :3, 3], axis=0).max() > 1e-6) == bool(orbit)


def test_a_known_focal_length_is_kept():
    filmed = film()
    assert solve_cameras(filmed.frames, filmed.tracks, None, 380.0, quiet).lens[0, 0] == 380


def test_barrel_distortion_is_found_and_a_pinhole_has_none(tmp_path):
    filmed = film()
    assert check_lens(filmed.frames, filmed.tracks, quiet).distortion is None
    scene, (focal, _, x, y) = filmed.scene, filmed.scene.cameras.lens[0]
    lens = Distortion("SIMPLE_RADIAL", (focal, x, y, -0.12), scene.cameras.size)
    grid = np.stack(np.meshgrid(*(np.linspace(0.5, side - 0.5, side) for side in lens.size)), -1)
    straight = cv2.undistortPoints(
        grid.reshape(-1, 1, 2),
        matrix := np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]),
        np.array([-0.12, 0, 0, 0]),
        P=matrix,
    )
    source = (straight.reshape(grid.shape) - 0.5).astype(np.float32)
    images = np.array([cv2.remap(image, source, None, cv2.INTER_LINEAR) for image in scene.images])
    parts = np.array(
        [cv2.remap(part, source, None, cv2.INTER_NEAREST, borderValue=-1) for part in scene.parts.astype(np.int16)]
    )
    assert np.abs(undistort(images[0], lens).astype(int) - scene.images[0])[40:-40, 40:-40].mean() < 6
    bent = replace(scene, images=images, parts=parts)
    frames = bent.write_frames(tmp_path)
    found = check_lens(frames, find_tracks(frames, bent.masks, quiet), quiet).distortion
    assert undistort_point(np.array([0.1, 0.1]), found) == pytest.approx(
        undistort_point(np.array([0.1, 0.1]), lens), abs=0.008
    )


@pytest.mark.parametrize(
    ("kind", "orbit", "moving_base", "given", "degrees"),
    [
        ("hinge", 60, False, {"cameras": True}, 0.2),
        ("hinge", 60, False, {}, 0.4),
        ("slide", 60, False, {"cameras": True}, 0.5),
        ("chain", 60, False, {"cameras": True}, 1),
        ("rigid", 60, False, {}, 0),
        ("hinge", 0, True, {"cameras": True, "depth": True}, 0.5),
        ("hinge", 0, False, {}, 3),
        ("hinge", 0, True, {}, 4),
        ("slide", 0, False, {}, 5),
        ("rigid", 0, False, {}, 0),
        ("rigid", 0, True, {}, 0),
    ],
)
def test_the_true_joints_are_found_and_no_others(kind, orbit, moving_base, given, degrees):
    filmed = film(kind, orbit, moving_base)
    model = filmed.shape(filmed.solve(**given), "depth" in given)
    found, truth = as_estimate(model), filmed.truth
    assert [(j.kind, j.parent) for j in found.joints] == [(j.kind, j.parent) for j in truth.joints]
    for index, joint in enumerate(truth.joints):
        assert axis_degrees(found, truth, index) < degrees
        assert found.joints[index].values[0] == pytest.approx(0, abs=1e-9)
        if joint.kind == "hinge" or given:
            assert travel(found, index) == pytest.approx(travel(truth, index), rel=0.02 * max(1, degrees))
    assert model.measured == bool(orbit or "depth" in given)
    assert np.allclose(model.skeleton.world_from_base[0], np.eye(4))
    assert (np.abs(model.skeleton.world_from_base - np.eye(4)).max() > 0.05) == moving_base
    if model.measured:
        assert min(model.assessment.confidence, default=1) > SURE and not model.assessment.doubts


def test_given_cameras_fix_the_world_and_a_plain_box_is_one_solid():
    filmed = film()
    model = filmed.shape(filmed.solve(cameras=True))
    assert np.array_equal(model.cameras.world_from_camera, filmed.scene.cameras.world_from_camera)
    ours, theirs = (corners_of(each.primitives).reshape(-1, 3) for each in (model, filmed.scene))
    assert np.array([ours.min(0), ours.max(0)]) == pytest.approx(np.array([theirs.min(0), theirs.max(0)]), abs=0.03)
    assert len(model.primitives.part) <= len(filmed.scene.primitives.part) + 1


@pytest.mark.parametrize("orbit", [0, 60])
def test_without_cameras_the_object_stands_upright_on_the_origin(orbit):
    filmed = film("hinge", orbit)
    model = filmed.shape(filmed.solve())
    ups = [each.cameras.world_from_camera[0, 2, :3] for each in (model, filmed.scene)]
    assert np.degrees(np.arccos(min(1, ups[0] @ ups[1]))) < 4
    corners = corners_of(model.primitives).reshape(-1, 3)
    assert np.append((corners.min(0) + corners.max(0))[:2], corners[:, 2].min()) == pytest.approx(0, abs=1e-6)
    proportions = [
        np.sort(np.ptp(each, axis=0)) / np.ptp(each, axis=0).max()
        for each in (corners, corners_of(filmed.scene.primitives).reshape(-1, 3))
    ]
    assert proportions[0] == pytest.approx(proportions[1], abs=0.12)


def test_landmarks_lie_on_the_solids_when_the_cameras_were_solved_too():
    model = film().shape(film().solve())
    solids, marks = model.primitives, model.landmarks
    local = np.einsum("sij,msi->msj", solids.rotation, marks.points[:, None] - solids.centre)
    gaps = np.where(marks.part[:, None] == solids.part, (np.abs(local) - solids.half_size).max(2), np.inf).min(1)
    assert np.quantile(np.abs(gaps), 0.8) < 0.01 * solids.half_size.max()


def test_a_lifted_lid_is_a_free_part():
    filmed = film("lifted")
    model = filmed.shape(filmed.solve(cameras=True))
    assert [(joint.kind, joint.parent) for joint in model.skeleton.joints] == [("free", 0)]
    lid = corners_of(filmed.scene.primitives)[filmed.scene.primitives.part == 1].reshape(-1, 3)
    ours, theirs = (rigid.transform(each.skeleton.world_from_rest()[1, :, None], lid) for each in (model, filmed.scene))
    assert np.linalg.norm(ours - theirs, axis=-1).mean() < 0.02


def test_limbs_that_are_no_plain_hinges_are_free_parts():
    joints = film("figure").solve(cameras=True).estimate.joints
    assert [(joint.kind, joint.parent) for joint in joints] == [("free", 0)] * 2
    for joint in joints:
        assert np.linalg.norm(joint.values[-1, :3]) == pytest.approx(0.6, rel=0.15)


def test_the_same_input_gives_the_same_joint():
    first, second = (film("hinge", 0).solve().estimate.joints[0] for _ in range(2))
    assert np.array_equal(first.axis, second.axis) and np.array_equal(first.values, second.values)
