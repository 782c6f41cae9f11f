"""A study's report, as a page or a workbook. Both are written from one list of sections."""

from os import PathLike
from pathlib import Path
from typing import Any

from stattrees.inputs.errors import InputError
from stattrees.output.writing import replacing


def report_ending(path: str | PathLike[str]) -> str:
    if not isinstance(path, str | PathLike):
        raise InputError(f"The report's path is a {type(path).__name__}. Give a file's name.")
    if (ending := Path(path).suffix.lower()) not in (".html", ".xlsx"):
        raise InputError(f"The report '{path}' must end in .html or .xlsx.")
    return ending


def write_report(study: Any, path: str | PathLike[str], times: Any = ()) -> None:
    from stattrees.output.report.page import write_page
    from stattrees.output.report.sections import report_of
    from stattrees.output.report.workbook import write_workbook

    write = write_page if report_ending(path) == ".html" else write_workbook
    with replacing(path) as scratch:
        scratch.touch()  # a folder that cannot be written fails before the work
        write(report_of(study, times), scratch)
