"""A table as the user gave it, a DataFrame or a path, made ready for a study."""

from os import PathLike
from typing import Any

import pandas as pd

from stattrees.analysis.roles import check_columns
from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.files import read
from stattrees.inputs.labels import labels_of, series_on_scale


def put_on_scale(frame: pd.DataFrame, name: Any, scale: str) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[name] = series_on_scale(frame[name], scale)
    if scale == "ordinal" and labels_of(frame[name].array):
        frame[name] = frame[name].cat.as_ordered()  # labels come in the order of their codes
    return frame


def load(
    data: Any, named: list[Any], predictors: Any, exclude: list[Any], sheet: str | int | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table and its notices. Given `predictors`, only those and `named` are read of a file."""
    if isinstance(data, pd.DataFrame):
        if data.columns.has_duplicates:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise InputError(f"Several columns are named {listed(repeated)}. Rename them.")
        if sheet is not None:
            raise InputError("sheet applies to the path of a workbook. Leave it out.")
        check_columns(data, exclude, "exclude")
        return data, list(data.attrs.get("notices", []))
    if not isinstance(data, str | PathLike):
        raise InputError(f"data is a {type(data).__name__}. Give a DataFrame or a file's path.")
    use = None if predictors is None else named + as_list(predictors)
    wanted = use or named
    frame = read(data, use, [name for name in exclude if name not in wanted], sheet=sheet)
    return frame, list(frame.attrs.get("notices", []))
