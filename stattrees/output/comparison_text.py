"""The printout of a comparison of models."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from stattrees.output.text import notices_text, one_line, paragraph

_MEASURES = {
    "accuracy": "accuracy",
    "brier": "Brier score",
    "r_squared": "R-squared",
    "concordance": "concordance",
    "brier_skill": "Brier skill",
}


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _difference(row: Any, measure: str) -> str:
    mean, low, high = (row[f"{measure}_diff{end}"] for end in ("", "_low", "_high"))
    if row.name == 0 or math.isnan(mean):
        return "-"
    return f"{mean:+.3f} ({_number(low, '+.3f')} to {_number(high, '+.3f')})"


def _block(table: pd.DataFrame, measure: str, with_costs: bool) -> list[str]:
    headings = [
        "model",
        _MEASURES[measure],
        "difference (95% CI)",
        "leaves",
        "stability",
        "seconds",
    ]
    rows = [headings] + [
        [
            one_line(row["model"]),
            _number(row[measure], ".3f"),
            _difference(row, measure),
            _number(row["leaves"], ".1f"),
            _number(row["stability"], ".2f"),
            _number(row["fit_seconds"], ".3f"),
        ]
        for _, row in table.iterrows()
    ]
    widths = [max(len(row[k]) for row in rows) for k in range(6 if with_costs else 3)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def comparison_text(table: pd.DataFrame, notices: Sequence[str]) -> str:
    lines = [
        paragraph(
            "Cross-validated accuracy, with every model on the same folds. Differences are from "
            "the study's model, and their intervals allow for the overlap of the training sets."
            + (" A lower Brier score is better." if "brier" in table else "")
        )
    ]
    for k, measure in enumerate(name for name in _MEASURES if name in table):
        lines += ["", *_block(table, measure, with_costs=k == 0)]
    failed = table.dropna(subset="problem")
    problems = [f"{row.model} failed. {row.problem}" for row in failed.itertuples()]
    return "\n".join(lines + notices_text([*problems, *notices]))
