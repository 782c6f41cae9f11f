"""The three significance trees."""

import math
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from stattrees.estimators.base import parameters
from stattrees.estimators.predictions import ClassificationTree, KaplanMeierTree, RegressionTree
from stattrees.estimators.single_tree import SingleTree
from stattrees.growth.binary import Binary
from stattrees.growth.groups import Groups
from stattrees.growth.guided import GuidedGrowth
from stattrees.growth.judge import Significance
from stattrees.growth.merging import Merging
from stattrees.growth.resplit import Resplit
from stattrees.growth.sapling import Sapling
from stattrees.growth.splitter import Candidates, Cut, Splitter
from stattrees.growth.stopping import Limits
from stattrees.growth.tally import Tally
from stattrees.inputs.binning import Binning
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import InputError
from stattrees.inputs.forcing import MAX_GIVEN_BRANCHES, read_orders
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of, share, survival_test, whole_number
from stattrees.stats import survey
from stattrees.stats.chi_square import ChiSquare
from stattrees.stats.f_test import FTest
from stattrees.stats.life_table import LifeTable
from stattrees.stats.log_rank import LogRank
from stattrees.stats.row_effects import RowEffects
from stattrees.stats.survey_tests import Survey
from stattrees.tree.domains import design_based
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree

SPSS_DEFAULTS: dict[str, Any] = {
    "alpha_merge": 0.05,
    "adjust": "kass",
    "max_depth": 3,
    "min_samples_split": 100,
    "min_samples_leaf": 50,
    "conventions": "spss",
}

SHARED_PARAMETERS = """
    alpha : float, default 0.05
        A node is split if its best adjusted p-value is at most this.
    alpha_merge : float, default 0.01
        Two categories are merged while the p-value between them is above this.
    split : {"multiway", "exhaustive", "binary"}, default "multiway"
        CHAID merging, exhaustive CHAID, or two-way cuts at exact values.
    adjust : {"family", "kass", "none"}, default "family"
        "family" keeps the chance of splitting a node without any effect at most `alpha`.
        "kass" is the classical rule, which allows for merging but not for many predictors.
    max_depth : int, optional
    min_samples_split, min_samples_leaf : int or float, default 30 and 15
        The fewest cases in a node to be split, and in a branch. A float is a share of all cases.
    n_bins : int, default 10
        Continuous predictors are cut into so many bins before merging. Binary splits use none.
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.
    alpha_resplit : float, optional
        After each merge, split the new group again if its parts differ at this level.
    force : str or dict, optional
        A column forces the first split. A dict maps paths to a column, a `Split`, or None for a
        leaf. A path holds one value per split on the way down, or `...` for any branch.
        Forced splits are made whatever `alpha`, `max_depth` and `min_samples_split` say.
    symmetric : bool, default False
        Let the nodes of each level share one predictor.
"""


