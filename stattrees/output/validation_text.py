"""The printouts of validation, stability and risk groups."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from stattrees.output.numbers import counted, p_text, percent, rounded
from stattrees.output.text import notices_text, one_line, paragraph

_MEASURES = {
    "auc": "AUC",
    "brier": "Brier score",
    "brier_skill": "Brier skill",
    "r_squared": "R-squared",
}
_MOST_LINES = 12


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:z.3f}" if value == 0 or 0.01 <= abs(value) < 100 else rounded(value, 3)


def _with_limits(value: float, low: float, high: float) -> str:
    if math.isnan(low) and math.isnan(high):
        return _number(value)
    return f"{_number(value)} ({_number(low)} to {_number(high)})"


def _intervals(table: pd.DataFrame, name: str) -> Iterable[str]:
    columns = table.reindex(columns=[name, f"{name}_low", f"{name}_high"])
    return (_with_limits(*row) for row in columns.to_numpy(float))


def _aligned(columns: dict[str, Iterable[Any]], n_left: int = 1) -> list[str]:
    texts = [[name, *(one_line(str(cell)) for cell in cells)] for name, cells in columns.items()]
    padded = [
        [(str.ljust if k < n_left else str.rjust)(cell, max(map(len, own))) for cell in own]
        for k, own in enumerate(texts)
    ]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _counts(values: Iterable[float]) -> list[str]:
    return [f"{n:,.0f}" for n in values]


def _calibration_lines(table: pd.DataFrame) -> list[str]:
    first, subject = table.iloc[0], "Calibration"
    for curve in ("survival", "incidence"):
        if f"{curve}_at" in table:
            subject += f" of {curve} at {rounded(first[f'{curve}_at'], 5)}"
    if "scale" in table:
        subject = f"The {first['scale'].replace('_', ' ')} by predicted effect,"
    has_limits = "observed_low" in table
    columns = {name: table[name] for name in ("class", "group") if name in table}
    cells: dict[str, Any] = {
        "n": _counts(table["n"]),
        "predicted": map(_number, table["predicted"]),
    }
    cells["observed" + " (95% CI)" * has_limits] = _intervals(table, "observed")
    return [f"{subject} in unseen cases", *_aligned(columns | cells, len(columns))]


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
        "measure": (_MEASURES.get(name, name.replace("_", " ")) for name in scores.index),
        "apparent": map(_number, scores["apparent"]),
        "validated (95% CI)": map(_with_limits, scores["validated"], scores["low"], scores["high"]),
    }
    notes = ["Apparent figures come from the cases that the model was fitted on, and flatter it."]
    if len(times := result.times):
        span = " to ".join(dict.fromkeys(rounded(time, 5) for time in times[[0, -1]]))
        notes.append(f"Brier scores and the slope are over {counted(len(times), 'time')}: {span}.")
    if "effect_contrast" in scores.index:
        is_ratio = result.calibration["scale"].iloc[0].endswith("ratio")
        notes.append(
            "The effect contrast is the effect where it is predicted to be higher than average, "
            f"{'over' if is_ratio else 'less'} the effect elsewhere. At {int(is_ratio)}, the "
            "subgroups tell nothing."
        )
    notes.append("A calibration slope below 1 means that predictions are too extreme.")
    lines = [
        paragraph(heading),
        "",
        *_aligned(columns),
        "",
        *_calibration_lines(result.calibration),
    ]
    return "\n".join([*lines, "", *map(paragraph, notes), *notices_text(result.notices)])


def _shortened(lines: list[str], table: pd.DataFrame, name: str) -> list[str]:
    more = len(table) - _MOST_LINES
    return ["", *lines[: 1 + _MOST_LINES], *[f"... and {more:,} more in .{name}"] * (more > 0)]


def _recurrence(table: pd.DataFrame, name: str) -> list[str]:
    shown = table.head(_MOST_LINES)
    labels = {column: shown[column] for column in ("predictor", "cut") if column in shown}
    shares: dict[str, Any] = {
        "anywhere": map(percent, shown["anywhere"]),
        "at root": map(percent, shown["at_root"]),
        "in this tree": ("yes" if own else "" for own in shown["in_tree"]),
    }
    return _shortened(_aligned(labels | shares, len(labels)), table, name) if len(table) else []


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
            *_shortened(_aligned(pairs), result.leaves, "leaves"),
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
        columns[heading] = _intervals(table, "incidence")
    else:
        columns["median"] = (
            "not reached" if math.isnan(t) else rounded(t, 5) for t in table["median"]
        )
    for name in table.columns[table.columns.str.endswith("hazard_ratio")]:
        heading = name.replace("cause_", "cause-").replace("_", " ")
        columns[f"{heading} (95% CI)"] = _intervals(table, name)
    columns["against previous"] = (
        "-" if math.isnan(p) else f"p {p_text(math.log(p))}" for p in table["p_previous"]
    )
    rules = (paragraph(f"Group {row.group}: {row.rule}", "  ") for row in table.itertuples())
    note = (
        "Estimates and p-values are exploratory: the groups were chosen from the same data, so "
        "they overstate the differences."
    )
    return "\n".join([*_aligned(columns), "", *rules, "", paragraph(note)])
