"""Checks on the parameters of estimators and their methods."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.targets import Survival


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} is {value!r}. Use one of {listed(choices, 20)}.")
    return value


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} is {value!r}. Give a number above 0 and at most 1.")
    return float(value)


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}. Give a whole number {bounds}.")
    return int(value)


def cases(name: str, value: Any, n_cases: float) -> float:
    """A number of cases, given as such or, as in scikit-learn, as a share of them all."""
    if isinstance(value, float) and 0 < value < 1:
        return float(math.ceil(value * n_cases))
    return float(whole_number(name, value, 1))


def _numbers(values: Any) -> np.ndarray:
    """As floats, or NaN if they are not numbers. NumPy would also convert text and durations."""
    try:
        array = np.asarray(values)
        return array.astype(float) if array.dtype.kind in "iufO" else np.array(np.nan)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _are_finite_and_not_negative(values: np.ndarray) -> bool:
    return bool((np.isfinite(values) & (values >= 0)).all())


def survival_test(test: Any, outcome: Survival) -> str:
    """The test for a survival outcome: "logrank", "cause_specific" or "gray"."""
    has_causes = outcome.competing is not None
    if one_of("test", test, (None, "logrank", "gray")) == "gray":
        if not has_causes:
            raise InputError("Gray's test needs competing events. Name their codes in competing.")
        if outcome.entry is not None:
            raise InputError(
                "Gray's test does not allow for delayed entry. Use test='logrank', which compares "
                "the rate of the event among those at risk."
            )
    if not has_causes:
        return "logrank"
    return "cause_specific" if test == "logrank" or outcome.entry is not None else "gray"


def time_points(times: Any) -> np.ndarray:
    points = _numbers(times)
    if points.ndim > 1 or not _are_finite_and_not_negative(points):
        raise InputError(f"times is {times!r}. Give a list of finite numbers, none negative.")
    return np.atleast_1d(points)


def time_point(name: str, time: Any) -> float:
    point = _numbers(time)
    if point.ndim or not _are_finite_and_not_negative(point):
        raise InputError(f"{name} is {time!r}. Give a finite number of zero or more.")
    return float(point)


def cost_matrix(costs: Any, labels: np.ndarray) -> np.ndarray | None:
    """Costs by true class (rows) and predicted class (columns). Errors not named cost 1."""
    if costs is None:
        return None
    advice = "Give {(true class, predicted class): cost}, with costs of zero or more."
    if isinstance(costs, pd.DataFrame):
        costs = costs.stack().to_dict()
    matrix = 1 - np.eye(len(labels))
    if isinstance(costs, Mapping):
        position = {label: k for k, label in enumerate(labels.tolist())}
        for pair, cost in costs.items():
            if not isinstance(pair, tuple) or len(pair) != 2 or not set(pair) <= set(position):
                raise InputError(
                    f"costs has the key {pair!r}, but the classes are {listed(labels)}. {advice}"
                )
            matrix[position[pair[0]], position[pair[1]]] = (
                cost if isinstance(cost, Real) else np.nan
            )
    elif _numbers(costs).shape == matrix.shape:
        matrix = _numbers(costs)
    else:
        raise InputError(f"costs does not fit the classes {listed(labels)}. {advice}")
    if not _are_finite_and_not_negative(matrix):
        raise InputError(f"costs has an entry that is negative or not a number. {advice}")
    return matrix
