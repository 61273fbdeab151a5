from dataclasses import replace

import av
import numpy as np
import pytest
from kinerig.backend import preview
from kinerig.backend.fit.surface import mesh_primitives
from kinerig.backend.geometry import camera, rigid
from kinerig.backend.raster.overlay import COLOURS, describe, draw_axes
from kinerig.backend.take.types import Joint
from scenes import boxes, make_scene

GREEN = np.full((8, 8, 3), (0, 255, 0), np.uint8)


def watch(scene, folder, fps=24.0):
    """The preview's pictures and its length in seconds, with a green model on the turntable."""
    path, fractions = folder / "prévu: 100%.mp4", []
    frames = scene.write_frames(folder / "frames")
    preview.write_preview(
        path, frames, fps, scene.cameras, scene.skeleton, scene.primitives, scene.surface, GREEN, fractions.append
    )
    assert fractions == sorted(fractions) and fractions[-1] == 1
    with av.open(str(path)) as video:
        stream = video.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
        pictures = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(stream)])
        return pictures, float(stream.duration * stream.time_base)


def is_green(pictures):
    return (pictures[..., 1] > 150) & (pictures[..., 0] < 60) & (pictures[..., 2] < 60)


def test_parts_and_axes_are_drawn_where_they_are(tmp_path):
    scene = make_scene()
    pictures, _ = watch(replace(scene, images=np.zeros_like(scene.images)), tmp_path)
    footage = pictures[-1, ::2, :640:2].astype(float)
    for part in (0, 1):
        assert np.median(footage[scene.parts[-1] == part], axis=0) == pytest.approx(
            0.3 * np.array(COLOURS[part]), abs=6
        )
    assert np.median(footage[scene.parts[-1] < 0]) < 3
    hinge = rigid.transform(rigid.invert(scene.cameras.world_from_camera[-1]), np.array([0.58, 0.35, 0.44]))
    column, row = (2 * camera.project(scene.cameras.lens[-1], hinge)).astype(int)
    assert pictures[-1, row, column] == pytest.approx(COLOURS[1], abs=60)


@pytest.mark.parametrize("kind", ["chain", "slide", "rigid"])
def test_the_turntable_turns_and_keeps_the_model_large_and_whole(tmp_path, kind):
    model = is_green(watch(make_scene(kind, moving_base=True), tmp_path)[0][:, :, 640:])
    assert model.mean(axis=(1, 2)).min() > 0.1
    assert not model[:, [0, -1]].any() and not model[:, :, [0, -1]].any()
    assert (model[0] ^ model[3]).mean() > 0.02


def test_given_cameras_with_y_up_get_an_upright_turntable(tmp_path):
    scene, turn = make_scene("rigid"), np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    primitives = replace(
        scene.primitives, centre=scene.primitives.centre @ turn.T, rotation=turn @ scene.primitives.rotation
    )
    cameras = replace(scene.cameras, world_from_camera=rigid.pose(turn, np.zeros(3)) @ scene.cameras.world_from_camera)
    turned = replace(scene, primitives=primitives, surface=mesh_primitives(primitives), cameras=cameras)
    assert (is_green(watch(turned, tmp_path)[0]) ^ is_green(watch(scene, tmp_path)[0])).mean() < 0.002


@pytest.mark.parametrize(("count", "size", "shown"), [(2, (135, 241), 24), (70, (121, 30), 30)])
def test_short_long_portrait_and_wide_clips_keep_their_time(tmp_path, monkeypatch, count, size, shown):
    monkeypatch.setattr(preview, "MOST_FRAMES", 30)
    pictures, seconds = watch(make_scene(frame_count=count, size=size), tmp_path, fps=29.97)
    assert len(pictures) == shown
    assert seconds == pytest.approx(count / 29.97, rel=0.01)


def test_a_part_without_shape_and_a_model_off_the_picture_still_get_a_turntable(tmp_path):
    primitives = boxes((0, (0, -9, 0), (1, 1, 1)))
    scene = replace(make_scene(), primitives=primitives, surface=mesh_primitives(primitives))
    assert is_green(watch(scene, tmp_path)[0]).any(axis=(1, 2)).all()


def test_hinges_and_slides_look_different_and_thin_out_when_hidden():
    def drawn(kind, depth=None, ends=((-1.0, 0, 4), (1, 0, 5))):
        picture, joint = np.zeros((100, 100, 3), np.uint8), Joint(kind, 0, np.eye(3)[0], np.zeros(3), np.zeros(1))
        draw_axes(picture, [joint], np.array([ends]), np.eye(4)[None], np.array([100, 100, 50, 50]), depth)
        return picture[..., 0] > 128

    assert (drawn("hinge") ^ drawn("slide")).sum() > 50
    assert 0 < drawn("hinge", np.full((100, 100), 3)).sum() < 0.6 * drawn("hinge").sum()
    through_camera_plane = drawn("slide", ends=((1.0, 0, -5), (1, 0, 5)))
    assert through_camera_plane[50, 72:90].all() and not through_camera_plane[:, :60].any()


def test_values_are_told_in_degrees_and_world_units():
    hinge = Joint("hinge", 0, np.eye(3)[0], np.zeros(3), np.array([-1e-9, np.pi / 4]))
    assert [describe(hinge, frame) for frame in (0, 1)] == ["hinge 0 deg", "hinge 45 deg"]
    assert describe(replace(hinge, kind="slide"), 1) == "slide 0.785"


def test_a_free_part_carries_a_cross(tmp_path):
    scene = make_scene("lifted")
    pictures, _ = watch(replace(scene, images=np.zeros_like(scene.images)), tmp_path)
    (joint,) = scene.skeleton.joints
    pose = rigid.invert(scene.cameras.world_from_camera[-1]) @ scene.skeleton.world_from_rest()[1, -1]
    for arm in 0.1 * np.eye(3):
        pixel = 2 * camera.project(scene.cameras.lens[-1], rigid.transform(pose, joint.origin + arm))
        assert pictures[-1, *pixel[::-1].astype(int)] == pytest.approx(COLOURS[1], abs=70)
    assert describe(joint, 23) == "free 53 deg 0.489"
