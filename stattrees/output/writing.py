"""Writing a file whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pandas as pd

from stattrees.inputs.errors import InputError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A scratch file with the same ending, which takes the place of `path` once it is written."""
    file = Path(path).expanduser().resolve()
    scratch = file.with_name(f".{secrets.token_hex(6)}{file.suffix.lower()}")
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"'{path}' is not a plain file. Name a file to write.")
        yield scratch
        if file.exists():
            scratch.chmod(file.stat().st_mode)
        os.replace(scratch, file)
    except OSError as error:
        raise InputError(
            f"'{path}' cannot be written: {error.strerror or error}. Check that its folder exists, "
            "and close any program that is using it."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()


# XlsxWriter would turn text that looks like a formula or an address into one.
TEXT_STAYS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False}
_MOST_SHEET_ROWS = 1_048_575
_ROWS_AT_A_TIME = 2000  # pandas would take only a few of a wide table, and twice the time


def table_ending(path: str) -> str:
    if (ending := Path(path).suffix.lower()) not in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise InputError(f"'{path}' must end in .csv, .tsv, .xlsx or .parquet.")
    return ending


def write_table(table: pd.DataFrame, path: str | None) -> None:
    """By the file's ending, or as CSV on standard output."""
    if path is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n", chunksize=_ROWS_AT_A_TIME)
        return
    ending = table_ending(path)
    if ending == ".xlsx" and len(table) > _MOST_SHEET_ROWS:
        raise InputError(f"A sheet cannot hold {len(table):,} rows. Write .csv or .parquet.")
    with replacing(path) as scratch:
        if ending == ".xlsx":
            options = {"options": TEXT_STAYS_TEXT}
            table.to_excel(scratch, index=False, engine="xlsxwriter", engine_kwargs=options)
        elif ending == ".parquet":
            table.to_parquet(scratch, index=False)
        else:
            separator = "\t" if ending == ".tsv" else ","
            table.to_csv(scratch, index=False, sep=separator, chunksize=_ROWS_AT_A_TIME)
