"""The printout of a forest."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import pandas as pd

from stattrees.output.numbers import counted, percent, rounded, to_precision
from stattrees.output.text import legend, notices_text, one_line, paragraph

_MOST_PREDICTORS = 20
_SCORES = {"classes": "accuracy", "numbers": "R-squared", "survival": "concordance"}


def forest_heading(model: Any) -> list[str]:
    used = model.settings_
    sizes = [
        counted(used["n_cases"], "case"),
        counted(used["n_predictors"], "predictor"),
        counted(len(model.forest_.members), "tree"),
    ]
    drawn = counted(used["max_samples"], used.get("unit", "case"))
    settings = (
        f"Each tree is grown on {drawn} drawn "
        f"{'with' if used['bootstrap'] else 'without'} replacement, trying "
        f"{counted(used['max_features'], 'predictor')} per node, with at least "
        f"{counted(used['min_samples_leaf'], 'case')} per leaf"
    )
    if used.get("cuts") == "random":
        settings += " and random cuts"
    for name in ("max_depth", "alpha", "random_state"):
        if isinstance(value := used.get(name, getattr(model, name)), Real):
            settings += f"; {name} = {value}"
            if name == "alpha" and (size := used.get("alpha_below")):
                settings += f" in nodes of under {size} cases"
    if "unit" in used:
        settings += ". Draws keep to any strata, and splits, leaves and scores use any weights"
    if _has_competing_risks(model):
        test = "Gray's test" if model.test_ == "gray" else "the cause-specific log-rank test"
        settings += (
            f". Splits follow {test}; risk and scores concern the event's cumulative incidence"
        )
    title = f"{type(model).__name__} for {model.outcome_name_}: {', '.join(sizes)}"
    return [paragraph(title), paragraph(settings + ".")]


def _has_competing_risks(model: Any) -> bool:
    return getattr(model, "test_", "logrank") != "logrank"


def _accuracy(model: Any, found: pd.Series) -> list[str]:
    outcome = model._outcome
    lines = {_SCORES[outcome]: f"{found['score']:.3f}"}
    if outcome == "numbers":
        lines["mean squared error"] = rounded(found["squared_error"])
    else:
        curve = "Aalen-Johansen" if _has_competing_risks(model) else "Kaplan-Meier"
        baseline = curve if outcome == "survival" else "the class shares"
        lines["Brier score"] = f"{found['brier']:.4f}"
        lines[f"Brier skill over {baseline}"] = f"{found['brier_skill']:.3f}"
    width = max(map(len, lines))
    text = [f"  {name.ljust(width)}  {value}" for name, value in lines.items()]
    if n_never := found["rows_never_out_of_bag"]:
        text.append(f"  These leave out {counted(n_never, 'row')} that every tree was grown on.")
    return ["", "Out of bag", *text]


def _importance(table: pd.DataFrame) -> list[str]:
    top = table.head(_MOST_PREDICTORS)
    margin = top["standard_error"].median() if top["standard_error"].notna().any() else math.nan

    def number(value: float) -> str:
        return "-" if math.isnan(value) else to_precision(value, margin)

    columns = {
        "importance": [number(value) for value in top["importance"]],
        "standard error": [number(value) for value in top["standard_error"]],
        "minimal depth": [f"{depth:.2f}" for depth in top["minimal_depth"]],
        "trees using it": [percent(share) for share in top["share_of_trees"]],
    }
    names = ["predictor", *map(one_line, top["predictor"])]
    lines = [name.ljust(max(map(len, names))) for name in names]
    for heading, cells in columns.items():
        width = max(map(len, texts := [heading, *cells]))
        lines = [f"{line}  {text.rjust(width)}" for line, text in zip(lines, texts, strict=True)]
    if len(table) > len(top):
        lines.append(f"and {len(table) - len(top):,} more, which importance() lists")
    return ["", *lines]


def importance_footnote(outcome: str, times: Sequence[float]) -> str:
    loss = "squared error" if outcome == "numbers" else "Brier score"
    text = f"Importance is the rise in a tree's out-of-bag {loss} when a predictor is permuted."
    if outcome == "survival":
        at = ", ".join(map(rounded, times)) or "the deciles of the event times"
        text += f" Brier scores are averaged over {'the times ' * bool(times)}{at}."
    return paragraph(text)


def forest_text(model: Any) -> str:
    """An estimator holds no rows, so it shows only the score that it kept."""
    kept = []
    if hasattr(model, "oob_score_"):
        kept = [f"Out-of-bag {_SCORES[model._outcome]}: {model.oob_score_:.3f}"]
    return "\n".join([*forest_heading(model), *kept, *notices_text(model.notices_)])


def forest_study_text(
    model: Any,
    results: tuple[pd.Series, pd.DataFrame] | None,
    notices: Sequence[str],
    times: Sequence[float],
) -> str:
    """`results` holds the out-of-bag accuracy and the importance, if any case is out of bag."""
    body = ["", "No case is out of bag, so there is no accuracy or importance to show."]
    if results:
        body = [*_accuracy(model, results[0]), *_importance(results[1])]
        body += legend(model, results[1]["predictor"].head(_MOST_PREDICTORS))
        body += ["", importance_footnote(model._outcome, times)]
    return "\n".join([*forest_heading(model), *body, *notices_text(notices)])
