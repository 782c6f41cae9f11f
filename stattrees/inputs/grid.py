"""The cells of a text file or a sheet, and the DataFrames that can be made of them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stattrees.inputs import cells
from stattrees.inputs.errors import InputError
from stattrees.inputs.frames import as_frame, chosen_columns, whole_as_integers

ROW_NAMES = ""  # the name of their column
# A leading zero, or more digits than a spreadsheet keeps, would be lost in a number.
_LIKE_A_CODE = r"^(0\d|\+|\d{16})"


@dataclass
class Grid:
    columns: dict[str, pa.ChunkedArray]  # text as it is spelled, and null where it is missing
    n_rows: int
    source: cells.Source
    notices: list[str]

    def typed(self, use: list[str] | None, skip: list[str]) -> pd.DataFrame:
        """The chosen columns, each with the type that its values have. See `files.read`."""
        names = chosen_columns([name for name in self.columns if name != ROW_NAMES], use, skip)
        frame = self.matching(dict.fromkeys(names, ()))
        if ROW_NAMES in self.columns:
            frame.attrs["notices"].append(
                "The unnamed first column holds row names and was left out."
            )
        return frame

    def matching(self, levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """The named columns. One whose levels are given is text, and takes their spellings."""
        columns = {name: self._typed(name, levels[name], self.source) for name in levels}
        frame = as_frame(columns, self.n_rows)
        frame.attrs["notices"] = self.notices + self.source.notices()
        return frame

    def spelled(self) -> pd.DataFrame:
        """Every column as text."""
        return as_frame({name: self._spelled(name) for name in self.columns}, self.n_rows)

    def intact(self) -> pd.DataFrame:
        """Every column: as numbers, booleans or dates if that loses nothing, and else as text."""
        return as_frame({name: self._intact(name) for name in self.columns}, self.n_rows)

    def _typed(self, name: str, levels: Sequence[str], source: cells.Source) -> pd.Series:
        column = self.columns[name]
        if not levels and (numbers := plain_numbers(column, source.decimal)) is not None:
            return numbers
        coded = column.dictionary_encode().combine_chunks()
        codes = coded.indices.fill_null(-1).to_numpy()
        spellings = cells.Spellings(name, coded.dictionary.to_pylist(), codes, source)
        return whole_as_integers(cells.convert(spellings, levels))

    def _spelled(self, name: str) -> pd.Series:
        return pd.Series(pd.arrays.ArrowExtensionArray(self.columns[name]))

    def _intact(self, name: str) -> pd.Series:
        source = replace(self.source, notes={})
        with suppress(InputError):
            typed = self._typed(name, (), source)
            is_code = typed.dtype.kind in "if" and _has_codes(self.columns[name])
            if typed.dtype != "category" and not is_code and not source.notes:
                return typed
        return self._spelled(name)


def _has_codes(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, _LIKE_A_CODE)).as_py())


def plain_numbers(column: pa.ChunkedArray, decimal: str) -> pd.Series | None:
    """The column as numbers, unless it has signs, thousands separators or other text."""
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    if pc.any(pc.ends_with(column, " ")).as_py():
        column = pc.ascii_rtrim(column, " ")
    try:
        # Arrow words an error for every value that fails, so a few go first.
        column[:20].cast(pa.float64())
        values = np.require(column.cast(pa.float64()).to_numpy(), requirements="W")
    except pa.ArrowInvalid:
        return None
    if np.isnan(values).sum() > column.null_count:  # spelled in a way that may be a word: NAN
        return None
    if np.abs(values).max() >= 2**53:
        with suppress(pa.ArrowInvalid):
            return pd.Series(np.array(column.cast(pa.int64())))
    return whole_as_integers(pd.Series(values, copy=False))
