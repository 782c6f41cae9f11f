"""The study that `analyze` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattrees.analysis.comparison import compare
from stattrees.analysis.dependence import Dependence
from stattrees.analysis.gains import Assessment
from stattrees.analysis.held_out_importance import held_out_importance
from stattrees.analysis.honest import HeldOut, honest
from stattrees.analysis.importance import importance_table
from stattrees.analysis.leaves import EXPLORATORY, leaves_table
from stattrees.analysis.risk_groups import RiskGroups, risk_groups
from stattrees.analysis.roles import Roles
from stattrees.analysis.shrinkage import corrected_leaves
from stattrees.analysis.split_complexity import Pruner, prune
from stattrees.analysis.stability import Stability, stability
from stattrees.analysis.validation import Validation, validate
from stattrees.estimators.boosting import Boosted
from stattrees.estimators.forests import RandomForest
from stattrees.estimators.out_of_bag import OutOfBag
from stattrees.estimators.rule_sets import RuleSetClassifier
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import time_points

if TYPE_CHECKING:
    from stattrees.analysis.interactions import InteractionReport


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A fitted model together with its rows. `print` it for a summary.

    Attributes
    ----------
    model : estimator
        Holds aggregates only, so it can be shared without the rows.
    data : DataFrame
        The columns used.
    roles : Roles
        The names of the outcome's columns, the weights and the design.
    predictors : list
        The names of the others.
    notices : list of str
        Every row and column left out, with the reason, and every choice made unasked.
    pruning : DataFrame or None
        After `prune`, the sequence of subtrees.
    """

    model: Any
    data: pd.DataFrame
    roles: Roles
    predictors: list[Any]
    notices: list[str]
    pruning: pd.DataFrame | None = None
    pruner: Pruner | None = None

    def nodes(self) -> pd.DataFrame:
        """One row per node of a single tree, with its test or its reason for stopping.

        Returns
        -------
        DataFrame
            Breadth-first from `node` 0: `parent`, `depth`, `rule`, `n`, the split's `predictor`,
            `statistic`, `df` and p-values, and a leaf's `stop_reason`.
        """
        return self._tree("nodes").nodes()

    def leaves(self, reference: int | None = None, **options: Any) -> pd.DataFrame:
        """One row per leaf, with exploratory estimates. See `honest` for ones to publish.

        Parameters
        ----------
        reference : int, optional
            For survival: the leaf with which Cox's hazard ratios compare the others. By default the
            one with the lowest hazard among those with events.
        **options
            For survival: `times` at which to read the curves, and the restricted mean's `horizon`.

        Returns
        -------
        DataFrame
            `node`, `rule`, `n`, the estimates with 95% limits, and their `basis`.
        """
        return leaves_table(self._tree("leaves"), reference, EXPLORATORY, **options)

    def risk_groups(
        self,
        n_groups: int | None = None,
        *,
        alpha: float | None = None,
        times: Any = (),
        horizon: float | None = None,
    ) -> RiskGroups:
        """A survival tree's leaves, merged into ordered groups.

        Leaves are sorted by risk, and the least different neighbours are merged again and again.

        Parameters
        ----------
        n_groups : int, optional
            Stop when so many remain.
        alpha : float, optional
            Or else stop when all neighbours differ at this level, by default 0.05.
        times, horizon
            As in `leaves`.

        Returns
        -------
        RiskGroups
            See its `table` and `assign(X)`.
        """
        return risk_groups(self, n_groups, alpha, times, horizon)

    def honest(self, share: float = 0.5, *, random_state: int = 0) -> HeldOut:
        """Hold out some cases, grow the tree anew on the rest, and estimate on those held out.

        Parameters
        ----------
        share : float, default 0.5
            Of the cases, or of a survey's clusters, to hold out.
        random_state : int, default 0

        Returns
        -------
        HeldOut
            See its `leaves()`, or print it.
        """
        return honest(self, share, random_state)

    def corrected_leaves(
        self, n_resamples: int | None = None, *, random_state: int = 0
    ) -> pd.DataFrame:
        """The leaves' estimates, shrunk by as much as those of bootstrap trees are too extreme.

        Parameters
        ----------
        n_resamples : int, optional
            By default 100, and fewer above 10,000 rows.
        random_state : int, default 0

        Returns
        -------
        DataFrame
            Per leaf: each estimate, the same with `_corrected`, and the factor `shrinkage`.
        """
        return corrected_leaves(self, n_resamples, random_state)

    def prune(
        self, penalty: float = 4, *, data: Any = None, n_resamples: int = 25, random_state: int = 0
    ) -> "Analysis":
        """Cut a significance tree back to the subtree of best split complexity.

        Parameters
        ----------
        penalty : float, default 4
            The chi-square that each degree of freedom must earn. 4 is about a test at 5%.
        data : DataFrame or path, optional
            A test sample in which to measure the splits.
        n_resamples : int, default 25
            Without `data`, the bootstrap samples from which the splits' optimism is estimated.
        random_state : int, default 0

        Returns
        -------
        Analysis
            A new study, whose `pruning` lists all the subtrees.
        """
        return prune(self, penalty, data, n_resamples, random_state)

    def validate(
        self,
        n_repeats: int | None = None,
        n_folds: int | None = None,
        data: Any = None,
        *,
        times: Any = None,
        n_groups: int = 5,
        random_state: int = 0,
    ) -> Validation:
        """Discrimination, error and calibration on unseen cases, beside the apparent figures.

        Parameters
        ----------
        n_repeats, n_folds : int, optional
            By default 10 repeats of 10 folds, and less for large tables and for forests.
        data : DataFrame or path, optional
            Score the fitted model on this table, in place of cross-validation.
        times : list of float, optional
            At which survival curves are scored. By default the deciles of the event times.
        n_groups : int, default 5
            The most groups in the calibration table.
        random_state : int, default 0

        Returns
        -------
        Validation
            See its `scores` and `calibration`, or print it.
        """
        return validate(self, n_repeats, n_folds, data, times, n_groups, random_state)

    def stability(
        self, n_resamples: int | None = None, *, share: float = 0.632, random_state: int = 0
    ) -> Stability:
        """How often predictors, cuts and leaves recur in trees grown on subsamples.

        Parameters
        ----------
        n_resamples : int, optional
            By default 1,000, and fewer where trees take long to grow.
        share : float, default 0.632
            Of the cases, or of a survey's clusters, in each subsample.
        random_state : int, default 0

        Returns
        -------
        Stability
            See its `predictors`, `cuts`, `sizes` and `leaves`, or print it.
        """
        return stability(self, n_resamples, share, random_state)

    def candidates(self, node: int = 0) -> pd.DataFrame:
        """One row per predictor tried at a node, best first.

        Parameters
        ----------
        node : int, default 0
            As numbered in `nodes`.

        Returns
        -------
        DataFrame
            Each `predictor` with its `groups`, test and p-values. Empty if none was tried.
        """
        return self._tree("candidates").candidates(node)

    def interactions(self, max_pairs: int = 10, max_rows: int = 12_000) -> "InteractionReport":
        """Test whether the predictors that the tree nests interact, and table its splits.

        Parameters
        ----------
        max_pairs : int, default 10
            The most pairs to examine.
        max_rows : int, default 12000
            The regressions take at most so many distinct rows, and fewer for survival or several
            classes. A notice says if they took a sample.

        Returns
        -------
        InteractionReport
            See its `pairs` and `effects`, or print it.
        """
        from stattrees.analysis.interactions import interaction_report

        return interaction_report(self, max_pairs, max_rows)

    def collapse(self, *nodes: int) -> "Analysis":
        """Make leaves of some nodes.

        Parameters
        ----------
        *nodes : int
            As numbered in `nodes`.

        Returns
        -------
        Analysis
            A new study, in which later nodes are renumbered.
        """
        return replace(self, model=self._tree("collapse").collapse(*nodes))

    def plot(
        self, kind: Any = None, path: str | PathLike[str] | None = None, **options: Any
    ) -> Any:
        """Draw a figure.

        Parameters
        ----------
        kind : str, optional
            For a tree: "tree" (the default), "curves", "effects" or "stability". For an ensemble:
            "importance" (the default) or a forest's "error". For both: "gains", "interactions",
            "dependence", "calibration", "comparison" or "boundary". A file name in its place
            gets the default figure.
        path : str or Path, optional
            Also write the figure to this .png, .svg or .pdf file.
        **options
            Those of the chart and of the method whose result it draws. For "tree", see
            `SurvivalTree.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from stattrees.output.figures.kinds import plot

        return plot(self, kind, path, options)

    def gains(
        self, cls: Any = None, *, by: str = "leaf", data: Any = None, step: int = 10
    ) -> pd.DataFrame:
        """Where a class is concentrated: response, gain and index, best first, and cumulated.

        Parameters
        ----------
        cls : optional
            By default the second of two classes. A numeric target takes none, and gets means.
        by : {"leaf", "percentile"}
            One row per leaf, or per `step` percent of the cases in order of their prediction.
        data : DataFrame or path, optional
            Held-out cases, with the study's columns. Leaves keep their training order. Without
            it, a forest is judged by its out-of-bag predictions.
        step : int, default 10

        Returns
        -------
        DataFrame
            `n`, `share`, `response` or `mean`, `gain` and `index`; then the same, cumulated.

        Examples
        --------
        >>> import stattrees as st
        >>> study = st.analyze("data/titanic.csv", target="survived", max_depth=1)
        >>> study.gains()["index"].round().tolist()
        [190.0, 50.0]
        """
        return Assessment.of(self, data).gains(cls, by, step)

    def risk(self, data: Any = None) -> pd.Series:
        """The mean misclassification cost, or the mean squared error.

        Parameters
        ----------
        data : DataFrame or path, optional
            Held-out cases, as in `gains`.

        Returns
        -------
        Series
            `risk`, its `standard_error`, and `n`.
        """
        return Assessment.of(self, data).risk()

    def classification_table(self, data: Any = None) -> pd.DataFrame:
        """Observed against predicted classes.

        Parameters
        ----------
        data : DataFrame or path, optional
            Held-out cases, as in `gains`.

        Returns
        -------
        DataFrame
            Per `observed` class: `n`, its cases or population by predicted class, and
            `share_correct`.
        """
        return Assessment.of(self, data).classification_table()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, without the rows, for `stattrees.load`.

        Parameters
        ----------
        path : str or Path
        """
        self.model.save(path)

    def tree(self, k: int) -> SingleTree:
        """One tree of a forest.

        Parameters
        ----------
        k : int
            Counted from 0.

        Returns
        -------
        estimator
            A fitted single tree that holds the cases drawn for it.
        """
        return self._forest("tree").tree(k)

    def out_of_bag(self, times: Any = None) -> pd.Series:
        """A forest's accuracy on the cases that its trees were not grown on.

        Parameters
        ----------
        times : list of float, optional
            For survival: Brier scores are averaged over these. By default the event times' deciles.

        Returns
        -------
        Series
            `score` (accuracy, R² or concordance), then `brier` and `brier_skill` or
            `squared_error`, and `rows_never_out_of_bag`, which the others leave out.
        """
        return self._bag("out_of_bag").accuracy(times)

    def oob_predictions(self, times: Any = None) -> pd.DataFrame:
        """For each row of `data`, the prediction of the trees that were not grown on it.

        Parameters
        ----------
        times : list of float, optional
            At which to add survival, or under competing risks incidence, to the risk.

        Returns
        -------
        DataFrame
            Class probabilities, the mean or the risk. NaN for a row that was left out of the fit
            or was never out of bag.
        """
        return self._bag("oob_predictions").table(times).set_axis(self.data.index)

    def error_curve(self, times: Any = None) -> pd.DataFrame:
        """How a forest's out-of-bag error falls as trees are added.

        Parameters
        ----------
        times : list of float, optional
            For survival: Brier scores are averaged over these. By default the event times' deciles.

        Returns
        -------
        DataFrame
            `error` and the columns of `out_of_bag` for the first `n_trees`, at about 30 counts.
        """
        return self._bag("error_curve").error_curve(times)

    def importance(self, times: Any = None) -> pd.DataFrame:
        """An ensemble's predictors, by the loss that permuting each one adds.

        A forest uses its out-of-bag cases; see `ForestClassifier.importance`. A boosted model or
        a rule set is cross-validated in five folds, until 10,000 cases have been tested.

        Parameters
        ----------
        times : list of float, optional
            For survival: Brier scores are averaged over these. By default the event times' deciles.

        Returns
        -------
        DataFrame
            Each `predictor`, most important first, with its `importance` and `standard_error`.
            A forest adds `minimal_depth` and `share_of_trees`.
        """
        if isinstance(self.model, Boosted | RuleSetClassifier):
            if times is not None:
                raise InputError("times applies to a survival outcome only. Leave it out.")
            return held_out_importance(self)
        return importance_table(self._bag("importance"), times)

    def partial_dependence(
        self,
        predictors: Any,
        times: Any = None,
        *,
        values: Any = None,
        n_points: int = 20,
        max_cases: int | None = 1000,
    ) -> pd.DataFrame:
        """The mean prediction if every case had given values of one or more predictors.

        Parameters
        ----------
        predictors : str or list of str
        times : list of float, optional
            For survival. By default the quartiles of the event times.
        values : list or {predictor: list}, optional
            By default every level, or `n_points` quantiles, and missing if it occurs.
        n_points : int, default 20
        max_cases : int or None, default 1000
            With more distinct rows than this, the mean is over a fixed sample of so many cases.

        Returns
        -------
        DataFrame
            Each combination of values, with its class probabilities, mean, or survival at
            `times`. Under competing risks, incidence takes the place of survival.
        """
        return self._dependence(times, max_cases).table(predictors, values, n_points)

    def interaction_strength(
        self, predictors: Any = None, times: Any = None, *, max_cases: int | None = 150
    ) -> pd.DataFrame:
        """How far each pair's joint partial dependence is from the sum of its parts.

        Parameters
        ----------
        predictors : list of str, optional
            By default an ensemble's five most important, or the first five that a tree splits on.
        times, max_cases
            As in `partial_dependence`. Time grows with the square of `max_cases`.

        Returns
        -------
        DataFrame
            Per `first` and `second` predictor, strongest first: `strength`, the root mean square
            of that gap, and Friedman's `h_squared`, its square as a share of their joint variance.
        """
        if predictors is None:
            is_tree = isinstance(self.model, SingleTree)
            ranked = (self.nodes() if is_tree else self.importance(times))["predictor"]
            predictors = ranked.dropna().unique()[:5]
        elif len(as_list(predictors)) < 2:
            raise InputError("An interaction takes two predictors. Name at least two, or none.")
        return self._dependence(times, max_cases).interactions(as_list(predictors))

    def compare(
        self,
        models: Any = None,
        *,
        n_folds: int = 10,
        n_repeats: int = 1,
        times: Any = None,
        random_state: int = 0,
    ) -> pd.DataFrame:
        """Cross-validate the study's model and others on the same folds.

        Parameters
        ----------
        models : list or {name: model}, optional
            Estimators and pipelines of stattrees, scikit-learn or scikit-survival, or names such
            as "cart". By default the significance trees, the impurity trees and a forest.
        n_folds, n_repeats : int, default 10 and 1
        times : list of float, optional
            At which survival curves are scored. By default the deciles of the event times.
        random_state : int, default 0

        Returns
        -------
        DataFrame
            One row per `model`, the study's first: `accuracy` and `brier`, `r_squared`, or
            `concordance` and `brier_skill`. Each has its difference from the study's model with
            a 95% interval (`_diff`, `_diff_low`, `_diff_high`). Then `leaves`, `fit_seconds`,
            `stability` (the adjusted Rand index between folds' trees), and the
            `problem` of a model that failed.
        """
        return compare(self, models, n_folds, n_repeats, times, random_state)

    def _tree(self, method: str) -> Any:
        if not isinstance(self.model, SingleTree):
            remedy = f", or tree(0).{method}() for one of its trees"
            has_it = isinstance(self.model, RandomForest) and hasattr(SingleTree, method)
            raise InputError(
                f"{method}() describes a single tree, and this study holds a "
                f"{type(self.model).__name__}. Use importance(){remedy if has_it else ''}."
            )
        return self.model

    def _forest(self, method: str) -> RandomForest:
        if not isinstance(self.model, RandomForest):
            raise InputError(
                f"{method}() describes a forest, and this study holds a "
                f"{type(self.model).__name__}. Call analyze with model='forest'."
            )
        return self.model

    @cached_property
    def _X(self) -> pd.DataFrame:
        return self.data[self.predictors]

    @cached_property
    def _sample(self) -> Sample:
        y = self.roles.outcome(self.data, self.model._outcome == "classes")
        return self.model._sample(self._X, y, **self.roles.weights(self.data))

    def _bag(self, method: str) -> OutOfBag:
        return self._forest(method)._out_of_bag(self._sample)

    def _dependence(self, times: Any, max_cases: int | None) -> Dependence:
        X = self._X.iloc[self._sample.source_rows]
        return Dependence(self.model, X, self._sample, times, max_cases)

    def summary(self, times: Sequence[float] = ()) -> str:
        """The printout: the model, its evidence, and the notices.

        Parameters
        ----------
        times : list of float, optional
            At which a survival tree shows survival, and a forest is scored.

        Returns
        -------
        str
        """
        from stattrees.output.forest_text import forest_study_text
        from stattrees.output.other_text import boosted_text, rule_set_text
        from stattrees.output.tree_text import tree_text

        if len(points := time_points(times)) and self.roles.time is None:
            raise InputError("times applies to a survival outcome only. Leave it out.")
        if isinstance(self.model, SingleTree):
            return tree_text(self.model, self.notices, points.tolist())
        if isinstance(self.model, Boosted | RuleSetClassifier):
            text = boosted_text if isinstance(self.model, Boosted) else rule_set_text
            return text(self.model, self.notices)
        bag, at = self._bag("summary"), points if len(points) else None
        results = (bag.accuracy(at), importance_table(bag, at)) if bag.has_cases else None
        return forest_study_text(self.model, results, self.notices, points.tolist())

    def report(self, path: str | PathLike[str], times: Sequence[float] = ()) -> None:
        """Write the findings, tables, figures and methods as one page or workbook.

        Parameters
        ----------
        path : str or Path
            Ends in .html or .xlsx.
        times : list of float, optional
            As in `summary`.
        """
        from stattrees.output.report import write_report

        write_report(self, path, times)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str | None:
        from stattrees.output.report.notebook import model_html

        return model_html(self.model, self.notices)
