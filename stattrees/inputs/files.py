"""From a file to a DataFrame."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from stattrees.inputs.delimited import read_delimited
from stattrees.inputs.errors import InputError

READERS = {".csv": read_delimited, ".tsv": read_delimited, ".txt": read_delimited}


def read(
    path: str | PathLike[str], use: Iterable[str] | None = None, skip: Iterable[str] | None = None
) -> pd.DataFrame:
    """Read a table from a CSV, TSV or TXT file.

    Parameters
    ----------
    path : str or path
        The file. Its separator, header line and number and date spellings are worked out.
    use : list of str, optional
        The only columns to read. Values in the others cannot cause an error.
    skip : list of str, optional
        Columns not to read.

    Returns
    -------
    pandas.DataFrame
        Numbers, booleans, dates and unordered categoricals, in the file's column order.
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
    try:
        return reader(file, _as_list(use), _as_list(skip) or [])
    except OSError as error:
        raise InputError(
            f"'{file}' cannot be opened: {error.strerror}. "
            "Check its permissions, and close any program that is using it."
        ) from error


def _as_list(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)
