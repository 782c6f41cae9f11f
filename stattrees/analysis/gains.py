"""Gains, risk and the classification table, on a study's own cases or on others."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.analysis.external import other_table
from stattrees.estimators.forests import RandomForest
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import DataWarning, InputError, listed
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import cost_matrix, one_of, whole_number
from stattrees.stats.sandwich import mean_and_error

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


@dataclass(frozen=True, eq=False)
class Assessment:
    """A model's predictions beside the outcomes. Arrays follow the rows of the sample."""

    model: Any
    X: pd.DataFrame
    sample: Sample
    out_of_bag: np.ndarray | None  # a forest's predictions for its own cases

    @classmethod
    def of(cls, study: "Analysis", data: Any) -> "Assessment":
        model, roles, out_of_bag = study.model, study.roles, None
        if roles.treatment is not None:
            raise InputError(
                "A treatment tree predicts effects, not outcomes, so it has no gains, risk or "
                "classification table. See leaves()."
            )
        if model._outcome == "survival":
            raise InputError(
                "Gains, risk and the classification table need a class or numeric target. For "
                "a survival outcome, see leaves() and stattrees.metrics."
            )
        if data is not None:
            study = replace(study, data=other_table(study, data))
            y = roles.outcome(study.data, model._outcome == "classes")
            sample = model._sample(study._X, y, **roles.weights(study.data), missing="branch")
            if n_out := len(study.data) - len(sample.source_rows):
                _warn(f"Left out {n_out:,} of the rows of data, which have no outcome or weight.")
            return cls(model, study._X.iloc[sample.source_rows], sample, None)
        sample = study._sample
        if isinstance(model, RandomForest):
            # A forest all but memorises its own cases.
            bag = model._out_of_bag(sample)
            predictions = bag.predictions()
            if n_never := bag.n_never(predictions):
                _warn(f"Left out {n_never:,} of the rows, which were never out of bag.")
            out_of_bag = predictions[bag.rows.of_row]
        return cls(model, study._X.iloc[sample.source_rows], sample, out_of_bag)

    @property
    def _has_classes(self) -> bool:
        return self.model._outcome == "classes"

    @cached_property
    def _is_predicted(self) -> np.ndarray:
        if self.out_of_bag is None:
            return np.ones(len(self.X), bool)
        return ~np.isnan(self.out_of_bag[:, 0])

    @property
    def _counts(self) -> np.ndarray:
        return self.sample.counts * self._is_predicted

    @property
    def _weights(self) -> np.ndarray:
        return self.sample.row_weights * self._is_predicted

    @cached_property
    def _classes(self) -> tuple[list[Any], np.ndarray]:
        """The model's classes and then any new ones, and each row's position among them."""
        known, own = self.model.classes_.tolist(), self.sample.classes.labels.tolist()
        new = [label for label in own if label not in known]
        if len(new) == len(own):
            raise InputError(
                f"{self.sample.outcome.name!r} holds {listed(own)} in data, but the model's "
                f"classes are {listed(known)}. Code it as in the training data."
            )
        labels = known + new
        return labels, np.array([labels.index(label) for label in own])[self.sample.classes.codes]

    def _expected(self) -> np.ndarray:
        """Class probabilities or the mean, rows by columns."""
        if self.out_of_bag is not None:
            return np.nan_to_num(self.out_of_bag)
        if self._has_classes:
            return self.model.predict_proba(self.X)
        return self.model.predict(self.X)[:, np.newaxis]

    def _predicted_class(self) -> np.ndarray:
        if self.out_of_bag is not None:
            return self._expected().argmax(axis=1)
        return pd.Index(self.model.classes_).get_indexer(self.model.predict(self.X))

    def _losses(self) -> np.ndarray:
        if not self._has_classes:
            return (self.sample.numbers.values - self._expected()[:, 0]) ** 2
        labels, observed = self._classes
        costs = 1 - np.eye(len(labels))
        given = cost_matrix(getattr(self.model, "costs", None), self.model.classes_)
        if given is not None:
            costs[: len(given), : len(given)] = given
        return costs[observed, self._predicted_class()]

    def risk(self) -> pd.Series:
        sample, losses, n = self.sample, self._losses(), self._counts.sum()
        if sample.design:
            weights = self._weights / sample.counts
            risk, error = mean_and_error(losses, sample.counts, weights, sample.design)
        else:
            risk = self._counts @ losses / n
            error = np.sqrt(self._counts @ (losses - risk) ** 2) / n
        return pd.Series({"risk": risk, "standard_error": error, "n": n})

    def classification_table(self) -> pd.DataFrame:
        if not self._has_classes:
            raise InputError("A numeric target has no classification table. Use risk() or gains().")
        labels, observed = self._classes
        cells = np.zeros((len(labels), len(labels)))
        np.add.at(cells, (observed, self._predicted_class()), self._weights)
        n = np.bincount(observed, self._counts, len(labels)).astype(np.int64)
        table = pd.DataFrame({"observed": labels, "n": n})
        shown = cells if self.sample.design else cells.astype(np.int64)
        headings = [f"predicted_{plain(label)}" for label in self.model.classes_]
        table = table.join(pd.DataFrame(shown[:, : len(headings)], columns=headings))
        return table.assign(share_correct=_ratio(cells.diagonal(), cells.sum(axis=1)))

    def _column_of(self, cls: Any) -> int:
        """Which column of `_expected` is asked for. A class may be given as it is printed."""
        if not self._has_classes:
            if cls is not None:
                raise InputError(f"The target is numeric, so it has no class {cls!r}. Name none.")
            return 0
        labels = self.model.classes_.tolist()
        if cls is None and len(labels) == 2:
            return 1
        for candidates in (labels, [str(plain(label)) for label in labels]):
            if cls in candidates:
                return candidates.index(cls)
        problem = "Gains are for one class" if cls is None else f"There is no class {cls!r}"
        raise InputError(f"{problem}. Name one of {listed(labels)}.")

    def gains(self, cls: Any, by: str, step: int) -> pd.DataFrame:
        column = self._column_of(cls)
        y = self._classes[1] == column if self._has_classes else self.sample.numbers.values
        per_row = self._counts, self._weights, self._weights * y
        if one_of("by", by, ("leaf", "percentile")) == "leaf":
            table, sums = self._by_leaf(column, per_row)
        else:
            table, sums = self._by_percentile(column, per_row, whole_number("step", step, 1, 100))
        n, weight, hits = sums
        is_whole = by == "leaf"
        table["n"] = n.astype(np.int64) if is_whole else n
        if self.sample.design:
            table["population"] = weight
        if self._has_classes:
            table["hits"] = hits.astype(np.int64) if is_whole and not self.sample.design else hits
        parts = {"": (weight, hits), "cumulative_": (weight.cumsum(), hits.cumsum())}
        for prefix, (size, total) in parts.items():
            table[f"{prefix}share"] = size / weight.sum()
            table[prefix + ("response" if self._has_classes else "mean")] = _ratio(total, size)
            if y.min() >= 0:  # a share of a total means nothing if its parts can cancel
                table[f"{prefix}gain"] = gain = _ratio(total, hits.sum())
                table[f"{prefix}index"] = 100 * _ratio(gain, size / weight.sum())
        return table

    def _by_leaf(self, column: int, per_row: tuple) -> tuple[pd.DataFrame, np.ndarray]:
        """Leaves in their training order, with any node where an unseen level stopped a row."""
        model = self.model
        if not isinstance(model, SingleTree):
            raise InputError(
                f"A {type(model).__name__} has no one set of leaves. Use by='percentile'."
            )
        ends, estimates = model.apply(self.X), model.estimates_
        expected = estimates.shares[:, column] if self._has_classes else estimates.mean
        nodes = np.union1d(model.tree_.leaves, ends)
        nodes = nodes[np.argsort(-expected[nodes], kind="stable")]
        sums = np.array([np.bincount(ends, values, len(expected))[nodes] for values in per_row])
        return model.nodes().loc[nodes, ["node", "rule"]].reset_index(drop=True), sums

    def _by_percentile(
        self, column: int, per_row: tuple, step: int
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Cases with the same prediction are shared between the bands that they straddle."""
        rank = np.unique(-self._expected()[:, column], return_inverse=True)[1]
        running = np.array([np.append(0, np.bincount(rank, values).cumsum()) for values in per_row])
        percentiles = np.append(np.arange(0, 100, step), 100)
        bounds = percentiles / 100 * running[1, -1]
        sums = np.diff([np.interp(bounds, running[1], own) for own in running])
        return pd.DataFrame({"percentile": percentiles[1:]}), sums


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)
