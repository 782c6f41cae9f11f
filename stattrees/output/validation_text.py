"""The printouts of validation, stability and risk groups."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from stattrees.output.numbers import (
    counted,
    number,
    p_of,
    percent,
    ratio,
    rounded,
    short_cuts,
    with_interval,
)
from stattrees.output.printing import (
    aligned,
    more,
    notices_text,
    paragraph,
)
from stattrees.output.wording import calibrated, measure_name, validation_notes

_MOST_LINES = 12


def _intervals(
    table: pd.DataFrame, name: str, text: Callable[[float], str] = number
) -> Iterable[str]:
    columns = table.reindex(columns=[name, f"{name}_low", f"{name}_high"])
    return (with_interval(text, *row) for row in columns.to_numpy(float))


def _counts(values: Iterable[float]) -> list[str]:
    return [f"{n:,.0f}" for n in values]


def _calibration_lines(table: pd.DataFrame) -> list[str]:
    subject = f"Calibration of {what}" if (what := calibrated(table)) else "Calibration"
    if "scale" in table:
        subject = f"The {what} by predicted effect,"
    has_limits = "observed_low" in table
    columns = {name: table[name] for name in ("class", "group") if name in table}
    cells: dict[str, Any] = {
        "n": _counts(table["n"]),
        "predicted": map(number, table["predicted"]),
    }
    cells["observed" + " (95% CI)" * has_limits] = _intervals(table, "observed")
    return [f"{subject} in unseen cases", *aligned(columns | cells, len(columns))]


def validation_text(result: Any) -> str:
    scores, folds, cases = result.scores, result.folds, counted(result.n, "case")
    if folds is None:
        heading = f"Validation on another table of {cases}. Intervals are by the jackknife."
    else:
        n_repeats = counted(folds["repeat"].max() + 1, "repeat")
        heading = (
            f"Cross-validation of the whole procedure on {cases}: {n_repeats} of "
            f"{folds['fold'].max() + 1} folds, scored within folds. Intervals allow for the "
            "overlap of the training sets."
        )
    columns: dict[str, Any] = {
        "measure": map(measure_name, scores.index),
        "apparent": map(number, scores["apparent"]),
        "validated (95% CI)": (
            with_interval(number, *row) for row in scores[["validated", "low", "high"]].to_numpy()
        ),
    }
    notes = ["Apparent figures come from the cases that the model was fitted on, and flatter it."]
    notes += validation_notes(result)
    lines = [
        paragraph(heading),
        "",
        *aligned(columns),
        "",
        *_calibration_lines(result.calibration),
    ]
    return "\n".join([*lines, "", *map(paragraph, notes), *notices_text(result.notices)])


def _recurrence(table: pd.DataFrame, name: str) -> list[str]:
    shown = table.head(_MOST_LINES)
    labels = {
        column: short_cuts(shown[column]) for column in ("predictor", "cut") if column in shown
    }
    shares: dict[str, Any] = {
        "anywhere": map(percent, shown["anywhere"]),
        "at root": map(percent, shown["at_root"]),
        "in this tree": ("yes" if own else "" for own in shown["in_tree"]),
    }
    lines = ["", *aligned(labels | shares, len(labels)), *more(len(table) - len(shown), f".{name}")]
    return lines if len(table) else []


def stability_text(result: Any) -> str:
    sizes, leaves = result.sizes, result.leaves.head(_MOST_LINES)
    low, median, high = (
        sizes["leaves"][sizes["share"].cumsum() >= share].iloc[0] for share in (0.05, 0.5, 0.95)
    )
    heading = (
        f"Stability over {counted(result.n_resamples, 'subsample')} of {percent(result.share)}, "
        f"drawn without replacement. Their trees have a median of "
        f"{counted(median, 'leaf', 'leaves')} (5th to 95th percentile: {low:,} to {high:,}); this "
        f"one has {len(result.leaves):,}. Their mean agreement with it is {result.agreement:.2f} "
        "(adjusted Rand index)."
    )
    pairs = {"leaf": leaves["node"], "n": _counts(leaves["n"])} | {
        name.replace("_", " "): ["-" if math.isnan(own) else percent(own) for own in leaves[name]]
        for name in ("together", "with_others")
    }
    note = (
        "Together: how often two cases of the leaf share a leaf. With others: how often one of "
        "them shares a leaf with a given case from elsewhere. Subsamples have less power, so "
        "their trees tend to be smaller."
    )
    return "\n".join(
        [
            paragraph(heading),
            *_recurrence(result.predictors, "predictors"),
            *_recurrence(result.cuts, "cuts"),
            "",
            *aligned(pairs),
            *more(len(result.leaves) - len(leaves), ".leaves"),
            "",
            paragraph(note),
            *notices_text(result.notices),
        ]
    )


def risk_groups_text(table: pd.DataFrame) -> str:
    columns: dict[str, Any] = {"group": table["group"], "n": _counts(table["n"])}
    columns["events"] = _counts(table["events"])
    if "incidence" in table:
        heading = f"incidence at {rounded(table['horizon'].iloc[0], 5)} (95% CI)"
        columns[heading] = _intervals(table, "incidence", percent)
    else:
        columns["median"] = (
            "not reached" if math.isnan(t) else rounded(t, 5) for t in table["median"]
        )
    for name in table.columns[table.columns.str.endswith("hazard_ratio")]:
        columns[f"{measure_name(name)} (95% CI)"] = _intervals(table, name, ratio)
    columns["against previous"] = (
        "-" if math.isnan(p) else f"p {p_of(p)}" for p in table["p_previous"]
    )
    rules = short_cuts(f"Group {row.group}: {row.rule}" for row in table.itertuples())
    note = (
        "Estimates and p-values are exploratory: the groups were chosen from the same data, so "
        "they overstate the differences."
    )
    return "\n".join(
        [*aligned(columns), "", *(paragraph(rule, "  ") for rule in rules), "", paragraph(note)]
    )
