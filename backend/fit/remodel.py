"""Changes that no gradient makes: solids are split, added, merged, dropped and rounded while that pays its price."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..solve.adjust import adjust, cost_of
from ..solve.estimate import Estimate, chosen, joined
from ..solve.evidence import Evidence, Freedom
from .changes import Change, additions, cases, closures, handovers, merges, roundings, splits

MOST_SOLIDS = 28
LEAST_PRICE = 1.0  # of a solid, however well the model already fits
HOPE = 6.0  # prices by which a change may still lose after two steps, and be fitted further


def remodel(estimate: Estimate, evidence: Evidence, freedom: Freedom, price: float, rounds: int) -> Estimate:
    """`freedom` holds for the adjustments between changes. A solid must lower the cost by the share `price`."""
    rng = np.random.default_rng(0)
    estimate, cost = adjust(estimate, evidence, freedom, 12)
    for _ in range(rounds):
        before = estimate.solids
        estimate = _simplified(estimate, evidence, max(price * cost, LEAST_PRICE))
        if len(estimate.solids.part) < MOST_SOLIDS:
            estimate = _apply(
                estimate,
                evidence,
                [*splits(estimate, evidence), *additions(estimate, evidence, rng)],
                max(price * cost, LEAST_PRICE),
            )
        if estimate.solids is before:
            break
        estimate, cost = adjust(estimate, evidence, freedom, 8)
    estimate = _apply(estimate, evidence, list(roundings(estimate.solids)), max(price * cost, LEAST_PRICE))
    estimate, cost = adjust(estimate, evidence, freedom, 8)
    price = max(price * cost, LEAST_PRICE)
    estimate = _apply(estimate, evidence, list(handovers(estimate)), price)
    estimate = adjust(_simplified(estimate, evidence, price), evidence, freedom, 8)[0]
    # Walls that nothing shows would wither under the pull to be compact.
    evidence = replace(evidence, priors=replace(evidence.priors, bulk=0.0))
    for _ in range(2 if rounds else 0):
        estimate = _apply(estimate, evidence, list(cases(estimate.solids, evidence)), price)
    return _apply(estimate, evidence, list(closures(estimate.solids, evidence.priors.radius)), price)


def _rougher(evidence: Evidence) -> Evidence:
    """Half of the samples at twice the weight, for the many trials."""
    assert evidence.outlines is not None and evidence.tracks is not None
    tracks, outlines = evidence.tracks.pick(np.arange(0, len(evidence.tracks), 2)), evidence.outlines
    tracks = replace(tracks, weight=2 * tracks.weight).scaled(surface_weight=2 * tracks.scales.surface_weight)
    return replace(evidence, tracks=tracks, outlines=outlines.pick(np.arange(0, len(outlines.frames), 2)))


def _changed(estimate: Estimate, changes: list[Change]) -> Estimate:
    kept = np.setdiff1d(np.arange(len(estimate.solids.part)), [index for change in changes for index in change.removed])
    return replace(estimate, solids=joined(chosen(estimate.solids, kept), *(change.added for change in changes)))


def _apply(estimate: Estimate, evidence: Evidence, changes: list[Change], price: float) -> Estimate:
    """Fit each change alone, then take them from the best down for as long as each still pays."""

    def toll(change: Change) -> float:
        return price * (len(change.added.part) - len(change.removed) + change.bias)

    rough = _rougher(evidence)
    rough_cost = cost_of(estimate, rough)

    def fit(change: Change) -> tuple[float, Change]:
        trial = _changed(estimate, [change])
        fresh = np.arange(len(trial.solids.part))[::-1] < len(change.added.part)
        freedom = Freedom(solids=fresh & (not change.fixed))
        trial, reached = adjust(trial, rough, freedom, 2, 0.002)
        if reached + toll(change) < rough_cost + HOPE * price:
            trial, reached = adjust(trial, rough, freedom, 6, 0.002)
        return reached + toll(change), replace(change, added=chosen(trial.solids, fresh))

    with ThreadPoolExecutor(2) as pool:
        fitted = [each for each in pool.map(fit, changes) if each[0] < rough_cost + price / 2]
    taken: list[Change] = []
    cost = cost_of(estimate, evidence)
    for _, change in sorted(fitted, key=lambda each: each[0]):
        trial = _changed(estimate, [*taken, change])
        clash = any(set(change.removed) & set(other.removed) for other in taken)
        if (
            not clash
            and set(trial.solids.part) == set(estimate.solids.part)
            and (reached := cost_of(trial, evidence)) + toll(change) < cost
        ):
            taken, cost = [*taken, change], reached
    return _changed(estimate, taken) if taken else estimate


def _simplified(estimate: Estimate, evidence: Evidence, price: float) -> Estimate:
    solids = estimate.solids
    drops = [
        Change([index], chosen(solids, []))
        for index in range(len(solids.part))
        if (solids.part == solids.part[index]).sum() > 1
    ]
    estimate = _apply(estimate, evidence, drops, price)
    return _apply(estimate, evidence, list(merges(estimate.solids)), price)
