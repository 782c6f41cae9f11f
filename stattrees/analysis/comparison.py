"""Several models, cross-validated on the same folds."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from stattrees.analysis.agreement import Pairs
from stattrees.analysis.choice import MODELS
from stattrees.analysis.folds import Cases, as_sample_weight
from stattrees.analysis.outsiders import outsiders_data
from stattrees.analysis.placing import end_nodes
from stattrees.analysis.scoring import Scorer
from stattrees.estimators.base import Model
from stattrees.estimators.impurity import ImpurityTree
from stattrees.estimators.out_of_bag import DECILES, times_or_quantiles
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.settings import one_of, whole_number
from stattrees.tree.estimates import LEVEL

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

# Trees are compared with each other on about so many rows.
_PROBE_ROWS = 5000


def compare(
    study: "Analysis", models: Any, n_folds: int, n_repeats: int, times: Any, random_state: int
) -> pd.DataFrame:
    """See `Analysis.compare`."""
    if study.roles.treatment is not None:
        raise InputError(
            "compare() cannot honour treatment: only TreatmentTree predicts effects. Use "
            "validate(), or compare on a study without it."
        )
    entrants, cases = _entrants(study, models), Cases.of(study)
    first_seed = whole_number("random_state", random_state, 0)
    seeds = range(first_seed, first_seed + whole_number("n_repeats", n_repeats, 1))
    points = times_or_quantiles(times, study._sample, DECILES)
    scorer = Scorer.of(cases.outcome, cases.row_weights, points)
    results: list[list[dict[str, float]]] = [[] for _ in entrants]
    problems: list[str | None] = [None] * len(entrants)
    ends: list[list[np.ndarray]] = [[] for _ in entrants]
    probe = cases.thinned(_PROBE_ROWS / len(cases.rows), first_seed)
    for train, test in (fold for seed in seeds for fold in cases.folds(n_folds, seed)):
        for k, (_, model) in enumerate(entrants):
            if problems[k] is None:
                try:
                    scores, fitted = _trial(model, train, test, scorer)
                    results[k].append(scores)
                    if isinstance(fitted, SingleTree):
                        ends[k].append(end_nodes(fitted, probe.X))
                except Exception as error:  # other packages raise what they like
                    results[k], ends[k], problems[k] = [], [], f"{type(error).__name__}: {error}"
    columns = [*scorer.measures, "leaves", "fit_seconds"]
    folds = [pd.DataFrame(own, columns=columns, dtype=float) for own in results]
    table = pd.DataFrame(_summary(own, folds[0], scorer.measures, n_folds) for own in folds)
    table.insert(0, "model", [name for name, _ in entrants])
    stability = [_agreement(own, probe.counts) for own in ends]
    return table.assign(stability=stability, problem=problems)


def _agreement(ends: list[np.ndarray], counts: np.ndarray) -> float:
    """The mean adjusted Rand index between the leaves of one fold's tree and the next one's."""
    indices = [Pairs.of(*both, counts).adjusted_rand for both in pairwise(ends)]
    return float(np.mean(indices)) if indices else np.nan


def paired_interval(differences: pd.Series, n_folds: int) -> tuple[float, float, float]:
    """The mean of folds' differences, and its limits by Nadeau and Bengio's corrected t test.

    Training sets overlap, so the usual variance s²/J gains s² × (test cases / training cases).
    """
    n, mean = int(differences.count()), differences.mean()
    if n < 2:
        return mean, np.nan, np.nan
    error = differences.std() * np.sqrt(1 / n + 1 / (n_folds - 1))
    margin = stdtrit(n - 1, 0.5 + LEVEL / 2) * error
    return mean, mean - margin, mean + margin


def _summary(
    own: pd.DataFrame, reference: pd.DataFrame, measures: tuple[str, ...], n_folds: int
) -> dict[str, float]:
    row = {}
    for name in measures:
        row[name] = own[name].mean()
        interval = paired_interval(own[name] - reference[name], n_folds)
        row |= zip((f"{name}_diff{end}" for end in ("", "_low", "_high")), interval, strict=True)
    # The first fit may have had to compile.
    return row | {"leaves": own["leaves"].mean(), "fit_seconds": own["fit_seconds"][1:].median()}


def _trial(model: Any, train: Cases, test: Cases, scorer: Scorer) -> tuple[dict[str, float], Any]:
    if isinstance(model, Model):
        if model._outcome != train.study.model._outcome:
            raise InputError(f"It predicts {model._outcome}, unlike the study's model.")
        new, start = test.X, perf_counter()
        fitted = train.refit(model)
    elif parts := _further_parts(train.study):
        raise InputError(f"It is not a model of stattrees, so it would ignore {listed(parts)}.")
    else:
        X, y, weights, new = outsiders_data(model, train, test)
        fitted, start = clone(model), perf_counter()
        fitted.fit(X, y, **as_sample_weight(model, weights))
    costs = {"fit_seconds": perf_counter() - start, "leaves": _n_leaves(fitted)}
    predicted = scorer.predict(fitted, new, test.outcome)
    return scorer.score(predicted, test.outcome, test.row_weights) | costs, fitted


def _further_parts(study: "Analysis") -> list[str]:
    """What a survival outcome has besides the time and the event."""
    return [part for part in ("entry", "competing") if getattr(study.roles, part) is not None]


def _n_leaves(model: Any) -> float:
    """NaN for anything but a single tree."""
    model = _last_step(getattr(model, "best_estimator_", model))
    if isinstance(model, SingleTree):
        return len(model.tree_.leaves)
    return getattr(getattr(model, "tree_", None), "n_leaves", np.nan)


def _last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _entrants(study: "Analysis", models: Any) -> list[tuple[str, Any]]:
    """Names and models, the study's first."""
    own = study.model
    if isinstance(models, Mapping):
        named = [(str(name), _estimator(model, own)) for name, model in models.items()]
    else:
        given = _usual_rivals(own, _further_parts(study)) if models is None else models
        given = given if isinstance(given, list | tuple) else [given]
        named = [(_name(model), model) for model in (_estimator(model, own) for model in given)]
    seen: Counter[str] = Counter()
    entrants = []
    for name, model in [(f"{_name(own)} (study)", own), *named]:
        seen[name] += 1
        entrants.append((name if seen[name] == 1 else f"{name} ({seen[name]})", model))
    return entrants


