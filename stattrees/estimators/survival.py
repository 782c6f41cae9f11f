"""What survival models share."""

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


class SurvivalMixin:
    predict: Any

    def score(self, X: Any, y: np.ndarray) -> float:
        """Harrell's concordance of `predict` with the outcome, where that is known."""
        event, time = (y[name] for name in (y.dtype.names or ())[:2])
        known = ~np.isnan(time)
        return concordance(time[known], event[known], self.predict(X)[known])
