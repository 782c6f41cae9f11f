"""What a notebook shows of a model or a study. It needs nothing but the fitted model."""

from collections.abc import Sequence
from typing import Any

from stattrees.output import forest_text, wording
from stattrees.output.node_cells import node_cells
from stattrees.output.report.blocks import Block, Items, Text, note
from stattrees.output.report.outline import outline
from stattrees.output.report.page import templates
from stattrees.output.report.sections import titles

_MOST_NODES = 60


def _tree(model: Any) -> list[Block]:
    branches = outline(model, model.nodes(), node_cells(model), _MOST_NODES, with_candidates=False)
    notes = wording.outcome_notes(model)
    if domains := wording.domains_of(model):
        notes.append(wording.design_sentence(domains))
    notes += wording.basis_notes(model)
    return [Text(wording.method_sentence(model)), *branches, *map(note, notes)]


def _forest(model: Any) -> list[Block]:
    sentences = [forest_text.settings_sentence(model), *forest_text.kept_score(model)]
    hint = note("Print a study of this forest for its accuracy and importance.")
    return [*map(Text, sentences), hint]


def has_display(model: Any) -> bool:
    """Only fitted trees and forests have one."""
    return hasattr(model, "tree_") or hasattr(model, "forest_")


def model_html(model: Any, notices: Sequence[str] | None = None) -> str | None:
    if not has_display(model):
        return None
    if hasattr(model, "tree_"):
        blocks, heading = _tree(model), titles(model, model.tree_.nodes["n"][0])
    else:
        blocks, heading = _forest(model), titles(model, model.settings_["n_cases"])
    if notices := model.notices_ if notices is None else notices:
        blocks.append(Items(list(notices)))
    return templates().get_template("notebook.html").render(titles=heading, blocks=blocks)