def _usual_rivals(own: Model, parts: list[str]) -> list[Model]:
    suited = {name: kinds[own._outcome] for name, kinds in MODELS.items() if own._outcome in kinds}
    impurity = [model for make in suited.values() if isinstance(model := make(), ImpurityTree)]
    rivals = [suited["tree"](), suited["tree"](split="binary"), *impurity, suited["forest"]()]
    rivals = [model for model in rivals if set(parts) <= set(model._takes_in_outcome)]
    settings = own.get_params() | {"scales": None}
    return [m for m in rivals if type(m) is not type(own) or m.get_params() != settings]


def _estimator(model: Any, own: Model) -> Any:
    """One of ours reads the predictors on the study's scales, unless it declares others."""
    if isinstance(model, str):
        names = [name for name, kinds in MODELS.items() if own._outcome in kinds]
        model = MODELS[one_of("A model for this outcome", model, names)][own._outcome]()
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(
            f"models holds {model!r}. Give estimators such as LogisticRegression(), or names from "
            f"{listed(MODELS)}."
        )
    if isinstance(model, Model) and own.scales:
        return clone(model).set_params(scales=own.scales | (model.scales or {}))
    return model


def _name(model: Any) -> str:
    search = getattr(model, "split", "multiway") if isinstance(model, Model) else "multiway"
    return type(_last_step(model)).__name__ + ("" if search == "multiway" else f", {search}")