@parameters()
class SignificanceTree(SingleTree):
    _takes_design = True
    alpha: float = 0.05
    alpha_merge: float = 0.01
    split: str = "multiway"
    adjust: str = "family"
    max_depth: int | None = None
    min_samples_split: float = 30
    min_samples_leaf: float = 15
    n_bins: int = 10
    scales: dict[Any, str] | None = None
    alpha_resplit: float | None = None
    force: Any = None
    symmetric: bool = False

    def _statistic(self, sample: Sample, max_groups: int) -> Any:
        raise NotImplementedError

    def _design_based(self, sample: Sample, max_groups: int, kind: int, **outcome: Any) -> Survey:
        test, default = self.get_params()["test"], type(self)().get_params()["test"]
        if test not in (default, "logrank") and not self._as_spss():
            raise InputError(
                f"test={test!r} has no design-based form. Leave test out when you give "
                "survey_weight, strata or cluster."
            )
        assert sample.weights is not None and sample.design is not None
        return Survey.of(kind, sample.counts, sample.weights, sample.design, max_groups, **outcome)

    def _fit(self, sample: Sample) -> None:
        tree, sapling = self._grow(sample)
        reached = Reached.of(tree, sapling.rows, sapling.spans, sample.counts, sample.weights)
        self.tree_, self.estimates_ = tree, self._estimates(sample, tree, reached)
        if sample.design:
            parts = tree, reached, sample.outcome
            self.estimates_ = design_based(sample.design, self.estimates_, *parts)

    def _grow(self, sample: Sample) -> tuple[Tree, Sapling]:
        limits = self._limits(sample)
        orders = read_orders(self.force, sample.schema)
        symmetric = one_of("symmetric", self.symmetric, (False, True))
        splitter = self._splitter(sample, limits)
        growth = GuidedGrowth(sample, splitter, limits, self.alpha, orders, symmetric)
        sapling = growth.grow()
        return Tree.of(sample.schema, sapling, growth.decisions), sapling

    def _splitter(self, sample: Sample, limits: Limits) -> Splitter:
        two_way = one_of("split", self.split, ("multiway", "exhaustive", "binary")) == "binary"
        judge = Significance.of(
            one_of("adjust", self.adjust, ("family", "kass", "none")),
            share("alpha", self.alpha),
            len(sample.usable),
        )
        n_bins = whole_number("n_bins", self.n_bins, 2, 1000)
        codes = sample.codes(Binning(None if two_way else n_bins, self._as_spss()))
        n_codes = np.diff(codes.starts)
        max_groups = 1 + int(n_codes[~(codes.ordered & two_way)].max(initial=MAX_GIVEN_BRANCHES))
        max_slots = max(int(n_codes.max()), max_groups)
        statistic = self._statistic(sample, max_groups)
        binary = Binary.of(limits.min_leaf, max_slots, max_groups, statistic.width)
        work = Tally.of(len(sample.counts), max_slots, max_groups, statistic.width)
        search = self._search(binary, codes, statistic.pair_width)
        cut = (Cut.HALFWAY if two_way else Cut.TOP_OF_BIN).value
        return Splitter(codes, statistic, search, judge, cut, work, Candidates.of(codes, two_way))

    def _search(self, binary: Binary, codes: Codes, pair_width: int) -> Binary | Merging:
        alpha_merge = share("alpha_merge", self.alpha_merge)
        if self.alpha_resplit is not None:
            if self.split != "multiway":
                raise InputError("alpha_resplit applies to split='multiway' only. Leave it out.")
            if share("alpha_resplit", self.alpha_resplit) > alpha_merge:
                raise InputError(
                    f"alpha_resplit is above alpha_merge ({alpha_merge}), so it would undo "
                    "merges as they are made. Lower it, or raise alpha_merge."
                )
        if self.split == "binary":
            return binary
        n_codes = int(np.diff(codes.starts).max())
        return Merging(
            log_alpha_merge=math.log(alpha_merge),
            exhaustive=self.split == "exhaustive",
            ibm_multiplier=self._as_spss(),
            thorough=self.adjust == "family",
            groups=Groups.of(n_codes, pair_width),
            binary=binary,
            resplit=Resplit.of(self.alpha_resplit, n_codes, pair_width)
            if self.alpha_resplit
            else None,
        )


@parameters()
class _Chaid(SignificanceTree):
    conventions: str = "default"

    def _as_spss(self) -> bool:
        return one_of("conventions", self.conventions, ("default", "spss")) == "spss"


