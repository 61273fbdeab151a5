from dataclasses import replace

import numpy as np
import pytest
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage.inputs import Request, open_inputs
from kinerig.backend.footage.places import stored_hints
from kinerig.backend.geometry.rigid import invert, transform
from kinerig.backend.take.hints import Assessment, Click, Doubt, Hints, JointEdit, Recipe
from kinerig.backend.take.records import read_record, write_record
from kinerig.backend.take.scaling import longest_side, with_length
from kinerig.backend.take.types import Gaussians, Take
from kinerig.backend.take.words import hint_words, parse_hints
from kinerig.backend.terminal import describe_joints, summarise
from scenes import make_scene
from scipy.spatial.transform import Rotation

EVERY_HINT = Hints(
    keep=(Click(3, 100, 50.25), Click(9, 1 / 3, 0)),
    drop=(Click(4, 7, 8),),
    frames=(2, 20),
    focal=26.5,
    length=0.31,
    edits=(
        JointEdit("remove", 1),
        JointEdit("add", clicks=(Click(5, 20, 30),)),
        JointEdit("line", 1, (Click(6, 10, 20), Click(6, 300, 40))),
        *(JointEdit(action) for action in ("flip", "slide", "free", "hinge")),
    ),
)


def parse(*words):
    options = {"keep": [], "drop": [], "edit": []}
    for word in words:
        name, _, text = word.removeprefix("--").partition("=")
        options[name] = [*options[name], text] if name in options else text
    return parse_hints(**options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("files"), make_scene()
    return {
        "footage": scene.write_video(folder / "a.mp4"),
        "cameras": scene.write_transforms(folder / "a.json"),
        "masks": scene.write_masks(folder / "masks"),
        "depth": scene.write_depth(folder / "depth"),
    }


def test_hints_come_back_from_their_words_exactly():
    words = hint_words(EVERY_HINT)
    assert parse(*words) == EVERY_HINT
    assert words[-7:-3] == ["--edit=2:remove", "--edit=add:5,20,30", "--edit=2:line:6,10,20,300,40", "--edit=1:flip"]
    assert hint_words(Hints()) == []
    assert parse("--edit= 1 : Hinge", "--keep=(3, 4, 5)") == parse("--edit=1:hinge", "--keep=3,4,5")


@pytest.mark.parametrize(
    ("words", "given", "cause"),
    [
        ("--keep=10,20", None, "not FRAME,X,Y"),
        ("--drop=1.5,10,20", None, "not FRAME,X,Y"),
        ("--keep=-1,10,20", None, "not FRAME,X,Y"),
        ("--keep=1,nan,20", None, "not FRAME,X,Y"),
        ("--keep=1,321,20", None, "off the picture, which is 320x240"),
        ("--keep=24,10,20", None, "outside the frames in use, 0 to 23"),
        ("--edit=add:1,10,20 --frames=2,9", None, "outside the frames in use, 2 to 9"),
        ("--keep=1,2,3 --drop=1,2,3", None, "both kept and dropped"),
        ("--frames=9,9", None, "not FIRST,LAST"),
        ("--frames=9,24", None, "its frames are 0 to 23"),
        ("--focal=4.2", None, "35 mm equivalent"),
        ("--length=30cm", None, "metres"),
        ("--length=0", None, "metres"),
        ("--edit=1:turn", None, "none of N:hinge"),
        ("--edit=0:flip", None, "counted from 1"),
        ("--edit=1:line:0,5,5", None, "not FRAME,X0,Y0,X1,Y1"),
        ("--edit=1:line:0,5,5,5,6", None, "too short"),
        ("--keep=1,2,3", "masks", "do not change given masks"),
        ("--focal=26", "cameras", "already fix the focal length"),
        ("--length=1", "cameras", "cameras already fix the object's size"),
        ("--length=1", "depth", "depth maps already fix the object's size"),
    ],
)
def test_a_hint_that_cannot_be_followed_is_refused(files, words, given, cause):
    with pytest.raises(KinerigError, match=cause):
        open_inputs(Request(files["footage"], hints=parse(*words.split()), **({given: files[given]} if given else {})))


def test_clicks_move_to_the_stored_frames_pixels_and_numbering():
    hints = parse("--frames=10,50", "--keep=10,3840,0", "--drop=50,300,600", "--edit=2:line:12,30,60,90,120")
    stored = stored_hints(hints, (3840, 2160), (1280, 720), [])
    assert stored.keep + stored.drop == (Click(0, 1279.5, 0.5), Click(40, 100, 200))
    assert stored.edits == (JointEdit("line", 1, (Click(2, 10, 20), Click(2, 30, 40))),)


def test_given_things_pair_with_the_whole_clip_and_are_trimmed_with_it(files):
    inputs = open_inputs(Request(**files, hints=Hints(frames=(5, 8))))
    assert inputs.cameras.world_from_camera == pytest.approx(make_scene().cameras.world_from_camera[5:9])
    assert [int(file.stem) for file in inputs.mask_files + inputs.depth_files] == [5, 6, 7, 8] * 2
    assert inputs.expected_count == len(inputs.cameras.lens) == len(inputs.distortions) == 4


def test_the_users_focal_length_wins_over_the_files(files):
    plain, hinted = (open_inputs(Request(files["footage"], hints=Hints(focal=focal))) for focal in (None, 72))
    assert plain.focal is None
    plain.source.focal = hinted.source.focal = 18
    assert (plain.focal, hinted.focal) == (160, 640)


@pytest.mark.parametrize("kind", ["chain", "slide", "lifted"])
def test_a_length_scales_everything_that_any_camera_sees_alike(tmp_path, kind):
    take = make_scene(kind, moving_base=True, frame_count=6, size=(64, 48)).take(tmp_path)
    take = replace(take, gaussians=Gaussians(*[take.surface.vertices] * 6))
    scaled = with_length(take, 0.25)
    factor = 0.25 / longest_side(take)

    def seen(each):
        poses = invert(each.cameras.world_from_camera) @ each.skeleton.world_from_rest()
        points = [each.surface.vertices, each.gaussians.centre, each.primitives.centre + each.primitives.half_size]
        return np.array([transform(pose, np.vstack(points)) for pose in poses.reshape(-1, 4, 4)])

    assert longest_side(scaled) == pytest.approx(0.25) and factor < 0.5
    assert np.allclose(seen(scaled), factor * seen(take), atol=1e-6)
    assert np.allclose(scaled.gaussians.scale, factor * take.gaussians.scale)


def test_the_longest_side_does_not_depend_on_how_the_object_is_turned(tmp_path):
    take, turn = make_scene().take(tmp_path), Rotation.from_euler("z", 40, degrees=True).as_matrix()
    turned = replace(
        take,
        surface=replace(take.surface, vertices=take.surface.vertices @ turn.T),
        primitives=replace(take.primitives, rotation=turn @ take.primitives.rotation),
    )
    assert longest_side(turned) == pytest.approx(np.ptp(take.surface.vertices, axis=0).max())


def test_doubts_are_stored_and_printed_under_their_joints(tmp_path):
    doubts = Doubt(None, "The object is blurred.", "Add light."), Doubt(1, "It barely moves.", "Open it further.")
    take = replace(
        make_scene("chain", frame_count=6, size=(64, 48)).take(tmp_path),
        assessment=Assessment((0.93, 0.4), doubts),
        recipe=Recipe("/elsewhere/b\u00f6x.mp4", (1, 2, 30, 40), quality="draft", hints=EVERY_HINT),
    )
    write_record(tmp_path, take, tmp_path)
    read = read_record(tmp_path, Take, tmp_path)
    assert (read.assessment, read.recipe) == (take.assessment, take.recipe)
    assert summarise(read) == "Found 2 hinges in 6 frames, but the result is doubtful"
    first, second, *rest = describe_joints(read)
    assert first.endswith("confidence 93%") and second.endswith("confidence 40%")
    assert rest == ["    Doubt: It barely moves. Open it further.", "  Doubt: The object is blurred. Add light."]
