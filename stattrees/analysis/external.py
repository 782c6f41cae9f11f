"""Another table, read as a study reads its own."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.loading import load, put_on_scale
from stattrees.analysis.roles import check_columns
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.errors import DataWarning, InputError, listed
from stattrees.inputs.targets import Classes

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


def other_table(study: "Analysis", data: Any) -> pd.DataFrame:
    """It needs every column that has a role, and the predictors that a single tree uses."""
    model, target, needed = study.model, study.roles.target, study.predictors
    if isinstance(model, SingleTree):
        needed = [study.predictors[j] for j in model.tree_.predictors_used]
    table, _ = load(data, [], None, [], None)
    with_roles = [column for _, column in study.roles.columns()]
    check_columns(table, with_roles + needed, "the study, but absent from data")
    table = table.reindex(columns=study.data.columns, fill_value=0)
    if model._outcome != "classes":
        return table
    is_ordered = getattr(study.data[target].dtype, "ordered", False)
    return put_on_scale(table, target, "ordinal" if is_ordered else "nominal")


def external_cases(study: "Analysis", data: Any) -> tuple[Cases, list[str]]:
    """Its cases, and notices of rows left out or with unseen levels."""
    other = replace(study, data=other_table(study, data))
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
        study.model.predict(other._X)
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
