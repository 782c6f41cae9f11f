"""A fitted model's predictions for some of a study's rows, in one form for every outcome."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.errors import DataWarning
from stattrees.inputs.targets import Classes, Numbers, Outcome

_BATCH_CELLS, _BATCH_ROWS = 2**24, 2**17


def quietly() -> AbstractContextManager[Any]:
    """The study has given its notices, and a part of it is bound to lack some rare levels."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def expected(model: Any, X: Any, outcome: Outcome, times: Any = ()) -> np.ndarray:
    """Rows by columns: the mean, the share of each of the outcome's classes, or survival at
    `times`. Under competing risks, the incidence of the event takes the place of survival."""
    with quietly():
        if isinstance(outcome, Numbers):
            return model.predict(X)[:, np.newaxis]
        if isinstance(outcome, Classes):
            shares = np.zeros((len(X), len(outcome.labels)))  # the model may lack a rare class
            shares[:, pd.Index(outcome.labels).get_indexer(model.classes_)] = model.predict_proba(X)
            return shares
        if outcome.competing is None:
            return model.predict_survival(X, times)
        return model.predict_incidence(X, times)


def needed_columns(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """A model that finds its predictors by name can do without those that it does not use."""
    used = model.predictors_used_
    return X.iloc[:, used] if len(used) and X.columns.inferred_type == "string" else X


def copies(X: pd.DataFrame, n_copies: int) -> Iterator[tuple[range, pd.DataFrame]]:
    """Copies of X to alter, and their numbers, stacked so that a few predictions serve them all."""
    step = max(min(_BATCH_CELLS // X.size, _BATCH_ROWS // len(X)), 1)
    for start in range(0, n_copies, step):
        numbers = range(start, min(start + step, n_copies))
        yield numbers, X.iloc[np.tile(np.arange(len(X)), len(numbers))].reset_index(drop=True)


def as_columns(outcome: Any) -> np.ndarray:
    """What `expected` aims at, for classes or numbers."""
    if isinstance(outcome, Classes):
        return np.eye(len(outcome.labels))[outcome.codes]
    return outcome.values[:, np.newaxis]


def squared_errors(predicted: np.ndarray, outcome: Any) -> np.ndarray:
    """Each case's Brier score or squared error. `predicted` may be a stack of `expected`s."""
    observed = as_columns(outcome)
    # Two classes have the same error, and by convention it counts once.
    return ((predicted - observed) ** 2).sum(axis=-1) / (1 + (observed.shape[1] == 2))
