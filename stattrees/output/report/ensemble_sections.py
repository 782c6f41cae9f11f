"""The sections that describe a forest, a boosted model or a rule set."""

from collections.abc import Iterator

import pandas as pd

from stattrees.output import forest_text, wording
from stattrees.output.numbers import counted
from stattrees.output.report.blocks import MOST_ROWS, Block, Chart, Table, Text, note
from stattrees.output.report.results import Results
from stattrees.output.report.tree_sections import charts

_MOST_DEPENDENCES = 3


def accuracy(results: Results) -> Iterator[Block]:
    found = results.out_of_bag()
    yield Text("Each case is predicted by the trees that were not grown on it.")
    scores = found.drop("rows_never_out_of_bag").astype(float)
    scores = scores.rename({"score": wording.SCORES[results.model._outcome]}).rename(
        wording.measure_name
    )
    yield Table("Accuracy", pd.DataFrame({"measure": scores.index, "value": scores}))
    if "brier_skill" in found:
        yield note("Skill is the share of the Brier score that using the predictors removes.")
    if n_never := found["rows_never_out_of_bag"]:
        yield note(f"These leave out {counted(n_never, 'row')} that every tree was grown on.")


def rules(results: Results) -> Iterator[Block]:
    yield Text("The first rule that applies to a case decides its class.")
    yield Table("Rules in order", results.model.rules(), exploratory=True)


def importance(results: Results) -> Iterator[Block]:
    table = results.importance()
    if results.is_forest:
        yield Text(forest_text.importance_sentence(results.model, results.given_times))
    else:
        loss = wording.loss_name(results.model)
        yield Text(f"Importance is the rise in held-out {loss} when a predictor is permuted.")
    yield Chart("Permutation importance", lambda: charts().importance(table))
    yield Table(
        "Importance", table, pd.DataFrame(forest_text.importance_cells(table.head(MOST_ROWS)))
    )
    yield note("Correlated predictors share or borrow importance.")


def partial_dependence(results: Results) -> Iterator[Block]:
    study, times = results.study, results.given_times or None
    columns = {str(name): name for name in study.predictors}
    top = [columns.get(name, name) for name in results.importance()["predictor"]][
        :_MOST_DEPENDENCES
    ]
    yield Text(
        "The mean prediction if every case had a given value of one predictor, for the most "
        "important ones. It describes the model, and is not a causal effect."
    )
    yield Chart("Partial dependence", lambda: charts().partial_dependence(study, top, times), True)
    for name in top:
        table = study.partial_dependence(name, times)
        yield Table(
            f"Dependence on {name}", table, exploratory=True, folded=True, verbatim=str(name)
        )
