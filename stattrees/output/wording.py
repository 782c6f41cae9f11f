"""The names and sentences that printouts, figures and reports share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from stattrees.estimators.forest_trees import ForestTree
from stattrees.estimators.impurity import ImpurityTree
from stattrees.inputs.labels import in_ranges
from stattrees.inputs.schema import Predictor
from stattrees.output.numbers import counted, p_text, rounded, time_text
from stattrees.tree.curves import THIN_RISK_SET, SurvivalEstimates
from stattrees.tree.domains import MIN_DF, MIN_EFFECTIVE_N, Domains
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.tables import is_score

NOT_REACHED = "NR: not reached."
ROUNDED_CUTS = "Long cuts are rounded here, and given in full by nodes()."
WEIGHTED = "Estimates are weighted and intervals design-based; counts are not."
WHOLE_PREDICTOR = (
    "By trend, by all levels: the adjusted p comes from that test of the whole predictor, while "
    "the statistic compares the branches shown."
)
SMALL_BASE = (
    f"* Small base: an effective n under {MIN_EFFECTIVE_N}, or fewer than {MIN_DF} degrees of "
    "freedom."
)
# By the kind of outcome: what `score` measures, and the regression that suits it.
SCORES = {"classes": "accuracy", "numbers": "r_squared", "survival": "concordance"}
REGRESSIONS = {"numbers": "linear", "classes": "logistic", "survival": "Cox"}
ALGORITHMS = {
    "gradient": "gradient boosting, with predictors chosen by test",
    "adaboost": "AdaBoost, by reweighting",
    "resampling": "AdaBoost, by resampling",
}
_MEASURES = {
    "auc": "AUC",
    "brier": "Brier score",
    "brier_skill": "Brier skill",
    "r_squared": "R-squared",
    "squared_error": "mean squared error",
}
_MOST_VALUE_LABELS = 7
_TEST_NAMES = {
    "pearson": "Pearson chi-square tests",
    "likelihood_ratio": "likelihood-ratio chi-square tests",
    "robust": "F tests (the less significant of the classical test and Welch's)",
    "f": "F tests",
    "logrank": "log-rank tests",
    "row_effects": "row-effects tests for an ordered target",
    "mean_scores": "F tests of the ordered classes' mean score",
    "cause_specific": "cause-specific log-rank tests (of the event's rate among those at risk)",
    "gray": "Gray's tests (of the event's cumulative incidence)",
    "interaction": "score tests of interaction with the treatment, adjusted for main effects,",
}
_DESIGN_TEST_NAMES = {
    "classes": "second-order Rao-Scott chi-square tests, in their F form,",
    "numbers": "design-based Wald F tests",
    "survival": "design-based log-rank tests (chi2 / df is referred to F)",
}
# How a criterion is named in a sentence, and beside its value.
CRITERIA = {
    "gini": ("the Gini index", "Gini decrease"),
    "entropy": ("information gain", "gain in bits"),
    "gain_ratio": ("the gain ratio", "gain ratio"),
    "twoing": ("the twoing rule", "twoing"),
    "misclassification": ("the misclassification rate", "decrease in error"),
    "theta": ("theta, the share predicted correctly", "theta"),
    "delta": ("delta, the distance from independence", "delta"),
    "belson": ("Belson's criterion", "Belson's criterion"),
    "squares": ("the between-group sum of squares", "sum of squares"),
    "deviance": ("the exponential deviance", "decrease in deviance"),
}
_MISSING = {
    "surrogate": "Missing values follow surrogate splits.",
    "impute": "Missing values are replaced by the mean, or the commonest level.",
    "fractional": "Cases with a missing value are shared between the branches.",
}
_SEARCH_NAMES = {
    "multiway": "CHAID merging",
    "exhaustive": "exhaustive CHAID merging",
    "binary": "binary cuts",
}
_ADJUSTMENTS = {
    "family": "are adjusted for the search and for the number of predictors",
    "kass": "are adjusted for the search (Bonferroni), but not for the number of predictors",
    "none": "are not adjusted for the search, so they overstate the evidence",
}


def measure_name(column: str) -> str:
    return _MEASURES.get(column, column.replace("cause_", "cause-").replace("_", " "))


def loss_name(model: Any) -> str:
    return "squared error" if model._outcome == "numbers" else "Brier score"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the later letters alone."""
    return text[:1].upper() + text[1:]


