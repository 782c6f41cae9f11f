"""Choosing the model that suits an outcome."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from stattrees.analysis.roles import Roles
from stattrees.estimators.aid import AIDRegressor, THAIDClassifier
from stattrees.estimators.base import Model
from stattrees.estimators.boosting import BoostedClassifier, BoostedRegressor
from stattrees.estimators.c45 import C45Classifier
from stattrees.estimators.cart import CARTClassifier, CARTRegressor, CARTSurvivalTree
from stattrees.estimators.forest_types import (
    ForestClassifier,
    ForestRegressor,
    RandomSurvivalForest,
)
from stattrees.estimators.rule_sets import RuleSetClassifier
from stattrees.estimators.significance import CHAIDClassifier, CHAIDRegressor, SurvivalTree
from stattrees.estimators.treatment import EFFECTS, TreatmentTree
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.forcing import forced_columns
from stattrees.inputs.settings import one_of

# For each name that `model` may be: what to call for each kind of outcome.
MODELS: dict[str, dict[str, Any]] = {
    "tree": {"classes": CHAIDClassifier, "numbers": CHAIDRegressor, "survival": SurvivalTree},
    "spss": {"classes": CHAIDClassifier.spss, "numbers": CHAIDRegressor.spss},
    "cart": {"classes": CARTClassifier, "numbers": CARTRegressor, "survival": CARTSurvivalTree},
    "c45": {"classes": C45Classifier},
    "aid": {"classes": THAIDClassifier, "numbers": AIDRegressor},
    # Seeded, so that the same command prints the same study.
    "forest": {
        "classes": partial(ForestClassifier, random_state=0),
        "numbers": partial(ForestRegressor, random_state=0),
        "survival": partial(RandomSurvivalForest, random_state=0),
    },
    "boosted": {
        "classes": partial(BoostedClassifier, random_state=0),
        "numbers": partial(BoostedRegressor, random_state=0),
    },
    "rules": {"classes": RuleSetClassifier},
}
_OUTCOME_WORDS = {"classes": "a class", "numbers": "a numeric", "survival": "a survival"}
_FEW_VALUES = 10


def _outcome_type(data: pd.DataFrame, roles: Roles, scale: str | None) -> tuple[str, str]:
    """The kind of outcome, and the reason for thinking so."""
    if roles.target is None:
        return "survival", "the outcome is a time to an event"
    name, column = roles.target, data[roles.target].infer_objects()
    if scale is not None:
        one_of(f"The scale of {name!r}", scale, ("nominal", "ordinal", "continuous"))
        reason = f"{name!r} is declared {scale}"
        return "numbers" if scale == "continuous" else "classes", reason
    if column.dtype.kind not in "iuf":
        return "classes", f"{name!r} holds categories"
    n_values = column.nunique()
    if n_values <= 2 and (column.dropna() % 1 == 0).all():
        return "classes", f"{name!r} has no more than two values"
    if n_values <= _FEW_VALUES:
        return "numbers", (
            f"{name!r} is numeric. If its {n_values} values are codes of classes, declare it "
            "nominal in scales (--nominal on the command line)"
        )
    return "numbers", f"{name!r} is numeric"


def declared_scales(model: Any, scales: Any) -> dict[Any, str]:
    """The scales given to `analyze`, on top of those of the model. They may name any column."""
    declared: dict[Any, str] = {}
    for given in (model.scales if isinstance(model, Model) else None, scales):
        if not isinstance(given, Mapping | None):
            raise InputError("scales must be a dictionary such as {'stage': 'ordinal'}.")
        declared |= given or {}
    return declared


def restrict_to(model: Model, predictors: list[Any], data: pd.DataFrame, scales: dict) -> None:
    """Give the model its predictors' scales, and refuse to force a column that is left out."""
    model.set_params(scales={name: scales[name] for name in predictors if name in scales} or None)
    for name in forced_columns(getattr(model, "force", None)):
        if name not in predictors and name in list(data.columns):
            raise InputError(
                f"force names {name!r}, which is not a predictor. To use it, name it in predictors."
            )


def choose_model(
    data: pd.DataFrame, roles: Roles, model: Any, target_scale: str | None, settings: dict[str, Any]
) -> tuple[Model, list[str]]:
    """An unfitted model with the given settings, and a notice if its class was picked."""
    target_scale = target_scale or settings.get("target_scale")
    outcome_type, reason = _outcome_type(data, roles, target_scale)
    notices = []
    if roles.treatment is not None and model in (None, "tree"):
        model = TreatmentTree()
        notices.append(f"Chose TreatmentTree, because a treatment is named and {reason}.")
    if isinstance(model, TreatmentTree) != (roles.treatment is not None):
        raise InputError("treatment and the model TreatmentTree go together. Give both or neither.")
    if isinstance(model, TreatmentTree):
        model = clone(model).set_params(effect=model.effect or EFFECTS[outcome_type][0])
    elif model is None or isinstance(model, str):
        name = one_of("model", model or "tree", MODELS)
        if outcome_type not in MODELS[name]:
            raise InputError(
                f"The model {name!r} does not take {_OUTCOME_WORDS[outcome_type]} outcome. Use "
                f"one of {listed(key for key in MODELS if outcome_type in MODELS[key])}."
            )
        model = MODELS[name][outcome_type]()
        notices.append(f"Chose {type(model).__name__}, because {reason}.")
    elif not isinstance(model, Model):
        raise InputError(
            f"model is {model!r}. Give an estimator such as stattrees.SurvivalTree(), or one of "
            f"{listed(MODELS)}."
        )
    elif model._outcome == "survival" != outcome_type:
        raise InputError(f"{type(model).__name__} needs time and event in place of target.")
    elif model._outcome != outcome_type and (outcome_type == "survival" or target_scale):
        raise InputError(
            f"{type(model).__name__} does not take {_OUTCOME_WORDS[outcome_type]} outcome, but "
            f"{reason}. Leave model out, and one that suits is chosen."
        )
    if unknown := sorted(set(settings) - set(model.get_params())):
        remedy = f"Its settings are {listed(model.get_params(), 30)}."
        if any("weight" in name for name in unknown):
            remedy = "Give sampling weights as survey_weight, and counts of cases as freq_weight."
        raise InputError(f"{type(model).__name__} has no setting {listed(unknown)}. {remedy}")
    model = clone(model).set_params(**settings)
    if target_scale and "target_scale" in model.get_params():
        if model.target_scale not in (None, target_scale):
            raise InputError(
                f"{roles.target!r} is {target_scale} in scales, but target_scale is "
                f"{model.target_scale!r}. Leave one out."
            )
        model.set_params(target_scale=target_scale)
    elif target_scale == "ordinal":
        notices.append(f"{type(model).__name__} does not use the order of {roles.target!r}.")
    return model, notices
