"""What the readers of all kinds of file share."""

import numpy as np
import pandas as pd

from stattrees.inputs.errors import unknown_column


def chosen_columns(names: list[str], use: list[str] | None, skip: list[str]) -> list[str]:
    known = set(names)
    for role, asked in (("the columns to use", use or []), ("the columns to leave out", skip)):
        for name in asked:
            if name not in known:
                raise unknown_column(name, names, role)
    wanted = (known if use is None else set(use)) - set(skip)
    return [name for name in names if name in wanted]


def as_frame(columns: dict[str, pd.Series], n_rows: int) -> pd.DataFrame:
    # Copying joins the columns in blocks. With 100 apart, pandas warns whoever adds another.
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows), copy=len(columns) > 50)


def whole_as_integers(column: pd.Series) -> pd.Series:
    """Whole numbers get one type, whether written 12 or 12.0 and whatever rows were left out."""
    values = column.to_numpy() if column.dtype.kind == "f" else None
    if values is not None and _all_whole(values[:100]) and _all_whole(values):
        return column.astype("int64")
    return column


def _all_whole(values: np.ndarray) -> bool:
    return bool(((values == np.rint(values)) & (np.abs(values) < 2**53)).all())
