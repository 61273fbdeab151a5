"""Tracks taken again, now that the shape and the motion are roughly known.

Each frame is warped through the model onto a reference frame. A patch then looks as it did there, however its surface
has turned, so it is placed several times as precisely, and is found again after it has been hidden.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from ..compiling import compiled
from ..footage.glimpse import evenly
from ..footage.patches import Patches, cut_patches, follow_patches
from ..footage.tracks import BORDER, TrackingView, blurred, collect, matched, sighted
from ..footage.types import Tracks
from ..geometry.camera import unproject
from ..geometry.rigid import invert
from ..geometry.vectors import moved
from ..raster.draw import Model
from ..solve.estimate import Estimate
from ..take.types import Cameras
from .surface import mesh_primitives

REFERENCES = 12
MOST_SHOTS = 120  # frames, which are all held in memory; the first tracks bridge any between them
PATCHES = 260  # per reference, at most
BLUR = 0.7  # pixels
STIFFNESS = 10.0  # of the warp that is left over; only errors in the model's shape need one
HIDDEN = 0.06  # object radii behind the model's surface, past which a point is out of sight
MIN_SQUEEZE, MAX_SPREAD = 0.4, 2.5  # of a patch in another frame, past which too much detail differs
MAX_SHIFT = 14.0  # pixels from where the model puts a patch


@dataclass(frozen=True)
class _Shot:
    """One of the solver's frames, at the tracking resolution."""

    frame: int
    grey: np.ndarray
    depth: np.ndarray  # of the model, spread a little past its outline
    parts: tuple[np.ndarray, np.ndarray] | None  # of a reference: each pixel's, spread likewise, and where one shows
    lens: np.ndarray
    poses: np.ndarray  # (parts, 4, 4)


