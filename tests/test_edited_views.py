"""Boxes, lattices, labels, guests, flow and blur, on one small rig and on a sheet of splats."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import OpenEXR
import pytest
from filmed_takes import moved, renderable_take, shot_of, sunlit, with_arm
from kinerig.backend.capture.layer import SplatLayer
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.glimpse import grow
from kinerig.backend.geometry.rigid import pose, transform
from kinerig.backend.layers.compositing import Drawing, Figure, compose
from kinerig.backend.layers.editing import bent_map
from kinerig.backend.layers.flow import soft_flow
from kinerig.backend.layers.layer import Layer, whole
from kinerig.backend.layers.view import View
from kinerig.backend.take.capture import Capture, SplatSet
from kinerig.backend.take.edits import Box, Edits, Lattice
from kinerig.backend.take.records import write_record
from kinerig.backend.take.shot import Guest, Instant
from kinerig.backend.take.soft import Span
from kinerig.backend.take.types import Gaussians
from kinerig.backend.views.formats import linear_from_srgb, srgb_from_linear
from kinerig.backend.views.shots import check_shot, shot_from_cameras
from kinerig.backend.views.studio import Options, open_studio
from kinerig.cli import app
from kinerig.commands.render import parse_box
from PIL import Image
from scenes import make_scene
from typer.testing import CliRunner

SIZE, FRAME = (128, 96), 3
FRONT = View(np.eye(4), np.array([40.0, 40, 20, 20]), (40, 40))


@pytest.fixture(scope="module")
def scene():
    return make_scene(orbit_degrees=0, frame_count=8, size=SIZE)


@pytest.fixture(scope="module")
def folder(scene, tmp_path_factory):
    return renderable_take(with_arm(sunlit(scene))[0], tmp_path_factory.mktemp("edited"))


@pytest.fixture(scope="module")
def shot(scene):
    return replace(shot_of(moved(scene, FRAME, 8), FRAME), edits=Edits(removed=("hands",)))


@pytest.fixture(scope="module")
def draw(folder):
    def call(shot, inpainter=None, **edits):
        shot = replace(shot, edits=replace(shot.edits, **edits))
        check_shot(shot, (studio := open_studio(folder, Options(inpainter, False), lambda _: None, 1, shot)).take)
        return next(studio.pictures(shot, [0], motion=True))

    return call


def view_of(shot):
    return View(shot.camera_from_world[0], shot.lens[0], SIZE)


def points_of(picture):
    return View(picture.camera_from_world, picture.lens, SIZE).points(picture.depth)


def shift(*by):
    return pose(np.eye(3), np.array(by, float))


def sheet(labels=None):
    """A square from -0.5 to 0.5, two units in front of `FRONT`."""
    centre = np.column_stack([*(np.indices((21, 21)).reshape(2, -1) / 20 - 0.5), np.full(441, 2)])
    maps = np.eye(4)[[0] * 441], np.tile([0.035, 0.035, 0.001], (441, 1)), np.full(441, 0.95), np.zeros((441, 1, 3))
    return SplatSet(Gaussians(np.zeros(441, int), centre, *maps), 0.1, True, labels and labels(centre))


def test_a_box_cuts_the_rig_exactly_and_its_hole_shows_what_is_behind(draw, shot):
    plain, cut = draw(shot), draw(shot, boxes=(parse_box("-2,-2,0.25,2,2,1.5", False),))
    assert points_of(cut)[cut.matte == 1][:, 2].max() == pytest.approx(0.25, abs=0.01)
    opened = (plain.matte == 1) & (cut.matte == 0)
    assert opened.sum() > 50 and (cut.depth > plain.depth)[opened].all() and cut.alpha is None
    assert cut.shade.mean() > plain.shade.mean()


def test_the_floor_is_filled_in_under_a_box_that_grazes_it_and_cut_by_one_that_is_sunk(draw, shot):
    plate = draw(shot, removed=("object",))
    under = (np.abs(points_of(plate)) < (0.4, 0.4, 0.02)).all(-1)
    grazed, sunk = (draw(shot, boxes=(parse_box(f"-.6,-.6,{low},.6,.6,1", False),)) for low in (-0.05, -1))
    assert grazed.depth[under] == pytest.approx(plate.depth[under], rel=0.02) and not grazed.seen[under].any()
    assert (sunk.depth > 1.2 * plate.depth)[under].all()


def test_a_crop_is_transparent_outside_and_inpainted_inside(draw, shot):
    crop = {"boxes": (parse_box("-.6,-.6,-.1,.6,.6,1", True),), "removed": ("object",)}
    rough, filled = draw(shot, **crop), draw(shot, "embedded", **crop)
    outside = np.abs(points_of(draw(shot, removed=("object",)))[..., :2]).max(-1)
    assert not filled.alpha[outside > 0.7].any() and (filled.alpha[outside < 0.55] == 1).all()
    assert (filled.seen[filled.alpha == 0] == 1).all()
    assert 0.002 < np.abs(filled.colour - rough.colour)[rough.seen == 0].mean() < 0.2


def test_boxes_cut_hands_and_removing_the_set_leaves_the_subject_on_transparency(draw, shot):
    alone, with_hands = draw(shot, removed=("set", "hands")), draw(shot, removed=("set",))
    assert np.array_equal(alone.alpha, draw(shot).matte) and with_hands.alpha.sum() > alone.alpha.sum() + 50
    cropped = draw(shot, removed=("set",), boxes=(parse_box("-.01,-.01,5,.01,.01,6", True),))
    assert not cropped.alpha.any()


def test_a_lattice_that_shifts_everything_is_a_camera_moved_the_other_way(draw, shot):
    lattice = Lattice(np.eye(4), np.full((2, 2, 2, 3), (0.2, 0, 0)))
    bent = draw(shot, lattices=(lattice,))
    aside = draw(replace(shot, camera_from_world=shot.camera_from_world @ shift(0.2, 0, 0)))
    assert np.abs(bent.colour - aside.colour)[aside.seen == 1].mean() < 0.003
    assert np.abs(bent.colour - draw(shot).colour).mean() > 0.02


def test_a_flat_face_bends_between_its_vertices(draw, shot):
    shifts = np.zeros((21, 2, 2, 3))
    shifts[10, ..., 2] = 0.15
    edits = Edits(lattices=(Lattice(np.eye(4), shifts),))
    bent = draw(replace(shot, poses=np.tile(np.eye(4), (1, 2, 1, 1))), lattices=edits.lattices)
    x, _, z = points_of(bent)[bent.matte == 1].T
    assert z[np.abs(x) < 0.02].max() - z[np.abs(x) > 0.12].max() == pytest.approx(0.14, abs=0.03)
    rng = np.random.default_rng(0)
    edits, points = (
        Edits(lattices=(Lattice(shift(0.1, 0, 0), rng.normal(size=(3, 4, 5, 3))),)),
        rng.normal(size=(99, 3)),
    )
    assert bent_map(edits, points) == pytest.approx(edits.bent(points), abs=1e-4)


def test_stretched_splats_leave_no_gaps():
    shifts = np.zeros((2, 2, 2, 3))
    shifts[:, ..., 0] = np.reshape([-5, 5], (2, 1, 1))
    alpha = SplatLayer(sheet(), Edits(lattices=(Lattice(shift(0, 0, -2), shifts),))).draw(FRONT).alpha
    assert alpha[14:26].min() > 0.9 and alpha[:5].max() < 0.01


def test_a_capture_s_labels_give_its_matte_and_can_be_removed(shot):
    marked = sheet(lambda centre: (centre[:, 0] > 0).astype(np.uint8))
    assert SplatLayer(marked).draw(FRONT).matte[20, [14, 26]] == pytest.approx([0, 1], abs=0.01)
    assert SplatLayer(marked, Edits(removed=("object",))).draw(FRONT).alpha[20, [14, 26]].round().tolist() == [1, 0]
    unmarked = Capture(SimpleNamespace(name="sheet"), None, sheet(), *[None] * 5)
    with pytest.raises(KinerigError, match="--box or --masks"):
        check_shot(replace(shot, poses=None), unmarked)


def guest_of(folder, shot, placed, **changes):
    return Guest(str(folder), replace(shot, camera_from_world=shot.camera_from_world @ placed, **changes))


def test_a_guest_stands_in_the_hosts_set_hides_and_is_hidden_and_casts_a_shadow(draw, shot, folder):
    bare = Edits(removed=("set", "hands"))
    guest, host = guest_of(folder, shot, shift(0.3, 0.25, 0), edits=bare), draw(shot)
    alone, both = draw(guest.shot), draw(replace(shot, guests=(guest,)))
    shared = (alone.matte == 1) & (host.matte == 1)
    assert 0 < (alone.depth < host.depth)[shared].mean() < 1
    assert both.depth[shared] == pytest.approx(np.minimum(alone.depth, host.depth)[shared]) and both.alpha is None
    assert (both.colour / host.colour.clip(0.01))[~both.moving & (host.colour > 0.1).all(-1)].min() < 0.8


def test_a_guessed_room_hides_nothing_real(draw, shot, folder):
    plate = replace(shot, edits=Edits(removed=("object",)))
    guest = guest_of(folder, plate, shift(0.7, 0, -0.3))
    host, lower, both = draw(plate), draw(guest.shot), draw(replace(plate, guests=(guest,)))
    through = (host.seen == 0) & (lower.seen == 1) & (lower.depth > host.depth)
    assert through.sum() > 100 and both.colour[through] == pytest.approx(lower.colour[through], abs=1e-5)
    assert (both.seen >= np.maximum(host.seen, lower.seen) - 1e-5).all()


def test_half_clear_layers_mix_by_depth_in_either_order():
    def pane(colour, depth):
        ones = np.ones(FRONT.shape, np.float32)
        layer = Layer(whole(FRONT.size), ones[..., None] * np.float32(colour), depth * ones, ones / 2, ones)
        return Drawing(FRONT, None, (Figure(layer),), ())

    for order in (1, -1):
        picture = compose([pane((1, 0, 0), 1), pane((0, 1, 0), 2)][::order])
        assert picture.colour[0, 0] == pytest.approx([2 / 3, 1 / 3, 0]) and picture.alpha[0, 0] == 0.75


def test_flow_follows_the_joint_and_vectors_include_the_camera(draw, shot, scene):
    truth, after = moved(scene, FRAME, 8), shot_of(moved(scene, FRAME + 1, 10), FRAME + 1)
    later = Instant(after.camera_from_world, after.lens, after.times, after.poses)
    picture, lid = draw(replace(shot, later=later)), grow(truth.parts[0] == 1, -1)
    points = points_of(picture)
    flow = transform(after.poses[0, 1] @ np.linalg.inv(shot.poses[0, 1]), points) - points
    assert np.abs(flow[lid]).max() > 0.02 and picture.motion[lid][:, :3] == pytest.approx(flow[lid], abs=1e-4)
    assert not picture.motion[picture.matte == 0][:, :3].any()
    landing, (rows, columns) = view_of(after).land(points + picture.motion[..., :3]), np.indices(lid.shape)
    assert picture.motion[..., 3:] == pytest.approx(np.dstack([landing.x - columns, landing.y - rows]), abs=0.01)
    assert draw(replace(shot, poses=None)).motion[lid][:, :3] == pytest.approx(flow[lid], abs=1e-4)
    assert not draw(shot).motion.any()


def test_a_guest_that_is_carried_along_flows_in_the_hosts_world(draw, shot, folder):
    later = Instant(shot.camera_from_world, shot.lens, shot.times)
    carried = replace(later, camera_from_world=shot.camera_from_world @ shift(0, 0.1, 0))
    guest = guest_of(folder, shot, np.eye(4), later=carried, edits=Edits(removed=("set", "hands")))
    picture = draw(replace(shot, later=later, guests=(guest,)), removed=("object",))
    assert np.median(picture.motion[picture.matte == 1][:, :3], axis=0) == pytest.approx([0, 0.1, 0], abs=1e-4)


def test_a_soft_subject_flows_with_its_nodes():
    gaussians = sheet().gaussians
    gaussians = replace(gaussians, part=(gaussians.centre[:, 0] > 0).astype(int))
    span = Span(0, np.array([[np.eye(4)] * 2, [np.eye(4), shift(0, 0.1, 0)]]), gaussians, None, None, None)
    flow = soft_flow(FRONT.points(np.full(FRONT.shape, 2, np.float32)), np.ones(FRONT.shape, bool), span, 0)
    assert flow[20, [14, 26], 1] == pytest.approx([0, 0.1])


@pytest.mark.parametrize("turn, swing", [(0, 0.5), (8, 0)])
def test_blur_is_near_the_mean_of_many_moments(folder, scene, turn, swing):
    def at(time):
        shot = shot_of(moved(scene, FRAME, 8 + turn * time, opening=0.8 + swing * time), FRAME)
        return replace(shot, edits=Edits(removed=("hands",)))

    studio, after = open_studio(folder, Options(None), lambda _: None), at(1)
    light = np.mean([linear_from_srgb(studio.draw(at(time), 0).colour) for time in np.linspace(-0.46, 0.46, 12)], 0)
    shot = replace(at(0), later=Instant(after.camera_from_world, after.lens, after.times, after.poses))
    sharp, blurred = (next(studio.pictures(replace(shot, shutter=each), [0])).colour for each in (0, 1))
    assert np.square(blurred - srgb_from_linear(light)).mean() < 0.5 * np.square(sharp - srgb_from_linear(light)).mean()


def test_only_a_move_in_time_order_says_where_the_camera_is_later(folder, tmp_path):
    take = open_studio(folder, Options(None), lambda _: None).take

    def later(places, times):
        frames = [{"transform_matrix": shift(x, 0, 3).tolist(), "time": t} for x, t in zip(places, times, strict=True)]
        (tmp_path / "a.json").write_text(json.dumps({"fl_x": 50, "frames": frames}))
        return shot_from_cameras(tmp_path / "a.json", take)[0].later

    assert -later([0, 0.1, 0.2, 5], [0, 0, 0, 0]).camera_from_world[:, 0, 3] == pytest.approx([0.1, 0.2, 0.3, 5])
    assert later([0, 0.1], [0.2, 0]) is None and later([0, 5], [0, 0]) is None


def test_bad_edits_and_guests_are_refused(folder, shot):
    take, guest = open_studio(folder, Options(None), lambda _: None).take, Guest(str(folder), shot)
    for cause, change in {
        "flat": {"edits": Edits((Box(np.diag([1.0, 0, 1, 1]), True),))},
        "out of range": {"edits": Edits((Box(np.full((4, 4), np.nan), True),))},
        "affine": {"edits": Edits((Box(np.eye(4) + 1, True),))},
        "shifts": {"edits": Edits(lattices=(Lattice(np.eye(4), np.zeros((1, 2, 2, 3))),))},
        "shutter": {"shutter": -1},
        "later times": {"later": Instant(shot.camera_from_world, shot.lens, np.zeros(2))},
        "not a take": {"guests": (replace(guest, take=str(folder / "frames")),)},
        "lenses": {"guests": (replace(guest, shot=replace(shot, lens=2 * shot.lens)),)},
        "of its own": {"guests": (replace(guest, shot=replace(shot, guests=(guest,))),)},
    }.items():
        with pytest.raises(KinerigError, match=cause):
            check_shot(replace(shot, **change), take)
    with pytest.raises(KinerigError, match="opposite corners"):
        parse_box("0,0,0,1,1,0", True)


def test_a_take_that_cannot_hold_its_set_is_refused(scene, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Access is denied")

    take = renderable_take(scene, tmp_path)
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    with pytest.raises(KinerigError, match="writable place"):
        open_studio(take, Options(None), lambda _: None)


def test_the_command_renders_a_stored_shot_with_a_guest_and_notices_when_that_changes(folder, scene, shot, tmp_path):
    other = renderable_take(scene, tmp_path / "other")
    (stored := tmp_path / "shot").mkdir()
    guest = guest_of("../other", shot, shift(0.5, 0, 0), poses=None, edits=Edits(removed=("set",)))
    write_record(stored, replace(shot, guests=(guest,)), stored)
    command = ["render", folder, "--shot", stored, "-o", tmp_path / "out", "--preview", "--pass=flow", "--shutter=.5"]
    command = [*map(str, command), "--remove=object", "--crop-box", "-.2,-.2,-1,.2,.2,1"]
    assert CliRunner().invoke(app, command).exit_code == 0 and any(other.glob("stages/set-*"))
    assert 0.02 < np.asarray(Image.open(tmp_path / "out" / "view.png"))[..., 3].mean() / 255 < 0.5
    with OpenEXR.File(str(tmp_path / "out" / "flow" / "view.exr"), separate_channels=True) as file:
        assert np.abs(file.channels()["Kinerig.Vector.W"].pixels).max() > 1
    header = json.loads((other / "take.json").read_text())
    (other / "take.json").write_text(json.dumps(header | {"result": "./"}))
    assert "different render" in CliRunner().invoke(app, command).output
