"""Soft subjects: the field's penalties, the two starts, training, and a view from further round."""

import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from filmed_takes import moved, shot_of
from kinerig.backend.errors import KinerigError
from kinerig.backend.fit.refine import Refined
from kinerig.backend.footage.inputs import Request
from kinerig.backend.footage.types import Frames, Masks, Tracks
from kinerig.backend.geometry.rigid import pose, transform
from kinerig.backend.models.deformation import NodeField
from kinerig.backend.quality import PRESETS
from kinerig.backend.raster.splats import plain_harmonics
from kinerig.backend.soft.body import Footage
from kinerig.backend.soft.carrying import carried_sketches
from kinerig.backend.soft.pipeline import reconstruct_soft
from kinerig.backend.soft.rounding import rounded_gaussians
from kinerig.backend.soft.shell import blow_up
from kinerig.backend.soft.sketch import neighbours
from kinerig.backend.soft.start import Start, sketch_of_rig
from kinerig.backend.soft.training import train_spans
from kinerig.backend.take.hints import Hints
from kinerig.backend.take.store import read_result, read_take
from kinerig.backend.take.types import Cameras, Gaussians
from kinerig.backend.views.shots import check_shot
from kinerig.backend.views.studio import Options, open_studio
from PIL import Image
from scenes import make_scene
from scipy.spatial.transform import Rotation

SIZE, FOCAL, DISTANCE = (120, 90), 120, 2.0
QUICK = replace(PRESETS["draft"], gaussians=2500, soft_steps=30)


def silent(_):
    pass


def flat_field():
    nodes = np.column_stack([*np.indices((6, 6)).reshape(2, -1), np.zeros(36)])
    around = torch.as_tensor(neighbours(nodes, np.zeros(36, int)))
    return NodeField(torch.tensor(nodes).float(), around, torch.eye(4).expand(2, 36, 4, 4), 0, (1, 1))


def test_rigid_motion_costs_nothing_and_a_stretch_costs_its_green_lagrange_strain():
    field, turn = flat_field(), torch.tensor(Rotation.from_rotvec((0.3, 1, 0.5)).as_matrix()).float()
    rigid = torch.tensor(pose(turn.numpy(), np.ones(3))).float()
    assert field.strain(rigid.expand(36, 4, 4)) < 1e-10
    swollen = torch.diag(torch.tensor([1.2, 1.2, 1.2, 1])).expand(36, 4, 4)
    assert field.strain(swollen) == pytest.approx(((1.2**2 - 1) / 2) ** 2, rel=1e-4)
    shifts = (field.nodes @ turn.T - field.nodes) / field.radius
    assert field.roughness(turn.expand(36, 3, 3), shifts) < 1e-10
    assert field.roughness(torch.eye(3).expand(36, 3, 3), 0.1 * field.nodes / field.radius) == pytest.approx(0.01)


def gliding_ball(folder, places, outlined=None, looks=None, widths=None, radius=25):
    """A blotchy disc whose centre is at each of those columns, with no tracks. A new look has other blotches."""
    count, outlined = len(places), np.array(outlined or range(len(places)))
    rows, columns = np.indices(SIZE[::-1], np.float32) + 0.5
    frames, subject = Frames(folder, count, SIZE), []
    for frame, (x, look, width) in enumerate(zip(places, looks or [0] * count, widths or [1] * count, strict=True)):
        blotches, across = np.random.default_rng(look).integers(256, size=(9, 12, 3), dtype=np.uint8), columns - x
        picture = cv2.remap(cv2.resize(blotches, SIZE), across / width + 60, rows, cv2.INTER_LINEAR)
        subject.append(np.hypot(across / width, rows - 45) < radius)
        Image.fromarray(picture * subject[-1][..., None]).save(frames.path(frame), quality=98, subsampling=0)
    tracks = Tracks(np.zeros(0, int), np.zeros(1, int), np.zeros((0, 2)), np.zeros((0, 3)), np.zeros(0, bool))
    cameras = Cameras(np.tile(np.eye(4), (count, 1, 1)), np.tile([FOCAL, FOCAL, 60.0, 45], (count, 1)), SIZE)
    masks = Masks(outlined, np.array(subject)[outlined], np.zeros_like(subject)[outlined])
    return Footage(frames, masks, tracks, cameras, None, np.array([0, 0, DISTANCE]))


