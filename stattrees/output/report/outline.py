"""A tree as nested branches, each with its estimates and the reason for what became of it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from stattrees.estimators.impurity import ImpurityTree
from stattrees.output import text
from stattrees.output.numbers import counted, rounded
from stattrees.output.report.blocks import Block, Branch, Table, note
from stattrees.output.report.cells import p_cell
from stattrees.tree.estimates import as_counts

MOST_NODES = 200
MOST_DEPTH = 10
_MOST_CANDIDATES = 10


def node_cells(model: Any, times: Sequence[float] = ()) -> pd.DataFrame:
    """Each node's size and estimates, worded as in the printout."""
    cells = text.estimate_cells(model, times)
    if text.domains_of(model):
        cells = text.design_cells(model, cells)
    counts = as_counts(model.tree_.nodes["n"])
    sizes = [f"{n:,.{int(counts.dtype.kind == 'f')}f}" for n in counts]
    return pd.DataFrame({"n": sizes} | {name.strip(): own for name, own in cells.items()})


def shown_nodes(model: Any, most: int = MOST_NODES) -> range:
    return range(min(most, int((model.tree_.depth <= MOST_DEPTH).sum())))


def candidates_table(model: Any, node: int) -> Table | None:
    if (data := model.candidates(node)).empty:
        return None
    top = data.head(_MOST_CANDIDATES)
    shown = top[["predictor"]].assign(best_groups=top["groups"].fillna("no split"))
    statistics = top["statistic"].map(rounded, na_action="ignore")
    if isinstance(model, ImpurityTree):
        shown[text.CRITERIA[model.criterion][1]] = statistics
    else:
        shown = shown.assign(statistic=statistics, df=top["df"])
        name = "p" if getattr(model, "adjust", None) == "none" else "adjusted p"
        shown[name] = top["log_p_adjusted"].map(p_cell)
    title = f"Predictors tried in node {node}"
    return Table(title, data, shown, most_rows=_MOST_CANDIDATES)


def outline(
    model: Any, cells: pd.DataFrame, most: int = MOST_NODES, with_candidates: bool = True
) -> list[Block]:
    tree, shown, labels = (
        model.tree_,
        shown_nodes(model, most),
        text.short_edge_labels(model.tree_),
    )
    branches: list[Branch] = []
    for row in model.nodes().head(len(shown)).itertuples():
        node = row.node
        branch = Branch(
            node,
            labels[node],
            [(str(name), cell) for name, cell in cells.iloc[node].items()],
            text.node_note(model, row),
            row.rule,
            candidates_table(model, node) if with_candidates else None,
            n_hidden=sum(child not in shown for child in tree.children(node)),
        )
        branches.append(branch)
        if node:
            branches[tree.parent[node]].children.append(branch)
    if len(shown) == len(tree):
        return [branches[0]]
    cut = f"This shows the first {len(shown):,} of {counted(len(tree), 'node')}."
    return [branches[0], note(f"{cut} nodes() lists them all.")]
