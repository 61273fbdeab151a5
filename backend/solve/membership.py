"""Which track follows which part, and how well an estimate explains them all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..geometry.rigid import transform
from .adjust import Evidence, Freedom, Priors, adjust, everything, fit_tracks
from .estimate import Estimate
from .sightings import Sightings

EXPLAINED = 1.5  # mean squared error, in noises, up to which a track follows a part
HOPELESS = 4 * EXPLAINED  # past which tracks all count alike
DECISIVE = 3.0  # times (error + a half) by which every other part must do worse for a track to count as this one's
MIN_TRACKS = 12  # decisive ones that a joint needs
MIN_SUPPORT = 0.012  # share of all sightings that they must hold
MIN_REACH = 0.06  # object radii that they must travel
NEIGHBOURS = 8  # in the picture, whose parts say which part a loose track is on


@dataclass(frozen=True)
class Search:
    """What stays the same while joints are looked for."""

    tracks: Sightings
    priors: Priors
    base_moves: bool

    def cost(self, errors: np.ndarray) -> float:
        """From each track's error on the part that suits it best."""
        return float(np.log1p(errors.clip(0, HOPELESS)) @ self.tracks.lengths)

    def cost_of(self, estimate: Estimate) -> float:
        return self.cost(fit_tracks(estimate, self.tracks).error)

    def polished(self, estimate: Estimate, rounds: int = 2) -> Estimate:
        for _ in range(rounds):
            members = explained(estimate, self.tracks)
            members = members if self.base_moves else members.pick(members.parts > 0)
            evidence = Evidence(members.thinned(1200), priors=self.priors)
            estimate = adjust(estimate, evidence, everything(estimate, self.base_moves), 5)[0]
        return estimate

    def coaxed(self, estimate: Estimate, owners: np.ndarray, part: int) -> Estimate:
        """Bend the joints that lead to `part` towards the tracks given to them, from afar and then closely."""
        chain = tuple(each - 1 for each in estimate.chain(part))
        members = self.tracks.pick(np.isin(owners - 1, chain), owners[np.isin(owners - 1, chain)]).thinned(300)
        for blur in (20.0, 5.0, 1.5):
            evidence = Evidence(replace(members, weight=blur).scaled(blur=blur), priors=self.priors)
            estimate = adjust(estimate, evidence, Freedom(axes=chain, values=chain), 8, 0.005)[0]
        return estimate

    def supports(self, estimate: Estimate, errors: np.ndarray, part: int) -> bool:
        """Whether enough tracks follow this part alone, and far enough."""
        own = self.tracks.lengths[decisive_parts(errors) == part]
        return (
            len(own) >= MIN_TRACKS
            and own.sum() >= MIN_SUPPORT * self.tracks.lengths.sum()
            and self.moves(estimate, errors, part)
        )

    def moves(self, estimate: Estimate, errors: np.ndarray, part: int) -> bool:
        """Whether the part's joint carries the tracks on it, or on the parts below it, a fair way."""
        owners = decisive_parts(errors)
        below = np.isin(owners, [each for each in range(len(errors)) if part in estimate.chain(each)])
        points = fit_tracks(estimate, self.tracks.pick(below, owners[below]).thinned(100)).points
        reach = np.linalg.norm(np.ptp(transform(estimate.joints[part - 1].steps()[:, None], points), axis=0), axis=1)
        return bool(len(points) and np.quantile(reach, 0.8) > MIN_REACH * self.priors.radius)


def part_errors(estimate: Estimate, tracks: Sightings) -> np.ndarray:
    """(parts, tracks) mean squared errors."""
    return np.array([fit_tracks(estimate, tracks, part).error for part in range(len(estimate.joints) + 1)])


def decisive_parts(errors: np.ndarray) -> np.ndarray:
    """Each track's part, or -1 where none or several explain it."""
    best, second = np.sort(np.vstack([errors, np.full(errors.shape[1], np.inf)]), axis=0)[:2]
    return np.where((best < EXPLAINED) & (second > DECISIVE * (best + 0.5)), errors.argmin(0), -1)


def explained(estimate: Estimate, tracks: Sightings, slack: float = 2.0) -> Sightings:
    """The tracks that follow a part, each bound to the one that it follows best."""
    fits = fit_tracks(estimate, tracks, -1)
    return tracks.pick(fits.error < slack * EXPLAINED, fits.part[fits.error < slack * EXPLAINED])


def with_neighbours(tracks: Sightings, owners: np.ndarray, loose: np.ndarray, part: int) -> np.ndarray:
    """`owners`, with the part spread to the loose tracks that lie among its own, and on from those to others."""
    pairs = []
    for frame in range(0, tracks.seen.shape[1], 2):
        shown = np.flatnonzero((tracks.seen[:, frame, 4] > 0) & (loose | (owners >= 0)))
        if len(shown) > NEIGHBOURS:
            near = KDTree(tracks.seen[shown, frame, :2]).query(
                tracks.seen[shown[loose[shown]], frame, :2], NEIGHBOURS + 1
            )[1]
            pairs.append(np.stack([np.repeat(shown[loose[shown]], NEIGHBOURS), shown[near[:, 1:]].ravel()]))
    track, neighbour = np.hstack(pairs) if pairs else np.zeros((2, 0), int)
    owners = owners.copy()
    for _ in range(4):
        mine, others, everyone = (
            np.bincount(track, votes[neighbour], len(owners))
            for votes in (owners == part, (owners >= 0) & (owners != part), np.ones(len(owners)))
        )
        owners[loose & (mine > 2 * others) & (mine > 0.15 * everyone)] = part
    return owners
