"""Static captures, from footage to renders and exports."""

import json
from dataclasses import replace

import bpy
import numpy as np
import OpenEXR
import pytest
from kinerig.backend.capture.pipeline import capture
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.inputs import Request
from kinerig.backend.pipeline import reconstruct
from kinerig.backend.quality import Effort
from kinerig.backend.take.edits import Box, Edits
from kinerig.backend.take.hints import Hints
from kinerig.backend.take.shot import Delivery
from kinerig.backend.take.store import read_result, read_take
from kinerig.backend.views.render import Order, render
from kinerig.backend.views.shots import shot_from_cameras
from PIL import Image
from still_scenes import BALLS, camera, picture, scene, write_cameras, write_photos, write_video
from test_cli import kinerig

BRIEF = Effort(views=16, side=80, passes=20, steps=(0, 320), gaussians=3000)
GLANCE = replace(BRIEF, passes=6)
SIZE, FILMED_SIZE = (80, 60), (240, 180)
BETWEEN = camera(11, 30)


def captured(footage, folder, effort=BRIEF, note=pytest.fail, **given):
    return capture(Request(footage, **given), folder, lambda _: None, effort, note)


def rendered(folder, out, poses, boxes=(), size=SIZE, **delivery):
    take = read_result(folder)
    shot = replace(shot_from_cameras(write_cameras(out / "views.json", poses, size), take)[0], edits=Edits(boxes))
    order = Order(shot, Delivery(**delivery), range(len(poses)), None)
    return render(folder, take, order, out / "views", lambda _: None, lambda _: None).files


def psnr(found, truth):
    first, second = (np.asarray(Image.fromarray(np.asarray(each)).convert("RGBa")) / 255 for each in (found, truth))
    return -10 * np.log10(((first - second) ** 2).mean())


def turns_between(poses):
    """Degrees from the first."""
    return np.degrees(np.arccos(((np.einsum("nij,ij->n", poses[:, :3, :3], poses[0, :3, :3]) - 1) / 2).clip(-1, 1)))


@pytest.fixture(scope="module")
def balls(tmp_path_factory):
    """The folder of a take from transparent photos, which are beside it."""
    folder, poses = tmp_path_factory.mktemp("b\u00e4lls"), [camera(22.5 * k, 15 + 30 * (k % 2)) for k in range(16)]
    write_photos(folder, scene(False), poses, SIZE)
    captured(write_cameras(folder / "transforms.json", poses, SIZE), folder / "take")
    return folder / "take"


@pytest.fixture(scope="module")
def room():
    return scene(True)


def test_transparent_photos_give_transparent_views_between_them(balls, tmp_path):
    with Image.open(rendered(balls, tmp_path, [BETWEEN])[0]) as image:
        assert image.mode == "RGBA" and image.getpixel((0, 0))[3] == 0
        assert psnr(image, picture(scene(False), BETWEEN, SIZE)) > 30
    assert not read_result(balls).assessment.doubts


def test_an_exr_has_the_alpha_and_a_depth_on_the_near_side_of_the_ball(balls, tmp_path):
    with OpenEXR.File(str(rendered(balls, tmp_path, [BETWEEN], format="exr")[0]), separate_channels=True) as file:
        alpha, red, depth = (
            file.channels()[f"Kinerig.{name}"].pixels for name in ("Combined.A", "Combined.R", "Depth.Z")
        )
    assert alpha[0, 0] == red[0, 0] == 0 and alpha[28, 35] > 0.95
    assert 0.4 < (np.linalg.norm(BETWEEN[:3, 3] - BALLS[0][0]) - depth[28, 35]) / BALLS[0][1] < 1.1


def test_the_stand_in_lies_on_the_balls_in_their_colours(balls):
    stand_in = read_result(balls).stand_in
    gaps = np.array(
        [np.abs(np.linalg.norm(stand_in.vertices - centre, axis=1) - radius) for centre, radius, _ in BALLS]
    )
    assert np.median(gaps.min(0)) < 0.04
    for number, (_, _, colour) in enumerate(BALLS):
        assert stand_in.colours[gaps.argmin(0) == number].mean(0) == pytest.approx(colour, abs=0.15)


@pytest.mark.parametrize("crops", [False, True])
def test_a_box_removes_one_ball_or_keeps_only_it(balls, tmp_path, crops):
    cube_from_world = np.diag([4.0, 3, 3, 1])
    cube_from_world[:3, 3] = -cube_from_world[:3, :3] @ BALLS[1][0]
    alpha = np.asarray(Image.open(rendered(balls, tmp_path, [camera(0)], (Box(cube_from_world, crops),))[0]))[..., 3]
    assert (alpha[28, 33] > 128, alpha[30, 59] > 128) == (not crops, crops)


