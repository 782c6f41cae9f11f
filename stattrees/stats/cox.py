"""Cox's model for k groups, from their event tables, with Efron's ties as in R's coxph.

Memory grows with the tables' total length, and time with that length times k.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from stattrees.stats.kaplan_meier import EventTable

_Z = float(ndtri(0.975))
# Groups are taken in blocks of about so many cells.
_CELLS = 2**18


def _at_risk(exits: np.ndarray) -> np.ndarray:
    return exits[::-1].cumsum(axis=0)[::-1]


class _RiskSets:
    """Exits and events, as groups by periods. Period t is the t-th event time.

    A case exits in its last period at risk.
    """

    def __init__(self, tables: Sequence[EventTable]) -> None:
        time = np.concatenate([table.time for table in tables])
        events = np.concatenate([table.events for table in tables])
        exits = np.concatenate([table.net_exits for table in tables])
        group = np.repeat(np.arange(len(tables)), [len(table.time) for table in tables])
        times = np.unique(time[events > 0])
        self.k, self.size = len(tables), len(times) + 1
        cells = group, np.searchsorted(times, time, side="right")
        self.exits, self.events = (
            csr_array((own, cells), (self.k, self.size)) for own in (exits, events)
        )
        self.observed = self.events.sum(axis=1)
        # Of d tied events, the l-th sees l / d of each tied case as already gone.
        d = self.events.sum(axis=0).round().astype(np.intp)
        self.period_of_event = np.repeat(np.arange(self.size), d)
        self.gone = (np.arange(d.sum()) - np.repeat(d.cumsum() - d, d)) / np.repeat(d, d)

    def at_risk(self) -> Iterator[np.ndarray]:
        """Periods by groups, for a few groups at a time."""
        width = max(_CELLS // self.size, 1)
        for start in range(0, self.k, width):
            yield _at_risk(self.exits[start : start + width].toarray().T)

    def comparable(self) -> np.ndarray:
        """A label per group. The ratio of two groups' hazards is finite only if they share one.

        That needs a chain of events, each while the next group is at risk, in both directions.
        """
        outlived = np.hstack([self.events @ (own > 1e-9) for own in self.at_risk()]) > 0
        if outlived.all():
            return np.zeros(self.k, np.intp)
        return connected_components(outlived, connection="strong")[1]

    def _denominators(self, rate: np.ndarray) -> np.ndarray:
        at_risk, events = _at_risk(rate @ self.exits), rate @ self.events
        return at_risk[self.period_of_event] - self.gone * events[self.period_of_event]

    def log_likelihood(self, beta: np.ndarray) -> float:
        return float(self.observed @ beta - np.log(self._denominators(np.exp(beta))).sum())

    def derivatives(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information."""
        rate, at = np.exp(beta), self.period_of_event
        inverse = 1 / self._denominators(rate)
        a0, a1 = (np.bincount(at, self.gone**p * inverse, self.size) for p in range(2))
        b0, b1, b2 = (np.bincount(at, self.gone**p * inverse**2, self.size) for p in range(3))
        expected = rate * (self.exits @ a0.cumsum() - self.events @ a1)
        # Over periods, with Y at risk and d events: Σ b0 Y Y' - b1 (d Y' + Y d') + b2 d d'.
        tied, squares, mixed = self.events @ diags_array(b1), [], []
        for own in self.at_risk():
            squares.append(self.exits @ (b0[:, np.newaxis] * own).cumsum(axis=0))
            mixed.append(tied @ own)
        products = np.hstack(squares) - np.hstack(mixed) - np.hstack(mixed).T
        products += (self.events @ diags_array(b2) @ self.events.T).toarray()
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
