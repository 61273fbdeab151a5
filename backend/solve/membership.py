"""Which track follows which part, and how well an estimate explains them all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..geometry.rigid import transform
from .adjust import adjust, fit_tracks
from .estimate import Estimate
from .evidence import Evidence, Freedom, Priors, everything
from .sightings import Sightings

EXPLAINED = 1.5  # mean squared error, in noises, up to which a track follows a part
HOPELESS = 4 * EXPLAINED  # past which tracks all count alike
DECISIVE = 3.0  # times (error + a half) by which every other part must do worse for a track to count as this one's
NEAR_MISS = 16.0  # within which a part that fails a track may only be imprecise
MIN_TRACKS = 12  # that a joint needs, which no other part comes that near to
MIN_SUPPORT = 0.012  # share of all sightings that they must hold
SURE_SUPPORT = 0.06  # share from which they count wherever they lie
MIN_PURITY = (
    0.55  # share of their neighbours that must be the part's too; tracks that slip along edges lie among others
)
MIN_REACH = 0.06  # object radii that they must travel
NEIGHBOURS = 8  # in the picture, whose parts say which part a loose track is on


@dataclass(frozen=True)
class Search:
    """What stays the same while joints are looked for."""

    tracks: Sightings
    priors: Priors
    base_moves: bool
    on_set: Sightings | None = None  # if the cameras may still change

    def cost(self, errors: np.ndarray) -> float:
        """From each track's error on the part that suits it best."""
        return float(np.log1p(errors.clip(0, HOPELESS)) @ self.tracks.lengths)

    def cost_of(self, estimate: Estimate) -> float:
        return self.cost(fit_tracks(estimate, self.tracks).error)

    def polished(self, estimate: Estimate, rounds: int = 2) -> Estimate:
        loose_base = self.base_moves or self.on_set is not None
        for _ in range(rounds):
            members = explained(estimate, self.tracks)
            members = members if loose_base else members.pick(members.parts > 0)
            on_set = self.on_set and explained(estimate.bare(), self.on_set, 4.0).thinned(500)
            evidence = Evidence(members.thinned(1000), priors=self.priors, on_set=on_set)
            estimate = adjust(estimate, evidence, everything(estimate, loose_base), 5)[0]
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
        owners = decisive_parts(errors)
        share = self.tracks.lengths[owners == part].sum() / self.tracks.lengths.sum()
        plain = (owners == part) & (np.delete(errors, part, 0).min(0) > NEAR_MISS)
        if plain.sum() < MIN_TRACKS or share < MIN_SUPPORT or not self.moves(estimate, errors, part):
            return False
        return bool(
            share > SURE_SUPPORT
            or (owners[_neighbours(self.tracks, owners == part, owners >= 0)[1]] == part).mean() > MIN_PURITY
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


def _neighbours(tracks: Sightings, asking: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(2, pairs): each `asking` track with each of those nearest to it in the picture, frame after frame."""
    pairs = [np.zeros((2, 0), int)]
    for frame in range(0, tracks.seen.shape[1], 2):
        shown = np.flatnonzero((tracks.seen[:, frame, 4] > 0) & (asking | among))
        if len(shown) > NEIGHBOURS:
            near = KDTree(tracks.seen[shown, frame, :2]).query(
                tracks.seen[shown[asking[shown]], frame, :2], NEIGHBOURS + 1
            )[1]
            pairs.append(np.stack([np.repeat(shown[asking[shown]], NEIGHBOURS), shown[near[:, 1:]].ravel()]))
    return np.hstack(pairs)


def with_neighbours(tracks: Sightings, owners: np.ndarray, loose: np.ndarray, part: int) -> np.ndarray:
    """`owners`, with the part spread to the loose tracks that lie among its own, and on from those to others."""
    track, neighbour = _neighbours(tracks, loose, owners >= 0)
    owners = owners.copy()
    for _ in range(4):
        mine, others, everyone = (
            np.bincount(track, votes[neighbour], len(owners))
            for votes in (owners == part, (owners >= 0) & (owners != part), np.ones(len(owners)))
        )
        owners[loose & (mine > 2 * others) & (mine > 0.15 * everyone)] = part
    return owners
