"""What a survey design changes in a regression: its weights, variances and degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from stattrees.analysis.folds import Cases
from stattrees.inputs.design import Design
from stattrees.stats.sandwich import covariance_of_totals
from stattrees.stats.tails import log_f_tail

_FEWEST_CASES = 10  # a column with fewer adds little to a test, and does not limit its df


@dataclass(frozen=True, eq=False)
class Sampling:
    counts: np.ndarray
    # Of a case. They add up to Kish's effective size, which keeps the information to scale.
    weights: np.ndarray
    design: Design

    @classmethod
    def of(cls, cases: Cases) -> "Sampling | None":
        if cases.design is None or cases.weights is None:
            return None
        scale = cases.row_weights.sum() / (cases.row_weights @ cases.weights)
        return cls(cases.counts, cases.weights * scale, cases.design)

    def variance(self, scores: np.ndarray) -> np.ndarray:
        """Of the weighted total of scores that are given for one case of each row."""
        return covariance_of_totals(scores * self.weights[:, None], self.counts, self.design)

    def _df(self, rows: np.ndarray) -> float:
        """Occupied clusters, or cases, less occupied strata."""
        n_strata = np.count_nonzero(np.bincount(self.design.stratum[rows]))
        if self.design.clustered:
            return float(np.count_nonzero(np.bincount(self.design.unit[rows])) - n_strata)
        return self.counts[rows].sum() - n_strata

    def degrees_of_freedom(self, X: np.ndarray, tested: np.ndarray) -> tuple[float, float]:
        """The df of the tested column that covers the fewest clusters, and what the fit leaves.

        Where the tested columns are constant within clusters, each such column of X uses up one
        of the design's df, and the second number is the share that remains.
        """
        whole = self._df(np.ones(len(X), bool))
        covered = [rows for rows in (tested != 0).T if self.counts @ rows >= _FEWEST_CASES]
        least = min(map(self._df, covered), default=whole)
        if not self.design.clustered or whole <= 0:
            return least, 1.0
        _, first, cluster = np.unique(self.design.unit, return_index=True, return_inverse=True)
        is_shared = (tested == tested[first[cluster]]).all(axis=0) & tested.any(axis=0)
        if not is_shared.any():
            return least, 1.0
        shared = X[first][:, (X[first[cluster]] == X).all(axis=0)]
        left = max(whole - np.linalg.matrix_rank(shared) + 1, 0)
        return min(least, left), left / whole

    def log_p(self, wald: float, df: int, X: np.ndarray, tested: np.ndarray) -> float:
        """Hotelling's F, which allows for the inversion of an estimated covariance."""
        least, share = self.degrees_of_freedom(X, tested)
        whole = share * self._df(np.ones(len(X), bool))
        if min(df2 := whole - df + 1, least) <= 0:
            return np.nan
        return log_f_tail(share * wald / df * df2 / whole, float(df), float(min(df2, least)))
