"""What validation measures in one set of cases, for each kind of outcome.

A calibration slope is left as its `products` and `squares`, so that folds can be pooled.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stattrees.analysis.folds import Cases
from stattrees.analysis.placing import end_nodes, estimated_in_groups
from stattrees.analysis.predicting import as_columns
from stattrees.analysis.scoring import Scorer
from stattrees.inputs.targets import Classes, Numbers, Survival
from stattrees.stats.brier import censoring_weights, observed_and_weights
from stattrees.stats.calibration import calibration, similar_groups
from stattrees.stats.concordance import concordance
from stattrees.tree.estimates import LEVEL, wilson_interval


@dataclass(frozen=True, eq=False)
class PredictionJudge:
    """For models that predict the outcome. `whole` gives the baseline, and the censoring curve."""

    whole: Cases
    scorer: Scorer

    @classmethod
    def of(cls, whole: Cases, times: np.ndarray) -> "PredictionJudge":
        return cls(whole, Scorer.of(whole.outcome, whole.row_weights, times))

    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        return self.scorer.predict(model, cases.X, cases.outcome)

    def measure(self, predictions: np.ndarray, cases: Cases) -> dict[str, float]:
        outcome, weights = cases.outcome, cases.row_weights
        scores = self.scorer.score(predictions, outcome, weights)
        observed, seen = self._observed(cases)
        predicted = predictions[:, -observed.shape[1] :]
        cells = seen * (weights / weights.sum())[:, np.newaxis]
        error = float((cells * (observed - predicted) ** 2).sum())
        if isinstance(outcome, Classes):
            shares = np.bincount(self.whole.outcome.codes, self.whole.row_weights)  # type: ignore[union-attr]
            shares = np.pad(shares, (0, len(outcome.labels) - len(shares))) / shares.sum()
            baseline = (cells * (observed - shares[-observed.shape[1] :]) ** 2).sum()
            scores = {"auc": _auc(observed, predicted, weights)} | scores
            scores["brier_skill"] = 1 - error / baseline if baseline else np.nan
        elif isinstance(outcome, Numbers):
            ranking = concordance(outcome.values, np.ones(len(weights)), -predicted[:, 0], weights)
            scores = {"concordance": ranking, "squared_error": error} | scores
        else:
            scores = {"concordance": np.nan, "brier": error / observed.shape[1]} | scores
        return scores | _slope_terms(predicted, observed, cells)

    def _observed(self, cases: Cases) -> tuple[np.ndarray, Any]:
        """Rows by classes (of two, the second), times or one number; and the censoring weights."""
        outcome, times, table = cases.outcome, self.scorer.times, self.scorer.table
        if isinstance(outcome, Survival):
            assert table is not None
            weights = censoring_weights(outcome.time, outcome.status > 0, times, table)
            return observed_and_weights(outcome.time, outcome.event, times, *weights, outcome.entry)
        observed = as_columns(outcome)
        observed = observed[:, 1:] if observed.shape[1] == 2 else observed
        return observed, np.ones(observed.shape)

    def calibration(self, cases: Cases, predicted: np.ndarray, n_groups: int) -> pd.DataFrame:
        if isinstance(cases.outcome, Survival):
            table = self._curves_table(cases, cases.outcome, predicted[:, 1:], n_groups)
        else:
            observed, _ = self._observed(cases)
            tables = [
                _means_table(cases, *columns, n_groups)
                for columns in zip(predicted.T[-observed.shape[1] :], observed.T, strict=True)
            ]
            if isinstance(cases.outcome, Classes):
                for own, label in zip(tables, cases.outcome.labels[-len(tables) :], strict=True):
                    own.insert(0, "class", label)
            table = pd.concat(tables, ignore_index=True)
        if cases.design is not None:  # these limits assume independent cases
            return table.drop(columns=["observed_low", "observed_high", "events"], errors="ignore")
        return table

    def _curves_table(
        self, cases: Cases, outcome: Survival, predicted: np.ndarray, n_groups: int
    ) -> pd.DataFrame:
        """Survival, or under competing risks incidence, at the middle one of the times."""
        middle, has_causes = len(self.scorer.times) // 2, outcome.competing is not None
        horizon, own = float(self.scorer.times[middle]), predicted[:, middle]
        own = 1 - own if has_causes else own
        parts = outcome.time, outcome.event, cases.row_weights, own, horizon, n_groups
        table = calibration(*parts, outcome.competing, outcome.entry, has_causes)
        table["n"] = np.bincount(_groups(own, cases, n_groups), cases.counts).astype(np.int64)
        table["events"] = table["events"].round().astype(np.int64)
        table.insert(0, "incidence_at" if has_causes else "survival_at", horizon)
        return table


def _groups(predicted: np.ndarray, cases: Cases, n_groups: int) -> np.ndarray:
    return np.unique(similar_groups(predicted, cases.row_weights, n_groups), return_inverse=True)[1]


def _means_table(
    cases: Cases, predicted: np.ndarray, observed: np.ndarray, n_groups: int
) -> pd.DataFrame:
    group, weights = _groups(predicted, cases, n_groups), cases.row_weights

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(group, weights * values) / np.bincount(group, weights)

    n, mean = np.bincount(group, cases.counts), means(observed)
    if isinstance(cases.outcome, Classes):
        low, high = wilson_interval(mean, n)
    else:
        df = np.where(n > 1, n - 1, np.nan)
        margin = stdtrit(df, 0.5 + LEVEL / 2) * np.sqrt(means((observed - mean[group]) ** 2) / df)
        low, high = mean - margin, mean + margin
    return pd.DataFrame(
        {"group": 1 + np.arange(len(n)), "n": n.astype(np.int64), "predicted": means(predicted)}
        | {"observed": mean, "observed_low": low, "observed_high": high}
    )


def _auc(observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Each class against the rest, averaged over the classes that can be compared."""
    pairs = zip(observed.T, predicted.T, strict=True)
    return pd.Series([concordance(1 - hit, hit, own, weights) for hit, own in pairs]).mean()


