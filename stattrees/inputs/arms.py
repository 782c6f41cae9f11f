"""The two arms of a treatment."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from stattrees.inputs.columns import factorize, occurring, plain
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.table import Vector
from stattrees.inputs.targets import make_classes

_LIKE_A_CONTROL = re.compile(
    r"placebo|control|sham|standard|usual|untreated|^(no|none|obs\w*)$", re.I
)


@dataclass(frozen=True)
class Arms:
    name: str
    labels: tuple[str, str]  # the control first
    treated: np.ndarray  # per row


def read_arms(treatment: Vector, rows: np.ndarray, control: Any) -> Arms:
    """The control is the arm so named, or else one labelled like a control, or else the first."""
    column = treatment.column[rows]
    codes, values = factorize(column)
    distinct = values[occurring(codes, len(values))]
    if len(distinct) != 2:
        raise InputError(
            f"A treatment needs two arms, and {treatment.name!r} has {len(distinct):,}: "
            f"{listed(distinct)}. Keep the rows of two, or combine arms."
        )
    arms = make_classes(treatment.name, column)
    labels = [str(plain(label)) for label in arms.labels]
    if control is None:
        first = [bool(_LIKE_A_CONTROL.search(label)) for label in labels] != [False, True]
    elif str(plain(control)) in labels:
        first = str(plain(control)) == labels[0]
    else:
        raise InputError(f"control is {control!r}, but {treatment.name!r} has {listed(labels)}.")
    ordered = (labels[0], labels[1]) if first else (labels[1], labels[0])
    return Arms(treatment.name, ordered, arms.codes == first)