@compiled
def _flow(rays: np.ndarray, depth: np.ndarray, part: np.ndarray, poses: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """(3, height, width): where each reference pixel lies in another frame, and how deep."""
    places = np.empty((3, *depth.shape), np.float32)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            reach = depth[y, x]
            a, b, c = moved(poses[part[y, x]], (rays[y, x, 0] * reach, rays[y, x, 1] * reach, 1.0 * reach))
            places[0, y, x], places[1, y, x], places[2, y, x] = (
                a / c * lens[0] + lens[2] - 0.5,
                b / c * lens[1] + lens[3] - 0.5,
                c,
            )
    return places


def retrack(view: TrackingView, cameras: Cameras, estimate: Estimate, radius: float) -> Tracks:
    model, lenses = Model.of(estimate.solids, mesh_primitives(estimate.solids)), cameras.resized(view.size).lens
    poses = estimate.camera_from_parts()

    def shoot(index: int) -> _Shot:
        frame = int(estimate.frames[index])
        drawn = model.rasterise(poses[:, index], lenses[frame], view.size)
        covered, reach = drawn.face >= 0, np.ones((7, 7), np.uint8)
        part = np.where(covered, model.triangle_part[drawn.face], 0).astype(np.uint8)
        depth, part = (np.where(covered, each, cv2.dilate(each, reach)) for each in (drawn.depth, part))
        parts = (part, covered) if index in visited[references] else None
        return _Shot(frame, view.grey(frame), depth, parts, lenses[frame], poses[:, index])

    masked = np.flatnonzero(np.isin(estimate.frames, view.masks.frames))
    count = len(estimate.frames)
    # The shape is fitted on frames with masks, so those come first.
    others = evenly(count, max(0, MOST_SHOTS - len(masked))) if count > MOST_SHOTS else np.arange(count)
    visited = np.union1d(masked, others)
    references = np.searchsorted(visited, masked[evenly(len(masked), REFERENCES)])
    with ThreadPoolExecutor(2) as pool:
        shots = list(pool.map(shoot, visited))
        found = pool.map(
            lambda number: _follow(view, shots, references[number], number * PATCHES, radius), range(len(references))
        )
        rows = [row for each in found for row in each]
    return collect(
        [np.zeros((0, 8)), *rows], np.ones(len(references) * PATCHES, bool), np.divide(cameras.size, view.size)
    )


def _follow(view: TrackingView, shots: list[_Shot], index: int, first_id: int, radius: float) -> list[np.ndarray]:
    reference = shots[index]
    assert reference.parts is not None
    part, covered = reference.parts
    allowed = np.pad((view.region(reference.frame, True) & covered)[BORDER:-BORDER, BORDER:-BORDER], BORDER)
    left, top, width, height = cv2.boundingRect(allowed)
    if not width:
        return []
    margin = BORDER + int(MAX_SHIFT)
    crop = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    depth, part = (np.ascontiguousarray(each[crop]) for each in (reference.depth, part))
    patches, centres = _patches(blurred(reference.grey[crop].astype(np.float32), BLUR), allowed[crop], part)
    rays = unproject(reference.lens, np.indices(view.size).T[crop] + 0.5)
    ids, (x, y) = first_id + np.arange(len(centres)), centres.T
    rows: list[np.ndarray] = []
    for sweep in (shots[index:], shots[index::-1]):
        shifts = np.zeros((len(centres), 2))
        for shot in sweep:
            places = _flow(rays, depth, part, shot.poses @ invert(reference.poses), shot.lens)
            slopes = (
                np.stack(
                    [places[:2, y, x + 2] - places[:2, y, x - 2], places[:2, y + 2, x] - places[:2, y - 2, x]], -1
                ).swapaxes(0, 1)
                / 4
            )
            shown = np.flatnonzero(_shows(view, shot, places[:, y, x], np.nan_to_num(slopes), radius))
            if not len(shown) or (shot is reference and rows):
                continue
            trial = Patches(*(each[shown] for each in patches))
            warped = blurred(cv2.remap(shot.grey.astype(np.float32), places[0], places[1], cv2.INTER_LINEAR), BLUR)
            match = follow_patches(warped, trial, (centres + shifts)[shown].astype(np.float32), STIFFNESS)
            shift = trial.warp[:, :, 2] - centres[shown]
            good = matched(trial, match) & (np.linalg.norm(shift, axis=1) < MAX_SHIFT)
            shifts[shown[good]] = shift[good]
            trial.warp[:, :, 2] = places[:2, y[shown], x[shown]].T + np.einsum("nij,nj->ni", slopes[shown], shift)
            trial.warp[:, :, :2] = slopes[shown]
            rows.append(sighted(trial, ids[shown], shot.frame, match * np.nan if shot is reference else match)[good])
    return rows


def _patches(picture: np.ndarray, allowed: np.ndarray, part: np.ndarray) -> tuple[Patches, np.ndarray]:
    """Each lies within one part. Small parts get more than their area's share."""
    regions = [
        cv2.erode((allowed & (part == each)).astype(np.uint8), np.ones((3, 3), np.uint8)) for each in np.unique(part)
    ]
    shares, groups = np.sqrt([region.sum() for region in regions]), []
    for region, share in zip(regions, shares / (shares.sum() + 1e-9), strict=True):
        most = int(PATCHES * share)
        corners = most and cv2.goodFeaturesToTrack(
            picture, most, 1e-3, max(4, 0.7 * np.sqrt(region.sum() / most)), mask=region, blockSize=5
        )
        centres = corners[:, 0].astype(int) if isinstance(corners, np.ndarray) else np.zeros((0, 2), int)
        patches, usable = cut_patches(picture, region, centres, STIFFNESS)
        groups.append([each[usable] for each in (*patches, centres)])
    *fields, centres = (np.concatenate(each) for each in zip(*groups, strict=True))
    return Patches(*fields), centres


def _shows(view: TrackingView, shot: _Shot, places: np.ndarray, slopes: np.ndarray, radius: float) -> np.ndarray:
    x, y = np.nan_to_num(places[:2]).round().clip(-1, np.reshape(view.size, (2, 1))).astype(int)
    inside = (x >= BORDER) & (y >= BORDER) & (x < view.size[0] - BORDER) & (y < view.size[1] - BORDER)
    stretch = np.linalg.svd(slopes, compute_uv=False)
    facing = (np.linalg.det(slopes) > 0) & (stretch[:, 1] > MIN_SQUEEZE) & (stretch[:, 0] < MAX_SPREAD)
    return inside & facing & (places[2] < shot.depth[y * inside, x * inside] + HIDDEN * radius)
