"""A report as a workbook: its words on the first sheet, and each table on a sheet of its own."""

import math
import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import quote_sheetname

from stattrees.output.report.blocks import Block, Branch, Items, Report, Table, Text
from stattrees.output.report.cells import is_share
from stattrees.output.writing import TEXT_STAYS_TEXT

MOST_ROWS = 20_000
_PAGE_WIDTH = 110  # characters
_WIDEST_COLUMN = 70
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15},
    "section": {"bold": True, "font_size": 12, "font_color": "#00598C"},
    "text": {"text_wrap": True, "valign": "top"},
    "note": {"italic": True, "font_color": "#555555"},
    "heading": {"bold": True, "bottom": 1, "bg_color": "#E3EFF7"},
    "link": {"font_color": "#0563C1", "underline": 1},
    "whole": {"num_format": "#,##0", "valign": "top"},
    "share": {"num_format": "0.0%", "valign": "top"},
    "decimal": {"num_format": "#,##0.000", "valign": "top"},
    "tiny": {"num_format": "0.00E+00", "valign": "top"},
}


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter takes a string in these tags for markup of its own, but not its pieces.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _number_style(name: str, value: float, are_whole: bool) -> str:
    if is_share(name):
        return "share"
    if are_whole:
        return "whole"
    return "tiny" if 0 < abs(value) < 0.001 else "decimal"


def _write_table(sheet: Any, table: Table, styles: dict[str, Any]) -> None:
    data, remarks = table.data.head(MOST_ROWS), []
    if table.exploratory:
        remarks.append("Exploratory: estimated from the cases that the model was fitted on.")
    if len(data) < len(table.data):
        remarks.append(f"This shows the first {len(data):,} of {len(table.data):,} rows.")
    _write_text(sheet, 0, 0, table.title, styles["title"])
    _write_text(sheet, 1, 0, " ".join(remarks), styles["note"])
    for k, (label, column) in enumerate(data.items()):
        name, width = str(label), 10
        are_whole = column.dtype.kind in "iuf" and bool((column.dropna() % 1 == 0).all())
        are_whole &= not name.startswith("p_")
        _write_text(sheet, 2, k, name, styles["heading"])
        for row, value in enumerate(column, 3):
            if pd.isna(value):
                continue
            if isinstance(value, bool | np.bool_):
                sheet.write_boolean(row, k, bool(value))
            elif isinstance(value, Real) and math.isfinite(value):
                style = styles[_number_style(name, float(value), are_whole)]
                sheet.write_number(row, k, value, None if name == table.verbatim else style)
                width = max(width, min(len(f"{float(value):,.3f}"), 26))
            else:
                _write_text(sheet, row, k, str(value), styles["text"])
                width = max(width, len(str(value)))
        sheet.set_column(k, k, min(max(width, len(name) + 2), _WIDEST_COLUMN) + 1)
    sheet.freeze_panes(3, 0)
    sheet.autofilter(2, 0, 2 + len(data), data.shape[1] - 1)
    sheet.set_landscape()
    sheet.repeat_rows(2)


def _candidates(branch: Branch) -> Iterator[pd.DataFrame]:
    if branch.candidates:
        data = branch.candidates.data
        yield data.assign(node=branch.node)[["node", *data]]
    for child in branch.children:
        yield from _candidates(child)


def _flattened(blocks: list[Block]) -> Iterator[str | Table]:
    for block in blocks:
        if isinstance(block, Text):
            yield block.text
        elif isinstance(block, Items):
            yield from block.items
        elif isinstance(block, Table):
            yield block
        elif isinstance(block, Branch) and (tables := list(_candidates(block))):
            yield Table("Candidates", pd.concat(tables).sort_values("node", kind="stable"))


def _sheet_name(book: Any, title: str) -> str:
    """Excel allows 31 characters, not all of them, and takes no notice of case."""
    name = re.sub(r"[^\w ()=+<>.,-]+", " ", title.partition(" (")[0])[:27].strip()
    taken = {sheet.name.lower() for sheet in book.worksheets()}
    return f"{name} {len(taken)}" if name.lower() in taken else name


def write_workbook(report: Report, path: Path) -> None:
    book = xlsxwriter.Workbook(path, TEXT_STAYS_TEXT)
    styles = {name: book.add_format(style) for name, style in _STYLES.items()}
    front, row = book.add_worksheet("Report"), 2
    front.hide_gridlines(2)
    front.set_column(0, 0, _PAGE_WIDTH)
    front.fit_to_pages(1, 0)
    _write_text(front, 0, 0, report.title, styles["title"])
    _write_text(front, 1, 0, report.subtitle, styles["note"])
    for section in report.sections:
        parts = list(_flattened(section.blocks)) or ["Figures are in the HTML report."]
        _write_text(front, row + 1, 0, section.title, styles["section"])
        for k, part in enumerate(parts, row + 2):
            if isinstance(part, str):
                _write_text(front, k, 0, part, styles["text"])
                continue
            sheet = book.add_worksheet(_sheet_name(book, part.title))
            _write_table(sheet, part, styles)
            address = f"internal:{quote_sheetname(sheet.name)}!A1"
            front.write_url(k, 0, address, styles["link"], f"Table: {part.title}")
        row += len(parts) + 2
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, which `replacing` explains
