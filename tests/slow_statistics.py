"""The tests of significance, written plainly. Each takes one outcome array per group."""

import numpy as np
from scipy import stats
from statsmodels.stats.oneway import anova_oneway


def _chi_square(groups, power):
    classes = np.unique(np.concatenate(groups))
    table = np.array([[np.sum(group == label) for label in classes] for group in groups])
    result = stats.chi2_contingency(table, correction=False, lambda_=power)
    return result.statistic, result.pvalue


def pearson(groups):
    return _chi_square(groups, "pearson")


def likelihood_ratio(groups):
    return _chi_square(groups, "log-likelihood")


def f(groups):
    return tuple(stats.f_oneway(*groups))


def welch(groups):
    return tuple(anova_oneway(groups, use_var="unequal"))


def robust(groups):
    return max(f(groups), welch(groups), key=lambda result: result[1])


def _life_table(groups):
    """Numbers at risk and events, groups by event times."""
    everyone = np.concatenate(groups)
    times = np.unique(everyone["time"][everyone["event"]])[:, None]
    at_risk = np.array([(group["time"] >= times).sum(axis=1) for group in groups])
    events = np.array([((group["time"] == times) & group["event"]).sum(axis=1) for group in groups])
    return at_risk, events


def observed_and_expected(groups):
    at_risk, events = _life_table(groups)
    return events.sum(axis=1), at_risk @ (events.sum(axis=0) / at_risk.sum(axis=0))


def logrank(groups):
    at_risk, events = _life_table(groups)
    n, d = at_risk.sum(axis=0), events.sum(axis=0)
    share, weight = at_risk / n, d * (n - d) / np.maximum(n - 1, 1)
    excess = events.sum(axis=1) - share @ d
    covariance = np.diag(share @ weight) - (share * weight) @ share.T
    statistic = excess[1:] @ np.linalg.pinv(covariance[1:, 1:]) @ excess[1:]
    return statistic, stats.chi2.sf(statistic, len(groups) - 1)


def approximate_logrank(groups):
    """What binary searches rank cuts by."""
    observed, expected = observed_and_expected(groups)
    statistic = np.sum((observed - expected) ** 2 / expected)
    return statistic, stats.chi2.sf(statistic, 1)
