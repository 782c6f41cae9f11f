"""Dividing cases at random, with classes and events in balance."""

from collections.abc import Iterable, Iterator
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
