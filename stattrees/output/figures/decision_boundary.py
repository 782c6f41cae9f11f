"""A model's predictions over two predictors, with the cases on top."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, to_rgb
from matplotlib.patches import Patch

from stattrees.analysis.surface import Surface, surface
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import as_list, plain
from stattrees.inputs.errors import InputError
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.predictor_charts import (
    leading_predictors,
    level_axis,
    outputs,
    value_ticks,
)
from stattrees.output.figures.style import INK, PALETTE, Figure, styled

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

_MOST_CASES = 800
_SHADES = LinearSegmentedColormap.from_list("shades", ["#FFFFFF", "#3D95C6"])
_COLOURS = [PALETTE[k] for k in (0, 1, 2, 5, 6, 4, 3, 7)]  # the two blues have much the same tint
_TINTS = [0.75 + 0.25 * np.array(to_rgb(colour)) for colour in _COLOURS]


@styled()
def boundary(
    study: "Analysis", predictors: Any = None, time: Any = None, cls: Any = None, cases: bool = True
) -> Figure:
    """The prediction over two predictors, by default the leading two, averaged over any others.

    Survival is shown at `time`, by default the median event time. `cls` shades the probability
    of one class. `cases=False` leaves out the cases, whose values can be read from the figure.
    """
    model = study.model
    if predictors is None:
        predictors = list(dict.fromkeys([*leading_predictors(study), *study.predictors]))[:2]
    if time is not None and (np.ndim(time) or model._outcome != "survival"):
        raise InputError("time takes one number, for a survival outcome only.")
    found = surface(study, as_list(predictors), None if time is None else [time])
    title, series = outputs(model, found.headings, cls)
    column = list(series)[len(series) // 2]
    is_shaded = found.classes is None or len(series) == 1
    if found.classes is not None and len(model.classes_) > parts.MOST_SERIES and cls is None:
        raise InputError(f"{len(series)} classes cannot be told apart. Name one with cls.")
    points, groups, names, about_cases = _cases(study, found)
    if not cases:
        names, about_cases = [], ""
    has_steps = is_shaded and isinstance(model, SingleTree)
    class_changes = found.classes is not None and bool(np.ptp(found.classes))
    notes = [
        "Heavy lines: where the predicted class changes." * class_changes,
        "A value on a line goes with those below it." * isinstance(model, SingleTree),
        "Predictions are averaged over the other predictors." * found.is_averaged,
        about_cases,
    ]
    figure = parts.new_figure(4.6, notes=notes)
    axes, shade = figure.subplots(), found.predictions[:, :, column]
    if is_shaded:
        limits: dict[str, Any] = {"vmin": 0, "vmax": 1} if class_changes else {}
        mesh = axes.pcolormesh(*found.edges, shade.T, cmap=_SHADES, rasterized=True, **limits)
        bar = figure.colorbar(mesh, aspect=30, pad=0.02)
        bar.set_label(parts.wrapped(series[column] if model._outcome == "survival" else title, 3))
        parts.number_ticks(bar.ax.yaxis, percent=model._outcome != "numbers")
    else:
        assert found.classes is not None
        tints: dict[str, Any] = {
            "cmap": ListedColormap(_TINTS),
            "vmin": -0.5,
            "vmax": len(_TINTS) - 0.5,
        }
        axes.pcolormesh(*found.edges, found.classes.T, rasterized=True, **tints)
    if has_steps:
        _outline(axes, shade.round(12), found.edges, 0.4)
    if class_changes:
        _outline(axes, found.classes, found.edges, 1.5)
    handles = [_mark(axes, points[groups == k], k, is_shaded) for k in range(len(names))]
    if not is_shaded:
        tinted = [Patch(facecolor=tint, edgecolor="none") for tint in _TINTS[: len(series)]]
        handles = list(zip(tinted, handles, strict=True)) if cases else tinted
        names = [f"{parts.outcome_name(model)} = {label}" for label in series.values()]
    _name_axes(axes, found, ~(points % 1).any(axis=0))
    if len(names) > 1:
        parts.key(figure, handles, names)
    return figure


def _outline(axes: Any, regions: Any, edges: list[np.ndarray], width: float) -> None:
    """Draws the sides that lie between cells of different regions."""
    x, y = edges
    upright = np.argwhere(regions[1:] != regions[:-1])
    level = np.argwhere(regions[:, 1:] != regions[:, :-1])
    sides = [[(x[i + 1], y[j]), (x[i + 1], y[j + 1])] for i, j in upright]
    sides += [[(x[i], y[j + 1]), (x[i + 1], y[j + 1])] for i, j in level]
    look: dict[str, Any] = {"color": INK, "linewidth": width, "capstyle": "projecting"}
    axes.add_collection(LineCollection(sides, gid="boundary", zorder=3, **look))


def _cases(study: "Analysis", found: Surface) -> tuple[Any, Any, list[str], str]:
    """The places of some rows, their groups, the groups' names, and a note."""
    sample, random = study._sample, np.random.default_rng(0)
    positions = [sample.schema.position(own.name, "predictors") for own in found.predictors]
    points = np.column_stack([sample.values(j) for j in positions])
    low, high = np.transpose([own[[0, -1]] for own in found.edges])
    known = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
    rows = random.permutation(known)[:_MOST_CASES]
    has_levels = np.array([own.scale != "continuous" for own in found.predictors])
    points = points[rows] + has_levels * random.uniform(-0.35, 0.35, (len(rows), 2))
    groups, names = np.zeros(len(rows), int), ["Case"]
    if study.model._outcome == "survival":
        groups, names = sample.survival.event[rows].astype(int), ["Event not seen", "Event"]
    elif study.model._outcome == "classes" and len(study.model.classes_) <= parts.MOST_SERIES:
        groups, name = sample.classes.codes[rows], parts.outcome_name(study.model)
        names = [f"{name} = {plain(label)}" for label in sample.classes.labels]
    some = f"a random {len(rows):,} of " * (len(rows) < len(known))
    inside = " that lie within both axes" * (len(known) < len(sample.counts))
    spread = ", spread out within each level" * bool(has_levels.any())
    return points, groups, names, f"Points are {some}the {len(known):,} rows{inside}{spread}."


