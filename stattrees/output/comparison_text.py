"""The printout of a comparison of models."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from stattrees.output.printing import (
    aligned,
    notices_text,
    paragraph,
)
from stattrees.output.wording import measure_name

_COSTS = {"leaves": ".1f", "stability": ".2f", "fit_seconds": ".3f"}


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _difference(row: Any, measure: str) -> str:
    mean, low, high = (row[f"{measure}_diff{end}"] for end in ("", "_low", "_high"))
    if row.name == 0 or math.isnan(mean):
        return "-"
    return f"{mean:+.3f} ({_number(low, '+.3f')} to {_number(high, '+.3f')})"


def _block(table: pd.DataFrame, measure: str, with_costs: bool) -> list[str]:
    columns: dict[str, Any] = {
        "model": table["model"],
        measure_name(measure): [_number(value, ".3f") for value in table[measure]],
        "difference (95% CI)": [_difference(row, measure) for _, row in table.iterrows()],
    }
    for name, form in _COSTS.items() if with_costs else ():
        columns[name.removeprefix("fit_")] = [_number(value, form) for value in table[name]]
    return aligned(columns)


def comparison_text(table: pd.DataFrame, notices: Sequence[str]) -> str:
    lines = [
        paragraph(
            "Cross-validated accuracy, with every model on the same folds. Differences are from "
            "the study's model, and their intervals allow for the overlap of the training sets."
            + (" A lower Brier score is better." if "brier" in table else "")
        )
    ]
    for k, measure in enumerate(name for name in table if f"{name}_diff" in table):
        lines += ["", *_block(table, measure, with_costs=k == 0)]
    failed = table.dropna(subset="problem")
    problems = [f"{row.model} failed. {row.problem}" for row in failed.itertuples()]
    return "\n".join(lines + notices_text([*problems, *notices]))
