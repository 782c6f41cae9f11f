"""Excel and OpenDocument sheets. Their cells are written out as text, and read as text is."""

import csv
import io
from functools import partial
from pathlib import Path
from typing import Any

from stattrees.inputs.delimited import as_grid
from stattrees.inputs.errors import InputError, listed, unreadable
from stattrees.inputs.grid import Grid
from stattrees.inputs.layout import find_layout

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheet(file: Path, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    notices: list[str] = []
    with file.open("rb") as stream:
        try:
            with CalamineWorkbook.from_filelike(stream) as workbook:
                cells = _choose_sheet(workbook, sheet, file, notices)
                rows = cells.to_python(preserve_errors=True)
        except CalamineError as error:
            raise unreadable(file, "an Excel or OpenDocument", error) from error
    if not rows:
        raise InputError(f"The sheet {cells.name!r} of '{file}' is empty. Name another in sheet.")
    text = io.StringIO()
    text.write("\n" * cells.start[0])  # so that a message's line is the sheet's row
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_cell_text, row) for row in rows)
    layout = find_layout(text.getvalue().encode(), file, notices, "\t")
    return as_grid(layout, file, notices, decimal=".", decimal_is_known=False)


def _choose_sheet(workbook: Any, sheet: str | int | None, file: Path, notices: list[str]) -> Any:
    from python_calamine import SheetVisibleEnum

    names = workbook.sheet_names
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if sheet in names:
        return load(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return load(names[sheet])
    if sheet is not None:
        raise InputError(f"'{file}' has no sheet {sheet!r}. Its sheets are {listed(names, 20)}.")
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if not shown:
        raise InputError(
            f"Every sheet of '{file}' is hidden. Name one of {listed(names)} in sheet."
        )
    # A cover sheet holds a line or a column of text, and a table has two of each.
    tables = (found for found in map(load, shown) if min(found.height, found.width) > 1)
    chosen = next(tables, None) or max(map(load, shown), key=lambda found: found.height)
    if others := [name for name in shown if name != chosen.name]:
        notices.append(f"Read the sheet {chosen.name!r}. To read {listed(others)}, use sheet.")
    return chosen


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join(cell.replace("\0", "").split())
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # With a fourth decimal place, 1.234 cannot be taken for thousands.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return str(getattr(cell, "value", cell))  # an error cell's value is #DIV/0! or the like
