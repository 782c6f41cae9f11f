"""Parquet files, whose columns are typed already."""

from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from stattrees.inputs.errors import unreadable
from stattrees.inputs.frames import as_frame, chosen_columns, whole_as_integers
from stattrees.inputs.labels import Variable, Variables, restored, variable_of


def read_parquet(file: Path, use: list[str] | None, skip: list[str]) -> pd.DataFrame:
    """Read a Parquet file. See `files.read`."""
    from pyarrow import ArrowException

    with file.open("rb") as stream:
        try:
            saved = pd.read_parquet(stream, engine="pyarrow")
        except (ArrowException, OSError, ValueError) as error:
            raise unreadable(file, "a Parquet", error) from error
    variables, saved.attrs = saved.attrs.get("variables"), {}
    named = [name for name in saved.index.names if name is not None and name not in saved.columns]
    saved = saved.reset_index(named) if named else saved
    saved.index, saved.columns = pd.RangeIndex(len(saved)), [str(name) for name in saved.columns]
    described = {"variables": Variables(variables)} if isinstance(variables, dict) else {}
    saved.attrs = described
    names = chosen_columns(list(saved.columns), use, skip)
    columns = {name: _tidied(saved[name], variable_of(saved, name)) for name in names}
    frame = as_frame(columns, len(saved))
    frame.attrs = {"notices": [], **described}
    return frame


def _tidied(column: pd.Series, variable: Variable) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(restored(column.array, variable)).copy()  # Arrow's codes are read-only
    if infer_dtype(column) == "string":
        column = column.astype("category")
        return column.cat.remove_categories([x for x in column.cat.categories if not x.strip()])
    return whole_as_integers(column) if column.dtype == "float64" else column