def trained(footage, quality=QUICK):
    start = Start(footage.cameras, carried_sketches(footage, quality.gaussians, silent))
    return train_spans(footage.frames, footage.masks, start, quality, silent).spans


def columns_of(places):
    return FOCAL * places[..., 0] / places[..., 2] + 60


def path_of(span):
    """The columns of its Gaussians, in each frame."""
    return columns_of(transform(span.poses[:, span.gaussians.part], span.gaussians.centre))


def travel(span):
    return np.diff(path_of(span)[[0, -1]].mean(1)).item()


def test_one_round_body_follows_leaps_that_no_track_does_even_into_frames_without_masks(tmp_path):
    places = 30, 52, 76, 55, 34
    (sketch,) = carried_sketches(gliding_ball(tmp_path, places, outlined=(0, 1, 4)), 2500, silent)
    assert path_of(sketch).mean(1) == pytest.approx(places, abs=1)
    width, _, thickness = np.ptp(sketch.gaussians.centre, axis=0)
    assert 0.5 * width < thickness < width


def test_tracks_lead_a_body_further_than_it_would_look(tmp_path):
    places, rng = (20, 100), np.random.default_rng(0)
    pixels = (rng.uniform(-8, 8, (9, 1, 2)) + np.column_stack([places, (45, 45)])).reshape(-1, 2)
    tracks = Tracks(np.zeros(9, int), np.arange(10) * 2, pixels, np.zeros((18, 3)), np.ones(9, bool))
    footage = gliding_ball(tmp_path, places, radius=15)
    assert len(carried_sketches(footage, 2500, silent)) == 2
    (sketch,) = carried_sketches(replace(footage, tracks=tracks), 2500, silent)
    assert travel(sketch) == pytest.approx(80, abs=2)


def test_nodes_stretch_with_the_subject_and_so_leave_no_cracks(tmp_path):
    (sketch,) = carried_sketches(gliding_ball(tmp_path, (60, 60), widths=(1.3, 1)), 2500, silent)
    assert np.median(sketch.poses[0, :, 0, 0]) == pytest.approx(1.3, abs=0.05)
    assert np.median(sketch.poses[0, :, 1, 1]) == pytest.approx(1, abs=0.05)


def test_a_new_look_starts_a_span_and_a_frame_without_a_mask_goes_to_the_body_that_matches_it(tmp_path):
    footage = gliding_ball(tmp_path, (50,) * 6, outlined=(0, 5), looks=(0, 1, 1, 1, 1, 1))
    assert [(each.first, len(each.poses)) for each in carried_sketches(footage, 2500, silent)] == [(0, 1), (1, 5)]


def test_every_frame_has_its_velocity_at_the_ends_of_spans_and_of_the_clip_too(tmp_path):
    footage = gliding_ball(tmp_path, (40, 44, 50, 58))
    for frame in (1, 3):  # a band that comes and goes parts the spans, and leaves the rest to be followed
        picture = footage.frames.rgb(frame).copy()
        picture[25:35] = 255 * footage.masks.subject[frame, 25:35, :, None]
        Image.fromarray(picture).save(footage.frames.path(frame), quality=98, subsampling=0)
    spans = trained(footage)
    assert [len(span.poses) for span in spans] == [1, 1, 1, 1]
    for span, pixels in zip(spans, (4, 6, 8, 8), strict=True):
        assert np.median(span.velocities(span.first), 0) * FOCAL / DISTANCE == pytest.approx((pixels, 0, 0), abs=0.7)


def test_a_speck_of_a_subject_that_leaves_the_picture_still_has_every_frame(tmp_path):
    spans = trained(gliding_ball(tmp_path, (110, 119, 200, 200, 115), radius=1))
    assert [frame for span in spans for frame in span.frames] == list(range(5))
    assert all(np.isfinite(span.vertices(frame)).all() for span in spans for frame in span.frames)


