"""Forest plots: of the leaves' estimates, and of effects within the branches of a split."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import whole_number
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.labels import DAGGER
from stattrees.output.figures.style import MUTED, Figure, styled
from stattrees.output.numbers import (
    estimate_text,
    p_text,
    percent,
    rounded,
    with_interval,
)
from stattrees.output.wording import WEIGHTED

if TYPE_CHECKING:
    from stattrees.analysis.interactions import InteractionReport
    from stattrees.analysis.study import Analysis


class _Measure(NamedTuple):
    column: str
    heading: str
    title: str
    form: str  # "ratio", "difference", "share" or "level"


def _with_limits(table: pd.DataFrame, column: str) -> np.ndarray:
    return table[[column + end for end in ("", "_low", "_high")]].to_numpy(float)


def _interval_text(estimate: np.ndarray, form: str) -> str:
    value, low, high = estimate
    if form == "share":
        return with_interval(percent, value, low, high)
    return estimate_text(value, low, high, form == "ratio")


def _scale(axes: Any, estimates: np.ndarray, form: str) -> None:
    if form == "ratio":
        parts.ratio_ticks(axes, estimates.ravel())
    else:
        parts.number_ticks(axes.xaxis, 5 if form == "share" else 4, percent=form == "share")
    if form == "share":
        axes.set_xlim(0, min(1.1 * np.nanmax(estimates), 1) or 1)
    if form in ("ratio", "difference"):
        parts.reference_line(axes, float(form == "ratio"))


@styled()
def effects(study: "Analysis", cls: Any = None, reference: int | None = None) -> Figure:
    """Each leaf's hazard ratio, treatment effect, share of a class or mean, with its interval.

    `cls` is by default the last class. `reference` is the leaf with a hazard ratio of 1.
    """
    table = study.leaves(**({} if reference is None else {"reference": reference}))
    measure = _measure(study.model, table, cls)
    shown = table.nlargest(parts.MOST_ROWS, "n").sort_values([measure.column, "node"])
    estimates = _with_limits(shown, measure.column)
    cells = [_interval_text(row, measure.form) for row in estimates]
    if "reference" in shown:
        is_reference = shown["node"] == shown["reference"]
        cells = np.where(is_reference, "1 (reference)", cells).tolist()
    is_exploratory = (table.get("basis", pd.Series(["exploratory"])) == "exploratory").all()
    is_small = shown["small_base"].tolist() if "small_base" in shown else [False] * len(shown)
    notes = [
        "Exploratory: the same cases chose the leaves, so differences are overstated."
        * bool(is_exploratory and len(table) > 1),
        WEIGHTED * ("population" in table),
        DAGGER * any(is_small),
        parts.shown_of(len(shown), len(table), "largest leaves"),
    ]
    labels = [f"Node {node}: {rule}" for node, rule in shown[["node", "rule"]].to_numpy()]
    rows = parts.Rows(labels, notes, label_width=2.4)
    _scale(rows.axes, estimates, measure.form)
    parts.intervals(rows.axes, rows.y, estimates, marker="s", clip_on=measure.form != "share")
    rows.axes.set_xlabel(parts.wrapped(measure.title, 3.0))
    sizes = [f"{n:,.0f}{'†' * own}" for n, own in zip(shown["n"], is_small, strict=True)]
    if "events" in shown:
        rows.column("Events/n", [f"{k:,}/{n}" for k, n in zip(shown["events"], sizes, strict=True)])
    else:
        rows.column("n", sizes)
    rows.column(f"{measure.heading}\n(95% CI)", cells)
    return rows.figure


def _measure(model: Any, table: pd.DataFrame, cls: Any) -> _Measure:
    name, estimates = parts.outcome_name(model), model.estimates_
    if cls is not None and "predicted" not in table:
        raise InputError("cls applies to the shares of a classification tree. Leave it out.")
    if "effect" in table:
        scale, (control, treated) = estimates.effect.replace("_", " ").capitalize(), estimates.arms
        title = f"{scale}, {estimates.treatment} = {treated} against {control}"
        return _Measure("effect", scale, title, "ratio" if "ratio" in scale else "difference")
    if "predicted" in table:
        k = len(estimates.names) - 1 if cls is None else parts.class_position(estimates.names, cls)
        title = f"Share with {name} = {estimates.names[k]}"
        return _Measure(f"share_{estimates.column_labels[k]}", "Share", title, "share")
    if "mean" in table:
        return _Measure("mean", "Mean", f"Mean {name}", "level")
    for column, title in (
        ("hazard_ratio", "Hazard ratio"),
        ("cause_specific_hazard_ratio", "Cause-specific hazard ratio"),
    ):
        if column in table:
            against = f"{title} against node {table['reference'].iloc[0]}"
            return _Measure(column, "Hazard ratio", against, "ratio")
    title = f"Restricted mean survival time, up to {rounded(table['horizon'].iloc[0], 5)}"
    return _Measure("restricted_mean", "Restricted mean", title, "level")


@styled()
def interactions(report: "InteractionReport") -> Figure:
    """For each pair in `Analysis.interactions`, one's effect within the other's groups."""
    if report.effects.empty:
        raise InputError(
            "The tree nests no pair of predictors with effects to draw. Plot 'effects' instead."
        )
    ranked = report.pairs.sort_values("log_p_adjusted", kind="stable")
    has_classes = report.effects["outcome"].nunique() > 1
    labels: list[str] = []
    headings, chosen = [], []
    for number, pair in ranked.iterrows():
        own = report.effects[report.effects["pair"] == number]
        if labels and len(labels) + len(own) > parts.MOST_ROWS:
            break
        if own.empty:
            continue
        chosen.append(own := own.head(parts.MOST_ROWS))
        headings.append(len(labels))
        p = "not tested" if np.isnan(pair.log_p_adjusted) else f"p {p_text(pair.log_p_adjusted)}"
        labels.append(f"{pair.outer} × {pair.inner}, {p}")
        labels += [
            f"Among {e.within}: {e.group} against {e.versus}" + f" ({e.outcome})" * has_classes
            for e in own.itertuples()
        ]
    table, form = pd.concat(chosen), "ratio" if "ratio" in report.scale else "difference"
    notes = [
        "Lines are 95% intervals. Each p-value tests the interaction, and allows for the search.",
        parts.shown_of(len(table), len(report.effects), "effects of the strongest pairs"),
    ]
    rows = parts.Rows(labels, notes, headings=headings, label_width=3.1, gap=0.12)
    y = np.delete(rows.y, headings)
    raw, adjusted = _with_limits(table, "unadjusted"), _with_limits(table, "adjusted")
    _scale(rows.axes, np.vstack([raw, adjusted]), form)
    handles = [
        parts.intervals(rows.axes, y - 0.04, raw, color=MUTED, markerfacecolor="white"),
        parts.intervals(rows.axes, y + 0.04, adjusted, marker="s"),
    ]
    cells = np.full(len(labels), "", object)
    cells[np.isin(rows.y, y)] = [_interval_text(row, form) for row in adjusted]
    rows.column("Adjusted (95% CI)", cells.tolist())
    compared = "" if has_classes else table["outcome"].iloc[0]
    outcome = dict.fromkeys(filter(None, [report.outcome_name, compared]))
    rows.axes.set_xlabel(parts.wrapped(f"{report.scale.capitalize()} ({': '.join(outcome)})", 2.6))
    parts.key(rows.figure, handles, ["Unadjusted", "Adjusted for the other predictors"])
    return rows.figure


@styled()
def interaction_strength(table: pd.DataFrame, top: int = 20) -> Figure:
    """The first `top` rows of `Analysis.interaction_strength`."""
    if table.empty:
        raise InputError("An interaction takes two predictors, and the model has fewer.")
    shown = table.head(whole_number("top", top, 1, 100))
    labels = [f"{first} × {second}" for first, second in shown[["first", "second"]].to_numpy()]
    rows = parts.Rows(labels, [parts.shown_of(len(shown), len(table), "strongest pairs")])
    rows.axes.barh(rows.y, shown["strength"], 0.13)
    rows.axes.set_xlabel("Departure from additivity (root mean square)")
    rows.column("Friedman's H²", [f"{value:.3f}" for value in shown["h_squared"]])
    return rows.figure
