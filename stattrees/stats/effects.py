"""A treatment's effect in one group of cases, from each arm's aggregates, with its interval."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from stattrees.stats.kaplan_meier import EventTable

Estimate = tuple[float, float, float]  # the effect and its limits; NaN if it cannot be estimated
UNKNOWN = (math.nan, math.nan, math.nan)
_Z = float(ndtri(0.975))


def _ratio(log_ratio: float, variance: float) -> Estimate:
    margin = _Z * math.sqrt(variance)
    return math.exp(log_ratio), math.exp(log_ratio - margin), math.exp(log_ratio + margin)


def mean_difference(n: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> Estimate:
    """Welch's interval. Each array has the controls first, then the treated."""
    if n.min() < 2:
        return UNKNOWN
    variances, difference = squares / (n - 1) / n, float(mean[1] - mean[0])
    if not variances.sum():
        return difference, difference, difference
    df = 1 / np.sum((variances / variances.sum()) ** 2 / (n - 1))
    margin = float(stdtrit(df, 0.975)) * math.sqrt(variances.sum())
    return difference, difference - margin, difference + margin


def binary_effect(effect: str, n: np.ndarray, hits: np.ndarray) -> Estimate:
    """Wald intervals. If a cell is empty, a half is added to each before a ratio is taken."""
    if n.min() == 0:
        return UNKNOWN
    if effect == "risk_difference":
        risk = hits / n
        difference, margin = risk[1] - risk[0], _Z * math.sqrt(np.sum(risk * (1 - risk) / n))
        return difference, max(difference - margin, -1.0), min(difference + margin, 1.0)
    if hits.sum() in (0, n.sum()):
        return UNKNOWN
    half = 0.5 * (min(hits.min(), (n - hits).min()) == 0)
    hits, misses = hits + half, n - hits + half
    if effect == "odds_ratio":
        return _ratio(np.diff(np.log(hits / misses))[0], np.sum(1 / hits + 1 / misses))
    n = hits + misses
    return _ratio(np.diff(np.log(hits / n))[0], np.sum(1 / hits - 1 / n))


def hazard_ratio(control: EventTable, treated: EventTable) -> Estimate:
    """Cox's model with Efron's ties, as R's coxph. Unknown if the likelihood has no maximum."""
    both = EventTable.pooled([control, treated])
    times, d = both.time[both.events > 0], both.events[both.events > 0].round().astype(np.intp)
    d_treated = np.bincount(
        np.searchsorted(times, treated.time[treated.events > 0]),
        treated.events[treated.events > 0],
        len(times),
    )
    # Of d tied events, the k-th sees k / d of each tied case as already gone.
    gone = (np.arange(d.sum()) - np.repeat(d.cumsum() - d, d)) / np.repeat(d, d)
    controls = np.repeat(control.at_risk_at(times), d) - gone * np.repeat(d - d_treated, d)
    others = np.repeat(treated.at_risk_at(times), d) - gone * np.repeat(d_treated, d)

    def shares(beta: float) -> np.ndarray:
        return others / (others + controls * math.exp(-beta))

    def score(beta: float) -> float:
        return float(d_treated.sum() - shares(beta).sum())

    if not score(-15) > 1e-3 or not score(15) < -1e-3:
        return UNKNOWN
    beta = brentq(score, -15, 15, xtol=1e-12)
    return _ratio(beta, 1 / np.sum(shares(beta) * (1 - shares(beta))))
