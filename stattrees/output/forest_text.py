"""The printout of a forest."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import pandas as pd

from stattrees.output import wording
from stattrees.output.numbers import counted, percent, rounded, to_precision
from stattrees.output.printing import (
    aligned,
    bullets,
    more,
    notices_text,
    paragraph,
)

_MOST_PREDICTORS = 20


def settings_sentence(model: Any) -> str:
    used = model.settings_
    drawn = counted(used["max_samples"], used.get("unit", "case"))
    sentences = [
        f"Each tree is grown on {drawn} drawn "
        f"{'with' if used['bootstrap'] else 'without'} replacement, trying "
        f"{counted(used['max_features'], 'predictor')} per node, with at least "
        f"{counted(used['min_samples_leaf'], 'case')} per leaf"
    ]
    for name in ("max_depth", "random_state"):
        if isinstance(value := used.get(name, getattr(model, name)), Real):
            sentences[0] += f"; {name} = {value}"
    if used.get("cuts") == "random":
        sentences.append("Cuts are drawn at random")
    if isinstance(alpha := used.get("alpha", model.alpha), Real):
        where = f" in nodes of under {size} cases" if (size := used.get("alpha_below")) else ""
        sentences.append(f"A split{where} must pass a test at alpha = {alpha}")
    if "unit" in used:
        sentences.append("Draws keep to any strata, and splits, leaves and scores use any weights")
    if _has_competing_risks(model):
        test = "Gray's test" if model.test_ == "gray" else "the cause-specific log-rank test"
        sentences.append(
            f"Splits follow {test}; risk and scores concern the event's cumulative incidence"
        )
    return ". ".join(sentences) + "."


def _heading(model: Any) -> list[str]:
    sizes = wording.sizes(model, model.settings_["n_cases"])
    title = f"{type(model).__name__} for {model.outcome_name_}: {sizes}"
    return [paragraph(title), paragraph(settings_sentence(model))]


def score_name(model: Any) -> str:
    return wording.measure_name(wording.SCORES[model._outcome])


def kept_score(model: Any) -> list[str]:
    """An estimator holds no rows, so it shows only the score that it kept."""
    if not hasattr(model, "oob_score_"):
        return []
    return [f"Out-of-bag {score_name(model)}: {model.oob_score_:.3f}"]


def _has_competing_risks(model: Any) -> bool:
    return getattr(model, "test_", "logrank") != "logrank"


def _accuracy(model: Any, found: pd.Series) -> list[str]:
    outcome = model._outcome
    lines = {score_name(model): f"{found['score']:.3f}"}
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


def importance_cells(table: pd.DataFrame) -> dict[str, list[str]]:
    """All rows have the decimals that the typical standard error warrants."""
    errors = table["standard_error"][table["standard_error"] > 0]
    margin = errors.median() if len(errors) else math.nan

    def number(value: float) -> str:
        return "-" if math.isnan(value) else to_precision(value, margin)

    cells = {
        "predictor": table["predictor"].tolist(),
        "importance": [number(value) for value in table["importance"]],
        "standard error": [number(value) for value in table["standard_error"]],
    }
    if "minimal_depth" in table:
        cells["minimal depth"] = [f"{depth:.2f}" for depth in table["minimal_depth"]]
        cells["trees using it"] = [percent(share) for share in table["share_of_trees"]]
    return cells


def _importance(table: pd.DataFrame) -> list[str]:
    top = table.head(_MOST_PREDICTORS)
    return ["", *aligned(importance_cells(top)), *more(len(table) - len(top), "importance()")]


def importance_sentence(model: Any, times: Sequence[float]) -> str:
    loss = wording.loss_name(model)
    text = f"Importance is the rise in a tree's out-of-bag {loss} when a predictor is permuted."
    if model._outcome == "survival":
        at = ", ".join(map(rounded, times)) or "the deciles of the event times"
        text += f" Brier scores are averaged over {'the times ' * bool(times)}{at}."
    return text


def forest_text(model: Any) -> str:
    return "\n".join([*_heading(model), *kept_score(model), *notices_text(model.notices_)])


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
        body += bullets(
            "Variables", wording.variables(model, results[1]["predictor"][:_MOST_PREDICTORS])
        )
        body += ["", paragraph(importance_sentence(model, times))]
    return "\n".join([*_heading(model), *body, *notices_text(notices)])