@parameters(SHARED_PARAMETERS)
class CHAIDClassifier(ClassificationTree, _Chaid):
    """A classification tree grown by chi-square tests.

    Parameters
    ----------
    {shared}
    test : {"pearson", "likelihood_ratio"}, default "pearson"
        For a nominal target.
    target_scale : {"nominal", "ordinal"}, optional
        An ordinal target takes Goodman's row-effects test, which looks for a shift along the
        order. By default an ordered categorical with three or more classes is ordinal.
    costs : dict, DataFrame or array, optional
        {(true class, predicted class): cost}. Costs change predictions, not growth.
    conventions : {"default", "spss"}, default "default"
        "spss" takes SPSS's binning, rounding of weights and exhaustive multiplier. See `spss`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> CHAIDClassifier().fit(X, y).nodes().loc[0, "predictor"]
    'petal width (cm)'
    """

    test: str = "pearson"
    target_scale: str | None = None
    costs: Any = None

    @classmethod
    def spss(cls, **overrides: Any) -> Self:
        """An estimator with the defaults and conventions of SPSS's TREE command."""
        return cls(**SPSS_DEFAULTS | overrides)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Ten bins are too coarse for the accuracy that scikit-learn asks on its 300 test points.
        tags.classifier_tags.poor_score = self.split != "binary"
        return tags

    def _statistic(self, sample: Sample, max_groups: int) -> Any:
        outcome = sample.classes
        likelihood_ratio = one_of("test", self.test, ("pearson", "likelihood_ratio")) != "pearson"
        scale = one_of("target_scale", self.target_scale, (None, "nominal", "ordinal"))
        is_ordered = outcome.places is not None and len(outcome.labels) > 2
        self.test_ = self.test
        if scale == "ordinal" or (scale is None and is_ordered):
            self.test_ = "mean_scores" if sample.design else "row_effects"
            codes, scores = outcome.codes, outcome.scores()
            if sample.design:
                return self._design_based(sample, max_groups, survey.MEANS, y=scores[codes])
            return RowEffects.of(codes, scores, sample.counts, max_groups, self._as_spss())
        if sample.design:
            return self._design_based(sample, max_groups, survey.CLASSES, label=outcome.codes)
        return ChiSquare.of(outcome.codes, len(outcome.labels), sample.counts, likelihood_ratio)


@parameters(SHARED_PARAMETERS)
class CHAIDRegressor(RegressionTree, _Chaid):
    """A regression tree grown by F tests of means.

    Parameters
    ----------
    {shared}
    test : {"robust", "f"}, default "robust"
        "robust" takes whichever of the classical F test and Welch's has the larger p-value, so
        that unequal spread alone causes no split. "f" is the classical test.
    conventions : {"default", "spss"}, default "default"
        "spss" takes SPSS's binning, rounding of weights, exhaustive multiplier and infinite F.
        See `spss`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> CHAIDRegressor(split="binary", max_depth=1).fit(X, y).leaves()["n"].sum().item()
    442
    """

    test: str = "robust"

    @classmethod
    def spss(cls, **overrides: Any) -> Self:
        """An estimator with the defaults and conventions of SPSS's TREE command."""
        settings: dict[str, Any] = SPSS_DEFAULTS | {"test": "f"} | overrides
        return cls(**settings)

    def _statistic(self, sample: Sample, max_groups: int) -> Any:
        welch = one_of("test", self.test, ("robust", "f")) == "robust"
        outcome = sample.numbers
        if sample.design:
            return self._design_based(sample, max_groups, survey.MEANS, y=outcome.values)
        return FTest.of(outcome.values, sample.counts, welch, self._as_spss())


@parameters(SHARED_PARAMETERS)
class SurvivalTree(KaplanMeierTree, SignificanceTree):
    """A survival tree grown by log-rank tests, with Kaplan-Meier leaves.

    Parameters
    ----------
    {shared}
    test : {"logrank", "gray"}, optional
        Under competing risks, Gray's test compares the incidence of the event, and the log-rank
        test its rate among those still at risk. The default is Gray's where it applies.

    Examples
    --------
    >>> import pandas as pd, stattrees as st
    >>> X = pd.DataFrame({"stage": ["early", "late"] * 20})
    >>> tree = SurvivalTree().fit(X, st.surv(time=[9, 2, 8, 3] * 10, event=[1] * 40))
    >>> tree.predict_survival(X.head(2), times=[2.5]).tolist()
    [[1.0], [0.5]]
    """

    _takes_in_outcome = ("entry", "competing")
    test: str | None = None

    def _statistic(self, sample: Sample, max_groups: int) -> Any:
        outcome = sample.survival
        self.test_ = survival_test(self.test, outcome)
        if outcome.entry is not None or self.test_ == "gray":
            parts = outcome.time, outcome.status, outcome.entry, sample.counts
            return LifeTable.of(*parts, self.test_ == "gray", max_groups)
        if sample.design:
            times = {"y": outcome.time, "event": outcome.event}
            return self._design_based(sample, max_groups, survey.SURVIVAL, **times)
        return LogRank.of(outcome.time, outcome.event, sample.counts, max_groups)
