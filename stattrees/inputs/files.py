"""From a file to a DataFrame."""

from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path

import pandas as pd

from stattrees.inputs import delimited, packages, workbooks
from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError, no_rows
from stattrees.inputs.grid import Grid
from stattrees.inputs.parquet import read_parquet

SUFFIXES = (*delimited.SUFFIXES, *workbooks.SUFFIXES, ".parquet", *packages.FORMATS)


def read(
    path: str | PathLike[str],
    use: Iterable[str] | None = None,
    skip: Iterable[str] | None = None,
    *,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a table from a text, Excel, Parquet, SPSS, Stata or SAS file.

    Parameters
    ----------
    path : str or path
        The file, whose ending tells its kind. In text and in sheets, the header line and the
        spellings of numbers and dates are worked out.
    use : list of str, optional
        The only columns to read. Values in the others cannot cause an error.
    skip : list of str, optional
        Columns not to read.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0. By default the first with a table.

    Returns
    -------
    pandas.DataFrame
        Numbers, booleans, dates and categoricals, in the file's column order. A labelled
        column holds its labels, in the order of their codes.
        ``attrs["notices"]`` lists, as sentences, what was left out or reinterpreted.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in more than one way.

    Examples
    --------
    >>> read("data/lung.csv", use=["time", "status"]).shape
    (228, 2)
    """
    use, skip = None if use is None else as_list(use), as_list(skip)
    table = open_table(path, use, skip, sheet)
    return table.typed(use, skip) if isinstance(table, Grid) else table


def open_table(
    path: str | PathLike[str], use: list[str] | None, skip: list[str], sheet: str | int | None
) -> Grid | pd.DataFrame:
    """All the cells of a text file or a sheet, or the chosen columns of a file that has types."""
    file = _existing(path)
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"'{file}' is not a kind of file that can be read ({', '.join(SUFFIXES)}). "
            "Save the table as CSV."
        )
    if sheet is not None and suffix not in workbooks.SUFFIXES:
        raise InputError(f"'{file}' is not a workbook, so it has no sheets. Leave sheet out.")
    try:
        if suffix in delimited.SUFFIXES:
            return delimited.read_text(file)
        if suffix in workbooks.SUFFIXES:
            return workbooks.read_sheet(file, sheet)
        frame = (read_parquet if suffix == ".parquet" else packages.read_package)(file, use, skip)
    except OSError as error:
        raise InputError(
            f"'{file}' cannot be opened: {error.strerror}. "
            "Check its permissions, and close any program that is using it."
        ) from error
    if len(frame.columns) and not len(frame):
        raise no_rows(file)
    return frame


def _existing(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"path is a {type(path).__name__}. Give the path of a file.")
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"'{file}' is a folder. Name the data file inside it.")
    if not file.exists():
        tables = {p.name.lower(): p for p in file.parent.glob("*") if p.suffix.lower() in SUFFIXES}
        near = get_close_matches(file.name.lower(), tables, n=1, cutoff=0.7)
        hint = f"Did you mean '{tables[near[0]]}'?" if near else "Check its name and folder."
        raise InputError(f"There is no file '{file}'. {hint}")
    return file
