"""The findings in plain words."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from stattrees.estimators.significance import SignificanceTree
from stattrees.output.numbers import counted, number, p_text, percent, short_cuts
from stattrees.output.report.blocks import Block, Items, note
from stattrees.output.report.results import Results
from stattrees.output.wording import SCORES, measure_name
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import ClassEstimates, MeanEstimates

_MOST_NAMES = 6
_MOST_CLASSES = 5
# The measure that leads, and what it means.
_MEANINGS = {
    "concordance": "0.5 is chance and 1 is perfect",
    "auc": "0.5 is chance and 1 is perfect",
    "accuracy": "this is the share classified correctly",
    "r_squared": "this is the share of the variance explained",
}


def in_words(names: Iterable[Any]) -> str:
    texts = [str(name) for name in names]
    if len(texts) > _MOST_NAMES:
        texts[_MOST_NAMES - 1 :] = [f"{len(texts) - _MOST_NAMES + 1:,} others"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _structure(results: Results) -> str:
    model, nodes = results.model, results.nodes
    root, cases = nodes.iloc[0], counted(nodes["n"].iloc[0], "case")
    if len(nodes) == 1:
        return (
            f"The tree leaves all {cases} in one group. The reason: {root['stop_reason']}. "
            "That does not show that no predictor matters."
        )
    sentence = (
        f"The tree divides {cases} into {counted(len(model.tree_.leaves), 'group')}, by "
        f"{in_words(nodes['predictor'].dropna().unique())}. The first split"
    )
    if root["decided_by"] == "forced":
        return f"{sentence}, on {root['predictor']}, was set by the analyst."
    if not isinstance(model, SignificanceTree):
        return f"{sentence} is on {root['predictor']}."
    p = "unadjusted p" if model.adjust == "none" else "adjusted p"
    return f"{sentence} is on {root['predictor']} ({p} {p_text(root['log_p_adjusted'])})."


def _measure(results: Results) -> tuple[str, np.ndarray, str]:
    """The name of what the leaves are compared on, its value in each node, and its heading."""
    model, estimates = results.model, results.model.estimates_
    heading = [name for name in results.cells if name.endswith("CI)")][-1]
    if isinstance(estimates, EffectEstimates):
        of = f" for {estimates.outcome_label}" if estimates.outcome_label else ""
        arms = f"{estimates.treatment} = {estimates.arms[1]} against {estimates.arms[0]}"
        name = f"The {estimates.effect.replace('_', ' ')}{of} ({arms})"
        return name, estimates.effects[:, 0], heading
    if isinstance(estimates, ClassEstimates):
        name = f"The share with {model.outcome_name_} = {estimates.names[1]}"
        return name, estimates.shares[:, 1], heading
    if isinstance(estimates, MeanEstimates):
        means = estimates.columns(np.arange(len(model.tree_)))["mean"]
        return f"Mean {model.outcome_name_}", means, heading
    values = np.full(len(model.tree_), np.nan)
    if not results.times:
        return "Median survival", values, heading
    table, time = results.leaves(), np.format_float_positional(results.times[-1], trim="-")
    curve = "incidence" if estimates.has_competing_risks else "survival"
    values[table["node"]] = table[f"{curve}_{time}"].mask(table[f"beyond_follow_up_{time}"])
    name = "The event's cumulative incidence" if estimates.has_competing_risks else "Survival"
    return f"{name} at {model.outcome_name_} = {time}", values, heading


def _extremes(results: Results) -> Iterator[str]:
    model, cells = results.model, results.cells
    leaves, rules = model.tree_.leaves, results.nodes["rule"]

    def where(node: int) -> str:
        return f"where {rules[node]} (node {node}, n = {cells['n'][node]})"

    if isinstance(model.estimates_, ClassEstimates) and len(model.estimates_.names) != 2:
        by_class = zip(model.estimates_.names, model.estimates_.shares.T, strict=True)
        for name, shares in sorted(by_class, key=lambda own: -own[1][0])[:_MOST_CLASSES]:
            sentence = f"The share with {model.outcome_name_} = {name} is {percent(shares[0])}"
            best = leaves[shares[leaves].argmax()]
            peak = f" overall, and highest {where(best)}: {percent(shares[best])}"
            yield sentence + peak * (len(leaves) > 1) + "."
        return
    name, values, heading = _measure(results)
    worded = [re.sub(r" \((?!no )", " (95% CI ", text) for text in cells[heading]]
    yield f"{name} is {worded[0]} overall."
    known = leaves[np.isfinite(values[leaves])]
    if len(known) > 1 and np.ptp(values[known]) > 0:
        high, low = known[values[known].argmax()], known[values[known].argmin()]
        among = "It" if len(known) == len(leaves) else "Of the groups with an estimate, it"
        yield f"{among} is highest {where(high)}: {worded[high]}."
        yield f"It is lowest {where(low)}: {worded[low]}."


def _validated(found: Any) -> Iterator[str]:
    scores = found.scores.dropna(subset="validated")
    name = next((name for name in (*_MEANINGS, "effect_contrast") if name in scores.index), None)
    if name is None:
        return
    _, value, low, high = scores.loc[name, ["apparent", "validated", "low", "high"]]
    estimate = number(value) + f" (95% CI {number(low)} to {number(high)})" * math.isfinite(low)
    if name in _MEANINGS:
        measure, meaning = measure_name(name), _MEANINGS[name]
        yield f"In cases held out by cross-validation, the {measure} is {estimate}; {meaning}."
    else:
        is_ratio = found.calibration["scale"].iloc[0].endswith("ratio")
        yield (
            f"In cases held out by cross-validation, the {'ratio' if is_ratio else 'difference'} "
            f"of the effects in the groups predicted to be higher and lower is {estimate}. At "
            f"{int(is_ratio)}, the groups would tell nothing."
        )


def _interactions(found: Any) -> Iterator[str]:
    if (pairs := found.pairs).empty:
        return
    shown = pairs[pairs["interaction"]]
    names = dict.fromkeys(f"{row.inner} with {row.outer}" for row in shown.itertuples())
    if names:
        yield f"On the scale of the {found.scale}, these predictors interact: {in_words(names)}."
    else:
        yield f"On the scale of the {found.scale}, no interaction between predictors was shown."


def _of_tree(results: Results) -> Iterator[str]:
    yield _structure(results)
    yield from short_cuts(_extremes(results))
    for name, sentences in (("validation", _validated), ("interactions", _interactions)):
        if (found := results.found(name)) is not None:
            yield from sentences(found)


def _of_ensemble(results: Results) -> Iterator[str]:
    if (found := results.found("validation")) is not None:
        yield from _validated(found)
    elif (found := results.found("out_of_bag")) is not None:
        name = SCORES[results.model._outcome]
        measure, meaning = measure_name(name), _MEANINGS[name]
        yield (
            f"In cases that its trees were not grown on, the forest's {measure} is "
            f"{number(found['score'])}; {meaning}."
        )
    else:
        yield "The model could not be scored on held-out cases. The sections below say why."
    if (table := results.found("importance")) is not None:
        clear = table["predictor"][table["importance"] > 2 * table["standard_error"]]
        if len(clear):
            yield (
                f"Predictions rely on {in_words(clear)}. These are the predictors whose "
                "importance exceeds twice its standard error, the most important first."
            )
        else:
            yield "No predictor's importance exceeds twice its standard error."


def findings(results: Results) -> Iterator[Block]:
    sentences = list(_of_tree(results) if results.is_tree else _of_ensemble(results))
    if results.is_survey:
        sentences.append("Estimates follow the survey's design; n counts respondents.")
    if n_left_out := results.n_left_out:
        sentences.append(f"This leaves out {counted(n_left_out, 'row')}. See Data for the reason.")
    yield Items(sentences)
    if results.is_tree and len(results.model.tree_) > 1:
        yield note(
            "The groups were chosen from the same data that describe them, so their estimates are "
            "exploratory, and tend to overstate the differences."
        )
