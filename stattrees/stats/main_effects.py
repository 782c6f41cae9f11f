"""The model of one constant effect, against which a treatment tree tests.

It holds the treatment and a flexible main effect of each prognostic predictor. Left out, those
would make a constant hazard or odds ratio look as if it varied with the baseline risk. So
would a strong interaction between two predictors, which the model therefore takes up too.

If the predictors also foretell the treatment, what the model misses differs between the arms. Each
term times the chance of treatment then takes up the part of it that a test would see.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, expit

from stattrees.inputs.codes import Codes

IDENTITY, LOG, LOGIT = range(3)
# The model has a term for so many informative cases, within these bounds.
_CASES_PER_TERM, _FEWEST_TERMS, _MOST_TERMS = 10, 6, 80
_RIDGE = 1.0  # on standardised terms; keeps separated ones finite
_PRODUCT_ROUNDS, _PRODUCTS_PER_ROUND = 4, 3
_NOT_RANDOMISED_BELOW = 0.01
# A predictor with less overlap, such as the dose, restates the arm and would absorb its effects.
_LEAST_OVERLAP = 0.1


def _terms(codes: Codes, j: int, counts: np.ndarray) -> np.ndarray:
    """Terms by codes: a line that bends at the tertiles, or the commonest levels; and missing."""
    values = codes.highest[codes.starts[j] : codes.starts[j + 1]]
    sizes, numbers = np.bincount(codes.matrix[j], counts, len(values)), np.arange(len(values))
    if codes.ordered[j]:
        shares = np.cumsum(sizes[1:]) / sizes[1:].sum()
        low, first, second, high = values[1 + np.searchsorted(shares, [0.005, 0.33, 0.67, 0.995])]
        lines = [np.clip(values, knot, high) - knot for knot in np.unique([low, first, second])]
        terms = np.nan_to_num([*lines, numbers == 0])
    else:
        terms = 1.0 * (numbers == np.argsort(-sizes, kind="stable")[1:_MOST_TERMS, np.newaxis])
    terms = terms[np.ptp(terms.compress(sizes > 0, axis=1), axis=1) > 0]
    terms = terms / np.abs(terms).max(axis=1, keepdims=True)
    terms -= (terms @ sizes / sizes.sum())[:, np.newaxis]
    return terms / np.sqrt(terms**2 @ sizes / sizes.sum())[:, np.newaxis]


def _design(
    codes: Codes, usable: np.ndarray, counts: np.ndarray, residual: np.ndarray, n_terms: int
) -> np.ndarray:
    """Rows by terms. Without room for all, the most prognostic predictors enter first."""
    strength = []
    for j in usable:
        sums = np.bincount(
            codes.matrix[j], counts * residual, codes.starts[j + 1] - codes.starts[j]
        )
        strength.append(np.abs(_terms(codes, j, counts) @ sums).max(initial=0))
    columns: list[np.ndarray] = []
    for j in usable[np.argsort(strength, kind="stable")[::-1]]:
        columns += [
            term[codes.matrix[j]] for term in _terms(codes, j, counts)[: n_terms - len(columns)]
        ]
        if len(columns) == n_terms:
            break
    return np.array([np.ones(len(counts)), *columns]).T


def breslow(
    time: np.ndarray, event: np.ndarray, entry: np.ndarray | None, counts: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """From log hazard ratios to each row's expected events. Times must be sorted."""
    event_times = np.unique(time[event])
    last = np.searchsorted(event_times, time, side="right")
    first = np.zeros_like(last) if entry is None else np.searchsorted(event_times, entry, "right")
    size = len(event_times) + 1
    events = np.bincount(last, counts * event, size)[1:]

    def expected(eta: np.ndarray) -> np.ndarray:
        risk = np.exp(eta - eta.max())
        leaving = np.bincount(last, counts * risk, size) - np.bincount(first, counts * risk, size)
        at_risk = np.cumsum(leaving[::-1])[::-1][1:]
        hazard = np.append(0.0, np.cumsum(events / np.maximum(at_risk, 1e-300)))
        return risk * (hazard[last] - hazard[first])

    return expected


