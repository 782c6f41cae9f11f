"""A report as one HTML page, which needs no script and no other file."""

import io
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stattrees.output.report.blocks import Chart, Report, excuse

_PIXELS_PER_INCH = 130  # figures are set in small type, for print


def _drawn(chart: Chart) -> dict[str, Any]:
    """The chart's `svg` and `width`, or the `excuse` for its absence."""
    try:
        figure = chart.draw()
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file := io.StringIO(), format="svg", metadata=unsigned, facecolor="none")
    except Exception as error:
        return {"excuse": excuse(error)}
    svg = file.getvalue()  # matplotlib has escaped its text
    width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
    return {"excuse": None, "svg": Markup(svg[svg.index("<svg") :]), "width": width}


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("stattrees.output.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["drawn"] = _drawn
    return environment


def write_page(report: Report, path: Path) -> None:
    page = templates().get_template("page.html").render(report=report)
    path.write_text(page, encoding="utf-8", errors="replace")
