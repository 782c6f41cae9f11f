"""Linear, logistic and Cox regression behind one interface.

The likelihoods are written here and maximised by statsmodels: its multinomial and Cox models take
no counts, and its Cox model loops over event times, which is too slow for dozens of fits.
A model has `width` coefficients per column of X, stored column after column.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax
from scipy.stats import chi2
from statsmodels.base.model import LikelihoodModel

from stattrees.analysis.regression_design import Sampling
from stattrees.inputs.targets import Classes, Numbers, Outcome, Survival

# Columns span about one unit, so this ridge moves no estimate that the data determine. It gives
# the others (separation, empty cells, aliased columns) a finite value and a huge variance.
RIDGE = 1e-4
# With less information than this, a standard error exceeds 4 log odds or standard deviations.
LEAST_INFORMATION = 1 / 16


class Fit(NamedTuple):
    coefficients: np.ndarray  # in the model's `unit`
    covariance: np.ndarray
    inverse_information: np.ndarray
    converged: bool


class Test(NamedTuple):
    statistic: float = np.nan
    df: int = 0
    log_p: float = np.nan


class Regression(LikelihoodModel):
    """A subclass gives the likelihood. Each row stands for `counts` cases."""

    width = 1
    unit = 1.0
    _latest = np.empty(0), np.empty(0)  # coefficients, and the Hessian there

    def __init__(
        self, X: np.ndarray, outcome: Any, counts: np.ndarray, sampling: Sampling | None = None
    ) -> None:
        super().__init__(counts)  # statsmodels needs only the number of rows
        self.X, self.outcome, self.sampling = X, outcome, sampling
        self.weights = counts * sampling.weights if sampling else counts

    def log_likelihood(self, beta: np.ndarray) -> float:
        raise NotImplementedError

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        """Observed minus expected, rows by `width`."""
        raise NotImplementedError

    def information(self, beta: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def scores(self, beta: np.ndarray) -> np.ndarray:
        """The gradient of one case of each row, rows by coefficients."""
        return (self.X[:, :, None] * self.residuals(beta)[:, None, :]).reshape(len(self.X), -1)

    def dispersion(self, beta: np.ndarray) -> float:
        return 1.0

    def covariance(self, beta: np.ndarray, inverse_information: np.ndarray) -> np.ndarray:
        if self.sampling:
            return self.sampling.variance(self.scores(beta) @ inverse_information)
        return inverse_information

    def score_variance(self, scores: np.ndarray) -> np.ndarray:
        """The variance of the scores' total, from their spread over cases or clusters."""
        return self.sampling.variance(scores) if self.sampling else gram(scores, self.weights)

    def linear(self, beta: np.ndarray) -> np.ndarray:
        return self.X @ beta.reshape(-1, self.width)

    def loglike(self, params: np.ndarray) -> float:
        return self.log_likelihood(params) - RIDGE * params @ params / 2

    def score(self, params: np.ndarray) -> np.ndarray:
        return (
            self.X.T @ (self.weights[:, None] * self.residuals(params))
        ).ravel() - RIDGE * params

    def hessian(self, params: np.ndarray) -> np.ndarray:
        if not np.array_equal(params, self._latest[0]):  # the maximum is asked for twice
            self._latest = params.copy(), -self.information(params) - RIDGE * np.eye(len(params))
        return self._latest[1]

    def padded(self, start: Sequence[float] | np.ndarray) -> np.ndarray:
        """Coefficients of the first columns, with zeros for the rest."""
        return np.pad(np.asarray(start, float), (0, self.X.shape[1] * self.width - len(start)))

    def estimate(self, start: Sequence[float] | np.ndarray = ()) -> Fit:
        search = {"min_method": "trust-exact", "initial_trust_radius": 30, "maxiter": 60}
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # convergence is judged below
            gtol = 1e-4 / len(self.X)  # statsmodels divides the likelihood by the rows
            beta = self.fit(
                self.padded(start), "minimize", disp=False, skip_hessian=True, gtol=gtol, **search
            ).params
        inverse, gradient = np.linalg.inv(-self.hessian(beta)), self.score(beta)
        converged = bool(abs(gradient @ inverse @ gradient) < 1e-2)
        return Fit(beta, self.covariance(beta, inverse), inverse, converged)

    def score_tests(self, null: Fit, sizes: Sequence[int]) -> list[Test]:
        """Test adding each block of columns to those of `null`, which come first in X.

        The statistic is the smaller of the model-based and the robust one. The first fails when
        spread is unequal, and the second in cells without events.
        """
        beta, old = self.padded(null.coefficients), slice(len(null.coefficients))
        information, scores = -self.hessian(beta), self.scores(beta)
        gradient, dispersion = self.score(beta), self.dispersion(beta)
        used = old.stop - RIDGE * np.trace(null.inverse_information)  # aliased columns are free
        df_share = max(1 - used / self.width / self.weights.sum(), 0.0)
        tests, edges = [], old.stop + self.width * np.cumsum([0, *sizes])
        for new in map(slice, edges[:-1], edges[1:]):
            slopes = null.inverse_information @ information[old, new]
            variances, axes = np.linalg.eigh(information[new, new] - information[new, old] @ slopes)
            variances, axes = (
                part[..., variances > LEAST_INFORMATION] for part in (variances, axes)
            )
            if not (len(variances) and null.converged):
                tests.append(Test())
                continue
            total = (gradient[new] - gradient[old] @ slopes) @ axes
            robust = self.score_variance((scores[:, new] - scores[:, old] @ slopes) @ axes)
            wald, df = df_share * total @ np.linalg.pinv(robust) @ total, len(total)
            statistic = min(df_share * (total**2 / variances).sum() / dispersion, wald)
            log_p = chi2.logsf(statistic, df)
            if self.sampling:
                kept, tested = (
                    self.X[:, : old.stop // self.width],
                    self.X[:, new.start // self.width : new.stop // self.width],
                )
                log_p = np.maximum(log_p, self.sampling.log_p(wald, df, kept, tested))
            tests.append(Test() if np.isnan(log_p) else Test(statistic, df, log_p))
        return tests


def gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X'WX. As a product of one matrix with itself, it takes half the time."""
    weighted = X * np.sqrt(weights)[:, None]
    return weighted.T @ weighted


class Linear(Regression):
    """Least squares on the standardised outcome, with HC3 errors."""

    def __init__(
        self, X: np.ndarray, outcome: Numbers, counts: np.ndarray, sampling: Sampling | None = None
    ) -> None:
        super().__init__(X, outcome, counts, sampling)
        y, weights = outcome.values, self.weights
        self.origin = np.average(y, weights=weights)
        self.unit = np.sqrt(np.average((y - self.origin) ** 2, weights=weights)) or 1.0
        self.y, self.cross_products = (y - self.origin) / self.unit, gram(X, weights)

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        return self.y[:, None] - self.linear(beta)

    def log_likelihood(self, beta: np.ndarray) -> float:
        return -self.weights @ self.residuals(beta)[:, 0] ** 2 / 2

    def information(self, beta: np.ndarray) -> np.ndarray:
        return self.cross_products

    def dispersion(self, beta: np.ndarray) -> float:
        """The floor keeps the rounding error of a perfect fit from counting as evidence."""
        return max(-2 * self.log_likelihood(beta) / self.weights.sum(), 1e-8)

    def covariance(self, beta: np.ndarray, inverse_information: np.ndarray) -> np.ndarray:
        if self.sampling:
            return super().covariance(beta, inverse_information)
        influence = self.X @ inverse_information
        leverage = np.einsum("ij,ij->i", influence, self.X).clip(max=0.99)
        return self.score_variance(influence * self.residuals(beta) / (1 - leverage)[:, None])

    def predict_mean(self, beta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return self.origin + self.unit * X @ beta


class Logistic(Regression):
    """The log odds of each class against the first."""

    def __init__(
        self, X: np.ndarray, outcome: Classes, counts: np.ndarray, sampling: Sampling | None = None
    ) -> None:
        super().__init__(X, outcome, counts, sampling)
        self.width = max(len(outcome.labels) - 1, 1)
        self.observed = np.eye(self.width + 1)[outcome.codes]

    def log_shares(self, beta: np.ndarray, X: np.ndarray) -> np.ndarray:
        log_odds = np.vstack([np.zeros(len(X)), (X @ beta.reshape(-1, self.width)).T])
        return log_softmax(log_odds, axis=0).T

    def log_likelihood(self, beta: np.ndarray) -> float:
        return (self.weights @ (self.observed * self.log_shares(beta, self.X))).sum()

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        return (self.observed - np.exp(self.log_shares(beta, self.X)))[:, 1:]

    def information(self, beta: np.ndarray) -> np.ndarray:
        shares, width = np.exp(self.log_shares(beta, self.X))[:, 1:].T, self.width
        information = np.empty((len(beta), len(beta)))
        for k, share in enumerate(shares):
            information[k::width, k::width] = gram(self.X, self.weights * share * (1 - share))
            for m in range(k):
                between = -gram(self.X, self.weights * share * shares[m])
                information[k::width, m::width] = information[m::width, k::width] = between
        return information


class Cox(Regression):
    """Efron's partial likelihood. Rows are in order of time.

    Of d events at one time, the l-th (from 0) has the denominator R - (l/d) D, where R sums the
    risks of those at risk and D the risks of the d. Each of them has the d's mean weight.
    """

    def __init__(
        self, X: np.ndarray, outcome: Survival, counts: np.ndarray, sampling: Sampling | None = None
    ) -> None:
        super().__init__(X, outcome, counts, sampling)
        self.times = np.unique(outcome.time[outcome.event])
        # Slot 0 is before the first event. A row is at risk up to and including its slot.
        self.slot = np.searchsorted(self.times, outcome.time, side="right")
        self.event, n_slots = outcome.event.astype(float), len(self.times) + 1
        self.tied = np.bincount(self.slot, counts * self.event, n_slots).astype(np.intp)
        self.slot_of_event = np.repeat(np.arange(n_slots), self.tied)
        rank = np.arange(self.tied.sum()) - (self.tied.cumsum() - self.tied)[self.slot_of_event]
        self.fraction = rank / self.tied[self.slot_of_event]
        self.tied_weight = np.bincount(self.slot, self.weights * self.event, n_slots)
        self.event_weight = (self.tied_weight / self.tied.clip(min=1))[self.slot_of_event]

    def _log_risk(self, beta: np.ndarray) -> np.ndarray:
        log_risk = self.X @ beta
        return (log_risk - log_risk.max()).clip(min=-300)

    def _sums(self, values: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per slot, the risk-weighted sums over those at risk and over those with the event."""
        where, shape = (self.slot, np.arange(len(risk))), (len(self.tied), len(risk))
        by_slot = csr_array((self.weights * risk, where), shape)
        with_event = csr_array((self.weights * risk * self.event, where), shape)
        return (by_slot @ values)[::-1].cumsum(axis=0)[::-1], with_event @ values

    def _denominators(self, risk: np.ndarray) -> np.ndarray:
        weights, slots = self.weights * risk, self.slot_of_event
        at_risk = np.bincount(self.slot, weights)[::-1].cumsum()[::-1]
        return at_risk[slots] - self.fraction * np.bincount(self.slot, weights * self.event)[slots]

    def _moments(self, risk: np.ndarray, power: int) -> list[np.ndarray]:
        """Per slot, the sums of (l/d)^k / denominator^power, for k from 0 to `power`."""
        terms = self.event_weight * self._denominators(risk) ** -power
        return [
            np.bincount(self.slot_of_event, terms * self.fraction**k, len(self.tied))[:, None]
            for k in range(power + 1)
        ]

    def _exposure(self, steps: np.ndarray, rebates: np.ndarray) -> np.ndarray:
        return steps.cumsum(axis=0)[self.slot] - self.event[:, None] * rebates[self.slot]

    def _expected(self, risk: np.ndarray) -> np.ndarray:
        return risk[:, None] * self._exposure(*self._moments(risk, 1))

    def log_likelihood(self, beta: np.ndarray) -> float:
        log_risk = self._log_risk(beta)
        denominators = self._denominators(np.exp(log_risk))
        return (self.weights * self.event) @ log_risk - self.event_weight @ np.log(denominators)

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        return self.event[:, None] - self._expected(np.exp(self._log_risk(beta)))

    def information(self, beta: np.ndarray) -> np.ndarray:
        risk = np.exp(self._log_risk(beta))
        (R, D), (c0, c1, c2) = self._sums(self.X, risk), self._moments(risk, 2)
        means, tied = gram(R, c0[:, 0]), self.tied > 1
        R, D, c1, c2 = R[tied], D[tied], c1[tied], c2[tied]
        means += D.T @ (c2 * D - c1 * R) - R.T @ (c1 * D)
        return gram(self.X, self.weights * self._expected(risk)[:, 0]) - means

    def scores(self, beta: np.ndarray) -> np.ndarray:
        risk = np.exp(self._log_risk(beta))
        (R, D), (c0, c1, c2) = self._sums(self.X, risk), self._moments(risk, 2)
        a0, a1 = self._moments(risk, 1)
        mean = (a0 * R - a1 * D) / np.where(self.tied, self.tied_weight, 1)[:, None]
        exposure = risk[:, None] * self._exposure(c0 * R - c1 * D, c1 * R - c2 * D)
        return self.X * self.residuals(beta) - self.event[:, None] * mean[self.slot] + exposure

    def predict_survival(self, beta: np.ndarray, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        baseline = self._moments(np.exp(self._log_risk(beta)), 1)[0].cumsum()
        risk = np.exp((X @ beta - (self.X @ beta).max()).clip(max=300))
        return np.exp(-np.outer(risk, baseline[np.searchsorted(self.times, times, side="right")]))


def regression(
    columns: Sequence[np.ndarray],
    outcome: Outcome,
    counts: np.ndarray,
    sampling: Sampling | None = None,
) -> Any:
    """The model that suits the outcome, with the given blocks of columns side by side."""
    model = {Numbers: Linear, Classes: Logistic, Survival: Cox}[type(outcome)]
    return model(np.column_stack(columns).astype(float, copy=False), outcome, counts, sampling)
