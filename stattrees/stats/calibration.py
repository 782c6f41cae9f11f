"""Predicted survival against Kaplan-Meier survival, in groups of similar predictions."""

import numpy as np
import pandas as pd

from stattrees.stats.incidence import Incidence
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier


def calibration(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    predicted: np.ndarray,
    horizon: float,
    n_groups: int,
    competing: np.ndarray | None = None,
    entry: np.ndarray | None = None,
    incidence: bool = False,
) -> pd.DataFrame:
    """One row for each group, lowest predictions first. Every count must be positive.

    With `incidence`, predictions are of the event's cumulative incidence.
    """
    group = similar_groups(predicted, counts, n_groups)
    order = np.lexsort((time, group))
    records: list[dict[str, object]] = []
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        further = (part if part is None else part[rows] for part in (competing, entry))
        table = EventTable.of(time[rows], event[rows], counts[rows], *further)
        curve = Incidence(table) if incidence else KaplanMeier(table)
        low, high = curve.interval_at(horizon)
        records.append(
            {
                "group": len(records) + 1,
                "n": counts[rows].sum(),
                "events": table.events[table.time <= horizon].sum(),
                "predicted": np.average(predicted[rows], weights=counts[rows]),
                "observed": curve.at(horizon),
                "observed_low": low,
                "observed_high": high,
                "beyond_follow_up": horizon > table.last_time,
            }
        )
    return pd.DataFrame(records)


def similar_groups(predicted: np.ndarray, counts: np.ndarray, n_groups: int) -> np.ndarray:
    """Equal shares of the cases. A run of ties goes whole to the share that holds its middle."""
    distinct, rank = np.unique(predicted, return_inverse=True)
    if len(distinct) <= n_groups:
        return rank
    cases = np.bincount(rank, counts)
    middle = np.cumsum(cases) - cases / 2
    return np.minimum(n_groups * middle // cases.sum(), n_groups - 1)[rank]