def test_exports_are_splats_or_a_blend_and_nothing_else(balls, tmp_path):
    take = read_result(balls)
    assert (
        kinerig("export", balls, tmp_path / "a.ply").returncode
        == kinerig("export", balls, tmp_path / "a.blend").returncode
        == 0
    )
    rows = np.frombuffer((tmp_path / "a.ply").read_bytes().partition(b"end_header\n")[2], "<f4").reshape(-1, 62)
    assert (rows[:, :3] == take.set.gaussians.centre).all()
    assert (rows[:, 9:24] == take.set.gaussians.harmonics[:, 1:, 0]).all()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert bpy.context.scene.camera.location[:] == pytest.approx(take.cameras.world_from_camera[0, :3, 3], abs=1e-5)
    assert [len(mesh.polygons) for mesh in bpy.data.meshes] == [len(take.stand_in.quads)]
    refused = kinerig("export", balls, tmp_path / "a.urdf")
    assert refused.returncode == 1 and "static capture" in refused.stderr and not (tmp_path / "a.urdf").exists()


def test_a_rerun_reuses_all_and_a_rig_does_not_replace_it(balls):
    footage, header = balls.parent / "transforms.json", (balls / "take.json").read_text()
    capture(Request(footage), balls, pytest.fail, BRIEF)
    with pytest.raises(KinerigError, match="holds a static capture"):
        reconstruct(Request(footage), balls, pytest.fail)
    with pytest.raises(KinerigError, match="has no rig"):
        read_take(balls)
    assert (balls / "take.json").read_text() == header and json.loads(header)["subject"] == "none"


def test_what_describes_a_rig_is_refused(balls, tmp_path):
    refused = kinerig("reconstruct", balls.parent, "-o", tmp_path / "take", "--subject", "none", "--length", "1")
    assert (
        refused.returncode == 1
        and "--length is only for an object" in refused.stderr
        and not (tmp_path / "take").exists()
    )


def test_a_video_gives_its_cameras_an_upright_world_and_full_pictures(room, tmp_path):
    poses = np.array([camera(azimuth) for azimuth in np.linspace(-20, 20, 32)])
    take = captured(write_video(tmp_path / "walk.mp4", room, poses, FILMED_SIZE), tmp_path / "take")
    found = take.cameras.world_from_camera
    assert turns_between(found) == pytest.approx(turns_between(poses), abs=2)
    assert found[:, 2, :3] == pytest.approx(poses[:, 2, :3], abs=0.06)
    assert np.linalg.norm(found[:, :3, 3], axis=1) == pytest.approx(1, abs=0.1) and not take.assessment.doubts
    files = rendered(tmp_path / "take", tmp_path, [found[15], camera(70)], passes=("invented",))
    assert psnr(Image.open(files[0]).convert("RGBA"), picture(room, poses[15], SIZE)) > 25
    invented = [np.asarray(Image.open(file.parent / "invented" / file.name)).mean() / 255 for file in files]
    assert invented[0] < 0.01 and invented[1] > 0.1 and Image.open(files[1]).mode == "RGB"


def test_photos_in_any_order_are_placed_and_a_stranger_is_left_out(room, tmp_path):
    poses, notes = np.array([camera(azimuth, 25 + azimuth % 7) for azimuth in (0, 16, -8, 24, -16, 8)]), []
    photos = write_photos(tmp_path / "photos", room, poses, FILMED_SIZE, "RGB")
    Image.effect_noise(FILMED_SIZE, 60).save(photos / "002b.png")
    take = captured(photos, tmp_path / "take", GLANCE, notes.append)
    assert take.clip.frame_count == len(list(take.frames.glob("*.jpg"))) == 6 and "002b.png" in notes[0]
    assert turns_between(take.cameras.world_from_camera) == pytest.approx(turns_between(poses), abs=3)


def test_photos_with_nothing_in_common_are_refused(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for number in range(3):
        Image.effect_noise(SIZE, 60).save(photos / f"{number}.png")
    with pytest.raises(KinerigError, match="too little in common"):
        captured(photos, tmp_path / "take")
    assert not (tmp_path / "take").exists()


def test_photos_that_show_nothing_are_refused(tmp_path):
    for number in range(2):
        Image.new("RGBA", SIZE).save(tmp_path / f"{number:03}.png")
    with pytest.raises(KinerigError, match="nothing to capture"):
        captured(write_cameras(tmp_path / "transforms.json", [camera(0), camera(40)], SIZE), tmp_path / "take")


def test_a_camera_that_stays_put_is_doubted(room, tmp_path):
    video = write_video(tmp_path / "still.mp4", room, [camera(0)] * 8, FILMED_SIZE)
    take = captured(video, tmp_path / "take", GLANCE, hints=Hints(frames=(2, 6)))
    assert "depth is unknown" in take.assessment.doubts[0].reason
    assert (take.clip.first_frame, take.clip.frame_count) == (2, 5)
