"""The design-based variance of weighted totals, from which all linearised variances follow."""

import numpy as np
from scipy.sparse import csr_array

from stattrees.inputs.design import Design


def _summed(scores: np.ndarray, counts: np.ndarray, group: np.ndarray, n_groups: int) -> np.ndarray:
    return csr_array((counts, (group, np.arange(len(group)))), (n_groups, len(group))) @ scores


def variance_terms(
    scores: np.ndarray, counts: np.ndarray, design: Design
) -> tuple[np.ndarray, np.ndarray]:
    """Totals t and factors f such that the covariance of the scores' totals is Σ f t t'.

    `scores` is rows by columns, and holds the weighted score of one case of each row.
    """
    of_unit, of_stratum = design.factors
    strata = _summed(scores, counts, design.stratum, len(of_stratum))
    if design.clustered:
        units = _summed(scores, counts, design.unit, len(design.stratum_of_cluster))
        factors = of_unit[design.stratum_of_cluster]
    else:
        units, factors = scores, of_unit[design.unit] * counts
    return np.vstack([units, strata]), np.append(factors, -of_stratum)


def covariance_of_totals(scores: np.ndarray, counts: np.ndarray, design: Design) -> np.ndarray:
    totals, factors = variance_terms(scores, counts, design)
    return (totals.T * factors) @ totals


def mean_and_error(
    values: np.ndarray, counts: np.ndarray, weights: np.ndarray, design: Design
) -> tuple[float, float]:
    """A weighted mean and its standard error, as in R's svymean."""
    mean = np.average(values, weights=counts * weights)
    scores = weights * (values - mean) / (counts @ weights)
    variance = covariance_of_totals(scores[:, np.newaxis], counts, design)[0, 0]
    return float(mean), float(np.sqrt(max(variance, 0.0)))
