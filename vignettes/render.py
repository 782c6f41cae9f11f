"""Run vignettes, and write each with its output and figures as Markdown.

From the project's root: python vignettes/render.py [FOLDER]
"""

import ast
import contextlib
import io
import re
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stattrees.output.report.cells import table_cells

HERE = Path(__file__).parent
VIGNETTES = sorted(path for path in HERE.glob("*.py") if path.name != "render.py")


def run_cell(source, variables):
    """What a cell prints, and the value of its last line, as a notebook would show them."""
    module, value = ast.parse(source), None
    last = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(module, "<cell>", "exec"), variables)
        if last is not None:
            value = eval(compile(ast.Expression(last), "<cell>", "eval"), variables)
    return printed.getvalue(), value


def markdown_table(table):
    """Rounded as in a report, with each estimate and its limits in one cell."""
    columns = table_cells(table.reset_index() if table.index.name else table)
    rows = zip(
        *([own.heading, "---" if own.is_prose else "--:", *own.texts] for own in columns),
        strict=True,
    )
    cells = ([re.sub(r"([|<*])", r"\\\1", cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def render(vignette, folder):
    parts, variables, n_figures = [], {}, 0
    for cell in re.split(r"^# %%", vignette.read_text("utf-8"), flags=re.MULTILINE)[1:]:
        kind, source = cell.split("\n", 1)
        if "markdown" in kind:
            parts.append(re.sub(r"^# ?", "", source, flags=re.MULTILINE).strip())
            continue
        parts.append(f"```python\n{source.strip()}\n```")
        printed, value = run_cell(source, variables)
        if printed:
            parts.append(f"```text\n{printed.rstrip()}\n```")
        if isinstance(value, Figure):
            name = f"{vignette.stem}-{(n_figures := n_figures + 1)}.png"
            value.savefig(folder / name, dpi=120)
            parts.append(f"![Figure {n_figures}]({name})")
        elif isinstance(value, pd.DataFrame):
            parts.append(markdown_table(value))
    (folder / f"{vignette.stem}.md").write_text("\n\n".join(parts) + "\n", "utf-8")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "rendered"
    folder.mkdir(exist_ok=True)
    for vignette in VIGNETTES:
        render(vignette, folder)
