"""Cox's model for k groups, from their event tables, with Efron's ties as in R's coxph.

Memory grows with the tables' total length, and time with that length times k.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from stattrees.stats.kaplan_meier import EventTable

_Z = float(ndtri(0.975))


class _RiskSets:
    """All tables' rows, each placed in its last period at risk. Period t is the t-th event time."""

    def __init__(self, tables: Sequence[EventTable]) -> None:
        time = np.concatenate([table.time for table in tables])
        self.events = np.concatenate([table.events for table in tables])
        self.exits = np.concatenate([table.net_exits for table in tables])
        lengths = [len(table.time) for table in tables]
        self.k, self.group = len(tables), np.repeat(np.arange(len(tables)), lengths)
        self.parts = [
            slice(end - n, end) for n, end in zip(lengths, np.cumsum(lengths), strict=True)
        ]
        times = np.unique(time[self.events > 0])
        self.period, self.size = np.searchsorted(times, time, side="right"), len(times) + 1
        self.observed = self.by_group(self.events)
        # Of d tied events, the l-th sees l / d of each tied case as already gone.
        d = np.bincount(self.period, self.events, self.size).round().astype(np.intp)
        self.period_of_event = np.repeat(np.arange(self.size), d)
        self.gone = (np.arange(d.sum()) - np.repeat(d.cumsum() - d, d)) / np.repeat(d, d)

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, self.k)

    def per_period(
        self, part: slice, rate: np.ndarray | float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cases at risk and the events among some rows, each counted at its rate."""
        exits = np.bincount(self.period[part], rate * self.exits[part], self.size)
        events = np.bincount(self.period[part], rate * self.events[part], self.size)
        return exits[::-1].cumsum()[::-1], events

    def totals(self, of_at_risk: np.ndarray, of_events: np.ndarray) -> np.ndarray:
        """Per group, the sum over periods of at risk × the first, less events × the second."""
        at = self.period
        return self.by_group(self.exits * of_at_risk.cumsum()[at] - self.events * of_events[at])

    def comparable(self) -> np.ndarray:
        """A label per group. The ratio of two groups' hazards is finite only if they share one.

        That needs a chain of events, each while the next group is at risk, in both directions.
        """
        with_events = self.events > 0
        group, period = self.group[with_events], self.period[with_events]
        at_risk = (self.per_period(part)[0] > 1e-9 for part in self.parts)
        outlived = np.array([np.bincount(group, own[period], self.k) for own in at_risk]) > 0
        if outlived.all():
            return np.zeros(self.k, np.intp)
        return connected_components(outlived, connection="strong")[1]

    def _denominators(self, rate: np.ndarray) -> np.ndarray:
        at_risk, events = self.per_period(slice(None), rate[self.group])
        return at_risk[self.period_of_event] - self.gone * events[self.period_of_event]

    def log_likelihood(self, beta: np.ndarray) -> float:
        return float(self.observed @ beta - np.log(self._denominators(np.exp(beta))).sum())

    def derivatives(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information."""
        rate, at = np.exp(beta), self.period_of_event
        inverse = 1 / self._denominators(rate)
        a0, a1 = (np.bincount(at, self.gone**p * inverse, self.size) for p in range(2))
        b0, b1, b2 = (np.bincount(at, self.gone**p * inverse**2, self.size) for p in range(3))
        expected = rate * self.totals(a0, a1)
        products = [
            self.totals(b0 * at_risk - b1 * events, b1 * at_risk - b2 * events)
            for at_risk, events in map(self.per_period, self.parts)
        ]
        return self.observed - expected, np.diag(expected) - np.outer(rate, rate) * products

    def maximise(self) -> tuple[np.ndarray, np.ndarray]:
        """Newton's method, with the first group's log hazard held at zero."""
        beta, covariance = np.zeros(self.k), np.zeros((self.k, self.k))
        for _ in range(100):
            score, information = self.derivatives(beta)
            covariance[1:, 1:] = np.linalg.inv(information[1:, 1:])
            step = covariance @ score
            if np.abs(step).max() < 1e-8:
                break
            step, before = step / max(1.0, np.abs(step).max() / 3), self.log_likelihood(beta)
            while np.abs(step).max() > 1e-3 and self.log_likelihood(beta + step) < before:
                step /= 2
            beta += step
        return beta, covariance


class GroupHazards(NamedTuple):
    """Log hazards, up to a constant. NaN for a group whose ratio to the others is not finite."""

    beta: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, tables: Sequence[EventTable], including: int | None = None) -> "GroupHazards":
        """Of the groups comparable with the one given, or else the set with the most events."""
        k = len(tables)
        beta, covariance = np.full(k, np.nan), np.full((k, k), np.nan)
        if any(table.events.any() for table in tables):
            sets = _RiskSets(tables)
            label = sets.comparable()
            own = (
                np.bincount(label, sets.observed).argmax()
                if including is None
                else label[including]
            )
            kept = np.flatnonzero((label == own) & (sets.observed > 0))
            if len(kept):
                sets = sets if len(kept) == k else _RiskSets([tables[g] for g in kept.tolist()])
                beta[kept], covariance[np.ix_(kept, kept)] = sets.maximise()
        return cls(beta, covariance)

    def ratios(self, reference: int) -> np.ndarray:
        """Per group: its hazard ratio and Wald's 95% limits. The reference has no limits."""
        variances = np.diag(self.covariance)
        variance = variances + variances[reference] - 2 * self.covariance[reference]
        variance[reference] = np.nan
        log_ratio, margin = self.beta - self.beta[reference], _Z * np.sqrt(variance)
        return np.exp(np.column_stack([log_ratio, log_ratio - margin, log_ratio + margin]))
