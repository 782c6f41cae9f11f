"""Where the table lies in a text: its separator, its header, and what stands above and below."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from stattrees.inputs import cells
from stattrees.inputs.errors import InputError, listed, no_rows

SAMPLE_ROWS = 100  # the layout is judged from this many rows
MOST_MARGIN_ROWS = 50  # titles above the table, or notes below it
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median):?", re.IGNORECASE)
NOTE = re.compile(r"[*#(†©]|(source|notes?|exported|generated)\b|.*: ", re.IGNORECASE)

Row = list[str]


@dataclass
class Layout:
    """The rows under a header, as UTF-8."""

    body: bytes
    separator: str
    header: Row
    first_line: int

    def records(self, strict: bool = False) -> Iterator[tuple[int, Row]]:
        return _records(self.body, self.separator, self.first_line, strict)

    def sample(self) -> list[list[str]]:
        return _columns([row for _, row in islice(self.records(), SAMPLE_ROWS)])

    def even_rows(self, strict: bool = False) -> Iterator[Row]:
        """Rows as wide as the header. Refuses one whose values cannot be matched to the names."""
        width = len(self.header)
        least = max(i for i, name in enumerate(self.header, 1) if name)
        for line, row in self.records(strict):
            if len(row) == width:
                yield row
                continue
            if _filled(row[width:]):
                remedy = f"Put quotation marks round any value that contains {self.separator!r}"
            elif len(row) < least and _filled(row):
                remedy = f"Keep a {self.separator!r} for each empty cell"
            else:
                yield row[:width] + [""] * (width - len(row))
                continue
            if "\n" in row[-1]:
                raise _unclosed_quote(line)
            raise InputError(
                f"Line {line} has {len(row)} value{'s' * (len(row) > 1)} ({listed(row, 4)}), "
                f"but the header has {width}. {remedy}, or delete the line if it is not data."
            )


def _records(
    data: bytes, separator: str, first_line: int = 1, strict: bool = False
) -> Iterator[tuple[int, Row]]:
    """Each row that is not blank, with the line it starts on."""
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


def find_layout(data: bytes, file: Path, notices: list[str], separator: str = "") -> Layout:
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
        raise no_rows(file)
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
    table = Layout(body, separator, header, first_line)
    _cut_footer(table, below, notices)
    return table


def _separator(data: bytes, file: Path) -> str:
    """The separator that gives the most rows one width."""
    scores = {}
    for separator in "\t;|, " if file.suffix.lower() in (".txt", ".dat") else "\t;|,":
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


def _cut_footer(table: Layout, sample: list[Row], notices: list[str]) -> None:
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