def _mark(axes: Any, points: np.ndarray, k: int, on_shades: bool) -> Any:
    look = parts.marker_style(k) | {
        "color": _COLOURS[k],
        "markeredgecolor": INK,
        "markeredgewidth": 0.4,
    }
    look["markersize"] = 3
    if on_shades and k < 2:  # where cases tie, the first mark shows round the second
        look |= {"color": ("white", INK)[k], "markersize": (4.2, 1.8)[k]}
    return axes.plot(*points.T, linestyle="none", gid="cases", **look)[0]


def _name_axes(axes: Any, found: Surface, are_whole: Any) -> None:
    ticks = [
        value_ticks(predictor, edges[0], edges[-1], 6, whole)
        if predictor.scale == "continuous"
        else {k: predictor.label(k) for k in range(len(predictor.levels))}
        for predictor, edges, whole in zip(found.predictors, found.edges, are_whole, strict=True)
    ]
    across, up = ticks
    depth = level_axis(axes, list(across), list(across.values()), 3.8 / (len(across) + 1))
    n_lines = 1 if len(up) > 10 else 2
    axes.set_yticks(list(up), [parts.wrapped(name, 1.4, n_lines) for name in up.values()])
    axes.set(xlim=found.edges[0][[0, -1]], ylim=found.edges[1][[0, -1]])
    axes.set_xlabel(parts.wrapped(parts.predictor_name(found.predictors[0]), 3.8, 2))
    axes.set_ylabel(parts.wrapped(parts.predictor_name(found.predictors[1]), 3.4, 2))
    axes.spines[:].set_visible(True)
    axes.figure.set_figheight(axes.figure.get_figheight() + depth)
