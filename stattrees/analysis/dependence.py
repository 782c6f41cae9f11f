"""Partial dependence and Friedman's H."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from stattrees.analysis.forest_dependence import forest_means
from stattrees.analysis.predicting import copies, expected, needed_columns
from stattrees.estimators.forests import RandomForest
from stattrees.estimators.out_of_bag import (
    expected_reading,
    prediction_headings,
    times_or_quantiles,
)
from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.schema import Schema
from stattrees.inputs.settings import whole_number

MAX_GRID = 100_000


def _evenly_spread(order: np.ndarray, counts: np.ndarray, n_points: int) -> np.ndarray:
    """The rows at the middles of `n_points` equal shares of the cases, taken in `order`."""
    below = counts[order].cumsum()
    return order[np.searchsorted(below, (np.arange(n_points) + 0.5) * below[-1] / n_points)]


def _distinct(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """One row of each kind, in the order of their hashes, and each row's kind."""
    keys = pd.util.hash_pandas_object(X, index=False).to_numpy()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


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
        rows, of_row = _distinct(self.X)
        counts = np.bincount(of_row, self.sample.row_weights)
        if len(rows) > most:
            picked = _evenly_spread(np.arange(len(rows)), counts, int(most))
            picked, counts = np.unique(picked, return_counts=True)
            rows = rows[picked]
        return self.X.iloc[rows], counts / counts.sum()

    def at(self, grids: list[pd.DataFrame]) -> list[np.ndarray]:
        """For each table of points, the mean prediction at each, points by outputs."""
        if not isinstance(self.model, RandomForest):
            return [self._by_predicting(points) for points in grids]
        (X, shares), forest = self._background, self.model.forest_
        held = [self._in_value_space(points) for points in grids]
        reading = expected_reading(self.sample.outcome, self.model._timeline, self._times)
        return forest_means(forest, reading, forest.values(X), shares, held)

    def _by_predicting(self, points: pd.DataFrame) -> np.ndarray:
        X, shares = self._background
        means = []
        for numbers, changed in copies(needed_columns(self.model, X), len(points)):
            batch = points.iloc[numbers]
            for name in batch.columns:
                changed[name] = batch[name].repeat(len(X)).reset_index(drop=True)
            predicted = expected(self.model, changed, self.sample.outcome, self._times)
            means.append(shares @ predicted.reshape(len(batch), len(X), -1))
        return np.vstack(means)

    def _in_value_space(self, points: pd.DataFrame) -> tuple[list[int], np.ndarray]:
        positions = [self.X.columns.get_loc(name) for name in points.columns]
        own = Schema(tuple(self.sample.schema.predictors[j] for j in positions), named=False)
        numbers = range(len(positions))
        return positions, own.values(points.set_axis(numbers, axis=1), numbers)

    def _positions(self, predictors: Any) -> list[int]:
        positions = [self.sample.schema.position(name, "predictors") for name in predictors]
        if not positions or len(set(positions)) < len(positions):
            raise InputError(f"predictors is {predictors!r}. Name one or more, each of them once.")
        return positions

    def _grid(self, j: int, given: Any, n_points: int) -> pd.DataFrame:
        """Every level, or values spread evenly over the cases, and missing if it occurs."""
        predictor, values = self.sample.schema.predictors[j], self.sample.values(j)
        if given is not None:
            if not (given := as_list(given)):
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
        positions = self._positions(as_list(predictors))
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
        headings = prediction_headings(self.sample, self._times)
        return pd.concat([points, pd.DataFrame(self.at([points])[0], columns=headings)], axis=1)

    def _centred(self, sets: list[tuple[int, ...]]) -> dict[tuple[int, ...], np.ndarray]:
        """For each set of predictors: partial dependence at the cases' values, less its mean."""
        (X, shares), centred = self._background, {}
        distinct = [_distinct(X.iloc[:, list(own)]) for own in sets]
        grids = [X.iloc[rows, list(own)] for own, (rows, _) in zip(sets, distinct, strict=True)]
        for own, (_, of_row), means in zip(sets, distinct, self.at(grids), strict=True):
            means = (means - means[0])[of_row]  # exactly zero if nothing depends on the predictors
            centred[own] = means - shares @ means
        return centred

    def interactions(self, predictors: list[Any]) -> pd.DataFrame:
        """Friedman and Popescu's (2008) H for each pair, and the root of its numerator."""
        positions, shares = self._positions(predictors) if predictors else [], self._background[1]
        sets = [*combinations(positions, 1), *combinations(positions, 2)]
        centred, pairs = self._centred(sets), []
        for j, k in combinations(positions, 2):
            joint = centred[j, k]
            excess = (shares @ (joint - centred[(j,)] - centred[(k,)]) ** 2).mean()
            total = (shares @ joint**2).mean()
            h_squared = excess / total if total > 0 else 0.0
            pairs.append((*self.X.columns[[j, k]], np.sqrt(excess), h_squared))
        table = pd.DataFrame(pairs, columns=["first", "second", "strength", "h_squared"])
        return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
