"""Choosing the model that suits an outcome."""

from typing import Any

import pandas as pd
from sklearn.base import clone

from stattrees.analysis.roles import Roles
from stattrees.estimators.base import Model
from stattrees.estimators.significance import CHAIDClassifier, CHAIDRegressor, SurvivalTree
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.settings import one_of

# For each name that `model` may be: what to call for each kind of outcome.
MODELS: dict[str, dict[str, Any]] = {
    "tree": {"classes": CHAIDClassifier, "numbers": CHAIDRegressor, "survival": SurvivalTree},
    "spss": {"classes": CHAIDClassifier.spss, "numbers": CHAIDRegressor.spss},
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
        return "numbers" if scale == "continuous" else "classes", f"{name!r} is declared {scale}"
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


def choose_model(
    data: pd.DataFrame, roles: Roles, model: Any, settings: dict[str, Any]
) -> tuple[Model, list[str]]:
    """An unfitted model with the given settings, and a notice if its class was picked."""
    target_scale = None
    if roles.target in (scales := dict(settings.get("scales") or {})):
        target_scale = scales.pop(roles.target)
        settings = settings | {"scales": scales or None}
    notices = []
    if model is None or isinstance(model, str):
        name = one_of("model", model or "tree", MODELS)
        outcome_type, reason = _outcome_type(data, roles, target_scale)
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
    if unknown := sorted(set(settings) - set(model.get_params())):
        raise InputError(
            f"{type(model).__name__} has no setting {listed(unknown)}. Its settings are "
            f"{listed(model.get_params(), 30)}."
        )
    return clone(model).set_params(**settings), notices
