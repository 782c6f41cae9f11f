"""How well a model predicts: gains and lift, calibration, and a forest's error."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.estimators.forests import RandomForest
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import plain
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.style import ACCENT, DASHES, FONT_SIZE, RULE, TINT, Figure, styled
from stattrees.output.wording import calibrated

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

_CHANCE: dict[str, Any] = {"color": RULE, "linestyle": DASHES[1], "linewidth": 0.8}


@styled()
def gains(study: "Analysis", cls: Any = None, data: Any = None, by: str | None = None) -> Figure:
    """Cumulative gain, and lift. The arguments are those of `Analysis.gains`.

    A numeric target that can be negative has neither, and gets the means.
    """
    model = study.model
    is_tree = isinstance(model, SingleTree)
    by = by or ("leaf" if is_tree else "percentile")
    table = study.gains(cls, by=by, data=data, step=5)
    table = table[table["share"] > 0]
    name = parts.outcome_name(model)
    if model._outcome == "classes":
        name = f"cases with {name} = {plain(model.classes_[1] if cls is None else cls)}"
    else:
        name = f"total {name}" if "gain" in table else name
    basis = "Training cases, which flatter the model."
    basis = "Out-of-bag predictions." if isinstance(model, RandomForest) else basis
    notes = [basis if data is None else "Held-out cases.", "Dashed: choosing cases at random."]
    figure = parts.new_figure(3.3, notes=[*notes, "Bars carry node numbers." * (by == "leaf")])
    panels = figure.subplots(1, 1 + ("gain" in table), squeeze=False)[0]
    if "gain" in table:
        x, y = (np.append(0, table[f"cumulative_{own}"]) for own in ("share", "gain"))
        panels[0].plot([0, 1], [0, 1], **_CHANCE)
        panels[0].plot(x, y, "o-", markersize=3, clip_on=False, gid="gain")
        panels[0].set(ylim=(0, 1), ylabel=parts.wrapped(f"Share of {name}", 2.4))
        panels[0].set_title("Gain", loc="left")
        parts.number_ticks(panels[0].yaxis, percent=True)
        _bars(panels[1], table, table["index"] / 100, table["cumulative_index"] / 100)
        panels[1].set_title("Lift", loc="left")
        panels[1].set_ylabel("Ratio to the overall " + ("rate" if "hits" in table else "mean"))
    else:
        _bars(panels[0], table, table["mean"], table["cumulative_mean"])
        panels[0].set_ylabel(parts.wrapped(f"Mean {name}", 2.4))
    parts.number_ticks(panels[-1].yaxis, 6)
    for axes in panels:
        whole = "the population" if "population" in table else "all cases"
        axes.set(xlim=(0, 1), xlabel=f"Share of {whole}, highest predictions first")
        axes.grid(axis="y")
        parts.number_ticks(axes.xaxis, percent=True)
    return figure


def _bars(axes: Any, table: pd.DataFrame, own: pd.Series, cumulative: pd.Series) -> None:
    right = table["cumulative_share"].to_numpy()
    edges = np.append(0, right)
    axes.stairs(own, edges, fill=True, color=TINT, label="Each group", gid="groups")
    if len(table) <= 100:
        axes.vlines(right, 0, own, color="white", linewidth=0.8)
    axes.axhline(cumulative.iloc[-1], **_CHANCE)
    axes.plot(right, cumulative, "o-", ms=3, clip_on=False, label="Cumulative", gid="cumulative")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, borderpad=0.2)
    for node, end, share in zip(table.get("node", []), right, table["share"], strict=False):
        if share > 0.025 * len(str(node)) + 0.005:
            place = {"xycoords": axes.get_xaxis_transform(), "size": FONT_SIZE - 1, "ha": "center"}
            axes.annotate(str(node), (end - share / 2, 0.015), va="bottom", **place)


@styled()
def calibration(table: pd.DataFrame) -> Figure:
    """Observed against predicted, from `Validation.calibration` or `metrics.calibration`."""
    groups = list(table.groupby("class", sort=False)) if "class" in table else [(None, table)]
    shown = groups[: parts.MOST_SERIES]
    is_beyond = table.get("beyond_follow_up", pd.Series(False, table.index)).astype(bool)
    notes = [
        "Each point is a group of cases with similar predictions.",
        "Lines are 95% intervals." * ("observed_low" in table),
        "Dashed: perfect calibration.",
        "Hollow: the group's follow-up ends earlier." * bool(is_beyond.any()),
        parts.shown_of(len(shown), len(groups), "first classes"),
    ]
    figure = parts.new_figure(3.8, 4.1, notes)
    axes, handles = figure.subplots(), []
    for k, (_, own) in enumerate(shown):
        look: dict[str, Any] = parts.marker_style(k) | {"linestyle": "none", "clip_on": False}
        x, y, beyond = own["predicted"], own["observed"], is_beyond[own.index]
        if "observed_low" in own:
            axes.vlines(x, own["observed_low"], own["observed_high"], look["color"], linewidth=0.8)
        handles += axes.plot(x, y, gid="groups", **look)
        if beyond.any():
            axes.plot(x[beyond], y[beyond], markerfacecolor="white", **look)
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    low, high = min(ends), max(ends)
    what, is_share = _calibrated(table, groups)
    if is_share:
        low, high = max(low, 0), min(high, 1)
    axes.plot([low, high], [low, high], zorder=1, **_CHANCE)
    axes.set(xlim=(low, high), ylim=(low, high))
    axes.set_xlabel(parts.wrapped(f"Predicted {what}", 3.0, 2))
    axes.set_ylabel(parts.wrapped(f"Observed {what}", 3.0, 2))
    axes.grid()
    for axis in (axes.xaxis, axes.yaxis):
        parts.number_ticks(axis, percent=is_share)
    if len(groups) > 1:
        parts.key(figure, handles, [plain(label) for label, _ in shown])
    return figure


def _calibrated(table: pd.DataFrame, groups: list[Any]) -> tuple[str, bool]:
    """What was predicted, and whether it is a probability."""
    if what := calibrated(table):
        return what, "scale" not in table
    if "class" in table and len(groups) == 1:
        return f"probability of {plain(groups[0][0])}", True
    return ("probability", True) if {"class", "beyond_follow_up"} & set(table) else ("mean", False)


@styled()
def error(study: "Analysis", times: Any = None) -> Figure:
    """A forest's out-of-bag error as trees are added."""
    table = study.error_curve(times)
    title = {
        "classes": "share misclassified",
        "numbers": "mean squared error",
        "survival": "error (1 − concordance)",
    }[study.model._outcome]
    figure = parts.new_figure(3.0, 4.6, ["Dashed: the whole forest."])
    axes = figure.subplots()
    axes.axhline(table["error"].iloc[-1], **_CHANCE)
    axes.plot(table["n_trees"], table["error"], "o-", color=ACCENT, markersize=2.5, gid="error")
    axes.set(xlim=(0, None), xlabel="Number of trees", ylabel=f"Out-of-bag {title}")
    axes.grid(axis="y")
    parts.number_ticks(axes.xaxis, whole=True)
    parts.number_ticks(axes.yaxis, percent=study.model._outcome == "classes")
    return figure
