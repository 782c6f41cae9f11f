"""The training data, checked: the rows that count, their outcome, and the predictors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

import numpy as np
import pandas as pd

from stattrees.inputs.arms import Arms, read_arms
from stattrees.inputs.binning import Binning
from stattrees.inputs.codes import Codes, encode
from stattrees.inputs.design import Design, read_design
from stattrees.inputs.errors import InputError
from stattrees.inputs.missing import all_missing, any_missing, imputed, without_gaps
from stattrees.inputs.predictors import (
    ALL_MISSING,
    CONSTANT,
    IDENTIFIER,
    INCOMPLETE,
    Source,
    read_predictors,
)
from stattrees.inputs.schema import Scale, Schema
from stattrees.inputs.table import Vector, as_table, as_vector
from stattrees.inputs.targets import (
    Classes,
    Numbers,
    Outcome,
    OutcomeType,
    Survival,
    make_classes,
    make_numbers,
    make_survival,
    read_target,
)
from stattrees.inputs.weights import read_counts, read_weights

_IGNORED_BECAUSE = {
    CONSTANT: "constant",
    ALL_MISSING: "all missing",
    IDENTIFIER: "a text identifier, with a different value in nearly every row",
    INCOMPLETE: "incomplete, and missing='complete_variables' takes complete columns only",
}


@dataclass(frozen=True)
class Sample:
    """The kept rows of X: sorted by time for a survival outcome, and otherwise in their order.

    A sample reads X in place, so X must not change while the sample is in use.
    """

    schema: Schema
    outcome: Outcome
    counts: np.ndarray  # the cases that each row stands for
    weights: np.ndarray | None  # what each of those cases counts for, if not 1
    design: Design | None  # if the weights, or their absence, are those of a survey
    arms: Arms | None
    source_rows: np.ndarray  # each row's position in X
    n_source_rows: int  # in X, those left out included
    notices: list[str]
    _sources: list[Source] = field(repr=False)  # these keep the order of X
    _order: np.ndarray | None = field(repr=False)  # from that order to the sample's
    _encoder: Callable[[Binning], Codes] | None = field(default=None, repr=False)

    def remembering_codes(self) -> "Sample":
        """The sample, and any copy with other weights, coding its predictors only once."""
        return replace(self, _encoder=cache(self.codes))

    def codes(self, binning: Binning) -> Codes:
        """All predictors as integer codes, with continuous ones binned."""
        if self._encoder:
            return self._encoder(binning)
        counts = self.counts
        if self._order is not None and counts.max() > 1:
            counts = np.empty_like(counts)
            counts[self._order] = self.counts
        return encode(self._sources, counts, self._order, binning)

    @property
    def classes(self) -> Classes:
        return cast(Classes, self.outcome)

    @property
    def numbers(self) -> Numbers:
        return cast(Numbers, self.outcome)

    @property
    def survival(self) -> Survival:
        return cast(Survival, self.outcome)

    @property
    def row_weights(self) -> np.ndarray:
        return self.counts if self.weights is None else self.counts * self.weights

    @property
    def usable(self) -> np.ndarray:
        """The positions of the predictors that may be tried."""
        return np.flatnonzero([not predictor.ignored for predictor in self.schema.predictors])

    @property
    def fills(self) -> np.ndarray:
        """Per predictor: the value imputed for a missing one, or NaN."""
        return np.array([source.fill for source in self._sources], float)

    def values(self, j: int) -> np.ndarray:
        """Predictor j in value space."""
        values = self._sources[j].values()
        return values.copy() if self._order is None else values[self._order]


def make_sample(
    X: Any,
    y: Any,
    outcome: OutcomeType,
    *,
    freq_weight: Any = None,
    scales: Mapping[Any, Scale] | None = None,
    spss: bool = False,
    sample_weight: Any = None,
    survey_weight: Any = None,
    strata: Any = None,
    cluster: Any = None,
    treatment: Any = None,
    control: Any = None,
    missing: str = "branch",
) -> Sample:
    """Check the training data. Rows left out have no effect on levels, bins or classes."""
    table = as_table(X)
    n_rows = table.shape[0]
    target, no_outcome = read_target(y, outcome)
    target.check_matches("X", n_rows, table.index)
    unknown = "the time or status" if outcome == "survival" else f"the target {target.name!r}"
    left_out = {f"{unknown} is missing": no_outcome}
    counts = np.ones(n_rows)

    def vector(values: Any, name: str) -> Vector | None:
        if values is None:
            return None
        given = as_vector(values, name)
        given.check_matches("X", n_rows, table.index)
        return given

    if frequencies := vector(freq_weight, "freq_weight"):
        counts = read_counts(frequencies, rounded=spss)
        is_zero = "rounds to zero" if spss else "is zero"
        left_out[f"the weight {frequencies.name!r} {is_zero}"] = counts == 0
    is_survey = any(part is not None for part in (survey_weight, strata, cluster))
    weights, surveyed = np.ones(n_rows) if is_survey else None, counts
    if given := vector(survey_weight, "survey_weight") or vector(sample_weight, "sample_weight"):
        weights = read_weights(given, "Survey" if is_survey else "Sample")
        left_out[f"the weight {given.name!r} is zero"] = weights == 0
        surveyed = counts * (weights > 0)
    if arm := vector(treatment, "treatment"):
        left_out[f"the treatment {arm.name!r} is missing"] = np.asarray(pd.isna(arm.column))
    if missing == "complete_cases":
        left_out["a predictor is missing"] = any_missing(table)
    if spss:
        left_out["every predictor is missing"] = all_missing(table)
    kept, notices = _keep_rows(left_out, counts)

    source_rows = np.flatnonzero(kept)
    rows, column = None, target.column
    if len(source_rows) < n_rows:
        rows, column, counts = source_rows, column[source_rows], counts[source_rows]
    order = None
    result: Outcome
    if outcome == "classes":
        result = make_classes(target.name, column)
    elif outcome == "numbers":
        result = make_numbers(target, kept)
    else:
        result, order = make_survival(target.name, column)

    sources = read_predictors(table, rows, counts, scales)
    if missing == "complete_variables":
        sources = [without_gaps(source) for source in sources]
    if missing == "impute":
        sources = [imputed(source, counts) for source in sources]
    schema = Schema(
        tuple(source.predictor for source in sources),
        table.names is not None,
        target.variable.label,
    )
    notices += _column_notices(sources)
    if order is not None:
        counts = counts if freq_weight is None else counts[order]
        source_rows = order if rows is None else rows[order]
    weights = None if weights is None else weights[source_rows]
    design = None
    if is_survey:
        parts = vector(strata, "strata"), vector(cluster, "cluster")
        design, design_notices = read_design(*parts, surveyed, source_rows)
        notices += design_notices
    arms = read_arms(arm, source_rows, control) if arm else None
    return Sample(
        schema, result, counts, weights, design, arms, source_rows, n_rows, notices, sources, order
    )


def _keep_rows(left_out: dict[str, np.ndarray], counts: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Which rows remain, and a notice for each reason. A row counts under its first reason."""
    kept = np.ones(len(counts), dtype=bool)
    notices = []
    for reason, applies in left_out.items():
        dropped = kept & applies
        if n_rows := int(np.count_nonzero(dropped)):
            n_cases = int(counts[dropped].sum())
            cases = "" if n_cases in (0, n_rows) else f" ({_counted(n_cases, 'case')})"
            notices.append(f"Left out {_counted(n_rows, 'row')}{cases} where {reason}.")
            kept &= ~dropped
    if not kept.any():
        raise InputError(f"There are no rows to fit. {' '.join(notices)}")
    return kept, notices


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _column_notices(sources: list[Source]) -> Iterator[str]:
    for source in sources:
        predictor = source.predictor
        if predictor.ignored:
            yield f"Left out {predictor.name!r}: it is {_IGNORED_BECAUSE[predictor.ignored]}."
        if source.notice:
            yield source.notice
