"""Repeated cross-validation of the whole procedure, and validation on another table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stattrees.analysis.comparison import paired_interval
from stattrees.analysis.external import external_cases
from stattrees.analysis.folds import Cases
from stattrees.analysis.judging import EffectJudge, PredictionJudge
from stattrees.estimators.out_of_bag import DECILES, times_or_quantiles
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import whole_number
from stattrees.tree.estimates import LEVEL

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

_TERMS = ["products", "squares"]
_BOUNDS = dict.fromkeys(("auc", "accuracy", "concordance"), (0, 1))
_BOUNDS |= dict.fromkeys(("brier", "squared_error"), (0, np.inf))  # type: ignore[arg-type]
_BOUNDS |= dict.fromkeys(("brier_skill", "r_squared"), (-np.inf, 1))  # type: ignore[arg-type]
_JACKKNIFE_GROUPS = 20
# By default, tables with more distinct rows than this get 5 folds, and fewer are repeated.
_MANY_ROWS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How well a study's procedure does on cases that it has not seen. `print` it for a summary.

    Attributes
    ----------
    scores : DataFrame
        Indexed by `measure`: the `apparent` value, and the `validated` one with its 95% limits
        `low` and `high`.
    calibration : DataFrame
        `predicted` against `observed`, in groups of unseen cases with similar predictions.
    folds : DataFrame or None
        The measures in each `repeat` and `fold`. None for another table.
    n : int
        The number of cases scored.
    times : ndarray
        At which survival curves were scored.
    notices : list of str
    """

    scores: pd.DataFrame
    calibration: pd.DataFrame
    folds: pd.DataFrame | None
    n: int
    times: np.ndarray
    notices: list[str]

    def __repr__(self) -> str:
        from stattrees.output.validation_text import validation_text

        return validation_text(self)


def validate(
    study: "Analysis",
    n_repeats: int | None,
    n_folds: int | None,
    data: Any,
    times: Any,
    n_groups: int,
    random_state: int,
) -> Validation:
    seed = whole_number("random_state", random_state, 0)
    n_groups = whole_number("n_groups", n_groups, 1)
    if times is not None and study.roles.treatment is not None:
        raise InputError("times does not apply to a treatment tree. Leave it out.")
    own, points = Cases.of(study), times_or_quantiles(times, study._sample, DECILES)
    if data is None:
        cases, notices = own, own.refit_notices
        judge = _judge(cases, points)
        limits, folds, scored, predicted = _cross_validated(cases, judge, n_repeats, n_folds, seed)
    elif n_repeats is not None or n_folds is not None:
        raise InputError("n_repeats and n_folds apply to cross-validation. Leave out them or data.")
    else:
        cases, notices = external_cases(study, data)
        judge, folds, scored = _judge(cases, points), None, cases
        predicted = judge.predict(study.model, cases)
        limits = _jackknifed(predicted, cases, judge, seed)
    used = judge.scorer.times if isinstance(judge, PredictionJudge) else np.empty(0)
    own_judge = judge if data is None else _judge(own, used)
    apparent = own_judge.measure(own_judge.predict(study.model, own), own)
    scores = pd.DataFrame(limits, ["validated", "low", "high"]).T.rename_axis("measure")
    scores.insert(0, "apparent", _with_slope(apparent))
    for name in scores.index.intersection(list(_BOUNDS)):
        scores.loc[name] = scores.loc[name].clip(*_BOUNDS[name])
    if isinstance(judge, EffectJudge) and judge.is_ratio:
        scores.loc["effect_contrast"] = np.exp(scores.loc["effect_contrast"])
        if folds is not None:
            folds["effect_contrast"] = np.exp(folds["effect_contrast"])
    table = judge.calibration(scored, predicted, n_groups)
    return Validation(scores, table, folds, cases.n, used, notices)


def _judge(cases: Cases, times: np.ndarray) -> PredictionJudge | EffectJudge:
    if cases.study.roles.treatment is not None:
        return EffectJudge(cases.study.model)
    judge = PredictionJudge.of(cases, times)
    if len(times) and not len(judge.scorer.times):
        raise InputError("Nobody is followed beyond any of the times. Give earlier times.")
    return judge


def _with_slope(found: dict[str, float]) -> pd.Series:
    slope = found["products"] / found["squares"] if found["squares"] > 0 else np.nan
    return pd.Series(
        {k: v for k, v in found.items() if k not in _TERMS} | {"calibration_slope": slope}
    )


def _cross_validated(
    cases: Cases, judge: Any, n_repeats: int | None, n_folds: int | None, seed: int
) -> tuple[dict[str, Any], pd.DataFrame, Cases, np.ndarray]:
    """Each measure's mean and limits, the folds, and the first repeat's cases and predictions."""
    study = cases.study
    if n_folds is None:
        few = len(cases.rows) > _MANY_ROWS or isinstance(judge, EffectJudge)
        n_folds = max(min(5 if few else 10, cases.n_units), 2)
    if n_repeats is None:
        is_quick = isinstance(study.model, SingleTree) and study.pruner is None
        n_repeats = int(np.clip(_MANY_ROWS // len(cases.rows), 1, 10)) if is_quick else 1
    records, tests, predictions = [], [], []
    for repeat in range(whole_number("n_repeats", n_repeats, 1)):
        for fold, (train, test) in enumerate(cases.folds(n_folds, seed + repeat)):
            predicted = judge.predict(train.refit(), test)
            found = judge.measure(predicted, test)
            records.append({"repeat": repeat, "fold": fold} | found)
            if repeat == 0:
                tests.append(test)
                predictions.append(predicted)
    folds = pd.DataFrame(records)
    limits = {name: paired_interval(folds[name], n_folds) for name in found if name not in _TERMS}
    # A ratio of means varies as its linear approximation does.
    slope = _with_slope(folds[_TERMS].mean().to_dict())["calibration_slope"]
    linear = slope + (folds["products"] - slope * folds["squares"]) / folds["squares"].mean()
    # With splits in only a few folds, their spread says little.
    enough = (folds["squares"] > 0).sum() >= min(len(folds), 5)
    limits["calibration_slope"] = (
        paired_interval(linear, n_folds) if enough else (slope, np.nan, np.nan)
    )
    return limits, folds.drop(columns=_TERMS), cases.joined(tests), np.vstack(predictions)


def _jackknifed(predicted: np.ndarray, cases: Cases, judge: Any, seed: int) -> dict[str, Any]:
    """Limits from leaving out each of several groups of cases, or of clusters, in turn."""
    k = max(min(_JACKKNIFE_GROUPS if len(cases.rows) <= _MANY_ROWS else 10, cases.n_units), 2)
    found = _with_slope(judge.measure(predicted, cases))
    rests = pd.DataFrame(
        _with_slope(judge.measure(predicted[cases.positions(rest.rows)], rest))
        for rest, _ in cases.folds(k, seed)
    )
    margin = stdtrit(k - 1, 0.5 + LEVEL / 2) * np.sqrt((k - 1) * rests.var(ddof=0, skipna=False))
    return {
        name: (value, value - margin[name], value + margin[name]) for name, value in found.items()
    }
