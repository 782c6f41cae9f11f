"""Dividing cases at random, with classes and events in balance."""

from collections.abc import Iterator

import numpy as np

from stattrees.growth.canonical import distinct_rows
from stattrees.inputs.codes import Codes
from stattrees.inputs.targets import Classes, Outcome, Survival

_MOST_EXACT = 10**9  # the limit of NumPy's hypergeometric draws


def outcome_strata(outcome: Outcome) -> np.ndarray:
    if isinstance(outcome, Classes):
        return outcome.codes
    return outcome.event if isinstance(outcome, Survival) else np.zeros(len(outcome.values))


def draw_share(
    counts: np.ndarray, strata: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """Draws are random: dealing equal rows out in turn would make each fold copy the rest."""
    drawn, owed = np.zeros(len(counts)), 0.0
    for stratum in np.unique(strata):
        own = counts[strata == stratum].astype(np.int64)
        owed += share * own.sum()
        size = min(max(round(owed), 0), own.sum())
        owed -= size
        drawn[strata == stratum] = (
            random.multivariate_hypergeometric(own, size)
            if own.sum() < _MOST_EXACT
            else random.binomial(own, share)
        )
    return drawn


def draw_folds(
    counts: np.ndarray, strata: np.ndarray, n_folds: int, seed: int
) -> Iterator[np.ndarray]:
    """How many of each row's cases are in each fold."""
    random = np.random.default_rng(seed)
    for n_left in range(n_folds, 0, -1):
        yield (fold := draw_share(counts, strata, 1 / n_left, random))
        counts = counts - fold


def folds_of_sample(
    codes: Codes, outcome: Outcome, counts: np.ndarray, n_folds: int
) -> Iterator[np.ndarray]:
    """`draw_folds` for rows in any order. Equal rows hand over their cases one after another."""
    distinct = distinct_rows(codes, outcome, counts)
    order = np.argsort(distinct.of_row, kind="stable")
    pool = distinct.of_row[order]
    before = counts[order].cumsum() - counts[order]
    before -= (distinct.counts.cumsum() - distinct.counts)[pool]
    taken, so_far = np.zeros(len(distinct.counts)), np.zeros(len(counts))
    for fold in draw_folds(distinct.counts, outcome_strata(outcome)[distinct.first], n_folds, 0):
        taken += fold
        earlier, so_far = so_far, np.empty(len(counts))
        so_far[order] = (taken[pool] - before).clip(0, counts[order])
        yield so_far - earlier
