"""The printout of a tree. It is plain ASCII, so that any console or log can take it."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stattrees.output.numbers import counted, p_text, percent, rounded, to_precision
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.estimates import ClassEstimates, MeanEstimates
from stattrees.tree.rules import edge_labels
from stattrees.tree.tree import Tree

WIDTH = 100
_LABEL_WIDTH = 44
_MOST_CLASSES = 5  # with more, only the predicted class is shown

_TEST_NAMES = {
    "pearson": "Pearson chi-square tests",
    "likelihood_ratio": "likelihood-ratio chi-square tests",
    "robust": "F tests (the less significant of the classical test and Welch's)",
    "f": "F tests",
    "logrank": "log-rank tests",
}
_SEARCH_NAMES = {
    "multiway": "CHAID merging",
    "exhaustive": "exhaustive CHAID merging",
    "binary": "binary cuts",
}
_ADJUSTMENTS = {
    "family": "are adjusted for the search and for the number of predictors",
    "kass": "are adjusted for the search (Bonferroni), but not for the number of predictors",
    "none": "are not adjusted for the search, so they overstate the evidence",
}


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def method_sentence(model: Any) -> str:
    return (
        f"Grown by {_SEARCH_NAMES[model.split]} with {_TEST_NAMES[model.test]} at alpha = "
        f"{model.alpha:g}. P-values {_ADJUSTMENTS[model.adjust]}."
    )


def test_text(node: Any) -> str:
    """The test of a row of `nodes()`."""
    if math.isnan(node.df2):
        test = f"chi2 = {rounded(node.statistic)}, df = {rounded(node.df)}"
    else:
        test = f"F = {rounded(node.statistic)}, df = {rounded(node.df)} and {rounded(node.df2)}"
    basis = {"trend": " (by trend)", "all levels": " (by all levels)"}.get(node.decided_by, "")
    return f"{test}, adjusted p {p_text(node.log_p_adjusted)}{basis}"


def _note(tree: Tree, node: Any, adjusted: bool) -> str:
    if not tree.is_leaf[node.node]:
        verb = "forced" if node.decided_by == "forced" else "split"
        test = test_text(node) if adjusted else test_text(node).replace("adjusted p", "p")
        return f"{verb} on {node.predictor}: {test}"
    note = f"leaf: {node.stop_reason}"
    if node.node in tree.candidates:
        evidence = tree.candidates[node.node].evidence
        log_p = np.where(evidence["n_branches"] > 1, evidence["log_p_adjusted"], np.inf)
        if log_p.min(initial=np.inf) < 0:
            best = tree.schema.predictors[log_p.argmin()].name
            note += f" (best: {best}, p {p_text(log_p.min())})"
    return note


def _interval(estimate: str, low: str, high: str) -> str:
    return f"{estimate} ({low} to {high})"


def _class_cells(estimates: ClassEstimates, nodes: np.ndarray) -> dict[str, list[str]]:
    columns, labels = estimates.columns(nodes), estimates.labels
    cells = {"predicted": [str(label) for label in columns["predicted"]]}
    if len(labels) == 2:
        triples = zip(*(columns[f"share_{labels[1]}{end}"] for end in ("", "_low", "_high")))
        cells[f"{labels[1]} (95% CI)"] = [_interval(*map(percent, triple)) for triple in triples]
    elif len(labels) <= _MOST_CLASSES:
        cells |= {f"% {k}": [f"{100 * s:.1f}" for s in columns[f"share_{k}"]] for k in labels}
    else:
        shares = (columns[f"share_{label}"][i] for i, label in enumerate(columns["predicted"]))
        cells["its share"] = [percent(share) for share in shares]
    return cells


def _mean_cells(estimates: MeanEstimates, nodes: np.ndarray) -> dict[str, list[str]]:
    columns = estimates.columns(nodes)
    margin = float(np.nanmin(np.append(columns["mean_high"] - columns["mean"], np.inf)[:1]))

    def text(value: float) -> str:
        return "-" if math.isnan(value) else to_precision(value, margin)

    triples = zip(columns["mean"], columns["mean_low"], columns["mean_high"], strict=True)
    return {
        "mean (95% CI)": [_interval(*map(text, triple)) for triple in triples],
        "sd": [text(sd) for sd in columns["sd"]],
    }


def _survival_cells(
    estimates: SurvivalEstimates, nodes: np.ndarray, times: Sequence[float]
) -> dict[str, list[str]]:
    columns = estimates.columns(nodes, times)

    def text(time: float) -> str:
        return "NR" if math.isnan(time) else rounded(time, 5)

    triples = zip(columns["median"], columns["median_low"], columns["median_high"], strict=True)
    cells = {
        "events": [f"{events:,}" for events in columns["events"]],
        "median (95% CI)": [
            _interval("not reached" if math.isnan(median) else text(median), text(low), text(high))
            for median, low, high in triples
        ],
    }
    for name in (np.format_float_positional(time, trim="-") for time in times):
        parts = [columns[f"survival_{name}{end}"] for end in ("", "_low", "_high")]
        cells[f"survival at {name} (95% CI)"] = [
            "beyond follow-up"
            if beyond
            else _interval(*map(percent, (share, low, high)))
            if share > 0
            else percent(0)
            for beyond, share, low, high in zip(columns[f"beyond_follow_up_{name}"], *parts)
        ]
    return cells


def _estimate_cells(model: Any, times: Sequence[float]) -> dict[str, list[str]]:
    estimates, nodes = model.estimates_, np.arange(len(model.tree_))
    if isinstance(estimates, ClassEstimates):
        return _class_cells(estimates, nodes)
    if isinstance(estimates, MeanEstimates):
        return _mean_cells(estimates, nodes)
    return _survival_cells(estimates, nodes, times)


def _outline(tree: Tree) -> Iterator[tuple[int, str, str]]:
    """Each node in reading order, with the drawing before its label and before its notes."""
    trunks = {0: ""}
    for node in tree.depth_first():
        stem = ""
        if node:
            parent = tree.parent[node]
            stem = trunks[parent] + "+- "
            trunks[node] = trunks[parent] + ("   " if node == tree.children(parent)[-1] else "|  ")
        yield node, stem, trunks[node] + ("   " if tree.is_leaf[node] else "|  ")


def _body(model: Any, cells: dict[str, list[str]]) -> list[str]:
    tree, nodes = model.tree_, list(model.nodes().itertuples())
    labels = [
        textwrap.wrap(f"[{node}] {label}", _LABEL_WIDTH, break_on_hyphens=False)
        for node, label in enumerate(edge_labels(tree))
    ]
    outline = list(_outline(tree))
    left = max(len(stem) + len(labels[node][0]) for node, stem, _ in outline)
    widths = {name: max(len(name), *map(len, texts)) for name, texts in cells.items()}

    def row(start: str, texts: Sequence[str]) -> str:
        aligned = (text.rjust(width) for text, width in zip(texts, widths.values(), strict=True))
        return "  ".join([start.ljust(left), *aligned])

    lines = [row("node", list(cells))]
    for node, stem, trunk in outline:
        lines.append(row(stem + labels[node][0], [texts[node] for texts in cells.values()]))
        note = _note(tree, nodes[node], model.adjust != "none")
        lines += [f"{trunk} {text}" for text in [*labels[node][1:], note]]
    return lines


def notices_text(notices: Sequence[str]) -> list[str]:
    return ["", "Notes", *(paragraph(f"- {notice}", "  ") for notice in notices)] if notices else []


def tree_text(model: Any, notices: Sequence[str] | None = None, times: Sequence[float] = ()) -> str:
    tree = model.tree_
    cells = {"n": [f"{n:,.0f}" for n in tree.nodes["n"]]} | _estimate_cells(model, times)
    sizes = [
        counted(tree.nodes["n"][0], "case"),
        counted(sum(not predictor.ignored for predictor in tree.schema.predictors), "predictor"),
        counted(len(tree.leaves), "leaf", "leaves"),
    ]
    footnote = "" if len(tree) == 1 else "Intervals do not allow for the tree's having been chosen "
    footnote += "from the same data." if footnote else ""
    if any("NR" in text for text in cells.get("median (95% CI)", ())):
        footnote = f"NR: not reached. {footnote}"
    return "\n".join(
        [
            f"{type(model).__name__} for {model.outcome_name_}: {', '.join(sizes)}",
            paragraph(method_sentence(model)),
            "",
            *_body(model, cells),
            *(["", paragraph(footnote)] if footnote else []),
            *notices_text(model.notices_ if notices is None else notices),
        ]
    )
