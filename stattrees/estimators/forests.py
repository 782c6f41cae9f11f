"""Random forests whose predictors compete on p-values."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import Model, generator, parameters
from stattrees.estimators.forest_training import Training, settings_used, target_of
from stattrees.estimators.forest_trees import ForestTree, as_single_tree
from stattrees.estimators.forest_workers import grow_all
from stattrees.estimators.out_of_bag import OutOfBag
from stattrees.growth.bagging import (
    Bagging,
    Draw,
)
from stattrees.growth.canonical import (
    DistinctRows,
    distinct_codes,
    distinct_rows,
)
from stattrees.growth.design_draw import DesignDraw
from stattrees.growth.life_leaves import LifeTarget
from stattrees.growth.stopping import Limits
from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import cases, one_of, share, whole_number
from stattrees.tree import readings
from stattrees.tree.forest import Forest
from stattrees.tree.tree import breadth_first

MAX_CASES = 10**8
# Stopping a larger node would hide any interaction whose predictors have no effect on their own.
_SMALL_NODE = 100.0
# With more cases than this, random cuts cost more in bias than they save in variance.
_SMALL_SAMPLE = 5000

SHARED_PARAMETERS = """
    n_estimators : int, default 500
    max_features : {"sqrt", "2sqrt", "log2"}, int, float or None
        Predictors tried in each node: a rule, a number or a share. None tries all (bagging).
        "2sqrt" is twice the square root of the number of predictors. Rules round up.
    min_samples_leaf : int or float
        The fewest cases in a leaf. A float is a share of all cases.
    max_depth : int, optional
    alpha : "auto", float or None
        Split only if the winner's p-value, adjusted for its own search, is at most this.
        None splits whatever the p-value. "auto" stops only nodes of under 100 cases.
    cuts : {"best", "random", "auto"}
        "random" draws the winner's cut from those that fit about as well as its best one.
        "auto" does so if there are under 5,000 cases.
    bootstrap : bool, default False
        Draw each tree's cases with replacement.
    max_samples : int or float, optional
        Cases per tree, or a share. With replacement, the default is as many as there are.
        Under a survey design, that share of the clusters is drawn from each stratum.
    n_bins : int, default 64, or 255 for numbers
        Continuous predictors are cut between so many bins.
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.
    oob_score : bool, default False
        Keep `oob_score_` and `oob_prediction_`. The latter has, for each training row, the
        class probabilities, mean or risk; NaN if the row was left out or never out of bag.
    n_jobs : int, optional
        Threads, or the workers of the joblib backend in use. -1 takes all.
    random_state : int or RandomState, optional
        The same value gives the same forest, for any `n_jobs` and any order of the rows.
