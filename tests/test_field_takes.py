"""`--model field` for each subject, from footage to pictures."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from filmed_takes import moved, shot_of
from kinerig.backend.capture.pipeline import capture
from kinerig.backend.field.layer import SoftFieldLayer
from kinerig.backend.field.lessons import Lesson
from kinerig.backend.field.soft import train_soft_field
from kinerig.backend.footage.inputs import Request
from kinerig.backend.geometry.rigid import pose, transform, unit
from kinerig.backend.layers.layer import Layer, whole
from kinerig.backend.layers.view import View
from kinerig.backend.quality import PRESETS, Effort
from kinerig.backend.soft.pipeline import reconstruct_soft
from kinerig.backend.take.capture import StandIn
from kinerig.backend.take.field import FieldSet
from kinerig.backend.take.soft import Span
from kinerig.backend.take.types import Gaussians
from kinerig.backend.views.studio import Options, open_studio
from PIL import Image
from scenes import make_scene
from still_scenes import camera, scene, write_cameras, write_photos
from test_cli import kinerig

SIZE, RADIUS = (64, 48), 0.3
FRONT = View(pose(np.eye(3), np.array([0, 0, 2.0])), np.array([100.0, 100, 32, 24]), SIZE)


def silent(_):
    pass


def test_a_marked_capture_renders_without_its_object_and_has_no_splats_to_export(tmp_path):
    poses, size, take = [camera(45 * k) for k in range(8)], (48, 36), tmp_path / "take"
    write_photos(tmp_path, scene(False), poses, size)
    (masks := tmp_path / "masks").mkdir()
    for file in tmp_path.glob("*.png"):
        red, _, blue, alpha = np.moveaxis(np.asarray(Image.open(file)), -1, 0)
        Image.fromarray((blue > red) & (alpha > 60)).save(masks / file.name)
    request = Request(write_cameras(tmp_path / "transforms.json", poses, size), masks=masks, model="field")
    found = capture(request, take, silent, Effort(8, 48, 25, (0, 200), 0))
    assert isinstance(found.set, FieldSet) and found.recipe.model == "field" and len(found.stand_in.quads) > 100
    views = write_cameras(tmp_path / "views.json", [camera(0)], (80, 60))
    assert not kinerig("render", take, "--cameras", views, "-o", tmp_path / "views", "--remove", "object").returncode
    alpha = np.asarray(Image.open(tmp_path / "views" / "000.png"))[..., 3]
    assert alpha[28, 33] > 230 and alpha[30, 59] < 25
    refused = kinerig("export", take, tmp_path / "a.ply")
    assert refused.returncode == 1 and "field" in refused.stderr


def ball(view, centre, brightness):
    """Striped, and drawn exactly."""
    ways = unit(view.points(np.ones(view.shape, np.float32)) - view.eye)
    along = ways @ (centre - view.eye)
    inside = RADIUS**2 - (np.sum((centre - view.eye) ** 2) - along**2)
    points = view.eye + ways * (along - np.sqrt(inside.clip(0)))[..., None]
    colour = brightness * (0.6 + 0.3 * np.sin(15 * (points - centre)))
    maps = colour, transform(view.camera_from_world, points)[..., 2], inside > 0, inside > 0
    return Layer(whole(view.size), *(each.astype(np.float32) for each in maps))


def test_the_deformation_learns_motion_that_the_start_lacks_and_the_shader_learns_the_time():
    shell = RADIUS * unit(np.random.default_rng(0).normal(size=(20_000, 3)))
    count, node = len(shell), (shell > 0) @ (1, 2, 4)
    gaussians = Gaussians(node, shell, np.zeros((count, 4)), 0 * shell + 0.004, np.ones(count), np.zeros((count, 1, 3)))
    true, started = np.outer(np.arange(3), (0.1, 0, 0)), np.outer(np.arange(3), (0.09, 0, 0))
    poses = np.stack([np.tile(pose(np.eye(3), shift), (8, 1, 1)) for shift in started]).astype(np.float32)
    span = Span(0, poses, gaussians, node >= 0, StandIn(shell, np.zeros((0, 4), int), shell), node)

    def draw(view, frame):
        return ball(view, true[frame], 1 - 0.15 * frame)

    def lesson(drawn):
        pixels = np.dstack([np.where(drawn.alpha[..., None] > 0, drawn.colour, 1), drawn.alpha])
        return Lesson(FRONT, (255 * pixels).astype(np.uint8))

    torch.manual_seed(0)
    trained = train_soft_field(
        {k: lesson(draw(FRONT, k)) for k in range(3)}, [span], [np.zeros(8, int)], draw, 200, silent
    )
    travel = transform(trained.spans[0].poses[2, node], shell).mean(0) - shell.mean(0)
    assert travel[0] == pytest.approx(0.2, abs=0.01)
    layer = SoftFieldLayer(trained.field, trained.spans)
    for frame in (0, 2):
        found, expected = layer.draw(FRONT, frame), draw(FRONT, frame)
        assert np.abs(found.colour - expected.colour)[expected.alpha > 0].mean() < 0.04


def test_a_soft_subject_and_its_set_are_filmed_from_further_round_as_fields(tmp_path):
    filmed, take = make_scene("figure", orbit_degrees=0, frame_count=4, size=(128, 96)), tmp_path / "take"
    filmed.write_frames(tmp_path / "images")
    masks, depth = filmed.write_masks(tmp_path / "masks"), filmed.write_depth(tmp_path / "depth")
    request = Request(filmed.write_transforms(tmp_path / "a.json"), masks=masks, depth=depth, model="field")
    assert reconstruct_soft(request, take, silent, replace(PRESETS["draft"], gaussians=2500, soft_steps=40)).field
    view = moved(filmed, 2, 10)
    shot = replace(shot_of(view, 2), poses=None)
    picture, on_subject = next(open_studio(take, Options(None), silent).pictures(shot, [0])), view.parts[0] >= 0
    assert ((picture.matte > 0.5) != on_subject).sum() < 0.25 * on_subject.sum()
    for where in (on_subject, ~on_subject & (picture.seen > 0.9)):
        found, true = (cv2.blur(each, (3, 3))[where] for each in (picture.colour, view.images[0] / 255))
        assert np.abs(found.mean(0) - true.mean(0)).max() < 0.05 and np.corrcoef(found[:, 1], true[:, 1])[0, 1] > 0.7
    assert '"occupied"' in next(take.glob("stages/set-*/record.json")).read_text()
