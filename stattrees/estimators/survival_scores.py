"""How well a fitted survival model predicts, whatever the kind of survival target."""

from typing import Any, NamedTuple

import numpy as np

from stattrees.inputs.targets import Survival
from stattrees.stats.brier import brier_score, brier_skill
from stattrees.stats.censoring import uncensored_after
from stattrees.stats.concordance import concordance
from stattrees.tree.curves import event_table


class SurvivalScores(NamedTuple):
    concordance: float
    brier: np.ndarray  # per time; NaN where nobody is followed
    brier_skill: float  # over the other times, against the scored rows' own curve
    predicted: np.ndarray  # rows by times: survival, or under competing risks the incidence


def survival_scores(
    model: Any, X: Any, outcome: Survival, weights: np.ndarray, times: np.ndarray
) -> SurvivalScores:
    """Score the rows of X, in any order. Censoring and entry are estimated from those rows."""
    time, event, further = outcome.time, outcome.event, (outcome.competing, outcome.entry)
    if outcome.competing is None:
        free = predicted = model.predict_survival(X, times)
    else:
        predicted = model.predict_incidence(X, times)
        free = 1 - predicted
    order = np.argsort(time, kind="stable")
    table = event_table(outcome.take(order), weights[order])
    known, brier, skill = uncensored_after(table, times) > 0, np.full(len(times), np.nan), np.nan
    if known.any():
        scored = time, event, weights, free[:, known], times[known], table, *further
        brier[known], skill = brier_score(*scored), brier_skill(*scored)
    agreement = concordance(time, event, model.predict(X), weights, *further)
    return SurvivalScores(agreement, brier, skill, predicted)
