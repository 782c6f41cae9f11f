"""Find the table in a text file, and read it with pandas' C parser."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from stattrees.inputs import cells
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.frames import chosen_columns, whole_as_integers

# Guesses among more code pages than these garble Western text: Muñoz becomes Muńoz.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
SAMPLE_ROWS = 100  # the layout is judged from this many rows
MOST_MARGIN_ROWS = 50  # titles above the table, or notes below it
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median):?", re.IGNORECASE)
NOTE = re.compile(r"[*#(†©]|(source|notes?|exported|generated)\b|.*: ", re.IGNORECASE)

# From pandas 3.1 floats are read exactly by default, and the option is deprecated.
PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT_FLOATS = {"float_precision": "round_trip"} if PANDAS_VERSION < (3, 1) else {}

Row = list[str]


@dataclass
class Table:
    """The rows under a header, as UTF-8."""

    body: bytes
    separator: str
    header: Row
    first_line: int

    def records(self, strict: bool = False) -> Iterator[tuple[int, Row]]:
        return _records(self.body, self.separator, self.first_line, strict)


def read_delimited(file: Path, use: list[str] | None, skip: list[str]) -> pd.DataFrame:
    """Read a text table. See `files.read`."""
    notices: list[str] = []
    return _read(_find_table(_as_utf8(file, notices), file, notices), file, use, skip, notices)


def read_as_typed(file: Path) -> pd.DataFrame:
    """The same rows and columns as `read_delimited` gives, with each value as it is spelled."""
    table = _find_table(_as_utf8(file, []), file, [])
    width = max(len(table.header), _check_widths(table))
    frame = _read_csv(table, width, ".", list(range(width)))
    columns = [_as_categories(column) for _, column in frame.items()][: len(table.header)]
    return pd.DataFrame(_name_columns(table.header, _without_empty_rows(columns, [])[0], []))


def read_cells(
    data: bytes, file: Path, use: list[str] | None, skip: list[str], notices: list[str]
) -> pd.DataFrame:
    """Read a sheet's cells, written with tabs between them and points in their numbers."""
    return _read(_find_table(data, file, notices, "\t"), file, use, skip, notices, ".")


def _read(
    table: Table,
    file: Path,
    use: list[str] | None,
    skip: list[str],
    notices: list[str],
    decimal: str | None = None,
) -> pd.DataFrame:
    sample = _columns([row for _, row in islice(table.records(), SAMPLE_ROWS)])
    decimal, decimal_is_known = (
        (decimal, False) if decimal else _decimal_mark(sample, table.separator)
    )
    if decimal == table.separator:
        notices.append("Commas inside quoted numbers were read as decimal marks.")
    raw, rows = _without_empty_rows(_parse(table, sample, decimal), notices)
    if not len(rows):
        raise InputError(f"'{file}' has column names but no rows of data. Export it again.")

    def line_of(row: int) -> int:
        return next(islice(table.records(), int(rows[row]), None))[0]

    source = cells.Source(decimal, decimal_is_known, line_of)
    named = _name_columns(table.header, raw, notices)
    columns = {
        name: _typed(name, named[name], source) for name in chosen_columns(list(named), use, skip)
    }
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
    frame.attrs["notices"] = notices + source.notices()
    return frame


def _as_utf8(file: Path, notices: list[str]) -> bytes:
    # Valid Unicode is believed however odd it looks: by looks alone, ≥5 µg/m² loses to â‰¥5.
    matches = from_bytes(file.read_bytes(), cp_isolation=ENCODINGS, threshold=np.inf)
    plausible = [m for m in matches if m.encoding != "cp1252" or m.chaos < 0.2]
    match = min(plausible, key=lambda m: m.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(
            f"'{file}' is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'."
        )
    if match.encoding == "cp1252":
        notices.append(
            "The file is not UTF-8 and was read as Windows-1252. "
            "If letters look wrong, save it as 'CSV UTF-8'."
        )
    text = str(match).lstrip("\ufeff").replace("\0", "")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).encode()


