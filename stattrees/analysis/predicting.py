"""A fitted model's predictions for some of a study's rows, in one form for every outcome."""

import warnings
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.errors import DataWarning
from stattrees.inputs.targets import Classes, Numbers, Outcome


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


def as_columns(outcome: Any) -> np.ndarray:
    """What `expected` aims at, for classes or numbers."""
    if isinstance(outcome, Classes):
        return np.eye(len(outcome.labels))[outcome.codes]
    return outcome.values[:, np.newaxis]
