"""Parts of a study's cases: folds, subsamples, and the model refitted on them.

Cases are divided, not rows: a row with a frequency weight can be in several folds. The parts are
the same for shuffled rows, and for counts in place of repeated rows. Clusters stay whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from stattrees.analysis.predicting import quietly
from stattrees.growth.canonical import distinct_rows, relative_weights
from stattrees.growth.design_draw import DesignDraw
from stattrees.growth.folding import draw_folds, draw_share, outcome_strata
from stattrees.growth.stopping import Stop
from stattrees.inputs.binning import Binning
from stattrees.inputs.design import Design
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample, make_sample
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
    weights: np.ndarray | None = None  # of a case of each row, with a mean of 1 in the study
    design: Design | None = None  # the whole study's, seen from these rows

    @classmethod
    def of(cls, study: "Analysis") -> "Cases":
        """All cases, without the rows that the fit left out."""
        model, data, roles = study.model, study.data, study.roles
        y = roles.outcome(data, model._outcome == "classes")
        complete_only = getattr(model, "missing", None) == "complete_cases"
        sample = make_sample(
            study._X,
            y,
            model._outcome,
            **roles.weights(data),
            scales=model.scales,
            spss=model._as_spss(),
            missing="complete_cases" if complete_only else "branch",
        )
        codes, weights, design = sample.codes(Binning(None, False)), sample.weights, sample.design
        if sample.arms is not None:  # rows in different arms are not equal
            matrix = np.vstack([codes.matrix, sample.arms.treated])
            codes = codes._replace(matrix=matrix, ordered=np.append(codes.ordered, True))
        first, counts, *_ = distinct_rows(codes, sample.outcome, sample.counts, weights, design)
        rows = sample.source_rows[first]
        if weights is not None and design is not None:
            weights, design = relative_weights(weights)[first], design.of_rows(first)
            weights /= np.average(weights, weights=counts)
        return cls(study, rows, counts, y.take(rows), _at(sample.outcome, first), weights, design)

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def n_units(self) -> int:
        """The clusters, or else the cases."""
        return len(np.unique(self.design.unit)) if self.design and self.design.clustered else self.n

    @property
    def row_weights(self) -> np.ndarray:
        """What each row counts for in an estimate or a score."""
        return self.counts if self.weights is None else self.counts * self.weights

    @property
    def X(self) -> pd.DataFrame:
        return self.study._X.take(self.rows)

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """The keyword arguments of `fit`. Pooled rows need counts even if the study has none."""
        arguments: dict[str, Any] = {"freq_weight": self.counts} if (self.counts > 1).any() else {}
        if (treatment := self.study.roles.treatment) is not None:
            arguments["treatment"] = self.study.data[treatment].take(self.rows)
        if self.design is None or self.weights is None:
            return arguments
        arguments["survey_weight"], stratum = self.weights, self.design.stratum
        if self.design.clustered:
            arguments["cluster"] = self.design.unit
            sizes = np.bincount(self.design.stratum_of_cluster[np.unique(self.design.unit)])
        else:
            sizes = np.bincount(stratum, self.counts)
        # Half of a design of pairs leaves no variance within strata. Ignoring them is cautious.
        return arguments | ({"strata": stratum} if sizes.max() > 1 else {})

    @property
    def refit_notices(self) -> list[str]:
        """What `refit` cannot repeat."""
        model = self.study.model
        by_hand = hasattr(model, "tree_") and (model.tree_.stop == Stop.BY_HAND).any()
        if by_hand and getattr(model, "force", None) is None:
            return ["Nodes were collapsed by hand, which the trees grown anew do not repeat."]
        return []

    def sample(self) -> Sample:
        """These cases as the study's model reads them, but with all of the study's classes."""
        sample = self.study.model._sample(self.X, self.y, **self.fit_arguments)
        return replace(sample, outcome=_at(self.outcome, sample.source_rows))

    def refit(self, model: Any = None) -> Any:
        """A copy of the study's model, or of another, fitted on these cases.

        A model without design-based tests gets a survey's weights as `sample_weight`.
        The model of a pruned study is pruned again.
        A forced split that these cases cannot take raises `InputError`.
        """
        with quietly():
            unfitted = clone(self.study.model if model is None else model)
            arguments = self.fit_arguments
            if self.design and not unfitted._takes_design:
                counts = {"freq_weight": arguments.get("freq_weight")}
                arguments = counts | as_sample_weight(unfitted, self.weights)
            fitted = unfitted.fit(self.X, self.y, **arguments)
        if self.study.pruner is not None and (model is None or model is self.study.model):
            return self.study.pruner.prune(fitted, self)[0]
        return fitted

    def with_counts(self, counts: np.ndarray) -> "Cases":
        """So many cases of each row. Rows with none are dropped."""
        kept = np.flatnonzero(counts)
        return replace(self._take(kept), counts=counts[kept].astype(float))

    def without(self, part: "Cases") -> "Cases":
        """The cases that are not in a part of them."""
        taken = np.bincount(self.positions(part.rows), part.counts, len(self.rows))
        return self.with_counts(self.counts - taken)

    def joined(self, parts: list["Cases"]) -> "Cases":
        """Parts of these cases, one after another, and so not in order of outcome."""
        positions = self.positions(np.concatenate([part.rows for part in parts]))
        return replace(self._take(positions), counts=np.concatenate([p.counts for p in parts]))

    def positions(self, rows: np.ndarray) -> np.ndarray:
        return pd.Index(self.rows).get_indexer(pd.Index(rows))

    def bootstraps(self, n_resamples: int, seed: int = 0) -> Iterator["Cases"]:
        """As many cases again, drawn with replacement. Classes and events keep their numbers."""
        if self.design is not None:
            raise InputError(
                "The bootstrap treats cases as independent, so it cannot honour a survey design. "
                "Use honest() or validate()."
            )
        random, strata = np.random.default_rng(seed), outcome_strata(self.outcome)
        parts = [strata == stratum for stratum in np.unique(strata)]
        for _ in range(n_resamples):
            counts = self.counts.copy()
            for part in parts:
                own = counts[part]
                counts[part] = random.multinomial(int(own.sum()), own / own.sum())
            yield self.with_counts(counts)

    def one_per_row(self) -> "Cases":
        """The same cases as repeated rows, for estimators that take no counts."""
        repeated = np.repeat(np.arange(len(self.rows)), self.counts.astype(np.intp))
        return replace(self._take(repeated), counts=np.ones(len(repeated)))

    def subsample(self, share: float, seed: int = 0, balanced: bool = True) -> "Cases":
        """A share of the cases, or of each stratum's clusters, drawn without replacement."""
        if share >= 1 or not (self.design and self.design.clustered):
            return self.thinned(share, seed, balanced)
        draw = DesignDraw.of(self.design, self.counts, replace=False)
        return self.with_counts(draw._replace(size=max(round(share * draw.size), 1)).counts(seed))

    def thinned(self, share: float, seed: int = 0, balanced: bool = True) -> "Cases":
        """A share of the cases, from all clusters alike. If `balanced`, of each class or status."""
        if share >= 1:
            return self
        strata = outcome_strata(self.outcome) if balanced else np.zeros(len(self.counts))
        return self.with_counts(draw_share(self.counts, strata, share, np.random.default_rng(seed)))

    def folds(self, n_folds: int, seed: int = 0) -> Iterator[tuple["Cases", "Cases"]]:
        """Training and test cases. Each case is tested once.

        Classes and events are balanced, or else each stratum's clusters are spread evenly.
        """
        if whole_number("n_folds", n_folds, 2) > self.n:
            raise InputError(f"Cannot make {n_folds} folds of {self.n:,} cases. Ask for fewer.")
        if self.design and self.design.clustered:
            tests = self._folds_of_clusters(self.design, n_folds, seed)
        else:
            tests = draw_folds(self.counts, outcome_strata(self.outcome), n_folds, seed)
        for test in tests:
            yield self.with_counts(self.counts - test), self.with_counts(test)

    def _folds_of_clusters(self, design: Design, n_folds: int, seed: int) -> Iterator[np.ndarray]:
        cluster, codes = pd.factorize(design.unit)
        if n_folds > len(codes):
            raise InputError(
                f"Cannot make {n_folds} folds of {len(codes):,} whole clusters. Ask for fewer."
            )
        random, stratum = np.random.default_rng(seed), design.stratum_of_cluster[codes]
        stratum = random.permutation(len(codes))[pd.factorize(stratum)[0]]
        fold = np.argsort(np.lexsort((random.random(len(codes)), stratum))) % n_folds
        return (self.counts * (fold[cluster] == k) for k in range(n_folds))

    def _take(self, positions: np.ndarray) -> "Cases":
        y, outcome = self.y.take(positions), _at(self.outcome, positions)
        rows, counts = self.rows[positions], self.counts[positions]
        if self.design is None or self.weights is None:
            return Cases(self.study, rows, counts, y, outcome)
        design = self.design.of_rows(positions)
        return Cases(self.study, rows, counts, y, outcome, self.weights[positions], design)


def as_sample_weight(model: Any, weights: np.ndarray | None) -> dict[str, Any]:
    """The argument of `fit` that passes a survey's weights, if there are any."""
    if weights is None:
        return {}
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return {f"{name}__{key}": weights for key in as_sample_weight(last, weights)}
    if not has_fit_parameter(model, "sample_weight"):
        raise InputError(
            f"{type(model).__name__} takes no sample_weight, so it cannot use the survey's weights."
        )
    return {"sample_weight": weights}


def _at(outcome: Outcome, positions: np.ndarray) -> Outcome:
    if isinstance(outcome, Classes):
        return replace(outcome, codes=outcome.codes[positions])
    if isinstance(outcome, Numbers):
        return replace(outcome, values=outcome.values[positions])
    return outcome.take(positions)
