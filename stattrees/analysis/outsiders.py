"""Fitting other packages' estimators on a study's cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from stattrees.analysis.folds import Cases
from stattrees.estimators.base import Model
from stattrees.inputs.errors import InputError
from stattrees.inputs.follow_up import surv
from stattrees.inputs.schema import Schema
from stattrees.inputs.targets import Classes, Numbers, Outcome

MAX_REPEATED_ROWS = 10_000_000


@dataclass(frozen=True, eq=False)
class Encoder:
    """Predictors as a matrix of numbers, by rules learned from training cases alone.

    Ordered predictors are standardised. A nominal one has an indicator for each level but the
    commonest. Missing values have an indicator too, and take the mean unless `keep_nan`.
    """

    schema: Schema
    scaled: dict[int, tuple[float, float]]  # predictor: mean and standard deviation
    indicators: list[tuple[int, float]]  # predictor and level; NaN for missing
    keep_nan: bool

    @classmethod
    def of(cls, train: Cases, keep_nan: bool) -> "Encoder":
        sample = train.study.model._sample(train.X, train.y, train.counts)
        scaled, indicators = {}, {}
        for j in sample.usable.tolist():
            values = sample.values(j)
            known = ~np.isnan(values)
            own, counts, levels = values[known], sample.counts[known], [np.nan]
            if sample.schema.predictors[j].scale == "nominal":
                sizes = np.bincount(own.astype(int), counts)
                levels += [level for level in range(len(sizes)) if level != sizes.argmax()]
            else:
                mean = np.average(own, weights=counts)
                scaled[j] = mean, np.average((own - mean) ** 2, weights=counts) ** 0.5 or 1.0
            for level in levels:
                # Columns that are missing together share one indicator, or a regression would fail.
                if (has_it := _has(values, level)).any():
                    indicators[np.packbits(has_it).tobytes()] = j, level
        return cls(sample.schema, scaled, list(indicators.values()), keep_nan)

    def __call__(self, X: pd.DataFrame) -> np.ndarray:
        used = sorted({*self.scaled, *(j for j, _ in self.indicators)})
        values = dict(zip(used, self.schema.values(X, used), strict=True))
        matrix = np.empty((len(X), len(self.scaled) + len(self.indicators)), order="F")
        for k, (j, (mean, sd)) in enumerate(self.scaled.items()):
            unknown = np.nan if self.keep_nan else 0.0
            matrix[:, k] = np.where(np.isfinite(values[j]), (values[j] - mean) / sd, unknown)
        for k, (j, level) in enumerate(self.indicators, start=len(self.scaled)):
            matrix[:, k] = _has(values[j], level)
        return matrix


def _has(values: np.ndarray, level: float) -> np.ndarray:
    return np.isnan(values) if np.isnan(level) else values == level


def _takes_frame(model: Any) -> bool:
    """A search or other wrapper takes what its estimator takes."""
    inner = getattr(model, "estimator", None)
    return isinstance(model, Pipeline | Model) or (inner is not None and _takes_frame(inner))


def _plain_target(outcome: Outcome) -> np.ndarray:
    if isinstance(outcome, Classes):
        return outcome.labels[outcome.codes]
    return outcome.values if isinstance(outcome, Numbers) else surv(outcome.time, outcome.event)


def outsiders_data(model: Any, train: Cases, test: Cases) -> tuple[Any, np.ndarray, Any, Any]:
    """Training predictors, outcomes and any weights, one case a row; then the test predictors."""
    if train.n > max(MAX_REPEATED_ROWS, 2 * len(train.rows)):
        raise InputError(
            f"It takes no counts, and {train.n:,} cases are too many to repeat as rows. The limit "
            f"is {MAX_REPEATED_ROWS:,}."
        )
    X, new = train.X, test.X
    # Cases come sorted by outcome, which would wreck an estimator's own unshuffled folds.
    rows = np.repeat(np.arange(len(X)), train.counts.astype(np.intp))
    np.random.default_rng(0).shuffle(rows)
    y = _plain_target(train.outcome)[rows]
    weights = None if train.weights is None else train.weights[rows]
    if _takes_frame(model):
        return X.take(rows).reset_index(drop=True), y, weights, new
    keep_nan = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
    encode = Encoder.of(train, keep_nan)
    return encode(X)[rows], y, weights, encode(new)
