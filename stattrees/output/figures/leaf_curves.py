"""The leaves' survival or incidence curves on one pair of axes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from stattrees.inputs.errors import InputError
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.style import FONT_SIZE, Figure, styled
from stattrees.output.numbers import counted, rounded
from stattrees.output.wording import WEIGHTED

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

_MOST_BANDS = 4
_RESOLUTION = 3000  # steps across the axis; finer ones cannot be seen


@styled()
def curves(study: "Analysis", nodes: Any = None, bands: bool | None = None) -> Figure:
    """Kaplan-Meier or incidence curves of the leaves, or of other `nodes`, and numbers at risk.

    `bands` are 95% intervals, by default for up to four curves.
    """
    model = study.model
    if not hasattr(model, "curve"):
        raise InputError(
            f"Curves are drawn for a survival tree, and this study holds a {type(model).__name__}."
            " Plot 'effects' for another tree, or 'dependence' for a forest."
        )
    described = model.nodes()
    chosen, left_out = _chosen(model, described, nodes)
    tables = [model.curve(node) for node in chosen]
    name = "incidence" if "incidence" in tables[0] else "survival"
    end = max(table["time"].iloc[-1] for table in tables) or 1.0
    is_delayed = study.roles.entry is not None
    starts = [table["time"].iloc[0] if is_delayed else 0.0 for table in tables]
    span = end - min(starts) or 1.0
    ticks = np.array(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(min(starts), end))
    ticks = np.array([float(f"{tick:.12g}") for tick in ticks if min(starts) <= tick <= end])
    columns = model.estimates_.columns(np.array(chosen), ticks.tolist())
    bands = len(chosen) <= _MOST_BANDS if bands is None else bands

    notes = [
        "Kaplan–Meier estimates." if name == "survival" else "Aalen–Johansen estimates.",
        "Risk sets allow for delayed entry." * is_delayed,
        "Ticks mark censored cases.",
        "Bands are 95% intervals." * bands,
        WEIGHTED * ("population" in columns),
        left_out,
    ]
    below = 0.17 * len(chosen)
    figure = parts.new_figure(4.0 + below, notes=notes)
    axes, at_risk = figure.subplots(2, height_ratios=[3.2, below])
    lines = [_draw(axes, table, name, k, starts[k], span, bands) for k, table in enumerate(tables)]
    axes.set(xlim=(min(starts) - 0.04 * span, end + 0.04 * span), xlabel=_time_title(model))
    axes.set_xticks(ticks, [rounded(tick, 6) for tick in ticks])
    axes.set_ylim(0, 1.02 if name == "survival" else min(axes.get_ylim()[1], 1.02))
    axes.set_ylabel(_title(name))
    axes.grid(axis="y")
    parts.number_ticks(axes.yaxis, 6, percent=True)
    counts = [columns[f"at_risk_{np.format_float_positional(t, trim='-')}"] for t in ticks]
    at_risk.set_xlim(axes.get_xlim())
    _at_risk_table(at_risk, chosen, ticks, np.transpose(counts))
    labels = [
        f"Node {node} ({counted(events, 'event')} in {n:,.0f}): {rule}"
        for node, events, (rule, n) in zip(
            chosen, columns["events"], described.loc[chosen, ["rule", "n"]].to_numpy(), strict=True
        )
    ]
    parts.key(figure, lines, parts.typeset(labels))
    return figure


def _title(name: str) -> str:
    return "Survival" if name == "survival" else "Cumulative incidence"


def _time_title(model: Any) -> str:
    name = parts.outcome_name(model)
    return "Time" if name.lower() == "time" else parts.wrapped(f"Time ({name})", 5.5, 2)


def _chosen(model: Any, described: pd.DataFrame, nodes: Any) -> tuple[list[int], str]:
    """By default in the order in which the curves lie, from the top."""
    if nodes is not None:
        given = list(dict.fromkeys(map(model.tree_.check_node, np.ravel(nodes).tolist())))
        if not 0 < len(given) <= parts.MOST_SERIES:
            raise InputError(f"nodes names {len(given)}. Name from 1 to {parts.MOST_SERIES}.")
        return given, ""
    leaves, estimates = model.tree_.leaves, model.estimates_
    largest = described.loc[leaves, "n"].nlargest(parts.MOST_SERIES).index.tolist()
    largest.sort(key=lambda node: estimates.risk[node], reverse=estimates.has_competing_risks)
    return largest, parts.shown_of(len(largest), len(leaves), "largest leaves")


def _last_in_each_step(table: pd.DataFrame, width: float) -> pd.DataFrame:
    return table[~(table["time"] // width).duplicated(keep="last")]


def _draw(
    axes: Any, table: pd.DataFrame, name: str, k: int, start: float, span: float, bands: bool
) -> Any:
    look, first = parts.line_style(k), float(name == "survival")
    steps = _last_in_each_step(table, span / _RESOLUTION) if len(table) > _RESOLUTION else table
    time = np.append(start, steps["time"])
    value, low, high = (np.append(first, steps[name + part]) for part in ("", "_low", "_high"))
    if bands:
        axes.fill_between(time, low, high, step="post", color=look["color"], alpha=0.13, lw=0)
    # Marks that touch would hide the line's dashes.
    marks = _last_in_each_step(table[table["censored"] > 0], span / 150)
    axes.plot(marks["time"], marks[name], "|", color=look["color"], markersize=4, mew=0.5)
    return axes.step(time, value, where="post", linewidth=1.4, gid="curve", **look)[0]


def _at_risk_table(axes: Any, nodes: list[int], ticks: np.ndarray, counts: np.ndarray) -> None:
    axes.set_title("Number at risk", loc="left", size=FONT_SIZE, pad=3)
    axes.set(xticks=[], ylim=(len(nodes) - 0.5, -0.5), frame_on=False)
    axes.set_yticks(range(len(nodes)), [f"Node {node}" for node in nodes], size=FONT_SIZE)
    axes.tick_params(length=0, pad=8)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(ticks[column], row, f"{count:,}", ha="center", va="center")
