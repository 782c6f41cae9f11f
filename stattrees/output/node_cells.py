"""Each node's size and estimates as text, for the printout and the report."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from stattrees.output.numbers import (
    estimate_text,
    percent,
    rounded,
    time_text,
    to_precision,
    with_interval,
)
from stattrees.output.printing import one_line
from stattrees.output.wording import domains_of
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import ClassEstimates, MeanEstimates, as_counts

_CLASS_WIDTH = 24
_MOST_CLASSES = 5  # with more, only the predicted class is shown

Cells = dict[str, list[str]]


def node_cells(model: Any, times: Sequence[float] = ()) -> Cells:
    """For each heading, a text per node."""
    estimates, nodes = model.estimates_, np.arange(len(model.tree_))
    if isinstance(estimates, EffectEstimates):
        cells = _effect_cells(estimates, nodes)
    elif isinstance(estimates, ClassEstimates):
        cells = _class_cells(estimates, nodes)
    elif isinstance(estimates, MeanEstimates):
        cells = _mean_cells(estimates, nodes)
    elif estimates.has_competing_risks:
        cells = _incidence_cells(estimates, nodes, times)
    else:
        cells = _survival_cells(estimates, nodes, times)
    if domains_of(model):
        cells = _under_design(cells, estimates.columns(nodes))
    counts = as_counts(model.tree_.nodes["n"])
    return {"n": [f"{n:,.{int(counts.dtype.kind == 'f')}f}" for n in counts]} | cells


def _with_limits(columns: dict[str, Any], name: str) -> np.ndarray:
    return np.column_stack([columns[name + end] for end in ("", "_low", "_high")])


def _class_names(names: list[str]) -> list[str]:
    """Cut to the width of a column, unless two would then look alike."""
    full = [one_line(name) for name in names]
    short = [n if len(n) <= _CLASS_WIDTH else n[: _CLASS_WIDTH - 3] + "..." for n in full]
    return short if len(set(short)) == len(short) else full


def _class_cells(estimates: ClassEstimates, nodes: np.ndarray) -> Cells:
    columns, names = estimates.columns(nodes), _class_names(estimates.names)
    predicted = [estimates.labels.tolist().index(label) for label in columns["predicted"].tolist()]
    shares, cells = estimates.shares[nodes], {"predicted": [names[k] for k in predicted]}
    if len(names) == 2:
        share = f"share_{estimates.column_labels[1]}"
        rows = _with_limits(columns, share)
        cells[f"% {names[1]} (95% CI)"] = [with_interval(percent, *row) for row in rows]
    elif len(names) <= _MOST_CLASSES:
        for name, own in zip(names, shares.T, strict=True):
            cells[f"% {name}"] = [f"{100 * share:.1f}" for share in own]
    else:
        cells["its share"] = [percent(own[k]) for own, k in zip(shares, predicted, strict=True)]
    return cells


def _mean_cells(estimates: MeanEstimates, nodes: np.ndarray) -> Cells:
    columns = estimates.columns(nodes)
    own = columns["mean_high"] - columns["mean"]
    # All nodes take the root's decimals, unless their own interval needs more.
    margins = np.where(own > 0, np.minimum(own, own[0]), np.nan)
    mean, low, high, sd = (
        [to_precision(*pair) for pair in zip(columns[name], margins, strict=True)]
        for name in ("mean", "mean_low", "mean_high", "sd")
    )
    return {
        "mean (95% CI)": [
            f"{mean[k]} ({low[k]} to {high[k]})" if own[k] > 0 else mean[k] for k in nodes
        ],
        "sd": [sd[k] if own[k] >= 0 else "-" for k in nodes],
    }


def _incidence_cells(
    estimates: SurvivalEstimates, nodes: np.ndarray, times: Sequence[float]
) -> Cells:
    times = times or [estimates.common_horizon()]
    columns = estimates.columns(nodes, times)
    cells = {name: [f"{count:,}" for count in columns[name]] for name in ("events", "competing")}
    return cells | _shares_at(columns, "incidence", times)


def _survival_cells(
    estimates: SurvivalEstimates, nodes: np.ndarray, times: Sequence[float]
) -> Cells:
    columns = estimates.columns(nodes, times)
    medians = (with_interval(time_text, *row) for row in _with_limits(columns, "median"))
    return {
        "events": [f"{events:,}" for events in columns["events"]],
        "median (95% CI)": [re.sub("^NR", "not reached", text) for text in medians],
    } | _shares_at(columns, "survival", times)


def _shares_at(columns: dict[str, Any], curve: str, times: Sequence[float]) -> Cells:
    cells = {}
    for time in times:
        name = np.format_float_positional(time, trim="-")
        rows = zip(
            columns[f"beyond_follow_up_{name}"],
            _with_limits(columns, f"{curve}_{name}"),
            strict=True,
        )
        cells[f"{curve} at {rounded(time, 7)} (95% CI)"] = [
            "beyond follow-up" if beyond else with_interval(percent, *row) for beyond, row in rows
        ]
    return cells


def _effect_cells(estimates: EffectEstimates, nodes: np.ndarray) -> Cells:
    is_ratio = estimates.effect.endswith("ratio")
    return {
        "treated": [f"{n:,}" for n in estimates.columns(nodes)["n_treated"]],
        f"{estimates.effect.replace('_', ' ')} (95% CI)": [
            estimate_text(value, low, high, is_ratio) for value, low, high in estimates.effects
        ],
    }


def _under_design(cells: Cells, columns: dict[str, Any]) -> Cells:
    """The estimates' cells, after the population and before the base."""
    for node in np.flatnonzero(columns["design_df"] == 0):
        for heading, texts in cells.items():
            if heading.endswith("CI)"):
                texts[node] = texts[node].partition(" (")[0] + " (no interval)"
    population = [f"{p:,.0f}" if p >= 100 else rounded(p, 3) for p in columns["population"]]
    bases = zip(columns["effective_n"], columns["small_base"], strict=True)
    effective_n = [f"{n:,.0f}{'*' if small else ' '}" for n, small in bases]
    return {"population": population} | cells | {"eff. n ": effective_n}
