"""X as a list of columns, and the arguments that hold one value for each of its rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from stattrees.inputs.columns import Column, as_column
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.labels import Variable, as_numbers, real_values, restored, variable_of

# From this many columns on, it pays to look for those that share one array.
_MANY_COLUMNS = 64


@dataclass(frozen=True)
class Table:
    """A DataFrame or a two-dimensional array, read in place."""

    data: Any
    names: list[str] | None  # None for arrays, and for frames with the default 0, 1, 2, ...
    index: pd.Index | None
    attrs: dict = field(default_factory=dict)  # those of the DataFrame

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape

    def column(self, j: int) -> Column:
        if isinstance(self.data, np.ndarray):
            return self.data[:, j]
        return as_column(self.data.iloc[:, j])

    def columns(self) -> list[Column]:
        if isinstance(self.data, np.ndarray):
            return list(self.data.T)
        if self.shape[1] < _MANY_COLUMNS:
            return [as_column(series) for _, series in self.data.items()]
        columns: list[Column] = []
        for _, run in groupby(self.data.dtypes):
            start, stop = len(columns), len(columns) + len(list(run))
            if stop - start >= _MANY_COLUMNS and _is_one_array(
                part := self.data.iloc[:, start:stop]
            ):
                columns += list(part.to_numpy().T)
            else:
                columns += [self.column(j) for j in range(start, stop)]
        return columns


def as_table(X: Any) -> Table:
    """Check that X is a dense table with rows and columns."""
    if issparse(X):
        raise InputError("Sparse input is not supported. Pass X.toarray() instead.")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = _as_array(X)
    if X.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but has {X.ndim} dimension(s). Reshape your "
            "data: df[['name']] or array.reshape(-1, 1) for one predictor, array.reshape(1, -1) "
            "for one row."
        )
    for size, what in zip(X.shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise InputError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if isinstance(X, np.ndarray):
        return Table(X, None, None)
    labels = X.columns.tolist()
    names = None if labels == list(range(len(labels))) else [str(label) for label in labels]
    return Table(X.to_numpy() if _is_one_array(X) else X, names, X.index, X.attrs)


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    # Left to itself, NumPy would turn the numbers in a list that also holds text into text.
    return np.asarray(values, dtype=None if hasattr(values, "__array__") else object)


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Whether the frame is one block of numbers, which NumPy slices far faster than pandas."""
    first = frame.iloc[:, 0]
    return (
        isinstance(first.dtype, np.dtype)
        and first.dtype.kind in "iuf"
        and len(set(frame.dtypes)) == 1
        and np.may_share_memory(frame.iloc[:1].to_numpy(), first.to_numpy())
    )


def refuse_duplicates(names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"X has duplicate column names: {listed(repeated)}. Rename or drop the repeats."
        )


def row_text(position: int, index: pd.Index | None) -> str:
    """Name a row in a message, by its position from 0 and by its label if that differs."""
    if index is None or str(index[position]) == str(position):
        return f"row {position}, counting from 0"
    return f"row {position} (index {listed([index[position]])})"


@dataclass(frozen=True)
class Vector:
    """An argument with one value for each row, and what messages call it."""

    column: Column
    name: str
    index: pd.Index | None
    variable: Variable = Variable()

    def as_numbers(self) -> "Vector":
        """With the codes in place of any value labels."""
        return replace(self, column=as_numbers(self.column))

    def refuse(self, bad: np.ndarray, rule: str) -> None:
        """Raise an error that names the first bad row, if there is one."""
        if bad.any():
            first = int(bad.argmax())
            raise InputError(
                f"{self.name!r} is {self.column[first]} in {row_text(first, self.index)}. {rule}"
            )

    def check_matches(self, other: str, n_rows: int, index: pd.Index | None) -> None:
        """Rows are paired by position, so refuse whatever suggests another pairing."""
        if len(self.column) != n_rows:
            raise InputError(
                f"{other} has {n_rows:,} rows but {self.name!r} has {len(self.column):,}: "
                "inconsistent numbers of samples. Take both from the same rows."
            )
        if index is None or self.index is None or index.equals(self.index):
            return
        own, theirs = self.index.to_flat_index(), index.to_flat_index()
        if own.isin(theirs).all() and theirs.isin(own).all():
            raise InputError(
                f"{self.name!r} has the same index labels as {other} in another order. Reorder it "
                "with .loc to pair rows by label, or pass .to_numpy() to pair them by position."
            )


def as_vector(values: Any, role: str) -> Vector:
    """Check that an argument is one column. It is called `role` unless it has a name."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = _as_array(values)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
    if values.ndim != 1:
        raise InputError(
            f"{role} should be a 1d array or a Series with one value for each row, such as "
            f"df['name'], but has shape {values.shape}."
        )
    name = getattr(values, "name", None)
    index = values.index if isinstance(values, pd.Series) else None
    variable = variable_of(values, name)
    column = real_values(restored(as_column(values), variable))
    return Vector(column, role if name is None else str(name), index, variable)
