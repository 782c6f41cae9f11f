"""What survival models share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stattrees.stats.concordance import concordance


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A survival curve that is 1 before `x[0]` and `y[k]` from `x[k]` on. Call it with times."""

    x: np.ndarray
    y: np.ndarray

    def __call__(self, times: Any) -> Any:
        return np.append(1.0, self.y)[np.searchsorted(self.x, times, side="right")]


def _concordance_score(y: np.ndarray, risk: np.ndarray, sample_weight: Any) -> float:
    event, time = (y[name] for name in y.dtype.names or ())
    return concordance(time, event, risk, sample_weight)


class SurvivalMixin:
    _score: Callable[..., float]

    def score(self, X: Any, y: np.ndarray) -> float:
        """Harrell's concordance of `predict` with the outcome, where that is known."""
        return self._score(_concordance_score, X, y, None)
