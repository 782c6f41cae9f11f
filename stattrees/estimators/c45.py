"""C4.5 (Quinlan 1993, release 8), and ID3 as a special case."""

from typing import Any, ClassVar

import numpy as np

from stattrees.estimators.base import parameters
from stattrees.estimators.impurity import MISSING, ImpurityTree
from stattrees.estimators.predictions import ClassificationTree
from stattrees.growth.gain_ratio import PASSED_OVER, GainRatio
from stattrees.growth.splitter import Cut
from stattrees.growth.stepwise import Grower
from stattrees.growth.stopping import Stop
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of, share
from stattrees.stats.impurity import Impurity
from stattrees.tree.error_pruning import prune_by_errors
from stattrees.tree.estimates import Reached
from stattrees.tree.mixing import with_shares
from stattrees.tree.routing import with_imputation
from stattrees.tree.tree import Tree


@parameters()
class C45Classifier(ClassificationTree, ImpurityTree):
    """A C4.5 tree: a branch per level, thresholds on numbers, and pruning by estimated errors.

    Parameters
    ----------
    criterion : {"gain_ratio", "entropy"}, default "gain_ratio"
        "entropy" is plain information gain, which without pruning gives ID3.
    confidence : float or None, default 0.25
        The tail probability of the upper limit on a leaf's errors. Smaller values prune more,
        and None prunes nothing.
    max_depth : int, optional
    min_samples_split : int or float, default 2
    min_samples_leaf : int or float, default 2
        At least two branches of a split have so many cases. A float is a share of all cases.
    missing : str, default "fractional"
        A case with an unknown value goes down every branch. Or "branch", "complete_cases",
        "complete_variables" or "impute", as in the other impurity trees.
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "cloud"] * 4})
    >>> C45Classifier().fit(X, ["out", "in", "out"] * 4).leaves()["rule"].tolist()
    ['sky = cloud', 'sky = rain', 'sky = sun']
    """

    max_surrogates: ClassVar[int] = 0  # type: ignore[misc]
    criterion: str = "gain_ratio"
    confidence: float | None = 0.25
    min_samples_leaf: float = 2
    missing: str = "fractional"

    def _sample(self, X: Any, y: Any, freq_weight: Any = None, **options: Any) -> Sample:
        one_of("criterion", self.criterion, ("gain_ratio", "entropy"))
        if self.confidence is not None:
            share("confidence", self.confidence)
        if self.missing == "surrogate":
            others = ", ".join(repr(way) for way in MISSING if way != "surrogate")
            raise InputError(
                "C45Classifier cannot use missing='surrogate': surrogates stand in for two-way "
                f"splits only. Use CARTClassifier, or one of {others}."
            )
        return super()._sample(X, y, freq_weight, **options)

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Impurity:
        classes = sample.classes
        return Impurity.of("entropy", classes.codes, len(classes.labels), counts, weights)

    def _threshold(self, sample: Sample) -> float:
        return PASSED_OVER

    def _grower(self, sample: Sample, codes: Codes | None = None) -> Grower:
        grower = super()._grower(sample, codes)
        judge = GainRatio(bool(self.criterion == "gain_ratio"), bool(self.missing == "fractional"))
        splitter = grower.splitter._replace(judge=judge, cut=Cut.OBSERVED.value)
        return Grower(grower.sapling, splitter, grower.plan, None)

    def _prune(self, sample: Sample, grower: Grower, tree: Tree, reached: Reached) -> None:
        if self.confidence is None:
            return
        # Subtrees that correct no error in training go first.
        totals = self.estimates_.totals
        correct = totals.max(axis=1)
        corrected = tree.summed_up(correct * tree.is_leaf) - correct
        tree, _ = tree.cut_back(corrected <= 1e-9 * correct, Stop.PRUNED)
        tree, reached = prune_by_errors(tree, sample, grower.splitter.codes, float(self.confidence))
        if self.missing == "fractional":
            tree = with_shares(tree, reached)
        if self.missing == "impute":
            tree = with_imputation(tree, sample.fills)
        self.tree_, self.estimates_ = tree, self._estimates(sample, tree, reached)
