"""Partial dependence and Friedman's H, from a model's predictions alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from stattrees.analysis.predicting import expected
from stattrees.analysis.roles import as_names
from stattrees.estimators.out_of_bag import prediction_headings, times_or_quantiles
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import whole_number

_BATCH_CELLS, _BATCH_ROWS = 2**24, 2**17
MAX_GRID = 100_000


def _evenly_spread(order: np.ndarray, counts: np.ndarray, n_points: int) -> np.ndarray:
    """The rows at the middles of `n_points` equal shares of the cases, taken in `order`."""
    below = counts[order].cumsum()
    return order[np.searchsorted(below, (np.arange(n_points) + 0.5) * below[-1] / n_points)]


@dataclass(frozen=True)
class Dependence:
    """A model's mean prediction over its cases, with some predictors held at given values."""

    model: Any
    X: pd.DataFrame  # the rows of the sample, in its order
    sample: Sample
    times: Any
    max_cases: int | None

    @cached_property
    def _times(self) -> np.ndarray:
        return times_or_quantiles(self.times, self.sample, [0.25, 0.5, 0.75])

    @cached_property
    def _background(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows to average over and their shares. Hashes pick them whatever their order."""
        most = np.inf if self.max_cases is None else whole_number("max_cases", self.max_cases, 2)
        keys = pd.util.hash_pandas_object(self.X, index=False).to_numpy()
        _, rows, of_row = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(of_row, self.sample.row_weights)
        if len(rows) > most:
            picked = _evenly_spread(np.arange(len(rows)), counts, int(most))
            picked, counts = np.unique(picked, return_counts=True)
            rows = rows[picked]
        return self.X.iloc[rows], counts / counts.sum()

    def at(self, points: pd.DataFrame) -> np.ndarray:
        """The mean prediction at each point, points by outputs."""
        X, shares = self._background
        step, means = max(min(_BATCH_CELLS // X.size, _BATCH_ROWS // len(X)), 1), []
        for start in range(0, len(points), step):
            batch = points.iloc[start : start + step]
            changed = X.iloc[np.tile(np.arange(len(X)), len(batch))].reset_index(drop=True)
            for name in batch.columns:
                changed[name] = batch[name].repeat(len(X)).reset_index(drop=True)
            predicted = expected(self.model, changed, self.sample.outcome, self._times)
            means.append(shares @ predicted.reshape(len(batch), len(X), -1))
        return np.vstack(means)

    def _positions(self, predictors: Any) -> list[int]:
        positions = [self.sample.schema.position(name, "predictors") for name in predictors]
        if not positions or len(set(positions)) < len(positions):
            raise InputError(f"predictors is {predictors!r}. Name one or more, each of them once.")
        return positions

    def _grid(self, j: int, given: Any, n_points: int) -> pd.DataFrame:
        """Every level, or values spread evenly over the cases, and missing if it occurs."""
        predictor, values = self.sample.schema.predictors[j], self.sample.values(j)
        if given is not None:
            if not (given := as_names(given)):
                raise InputError(f"values has none for {predictor.name!r}. Give at least one.")
            for value in given:
                predictor.value_of(value)
            return pd.DataFrame({self.X.columns[j]: given})
        distinct, rows = np.unique(values, return_index=True)
        missing = rows[np.isnan(distinct)]
        if predictor.scale == "continuous" and len(rows) - len(missing) > n_points:
            rising = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
            rows = _evenly_spread(rising, self.sample.row_weights, n_points)
            rows = np.append(rows[np.unique(values[rows], return_index=True)[1]], missing)
        return self.X.iloc[rows, [j]]

    def table(self, predictors: Any, values: Any, n_points: int) -> pd.DataFrame:
        positions = self._positions(as_names(predictors))
        names, n_points = self.X.columns[positions], whole_number("n_points", n_points, 2)
        if values is not None and not isinstance(values, Mapping):
            values = {names[0]: values} if len(names) == 1 else {None: values}
        if set(values := values or {}) - set(names):
            raise InputError("values must map the predictors named to lists: {'age': [40, 60]}.")
        grids = [self._grid(j, values.get(self.X.columns[j]), n_points) for j in positions]
        if np.prod([float(len(grid)) for grid in grids]) > MAX_GRID:
            raise InputError(
                f"These predictors have more than {MAX_GRID:,} combinations of values. Name "
                "fewer, or lower n_points."
            )
        rows = np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)
        columns = [g.iloc[own].reset_index(drop=True) for g, own in zip(grids, rows, strict=True)]
        points = pd.concat(columns, axis=1)
        means = pd.DataFrame(self.at(points), columns=prediction_headings(self.sample, self._times))
        return pd.concat([points, means], axis=1)

    def _centred(self, positions: list[int]) -> np.ndarray:
        """Partial dependence at the cases' own values, less its mean."""
        X, shares = self._background
        points = X.iloc[:, positions]
        keys = pd.util.hash_pandas_object(points, index=False).to_numpy()
        _, distinct, of_row = np.unique(keys, return_index=True, return_inverse=True)
        means = self.at(points.iloc[distinct])
        means = (means - means[0])[of_row]  # exactly zero if nothing depends on the predictors
        return means - shares @ means

    def interactions(self, predictors: list[Any]) -> pd.DataFrame:
        """Friedman and Popescu's (2008) H for each pair, and the root of its numerator."""
        positions, shares = self._positions(predictors) if predictors else [], self._background[1]
        alone, pairs = {j: self._centred([j]) for j in positions}, []
        for j, k in combinations(positions, 2):
            joint = self._centred([j, k])
            excess = (shares @ (joint - alone[j] - alone[k]) ** 2).mean()
            total = (shares @ joint**2).mean()
            h_squared = excess / total if total > 0 else 0.0
            pairs.append((*self.X.columns[[j, k]], np.sqrt(excess), h_squared))
        table = pd.DataFrame(pairs, columns=["first", "second", "strength", "h_squared"])
        return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
