"""One adjustment as a least-squares problem: its unknowns, its cost and its normal equations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.polytopes import unit_polytopes
from ..geometry.rigid import invert, pose, transform, unit
from .estimate import Estimate
from .evidence import Evidence, Freedom, Priors
from .outlines import Outlines
from .sightings import Sightings, busyness
from .terms.outlines import outline_terms
from .terms.proportions import proportion_terms
from .terms.relief import relief_terms
from .terms.rows import add_row
from .terms.structure import structure_terms
from .terms.tidiness import tidiness_terms
from .terms.tracks import track_terms
from .terms.unknowns import FREE, HINGE, SLIDE, Moving, Solids, move_parts, place_solids
from .terms.voids import void_terms

KINDS = {"slide": SLIDE, "hinge": HINGE, "free": FREE}
AXIS_UNKNOWNS = {"slide": 3, "hinge": 6, "free": 0}
MAX_SOLID_STEP = 0.7  # the most that a logarithmic size or a turn changes at once


class Problem:
    """An estimate as the vector that `terms.unknowns` describes, with its evidence."""

    def __init__(self, estimate: Estimate, evidence: Evidence, freedom: Freedom) -> None:
        self.estimate, self.evidence = estimate, evidence
        priors, joints, solids = evidence.priors, estimate.joints, estimate.solids
        edges = np.cumsum([6] + [joint.values[0].size for joint in joints]).tolist()
        self.channels = [slice(*pair) for pair in pairwise(edges)]
        self.tree = np.array(
            [(j.parent, KINDS[j.kind], at) for j, at in zip(joints, edges, strict=False)], np.int64
        ).reshape(-1, 3)
        self.rotations, self.polytopes = np.ascontiguousarray(solids.rotation), unit_polytopes(solids.roundness)
        self.shape = (len(estimate.frames), edges[-1])
        size = self.shape[0] * self.shape[1] + 1 + 6 * len(joints) + 9 * len(solids.part)

        self.start = np.zeros(size)
        by_frame, zoom, by_joint, by_solid = self.split(self.start)
        self.reference = np.ascontiguousarray(
            (estimate.camera_from_base if priors.resting is None else priors.resting)[:, :3]
        )
        if priors.resting is not None and not np.array_equal(priors.resting, estimate.camera_from_base):
            offset = invert(priors.resting) @ estimate.camera_from_base
            by_frame[:, :3] = Rotation.from_matrix(offset[:, :3, :3], assume_valid=True).as_rotvec()
            by_frame[:, 3:6] = transform(offset, priors.pivot) - priors.pivot
        for index, joint in enumerate(joints):
            by_frame[:, self.channels[index]] = joint.values.reshape(len(by_frame), -1)
            by_joint[index, :3], by_joint[index, 3:] = joint.axis, joint.origin
        zoom[:], by_solid[:, :3], by_solid[:, 6:] = np.log(estimate.zoom), solids.centre, np.log(solids.half_size)

        self.free = np.zeros(size, bool)
        by_frame, zoom, by_joint, by_solid = self.split(self.free)
        by_frame[:, :3], by_frame[:, 3:6], zoom[:], by_solid[:] = (
            freedom.turn,
            freedom.shift,
            freedom.zoom,
            np.reshape(freedom.solids, (-1, 1)),
        )
        for index in freedom.values:
            by_frame[:, self.channels[index]] = True
        for index in freedom.axes:
            by_joint[index, : AXIS_UNKNOWNS[joints[index].kind]] = True
        if freedom.frames is not None:
            by_frame[~freedom.frames] = False
        self.columns = np.where(self.free, np.cumsum(self.free) - 1, -1)
        self.shared = int(by_frame.sum())

        self.units = np.ones(size)
        by_frame, _, by_joint, by_solid = self.split(self.units)
        by_frame[:, 3:6] = by_joint[:, 3:] = by_solid[:, :3] = priors.radius
        for joint, channels in zip(joints, self.channels, strict=True):
            by_frame[:, channels] = np.where(joint.is_length, priors.radius, 1)
        self._build_priors(priors)

    def split(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Views of what belongs to the frames, the zoom, the joints and the solids."""
        frames = self.shape[0] * self.shape[1]
        joints = frames + 1 + 6 * len(self.tree)
        return (
            x[:frames].reshape(self.shape),
            x[frames : frames + 1],
            x[frames + 1 : joints].reshape(-1, 6),
            x[joints:].reshape(-1, 9),
        )

    def _build_priors(self, priors: Priors) -> None:
        """Quadratic ones: a matrix over time for the base and for the values, and a spring per other unknown."""
        self.springs = np.zeros_like(self.start)
        self.split(self.springs)[3][:, :3] = priors.place / priors.radius**2
        count, self.over_time = self.shape[0], []
        if priors.base_offset or priors.base_rate or priors.value_rate or priors.value_bend:
            # Time counts in lengths of the clip, but more happens in a long one, and it must not be any stiffer.
            gaps = np.diff(self.estimate.frames)[:, None] / np.ptp(self.estimate.frames) * busyness(count)
            rate = np.diff(np.eye(count), axis=0) / gaps
            bend = np.diff(rate, axis=0) / np.sqrt((gaps[1:] + gaps[:-1]) / 2)
            rates = rate.T @ (rate * gaps)
            base = priors.base_offset * np.eye(count) / count + priors.base_rate * rates
            values = priors.value_rate * rates + priors.value_bend * bend.T @ bend
            units = self.split(self.units)[0][0]
            self.over_time = [
                (base if channel < 6 else values) / units[channel] ** 2 for channel in range(self.shape[1])
            ]
        self.stiffness = np.diag(self.springs[self.free])
        for columns, matrix in zip(self.split(self.columns)[0].T, self.over_time, strict=False):
            if (free := columns >= 0).any():
                self.stiffness[np.ix_(columns[free], columns[free])] += matrix[np.ix_(free, free)]
        self.time_matrices = np.array(self.over_time).reshape(-1, count, count)

    def least_stiffness(self, hessian: np.ndarray) -> np.ndarray:
        """Damping for unknowns that the evidence hardly touches, which would otherwise run away."""
        units = self.units[self.free] ** 2
        return (1e-3 * np.mean(hessian.diagonal().clip(0) * units) + 1e-9) / units

    def stepped(self, x: np.ndarray, step: np.ndarray) -> np.ndarray:
        change = np.zeros_like(x)
        change[self.free] = step
        shapes = self.split(change)[3][:, 3:]
        shapes.clip(-MAX_SOLID_STEP, MAX_SOLID_STEP, out=shapes)
        return x + change

    def pose(self, x: np.ndarray) -> tuple[Moving, Solids]:
        moving = move_parts(x, self.columns, self.reference, self.evidence.priors.pivot, self.tree, self.shape[1])
        first_columns = self.split(self.columns)[3][:, 0].copy()
        frames, turns = place_solids(x, self.rotations)
        return moving, Solids(self.estimate.solids.part, frames, turns, first_columns, *self.polytopes)

    def add_tracks(
        self,
        hessian: np.ndarray,
        gradient: np.ndarray,
        x: np.ndarray,
        moving: Moving,
        solids: Solids,
        tracks: Sightings,
    ) -> np.ndarray:
        zoom, zoom_column = float(np.exp(self.split(x)[1][0])), int(self.split(self.columns)[1][0])
        weights = tracks.weight * tracks.lengths
        return track_terms(
            hessian,
            gradient,
            self.shared,
            moving,
            solids,
            zoom,
            zoom_column,
            tracks.seen,
            tracks.runs,
            tracks.parts,
            weights,
            tracks.expected,
            tracks.scales,
        )

    def add_outlines(
        self, hessian: np.ndarray, gradient: np.ndarray, moving: Moving, solids: Solids, outlines: Outlines
    ) -> tuple[np.ndarray, np.ndarray]:
        frames = np.searchsorted(self.estimate.frames, outlines.frames)
        weight = outlines.weight / (len(frames) * 2 * np.pi * outlines.radius)
        return outline_terms(
            hessian,
            gradient,
            moving,
            solids,
            frames,
            outlines.samples,
            outlines.distances,
            outlines.lenses,
            outlines.noise,
            weight,
        )

    def linearise(self, x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, and half its Gauss-Newton Hessian (the upper triangle) and gradient."""
        evidence, priors = self.evidence, self.evidence.priors
        pull = self.springs * (x - self.start)
        cost = pull @ (x - self.start)
        if self.over_time:
            by_frame = self.split(x)[0]
            self.split(pull)[0][:] = (self.time_matrices @ by_frame.T[..., None])[..., 0].T
            cost += (self.split(pull)[0] * by_frame).sum()
        hessian, gradient = self.stiffness.copy(), pull[self.free]
        moving, solids = self.pose(x)
        for tracks in (evidence.tracks, evidence.on_set):
            if tracks is not None:
                cost += self.add_tracks(hessian, gradient, x, moving, solids, tracks)[:, 0].sum()
        if (voids := evidence.voids) is not None:
            cost += void_terms(hessian, gradient, solids, voids.points, voids.starts, voids.noise, voids.weight).sum()
        if evidence.outlines is not None:
            cost += self.add_outlines(hessian, gradient, moving, solids, evidence.outlines)[0].sum()
        if (relief := evidence.relief) is not None:
            frames = np.searchsorted(self.estimate.frames, relief.frames)
            cost += relief_terms(hessian, gradient, moving, solids, frames, relief.samples, priors.radius)
        for pin in (pin for pin in priors.pins if pin.joint < len(self.tree)):
            line, own = self.split(x)[2][pin.joint], self.split(self.columns)[2][pin.joint]
            for residual, columns, slopes in pin.rows(
                self.estimate.frames, moving, self.tree[pin.joint, 0], line, own, priors.radius
            ):
                add_row(
                    hessian,
                    gradient,
                    slopes[columns >= 0],
                    columns[columns >= 0],
                    (columns >= 0).sum(),
                    residual,
                    priors.pin_weight,
                )
                cost += priors.pin_weight * residual**2
        if priors.tidiness:
            cost += tidiness_terms(
                hessian, gradient, x, self.columns, solids, self.tree, priors.radius, priors.tidiness, priors.bulk
            )
        view = self.reference[len(self.reference) // 2]
        if priors.thickest is not None:
            cost += proportion_terms(hessian, gradient, solids, priors.thickest, view[2], priors.radius)
        if priors.structure:
            cost += structure_terms(
                hessian,
                gradient,
                x,
                self.columns,
                self.rotations,
                solids.part,
                self.tree,
                priors.radius,
                view,
                priors.structure,
            )
        return float(cost), hessian, gradient

    def estimate_at(self, x: np.ndarray) -> Estimate:
        (by_frame, zoom, by_joint, _), (moving, solids) = self.split(x), self.pose(x)
        joints = tuple(
            replace(
                joint,
                axis=unit(by_joint[index, :3]),
                origin=by_joint[index, 3:].copy(),
                values=by_frame[:, self.channels[index]].reshape(joint.values.shape).copy(),
            )
            for index, joint in enumerate(self.estimate.joints)
        )
        shapes = replace(
            self.estimate.solids,
            rotation=solids.frames[:, :3],
            centre=solids.frames[:, 3],
            half_size=solids.frames[:, 4],
        )
        base = (
            pose(moving.poses[0, :, :, :3], moving.poses[0, :, :, 3]) if self.shared else self.estimate.camera_from_base
        )
        return Estimate(self.estimate.frames, base, joints, shapes, float(np.exp(zoom[0])))
