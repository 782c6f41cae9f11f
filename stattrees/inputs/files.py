"""From a file to a DataFrame."""

from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from stattrees.inputs import packages, workbooks
from stattrees.inputs.delimited import read_delimited
from stattrees.inputs.errors import InputError
from stattrees.inputs.parquet import read_parquet

READERS: dict[str, Callable[..., pd.DataFrame]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys(workbooks.SUFFIXES, workbooks.read_workbook),
    ".parquet": read_parquet,
    **dict.fromkeys(packages.FORMATS, packages.read_package),
}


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
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"'{file}' is a folder. Name the data file inside it.")
    if not file.exists():
        raise InputError(f"There is no file '{file}'. Check its name and folder.")
    reader = READERS.get(file.suffix.lower())
    if reader is None:
        raise InputError(
            f"'{file}' is not a kind of file that can be read ({', '.join(READERS)}). "
            "Save the table as CSV."
        )
    if sheet is not None:
        if reader is not workbooks.read_workbook:
            raise InputError(f"'{file}' is not a workbook, so it has no sheets. Leave sheet out.")
        reader = partial(reader, sheet=sheet)
    try:
        frame = reader(file, _as_list(use), _as_list(skip) or [])
    except OSError as error:
        raise InputError(
            f"'{file}' cannot be opened: {error.strerror}. "
            "Check its permissions, and close any program that is using it."
        ) from error
    if len(frame.columns) and not len(frame):
        raise InputError(f"'{file}' has column names but no rows of data. Export it again.")
    return frame


def _as_list(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)
