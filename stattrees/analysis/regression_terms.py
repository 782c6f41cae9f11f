"""Predictors as regression columns. None of the codings looks at the outcome."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from stattrees.analysis.folds import Cases
from stattrees.analysis.regression import regression
from stattrees.analysis.regression_design import Sampling
from stattrees.inputs.schema import Predictor
from stattrees.inputs.targets import Classes, Survival

_CASES_PER_ROW = 100  # Cox's likelihood has a term for each event, however they are pooled
MAX_CLASSES = 4
MAX_COLUMNS = 160
MAX_LEVELS = 60
_CONTRAST_LEVELS = 6
INTERCEPT = -1

Blocks = list[tuple[int, np.ndarray]]  # columns, with the predictor that they belong to


def indicators(codes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return (codes[:, None] == wanted).astype(float)


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each column of the first times each column of the second."""
    return np.einsum("ij,ik->ijk", first, second).reshape(len(first), -1)


@dataclass(frozen=True, eq=False)
class Coding:
    """A predictor's distinct values, and the cases with each."""

    predictor: Predictor
    values: np.ndarray
    cases: np.ndarray
    has_missing: bool

    @classmethod
    def of(cls, predictor: Predictor, values: np.ndarray, counts: np.ndarray) -> "Coding":
        known = ~np.isnan(values)
        distinct, codes = np.unique(values[known], return_inverse=True)
        return cls(predictor, distinct, np.bincount(codes, counts[known]), not known.all())

    def main_effect(self, values: np.ndarray, n_knots: int) -> np.ndarray:
        """One column per level, or a straight line plus a cubic spline in the ranks."""
        if self.predictor.scale == "nominal" or len(self.values) <= n_knots + 5:
            columns = indicators(values, self._commonest(MAX_LEVELS)[1:])
        else:
            knots = np.pad(np.linspace(0, 1, n_knots + 2), 3, mode="edge")
            spline = BSpline(knots, np.eye(n_knots + 4)[:, 1:], 3)(self.ranks(values))
            line = np.interp(values, self.values[[0, -1]], [0, 1])
            columns = np.nan_to_num(np.column_stack([line, spline]))
        return np.column_stack([columns, np.isnan(values)]) if self.has_missing else columns

    def trend(self, values: np.ndarray) -> np.ndarray:
        """Mid-ranks from -1 to 1, or the commonest levels of a nominal predictor."""
        if self.predictor.scale == "nominal" or len(self.values) <= 2:
            return indicators(values, self._commonest(_CONTRAST_LEVELS)[1:])
        return np.nan_to_num(2 * self.ranks(values) - 1)[:, None]

    def ranks(self, values: np.ndarray) -> np.ndarray:
        mid_ranks = (self.cases.cumsum() - self.cases / 2) / self.cases.sum()
        return np.interp(values, self.values, mid_ranks)

    def _commonest(self, n: int) -> np.ndarray:
        return self.values[np.argsort(-self.cases, kind="stable")[:n]]


@dataclass(frozen=True, eq=False)
class Terms:
    """The predictors of some cases. `wanted` lists those to adjust for, most important first."""

    cases: Cases
    wanted: list[int]

    @cached_property
    def values(self) -> dict[int, np.ndarray]:
        values = self.cases.study.model.schema_.values(self.cases.X, self.wanted)
        return dict(zip(self.wanted, values, strict=True))

    @cached_property
    def codings(self) -> dict[int, Coding]:
        predictors, counts = self.cases.study.model.schema_.predictors, self.cases.counts
        return {j: Coding.of(predictors[j], own, counts) for j, own in self.values.items()}

    @cached_property
    def effective_size(self) -> float:
        """What limits a regression: the events, the cases outside the largest class, or all."""
        outcome, counts = self.cases.outcome, self.cases.counts
        if isinstance(outcome, Classes):
            sizes = np.bincount(outcome.codes, counts)
            return (sizes.sum() - sizes.max()) / max(len(sizes) - 1, 1)
        return counts @ outcome.event if isinstance(outcome, Survival) else counts.sum()

    def main_effect(self, j: int, values: np.ndarray | None = None) -> np.ndarray:
        n_knots = int(np.searchsorted([200, 500, 2000], self.effective_size))
        return self.codings[j].main_effect(self.values[j] if values is None else values, n_knots)

    @cached_property
    def main_effects(self) -> dict[int, np.ndarray]:
        """The tree's predictors, then others while three effective cases remain per column."""
        in_tree, chosen, used = self.cases.study.model.tree_.predictors_used, {}, 0
        for j in self.wanted:
            room = MAX_COLUMNS if j in in_tree else min(MAX_COLUMNS, self.effective_size / 3)
            if used < room and used + (columns := self.main_effect(j)).shape[1] <= room:
                chosen[j], used = columns, used + columns.shape[1]
        return chosen

    def blocks(self, *needed: int) -> Blocks:
        """The intercept and the main effects, then any needed ones that found no room."""
        late = [(j, self.main_effect(j)) for j in needed if j not in self.main_effects]
        return [(INTERCEPT, np.ones((len(self.cases.rows), 1))), *self.main_effects.items(), *late]

    def model(self, *added: np.ndarray) -> Any:
        columns = [*(block for _, block in self.blocks()), *added]
        return regression(columns, self.cases.outcome, self.cases.counts, Sampling.of(self.cases))

    def trends(self, j: int, k: int) -> np.ndarray:
        """The columns of the interaction that involves no search for cuts."""
        return products(*(self.codings[i].trend(self.values[i]) for i in (j, k)))


def within_limits(cases: Cases, max_rows: int) -> tuple[Cases, list[str]]:
    """Few enough cases and classes for quick regressions, and a notice for each reduction."""
    outcome, most_rows, notices = cases.outcome, max_rows, []
    if isinstance(outcome, Survival):
        most_rows //= 2  # a Cox fit costs twice a logistic one
    if isinstance(outcome, Classes):
        most_rows //= min(max(len(outcome.labels), 2), MAX_CLASSES) - 1
        if len(outcome.labels) > MAX_CLASSES:
            sizes = np.bincount(outcome.codes, cases.counts)
            kept = np.sort(np.argsort(-sizes, kind="stable")[: MAX_CLASSES - 1])
            recode = np.full(len(sizes), len(kept), np.uint8)
            recode[kept] = np.arange(len(kept))
            labels = np.array([*outcome.labels[kept], "other classes"], object)
            cases = replace(cases, outcome=Classes(outcome.name, labels, recode[outcome.codes]))
            notices.append(f"The regressions pool all but the {len(kept)} largest classes.")
    share = most_rows / cases.n if len(cases.rows) > most_rows else 1
    if isinstance(outcome, Survival):
        share = min(share, _CASES_PER_ROW * max_rows / cases.n)
    if share < 1:
        n_all, cases = cases.n, cases.thinned(share)
        notices.append(
            f"Effects, tests and cross-validation use a random {cases.n:,} of the {n_all:,} "
            "cases. To use more, raise max_rows."
        )
    return cases, notices
