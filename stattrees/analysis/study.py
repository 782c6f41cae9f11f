"""`analyze`, and the study that it returns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattrees.analysis.choice import choose_model, declared_scales, restrict_to
from stattrees.analysis.comparison import compare
from stattrees.analysis.dependence import Dependence
from stattrees.analysis.gains import Assessment
from stattrees.analysis.held_out_importance import held_out_importance
from stattrees.analysis.honest import HeldOut, honest
from stattrees.analysis.importance import importance_table
from stattrees.analysis.leaves import EXPLORATORY, leaves_table
from stattrees.analysis.risk_groups import RiskGroups, risk_groups
from stattrees.analysis.roles import Roles, as_names, check_columns, choose_predictors
from stattrees.analysis.shrinkage import corrected_leaves
from stattrees.analysis.split_complexity import Pruner, prune
from stattrees.analysis.stability import Stability, stability
from stattrees.analysis.validation import Validation, validate
from stattrees.estimators.base import SingleTree
from stattrees.estimators.boosting import Boosted
from stattrees.estimators.forests import RandomForest
from stattrees.estimators.out_of_bag import OutOfBag
from stattrees.estimators.rule_sets import RuleSetClassifier
from stattrees.inputs.errors import DataWarning, InputError, listed
from stattrees.inputs.files import read
from stattrees.inputs.labels import labels_of, series_on_scale, variable_of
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
    predictors : list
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
        """One row per node, with its test or its reason for stopping."""
        return self._tree("nodes").nodes()

    def leaves(self, reference: int | None = None, **options: Any) -> pd.DataFrame:
        """One row per leaf, with exploratory estimates. See `honest` for ones to publish.

        Survival trees take `times` and `horizon`, and add Cox's hazard ratios against the leaf
        `reference`, by default the one with the lowest hazard among those with events.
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
        """A survival tree's leaves, merged into ordered groups: see `.table` and `.assign(X)`.

        Leaves are sorted by risk. The least different neighbours are merged until all differ at
        `alpha` (0.05), or until `n_groups` remain. `times` and `horizon` are as in `leaves`.
        """
        return risk_groups(self, n_groups, alpha, times, horizon)

    def honest(self, share: float = 0.5, *, random_state: int = 0) -> HeldOut:
        """Hold out a share of the cases, grow the tree anew on the rest, and estimate on those."""
        return honest(self, share, random_state)

    def corrected_leaves(
        self, n_resamples: int | None = None, *, random_state: int = 0
    ) -> pd.DataFrame:
        """The leaves' estimates, shrunk by as much as those of bootstrap trees are too extreme.

        By default there are 100 resamples, and fewer above 10,000 rows.
        """
        return corrected_leaves(self, n_resamples, random_state)

    def prune(
        self, penalty: float = 4, *, data: Any = None, n_resamples: int = 25, random_state: int = 0
    ) -> "Analysis":
        """The study with the subtree of best split complexity. Its `pruning` lists them all.

        Parameters
        ----------
        penalty : float, default 4
            The chi-square that each degree of freedom must earn. 4 is about a test at 5%.
        data : DataFrame or path, optional
            A test sample in which to measure the splits. Without it, their optimism is estimated
            from `n_resamples` bootstrap samples.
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
        """
        return validate(self, n_repeats, n_folds, data, times, n_groups, random_state)

    def stability(
        self, n_resamples: int | None = None, *, share: float = 0.632, random_state: int = 0
    ) -> Stability:
        """How often predictors, cuts and leaves recur in trees grown on a `share` of the cases.

        By default there are 1,000 subsamples, and fewer where trees take long to grow.
        """
        return stability(self, n_resamples, share, random_state)

    def candidates(self, node: int = 0) -> pd.DataFrame:
        """One row per predictor tried at a node, best first."""
        return self._tree("candidates").candidates(node)

    def interactions(self, max_pairs: int = 10, max_rows: int = 12_000) -> "InteractionReport":
        """Test whether the predictors that the tree nests interact, and table its splits.

        The regressions examine at most `max_pairs` pairs, on at most `max_rows` distinct rows.
        """
        from stattrees.analysis.interactions import interaction_report

        return interaction_report(self, max_pairs, max_rows)

    def collapse(self, *nodes: int) -> "Analysis":
        """The same study with the given nodes as leaves."""
        return replace(self, model=self._tree("collapse").collapse(*nodes))

    def plot(
        self, kind: Any = None, path: str | PathLike[str] | None = None, **options: Any
    ) -> Any:
        """Draw a figure, write it to `path` (.png, .svg or .pdf) if given, and return it.

        Parameters
        ----------
        kind : str, optional
            For a tree: "tree" (the default), "curves", "effects" or "stability". For an ensemble:
            "importance" (the default) or a forest's "error". For both: "gains", "interactions",
            "dependence", "calibration", "comparison" or "boundary". A file name in its place
            gets the default figure.
        **options
            Those of the chart and of the method whose result it draws. For "tree", see
            `SurvivalTree.plot`.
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

        Examples
        --------
        >>> study = analyze("data/titanic.csv", target="survived", max_depth=1)
        >>> study.gains()["index"].round().tolist()
        [190.0, 50.0]
        """
        return self._assessment(data).gains(cls, by, step)

    def risk(self, data: Any = None) -> pd.Series:
        """The mean misclassification cost or squared error, its `standard_error`, and `n`."""
        return self._assessment(data).risk()

    def classification_table(self, data: Any = None) -> pd.DataFrame:
        """One row per observed class: its cases, or population, by predicted class."""
        return self._assessment(data).classification_table()

    def _assessment(self, data: Any) -> Assessment:
        if data is None:
            return Assessment.of(self, None)
        named = [column for _, column in self.roles.columns()]
        frame, _ = _load(data, named, self.predictors, [], None)
        self.roles.check(frame)
        check_columns(frame, self.predictors, "predictors")
        if self.roles.target is not None and self.model._outcome == "classes":
            frame = frame.copy(deep=False)
            is_ordered = getattr(self.data[self.roles.target].dtype, "ordered", False)
            _put_on_scale(frame, self.roles.target, "ordinal" if is_ordered else "nominal")
        return Assessment.of(self, frame)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, without the rows, for `stattrees.load`."""
        self.model.save(path)

    def tree(self, k: int) -> SingleTree:
        """Tree k of a forest, counted from 0, as a fitted single tree."""
        return self._forest("tree").tree(k)

    def out_of_bag(self, times: Any = None) -> pd.Series:
        """A forest's accuracy on the cases that its trees were not grown on.

        Holds `score`, then `brier` and `brier_skill` or `squared_error`, and
        `rows_never_out_of_bag`, which the others leave out. For survival, Brier scores are
        averaged over `times`, by default the deciles of the event times.
        """
        return self._bag("out_of_bag").accuracy(times)

    def oob_predictions(self, times: Any = None) -> pd.DataFrame:
        """For each row of `data`, the prediction of the trees that were not grown on it.

        Class probabilities, the mean, or risk and survival at `times`. NaN for a row that was
        left out of the fit or was never out of bag.
        """
        return self._bag("oob_predictions").table(times).set_axis(self.data.index)

    def error_curve(self, times: Any = None) -> pd.DataFrame:
        """`out_of_bag` and its `error` for the first `n_trees` trees, at about 30 counts."""
        return self._bag("error_curve").error_curve(times)

    def importance(self, times: Any = None) -> pd.DataFrame:
        """The predictors, most important first, by the loss that permuting each one adds.

        A forest uses its out-of-bag cases; see `ForestClassifier.importance`. A boosted model or
        a rule set is cross-validated.
        """
        if isinstance(self.model, Boosted | RuleSetClassifier):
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
        max_cases : int or None, default 1000
            With more distinct rows than this, the mean is over a fixed sample of so many cases.
        """
        return self._dependence(times, max_cases).table(predictors, values, n_points)

    def interaction_strength(
        self, predictors: Any = None, times: Any = None, *, max_cases: int | None = 150
    ) -> pd.DataFrame:
        """How far each pair's joint partial dependence is from the sum of its parts.

        `strength` is the root mean square of that gap, in the units of `partial_dependence`.
        `h_squared` is Friedman's statistic: its square as a share of the pair's joint variance.
        By default the pairs are those of a forest's five most important predictors, or of the
        first five that a tree splits on. Time grows with the square of `max_cases`.
        """
        if predictors is None:
            is_tree = isinstance(self.model, SingleTree)
            ranked = (self.nodes() if is_tree else self.importance(times))["predictor"]
            predictors = ranked.dropna().unique()[:5]
        elif len(as_names(predictors)) < 2:
            raise InputError("An interaction takes two predictors. Name at least two, or none.")
        return self._dependence(times, max_cases).interactions(as_names(predictors))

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
            raise InputError(
                f"{method}() describes a single tree, and this study holds a "
                f"{type(self.model).__name__}. Use importance(), or tree(0).{method}() for one of "
                "its trees."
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
    def _sample(self) -> Sample:
        y = self.roles.outcome(self.data, self.model._outcome == "classes")
        return self.model._sample(self.data[self.predictors], y, **self.roles.weights(self.data))

    def _bag(self, method: str) -> OutOfBag:
        return self._forest(method)._out_of_bag(self._sample)

    def _dependence(self, times: Any, max_cases: int | None) -> Dependence:
        X = self.data[self.predictors].iloc[self._sample.source_rows]
        return Dependence(self.model, X, self._sample, times, max_cases)

    def summary(self, times: Sequence[float] = ()) -> str:
        """The printout. At `times`, a survival tree shows survival and a forest is scored."""
        from stattrees.output.forest_text import forest_study_text
        from stattrees.output.other_text import boosted_text, rule_set_text
        from stattrees.output.text import tree_text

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
        """Write the findings, tables, figures and methods as one page (.html) or workbook (.xlsx).

        At `times`, a survival tree shows survival and a forest is scored.
        """
        from stattrees.output.report import write_report

        write_report(self, path, times)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str | None:
        from stattrees.output.report.notebook import model_html

        return model_html(self.model, self.notices)


def analyze(
    data: pd.DataFrame | str | PathLike[str],
    *,
    target: Any = None,
    time: Any = None,
    event: Any = None,
    event_value: Any = None,
    censored: Any = None,
    competing: Any = None,
    entry: Any = None,
    treatment: Any = None,
    predictors: Any = None,
    exclude: Any = None,
    survey_weight: Any = None,
    freq_weight: Any = None,
    strata: Any = None,
    cluster: Any = None,
    model: Any = None,
    sheet: str | int | None = None,
    **settings: Any,
) -> Analysis:
    """Fit a model to named columns of a table.

    Parameters
    ----------
    data : DataFrame or path
    target : str, optional
        A class or numeric outcome. For a survival outcome give `time` and `event` instead.
    time, event : str, optional
        The follow-up time, and the status at that time.
    event_value, censored, competing : optional
        The status codes that mean the event, censoring, and a competing event. See `surv`.
    entry : str, optional
        The time at which each case came under observation.
    treatment : str, optional
        A column with two arms. The tree then looks for groups in which the treatment's effect
        differs. The settings `effect` and `control` are those of `TreatmentTree`.
    predictors, exclude : list of str, optional
        By default every column without a role is a predictor, except identifiers and copies of
        the outcome. Columns named in `predictors` are used without that screening.
    survey_weight, freq_weight, strata, cluster : str, optional
        Columns passed to the model's `fit`.
    model : estimator or {"tree", "spss", "forest"}, optional
        By default the significance tree that suits the outcome. "forest" is the forest that
        suits it, with `random_state=0`. An estimator is copied.
    sheet : str or int, optional
        The sheet to read, if `data` is the path of a workbook.
    **settings
        Parameters of the model, such as `max_depth`. `scales` may also name the target.

    Examples
    --------
    >>> study = analyze("data/titanic.csv", target="survived", max_depth=1)
    >>> study.leaves()["rule"].tolist()
    ['sex = female', 'sex = male']
    """
    roles = Roles(
        target,
        time,
        event,
        event_value,
        censored,
        survey_weight,
        freq_weight,
        strata,
        cluster,
        competing,
        entry,
        treatment,
    )
    scales = declared_scales(model, settings.pop("scales", None))
    named = [column for _, column in roles.columns()] + list(scales)
    frame, notices = _load(data, named, predictors, as_names(exclude), sheet)
    roles.check(frame)
    check_columns(frame, list(scales), "scales")
    if target in scales:
        frame = frame.copy(deep=False)
        _put_on_scale(frame, target, scales[target])
    model, choice = choose_model(frame, roles, model, scales.get(target), settings)
    y = roles.outcome(frame, model._outcome == "classes" and target in scales)
    chosen, screened = choose_predictors(frame, roles, y, model._outcome, predictors, exclude)
    restrict_to(model, chosen, frame, scales)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the study prints them
        model.fit(frame[chosen], y, **roles.weights(frame))
    if time is not None:
        model.outcome_name_ = str(time)
        model.schema_ = replace(model.schema_, outcome_label=variable_of(frame, time).label)
    used = frame[chosen + [column for _, column in roles.columns()]]
    return Analysis(
        model,
        used,
        roles,
        chosen,
        list(dict.fromkeys(choice + notices + screened + model.notices_)),
    )


def _put_on_scale(frame: pd.DataFrame, name: Any, scale: str) -> None:
    frame[name] = series_on_scale(frame[name], scale)
    if scale == "ordinal" and labels_of(frame[name].array):
        frame[name] = frame[name].cat.as_ordered()  # labels come in the order of their codes


def _load(
    data: Any, named: list[Any], predictors: Any, exclude: list[Any], sheet: str | int | None
) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(data, pd.DataFrame):
        if data.columns.has_duplicates:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise InputError(f"Several columns are named {listed(repeated)}. Rename them.")
        if sheet is not None:
            raise InputError("sheet applies to the path of a workbook. Leave it out.")
        check_columns(data, exclude, "exclude")
        return data, list(data.attrs.get("notices", []))
    if not isinstance(data, str | PathLike):
        raise InputError(f"data is a {type(data).__name__}. Give a DataFrame or a file's path.")
    use = None if predictors is None else named + as_names(predictors)
    wanted = use or named
    frame = read(data, use, [name for name in exclude if name not in wanted], sheet=sheet)
    return frame, list(frame.attrs.get("notices", []))
