from dataclasses import replace

import cv2
import numpy as np
import pytest
from kinerig.backend.errors import KinerigError
from kinerig.backend.footage import masks as masks_module
from kinerig.backend.footage.anchors import Anchors
from kinerig.backend.footage.hands import find_hands
from kinerig.backend.footage.masks import choose_keyframes, find_masks
from kinerig.backend.footage.sam import Follower
from scenes import make_scene

SKIN = (205, 140, 120)


def overlap(found, truth):
    return (found & truth).sum(axis=(-2, -1)) / (found | truth).sum(axis=(-2, -1))


@pytest.fixture
def still():
    return make_scene(orbit_degrees=0)


@pytest.mark.parametrize("boxed", [True, False])
def test_the_whole_object_is_followed_as_it_opens(still, tmp_path, monkeypatch, boxed):
    monkeypatch.setattr(masks_module, "KEYFRAMES", 6)
    masks = find_masks(still.write_frames(tmp_path), still.box if boxed else None, (), (), lambda fraction: None)
    assert masks.frames[[0, -1]].tolist() == [0, 23]
    assert overlap(masks.subject, still.masks.subject[masks.frames]).min() > 0.9
    assert not masks.occluder.any()


def test_without_a_box_something_must_move(tmp_path):
    with pytest.raises(KinerigError, match="give a box"):
        find_masks(make_scene("rigid", orbit_degrees=0).write_frames(tmp_path), None, (), (), lambda fraction: None)


def test_a_part_that_a_mask_lets_go_of_is_noticed_and_won_back(still, tmp_path):
    anchors, whole, lid = Anchors(still.write_frames(tmp_path)), still.parts[18] >= 0, still.parts[18] == 1
    anchors.renew(still.masks.subject[0])
    anchors.move_to(18)
    assert anchors.reminder(whole) is None

    follower = Follower()
    x, y, width, height = cv2.boundingRect(lid.view(np.uint8))
    follower.start(still.images[18], np.array([(x, y), (x + width, y + height)]))
    assert overlap(follower.advance(still.images[18]), whole) < 0.7
    x, y, width, height = cv2.boundingRect(whole.view(np.uint8))
    assert overlap(follower.insist(np.array([(x, y), (x + width, y + height)]), anchors.reminder(lid)), whole) > 0.9


def test_keyframes_gather_where_things_move(still, tmp_path):
    waits_then_opens = replace(still, images=np.concatenate([still.images[[0] * 72], still.images]))
    keyframes = choose_keyframes(waits_then_opens.write_frames(tmp_path))
    assert keyframes[[0, -1]].tolist() == [0, 95]
    assert (keyframes >= 72).mean() > 0.5


def test_a_moving_hand_is_an_occluder_and_a_thing_of_its_colour_that_stands_still_is_not(still, tmp_path):
    images, subject = still.images.copy(), still.masks.subject
    left, top, right, bottom = still.box
    hands, ornament = np.zeros(subject.shape, bool), np.zeros(subject.shape[1:], bool)
    ornament[top + 20 : bottom - 30, left - 20 : left + 20] = True
    shade = cv2.resize(np.random.default_rng(0).uniform(0.7, 1.1, (6, 16)), (80, 30))[..., None]
    for frame, image in enumerate(images):
        image[ornament & ~subject[frame]] = SKIN
        place = np.s_[bottom - 70 - frame : bottom - 40 - frame, right - 45 : right + 35]
        image[place], hands[frame][place] = shade * SKIN, True
    frames = replace(still, images=images).write_frames(tmp_path)
    occluder = find_hands(frames, np.arange(frames.count), subject & ~hands)
    assert occluder[hands & subject].mean() > 0.9
    assert not occluder[:, ornament].any()
    assert not (occluder & subject & ~hands).any()
