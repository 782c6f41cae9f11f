"""What the models of each kind of outcome share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from stattrees.estimators.base import Model
from stattrees.stats.concordance import concordance


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A survival curve that is 1 before `x[0]` and `y[k]` from `x[k]` on. Call it with times."""

    x: np.ndarray
    y: np.ndarray

    def __call__(self, times: Any) -> Any:
        return np.append(1.0, self.y)[np.searchsorted(self.x, times, side="right")]


def _concordance_score(y: np.ndarray, risk: np.ndarray, sample_weight: Any) -> float:
    event, time, *further = y.dtype.names or ()
    parts = {name: y[name] for name in further}
    return concordance(y[time], y[event], risk, sample_weight, **parts)


class Classifier(ClassifierMixin, Model):
    _outcome = "classes"
    _no_variation = "pure: all cases are in one class"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of correct predictions, where the outcome is known."""
        return self._score(accuracy_score, X, y, sample_weight)


class Regressor(RegressorMixin, Model):
    _outcome = "numbers"
    _no_variation = "pure: the outcome is constant"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of variance explained, where the outcome is known."""
        return self._score(r2_score, X, y, sample_weight)


class SurvivalModel(Model):
    _outcome = "survival"
    _no_variation = "no events to compare"

    def score(self, X: Any, y: np.ndarray) -> float:
        """Harrell's concordance of `predict`, or under competing risks Wolbers', on known rows."""
        return self._score(_concordance_score, X, y, None)
