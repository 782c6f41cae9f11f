"""Another table, read as a study reads its own."""

import warnings
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.roles import check_columns
from stattrees.estimators.base import SingleTree
from stattrees.inputs.errors import DataWarning, InputError, listed
from stattrees.inputs.files import read
from stattrees.inputs.targets import Classes

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


def external_cases(study: "Analysis", data: Any) -> tuple[Cases, list[str]]:
    """Its cases, and notices of rows left out or with unseen levels.

    It needs every column that has a role, and the predictors that the model uses.
    """
    model, with_roles = study.model, [column for _, column in study.roles.columns()]
    needed = study.predictors
    if isinstance(model, SingleTree):
        needed = [study.predictors[j] for j in model.tree_.predictors_used]
    if isinstance(data, str | PathLike):
        data = read(data)
    elif not isinstance(data, pd.DataFrame):
        raise InputError(f"data is a {type(data).__name__}. Give a DataFrame or a file's path.")
    check_columns(data, with_roles + needed, "the study, but absent from data")
    frame = data[[name for name in study.data.columns if name in data.columns]].copy()
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"Several columns of data are named {listed(repeated)}. Rename them.")
    for name in study.predictors:
        if name not in frame.columns:
            frame[name] = 0
    other = replace(study, data=frame)
    cases, own, theirs = Cases.of(other), study._sample, other._sample
    if own.arms and theirs.arms and own.arms.labels != theirs.arms.labels:
        raise InputError(
            f"{own.arms.name!r} has the arms {listed(theirs.arms.labels)} in data, and "
            f"{listed(own.arms.labels)} in the study. Give them the same names and order."
        )
    if isinstance(own.outcome, Classes) and isinstance(cases.outcome, Classes):
        cases = replace(cases, outcome=_in_classes_of(own.outcome, cases.outcome))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        model.predict(frame[study.predictors])
    notices = [notice for notice in theirs.notices if not notice.startswith("Left out '")]
    notices += [str(found.message) for found in caught if found.category is DataWarning]
    return cases, [f"In the other table: {notice}" for notice in notices]


def _in_classes_of(own: Classes, theirs: Classes) -> Classes:
    position = pd.Index(own.labels).get_indexer(pd.Index(theirs.labels))
    if (position < 0).any():
        raise InputError(
            f"{own.name!r} has {listed(theirs.labels[position < 0])} in data, but the study's "
            f"classes are {listed(own.labels)}. Recode those rows, or leave them out."
        )
    return replace(own, codes=position.astype(own.codes.dtype)[theirs.codes])
