"""The motion of one rigid body before the camera, from tracks that mostly lie on it.

The body is the set when cameras are solved, and the object's base when that is carried about.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.rigid import invert, pose, rotate, unit
from .adjust import adjust, fit_tracks
from .estimate import Estimate
from .evidence import Evidence, Freedom
from .sightings import Sightings

SEED_FRAMES = 10  # solver frames in the stretch that the solution starts from
SEEDS = 3  # unlike first solutions that are carried through the clip
SAME_HEADING = 0.9  # cosine between two camera moves past which they are the same solution
NEAR_FRAMES = 8  # that are adjusted with each new one
ORBIT = 0.1  # radians; the size of the first guesses at how the camera moves round the body
OUTLIER = 9.0  # mean squared error, in noises, past which a track is on something else


def turns_in_place(frames: np.ndarray, tracks: Sightings) -> Estimate:
    """The best that turning the camera on the spot can do, chained from frame to frame."""
    rays = unit(np.pad(tracks.seen[..., :2], ((0, 0), (0, 0), (0, 1)), constant_values=1))
    turns = [np.eye(3)]
    for frame in range(1, len(frames)):
        before, after = rays[tracks.overlap(frame - 1, frame + 1) == 2, frame - 1 : frame + 1].swapaxes(0, 1)
        step, weights = np.eye(3), np.ones(len(before))
        for _ in range(4 if len(before) >= 3 else 0):
            step = Rotation.align_vectors(after, before, weights)[0].as_matrix()
            misses = np.linalg.norm(rotate(step, before) - after, axis=1)
            weights = 1 / (misses**2 + np.median(misses) ** 2 + 1e-12)
        turns.append(step @ turns[-1])
    return Estimate(frames, pose(np.array(turns), np.zeros(3)))


def settle(estimate: Estimate, tracks: Sightings, freedom: Freedom, steps: int, most: int = 1200) -> Estimate:
    """Adjust to the tracks that already roughly follow the body."""
    errors = fit_tracks(estimate, tracks).error
    followers = tracks.pick(_following(errors, OUTLIER))
    return adjust(estimate, Evidence(followers.thinned(most)), freedom, steps)[0]


def _following(errors: np.ndarray, limit: float) -> np.ndarray:
    """The tracks within the limit, or else the best third."""
    return errors <= max(limit, np.quantile(errors, 0.3) if len(errors) else 0)


def follow_body(frames: np.ndarray, tracks: Sightings, report: Callable[[float], None]) -> Estimate:
    """Structure from motion: start where there is most parallax, and add a frame at a time on either side."""
    turning = turns_in_place(frames, tracks)
    start = _richest_stretch(turning, tracks)
    stop = min(start + SEED_FRAMES, len(frames))
    seeds = _seeds(turning.during(slice(start, stop)), _within(tracks, start, stop))
    grown = []
    for seed in seeds:
        grown.append(_grow(seed, start, turning, tracks))
        report(len(grown) / len(seeds))
    return min(grown, key=lambda each: np.log1p(fit_tracks(each, tracks).error.clip(0, OUTLIER)) @ tracks.lengths)


def _grow(estimate: Estimate, start: int, turning: Estimate, tracks: Sightings) -> Estimate:
    count, stop, settled = len(turning.frames), start + len(estimate.frames), len(estimate.frames)
    while stop - start < count:
        side = 1 if stop < count else -1
        start, stop = start - (side < 0), stop + (side > 0)
        estimate = _add_frame(estimate, turning.during(slice(start, stop)), side, tracks, start)
        if stop - start > 1.5 * settled or stop - start == count:
            estimate, settled = (
                settle(estimate, _within(tracks, start, stop), Freedom(turn=True, shift=True), 6),
                stop - start,
            )
    return estimate


def _within(tracks: Sightings, start: int, stop: int, least: int = 3) -> Sightings:
    return tracks.pick(tracks.overlap(start, stop) >= min(least, stop - start)).during(start, stop)


def _richest_stretch(turning: Estimate, tracks: Sightings) -> int:
    def richness(start: int) -> float:
        window = _within(tracks, start, start + SEED_FRAMES, SEED_FRAMES // 2)
        errors = fit_tracks(turning.during(slice(start, start + SEED_FRAMES)), window).error
        return float(np.log1p(np.median(errors)) * np.sqrt(window.lengths.sum())) if len(window) else 0.0

    return max(range(0, len(turning.frames) - SEED_FRAMES + 1, 3), key=richness, default=0)


def _seeds(turning: Estimate, tracks: Sightings) -> list[Estimate]:
    """A short stretch looks much the same with near and far swapped, so orbits are tried in each direction."""
    progress, centre = (
        np.linspace(-0.5, 0.5, len(turning.frames))[:, None],
        np.array([0, 0, 1 / np.median(tracks.expected)]),
    )
    steady = turning.in_frame(turning.camera_from_base[len(progress) // 2]).camera_from_base
    starts = [steady]
    for direction in ORBIT * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]):
        turns = Rotation.from_rotvec(progress * direction).as_matrix()
        starts.append(steady @ pose(turns, centre - rotate(turns, centre)))
    starts += [steady @ pose(np.eye(3), sign * ORBIT * progress * centre) for sign in (-1, 1)]
    evidence, freedom = Evidence(tracks.thinned(150)), Freedom(turn=True, shift=True)
    fitted = [adjust(replace(turning, camera_from_base=start), evidence, freedom, 20) for start in starts]
    headings: list[np.ndarray] = []
    seeds: list[Estimate] = []
    for estimate, _ in sorted(fitted, key=lambda each: each[1]):
        heading = unit((estimate.camera_from_base[0] @ invert(estimate.camera_from_base[-1]))[:3, 3] + 1e-12)
        if len(seeds) < SEEDS and all(heading @ other < SAME_HEADING for other in headings):
            headings.append(heading)
            seeds.append(settle(estimate, tracks, freedom, 10))
    return seeds


def _add_frame(estimate: Estimate, turning: Estimate, side: int, tracks: Sightings, start: int) -> Estimate:
    """`turning` spans the frames with the new one, which is the last if `side` is 1, and else the first."""
    known, turns = estimate.camera_from_base[::side], turning.camera_from_base[::side]
    # The step that turning alone found for this frame, with what turning missed in the step before.
    missed = known[-1] @ invert(turns[-2] @ invert(turns[-3]) @ known[-2])
    poses = np.concatenate([known, [missed @ turns[-1] @ invert(turns[-2]) @ known[-1]]])
    poses[-1, :3, :3] = Rotation.from_matrix(poses[-1, :3, :3]).as_matrix()
    grown = replace(estimate, frames=turning.frames, camera_from_base=poses[::side].copy())
    size = min(len(poses), 2 * NEAR_FRAMES)
    low = len(poses) - size if side > 0 else 0
    window, age = grown.during(slice(low, low + size)), np.arange(size)[::-side]
    newest, old = start + low + int(age.argmin()), start + low + (side < 0)
    present = tracks.pick((tracks.overlap(newest, newest + 1) > 0) & (tracks.overlap(old, old + size - 1) >= 1))
    errors = fit_tracks(window.during(age > 0), present.during(old, old + size - 1)).error
    followers = present.pick(_following(errors, OUTLIER / 3))
    evidence = Evidence(followers.thinned(200).during(start + low, start + low + size))
    for free in (1, min(NEAR_FRAMES // 2, size - 2)):
        window = adjust(window, evidence, Freedom(turn=True, shift=True, frames=age < free), 4, 0.01)[0]
    grown.camera_from_base[low : low + size] = window.camera_from_base
    return grown
