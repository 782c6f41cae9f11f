"""A treatment's effect in one group of cases, from each arm's aggregates, with its interval."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from stattrees.stats.cox import GroupHazards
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
    ratio, low, high = GroupHazards.of([control, treated], including=0).ratios(0)[1].tolist()
    return ratio, low, high
