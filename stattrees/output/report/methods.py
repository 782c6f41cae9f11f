"""The methods paragraph, and the settings and versions behind it."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import pandas as pd
from sklearn import config_context

import stattrees
from stattrees.estimators.significance import SignificanceTree
from stattrees.output import forest_text, wording
from stattrees.output.numbers import counted
from stattrees.output.report.blocks import Block, Table, Text
from stattrees.output.report.findings import in_words
from stattrees.output.report.results import Results
from stattrees.output.report.tree_sections import folds_text

_NAMES = {
    "CHAIDClassifier": "classification tree",
    "CHAIDRegressor": "regression tree",
    "SurvivalTree": "survival tree",
    "TreatmentTree": "treatment-effect tree",
    "CARTClassifier": "CART classification tree",
    "CARTRegressor": "CART regression tree",
    "CARTSurvivalTree": "CART survival tree",
    "AIDRegressor": "AID regression tree",
    "THAIDClassifier": "THAID classification tree",
    "C45Classifier": "C4.5 classification tree",
    "RandomSurvivalForest": "random survival forest",
    "ForestClassifier": "random forest",
    "ForestRegressor": "random forest",
    "BoostedClassifier": "boosted model",
    "BoostedRegressor": "boosted model",
    "RuleSetClassifier": "rule set",
}
_LIBRARIES = ("NumPy", "pandas", "SciPy", "Numba", "scikit-learn")


def model_name(model: Any) -> str:
    return _NAMES.get(type(model).__name__, type(model).__name__)


def _codes(codes: Any) -> str:
    return " or ".join(map(str, codes if pd.api.types.is_list_like(codes) else [codes]))


def _subject(results: Results) -> Iterator[str]:
    roles, model, sample = results.study.roles, results.model, results.sample
    outcome = str(roles.target)
    if roles.time is not None:
        code = "" if roles.event_value is None else f" = {_codes(roles.event_value)}"
        outcome = f"the time to the event (follow-up: {roles.time}; event: {roles.event}{code})"
    if roles.treatment is not None:
        outcome = f"the effect of {roles.treatment} on {outcome}"
    name, tried = model_name(model), [p.name for p in model.schema_.predictors if not p.ignored]
    names = f" ({', '.join(tried)})" if 0 < len(tried) <= 20 else ""
    yield (
        f"We modelled {outcome} with {'an' if name.startswith('AID') else 'a'} {name}, using "
        f"{counted(sample.counts.sum(), 'case')} and "
        f"{counted(len(tried), 'candidate predictor')}{names}."
    )
    if n_left_out := results.n_left_out:
        yield f"We left out {n_left_out:,} of {counted(len(results.study.data), 'row')}."
    if getattr(model, "missing", None) == "complete_cases":
        yield "Only cases with every predictor known were used."
    if roles.competing is not None:
        yield f"We treated {roles.event} = {_codes(roles.competing)} as a competing event."
    if roles.entry is not None:
        yield f"Risk sets allowed for delayed entry ({roles.entry})."
    if roles.freq_weight is not None:
        yield f"Each row counted as the number of cases given by {roles.freq_weight}."
    if results.is_survey:
        parts = {"weights": roles.survey_weight, "strata": roles.strata, "clusters": roles.cluster}
        given = [f"{part} ({name})" for part, name in parts.items() if name is not None]
        yield f"The analysis allowed for the survey's {in_words(given)}."


def _size(setting: float) -> str:
    return f"{100 * setting:g}% of the cases" if 0 < setting < 1 else counted(setting, "case")


def _growth(results: Results) -> Iterator[str]:
    model = results.model
    sentence = wording.method_sentence(model).replace("Grown by", "The tree was grown by")
    yield sentence.replace("Pruned", "It was pruned")
    if isinstance(model, SignificanceTree):
        if model.split != "binary":
            yield f"Continuous predictors were grouped into at most {model.n_bins} bins."
        if model.split == "multiway":
            yield f"Categories were merged while their p-value exceeded {model.alpha_merge:g}."
        if model.symmetric:
            yield "The nodes of each level shared one predictor."
    depth = "" if model.max_depth is None else f", and depth was limited to {model.max_depth}"
    yield (
        f"The smallest node to split was set to {_size(model.min_samples_split)} and the "
        f"smallest branch to {_size(model.min_samples_leaf)}{depth}."
    )
    if n_forced := model.tree_.forced.sum():
        yield f"We set {counted(n_forced, 'split')} by hand, regardless of any test."
    if n_cut := (results.nodes["stop_reason"] == "collapsed by hand").sum():
        yield f"We collapsed {counted(n_cut, 'node')} by hand."


def _estimates(results: Results) -> Iterator[str]:
    model, estimates, survey = results.model, results.model.estimates_, results.is_survey
    if results.study.roles.treatment is not None:
        what = (
            f"the {estimates.effect.replace('_', ' ')} of {estimates.arms[1]} against "
            f"{estimates.arms[0]}, without adjustment, with 95% intervals"
        )
    elif model._outcome == "classes":
        what = f"class shares with 95% {'design-based' if survey else 'Wilson'} intervals"
    elif model._outcome == "numbers":
        what = f"means with 95% {'design-based' if survey else 't'} intervals"
    elif estimates.has_competing_risks:
        what = "Aalen-Johansen estimates of cumulative incidence with 95% intervals"
    else:
        kind = "design-based" if survey else "Greenwood"
        what = f"Kaplan-Meier estimates with 95% {kind} intervals on the log scale"
    yield f"Leaves are described by {what}."
    if survey:
        yield wording.design_sentence(estimates.domains)
    if len(model.tree_) > 1:
        table = results.found("leaves")
        if results.has_curves and table is not None and "reference" in table:
            ratios = "Cause-specific hazard" if estimates.has_competing_risks else "Hazard"
            yield f"{ratios} ratios between leaves come from a Cox model."
        yield "These estimates are exploratory, since the leaves were chosen from the same data."


def _checks(results: Results) -> Iterator[str]:
    if (found := results.found("interactions")) is not None and len(found.pairs):
        yield (
            f"Nested pairs of predictors were tested for interaction by "
            f"{wording.REGRESSIONS[found.outcome_type]} regression, with a Bonferroni bound over "
            "the pairs and cuts that the tree could have chosen."
        )
    if (found := results.found("validation")) is not None:
        yield f"Accuracy was estimated by {folds_text(found)}, refitting the model in each fold."


def _forest(results: Results) -> Iterator[str]:
    yield f"The forest has {counted(len(results.model.forest_.members), 'tree')}."
    yield forest_text.settings_sentence(results.model)
    if results.found("importance") is not None:
        yield "Accuracy and permutation importance were estimated out of bag."


def _other_model(results: Results) -> Iterator[str]:
    model = results.model
    if hasattr(model, "rule_list_"):
        n_rules = counted(len(model.rules()) - 1, "rule")
        yield f"It has {n_rules} and a default class; the first rule that applies decides."
    else:
        rounds = counted(model.n_estimators_, "round")
        yield f"It took {rounds} of {wording.ALGORITHMS[model.algorithm_]}."
    with config_context(print_changed_only=True):
        call = " ".join(model.__repr__(N_CHAR_MAX=10_000).split())
    yield f"Its settings were {call}, and otherwise the defaults."
    if results.found("importance") is not None:
        yield "Permutation importance was estimated on held-out cases."


def methods(results: Results) -> Iterator[Block]:
    parts = [_forest] if results.is_forest else [_other_model, _checks]
    if results.is_tree:
        parts = [_growth, _estimates, _checks]
    sentences = [sentence for part in (_subject, *parts) for sentence in part(results)]
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    sentences.append(
        f"We used stattrees {stattrees.__version__} (Python {platform.python_version()}, "
        f"{libraries})."
    )
    yield Text(" ".join(sentences))
    settings = results.model.get_params(deep=False)
    table = pd.DataFrame({"setting": list(settings), "value": list(map(repr, settings.values()))})
    yield Table(f"Settings of {type(results.model).__name__}", table, folded=True)
