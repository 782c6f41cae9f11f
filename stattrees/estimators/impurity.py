"""What the trees that are grown by a criterion, without tests, share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import WeightedModel, parameters
from stattrees.estimators.single_tree import SingleTree
from stattrees.growth.fractional import SLACK, grow_with_fractions
from stattrees.growth.improvement import Improvement
from stattrees.growth.splitter import Cut, Splitter
from stattrees.growth.stepwise import Grower, Grown
from stattrees.growth.stopping import Limits
from stattrees.inputs.binning import Binning
from stattrees.inputs.codes import Codes
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of, whole_number
from stattrees.tree.estimates import Reached
from stattrees.tree.mixing import with_shares
from stattrees.tree.routing import with_imputation
from stattrees.tree.tables import surrogates_table
from stattrees.tree.tree import Tree

MISSING = ("surrogate", "fractional", "branch", "complete_cases", "complete_variables", "impute")

SHARED_PARAMETERS = """
    max_depth : int, optional
    min_samples_split, min_samples_leaf : int or float
        The fewest cases in a node to be split, and in a branch. A float is a share of all cases.
    missing : str
        What becomes of missing predictors: "branch" (a category of their own, or the branch that
        suits them best), "surrogate", "fractional", "complete_cases", "complete_variables", or
        "impute" (the mean, or the commonest level).
    max_surrogates : int, default 5
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.
"""


@parameters()
class ImpurityTree(WeightedModel, SingleTree):
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    missing: str = "branch"
    max_surrogates: int = 5
    scales: dict[Any, str] | None = None

    def _sample(self, X: Any, y: Any, freq_weight: Any = None, **options: Any) -> Sample:
        missing = one_of("missing", self.missing, MISSING)
        return super()._sample(X, y, freq_weight, **{"missing": missing} | options)

    def surrogates(self, node: int = 0) -> pd.DataFrame:
        """The splits that stand in for a node's own where its predictor is missing, best first."""
        check_is_fitted(self)
        return surrogates_table(self.tree_, self.tree_.check_node(node))

    def _limits(self, sample: Sample) -> Limits:
        limits, slack = super()._limits(sample), SLACK * (self.missing == "fractional")
        return Limits(limits.max_depth, limits.min_split - slack, limits.min_leaf - slack)

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Any:
        raise NotImplementedError

    def _threshold(self, sample: Sample) -> float:
        """Minus the log of the least score that makes a split."""
        return np.inf

    def _prune(self, sample: Sample, grower: Grower, tree: Tree, reached: Reached) -> None:
        """Cut the fitted tree back."""

    def _fit(self, sample: Sample) -> None:
        grower = self._grower(sample)
        tree, reached = self._grow(sample, grower, sample.counts, in_full=True)
        self.tree_, self.estimates_ = tree, self._estimates(sample, tree, reached)
        self._prune(sample, grower, tree, reached)

    def _grower(self, sample: Sample, codes: Codes | None = None) -> Grower:
        codes = codes or sample.codes(Binning(None))
        criterion = self._criterion(sample, *np.zeros((2, len(sample.counts))))
        judge = Improvement(known_only=self.missing in ("surrogate", "fractional"))
        limits = self._limits(sample)
        splitter = Splitter.two_way(codes, criterion, judge, Cut.HALFWAY, limits.min_leaf)
        most = whole_number("max_surrogates", self.max_surrogates, 0, 100)
        most *= self.missing == "surrogate"
        return Grower.of(splitter, sample.usable, limits, self._threshold(sample), most)

    def _grow(
        self, sample: Sample, grower: Grower, counts: np.ndarray, in_full: bool
    ) -> tuple[Tree, Reached]:
        """A tree on so many cases of each row. Only `in_full` has candidates and all surrogates."""
        criterion = grower.splitter.statistic
        criterion.counts[:] = counts
        criterion.weights[:] = counts if sample.weights is None else counts * sample.weights
        if self.missing == "fractional" and not grower.splitter.codes.matrix[sample.usable].all():
            return self._grow_with_fractions(sample, grower, counts, in_full)
        grown = grower.grow(in_full, in_full or not grower.splitter.codes.matrix.all())
        tree, order = self._as_tree(sample, grown)
        sapling = grown.sapling
        reached = Reached.of(
            tree, sapling.rows.copy(), sapling.spans[order], counts, sample.weights
        )
        return with_shares(tree, reached) if self.missing == "fractional" else tree, reached

    def _grow_with_fractions(
        self, sample: Sample, grower: Grower, counts: np.ndarray, in_full: bool
    ) -> tuple[Tree, Reached]:
        weights = np.ones(len(counts)) if sample.weights is None else sample.weights
        grown, leaf, (rows, counts) = grow_with_fractions(grower, counts, weights, in_full)
        reached = Reached(rows, leaf, counts, None if sample.weights is None else weights[rows])
        return with_shares(self._as_tree(sample, grown)[0], reached), reached

    def _as_tree(self, sample: Sample, grown: Grown) -> tuple[Tree, np.ndarray]:
        tree, order = Tree.of_notes(sample.schema, *grown.parts())
        tree = replace(tree, candidates=grown.candidates)  # those nodes were made breadth-first
        if self.missing == "impute":
            return with_imputation(tree, sample.fills), order
        if self.missing == "surrogate" and grown.surrogates is not None:
            surrogates = np.zeros((len(tree), grown.surrogates.shape[1]), grown.surrogates.dtype)
            surrogates["predictor"] = -1
            surrogates[~tree.is_leaf] = grown.surrogates[order[~tree.is_leaf]]
            tree = replace(tree, missing="surrogate", surrogates=surrogates)
        return tree, order