def _slope_terms(
    predicted: np.ndarray, observed: np.ndarray, cells: np.ndarray
) -> dict[str, float]:
    """Of the least-squares line of observed on predicted, with an intercept for each column."""
    total = cells.sum(axis=0).clip(min=1e-300)
    x = predicted - predicted[0]  # exactly zero if all predictions are the same
    x -= np.einsum("ij,ij->j", cells, x) / total
    weighted, y = cells * x, observed - 1.0 * observed[0]  # with x centred, any origin serves y
    return {"products": float(np.vdot(weighted, y)), "squares": float(np.vdot(weighted, x))}


@dataclass(frozen=True, eq=False)
class EffectJudge:
    """For treatment trees: is the effect larger where it is predicted to be above average?"""

    model: Any
    GROUPS = ("lower", "no subgroups", "higher")

    @property
    def is_ratio(self) -> bool:
        return self.model.effect_.endswith("ratio")

    def _scaled(self, effects: np.ndarray) -> np.ndarray:
        return np.log(effects) if self.is_ratio else effects

    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        """Each row's effect, and its side of the mean: -1 or 1, or 0 if all effects are equal."""
        effects = self._scaled(model.estimates_.effects[:, 0])
        effect = np.where(np.isnan(effects), effects[0], effects)[end_nodes(model, cases.X)]
        return np.column_stack([effect, _sides(effect, cases.counts)])

    def measure(self, predictions: np.ndarray, cases: Cases) -> dict[str, float]:
        sample, expected, observed = cases.sample(), 0.0, 0.0
        effect = predictions[sample.source_rows, 0]
        if (higher := _sides(effect, sample.counts) > 0).any():
            means = np.bincount(higher, sample.counts * effect) / np.bincount(higher, sample.counts)
            found = self._scaled(estimated_in_groups(self.model, sample, higher)[1].effects[1:, 0])
            expected, observed = means[1] - means[0], found[1] - found[0]
        terms = {"products": expected * observed, "squares": expected**2 + 0 * observed}
        return {"effect_contrast": observed} | terms

    def calibration(self, cases: Cases, predicted: np.ndarray, n_groups: int) -> pd.DataFrame:
        sample = cases.sample()
        effect, side = predicted[sample.source_rows].T
        sides, group = np.unique(side.astype(np.intp), return_inverse=True)
        tree, estimates = estimated_in_groups(self.model, sample, group)
        n = tree.nodes["n"][1:]
        mean = np.bincount(group, sample.counts * effect) / n
        observed, low, high = estimates.effects[1:].T
        return pd.DataFrame(
            {"group": np.take(self.GROUPS, 1 + sides), "n": n.astype(np.int64)}
            | {"scale": self.model.effect_, "predicted": np.exp(mean) if self.is_ratio else mean}
            | {"observed": observed, "observed_low": low, "observed_high": high}
        )


def _sides(effect: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.where(effect > np.average(effect, weights=counts), 1, -1) * (np.ptp(effect) > 0)