def test_plain_stretches_get_fewer_gaussians_and_rounding_moves_none_by_much(tmp_path):
    footage, plane = gliding_ball(tmp_path, (60,)), np.array([0, 0, -1, DISTANCE])
    mask, noise = footage.masks.subject[0], np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)
    plain, busy = (blow_up(footage.view(0), photo, mask, plane, None, 5000)[0] for photo in (0 * noise, noise))
    assert len(plain.part) < len(busy.part) / 2 and len(busy.part) > mask.sum()
    rounded = rounded_gaussians(busy)
    assert np.abs(rounded.centre - busy.centre).max() < 0.1 * DISTANCE / FOCAL
    assert len(zlib.compress(rounded.centre)) < 0.75 * len(zlib.compress(busy.centre))


def test_the_field_learns_the_motion_that_the_start_missed(tmp_path):
    footage = gliding_ball(tmp_path, (50, 55))
    (sketch,) = carried_sketches(footage, 2500, silent)
    sketch.poses[0, :, 0, 3] += 1.5 * DISTANCE / FOCAL
    start = Start(footage.cameras, (sketch,))
    (span,) = train_spans(footage.frames, footage.masks, start, replace(QUICK, soft_steps=60), silent).spans
    assert travel(sketch) == pytest.approx(3.5, abs=0.2) and travel(span) == pytest.approx(5, abs=0.7)
    # The skin's quads face outwards, so the volume that they enclose is positive.
    assert np.linalg.det(span.skin.vertices[span.triangles]).sum() > 0


def test_a_rig_s_parts_become_nodes_that_are_never_linked_across_a_joint():
    scene = make_scene(frame_count=3, size=(32, 24))
    centre, count = scene.surface.vertices, len(scene.surface.vertices)
    part, greys = (centre[:, 2] > 0.45).astype(int), plain_harmonics(torch.zeros(count, 3)).numpy()
    gaussians = Gaussians(part, centre, np.eye(4)[[0] * count], np.full((count, 3), 0.05), np.ones(count), greys)
    sketch = sketch_of_rig(Refined(scene.skeleton, scene.primitives, gaussians))
    true = transform(scene.skeleton.world_from_rest()[part, 2], centre)
    assert transform(sketch.poses[2, sketch.gaussians.part], centre) == pytest.approx(true, abs=1e-5)
    assert (sketch.body[neighbours(sketch.nodes, sketch.body)] == sketch.body[:, None]).all()


def test_footage_becomes_a_take_that_is_filmed_from_further_round(tmp_path):
    scene, take = make_scene("figure", orbit_degrees=0, frame_count=6, size=(192, 144)), tmp_path / "take"
    scene.write_frames(tmp_path / "images")
    masks, depth = scene.write_masks(tmp_path / "masks"), scene.write_depth(tmp_path / "depth")
    request = Request(scene.write_transforms(tmp_path / "a.json"), None, None, masks, depth, None, Hints())
    with pytest.raises(KinerigError, match="--length is only for a rig"):
        reconstruct_soft(replace(request, hints=Hints(length=1)), take, silent, QUICK)
    reconstruct_soft(request, take, silent, QUICK)
    with pytest.raises(KinerigError, match="is a soft subject"):
        read_take(take)

    view = moved(scene, 4, 12)
    with pytest.raises(KinerigError, match="no parts"):
        check_shot(shot_of(view, 4), read_result(take))
    studio, shot = open_studio(take, Options(None), silent), replace(shot_of(view, 4), poses=None)
    picture, on_subject = studio.draw(shot, 0), view.parts[0] >= 0
    assert ((picture.matte > 0.5) != on_subject).sum() < 0.2 * on_subject.sum()
    assert np.median(np.abs(255 * picture.colour - view.images[0])[on_subject]) < 15
    assert all(example.drawn.matte.any() for example in studio.examples())
    assert not next(studio.pictures(shot, [0], subject=False)).matte.any()
