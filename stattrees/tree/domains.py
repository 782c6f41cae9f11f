"""Design-based estimates: each node is a domain of the whole survey. Only aggregates are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from stattrees.inputs.design import Design
from stattrees.inputs.targets import Classes, Numbers, Survival
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier
from stattrees.stats.survey_curves import curve_variances
from stattrees.stats.units import Units
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.domain_totals import Totals
from stattrees.tree.estimates import LEVEL, ClassEstimates, MeanEstimates, Reached, wilson_interval
from stattrees.tree.tree import Tree

# A node's base is small if it falls short of either.
MIN_EFFECTIVE_N, MIN_DF = 30, 8


def _t(df: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """NaN, and so no interval, without degrees of freedom."""
    return stdtrit(np.where(df > 0, df, np.nan), 0.5 + level / 2)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True, eq=False)
class Domains:
    """What each node's estimates rest on."""

    n_strata: int
    n_clusters: int  # 0 without clusters
    n: np.ndarray  # respondents
    population: np.ndarray
    df: np.ndarray
    kish_n: np.ndarray

    @classmethod
    def of(cls, totals: Totals) -> "Domains":
        tree, reached = totals.tree, totals.reached
        kish_n, population = reached.effective_n(tree), reached.total(tree, reached.row_weights)
        assert kish_n is not None
        sizes = len(totals.design.n_in_stratum), totals.n_clusters
        return cls(*sizes, tree.nodes["n"].copy(), population, totals.degrees_of_freedom(), kish_n)

    def __getitem__(self, nodes: np.ndarray) -> "Domains":
        per_node = self.n, self.population, self.df, self.kish_n
        return Domains(self.n_strata, self.n_clusters, *(values[nodes] for values in per_node))

    def columns(self, design_effect: np.ndarray) -> dict[str, Any]:
        """A design effect below 1 earns no credit, and Kish's stands in for an unknown one."""
        effective_n = np.where(
            (design_effect > 0) & (self.df > 0), self.n / np.fmax(design_effect, 1), self.kish_n
        )
        return {
            "population": self.population,
            "effective_n": effective_n,
            "design_df": self.df.round().astype(np.int64),
            "small_base": (effective_n < MIN_EFFECTIVE_N - 1e-9) | (self.df < MIN_DF),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class DomainShares(ClassEstimates):
    domains: Domains
    variance: np.ndarray  # nodes by classes

    @classmethod
    def under(
        cls, design: Design, plain: ClassEstimates, tree: Tree, reached: Reached, outcome: Classes
    ) -> "DomainShares":
        totals, codes, shares = (
            Totals(tree, reached, design),
            outcome.codes[reached.rows],
            plain.shares,
        )
        variance = np.empty_like(shares)
        for k, own in enumerate(shares.T):
            is_complement = k == 1 and shares.shape[1] == 2
            variance[:, k] = variance[:, 0] if is_complement else totals.variance(codes == k, own)
        variance[(shares == 0) | (shares == 1)] = 0.0
        return cls(**vars(plain), domains=Domains.of(totals), variance=variance)

    @property
    def column_labels(self) -> list[str]:
        texts = self.names
        clash = any(text + end in texts for text in texts for end in ("_se", "_deff"))
        return [f"[{text}]" for text in texts] if clash else super().column_labels

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        domains, shares, error = (
            self.domains[nodes],
            self.shares[nodes],
            self.variance[nodes] ** 0.5,
        )
        t, spread = _t(domains.df)[:, np.newaxis], shares * (1 - shares)
        effect = _ratio(error**2 * (domains.n[:, np.newaxis] - 1), spread)
        margin = t * _ratio(error, spread)
        logit_limits = expit(logit(shares) - margin), expit(logit(shares) + margin)
        # A share of 0 or 1 has no variance to go by.
        n = domains.kish_n[:, np.newaxis] * (ndtri(0.5 + LEVEL / 2) / t) ** 2
        limits = np.where(effect > 1e-12, logit_limits, wilson_interval(shares, n))
        low, high = np.where(np.isnan(t), np.nan, limits)
        columns = domains.columns(np.fmax.reduce(effect, axis=1)) | super().columns(nodes)
        for k, label in enumerate(self.column_labels):
            parts = {"low": low, "high": high, "se": error, "deff": effect}
            columns |= {f"share_{label}_{end}": values[:, k] for end, values in parts.items()}
        return columns


@dataclass(frozen=True, eq=False, kw_only=True)
class DomainMeans(MeanEstimates):
    domains: Domains
    variance: np.ndarray

    @classmethod
    def under(
        cls, design: Design, plain: MeanEstimates, tree: Tree, reached: Reached, outcome: Numbers
    ) -> "DomainMeans":
        totals = Totals(tree, reached, design)
        variance = totals.variance(outcome.values[reached.rows], plain.mean) * (plain.squares > 0)
        return cls(**vars(plain), domains=Domains.of(totals), variance=variance)

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        domains, mean, error = self.domains[nodes], self.mean[nodes], self.variance[nodes] ** 0.5
        spread = _ratio(self.squares[nodes] / self.weight[nodes] * domains.n, domains.n - 1)
        effect, margin = _ratio(error**2 * domains.n, spread), _t(domains.df) * error
        return domains.columns(effect) | {
            "mean": mean,
            "mean_low": mean - margin,
            "mean_high": mean + margin,
            "mean_se": error,
            "mean_deff": effect,
            "sd": np.sqrt(spread),
        }


class DomainCurve(KaplanMeier):
    """A weighted curve with design-based errors. Its `table` counts respondents."""

    def __init__(
        self, weighted: EventTable, respondents: EventTable, variances: np.ndarray, df: np.ndarray
    ) -> None:
        super().__init__(weighted)
        self.weighted, self.table, self._df = weighted, respondents, df
        self._variances = np.vstack([np.zeros(3), variances])

    def error_at(self, times: Any) -> np.ndarray:
        return self._read(self._survival * self._log_error(), times)

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        mean, _ = super().restricted_mean(horizon)
        last = np.searchsorted(self._start[1:], horizon, side="right")
        area_since = (horizon - self._start[last]) * self._survival[last]
        variance = self._variances[last] @ [area_since**2, 2 * area_since, 1]
        return mean, float(np.sqrt(max(variance, 0.0)))

    def simple_variance(self, horizon: float) -> float:
        """The restricted mean's, had the respondents been a simple random sample."""
        n, weight = self.table.at_risk[0], self.weighted.at_risk[0]
        return super().restricted_mean(horizon)[1] ** 2 * weight / max(n - 1, 1)

    def _log_error(self) -> np.ndarray:
        return np.sqrt(np.maximum(self._variances[:, 0], 0.0))

    def _limits(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        factor = np.exp(_t(self._df, level) * self._log_error())
        survival = np.where(self._survival > 0, self._survival, np.nan)
        return survival / factor, np.minimum(survival * factor, 1.0)


def _variances_of_curves(
    tree: Tree, reached: Reached, design: Design, outcome: Survival
) -> list[np.ndarray]:
    n, units = len(design.unit), Units.of(design, 0)
    counts, weights = np.ones(n), np.zeros(n)
    counts[reached.rows], weights[reached.rows] = reached.counts, reached.row_weights
    data = counts, weights / weights.max(), np.array(outcome.time), np.array(outcome.event)
    work = np.empty((len(units.member) + 1, 3)), np.empty((n, 2)), np.empty((n, 3))
    rows_of = {leaf: reached.rows[part] for leaf, part in reached.leaves()}
    variances = []
    for node in range(len(tree) - 1, -1, -1):
        if children := [rows_of.pop(child) for child in tree.children(node)]:
            rows_of[node] = np.sort(np.concatenate(children))  # the sample is in order of time
        variances.append(work[2][: curve_variances(units, rows_of[node], *data, *work)].copy())
    return variances[::-1]


@dataclass(frozen=True, eq=False, kw_only=True)
class DomainSurvival(SurvivalEstimates):
    """Its own `tables` are weighted."""

    respondents: SurvivalEstimates
    domains: Domains
    variances: list[np.ndarray]  # per node: see `curve_variances`

    @classmethod
    def under(
        cls,
        design: Design,
        plain: SurvivalEstimates,
        tree: Tree,
        reached: Reached,
        outcome: Survival,
    ) -> "DomainSurvival":
        return cls(
            **vars(plain),
            respondents=SurvivalEstimates.of(tree, reached._replace(weights=None), outcome),
            domains=Domains.of(Totals(tree, reached, design)),
            variances=_variances_of_curves(tree, reached, design, outcome),
        )

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "DomainSurvival":
        return DomainSurvival(
            **vars(super().cut_back(tree, kept)),
            respondents=self.respondents.cut_back(tree, kept),
            domains=self.domains[kept],
            variances=[self.variances[node] for node in kept],
        )

    def curve(self, node: int) -> DomainCurve:
        tables = self.table(node), self.respondents.table(node)
        return DomainCurve(*tables, self.variances[node], self.domains.df[node])

    def columns(
        self, nodes: np.ndarray, times: Sequence[float] = (), horizon: float | None = None
    ) -> dict[str, Any]:
        columns, domains = super().columns(nodes, times, horizon), self.domains[nodes]
        end = float(columns["horizon"][0])
        mean, error, simple, *errors = np.transpose(
            [
                (*curve.restricted_mean(end), curve.simple_variance(end), *curve.error_at(times))
                for curve in map(self.curve, nodes)
            ]
        )
        for time, own in zip(times, errors, strict=True):
            columns[f"survival_{np.format_float_positional(time, trim='-')}_se"] = own
        effect, margin = _ratio(error**2, simple), _t(domains.df) * error
        columns["restricted_mean_low"] = np.maximum(mean - margin, 0.0)
        columns["restricted_mean_high"] = np.minimum(mean + margin, end)
        columns |= {"restricted_mean_se": error, "restricted_mean_deff": effect}
        return domains.columns(effect) | columns


def design_based(design: Design, plain: Any, tree: Tree, reached: Reached, outcome: Any) -> Any:
    """A tree's weighted estimates, with the design's standard errors and intervals."""
    if isinstance(plain, ClassEstimates):
        return DomainShares.under(design, plain, tree, reached, outcome)
    if isinstance(plain, MeanEstimates):
        return DomainMeans.under(design, plain, tree, reached, outcome)
    return DomainSurvival.under(design, plain, tree, reached, outcome)
