"""A tree as nested branches, each with its estimates and the reason for what became of it."""

from typing import Any

import pandas as pd

from stattrees.estimators.impurity import ImpurityTree
from stattrees.output import wording
from stattrees.output.node_cells import Cells
from stattrees.output.numbers import counted, rounded, short_cuts
from stattrees.output.report.blocks import Block, Branch, Table, note
from stattrees.output.report.cells import p_cell
from stattrees.tree.rules import edge_labels

MOST_NODES = 200
MOST_DEPTH = 10
_MOST_CANDIDATES = 10


def candidates_table(model: Any, node: int) -> Table | None:
    if (data := model.candidates(node)).empty:
        return None
    top = data.head(_MOST_CANDIDATES)
    shown = top[["predictor"]].assign(best_groups=top["groups"].fillna("no split"))
    statistics = top["statistic"].map(rounded, na_action="ignore")
    if isinstance(model, ImpurityTree):
        shown[wording.CRITERIA[model.criterion][1]] = statistics
    else:
        shown = shown.assign(statistic=statistics, df=top["df"])
        name = "p" if getattr(model, "adjust", None) == "none" else "adjusted p"
        shown[name] = top["log_p_adjusted"].map(p_cell)
    title = f"Predictors tried in node {node}"
    return Table(title, data, shown, most_rows=_MOST_CANDIDATES)


def outline(
    model: Any,
    nodes: pd.DataFrame,
    cells: Cells,
    most: int = MOST_NODES,
    with_candidates: bool = True,
) -> list[Block]:
    tree = model.tree_
    shown = range(min(most, int((tree.depth <= MOST_DEPTH).sum())))
    rows, exact = nodes.head(len(shown)), edge_labels(tree)[: len(shown)]
    labels, rules = short_cuts(exact), short_cuts(rows["rule"])
    branches: list[Branch] = []
    for row in rows.itertuples():
        node = row.node
        branch = Branch(
            node,
            labels[node],
            [(name.strip(), texts[node]) for name, texts in cells.items()],
            wording.node_note(model, row),
            rules[node],
            candidates_table(model, node) if with_candidates else None,
            n_hidden=sum(child not in shown for child in tree.children(node)),
        )
        branches.append(branch)
        if node:
            branches[tree.parent[node]].children.append(branch)
    notes = [wording.ROUNDED_CUTS] * (labels != exact)
    if len(shown) < len(tree):
        cut = f"This shows the first {len(shown):,} of {counted(len(tree), 'node')}."
        notes.append(f"{cut} nodes() lists them all.")
    return [branches[0], *map(note, notes)]
