"""Predictions for each case from the trees that were not grown on it, and their accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.growth.bagging import Bagging, Draw
from stattrees.growth.canonical import DistinctRows
from stattrees.growth.life_leaves import EVENT_FREE, INCIDENCE, Timeline
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import time_points
from stattrees.inputs.targets import Classes, Numbers, Outcome, Survival
from stattrees.stats.brier import censoring_weights, observed_and_weights
from stattrees.stats.censoring import uncensored_after
from stattrees.stats.concordance import concordance
from stattrees.tree.curves import event_table, is_beyond_follow_up
from stattrees.tree.forest import Forest
from stattrees.tree.readings import SHARES, SURVIVAL, LifeCurves, Reading, Rows, Values
from stattrees.tree.routing import values_of_codes

DECILES = np.arange(1, 10) / 10
_CURVE_POINTS = 30


class SquaredLoss(NamedTuple):
    """A row's loss is the sum over columns of weights * (observed - predicted)²."""

    observed: np.ndarray
    weights: np.ndarray


def times_or_quantiles(times: Any, sample: Sample, shares: Any) -> np.ndarray:
    """The distinct times given, or else quantiles of the event times. None for other outcomes."""
    outcome = sample.outcome
    if not isinstance(outcome, Survival):
        if times is not None:
            raise InputError("times applies to a survival outcome only. Leave it out.")
        return np.empty(0)
    if times is None:
        time, counts = outcome.time[outcome.event], sample.row_weights[outcome.event]
        return np.unique(np.quantile(time, shares, weights=counts, method="inverted_cdf"))
    if len(points := np.unique(time_points(times))) == 0:
        raise InputError("times is empty. Give one or more times, or leave it out.")
    table = event_table(outcome, sample.counts)
    if is_beyond_follow_up(table, points[-1]):
        raise InputError(
            f"times includes {points[-1]:g}, but follow-up ends at {table.last_time:g}. Give "
            "earlier times."
        )
    return points


def expected_reading(outcome: Outcome, timeline: Timeline | None, times: Any) -> Reading:
    """Class shares, the mean, or survival at the times; under competing risks, the incidence."""
    if isinstance(outcome, Classes):
        return Rows.of_classes(SHARES, len(outcome.labels))
    if isinstance(outcome, Numbers):
        return Values()
    if timeline is None:
        return Rows.of_curves(SURVIVAL, np.unique(outcome.time), times)
    return LifeCurves(EVENT_FREE if outcome.competing is None else INCIDENCE, timeline, times)


