"""The printouts of boosted models and rule sets."""

from collections.abc import Sequence
from typing import Any

from stattrees.output.numbers import counted, percent
from stattrees.output.printing import (
    notices_text,
    paragraph,
)
from stattrees.output.wording import ALGORITHMS


def boosted_text(model: Any, notices: Sequence[str] | None = None) -> str:
    trees = model.ensemble_.trees
    size = sum(len(tree.leaves) for tree in trees) / max(len(trees), 1)
    summary = (
        f"{type(model).__name__} for {model.outcome_name_}: "
        f"{counted(model.n_estimators_, 'round')} "
        f"of {ALGORITHMS[model.algorithm_]}. Its trees have {size:.1f} leaves on average, and use "
        f"{counted(len(model.ensemble_.predictors_used), 'predictor')}."
    )
    return "\n".join(
        [paragraph(summary), *notices_text(model.notices_ if notices is None else notices)]
    )


def rule_set_text(model: Any, notices: Sequence[str] | None = None) -> str:
    rules = model.rules()
    lines = [
        f"RuleSetClassifier for {model.outcome_name_}: {counted(rules['n'].sum(), 'case')}, "
        f"{counted(len(rules) - 1, 'rule')}. The first that applies decides.",
        "",
    ]
    for row in rules.itertuples():
        start = row.rule if row.Index == len(rules) - 1 else f"if {row.rule} then"
        lines.append(paragraph(f"[{row.Index}] {start} {row.predicted}", "    "))
        precision = f", precision {percent(row.precision)}" if row.n else ""
        lines.append(f"    covers {counted(row.n, 'case')} ({percent(row.coverage)}){precision}")
    lines += ["", "Precision is that on the training cases, so it is optimistic."]
    return "\n".join(lines + notices_text(model.notices_ if notices is None else notices))
