"""Clips in which much happens: a short one, played back and forth."""

from dataclasses import replace

import numpy as np
import pytest
from kinerig.backend.fit.guessed import followed
from kinerig.backend.footage.types import Masks, Tracks
from kinerig.backend.solve import sightings
from kinerig.backend.solve.cameras import track_noise
from kinerig.backend.solve.growth import grow
from kinerig.backend.solve.membership import Search
from kinerig.backend.solve.motion import track_priors
from kinerig.backend.solve.one_side import OneSide
from kinerig.backend.solve.repetition import telling_frames
from kinerig.backend.solve.setting import Setting
from solving import film


def back_and_forth(length, count=36):
    return count - 1 - np.abs(np.arange(length) % (2 * count - 2) - (count - 1))


def lengthened(filmed, length):
    """The setting, the tracks and the truth. Each track lives for half a pass at most, as on a turning thing."""
    shown, short, cameras = back_and_forth(length), filmed.tracks, filmed.scene.cameras
    cameras = replace(cameras, world_from_camera=cameras.world_from_camera[shown], lens=cameras.lens[shown])
    starts, life = np.arange(-12, length, 6), 18
    windows = [np.arange(max(start, 0), min(start + life, length)) for start in starts]
    groups = [np.flatnonzero(short.on_subject)[number % 3 :: 3] for number in range(len(windows))]
    pixels, covariances = (
        np.vstack(
            [short.at(shown[w], g, each).reshape(-1, each.shape[1]) for w, g in zip(windows, groups, strict=True)]
        )
        for each in (short.pixels, short.covariances)
    )
    first, lengths = np.repeat([(each[0], len(each)) for each in windows], list(map(len, groups)), axis=0).T
    tracks = Tracks(first, np.append(0, lengths.cumsum()), pixels, covariances, np.ones(len(first), bool))
    truth = replace(filmed.truth.during(shown), frames=np.arange(length))
    return Setting(cameras, np.array([0, 0, 0.3]), 0.7, track_noise(cameras)), tracks, truth


def masks_of(filmed, shown, step):
    frames, masks = np.arange(0, len(shown), step), filmed.scene.masks
    return Masks(frames, masks.subject[shown[frames]], masks.occluder[shown[frames]])


def test_a_joint_grows_through_more_frames_than_a_short_clip_has():
    setting, tracks, truth = lengthened(film(), 340)
    truth = truth.during(slice(None, None, 2))
    search = Search(setting.sightings(tracks, None, truth), track_priors(setting), False)
    seed = replace(truth.joints[0], values=truth.joints[0].values[72:83])
    (grown,) = grow(search, truth.bare(), seed, 72).joints
    assert len(truth.frames) > sightings.SHORT_CLIP
    assert np.abs(grown.values - truth.joints[0].values).max() < 0.1


def test_tracks_are_sampled_once_they_would_fill_the_memory(monkeypatch):
    setting, tracks, truth = lengthened(film(), 100)
    monkeypatch.setattr(sightings, "MOST_PLACES", 20_000)
    assert setting.sightings(tracks, None, truth).seen.shape[:2] == (200, 100)


def test_one_viewpoint_takes_a_stretch_of_a_repeated_motion_and_all_of_a_slow_one():
    filmed = film(orbit_degrees=0)
    assert np.ptp(telling_frames(masks_of(filmed, back_and_forth(400), 4), 24)) == 23 * 4
    assert np.ptp(telling_frames(masks_of(filmed, np.arange(400) * 36 // 400, 4), 24)) == 396


def test_a_model_is_followed_both_ways_from_its_stretch():
    filmed = film(orbit_degrees=0)
    (setting, tracks, truth), masks = lengthened(filmed, 121), masks_of(filmed, back_and_forth(121), 5)
    found = followed(OneSide.of(setting, masks, tracks), masks, truth.during(slice(45, 66, 5)), False)
    assert found.frames[[0, -1]].tolist() == [0, 120]
    assert found.joints[0].values == pytest.approx(truth.joints[0].values[found.frames], abs=0.05)
