"""How much each predictor matters to a model that has no out-of-bag cases."""

from typing import Any

import numpy as np
import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.predicting import as_columns, expected

N_FOLDS = 5
# A fold is tested on a sample of at most so many cases. With that many, one fold is enough.
_ENOUGH_CASES = 10_000


def _losses(model: Any, X: pd.DataFrame, cases: Cases) -> np.ndarray:
    """Each case's Brier score, or squared error."""
    errors = expected(model, X, cases.outcome) - as_columns(cases.outcome)
    return (errors**2).sum(axis=1)


def held_out_importance(study: Any) -> pd.DataFrame:
    """The rise in cross-validated loss when a predictor is permuted among the held-out cases."""
    random, rises = np.random.default_rng(0), []
    for train, test in Cases.of(study).folds(N_FOLDS):
        model, test = train.refit(), test.subsample(_ENOUGH_CASES / test.n).one_per_row()
        X, used = test.X, model.predictors_used_
        rise = np.zeros((len(X), X.shape[1]))
        before = _losses(model, X, test)
        for j in used:
            permuted = X.copy(deep=False)
            permuted.isetitem(j, X.iloc[:, j].array.take(random.permutation(len(X))))
            rise[:, j] = _losses(model, permuted, test) - before
        rises.append(rise)
        if sum(map(len, rises)) >= _ENOUGH_CASES:
            break
    rise = np.concatenate(rises)
    table = {
        "predictor": study.predictors,
        "importance": rise.mean(axis=0),
        "standard_error": rise.std(axis=0, ddof=1) / np.sqrt(len(rise)),
    }
    return pd.DataFrame(table).sort_values(
        "importance", ascending=False, kind="stable", ignore_index=True
    )