def _records(
    data: bytes, separator: str, first_line: int = 1, strict: bool = False
) -> Iterator[tuple[int, Row]]:
    """Each row that pandas would read, with the line it starts on."""
    lines = map(bytes.decode, io.BytesIO(data))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            if len(row) > 1 or (row and row[0].strip(" \t")):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _unclosed_quote(line) from error


def _unclosed_quote(line: int) -> InputError:
    return InputError(
        f'Line {line} has a quotation mark (") that is not closed where its value ends. '
        "Close it or remove it."
    )


def _columns(rows: list[Row]) -> list[list[str]]:
    """The values present in each column of a few rows."""
    return [
        [text for text in map(cells.tidy, set(column)) if text not in cells.MISSING]
        for column in zip_longest(*rows, fillvalue="")
    ]


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


def _find_table(data: bytes, file: Path, notices: list[str], separator: str = "") -> Table:
    declared = re.match(rb'"?sep=([ -~\t])"?[,;\t]*\n', data, re.IGNORECASE)
    separator = separator or (declared[1].decode() if declared else _separator(data, file))
    records = islice(_records(data, separator), bool(declared), None)
    top = list(islice((record for record in records if _filled(record[1])), SAMPLE_ROWS))
    if not top:
        raise InputError(f"'{file}' is empty. Export the table again.")
    rows = [[cell.strip() for cell in row] for _, row in top]
    at = _header_position(rows, [line for line, _ in top])
    header, below = rows[at], rows[at + 1 :]
    if not below:
        raise InputError(f"'{file}' has column names but no rows of data. Export it again.")
    _require_names(header, below, top[at][0])
    if at:
        titles = listed(" ".join(_filled(row))[:60] for row in rows[:at])
        notices.append(f"The header is on line {top[at][0]}. Left out above it: {titles}.")
    first_line = top[at + 1][0]
    body = data.split(b"\n", first_line - 1)[-1]
    # R's write.table puts no name over its row names. An unquoted decimal comma also makes
    # every row one value longer, so between commas only a quoted row name is believed.
    if (
        all(len(row) == len(header) + 1 for row in below)
        and any(row[-1] for row in below)
        and len({row[0] for row in below}) == len(below)
        and (separator != "," or body.startswith(b'"'))
    ):
        header = ["", *header]
    table = Table(body, separator, header, first_line)
    _cut_footer(table, below, notices)
    return table


def _separator(data: bytes, file: Path) -> str:
    """The separator that gives the most rows one width."""
    scores = {}
    for separator in "\t;|, " if file.suffix.lower() == ".txt" else "\t;|,":
        widths: list[int] = []
        with suppress(InputError):  # under the wrong separator, quotation marks do not pair up
            widths.extend(len(row) for _, row in islice(_records(data, separator), SAMPLE_ROWS))
        for width, n_rows in Counter(w for w in widths if w > 1).most_common(1):
            if widths[0] > 1 or n_rows >= max(2, len(widths) / 3):
                n_rows += widths[0] == width - 1 > 1  # R's header is one short
                scores[separator] = (n_rows, separator != " ", width)
    return max(scores, key=scores.__getitem__, default=",")


def _holds_numbers(column: list[str]) -> bool:
    return 2 * sum(map(cells.is_number, column)) > len(column)


