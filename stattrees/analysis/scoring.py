"""The accuracy of any fitted model on some rows of a study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stattrees.analysis.predicting import expected, quietly, squared_errors
from stattrees.estimators.forests import RandomForest
from stattrees.estimators.outcomes import StepFunction
from stattrees.inputs.errors import InputError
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

    def predict(self, model: Any, X: Any, outcome: Outcome) -> np.ndarray:
        """Per row: the number, the risk or the position of the class, and then any probabilities.

        Those are of each class, or of being free of the event at each of `times`.
        """
        with quietly():
            if isinstance(outcome, Classes):
                return _classes(model, X, outcome)
            numbers = np.asarray(model.predict(X), float).reshape(len(X), 1)
        if not np.isfinite(numbers).all():
            raise InputError("Some of its predictions are missing or infinite.")
        if isinstance(outcome, Numbers):
            return numbers
        return np.hstack([numbers, self._curves(model, X, outcome)])

    def _curves(self, model: Any, X: Any, outcome: Survival) -> np.ndarray:
        if outcome.competing is not None:
            return 1 - expected(model, X, outcome, self.times)
        if hasattr(model, "predict_survival"):
            return expected(model, X, outcome, self.times)
        if not hasattr(model, "predict_survival_function"):
            return np.empty((len(X), 0))
        # scikit-survival's own curves refuse times beyond those they were fitted on.
        with quietly():
            steps = model.predict_survival_function(X)
        return np.array([StepFunction(step.x, step.y)(self.times) for step in steps])

    def score(
        self, predicted: np.ndarray, outcome: Outcome, weights: np.ndarray
    ) -> dict[str, float]:
        """Each of `measures`; NaN if it needs probabilities and the model gave none."""
        point, chances = predicted[:, 0], predicted[:, 1:]
        if isinstance(outcome, Numbers):
            error = np.average((outcome.values - point) ** 2, weights=weights)
            scores = [1 - error / self.variance]
        elif isinstance(outcome, Classes):
            scores = [np.average(point == outcome.codes, weights=weights), np.nan]
            if chances.size:
                scores[1] = np.average(squared_errors(chances, outcome), weights=weights)
        else:
            assert self.table is not None
            seen, further = (outcome.time, outcome.event), (outcome.competing, outcome.entry)
            scores = [concordance(*seen, point, weights, *further), np.nan]
            if chances.size:
                scores[1] = brier_skill(*seen, weights, chances, self.times, self.table, *further)
        return dict(zip(self.measures, map(float, scores), strict=True))


def _classes(model: Any, X: Any, outcome: Classes) -> np.ndarray:
    if isinstance(model, RandomForest):  # its `predict` would go down every tree again
        shares = expected(model, X, outcome)
        return np.column_stack([shares.argmax(axis=1), shares])
    classes = pd.Index(outcome.labels).get_indexer(np.ravel(model.predict(X)))
    if (classes < 0).any():
        raise InputError(f"Its predictions are not classes of {outcome.name!r}. Give a classifier.")
    if not hasattr(model, "predict_proba"):
        return classes[:, np.newaxis]
    return np.column_stack([classes, expected(model, X, outcome)])