def sizes(model: Any, n_cases: float) -> str:
    """The numbers of cases, of predictors, and of leaves or trees."""
    parts = [
        counted(n_cases, "held-out case" if hasattr(model, "n_grown_on_") else "case"),
        counted(sum(not own.ignored for own in model.schema_.predictors), "predictor"),
    ]
    if hasattr(model, "tree_"):
        parts.append(counted(len(model.tree_.leaves), "leaf", "leaves"))
    elif hasattr(model, "forest_"):
        parts.append(counted(len(model.forest_.members), "tree"))
    return ", ".join(parts)


def _criterion_sentence(model: Any) -> str:
    sentences = [f"Grown by {CRITERIA[model.criterion][0]}, without tests."]
    if getattr(model, "pruning_", None) is not None:
        n_used, n_folds = model.folds_
        part = "" if n_used == n_folds else f" (stopped after {counted(n_used, 'fold')})"
        sentences.append(
            f"Pruned by {n_folds}-fold cross-validation{part} and the one-standard-error rule."
        )
    elif getattr(model, "ccp_alpha", None):
        sentences.append(f"Pruned at ccp_alpha = {model.ccp_alpha:g}.")
    elif getattr(model, "confidence", None):
        sentences.append(f"Pruned by estimated errors at confidence = {model.confidence:g}.")
    return " ".join(filter(None, [*sentences, _MISSING.get(model.tree_.missing)]))


def domains_of(model: Any) -> Domains | None:
    """None unless the tree was grown under a survey design."""
    return getattr(model.estimates_, "domains", None)


def design_sentence(domains: Domains) -> str:
    units = counted(domains.n_clusters, "cluster") if domains.n_clusters else "no clusters"
    freedom = counted(domains.df[0], "degree of freedom", "degrees of freedom")
    return (
        f"Survey design: {counted(domains.n_strata, 'stratum', 'strata')}, {units}, {freedom}. "
        "Estimates are weighted and their intervals design-based; counts are of respondents."
    )


def method_sentence(model: Any) -> str:
    if isinstance(model, ImpurityTree):
        return _criterion_sentence(model)
    if isinstance(model, ForestTree):
        return (
            "One tree of a forest, shown with the cases drawn for it. Its statistics are the "
            "search's approximate scores, not exact tests, and its p-values allow for the choice "
            "of a cut but not of a predictor. Do not report them as tests."
        )
    test = getattr(model, "test_", model.test)
    tests = _TEST_NAMES[test]
    if domains_of(model):
        tests = (
            f"design-based {tests}" if test == "mean_scores" else _DESIGN_TEST_NAMES[model._outcome]
        )
    return (
        f"Grown by {_SEARCH_NAMES[model.split]} with {tests} at alpha = "
        f"{model.alpha:g}. P-values {_ADJUSTMENTS[model.adjust]}."
    )


def _test_text(node: Any, log_p_raw: float | None = None, is_log_rank: bool = False) -> str:
    """The test of a row of `nodes()`, with its adjusted p-value unless the raw one is given."""
    if math.isnan(node.df2):
        test = f"chi2 = {rounded(node.statistic)}, df = {rounded(node.df)}"
    else:
        name = "chi2" if is_log_rank else "F"
        test = (
            f"{name} = {rounded(node.statistic)}, df = {rounded(node.df)} and {rounded(node.df2)}"
        )
    if log_p_raw is not None:
        return f"{test}, p {p_text(log_p_raw)}"
    basis = {"trend": " (by trend)", "all levels": " (by all levels)"}.get(node.decided_by, "")
    return f"{test}, adjusted p {p_text(node.log_p_adjusted)}{basis}"


def node_note(model: Any, node: Any) -> str:
    tree, adjusted = model.tree_, getattr(model, "adjust", None) != "none"
    if not tree.is_leaf[node.node]:
        if is_score(tree.evidence[node.node]):
            if math.isnan(node.statistic):
                return f"split on {node.predictor}: chosen before pruning added cases to this node"
            name = CRITERIA[model.criterion][1]
            return f"split on {node.predictor}: {name} = {rounded(node.statistic)}"
        verb = "forced" if node.decided_by == "forced" else "split"
        found = tree.evidence[node.node]
        searched = found["n_categories"] > 0  # not so for a given `Split`
        log_p_raw = None if adjusted and searched else found["log_p_raw"]
        test = _test_text(node, log_p_raw, model._outcome == "survival" and bool(domains_of(model)))
        return f"{verb} on {node.predictor}: {test}"
    note = f"leaf: {node.stop_reason}"
    if node.node in tree.candidates and not isinstance(model, ImpurityTree):
        evidence = tree.candidates[node.node].evidence
        log_p = np.where(evidence["n_branches"] > 1, evidence["log_p_adjusted"], np.inf)
        if log_p.min(initial=np.inf) < 0:
            best = tree.schema.predictors[log_p.argmin()].name
            note += f" (best: {best}, p {p_text(log_p.min())})"
    return note


