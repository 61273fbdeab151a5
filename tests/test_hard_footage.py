"""Footage with little in it gives a result, and doubts, rather than a fault."""

from dataclasses import replace

import numpy as np
import pytest
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.tracks import find_tracks
from kinerig.backend.footage.types import Depths
from kinerig.backend.solve.distortion import check_lens
from scenes import make_scene
from solving import Filmed, quiet


def solved(scene, folder, **given):
    frames = scene.write_frames(folder)
    filmed = Filmed(scene, frames, find_tracks(frames, scene.masks, quiet))
    assert check_lens(frames, filmed.tracks, quiet).distortion is None
    model = filmed.shape(filmed.solve(**given), "depth" in given)
    assert len(model.skeleton.world_from_base) == frames.count and len(model.primitives.part)
    assert all(
        np.isfinite(each).all()
        for each in (model.cameras.world_from_camera, model.skeleton.world_from_rest(), model.primitives.half_size)
    )
    return model


@pytest.mark.parametrize("given", [{}, {"cameras": True, "depth": True}], ids=["bare", "given"])
@pytest.mark.parametrize("count", [2, 5])
def test_a_few_frames_of_a_rigid_object_give_no_joint(tmp_path, count, given):
    assert not solved(make_scene("rigid", 2 * count, frame_count=count), tmp_path, **given).skeleton.joints


@pytest.mark.parametrize(("orbit", "given"), [(0, {}), (60, {"cameras": True})], ids=["still", "given"])
def test_outlines_alone_find_the_hinge_of_a_plain_object(tmp_path, orbit, given):
    scene = make_scene("hinge", orbit)
    model = solved(replace(scene, images=np.full_like(scene.images, 128)), tmp_path, **given)
    assert [joint.kind for joint in model.skeleton.joints] == ["hinge"]
    assert np.ptp(model.skeleton.joints[0].values) == pytest.approx(np.radians(70), rel=0.25)


def test_an_object_that_is_hidden_for_a_while_keeps_its_joint(tmp_path):
    scene = make_scene("hinge", 60)
    parts = scene.parts.copy()
    parts[[0, 10, 11, 23]] = -1
    assert [joint.kind for joint in solved(replace(scene, parts=parts), tmp_path, cameras=True).skeleton.joints] == [
        "hinge"
    ]


def test_a_door_alone_in_its_mask_keeps_its_hinge(tmp_path):
    scene = make_scene("hinge", 0)
    model = solved(replace(scene, parts=np.where(scene.parts == 1, 1, -1)), tmp_path)
    assert [joint.kind for joint in model.skeleton.joints] == ["hinge"]
    assert np.ptp(model.skeleton.joints[0].values) == pytest.approx(np.radians(70), rel=0.25)


def test_an_object_in_one_mask_only_is_refused(tmp_path):
    scene = make_scene("hinge", 60)
    with pytest.raises(KinerigError, match="only one frame's mask"):
        solved(replace(scene, parts=np.where(np.arange(24)[:, None, None] == 0, scene.parts, -1)), tmp_path)


def test_cameras_and_depth_in_different_units_are_refused(tmp_path):
    scene = make_scene("hinge", 60)
    with pytest.raises(KinerigError, match="must be in metres"):
        solved(replace(scene, depths=Depths(scene.depths.metres / 10)), tmp_path, cameras=True, depth=True)


def test_depth_that_misses_the_object_measures_nothing(tmp_path):
    scene = make_scene("hinge", 0)
    model = solved(replace(scene, depths=Depths(scene.depths.metres * (scene.parts < 0))), tmp_path, depth=True)
    assert not model.measured and len(model.skeleton.joints) == 1


def test_an_object_that_fills_the_frame_is_solved_from_its_own_tracks(tmp_path):
    scene = make_scene("rigid", 20)
    assert not solved(replace(scene, parts=np.zeros_like(scene.parts)), tmp_path).skeleton.joints
