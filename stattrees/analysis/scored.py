"""A model's predictions for new rows, as one table."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs import delimited
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import DataWarning, InputError, listed, unknown_column
from stattrees.inputs.files import open_table
from stattrees.inputs.grid import Grid
from stattrees.inputs.schema import Predictor
from stattrees.inputs.settings import time_points


def prediction_table(model: Any, X: pd.DataFrame, times: Any = ()) -> pd.DataFrame:
    """Each row's node, prediction, and class probabilities or curves at the given times."""
    columns = {"node": model.apply(X)} if isinstance(model, SingleTree) else {}
    if hasattr(model, "rules"):
        columns["rule"] = model.apply(X)
    columns["prediction"] = model.predict(X)
    if hasattr(model, "predict_proba"):
        names = (f"probability_{plain(label)}" for label in model.classes_)
        columns |= dict(zip(names, model.predict_proba(X).T, strict=True))
    if len(points := time_points(times)):
        if not hasattr(model, "predict_survival"):
            raise InputError("times applies to a model of survival only. Leave it out.")
        curves = {"survival": model.predict_survival(X, points)}
        if getattr(model, "test_", "logrank") != "logrank":
            curves["incidence"] = model.predict_incidence(X, points)
        for name, curve in curves.items():
            names = (f"{name}_{np.format_float_positional(time, trim='-')}" for time in points)
            columns |= dict(zip(names, curve.T, strict=True))
    return pd.DataFrame(columns, index=X.index)


def scored_file(
    model: Any, path: str, times: Any = (), sheet: Any = None, for_text: bool = True
) -> tuple[pd.DataFrame, list[str]]:
    """A file's rows and columns, followed by the predictions, and any notices.

    Identifiers such as 007 come out as they went in, and a stray value in a column that the model
    does not use cannot stop the job. From text and `for_text`, every value keeps its spelling.
    """
    if not model.schema_.named:
        raise InputError("The model was fitted without column names. Fit it on a DataFrame.")
    opened = open_table(path, None, [], sheet)
    used = [model.schema_.predictors[j] for j in model.predictors_used_]
    known = {predictor.name for predictor in model.schema_.predictors}
    needed = {_column_for(predictor.name, opened.columns, known): predictor for predictor in used}
    if isinstance(opened, Grid):
        is_text = Path(path).suffix.lower() in delimited.SUFFIXES
        X = opened.matching({name: _text_levels(needed[name]) for name in needed})
        table = opened.spelled() if is_text and for_text else opened.intact()
    else:
        X, table = opened[list(needed)], opened
    X = X.set_axis([predictor.name for predictor in used], axis=1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        predictions = prediction_table(model, X if used else table, times)
    notices = [*X.attrs.get("notices", []), *dict.fromkeys(str(w.message) for w in caught)]
    while clashes := set(predictions.columns) & set(table.columns):
        notices.append(
            f"The table already has {listed(sorted(clashes))}, so '_new' is added to ours."
        )
        predictions = predictions.rename(columns={name: f"{name}_new" for name in clashes})
    return pd.concat([table.set_axis(predictions.index), predictions], axis=1), notices


def _column_for(name: str, columns: Collection[str], known: set[str]) -> str:
    """SPSS and SAS change the letter case of names, so one that differs only in that will do."""
    if name in columns:
        return name
    alike = [other for other in {*columns, *known} - {name} if other.casefold() == name.casefold()]
    if len(alike) != 1 or alike[0] in known:
        raise unknown_column(name, filter(None, columns), "the model")
    return alike[0]


def _text_levels(predictor: Predictor) -> list[str]:
    """Empty for value labels, which a file may give as codes."""
    is_text = predictor.kind == "text" and not predictor.codes
    return list(map(str, predictor.levels)) if is_text else []
