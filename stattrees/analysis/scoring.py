"""The accuracy of any fitted model on some rows of a study."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stattrees.estimators.outcomes import StepFunction
from stattrees.inputs.errors import DataWarning, InputError
from stattrees.inputs.targets import Classes, Numbers, Outcome, Survival
from stattrees.stats.brier import brier_skill
from stattrees.stats.censoring import uncensored_after
from stattrees.stats.concordance import concordance
from stattrees.stats.kaplan_meier import EventTable
from stattrees.tree.curves import event_table


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores parts of a study by the yardsticks of the whole, which a small part would get wrong.

    Weights are any positive numbers, one for each row. Their scale does not matter.
    """

    measures: tuple[str, ...]
    variance: float = np.nan  # the denominator of R²
    table: EventTable | None = None  # gives the censoring curve, and the curve to beat
    times: Any = ()

    @classmethod
    def of(cls, outcome: Outcome, weights: np.ndarray, times: Any = ()) -> "Scorer":
        """From the whole study, in order of time. Survival curves are scored at `times`."""
        if isinstance(outcome, Classes):
            return cls(("accuracy", "brier"))
        if isinstance(outcome, Numbers):
            deviations = outcome.values - np.average(outcome.values, weights=weights)
            return cls(("r_squared",), float(np.average(deviations**2, weights=weights)) or np.nan)
        table, times = event_table(outcome, weights), np.asarray(times, float)
        return cls(
            ("concordance", "brier_skill"), np.nan, table, times[uncensored_after(table, times) > 0]
        )

    def score(self, model: Any, X: Any, outcome: Outcome, weights: np.ndarray) -> dict[str, float]:
        """Each of `measures`; NaN if it needs probabilities and the model gives none."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # rare levels are bound to be unseen
            if isinstance(outcome, Classes):
                scores = _class_scores(model, X, outcome, weights)
            elif isinstance(outcome, Numbers):
                error = np.average((outcome.values - _numbers(model, X)) ** 2, weights=weights)
                scores = [1 - error / self.variance]
            else:
                scores = self._survival_scores(model, X, outcome, weights)
        return dict(zip(self.measures, map(float, scores), strict=True))

    def _survival_scores(
        self, model: Any, X: Any, outcome: Survival, weights: np.ndarray
    ) -> list[Any]:
        observed, further = (outcome.time, outcome.event), (outcome.competing, outcome.entry)
        ranking = concordance(*observed, _numbers(model, X), weights, *further)
        if outcome.competing is not None:
            curves = 1 - model.predict_incidence(X, self.times)
        elif hasattr(model, "predict_survival"):
            curves = model.predict_survival(X, self.times)
        elif hasattr(model, "predict_survival_function"):
            # scikit-survival's own curves refuse times beyond those they were fitted on.
            steps = model.predict_survival_function(X)
            curves = np.array([StepFunction(step.x, step.y)(self.times) for step in steps])
        else:
            return [ranking, np.nan]
        assert self.table is not None
        skill = brier_skill(*observed, weights, curves, self.times, self.table, *further)
        return [ranking, skill]


def _numbers(model: Any, X: Any) -> np.ndarray:
    predicted = np.asarray(model.predict(X), float).reshape(len(X))
    if not np.isfinite(predicted).all():
        raise InputError("Some of its predictions are missing or infinite.")
    return predicted


def _class_scores(model: Any, X: Any, outcome: Classes, weights: np.ndarray) -> list[Any]:
    labels = pd.Index(outcome.labels)
    predicted = labels.get_indexer(np.ravel(model.predict(X)))
    if (predicted < 0).any():
        raise InputError(f"Its predictions are not classes of {outcome.name!r}. Give a classifier.")
    accuracy = np.average(predicted == outcome.codes, weights=weights)
    if not hasattr(model, "predict_proba"):
        return [accuracy, np.nan]
    errors = np.zeros((len(predicted), len(labels)))  # a rare class may be new to the model
    errors[:, labels.get_indexer(model.classes_)] = model.predict_proba(X)
    errors[np.arange(len(errors)), outcome.codes] -= 1
    # Two classes have the same error, and by convention it counts once.
    brier = np.average((errors**2).sum(axis=1), weights=weights) / (2 if len(labels) == 2 else 1)
    return [accuracy, brier]
