"""The sections that describe a single tree. Other models share its gains and validation."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from stattrees.output import wording
from stattrees.output.numbers import (
    ratio,
    rounded,
    with_interval,
)
from stattrees.output.report.blocks import Block, Chart, Items, Table, Text, absent, guarded, note
from stattrees.output.report.outline import outline
from stattrees.output.report.results import Results

_MOST_GAINS = 5  # classes that get a gains table each


def charts() -> Any:
    """Imported late, since a workbook needs no matplotlib."""
    from stattrees.output.figures import charts

    return charts


def figure(results: Results) -> Iterator[Block]:
    yield Chart("The tree and its leaves", lambda: results.study.plot(), exploratory=True)


def tree(results: Results) -> Iterator[Block]:
    model, nodes = results.model, results.nodes
    yield Text(wording.method_sentence(model))
    if len(model.tree_) > 1:
        yield note("Estimates below the root are exploratory: the same data chose the splits.")
    yield from outline(model, nodes, results.cells)
    if nodes["decided_by"].isin(["trend", "all levels"]).any():
        yield note(wording.WHOLE_PREDICTOR)
    shown = nodes[["node", "rule", "n", "predictor", "statistic", "p_adjusted", "stop_reason"]]
    if getattr(model, "adjust", None) == "none":
        shown = shown.rename(columns={"p_adjusted": "p_raw"})
    yield Table("Nodes", nodes, shown.dropna(axis=1, how="all"), folded=True)


def _hazard_ratios(table: pd.DataFrame, name: str) -> list[str]:
    rows = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
    return [
        "1 (reference)" if is_reference else with_interval(ratio, *row)
        for is_reference, row in zip(table["node"] == table["reference"], rows, strict=True)
    ]


def leaves(results: Results) -> Iterator[Block]:
    table, notes = results.leaves(), wording.outcome_notes(results.model)
    cells = pd.DataFrame(results.cells).iloc[table["node"]].rename(columns=str.strip)
    shown = pd.concat([table[["node", "rule"]], cells.set_axis(table.index)], axis=1)
    if results.has_curves and len(table) > 1:
        for name in table.columns[table.columns.str.endswith("hazard_ratio")]:
            shown[f"{wording.measure_name(name)} (95% CI)"] = _hazard_ratios(table, name)
        if "hazard_ratio_omitted" in table:
            notes.append(f"There are no hazard ratios: {table['hazard_ratio_omitted'].iloc[0]}.")
    yield Table("Leaf estimates", table, shown, exploratory=len(table) > 1)
    if any("NR)" in cell for cell in cells.to_numpy().flat):
        notes.append(wording.NOT_REACHED)
    if "small_base" in table and table["small_base"].any():
        notes.append(wording.SMALL_BASE)
    if len(table) > 1:
        notes.append("Intervals do not allow for the tree's having been chosen from the same data.")
    yield from map(note, notes)


def curves(results: Results) -> Iterator[Block]:
    curve = "Cumulative incidence" if results.model.estimates_.has_competing_risks else "Survival"
    yield Chart(f"{curve} in each leaf", lambda: charts().curves(results.study), exploratory=True)


def effects(results: Results) -> Iterator[Block]:
    is_split = len(results.model.tree_) > 1
    yield Chart("The effect in each leaf", lambda: charts().effects(results.study), is_split)


def _gains_of(results: Results, cls: Any, title: str, folded: bool) -> Iterator[Block]:
    study, in_sample = results.study, not results.is_forest
    table = study.gains(cls, by="leaf" if results.is_tree else "percentile")
    if not folded:
        yield Chart(
            title.replace("Gains", "Gain and lift", 1),
            lambda: charts().gains(study, cls),
            exploratory=in_sample,
        )
    repeated = ["rule", "cumulative_n", "cumulative_population", "cumulative_hits"]
    yield Table(title, table, table.drop(columns=repeated, errors="ignore"), in_sample, folded)


def gains(results: Results) -> Iterator[Block]:
    study, model = results.study, results.model
    if results.is_forest:
        yield Text("Cases are ranked by their out-of-bag predictions.")
    if model._outcome == "numbers":
        yield from guarded(_gains_of(results, None, "Gains", False))
    else:
        classes = model.classes_.tolist()
        for k, cls in enumerate(classes[1:] if len(classes) == 2 else classes[:_MOST_GAINS]):
            yield from guarded(_gains_of(results, cls, f"Gains for {cls}", k > 0))
        if len(classes) > _MOST_GAINS:
            yield note(f"These are the first {_MOST_GAINS} of {len(classes)} classes.")
        yield note(
            "Response is the share of a row that is in the class, and gain the row's share of "
            "the whole class. An index of 200 means twice the overall response."
        )
        table = study.classification_table()
        table = table.reset_index() if table.index.name else table
        yield Table("Classification", table, exploratory=not results.is_forest)
    risk = study.risk()
    loss = "squared error" if model._outcome == "numbers" else "misclassification cost"
    basis = "out of bag" if results.is_forest else "in the cases that the model was fitted on"
    yield Text(
        f"The risk, or mean {loss}, is {rounded(risk['risk'], 3)} (standard error "
        f"{rounded(risk['standard_error'], 2)}) {basis}."
    )


def interactions(results: Results) -> Iterator[Block]:
    found = results.interactions()
    if (pairs := found.pairs).empty:
        yield absent("No split lies below a split on another predictor, so no pair was tested.")
    else:
        yield Text(
            "A split below another need not be an interaction, so such pairs were tested by "
            f"regression, on the scale of the {found.scale}, adjusted for "
            f"{', '.join(found.adjusted_for)}. Verdicts and adjusted p-values allow for the "
            "choice of pairs and cuts from these data; intervals do not."
        )
        shown = pairs[["inner", "outer", "verdict", "p_adjusted"]]
        shown = shown.rename(columns={"inner": "effect of", "outer": "within"})
        yield Table("Pairs of predictors", pairs, shown)
        effects = found.effects
        names = ["within", "group", "versus", *["outcome"] * (found.outcome_type == "classes")]
        names += [f"{a}{b}" for a in ("unadjusted", "adjusted") for b in ("", "_low", "_high")]
        title = f"Effects within branches ({found.scale})"
        yield Table(title, effects, effects[names], exploratory=True, folded=True)
    if len(history := found.history):
        shown = history[["node", "branches", "n", "explained", "cumulative"]]
        yield Table("Variation explained by each split", history, shown, True, folded=True)
    if found.notices:
        yield Items(found.notices)


def folds_text(found: Any) -> str:
    n_repeats, n_folds = found.folds[["repeat", "fold"]].max() + 1
    return f"{n_folds}-fold cross-validation" + f", repeated {n_repeats} times" * int(n_repeats > 1)


def validation(results: Results) -> Iterator[Block]:
    if results.study.roles.treatment is not None and len(results.model.tree_) == 1:
        yield absent("The tree has no subgroups, so there is no difference in effect to validate.")
        return
    found = results.validation()
    yield Text(
        f"The model was fitted afresh in each fold of a {folds_text(found)}, and scored on the "
        "cases held out. Apparent figures come from the cases it was fitted on, and flatter it."
    )
    scores = found.scores.rename(columns={"low": "validated_low", "high": "validated_high"})
    scores = scores.rename(index=wording.measure_name)
    yield Table("Accuracy", scores.reset_index())
    yield note(" ".join(wording.validation_notes(found)))
    yield Chart("Calibration in held-out cases", lambda: charts().calibration(found.calibration))
    subject = wording.calibrated(found.calibration)
    shown = found.calibration.drop(
        columns=["scale", "survival_at", "incidence_at"], errors="ignore"
    )
    yield Table(
        "Calibration" + f" ({subject})" * bool(subject), found.calibration, shown, folded=True
    )
    if found.notices:
        yield Items(found.notices)
