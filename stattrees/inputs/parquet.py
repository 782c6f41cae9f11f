"""Parquet files, whose columns are typed already."""

from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from stattrees.inputs.errors import unreadable
from stattrees.inputs.frames import chosen_columns, whole_as_integers
from stattrees.inputs.labels import Variables, restored, variable_of


def read_parquet(file: Path, use: list[str] | None, skip: list[str]) -> pd.DataFrame:
    """Read a Parquet file. See `files.read`."""
    from pyarrow import ArrowException

    with file.open("rb") as stream:
        try:
            saved = pd.read_parquet(stream, engine="pyarrow")
        except (ArrowException, OSError, ValueError) as error:
            raise unreadable(file, "a Parquet", error) from error
    attrs, saved.attrs = saved.attrs, {}
    named = [name for name in saved.index.names if name is not None and name not in saved.columns]
    saved = (saved.reset_index(named) if named else saved).reset_index(drop=True)
    saved.columns = [str(name) for name in saved.columns]
    frame = saved[chosen_columns(list(saved.columns), use, skip)].copy()
    frame.attrs["notices"] = []
    if isinstance(attrs.get("variables"), dict):
        frame.attrs["variables"] = Variables(attrs["variables"])
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = restored(column.array, variable_of(frame, name))
        elif infer_dtype(column) == "string":
            frame[name] = column.mask(column.str.strip() == "").astype("category")
        elif column.dtype == "float64":
            frame[name] = whole_as_integers(column)
    return frame
