"""What a tree says of a survival outcome in each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from stattrees.inputs.targets import Survival
from stattrees.stats.incidence import Incidence
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier
from stattrees.tree.estimates import LEVEL, Reached
from stattrees.tree.tree import Tree

# A curve with delayed entry is unsteady if it falls while fewer than this are at risk, before
# most cases have entered.
THIN_RISK_SET = 10


def event_table(outcome: Survival, counts: np.ndarray) -> EventTable:
    return EventTable.of(outcome.time, outcome.event, counts, outcome.competing, outcome.entry)


@dataclass(frozen=True, eq=False)
class SurvivalEstimates:
    """Only leaves keep an event table; those of other nodes are pooled when asked for."""

    tree: Tree
    tables: dict[int, EventTable]

    @classmethod
    def of(cls, tree: Tree, reached: Reached, outcome: Survival) -> "SurvivalEstimates":
        """Weights are scaled to a mean of 1, and then count as cases."""
        weights = reached.row_weights
        if reached.weights is not None:
            weights = weights * (reached.counts.sum() / weights.sum())
        tables = {
            leaf: event_table(outcome.take(reached.rows[part]), weights[part])
            for leaf, part in reached.leaves()
        }
        return cls(tree, tables)

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "SurvivalEstimates":
        return SurvivalEstimates(tree, {k: self.table(kept[k]) for k in tree.leaves.tolist()})

    def table(self, node: int) -> EventTable:
        if node in self.tables:
            return self.tables[node]
        below = self.tree.depth_first(node)
        return EventTable.pooled(self.tables[leaf] for leaf in below if leaf in self.tables)

    def curve(self, node: int) -> KaplanMeier:
        return KaplanMeier(self.table(node))

    @cached_property
    def relative_rate(self) -> np.ndarray:
        """Per node: observed events over those expected at the whole sample's hazard of them."""
        root, sums = self.table(0), np.zeros((len(self.tree), 2))
        censored = root.censored + root.other_events
        overall = KaplanMeier(replace(root, censored=censored, competing=None))
        times = np.concatenate([table.time for table in self.tables.values()])
        ends = np.cumsum([len(table.time) for table in self.tables.values()])
        hazards = np.split(overall.cumulative_hazard_at(times), ends[:-1])
        for (leaf, table), hazard in zip(self.tables.items(), hazards, strict=True):
            sums[leaf] = table.events.sum(), table.net_exits @ hazard
        observed, expected = self.tree.summed_up(sums).T
        return np.divide(observed, expected, out=np.ones(len(sums)), where=expected > 0)

    @property
    def has_competing_risks(self) -> bool:
        return next(iter(self.tables.values())).competing is not None

    @cached_property
    def risk(self) -> np.ndarray:
        """Per node: the relative rate or, under competing risks, the mean incidence.

        A high rate need not mean a high incidence, if competing events come first. The mean is
        taken over the times of the whole sample's events.
        """
        if not self.has_competing_risks:
            return self.relative_rate
        root = self.table(0)
        times, events = root.time[root.events > 0], root.events[root.events > 0]
        curves = (Incidence(self.table(node)).at(times) for node in range(len(self.tree)))
        return np.array([np.average(curve, weights=events) for curve in curves])

    def common_horizon(self) -> float:
        """The latest time up to which every leaf's curve is known."""
        tables = self.tables.values()
        open_ended = [table.last_time for table in tables if table.censored[-1] > 0]
        return min(open_ended, default=max(table.last_time for table in tables))

    def columns(
        self, nodes: np.ndarray, times: Sequence[float] = (), horizon: float | None = None
    ) -> dict[str, Any]:
        horizon = self.common_horizon() if horizon is None else horizon
        rows = [_summary(self.curve(node), times, horizon) for node in nodes]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return columns | {"relative_rate": self.relative_rate[nodes]}


def is_beyond_follow_up(table: EventTable, time: float) -> bool:
    """A curve that has fallen to zero is known for ever."""
    return bool(time > table.last_time and table.censored[-1] > 0)


def _has_thin_risk_set(table: EventTable) -> bool:
    at_risk = table.at_risk
    early = slice(0, int(at_risk.argmax()) + 1)
    falls = (table.events + table.other_events)[early] > 0
    return bool((at_risk[early][falls] < THIN_RISK_SET).any())


def _summary(curve: KaplanMeier, times: Sequence[float], horizon: float) -> dict[str, Any]:
    table = curve.table
    row: dict[str, Any] = {"events": round(table.events.sum())}
    if table.competing is not None:
        row["competing"], incidence = round(table.competing.sum()), Incidence(table)
        row["incidence"] = incidence.at(horizon)
        row["incidence_low"], row["incidence_high"] = incidence.interval_at(horizon, LEVEL)
    if table.entered is not None:
        row["thin_risk_set"] = _has_thin_risk_set(table)
    row["median"], row["median_low"], row["median_high"] = curve.quantile(0.5, LEVEL)
    for time in times:
        name = np.format_float_positional(time, trim="-")
        low, high = curve.interval_at(time, LEVEL)
        row[f"survival_{name}"] = curve.at(time)
        row[f"survival_{name}_low"], row[f"survival_{name}_high"] = low, high
        if table.competing is not None:
            row[f"incidence_{name}"], (low, high) = incidence.at(time), incidence.interval_at(time)
            row[f"incidence_{name}_low"], row[f"incidence_{name}_high"] = low, high
        row[f"at_risk_{name}"] = round(float(table.at_risk_at(time)))
        row[f"beyond_follow_up_{name}"] = is_beyond_follow_up(table, time)
    mean, error = curve.restricted_mean(horizon)
    margin = ndtri(0.5 + LEVEL / 2) * error
    return row | {
        "restricted_mean": mean,
        "restricted_mean_low": max(mean - margin, 0.0),
        "restricted_mean_high": min(mean + margin, horizon),
        "horizon": horizon,
        "beyond_follow_up": is_beyond_follow_up(table, horizon),
        "last_time": table.last_time,
    }