def _header_position(rows: list[Row], lines: list[int]) -> int:
    """Skip titles, export details and group names, which fill fewer cells than the header."""
    n_filled = [len(_filled(row)) for row in rows]
    widest = sorted(n_filled)[len(rows) * 3 // 4]
    width = sorted(map(len, rows))[len(rows) * 3 // 4]
    top = range(min(len(rows), MOST_MARGIN_ROWS))
    # The row names that R and pandas write have an empty cell over them.
    first = next((i for i in top if 2 * n_filled[i] + (not rows[i][0]) > widest), 0)
    for i in top[first + 1 :]:
        names = _filled(rows[i])
        set_apart = lines[i] > lines[i - 1] + 1 and i > first + 1
        if max(n_filled[first:i]) >= len(names) and not set_apart:
            continue
        if len(rows[i]) < width or len(set(names) - cells.MISSING) < widest:
            continue
        if not any(map(cells.is_number, names)):
            below = _columns(rows[i + 1 :])
            is_new = not any(name in column for name, column in zip(rows[i], below, strict=False))
            if is_new and any(map(_holds_numbers, below)):
                return i
    return first


def _require_names(header: Row, below: list[Row], line: int) -> None:
    """Refuse a first row that is data. Rising numbers, such as years, can be names."""
    columns = _columns([row for row in below if row != header])
    numbers = [float(name) for name in header if re.fullmatch(r"-?\d+(\.\d+)?", name)]
    n_numbers = sum(map(cells.is_number, header))
    n_levels = sum(
        name in column and not cells.is_number(name)
        for name, column in zip(header, columns, strict=False)
    )
    rising = len(numbers) == n_numbers > 1 and numbers == sorted(set(numbers)) and not n_levels
    if 2 * (n_numbers + n_levels) > len(_filled(header)) and not rising:
        raise InputError(
            f"Line {line} holds data ({listed(header, 4)}) where column names are expected. "
            "Add a line above it that names every column."
        )


def _cut_footer(table: Table, sample: list[Row], notices: list[str]) -> None:
    """Remove notes and totals from the end of the body."""
    if len(table.header) == 1:
        return
    body, separator = table.body, table.separator
    first_is_numeric = _holds_numbers([row[0] for row in sample if len(_filled(row)) > 1])
    end, footer = len(body), list[str]()
    while len(footer) < MOST_MARGIN_ROWS and (start := body.rfind(b"\n", 0, end - 1) + 1):
        line = body[start:end]
        if line.count(b'"') % 2:  # the end of a value that runs over several lines
            break
        row = next(_records(line, separator), (0, []))[1]
        if values := _filled(row):
            above = body[body.rfind(b"\n", 0, start - 1) + 1 : start]
            set_apart = not above.strip(f' \n"{separator}'.encode())
            is_short = len(row) < len(_filled(table.header))
            is_text = not cells.is_number(values[0]) and values[0] not in cells.MISSING
            if len(values) == 1 and row[0].strip():
                is_note = is_short or set_apart or first_is_numeric or bool(NOTE.match(values[0]))
            else:
                is_note = is_short and (set_apart or bool(NOTE.match(values[0])))
            if not (is_text and is_note) and not _is_total(values, body, start):
                break
            footer.insert(0, " ".join(values)[:60])
        end = start
    if end < len(body):
        table.body = body[:end]
    if footer:
        notices.append(f"Left out below the table, as notes or totals: {listed(footer)}.")


def _is_total(values: Row, body: bytes, start: int) -> bool:
    label, *rest = values
    if not TOTAL.fullmatch(label) or not all(re.search(r"\d", value) for value in rest):
        return False
    # "Total" is a level, as of a gastrectomy, if earlier rows have it too.
    as_cell = re.compile(re.escape(label.encode()) + rb'"? *[,;|\t\n]')
    return not as_cell.search(body, 0, start)


def _decimal_mark(sample: list[list[str]], separator: str) -> tuple[str, bool]:
    """The file's decimal mark, and whether there is evidence for it."""
    usual = "," if separator == ";" else "."
    shown = {marks[0] for marks in map(cells.decimal_marks, sample) if len(marks) == 1}
    if len(shown) == 1:
        return shown.pop(), True
    return usual, separator == "," and not shown


def _parse(table: Table, sample: list[list[str]], decimal: str) -> list[pd.Series]:
    """One column for each header cell: plain numbers as numbers, the rest as raw categories."""
    if decimal == table.separator:  # quoted decimal commas, which the C parser cannot take
        decimal, plain = ".", re.compile(r"[-+]?\d+")
        sample = [column or [""] for column in sample]
    else:
        plain = re.compile(rf"[-+]?\d*[{decimal}]?\d+([eE][-+]?\d+)?")
    text = [i for i, column in enumerate(sample) if not all(map(plain.fullmatch, column))]
    width = max(len(sample), len(table.header))
    _check_widths(table, SAMPLE_ROWS)
    try:
        frame = _read_csv(table, width, decimal, text)
    except pd.errors.ParserError:
        width = max(width, _check_widths(table))
        try:
            frame = _read_csv(table, width, decimal, text)
        except pd.errors.ParserError as error:
            _check_widths(table, strict=True)
            raise InputError(f"The file is not a readable table: {error}") from error
    found = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"]
    if found != text:  # text below the sample
        frame = _read_csv(table, width, decimal, found)
    columns = [_as_categories(c) if c.dtype == object else c for _, c in frame.items()]
    _check_nothing_shifted(table, columns)
    return columns[: len(table.header)]


def _read_csv(table: Table, width: int, decimal: str, text: list[int]) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
        return pd.read_csv(
            io.BytesIO(table.body),
            sep=table.separator,
            header=None,
            names=range(width),
            index_col=False,
            # Asked for categories, pandas 3.1 would reinterpret 1.234 and TRUE by its own rules.
            dtype=dict.fromkeys(text, object),
            decimal=decimal,
            **EXACT_FLOATS,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=list(cells.MISSING),
        )


def _as_categories(column: pd.Series) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(*pd.factorize(column.to_numpy())))


def _is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _check_nothing_shifted(table: Table, columns: list[pd.Series]) -> None:
    """pandas pads short rows silently. Counting separators shows whether to look for them."""
    separator, width = table.separator, len(columns)
    expected = (width - 1) * len(columns[0])
    swallowed_rows = False
    for column in filter(_is_text, columns):
        levels = column.array.categories.tolist()
        if separator in "".join(levels):
            inside = np.array([level.count(separator) for level in levels] + [0])
            expected += inside[column.array.codes].sum()
            # Two stray quotation marks make one value of all the lines between them.
            swallowed_rows |= any("\n" in v and v.count(separator) >= width - 1 for v in levels)
    overflows = any(column.count() for column in columns[len(table.header) :])
    if swallowed_rows or overflows or table.body.count(separator.encode()) != expected:
        _check_widths(table, strict=swallowed_rows)


def _check_widths(table: Table, n_rows: int | None = None, strict: bool = False) -> int:
    """Refuse a row whose values cannot be matched to the names. Return the greatest width."""
    most = widest = len(table.header)
    least = max(i for i, name in enumerate(table.header, 1) if name)
    for line, row in islice(table.records(strict), n_rows):
        if len(row) == most:
            continue
        widest = max(widest, len(row))
        if _filled(row[most:]):
            remedy = f"Put quotation marks round any value that contains {table.separator!r}"
        elif len(row) < least and _filled(row):
            remedy = f"Keep a {table.separator!r} for each empty cell"
        else:
            continue
        if "\n" in row[-1]:
            raise _unclosed_quote(line)
        raise InputError(
            f"Line {line} has {len(row)} value{'s' * (len(row) > 1)} ({listed(row, 4)}), "
            f"but the header has {most}. {remedy}, or delete the line if it is not data."
        )
    return widest


def _without_empty_rows(
    columns: list[pd.Series], notices: list[str]
) -> tuple[list[pd.Series], np.ndarray]:
    """The columns without rows that hold nothing, and the positions of the rows kept."""
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        empty &= column.isna().to_numpy()
        if not empty.any():
            return columns, np.arange(len(empty))
    notices.append(f"Rows with no values were left out: {empty.sum():,}.")
    return [column[~empty].reset_index(drop=True) for column in columns], np.flatnonzero(~empty)


def _name_columns(
    header: Row, columns: list[pd.Series], notices: list[str]
) -> dict[str, pd.Series]:
    names = [cells.tidy(name) for name in header]
    taken, named, renamed = set(names), {}, []
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and not column.count():
            continue
        if not name and position == 1 and column.dtype.kind != "f" and column.is_unique:
            notices.append("The unnamed first column holds row names and was left out.")
            continue
        if not name or name in named:
            name = f"{name} (column {position})" if name else f"column {position}"
            while name in taken:
                name += "'"
            renamed.append(name)
        named[name] = column
    if renamed:
        notices.append(f"Columns with an empty or repeated name were named {listed(renamed)}.")
    return named


def _typed(name: str, column: pd.Series, source: cells.Source) -> pd.Series:
    return whole_as_integers(
        cells.convert(name, column.array, source) if _is_text(column) else column
    )
