"""The sections that describe a forest, a boosted model or a rule set."""

from collections.abc import Iterator

import pandas as pd

from stattrees.output import forest_text
from stattrees.output.numbers import counted
from stattrees.output.report.blocks import Block, Chart, Table, Text, note
from stattrees.output.report.results import Results
from stattrees.output.report.tree_sections import MEASURES, charts

_MOST_DEPENDENCES = 3


def accuracy(results: Results) -> Iterator[Block]:
    found = results.out_of_bag()
    yield Text("Each case is predicted by the trees that were not grown on it.")
    names = MEASURES | {
        "score": forest_text._SCORES[results.model._outcome],
        "squared_error": "mean squared error",
    }
    scores = found.drop("rows_never_out_of_bag").rename(names).astype(float)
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
        meaning = forest_text.importance_footnote(results.model._outcome, results.given_times)
        yield Text(" ".join(meaning.split()))
        yield Chart("Permutation importance", lambda: charts().importance(table))
    else:
        loss = "squared error" if results.model._outcome == "numbers" else "Brier score"
        yield Text(f"Importance is the rise in held-out {loss} when a predictor is permuted.")
    yield Table("Importance", table)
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
