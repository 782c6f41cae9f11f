"""What a forest asks of the design-based statistic: scores that allow for the weights alone."""

import math

import numpy as np

from stattrees.compiled import implements
from stattrees.inputs.design import Design
from stattrees.stats import statistic as api
from stattrees.stats.survey import DENOMINATOR, NUMERATORS, SQUARES, SURVIVAL, Survey


def weighted_statistic(
    kind: int, counts: np.ndarray, weights: np.ndarray, **outcome: np.ndarray
) -> Survey:
    """It reads `counts` in place, so they may change from tree to tree."""
    n = len(counts)
    no_design = Design(np.zeros(n, np.uint32), np.empty(0, np.uint32), np.array([float(n)]))
    return Survey.of(kind, np.ones(n), weights, no_design, 2, **outcome)._replace(counts=counts)


@implements(api.cut_df, Survey)
def _cut_df(self: Survey) -> float:
    n_classes = 0
    for k in range(len(self.precision)):
        n_classes += self.precision[k] > 0
    return max(n_classes - 1.0, 1.0)


@implements(api.score_groups, Survey)
def _score_groups(self: Survey, cells: np.ndarray, slots: np.ndarray) -> float:
    """Each group counts by its effective size. For survival it is the Poisson deviance."""
    score = 0.0
    for slot in slots:
        size, squares = cells[slot, DENOMINATOR], cells[slot, SQUARES]
        for k in range(len(self.precision) * (squares > 0)):
            observed = cells[slot, NUMERATORS + k]
            expected = size * self.total[NUMERATORS + k] / self.total[DENOMINATOR]
            if self.kind != SURVIVAL:
                score += self.precision[k] * (observed - expected) ** 2 / squares
                continue
            log_ratio = math.log(observed / expected) if observed > 0 else 0.0
            score += 2 * (observed * log_ratio + expected - observed) * size / squares
    return max(score, 0.0)