def _newton(
    terms: np.ndarray,
    free: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    link: int,
    expected: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """The fitted means. The first term is a constant; it and the `free` columns have no ridge."""
    mean_of = expected or {IDENTITY: lambda eta: eta, LOG: np.exp, LOGIT: expit}[link]
    X = np.vstack([terms.T, free.T]).T
    ridge, beta = np.full(X.shape[1], 1e-9), np.zeros(X.shape[1])
    ridge[1 : terms.shape[1]] = _RIDGE
    for iteration in range(40):
        mean = mean_of(X @ beta)
        # The curvature changes little after the first steps, and is what takes the time.
        if iteration < 5 or iteration % 5 == 0:
            variance = {IDENTITY: 1.0, LOG: mean, LOGIT: mean * (1 - mean)}[link]
            curvature = (X.T * (counts * variance)) @ X + np.diag(ridge)
        step = np.linalg.solve(curvature, X.T @ (counts * (y - mean)) - ridge * beta)
        beta += step if link == IDENTITY else step / max(1.0, np.abs(step).max())
        if link == IDENTITY or np.abs(step[1:]).max(initial=0) < 1e-4:
            break
    return mean_of(X @ beta)


def _overlap(codes: Codes, j: int, treated: np.ndarray, counts: np.ndarray) -> float:
    """The share that the arms' distributions of a predictor have in common."""
    column = codes.matrix[j]
    if codes.ordered[j]:
        sizes = np.bincount(column, counts)
        twentieth = 1 + (20 * (sizes.cumsum() - sizes) // sizes.sum()).astype(np.intp)
        column = np.where(column > 0, twentieth[column], 0)
    arms = (np.bincount(column, counts * arm) / (counts @ arm) for arm in (treated, ~treated))
    return float(np.minimum(*arms).sum())


def _propensity(
    codes: Codes, usable: np.ndarray, treated: np.ndarray, counts: np.ndarray
) -> np.ndarray | None:
    """The standardised chance of treatment, or None if the arms look randomised."""
    share = np.average(treated, weights=counts)
    n_terms = _n_terms(counts.sum() * min(share, 1 - share))
    terms = _design(codes, usable, counts, treated - share, n_terms)
    sums = terms.T @ (counts * (treated - share))
    score = sums @ np.linalg.solve((terms.T * counts) @ terms + _RIDGE * np.eye(len(sums)), sums)
    if not chdtrc(len(sums) - 1, score / (share * (1 - share))) < _NOT_RANDOMISED_BELOW:
        return None
    chance = _newton(terms, terms[:, :0], 1.0 * treated, counts, LOGIT) - share
    return chance / np.sqrt(np.average(chance**2, weights=counts))


def _products(terms: np.ndarray, residual: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The few products of two terms that follow the residuals more than chance would have it."""
    squares = terms**2
    scores = ((terms.T * (counts * residual)) @ terms) ** 2
    variances = (squares.T * (counts * residual**2)) @ squares
    first, second = np.triu_indices(terms.shape[1])
    statistics = (scores / np.maximum(variances, 1e-300))[first, second]
    best = np.argsort(-statistics)[:_PRODUCTS_PER_ROUND]
    best = best[chdtrc(1, statistics[best]) * len(first) < 0.1]
    return terms[:, first[best]] * terms[:, second[best]]


def _n_terms(n_informative: float) -> int:
    return int(np.clip(n_informative / _CASES_PER_TERM, _FEWEST_TERMS, _MOST_TERMS))


def fitted_means(
    codes: Codes,
    usable: np.ndarray,
    treated: np.ndarray,
    y: np.ndarray,
    counts: np.ndarray,
    link: int,
    expected: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Each row's expected outcome. For survival, `expected` is `breslow`'s."""
    usable = usable[[_overlap(codes, j, treated, counts) >= _LEAST_OVERLAP for j in usable]]
    overall = np.average(y, weights=counts)
    informative = 1 if link == IDENTITY else overall if expected else min(overall, 1 - overall)
    residual = y - (expected(np.zeros(len(y))) if expected else overall)
    terms = main = _design(codes, usable, counts, residual, _n_terms(counts.sum() * informative))
    if (chance := _propensity(codes, usable, treated, counts)) is not None:
        terms = np.column_stack([main, main * chance[:, np.newaxis]])
    fitted = _newton(terms, treated - 0.5, y, counts, link, expected)
    for _ in range(_PRODUCT_ROUNDS):
        if not (products := _products(main, y - fitted, counts)).size:
            break
        terms = np.vstack([terms.T, products.T]).T
        fitted = _newton(terms, treated - 0.5, y, counts, link, expected)
    return fitted
