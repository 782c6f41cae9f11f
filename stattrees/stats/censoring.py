"""The Kaplan-Meier curve of censoring, G. At a tie, events leave the risk set first."""

import numpy as np

from stattrees.stats.kaplan_meier import EventTable


def uncensored_after(table: EventTable, times: np.ndarray) -> np.ndarray:
    """G(t): the chance of being followed beyond each time."""
    steps, curve = _curve(table)
    return curve[np.searchsorted(steps, times, side="right")]


def uncensored_before(table: EventTable, times: np.ndarray) -> np.ndarray:
    """G(t-): the chance that an event at each time is seen."""
    steps, curve = _curve(table)
    return curve[np.searchsorted(steps, times, side="left")]


def _curve(table: EventTable) -> tuple[np.ndarray, np.ndarray]:
    drops = table.censored > 0
    # Counting those who stay gives exactly zero at the end, for fractional weights too.
    staying = np.append(table.at_risk[1:], 0.0)[drops]
    return table.time[drops], np.append(
        1.0, np.cumprod(staying / (staying + table.censored[drops]))
    )
