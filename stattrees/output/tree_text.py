"""The printout of a tree. It is plain ASCII, so that any console or log can take it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from stattrees.output import wording
from stattrees.output.node_cells import Cells, node_cells
from stattrees.output.numbers import short_cuts
from stattrees.output.printing import WIDTH, aligned, bullets, notices_text, paragraph, wrapped
from stattrees.tree.rules import edge_labels
from stattrees.tree.tree import Tree

_LABEL_WIDTH = 44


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


def _body(model: Any, edges: list[str], cells: Cells) -> list[str]:
    nodes, outline = list(model.nodes().itertuples()), list(_outline(model.tree_))
    labels = [wrapped(f"[{node}] {label}", _LABEL_WIDTH) for node, label in enumerate(edges)]
    heading, *rows = aligned(
        {"node": [stem + labels[node][0] for node, stem, _ in outline]}
        | {name: [texts[node] for node, _, _ in outline] for name, texts in cells.items()}
    )
    lines = [heading]
    for row, (node, _, trunk) in zip(rows, outline, strict=True):
        notes = wrapped(wording.node_note(model, nodes[node]), max(WIDTH - len(trunk), 80), "  ")
        lines += [row, *(f"{trunk} {text}" for text in labels[node][1:] + notes)]
    return lines


def tree_text(model: Any, notices: Sequence[str] | None = None, times: Sequence[float] = ()) -> str:
    tree, domains = model.tree_, wording.domains_of(model)
    cells, edges = node_cells(model, times), short_cuts(exact := edge_labels(tree))
    body = "\n".join(_body(model, edges, cells))
    applies = {
        wording.NOT_REACHED: "NR)" in body,
        wording.WHOLE_PREDICTOR: re.search(r"\(by\s", body),
        wording.ROUNDED_CUTS: edges != exact,
        wording.SMALL_BASE: domains and any(text.endswith("*") for text in cells["eff. n "]),
    }
    footnotes = wording.outcome_notes(model) + wording.basis_notes(model)
    footnotes += [text for text, shown in applies.items() if shown]
    sizes = wording.sizes(model, tree.nodes["n"][0])
    used = (tree.schema.predictors[j].name for j in tree.nodes["predictor"][~tree.is_leaf])
    return "\n".join(
        [
            paragraph(f"{type(model).__name__} for {model.outcome_name_}: {sizes}"),
            *([paragraph(wording.design_sentence(domains))] if domains else []),
            paragraph(wording.method_sentence(model)),
            "",
            body,
            *bullets("Variables", wording.variables(model, used)),
            *(["", *map(paragraph, footnotes)] if footnotes else []),
            *notices_text(model.notices_ if notices is None else notices),
        ]
    )
