"""The Kaplan-Meier curve of censoring, G. At a tie, events leave the risk set first.

With delayed entry, G is the chance of having entered and not been censored: the share of the
cases at risk, over survival (Geskus, 2011). It then rises as well as falls.
"""

import numpy as np

from stattrees.stats.kaplan_meier import EventTable, KaplanMeier


def uncensored_after(table: EventTable, times: np.ndarray) -> np.ndarray:
    """G(t): the chance of being followed beyond each time."""
    steps, curve = _curve(table)
    return curve[np.searchsorted(steps, times, side="right")]


def uncensored_before(table: EventTable, times: np.ndarray) -> np.ndarray:
    """G(t-): the chance that an event at each time is seen."""
    steps, curve = _curve(table)
    return curve[np.searchsorted(steps, times, side="left")]


def _curve(table: EventTable) -> tuple[np.ndarray, np.ndarray]:
    if table.entered is not None:
        survival = KaplanMeier(table).at(table.time)
        followed = np.append(table.at_risk[1:], 0.0) / table.entered.sum()
        curve = np.append(0.0, followed / np.where(survival > 0, survival, np.inf))
        if table.censored[-1] == 0:
            curve[-1] = curve[-2]
        return table.time, curve
    drops = table.censored > 0
    # Counting those who stay gives exactly zero at the end, for fractional weights too.
    staying = np.append(table.at_risk[1:], 0.0)[drops]
    return table.time[drops], np.append(
        1.0, np.cumprod(staying / (staying + table.censored[drops]))
    )
