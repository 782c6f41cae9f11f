"""The printout of an interaction report."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stattrees.output.numbers import (
    estimate_text,
    p_of,
    percent,
    rounded,
    short_cuts,
)
from stattrees.output.printing import (
    aligned,
    more,
    notices_text,
    paragraph,
)
from stattrees.output.wording import REGRESSIONS

_MOST_ROWS = 15
_MOST_NODES = 10
_MEASURES = {
    "numbers": "R-squared",
    "classes": "reduction in the Brier score",
    "survival": "reduction in the Brier score at the deciles of event time",
}


def _table(columns: dict[str, Any], n_hidden: int = 0, name: str = "") -> list[str]:
    return aligned(columns, indent="  ") + more(n_hidden, f".{name}", "  ")


def _share(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:z.1%}"


def _p(p: float) -> str:
    return "not available" if math.isnan(p) else p_of(p)


def _observed(value: float, outcome_type: str) -> str:
    if math.isnan(value):
        return "-"
    return percent(value) if outcome_type == "classes" else rounded(value)


def _interval(row: Any, name: str, scale: str) -> str:
    value, low, high = (getattr(row, name + end) for end in ("", "_low", "_high"))
    return estimate_text(value, low, high, "ratio" in scale)


def _effects(effects: pd.DataFrame, outcome_type: str, scale: str) -> Iterator[str]:
    heading = {"numbers": "means", "classes": "shares", "survival": "events"}[outcome_type]
    rules = {name: short_cuts(effects[name]) for name in ("within", "group", "versus")}
    for _, own in effects.assign(**rules).groupby(["group", "versus", "outcome"], sort=False):
        rows: list[Any] = list(own.itertuples())
        classes = f" (odds of {rows[0].outcome})" if outcome_type == "classes" else ""
        yield paragraph(f"  {rows[0].group}, versus {rows[0].versus}{classes}", "    ")
        observed = [
            " v ".join(_observed(value, outcome_type) for value in (r.observed, r.observed_versus))
            for r in rows
        ]
        columns = {
            "within": [row.within + " *" * row.in_tree for row in rows],
            "n": [f"{row.n:,} v {row.n_versus:,}" for row in rows],
            heading: observed,
        }
        for name in ("unadjusted", "adjusted"):
            columns[f"{name} (95% CI)"] = [_interval(row, name, scale) for row in rows]
        yield from aligned(columns, indent="    ")
        for row in own.dropna(subset="explained_by").itertuples():
            sentence = (
                f"    Within {row.within}, {row.explained_by} explains the unadjusted effect."
            )
            yield paragraph(sentence, "    ")


def _pairs(report: Any) -> Iterator[str]:
    if report.pairs.empty:
        yield "No split lies below a split on another predictor, so there is no pair to test."
        return
    yield paragraph(
        f"Scale: {report.scale}, by {REGRESSIONS[report.outcome_type]} regression. Adjusted for "
        f"{', '.join(report.adjusted_for)} as uncut main effects, and for the cuts themselves. "
        "Verdicts and adjusted p-values allow for the choice of pairs and cuts from these data; "
        "intervals do not. * marks a branch in which the tree made that cut."
    )
    for pair in report.pairs.itertuples():
        basis = " (by trend)" if pair.decided_by == "trend" and pair.interaction else ""
        yield ""
        yield paragraph(f"{pair.inner} within {pair.outer}: {pair.verdict}", "  ")
        yield (
            f"  Interaction: adjusted p {_p(pair.p_adjusted)}{basis}. Before any adjustment: "
            f"{pair.unadjusted}, p {_p(pair.p_unadjusted)}."
        )
        yield from _effects(
            report.effects[report.effects["pair"] == pair.Index], report.outcome_type, report.scale
        )
    if report.effects[["unadjusted", "adjusted"]].isna().any(axis=None):
        yield ""
        yield "Not estimable: a cell is too small, or lacks events or a class, or the fit failed."


def _history(history: pd.DataFrame) -> list[str]:
    shown = history.head(_MOST_ROWS)
    shares = {name: map(_share, shown[name]) for name in ("explained", "cumulative")}
    columns = {"node": shown["node"], "n": map("{:,}".format, shown["n"])} | shares
    return _table(
        columns | {"rule": short_cuts(shown["branches"])}, len(history) - len(shown), "history"
    )


def _groups(groups: pd.DataFrame, outcome_type: str) -> list[str]:
    shown = groups.head(_MOST_ROWS)
    columns = {"node": shown["node"], "n": map("{:,}".format, shown["n"])}
    if outcome_type == "classes":
        shares = [name for name in shown if name.startswith("share_") and f"{name}_low" in shown]
        columns["predicted"] = shown["predicted"]
        if len(shares) == 2:
            columns[f"% {shares[1].removeprefix('share_')}"] = map(percent, shown[shares[1]])
    else:
        for name in ("mean", "sd") if outcome_type == "numbers" else ("events", "median"):
            columns[name] = [_observed(value, outcome_type) for value in shown[name]]
    return _table(columns | {"rule": short_cuts(shown["rule"])}, len(groups) - len(shown), "groups")


def _strengths(strengths: pd.DataFrame) -> list[str]:
    split = strengths.loc[strengths["chosen"], "node"].head(_MOST_NODES)
    shown = strengths[strengths["node"].isin(split)]
    marks = shown["chosen"].map({True: "*", False: " "}).mask(shown["near_winner"], "+")
    cells = shown.assign(cell=shown["relative"].map("{:.2f}".format) + marks)
    order = shown.groupby("predictor")["relative"].max().sort_values(ascending=False, kind="stable")
    grid = cells.pivot(index="predictor", columns="node", values="cell").loc[order.index]
    top = grid.head(_MOST_ROWS)
    columns = {"node": top.index} | {f"{node} ": top[node] for node in top}
    return _table(columns, len(grid) - len(top), "strengths")


def interactions_text(report: Any) -> str:
    variation, comparison = report.variation, report.comparison
    measure = "sum of squares" if report.outcome_type == "numbers" else "deviance"
    lines = [paragraph(f"Interaction report for {report.outcome_name}"), *_pairs(report)]
    if len(report.history):
        lines += [
            "",
            f"Split history, with shares of the total {measure}",
            *_history(report.history),
        ]
    lines += ["", "Final groups", *_groups(report.groups, report.outcome_type)]
    lines += ["", "Variation explained"]
    lines += _table(
        {
            "source": variation["source"],
            measure: map(rounded, variation["variation"]),
            "share": map(_share, variation["share"]),
        }
    )
    if report.strengths["chosen"].any():
        lines += ["", "Strength in each node, relative to the best (* chosen, + near-winner)"]
        lines += _strengths(report.strengths)
    lines += ["", f"Cross-validated explained variation: {_MEASURES[report.outcome_type]}"]
    shares = {
        name.replace("_", " "): map(_share, comparison[name]) for name in comparison.columns[1:]
    }
    lines += _table({"model": comparison["model"]} | shares)
    if report.pairs["interaction"].any():
        lines += ["", "These interactions, for statsmodels or lifelines, are in .formula"]
    return "\n".join(lines + notices_text(report.notices))
