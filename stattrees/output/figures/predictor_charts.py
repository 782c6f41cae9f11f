"""What each predictor does: importance and partial dependence."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError
from stattrees.inputs.schema import Predictor
from stattrees.inputs.settings import whole_number
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.style import Figure, styled
from stattrees.output.numbers import rounded

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

_MOST_PANELS = 24


@styled()
def importance(table: pd.DataFrame, top: int = 20) -> Figure:
    """The first `top` rows of `Analysis.importance`."""
    shown = table.head(whole_number("top", top, 1, 100))
    note = parts.shown_of(len(shown), len(table), "most important predictors")
    rows = parts.Rows(
        shown["predictor"].tolist(), ["Lines span two standard errors each way.", note]
    )
    value, margin = shown["importance"], 2 * shown["standard_error"]
    parts.reference_line(rows.axes, 0)
    parts.intervals(rows.axes, rows.y, np.column_stack([value, value - margin, value + margin]))
    rows.axes.set_xlabel("Rise in the loss on unseen cases when the predictor is permuted")
    return rows.figure


def leading_predictors(study: "Analysis") -> list[Any]:
    """A tree's from the root down, or another model's by importance."""
    if not isinstance(study.model, SingleTree):
        return study.importance()["predictor"].tolist()
    tree = study.model.tree_
    return [
        tree.schema.predictors[j].name for j in pd.unique(tree.nodes["predictor"][~tree.is_leaf])
    ]


@styled()
def partial_dependence(
    study: "Analysis",
    predictors: Any = None,
    times: Any = None,
    cls: Any = None,
    n_points: int = 20,
    max_cases: int | None = 1000,
) -> Figure:
    """One panel per predictor, on one vertical scale. By default the six leading predictors.

    `cls` picks one class. Other options are those of `Analysis.partial_dependence`.
    """
    names = leading_predictors(study)[:6] if predictors is None else as_list(predictors)
    if not 0 < len(names) <= _MOST_PANELS:
        problem = "The tree has no split" if predictors is None else f"There are {len(names)}"
        raise InputError(f"{problem}. Name from 1 to {_MOST_PANELS} predictors.")
    if study.roles.treatment is not None:
        raise InputError("A treatment tree predicts effects, not outcomes. Plot 'effects'.")
    schema = study.model.schema_
    described = [schema.predictors[schema.position(name, "predictors")] for name in names]
    tables = [
        study.partial_dependence([name], times, n_points=n_points, max_cases=max_cases)
        for name in names
    ]
    title, series = outputs(study.model, tables[0].columns[1:].tolist(), cls)
    shown = dict(list(series.items())[: parts.MOST_SERIES])
    notes = [
        "The mean prediction if every case had the value shown.",
        parts.shown_of(len(shown), len(series), "first curves"),
    ]
    n_columns = 2 if len(names) == 4 else min(len(names), 3)
    n_rows, width = math.ceil(len(names) / n_columns), 4.4 if n_columns == 1 else parts.WIDTH
    figure = parts.new_figure(2.4 * n_rows + 0.3 * (n_columns < 3), width, notes)
    panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False)
    room, depths = (width - 0.9) / n_columns - 0.25, np.zeros(panels.size)
    for k, (predictor, table) in enumerate(zip(described, tables, strict=True)):
        handles, depths[k] = _panel(panels.flat[k], predictor, table, list(shown), room)
    for axes in panels.flat[len(names) :]:
        axes.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel(parts.wrapped(title, 1.7))
    parts.number_ticks(panels[0, 0].yaxis, percent=study.model._outcome != "numbers")
    figure.set_figheight(figure.get_figheight() + depths.reshape(panels.shape).max(axis=1).sum())
    if len(shown) > 1:
        parts.key(figure, handles, list(shown.values()))
    return figure


def outputs(model: Any, headings: list[str], cls: Any) -> tuple[str, dict[int, str]]:
    """The title of a table of predictions, and the positions and names of the columns to draw."""
    if model._outcome != "classes" and cls is not None:
        raise InputError("cls applies to a class outcome only. Leave it out.")
    name, ends = parts.outcome_name(model), [heading.partition("_")[2] for heading in headings]
    if model._outcome == "numbers":
        return f"Mean {name}", {0: name}
    if model._outcome == "survival":
        curve = "Survival" if headings[0].startswith("survival") else "Cumulative incidence"
        series = {k: f"{curve} at {rounded(float(end), 5)}" for k, end in enumerate(ends)}
        return curve if len(series) > 1 else series[0], series
    if cls is None and len(ends) != 2:
        return f"Probability of each class of {name}", dict(enumerate(ends))
    k = 1 if cls is None else parts.class_position(ends, cls)
    return f"Probability that {name} = {ends[k]}", {k: ends[k]}


def _panel(
    axes: Any, predictor: Predictor, table: pd.DataFrame, columns: list[int], room: float
) -> tuple[list[Any], float]:
    """Returns a line of each series, and the height of the text under the axis."""
    x = np.array([predictor.value_of(value) for value in table.iloc[:, 0]])
    order, title = np.argsort(x), parts.predictor_name(predictor)
    x, y = x[order], table.iloc[order, 1:].to_numpy(float)
    known = ~np.isnan(x)
    if predictor.scale == "continuous":
        labels = _number_axis(axes, predictor, x, room)
        x = np.where(known, x, axes.get_xticks()[-1])
    else:
        step = math.ceil(len(x) * parts.LINE / room)
        title += f" ({len(x)} levels, 1 in {step} named)" * (step > 1)
        names, x = [predictor.label(value) for value in x], np.arange(len(x))
        labels = level_axis(axes, x[::step], names[::step], room * step / len(x))
        axes.set_xlim(-0.5, len(x) - 0.5)
    handles = []
    for k, column in enumerate(columns):
        look = parts.line_style(k) | parts.marker_style(k)
        look |= {"markersize": 2.5 if predictor.scale == "continuous" else 4}
        apart = look | {"linestyle": "none"}
        own = apart if predictor.scale == "nominal" else look
        # Markers of several series stand side by side where no line shows a hidden one.
        shift = min(0.15, 0.6 / len(columns)) * (k - (len(columns) - 1) / 2) * (own is apart)
        axes.plot(x[known] + shift, y[known, column], gid="dependence", **own)
        axes.plot(x[~known] + shift, y[~known, column], **apart | {"markersize": 4})
        handles += axes.plot([], [], **look)
    axes.set_xlabel(title := parts.wrapped(title, room))
    axes.grid(axis="y")
    return handles, labels + parts.height_of(title) - 2 * parts.LINE


def level_axis(axes: Any, places: Any, names: list[str], room: float) -> float:
    """Name places on the x axis, upright if they fit in `room` inches. Returns their height."""
    texts = [parts.wrapped(name, room, 3) for name in names]
    if all(text.split() == name.split() for text, name in zip(texts, names, strict=True)):
        axes.set_xticks(places, texts)
        return max(map(parts.height_of, texts))
    texts = [parts.wrapped(name, 1.4, int(np.clip(room / parts.LINE, 1, 3))) for name in names]
    axes.set_xticks(places, texts, rotation=90, multialignment="right")
    return max(map(parts.inches, texts))


def value_ticks(
    predictor: Predictor, low: float, high: float, most: int, whole: bool
) -> dict[float, str]:
    """Round values of a continuous predictor. Dates and durations fall on whole days."""
    is_time = predictor.kind in ("date", "duration")
    unit = 86_400 if is_time and high - low > 3 * 86_400 else 1
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(
        low / unit, high / unit
    )
    ticks = [unit * float(f"{tick:.12g}") for tick in ticks] if low < high else [low]
    return {tick: predictor.label(tick) for tick in ticks if low <= tick <= high}


def _number_axis(axes: Any, predictor: Predictor, x: np.ndarray, room: float) -> float:
    """Missing values stand apart, at the last tick."""
    known = x[~np.isnan(x)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    span = high - low or 1.0
    ticks = value_ticks(predictor, low - 0.04 * span, high + 0.04 * span, 5, not (known % 1).any())
    end = high + 0.05 * span
    if len(known) < len(x):
        ticks[high + 0.3 * span], end = "missing", high + 0.45 * span
    axes.set_xlim(low - 0.05 * span, end)
    places, texts = list(ticks), list(ticks.values())
    gaps = room * np.diff(places) / (end - low + 0.05 * span)
    widths = np.array([parts.inches(text) for text in texts])
    is_crowded = (gaps < (widths[1:] + widths[:-1]) / 2).any()
    axes.set_xticks(places, texts, rotation=90 * is_crowded)
    return widths.max() if is_crowded else parts.LINE
