"""From delimited text to columns of cells, which Arrow's parser splits."""

import csv
import io
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_path

from stattrees.inputs import cells
from stattrees.inputs.errors import InputError, listed, no_rows
from stattrees.inputs.grid import Grid, plain_numbers
from stattrees.inputs.layout import Layout, Row, find_layout

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")
# Guesses among more code pages than these garble Western text: Muñoz becomes Muńoz.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(file: Path) -> Grid:
    notices: list[str] = []
    layout = find_layout(_as_utf8(file, notices), file, notices)
    decimal, is_known = _decimal_mark(layout)
    if decimal == layout.separator:
        notices.append("Commas inside quoted numbers were read as decimal marks.")
    return as_grid(layout, file, notices, decimal, is_known)


def as_grid(
    layout: Layout, file: Path, notices: list[str], decimal: str, decimal_is_known: bool
) -> Grid:
    columns, rows = _without_empty_rows(_split(layout), notices)
    if not len(rows):
        raise no_rows(file)

    def line_of(row: int) -> int:
        return next(islice(layout.records(), int(rows[row]), None))[0]

    named = _name_columns(layout.header, columns, decimal, notices)
    return Grid(named, len(rows), cells.Source(decimal, decimal_is_known, line_of), notices)


def _as_utf8(file: Path, notices: list[str]) -> bytes:
    # So small a sample leaves the choice to validity. By looks, ≥5 µg/m² loses to â‰¥5.
    text = from_path(file, steps=1, chunk_size=1, cp_isolation=ENCODINGS).best()
    if text is None:
        raise InputError(
            f"'{file}' is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'."
        )
    if text.encoding == "cp1252":
        notices.append(
            "The file is not UTF-8 and was read as Windows-1252. "
            "If letters look wrong, save it as 'CSV UTF-8'."
        )
    data = str(text).lstrip("\ufeff").encode().replace(b"\0", b"")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _decimal_mark(layout: Layout) -> tuple[str, bool]:
    """The file's decimal mark, and whether there is evidence for it."""
    shown = {marks[0] for marks in map(cells.decimal_marks, layout.sample()) if len(marks) == 1}
    if len(shown) == 1:
        return shown.pop(), True
    return "," if layout.separator == ";" else ".", layout.separator == "," and not shown


def _split(layout: Layout) -> list[pa.ChunkedArray]:
    """One column of text for each header cell, with nulls where values are missing."""
    width, separator = len(layout.header), layout.separator
    # Arrow knows nothing of spaces that align columns or come before a quotation mark.
    if separator != " " and width > 1 and b' "' not in layout.body:
        with suppress(pa.ArrowInvalid):  # rows of another width
            columns = _parse(layout.body, separator, width)
            if not _may_hide_rows(columns, layout):
                return list(map(_unpadded, columns))
    columns = _parse(_rewritten(layout), ",", width)
    if _may_hide_rows(columns, layout):
        _rewritten(layout, strict=True)  # raises if a quotation mark is astray
    return list(map(_unpadded, columns))


def _rewritten(layout: Layout, strict: bool = False) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(layout.even_rows(strict))
    return text.getvalue().encode() or b"\n"


def _parse(body: bytes, separator: str, width: int) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Each block is cut into a piece for every column, so wide tables need larger ones.
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**14 * min(max(width, 256), 2**13)),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=list(cells.MISSING),
            strings_can_be_null=True,
        ),
    ).columns


def _may_hide_rows(columns: list[pa.ChunkedArray], layout: Layout) -> bool:
    """A stray quotation mark makes one value of the lines up to the next, or up to the end."""
    body = layout.body
    last_line, last_cell = body[body.rfind(b"\n", 0, -1) + 1 :], columns[-1][-1:].to_pylist()
    if last_line.count(b'"') % 2 or any("\n" in (text or "") for text in last_cell):
        return True
    if b'"' not in body or body.count(b"\n", 0, -1) < len(columns[0]):  # a row for each line
        return False
    return any(
        text.count(layout.separator) >= len(columns) - 1
        for column in columns
        for text in column.filter(pc.match_substring(column, "\n")).to_pylist()
    )


def _unpadded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, " ")).as_py():
        return column
    column = pc.ascii_ltrim(column, " ")
    return pc.if_else(pc.is_in(column, pa.array(cells.MISSING)), None, column)


def _without_empty_rows(
    columns: list[pa.ChunkedArray], notices: list[str]
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns without rows that hold nothing, and the positions of the rows kept."""
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        empty &= column.is_null().to_numpy()
        if not empty.any():
            return columns, np.arange(len(empty))
    notices.append(f"Rows with no values were left out: {empty.sum():,}.")
    kept = pa.array(~empty)
    return [column.filter(kept) for column in columns], np.flatnonzero(~empty)


def _name_columns(
    header: Row, columns: list[pa.ChunkedArray], decimal: str, notices: list[str]
) -> dict[str, pa.ChunkedArray]:
    """Row names keep their empty name."""
    names = [cells.tidy(name) for name in header]
    taken, named, renamed = set(names), {}, []
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.null_count == len(column):
            continue
        if name in named or not (name or (position == 1 and _are_row_names(column, decimal))):
            name = f"{name} (column {position})" if name else f"column {position}"
            while name in taken:
                name += "'"
            renamed.append(name)
        named[name] = column
    if renamed:
        notices.append(f"Columns with an empty or repeated name were named {listed(renamed)}.")
    return named


def _are_row_names(column: pa.ChunkedArray, decimal: str) -> bool:
    numbers = plain_numbers(column, decimal)
    if numbers is None:
        return len(column.unique()) == len(column)
    return numbers.dtype.kind == "i" and numbers.is_unique
