"""The sections of a report, in order, and those that every kind of model has."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import time_points
from stattrees.output import wording
from stattrees.output.numbers import counted
from stattrees.output.report import ensemble_sections, tree_sections
from stattrees.output.report.blocks import Block, Items, Report, Section, Table, Text, guarded
from stattrees.output.report.findings import findings
from stattrees.output.report.methods import methods, model_name
from stattrees.output.report.results import Results

Part = Callable[[Results], Iterator[Block]]
_ROLES = {
    "target": "outcome",
    "time": "follow-up time",
    "event": "status",
    "entry": "time of entry",
    "survey_weight": "survey weight",
    "freq_weight": "frequency weight",
    "strata": "stratum",
}


def data(results: Results) -> Iterator[Block]:
    study, schema = results.study, results.model.schema_
    n_rows, n_used = len(study.data), len(results.sample.source_rows)
    rows = counted(n_rows, "row")
    used = f"All {rows} were used" if n_used == n_rows else f"{n_used:,} of {rows} were used"
    n_cases = results.sample.counts.sum()
    yield Text(used + f", and stand for {counted(n_cases, 'case')}" * int(n_cases != n_used) + ".")
    if study.notices:
        yield Text("What was left out, and what was chosen by default:")
        yield Items(study.notices)
    records = [
        (str(name), _ROLES.get(role, role), None, schema.outcome_label if k == 0 else None)
        for k, (role, name) in enumerate(study.roles.columns())
    ]
    for own in schema.predictors:
        role = f"not tried: {own.ignored}" if own.ignored else "predictor"
        records.append((own.name, role, own.scale, wording.meaning_of(own) or None))
    columns = pd.DataFrame(records, columns=["column", "role", "scale", "label"])
    yield Table("Columns", columns.dropna(axis=1, how="all"), folded=len(columns) > 15)


def _parts(results: Results) -> dict[str, Part]:
    is_survival = results.model._outcome == "survival"
    gains: dict[str, Part] = {} if is_survival else {"Gains": tree_sections.gains}
    if results.is_tree:
        own = (gains or {"Curves": tree_sections.curves}) | {
            "Interactions": tree_sections.interactions
        }
        if results.study.roles.treatment is not None:
            own = {"Effects": tree_sections.effects}
        return {
            "Figure": tree_sections.figure,
            "Tree": tree_sections.tree,
            "Leaves": tree_sections.leaves,
            **own,
            "Validation": tree_sections.validation,
        }
    effects = {
        "Importance": ensemble_sections.importance,
        "Partial dependence": ensemble_sections.partial_dependence,
    }
    if results.is_forest:
        return {"Out-of-bag accuracy": ensemble_sections.accuracy, **effects, **gains}
    rules = {"Rules": ensemble_sections.rules} if hasattr(results.model, "rule_list_") else {}
    return {**rules, **effects, **gains, "Validation": tree_sections.validation}


def titles(model: Any, n_cases: float) -> tuple[str, str]:
    outcome = model.schema_.outcome_label or model.outcome_name_
    return f"{wording.capitalised(model_name(model))} for {outcome}", wording.sizes(model, n_cases)


def report_of(study: Any, times: Any = ()) -> Report:
    if len(points := time_points(times)) and study.roles.time is None:
        raise InputError("times applies to a survival outcome only. Leave it out.")
    results = Results(study, points.tolist())

    def section(title: str, part: Part) -> Section:
        return Section(title, list(guarded(part(results))))

    parts = {"Data": data} | _parts(results) | {"Methods": methods}
    body = [section(title, part) for title, part in parts.items()]
    # The findings come last, so that they speak only of what the other sections obtained.
    heading = titles(study.model, results.sample.counts.sum())
    return Report(*heading, [section("Findings", findings), *body])
