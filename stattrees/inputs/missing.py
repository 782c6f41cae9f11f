"""The ways of dealing with missing predictors before a tree is grown."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stattrees.inputs.columns import Column
from stattrees.inputs.labels import real_values
from stattrees.inputs.predictors import INCOMPLETE, Source
from stattrees.inputs.table import Table


def _gaps(column: Column) -> np.ndarray:
    """Labelled missing codes are gaps in an order, and levels otherwise."""
    return np.asarray(pd.isna(real_values(column) if getattr(column, "ordered", False) else column))


def all_missing(table: Table) -> np.ndarray:
    missing = np.ones(table.shape[0], dtype=bool)
    for j in range(table.shape[1]):
        missing &= _gaps(table.column(j))
        if not missing.any():
            break
    return missing


def any_missing(table: Table) -> np.ndarray:
    """An empty column is no predictor, so it costs no rows."""
    missing = np.zeros(table.shape[0], dtype=bool)
    for column in table.columns():
        if not (gaps := _gaps(column)).all():
            missing |= gaps
    return missing


def without_gaps(source: Source) -> Source:
    """The source, to be ignored if it has a missing value."""
    if source.predictor.ignored or not np.isnan(source.values()).any():
        return source
    return source._replace(predictor=replace(source.predictor, ignored=INCOMPLETE))


def imputed(source: Source, counts: np.ndarray) -> Source:
    """The source with its mean, or its commonest level, in place of missing values."""
    if source.predictor.ignored:
        return source
    values = source.values()
    known = ~np.isnan(values)
    if source.predictor.scale == "continuous":
        mean = np.average(values[known], weights=counts[known])
        return source._replace(fill=float(np.clip(mean, values[known].min(), values[known].max())))
    return source._replace(
        fill=float(np.bincount(values[known].astype(int), counts[known]).argmax())
    )
