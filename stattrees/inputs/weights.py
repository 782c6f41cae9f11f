"""Weights: how many cases each row stands for, and how much each case counts."""

import numpy as np

from stattrees.inputs.columns import KIND_WORDS, NUMERIC, as_floats, kind_of
from stattrees.inputs.errors import InputError
from stattrees.inputs.table import Vector

# Sums of counts, and their multiples in the binning rule, must stay exact.
MAX_CASES = 10**12


def read_weights(weights: Vector, what: str) -> np.ndarray:
    weights = weights.as_numbers()
    kind = kind_of(weights.column)
    if kind not in NUMERIC:
        raise InputError(
            f"{what} weights must be numbers, but {weights.name!r} holds {KIND_WORDS[kind]}. "
            "Convert it with pd.to_numeric."
        )
    values = as_floats(weights.column, kind)
    weights.refuse(
        ~np.isfinite(values) | (values < 0),
        f"A {what.lower()} weight cannot be negative, missing or infinite; 0 leaves a row out.",
    )
    return values


def read_counts(weights: Vector, *, rounded: bool) -> np.ndarray:
    """Whole numbers of cases, as float64. With `rounded`, halves go up, as in SPSS."""
    counts = read_weights(weights, "Frequency")
    whole = np.floor(counts + 0.5)
    if not rounded:
        weights.refuse(
            whole != counts,
            "freq_weight counts repeated rows, so it takes whole numbers. Sampling weights "
            "belong in survey_weight.",
        )
    if whole.sum() > MAX_CASES:
        raise InputError(
            f"{weights.name!r} adds up to {whole.sum():.3g} cases; the limit is {MAX_CASES:.0e}. "
            "Check that it counts repeated rows."
        )
    return whole