def prediction_headings(sample: Sample, times: np.ndarray) -> list[str]:
    if isinstance(sample.outcome, Survival):
        curve = "survival" if sample.outcome.competing is None else "incidence"
        return [f"{curve}_{np.format_float_positional(time, trim='-')}" for time in times]
    if isinstance(sample.outcome, Classes):
        return [f"probability_{plain(label)}" for label in sample.outcome.labels]
    return ["mean"]


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """A forest with its training cases. Arrays follow the distinct rows unless they say not."""

    forest: Forest
    sample: Sample
    rows: DistinctRows
    job: Bagging
    n_jobs: int | None

    @property
    def counts(self) -> np.ndarray:
        return self.rows.counts

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each row as a whole: its count, times any survey weight scaled to a mean of 1."""
        if len(weights := self.job.target.weights) == 0:
            return self.counts
        return self.counts * weights / np.average(weights, weights=self.counts)

    @cached_property
    def values(self) -> np.ndarray:
        return values_of_codes(self.job.codes, np.arange(len(self.job.codes.ordered)))

    def cases_left_out(self, k: int) -> np.ndarray:
        """How many cases of each row tree k was not grown on."""
        draw, seed = self.job.draw, self.forest.seeds[k]
        if isinstance(draw, Draw) and not draw.replace:
            return (self.counts - draw.counts(seed)).astype(np.intp)
        return draw.left_out(seed)

    @cached_property
    def has_cases(self) -> bool:
        return any(self.cases_left_out(k).any() for k in range(len(self.forest.members)))

    def require_cases(self) -> None:
        if not self.has_cases:
            raise InputError(
                "Every tree was grown on every case, so none is out of bag. Lower max_samples, "
                "or set bootstrap=True."
            )

    def _running(self, readings: list[Reading], sizes: Sequence[int]) -> Iterator[list[np.ndarray]]:
        """Each reading's mean over the first so many trees. NaN for a row not yet out of bag.

        A tree counts once for each case of the row that it left out.
        """
        self.require_cases()
        values, weights = self.values[self.forest.predictors_used], np.zeros((len(self.counts), 1))
        sums = [np.zeros((len(self.counts), reading.width)) for reading in readings]
        for k, member in enumerate(self.forest.members):
            left_out = self.cases_left_out(k)
            rows = np.flatnonzero(left_out)
            leaves = self.forest.leaves(member, values, rows.astype(np.uint32))
            weights[:, 0] += left_out
            for reading, total in zip(readings, sums, strict=True):
                own = np.zeros((len(rows), reading.width))
                reading.add(member, leaves, own)
                own *= left_out[rows, np.newaxis]
                total[rows] = own + total.take(rows, axis=0)
            if k + 1 in sizes:
                yield [total / np.where(weights > 0, weights, np.nan) for total in sums]

    def _means(self, readings: list[Reading]) -> list[np.ndarray]:
        return next(self._running(readings, [len(self.forest.members)]))

    @property
    def _scored_reading(self) -> Reading:
        """What `score` is computed from: class shares, the mean or the risk."""
        return Values() if isinstance(self.sample.outcome, Survival) else self._expected(())

    def _expected(self, times: Any) -> Reading:
        timeline = self.job.life.timeline if self.job.life else None
        return expected_reading(self.sample.outcome, timeline, times)

    def predictions(self) -> np.ndarray:
        """Class shares, the mean or the risk, rows by columns."""
        return self._means([self._scored_reading])[0]

    def by_source_row(self, predictions: np.ndarray) -> np.ndarray:
        """In the order of X, with NaN for the rows left out of the fit."""
        aligned = np.full((self.sample.n_source_rows, predictions.shape[1]), np.nan)
        aligned[self.sample.source_rows] = predictions[self.rows.of_row]
        return aligned

    def table(self, times: Any) -> pd.DataFrame:
        outcome, readings = self.sample.outcome, [self._scored_reading]
        points = times_or_quantiles(times, self.sample, [])
        headings = prediction_headings(self.sample, points)
        if isinstance(outcome, Survival):
            headings, readings = ["risk", *headings], [*readings, self._expected(points)]
        return pd.DataFrame(self.by_source_row(np.hstack(self._means(readings))), columns=headings)

    def loss(self, times: Any) -> tuple[SquaredLoss, Reading]:
        """Squared error or the Brier score, and what it is computed from."""
        outcome, first = self.sample.outcome, self.rows.first
        points = times_or_quantiles(times, self.sample, DECILES)
        if isinstance(outcome, Numbers):
            observed = outcome.values[first, np.newaxis]
            return SquaredLoss(observed, np.ones_like(observed)), self._scored_reading
        if isinstance(outcome, Classes):
            observed = np.eye(len(outcome.labels))[outcome.codes[first]]
            # Two classes have the same error, and by convention it counts once.
            weights = np.full_like(observed, 0.5 if len(outcome.labels) == 2 else 1.0)
            return SquaredLoss(observed, weights), self._scored_reading
        y = outcome.take(first)
        table = event_table(y, self.weights)
        if times is None:
            points = points[uncensored_after(table, points) > 0]
        inverse = censoring_weights(y.time, y.status > 0, points, table)
        free, weights = observed_and_weights(y.time, y.event, points, *inverse, y.entry)
        observed = (free if y.competing is None else ~free).astype(float)
        return SquaredLoss(observed, weights / max(len(points), 1)), self._expected(points)

    def score(self, predictions: np.ndarray) -> float:
        """Accuracy, R² or Harrell's concordance, over the rows that have a prediction."""
        outcome, known = self.sample.outcome, ~np.isnan(predictions[:, 0])
        rows, counts, predictions = self.rows.first[known], self.weights[known], predictions[known]
        if not known.any():
            return np.nan
        if isinstance(outcome, Survival):
            own = outcome.take(rows)
            risk = predictions[:, 0]
            return concordance(own.time, own.event, risk, counts, own.competing, own.entry)
        if isinstance(outcome, Classes):
            is_right = predictions.argmax(axis=1) == outcome.codes[rows]
            return float(np.average(is_right, weights=counts))
        y = outcome.values[rows]
        baseline = np.average(y, weights=counts)
        return _skill(counts @ (y - predictions[:, 0]) ** 2, counts @ (y - baseline) ** 2)

    def n_never(self, predictions: np.ndarray) -> int:
        """The rows of X that were in the fit, but never out of bag."""
        return int(np.isnan(predictions[self.rows.of_row, 0]).sum())

    def _accuracies(self, times: Any, sizes: Sequence[int]) -> Iterator[dict[str, Any]]:
        outcome, (loss, reading) = self.sample.outcome, self.loss(times)
        # Without predictors: the mean, the class shares, or (so weighted) the Kaplan-Meier curve.
        weights = loss.weights * self.weights[:, np.newaxis]
        constant = (weights * loss.observed).sum(axis=0) / weights.sum(axis=0)
        baseline = (weights * (loss.observed - constant) ** 2).sum(axis=1)
        readings = [Values(), reading] if isinstance(outcome, Survival) else [reading]
        for means in self._running(readings, sizes):
            known = ~np.isnan(means[0][:, 0])
            total = (weights * (loss.observed - means[-1]) ** 2).sum(axis=1)[known].sum()
            mean = total / self.weights[known].sum() if known.any() and reading.width else np.nan
            errors = {"squared_error": mean}
            if not isinstance(outcome, Numbers):
                errors = {"brier": mean, "brier_skill": _skill(total, baseline[known].sum())}
            never = {"rows_never_out_of_bag": self.n_never(means[0])}
            yield {"score": self.score(means[0])} | errors | never

    def accuracy(self, times: Any) -> pd.Series:
        return pd.Series(next(self._accuracies(times, [len(self.forest.members)])))

    def error_curve(self, times: Any) -> pd.DataFrame:
        """The counts are closer together early on, where the error changes most."""
        roots = np.linspace(1, len(self.forest.members) ** 0.5, _CURVE_POINTS)
        sizes = np.unique((roots**2).round().astype(int)).tolist()
        table = pd.DataFrame(self._accuracies(times, sizes))
        table.insert(0, "error", table.get("squared_error", 1 - table["score"]))
        table.insert(0, "n_trees", sizes)
        return table


def _skill(loss: float, baseline: float) -> float:
    return float(1 - loss / baseline) if baseline > 0 else np.nan
