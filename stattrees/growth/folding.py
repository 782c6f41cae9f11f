"""Dividing cases at random, with classes and events in balance."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from stattrees.growth.canonical import distinct_rows
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import whole_number
from stattrees.inputs.targets import Classes, Outcome, Survival

_MOST_EXACT = 10**9  # the limit of NumPy's hypergeometric draws
# So many held-out cases, with so many of each class or events, settle the size of a tree.
_ENOUGH_CASES, _ENOUGH_OF_EACH = 10_000, 1000

Fold = tuple[np.ndarray, np.ndarray]  # each row's cases in training, and held out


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


class CaseDraws:
    """Draws that are the same for shuffled rows, and for counts in place of repeated rows."""

    def __init__(self, codes: Codes, outcome: Outcome, counts: np.ndarray, seed: int) -> None:
        self._rows, self._random = (codes, outcome, counts), np.random.default_rng(seed)

    @cached_property
    def _pools(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's pool of equal rows, the rows in order of pool, and each pool's stratum."""
        distinct = distinct_rows(*self._rows)
        strata = outcome_strata(self._rows[1])[distinct.first]
        return distinct.of_row, np.argsort(distinct.of_row, kind="stable"), strata

    def share(self, counts: np.ndarray, share: float) -> np.ndarray:
        """A share of the given cases. Equal rows hand over theirs one after another."""
        if share >= 1:
            return counts
        pool, order, strata = self._pools
        pooled, own = np.bincount(pool, counts), counts[order]
        wanted = draw_share(pooled, strata, share, self._random) + pooled.cumsum() - pooled
        drawn = np.empty(len(counts))
        drawn[order] = (wanted[pool[order]] - (own.cumsum() - own)).clip(0, own)
        return drawn

    def by_weight(self, weights: np.ndarray) -> np.ndarray:
        """As many cases as there are, with replacement, in proportion to the rows' weights."""
        order, drawn = self._pools[1], np.empty(len(weights))
        n_cases = int(self._rows[2].sum())
        drawn[order] = self._random.multinomial(n_cases, weights[order] / weights.sum())
        return drawn


def folds_of_sample(
    codes: Codes, outcome: Outcome, counts: np.ndarray, n_folds: int
) -> Iterator[np.ndarray]:
    """`draw_folds` for rows in any order."""
    draws = CaseDraws(codes, outcome, counts, 0)
    for n_left in range(n_folds, 0, -1):
        yield (fold := draws.share(counts, 1 / n_left))
        counts = counts - fold


def pruning_folds(cv: Any, sample: Sample, codes: Codes) -> tuple[int, Iterable[Fold]]:
    """The number of folds that the setting `cv` makes, and those to be used."""
    if isinstance(cv, list | tuple) and len(cv):
        return len(cv), (_given_fold(pair, sample) for pair in cv)
    n_folds = int(min(10 if cv is None else whole_number("cv", cv, 2), sample.counts.sum()))
    held_out = folds_of_sample(codes, sample.outcome, sample.counts, n_folds)
    if cv is None:
        held_out = _until_enough(held_out, sample.outcome)
    return n_folds, ((sample.counts - fold, fold) for fold in held_out)


def _until_enough(folds: Iterator[np.ndarray], outcome: Outcome) -> Iterator[np.ndarray]:
    strata = outcome_strata(outcome).astype(np.intp)
    seen = np.zeros(strata.max() + 1)
    for fold in folds:
        yield fold
        seen += np.bincount(strata, fold)
        scarcest = seen[-1] if isinstance(outcome, Survival) else seen.min()
        if seen.sum() >= _ENOUGH_CASES and scarcest >= _ENOUGH_OF_EACH:
            return


def _given_fold(pair: Any, sample: Sample) -> Fold:
    problem = InputError(
        "cv must be a number, or a list of (train, test) pairs of row positions, each with rows "
        "that are in the fit. For a splitter, give list(splitter.split(X, y))."
    )
    try:
        positions = np.arange(sample.n_source_rows)
        train, test = (np.isin(sample.source_rows, positions[np.asarray(part)]) for part in pair)
    except (TypeError, ValueError, IndexError):
        raise problem from None
    if not (train.any() and test.any()):
        raise problem
    return sample.counts * train, sample.counts * test
