"""What a tree says of a survival outcome in each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from stattrees.inputs.targets import Survival
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier
from stattrees.tree.estimates import LEVEL, Reached
from stattrees.tree.tree import Tree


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
        tables, starts = {}, np.flatnonzero(np.diff(reached.leaf, prepend=-1, append=-1))
        for start, stop in pairwise(starts.tolist()):
            rows, counts = reached.rows[start:stop], weights[start:stop]
            table = EventTable.of(outcome.time[rows], outcome.event[rows], counts)
            tables[int(reached.leaf[start])] = table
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
        """Per node: observed events over those expected at the whole sample's hazard."""
        overall, sums = self.curve(0), np.zeros((len(self.tree), 2))
        times = np.concatenate([table.time for table in self.tables.values()])
        ends = np.cumsum([len(table.time) for table in self.tables.values()])
        hazards = np.split(overall.cumulative_hazard_at(times), ends[:-1])
        for (leaf, table), hazard in zip(self.tables.items(), hazards, strict=True):
            sums[leaf] = table.events.sum(), (table.events + table.censored) @ hazard
        observed, expected = self.tree.summed_up(sums).T
        return np.divide(observed, expected, out=np.ones(len(sums)), where=expected > 0)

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


def _summary(curve: KaplanMeier, times: Sequence[float], horizon: float) -> dict[str, Any]:
    table = curve.table
    row: dict[str, Any] = {"events": round(table.events.sum())}
    row["median"], row["median_low"], row["median_high"] = curve.quantile(0.5, LEVEL)
    for time in times:
        name = np.format_float_positional(time, trim="-")
        low, high = curve.interval_at(time, LEVEL)
        row[f"survival_{name}"] = curve.at(time)
        row[f"survival_{name}_low"], row[f"survival_{name}_high"] = low, high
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
