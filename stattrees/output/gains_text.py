"""The printout of a gains table and the risk."""

import pandas as pd

from stattrees.output.numbers import percent, rounded
from stattrees.output.printing import (
    one_line,
)

_SHARES = ("share", "response", "gain")


def gains_text(gains: pd.DataFrame, risk: pd.Series, cls: str | None) -> str:
    """Rules are left out, since the tree above gives them by node."""
    columns = []
    for name in gains.columns.drop("rule", errors="ignore"):
        base = name.removeprefix("cumulative_")
        whole = base in ("node", "percentile", "n", "population", "hits", "index")
        as_text = percent if base in _SHARES else "{:,.0f}".format if whole else rounded
        cells = ["-" if pd.isna(value) else as_text(value) for value in gains[name]]
        texts = ["cum." * (base != name), base, *cells]
        columns.append([text.rjust(max(map(len, texts))) for text in texts])
    title = "Gains" if cls is None else f"Gains for {one_line(cls)}"
    error = f"standard error {rounded(risk['standard_error'])}"
    rows = ("  ".join(row) for row in zip(*columns, strict=True))
    return "\n".join([title, *rows, "", f"Risk: {rounded(risk['risk'])} ({error})"])
