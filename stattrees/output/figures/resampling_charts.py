"""What resampling shows: how stable a tree is, and how models compare."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from stattrees.inputs.settings import whole_number
from stattrees.output.figures import chart_parts as parts
from stattrees.output.figures.style import ACCENT, FONT_SIZE, TINT, Figure, styled
from stattrees.output.wording import capitalised, measure_name

if TYPE_CHECKING:
    from stattrees.analysis.stability import Stability


@styled()
def stability(result: "Stability", top: int = 12) -> Figure:
    """How often the `top` predictors and cuts of `Analysis.stability` recur in subsamples."""
    top = whole_number("top", top, 1, 50)
    predictors, cuts = result.predictors.head(top), result.cuts.head(top)
    labels, headings = ["Predictors", *predictors["predictor"]], [0]
    if len(cuts):
        headings.append(len(labels))
        pairs = cuts[["predictor", "cut"]].to_numpy()
        labels += ["Cuts", *(f"{name}{':' * (cut[:2] != '<=')} {cut}" for name, cut in pairs)]
    notes = [
        f"{result.n_resamples:,} subsamples, each of {result.share:.0%} of the cases.",
        parts.shown_of(len(predictors), len(result.predictors), "commonest predictors"),
        parts.shown_of(len(cuts), len(result.cuts), "commonest cuts"),
    ]
    rows = parts.Rows(labels, notes, headings=headings, gap=0.06)
    table, y = pd.concat([predictors, cuts]), np.delete(rows.y, headings)
    looks: list[dict[str, Any]] = [
        {"facecolor": TINT, "edgecolor": ACCENT, "linewidth": 0.4},
        {"facecolor": ACCENT},
    ]
    for column, look in zip(("anywhere", "at_root"), looks, strict=True):
        rows.axes.barh(y, table[column], 0.13, **look)
    rows.axes.set(xlim=(0, 1), xlabel="Share of the subsamples' trees")
    parts.number_ticks(rows.axes.xaxis, percent=True)
    cells = np.full(len(labels), "", object)
    cells[np.isin(rows.y, y)] = np.where(table["in_tree"], "yes", "no")
    rows.column("In this tree", cells.tolist())
    parts.key(rows.figure, [Patch(**look) for look in looks], ["In any split", "At the root"])
    return rows.figure


@styled()
def comparison(table: pd.DataFrame) -> Figure:
    """Each model's difference from the study's in `Analysis.compare`, one panel per measure."""
    measures = [name for name in table if f"{name}_diff" in table]
    failed = table["problem"].notna()
    labels = [name + " (failed)" * own for name, own in zip(table["model"], failed, strict=True)]
    notes = ["Cross-validated on the same folds. Lines are 95% intervals of the difference."]
    rows = parts.Rows(labels, notes, len(measures), label_width=1.6)
    for axes, name in zip(rows.panels, measures, strict=True):
        title = capitalised(measure_name(name))
        estimates = table[[f"{name}_diff{end}" for end in ("", "_low", "_high")]].to_numpy(float)
        parts.reference_line(axes, 0)
        parts.intervals(axes, rows.y, estimates)
        axes.set_title(title, loc="left", size=FONT_SIZE)
        better = "lower" if name == "brier" else "higher"
        axes.set_xlabel(f"Difference from the study's\nmodel ({better} is better)")
        cells = ["–" if np.isnan(value) else f"{value:.3f}" for value in table[name]]
        rows.column("Score", cells, axes)
    return rows.figure