"""


@parameters()
class RandomForest(Model):
    _takes_design = True
    _usual_alpha = 0.3
    _usual_share = 0.632  # of the cases, per tree: as many as are distinct in a bootstrap sample
    n_estimators: int = 500
    max_features: Any = "sqrt"
    min_samples_leaf: float = 5
    max_depth: int | None = None
    alpha: Any = "auto"
    cuts: str = "best"
    bootstrap: bool = False
    max_samples: float | None = None
    n_bins: int = 64
    scales: dict[Any, str] | None = None
    oob_score: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    def _fit(self, sample: Sample) -> None:
        n_trees = whole_number("n_estimators", self.n_estimators, 1)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs is {self.n_jobs!r}. Give a number of threads, or -1 for all.")
        keep_score = one_of("oob_score", self.oob_score, (False, True))
        training = self._training(sample)
        job = training.job
        seeds = generator(self.random_state).randint(1, 2**63, n_trees, np.int64)
        self.forest_ = Forest(sample.schema, grow_all(job, seeds, self.n_jobs), seeds)
        self._note_outcome(sample)
        self._timeline = job.life.timeline if job.life else None
        self._checksum, self.settings_ = training.checksum(), settings_used(job, sample)
        for name in ("oob_score_", "oob_prediction_"):
            self.__dict__.pop(name, None)
        if keep_score:
            self._keep_score(OutOfBag(self.forest_, sample, training.rows, job, self.n_jobs))

    def _keep_score(self, bag: OutOfBag) -> None:
        predictions = bag.predictions()
        aligned = bag.by_source_row(predictions)
        self.oob_prediction_ = aligned if self._outcome == "classes" else aligned[:, 0]
        self.oob_score_ = bag.score(predictions)
        if n_never := bag.n_never(predictions):
            bag.sample.notices.append(
                f"oob_score_ leaves out {n_never:,} of the rows, which were never out of bag. "
                "Raise n_estimators to score them all."
            )

    def _out_of_bag(self, sample: Sample) -> OutOfBag:
        training = self._training(sample)
        if (sample.schema, training.checksum()) != (self.schema_, self._checksum):
            raise InputError(
                "These are not the data that the forest was fitted with, so it is not known "
                "which cases are out of bag. Pass the same X, y, weights and design as to fit, "
                "with the same n_bins, or fit again."
            )
        # The draws are repeated as they were made, whatever the parameters or defaults are now.
        job, used = training.job, self.settings_
        job.draw = job.draw._replace(size=used["max_samples"], replace=used["bootstrap"])
        return OutOfBag(self.forest_, sample, training.rows, job, self.n_jobs)

    def _note_outcome(self, sample: Sample) -> None:
        """Keep what is needed to read the leaves."""

    def _life_target(self, sample: Sample, rows: DistinctRows) -> LifeTarget | None:
        return None

    def _training(self, sample: Sample) -> Training:
        n_cases = int(sample.counts.sum())
        if n_cases > MAX_CASES:
            raise InputError(
                f"freq_weight adds up to {n_cases:,} cases, and a forest takes {MAX_CASES:,}. "
                "Fit a single tree, or a sample of the cases."
            )
        codes = sample.codes(Binning(whole_number("n_bins", self.n_bins, 2, 1000)))
        rows = distinct_rows(codes, sample.outcome, sample.counts, sample.weights, sample.design)
        min_leaf = cases("min_samples_leaf", self.min_samples_leaf, n_cases)
        depth = math.inf if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)
        usable = np.flatnonzero([not predictor.ignored for predictor in sample.schema.predictors])
        job = Bagging(
            distinct_codes(codes, rows),
            target_of(sample, rows),
            self._draw(sample, rows, n_cases),
            usable,
            self._n_tried(len(usable)),
            Limits(float(depth), 0.0, min_leaf),
            *self._stopping(),
            self._has_random_cuts(n_cases),
            life=self._life_target(sample, rows),
        )
        return Training(rows, job)

    def _draw(self, sample: Sample, rows: DistinctRows, n_cases: int) -> Draw | DesignDraw:
        replace = one_of("bootstrap", self.bootstrap, (False, True))
        if sample.design:
            draw = DesignDraw.of(sample.design.of_rows(rows.first), rows.counts, replace)
            return draw._replace(size=self._n_drawn(draw.size, n_cases))
        numbers = np.arange(len(rows.counts), dtype=np.uint32)
        row_of_case = np.repeat(numbers, rows.counts.astype(np.intp))
        return Draw(row_of_case, self._n_drawn(n_cases, n_cases), replace)

    def _n_drawn(self, n_units: int, n_cases: int) -> int:
        """Units are clusters, or else cases."""
        usual = 1.0 if self.bootstrap else self._usual_share
        wanted = usual if self.max_samples is None else self.max_samples
        if isinstance(wanted, Integral):
            wanted = whole_number("max_samples", wanted, 1, n_cases) / n_cases
        return max(round(share("max_samples", wanted) * n_units), 1)

    def _stopping(self) -> tuple[float, float]:
        """The log of alpha, and the size from which it does not stop a node."""
        if isinstance(self.alpha, str) and self.alpha == "auto":
            return math.log(self._usual_alpha), _SMALL_NODE
        return 0.0 if self.alpha is None else math.log(share("alpha", self.alpha)), math.inf

    def _has_random_cuts(self, n_cases: int) -> bool:
        cuts = one_of("cuts", self.cuts, ("best", "random", "auto"))
        return n_cases < _SMALL_SAMPLE if cuts == "auto" else cuts == "random"

    def _n_tried(self, n_usable: int) -> int:
        wanted: Any = 1.0 if self.max_features is None else self.max_features
        if isinstance(wanted, str):
            rule = {"sqrt": math.sqrt, "2sqrt": lambda n: 2 * math.sqrt(n), "log2": math.log2}
            count = math.ceil(rule[one_of("max_features", wanted, rule)](max(n_usable, 1)))
        elif isinstance(wanted, Integral):
            count = whole_number("max_features", wanted, 1)
        else:
            count = int(share("max_features", wanted) * n_usable)
        return max(min(count, n_usable), 1)

    def _average(self, X: Any, reading: readings.Reading) -> np.ndarray:
        return self.forest_.average(self.forest_.values(X), reading, self.n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, rows by trees, numbered as in `tree(k)`."""
        check_is_fitted(self)
        forest, values = self.forest_, self.forest_.values(X)
        rows = np.arange(values.shape[1], dtype=np.uint32)
        leaves = np.empty((len(forest.members), len(rows)), np.int32)
        for own, member in zip(leaves, forest.members, strict=True):
            number = np.argsort(np.concatenate(breadth_first(member.nodes)))
            own[:] = number[forest.leaves(member, values, rows)]
        return leaves.T

    def tree(self, k: int) -> ForestTree:
        """Tree k, counted from 0, as a fitted single tree that holds the cases drawn for it."""
        check_is_fitted(self)
        members = self.forest_.members
        return as_single_tree(self, members[whole_number("k", k, 0, len(members) - 1)])

    def importance(
        self,
        X: Any,
        y: Any,
        *,
        freq_weight: Any = None,
        survey_weight: Any = None,
        strata: Any = None,
        cluster: Any = None,
        times: Any = None,
    ) -> pd.DataFrame:
        """One row per predictor, most important first. Takes the training data, in any order.

        `importance` is the rise in a tree's squared error or Brier score on its out-of-bag cases
        when the predictor is permuted among them, averaged over the trees. For survival the
        score is averaged over `times`, by default the deciles of the event times.
        `standard_error` allows for the sampling of both cases and trees. `minimal_depth` is the
        mean depth of the predictor's first split, and `share_of_trees` how many have one.
        """
        from stattrees.analysis.importance import importance_table

        check_is_fitted(self)
        design = {"survey_weight": survey_weight, "strata": strata, "cluster": cluster}
        return importance_table(self._out_of_bag(self._sample(X, y, freq_weight, **design)), times)

    def __str__(self) -> str:
        from stattrees.output.forest_text import forest_text

        return forest_text(self) if self.__sklearn_is_fitted__() else repr(self)
