"""A joint that is known over a short stretch of the clip, carried through the rest of it."""

from dataclasses import replace

import numpy as np

from ..take.types import Joint
from .adjust import adjust, fit_tracks
from .estimate import Estimate
from .evidence import Evidence, Freedom
from .membership import EXPLAINED, MIN_TRACKS, Search, part_errors
from .sightings import SHORT_CLIP

END = 24  # solver frames at the growing end of a long clip that are fitted again
STEP = 3  # solver frames added each side at a time


def grow(search: Search, estimate: Estimate, joint: Joint, start: int) -> Estimate:
    """The estimate with `joint` added, whose values begin at the solver frame `start`."""
    index, count, stop = len(estimate.joints), len(estimate.frames), start + len(joint.values)
    errors = part_errors(estimate, search.tracks).min(0)
    # Tracks that a part already follows closely can only tell that this one stands still, which the priors say too.
    search = replace(search, tracks=search.tracks.pick(errors > EXPLAINED / 2).thinned(900))
    while stop - start < SHORT_CLIP:
        joint, members = _refitted(search, estimate, joint, start, (index,))
        if stop - start == count:
            return estimate.with_joint(index, joint)
        for side in (-1, 1):
            joint, start, stop = _extend(search, estimate, joint, start, stop, side, members)
    # By now the axis is known, and only the ends need fitting: the whole at each step would take quadratic time.
    while stop - start < count:
        side = 1 if stop < count else -1
        end, values = slice(-END, None) if side > 0 else slice(END), joint.values.copy()
        tip, members = _refitted(search, estimate, replace(joint, values=values[end]), range(start, stop)[end][0], ())
        values[end] = tip.values + (values[end] - tip.values)[::side][0]
        joint, start, stop = _extend(search, estimate, replace(joint, values=values), start, stop, side, members)
    return estimate.with_joint(index, _refitted(search, estimate, joint, start, (index,))[0])


def _refitted(
    search: Search, estimate: Estimate, joint: Joint, start: int, axes: tuple[int, ...]
) -> tuple[Joint, np.ndarray]:
    """The joint fitted to the tracks that follow it alone over the frames of its values, and which those are."""
    index, stop = len(estimate.joints), start + len(joint.values)
    members = search.tracks.overlap(start, stop) >= min(3, len(estimate.frames))
    tracks = search.tracks.during(start, stop).pick(members)
    window = estimate.during(slice(start, stop)).with_joint(index, joint)
    errors = part_errors(window, tracks)
    follows = (errors[-1] < 2 * EXPLAINED) & (errors[-1] + 0.3 < errors[:-1].min(0))
    if follows.sum() >= 4:
        evidence = Evidence(tracks.pick(follows, index + 1).thinned(150), priors=search.priors)
        joint = adjust(window, evidence, Freedom(axes=axes, values=(index,)), 4, 0.005)[0].joints[-1]
    members[members] = follows
    return joint, members


def _extend(
    search: Search, estimate: Estimate, joint: Joint, start: int, stop: int, side: int, members: np.ndarray
) -> tuple[Joint, int, int]:
    """A few more values, before (`side` -1) or after (1) those known."""
    tracks, index, count = search.tracks, len(estimate.joints), len(estimate.frames)
    added = min(STEP, start if side < 0 else count - stop)
    if not added:
        return joint, start, stop
    known = joint.values[::side][-2 * STEP :]
    low, high = (start - added, start + len(known)) if side < 0 else (stop - len(known), stop + added)
    window, fresh = estimate.during(slice(low, high)), (np.arange(high - low) >= len(known))[::side]
    seen = (tracks.overlap(low, high) >= 3) & (
        tracks.overlap(*((low, start) if side < 0 else (stop, high))) >= min(2, added)
    )
    guides, speeds = tracks.pick(seen & members, index + 1), [(known[-1] - known[-min(3, len(known))]) / 2]
    if len(guides) < MIN_TRACKS:  # the part has turned away or stopped: any track may show how it goes on
        others = np.flatnonzero(seen & ~members)
        loose = others[fit_tracks(window, tracks.pick(others).during(low, high)).error > EXPLAINED]
        guides = tracks.pick(np.concatenate([np.flatnonzero(seen & members), loose]), -1)
        brisk = np.abs(np.diff(joint.values, axis=0)).max(0)
        speeds += [0 * brisk] if joint.kind == "free" else [0 * brisk, brisk, -brisk]
    evidence = Evidence(guides.thinned(80).during(low, high), priors=search.priors)
    guesses = [
        np.concatenate([known, known[-1] + np.multiply.outer(np.arange(1, added + 1), speed)])[::side]
        for speed in speeds
    ]
    fitted = [
        adjust(
            window.with_joint(index, replace(joint, values=each)),
            evidence,
            Freedom(values=(index,), frames=fresh),
            4,
            0.01,
        )
        for each in guesses
    ]
    best = min(fitted, key=lambda each: each[1])[0].joints[-1]
    return (
        replace(joint, values=np.concatenate([joint.values, best.values[fresh]][::side])),
        min(start, low),
        max(stop, high),
    )
