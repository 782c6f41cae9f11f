"""Kaplan-Meier curves and their summaries, with the conventions of R's survfit."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stattrees.inputs.errors import InputError

# A curve this close to a quantile's height sits on it; products of fractions are not exact.
_ON_THE_LINE = np.finfo(float).eps ** 0.5


@dataclass(frozen=True, eq=False)
class EventTable:
    """How many cases had the event, and how many were censored, at each distinct time.

    The arrays are float64, in ascending order of time. A case that enters at a time is at risk
    only after it.
    """

    time: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    competing: np.ndarray | None = None
    entered: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        time: ArrayLike,
        event: ArrayLike,
        counts: ArrayLike | None = None,
        competing: np.ndarray | None = None,
        entry: np.ndarray | None = None,
    ) -> Self:
        """Tabulate rows that are already sorted by time. Each stands for `counts` cases."""
        time = np.asarray(time, dtype=float)
        cases = np.ones(len(time)) if counts is None else np.asarray(counts, dtype=float)
        events = cases * np.asarray(event, dtype=bool)
        others = None if competing is None else cases * competing
        exits = cls._summed(
            time, events, cases - events - (0 if others is None else others), others
        )
        if entry is None:
            return exits
        none = np.zeros(len(time))
        return cls.pooled([exits, cls(entry, none, none, None, cases)])

    @classmethod
    def pooled(cls, tables: Iterable["EventTable"]) -> Self:
        """The table of all the cases in one or more tables."""
        tables = list(tables)
        order = np.argsort(np.concatenate([table.time for table in tables]), kind="stable")

        def joined(name: str) -> Any:
            parts = [(getattr(table, name), len(table.time)) for table in tables]
            if all(part is None for part, _ in parts):
                return None
            return np.concatenate([np.zeros(n) if part is None else part for part, n in parts])[
                order
            ]

        return cls._summed(*(joined(field.name) for field in fields(EventTable)))

    @classmethod
    def _summed(cls, time: np.ndarray, *counts: Any) -> Self:
        """Add up runs of equal times. A time without cases is no part of the follow-up."""
        starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
        sums: Any = [None if own is None else np.add.reduceat(own, starts) for own in counts]
        occupied = np.asarray(sum(own for own in sums if own is not None)) > 0
        return cls(time[starts[occupied]], *(own if own is None else own[occupied] for own in sums))  # type: ignore[arg-type]

    @property
    def other_events(self) -> np.ndarray:
        return np.zeros(len(self.time)) if self.competing is None else self.competing

    @property
    def net_exits(self) -> np.ndarray:
        """The cases that leave at each time, less those that enter."""
        exits = self.events + self.censored + self.other_events
        return exits if self.entered is None else exits - self.entered

    @property
    def last_time(self) -> float:
        """The end of follow-up, or NaN if there are no cases."""
        return float(self.time[-1]) if len(self.time) else np.nan

    @property
    def at_risk(self) -> np.ndarray:
        """The cases at risk at each of the table's times, those that leave then included."""
        return self.at_risk_at(self.time)

    def at_risk_at(self, times: ArrayLike) -> np.ndarray:
        """The cases still followed just before each of the given times."""
        remaining = np.cumsum(self.net_exits[::-1])[::-1]
        return np.append(remaining, 0.0)[np.searchsorted(self.time, times)]


class KaplanMeier:
    """The survival curve of an event table. Under competing risks, it is event-free survival.

    Curves are right-continuous, and keep their last value beyond the end of follow-up.
    """

    def __init__(self, table: EventTable) -> None:
        self.table = table
        any_events = table.events + table.other_events
        drops = any_events > 0
        events, at_risk = any_events[drops], table.at_risk[drops]
        survivors = at_risk - events
        # Entry k of each array below holds from the k-th event time; entry 0 from time zero.
        self._start = np.append(0.0, table.time[drops])
        self._survival = np.append(1.0, np.cumprod(survivors / at_risk))
        self._hazard = np.append(0.0, events / at_risk)
        # Greenwood's terms. Where the curve falls to zero, nothing is left to vary.
        self._greenwood = self._hazard / np.append(1.0, np.where(survivors > 0, survivors, np.inf))

    def at(self, times: ArrayLike) -> np.ndarray:
        """The probability of surviving beyond each time."""
        return self._read(self._survival, times)

    def cumulative_hazard_at(self, times: ArrayLike) -> np.ndarray:
        """The Nelson-Aalen estimate at each time."""
        return self._read(np.cumsum(self._hazard), times)

    def interval_at(self, times: ArrayLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Greenwood's limits on the log scale, capped at 1. NaN where the curve is zero."""
        low, high = self._limits(level)
        return self._read(low, times), self._read(high, times)

    def quantile(self, q: float = 0.5, level: float = 0.95) -> tuple[float, float, float]:
        """The time by which a share `q` have had the event, and its confidence limits.

        Each is the first time that the curve, or one of its limits, falls to 1 - q, and NaN if
        it never does. A curve that rests on 1 - q between two events gives their midpoint.
        This is the rule by which R prints a median.
        """
        _check_share(q, "q")
        low, high = self._limits(level)
        return (
            self._first_time_at(self._survival, 1 - q),
            self._first_time_at(low, 1 - q),
            self._first_time_at(high, 1 - q),
        )

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        """The area under the curve from zero to `horizon`, and its standard error."""
        if not 0 <= horizon < np.inf:
            raise InputError(f"The horizon is {horizon}. Give a finite time of zero or more.")
        widths = np.diff(np.minimum(self._start, horizon), append=horizon)
        area_after = np.cumsum((widths * self._survival)[::-1])[::-1]
        return float(area_after[0]), float(np.sqrt(np.sum(area_after**2 * self._greenwood)))

    def _read(self, curve: np.ndarray, times: ArrayLike) -> np.ndarray:
        times = np.asarray(times, dtype=float)
        values = curve[np.searchsorted(self._start[1:], times, side="right")]
        return np.where(np.isnan(times), np.nan, values)[()]

    def _limits(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        _check_share(level, "level")
        z = NormalDist().inv_cdf(0.5 + level / 2)
        factor = np.exp(z * np.sqrt(np.cumsum(self._greenwood)))
        survival = np.where(self._survival > 0, self._survival, np.nan)
        return survival / factor, np.minimum(survival * factor, 1.0)

    def _first_time_at(self, curve: np.ndarray, height: float) -> float:
        reached = np.flatnonzero(curve < height + _ON_THE_LINE)
        if len(reached) == 0:
            return np.nan
        first = reached[0]
        lower = np.flatnonzero(curve < curve[first])
        if curve[first] > height - _ON_THE_LINE and len(lower):
            return float(self._start[first] + self._start[lower[0]]) / 2
        return float(self._start[first])


def _check_share(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} is {value}. Give a share between 0 and 1, not a percentage.")