def outcome_notes(model: Any) -> list[str]:
    """What a reader must know of the estimates, for the kinds of tree that need it."""
    estimates, leaves = model.estimates_, model.tree_.leaves
    if isinstance(estimates, EffectEstimates):
        counted_class = f" for {estimates.outcome_label!r}" if estimates.outcome_label else ""
        return [
            f"Effects are {estimates.effect.replace('_', ' ')}s{counted_class}, of "
            f"{estimates.treatment} = {estimates.arms[1]} against {estimates.arms[0]}. An effect "
            "that is constant on this scale may vary on another.",
        ]
    if isinstance(estimates, SurvivalEstimates) and estimates.table(leaves[0]).entered is not None:
        thin = ", ".join(map(str, leaves[estimates.columns(leaves)["thin_risk_set"]]))
        return ["Risk sets allow for delayed entry."] + [
            f"Early events occur with fewer than {THIN_RISK_SET} at risk in leaf {thin}, which "
            "makes the whole curve unsteady. Consider starting the clock later."
        ] * bool(thin)
    return []


def basis_notes(model: Any) -> list[str]:
    """Whether the estimates come from the cases that chose the tree."""
    if hasattr(model, "n_grown_on_"):
        return [
            "Sizes and estimates are those of held-out cases, which had no say in the tree. The "
            f"splits and their tests come from {counted(model.n_grown_on_, 'other case')}."
        ]
    if len(model.tree_) == 1:
        return []
    return [
        "Estimates are exploratory, not confirmatory: the tree was chosen from the same data, so "
        "they overstate its differences, and intervals do not allow for that. A study's honest() "
        "estimates on held-out cases."
    ]


def calibrated(table: Any) -> str:
    """What a calibration table compares, unless it is a probability or a mean."""
    for curve in ("survival", "incidence"):
        if f"{curve}_at" in table:
            return f"{curve} at {time_text(table[f'{curve}_at'].iloc[0])}"
    return measure_name(table["scale"].iloc[0]) if "scale" in table else ""


def validation_notes(result: Any) -> list[str]:
    """How to read the scores of a `Validation`."""
    notes = []
    if len(times := result.times):
        span = " to ".join(dict.fromkeys(map(time_text, times[[0, -1]])))
        notes.append(f"Brier scores and the slope are over {counted(len(times), 'time')}: {span}.")
    if "effect_contrast" in result.scores.index:
        is_ratio = result.calibration["scale"].iloc[0].endswith("ratio")
        notes.append(
            "The effect contrast is the effect where it is predicted to be higher than average, "
            f"{'over' if is_ratio else 'less'} the effect elsewhere. At {int(is_ratio)}, the "
            "subgroups tell nothing."
        )
    return [*notes, "A calibration slope below 1 means that predictions are too extreme."]


def meaning_of(predictor: Predictor) -> str:
    numbers = [
        f"{code} = {text}"
        for code, text in (predictor.value_labels if predictor.scale == "continuous" else ())
        if not in_ranges(code, predictor.missing_ranges)
    ]
    if len(numbers) > _MOST_VALUE_LABELS:
        numbers[_MOST_VALUE_LABELS - 1 : -1] = ["..."]
    return "; ".join(filter(None, [predictor.variable_label, ", ".join(numbers)]))


def variables(model: Any, shown: Iterable[str]) -> list[str]:
    """The variable labels of the outcome and the predictors shown, and labels of their numbers."""
    predictors = {predictor.name: predictor for predictor in model.schema_.predictors}
    entries = [(model.outcome_name_, model.schema_.outcome_label)]
    entries += [(name, meaning_of(predictors[name])) for name in dict.fromkeys(shown)]
    return [f"{name}: {text}" for name, text in entries if text]
