"""Parts of a study's cases: folds, subsamples, and the model refitted on them.

Cases are divided, not rows: a row with a frequency weight can be in several folds. The parts are
the same for shuffled rows, and for counts in place of repeated rows.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from stattrees.growth.canonical import distinct_rows
from stattrees.growth.folding import draw_folds, draw_share, outcome_strata
from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import DataWarning, InputError
from stattrees.inputs.sample import make_sample
from stattrees.inputs.settings import whole_number
from stattrees.inputs.targets import Classes, Numbers, Outcome

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


@dataclass(frozen=True, eq=False)
class Cases:
    """Some of the cases that a study's model was fitted on. Equal rows are pooled.

    Examples
    --------
    >>> import stattrees as st
    >>> cases = Cases.of(st.analyze("data/titanic.csv", target="survived"))
    >>> [len(train.refit().predict(test.X)) == len(test.counts) for train, test in cases.folds(2)]
    [True, True]
    """

    study: "Analysis"
    rows: np.ndarray  # positions in `study.data`, in order of outcome
    counts: np.ndarray  # the cases that each row stands for here
    y: Any  # as `fit` takes it
    outcome: Outcome  # the same, coded; classes are those of the whole study

    @classmethod
    def of(cls, study: "Analysis") -> "Cases":
        """All cases, without the rows that the fit left out."""
        model, data, roles = study.model, study.data, study.roles
        y = roles.outcome(data, model._outcome == "classes")
        complete_only = getattr(model, "missing", None) == "complete_cases"
        sample = make_sample(
            data[study.predictors],
            y,
            model._outcome,
            freq_weight=roles.weights(data).get("freq_weight"),
            scales=model.scales,
            spss=model._as_spss(),
            missing="complete_cases" if complete_only else "branch",
        )
        distinct = distinct_rows(sample.codes(Binning(None, False)), sample.outcome, sample.counts)
        rows = sample.source_rows[distinct.first]
        return cls(study, rows, distinct.counts, y.take(rows), _at(sample.outcome, distinct.first))

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def X(self) -> pd.DataFrame:
        return self.study.data[self.study.predictors].take(self.rows)

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """The keyword arguments of `fit`. Pooled rows need counts even if the study has none."""
        return {"freq_weight": self.counts} if (self.counts > 1).any() else {}

    def refit(self, model: Any = None) -> Any:
        """A copy of the study's model, or of another, fitted on these cases.

        A forced split that these cases cannot take raises `InputError`.
        """
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # the study has reported them
            unfitted = clone(self.study.model if model is None else model)
            return unfitted.fit(self.X, self.y, **self.fit_arguments)

    def with_counts(self, counts: np.ndarray) -> "Cases":
        """So many cases of each row. Rows with none are dropped."""
        kept = np.flatnonzero(counts)
        return replace(self._take(kept), counts=counts[kept].astype(float))

    def one_per_row(self) -> "Cases":
        """The same cases as repeated rows, for estimators that take no counts."""
        repeated = np.repeat(np.arange(len(self.rows)), self.counts.astype(np.intp))
        return replace(self._take(repeated), counts=np.ones(len(repeated)))

    def subsample(self, share: float, seed: int = 0) -> "Cases":
        """A share of the cases, drawn without replacement."""
        if share >= 1:
            return self
        strata, random = outcome_strata(self.outcome), np.random.default_rng(seed)
        return self.with_counts(draw_share(self.counts, strata, share, random))

    def folds(self, n_folds: int, seed: int = 0) -> Iterator[tuple["Cases", "Cases"]]:
        """Training and test cases. Each case is tested once; classes and events are balanced."""
        if whole_number("n_folds", n_folds, 2) > self.n:
            raise InputError(f"Cannot make {n_folds} folds of {self.n:,} cases. Ask for fewer.")
        for test in draw_folds(self.counts, outcome_strata(self.outcome), n_folds, seed):
            yield self.with_counts(self.counts - test), self.with_counts(test)

    def _take(self, positions: np.ndarray) -> "Cases":
        y, outcome = self.y.take(positions), _at(self.outcome, positions)
        return Cases(self.study, self.rows[positions], self.counts[positions], y, outcome)


def _at(outcome: Outcome, positions: np.ndarray) -> Outcome:
    if isinstance(outcome, Classes):
        return replace(outcome, codes=outcome.codes[positions])
    if isinstance(outcome, Numbers):
        return replace(outcome, values=outcome.values[positions])
    return outcome.take(positions)
