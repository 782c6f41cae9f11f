"""What a treatment tree says of the treatment's effect in each node."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stattrees.inputs.sample import Sample
from stattrees.inputs.targets import Survival
from stattrees.stats.effects import Estimate, binary_effect, hazard_ratio, mean_difference
from stattrees.stats.kaplan_meier import EventTable
from stattrees.tree.curves import event_table
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree


@dataclass(frozen=True, eq=False)
class EffectEstimates:
    """The two arms compared within each node, without adjustment for other predictors."""

    tree: Tree
    effect: str
    treatment: str
    arms: tuple[str, str]  # the control first
    outcome_label: str | None  # the class that is counted, for a binary outcome
    origin: float
    sums: np.ndarray  # nodes by arms by: cases, Σ (y - origin), Σ (y - origin)²
    tables: dict[int, tuple[EventTable, EventTable]]  # survival: per leaf, each arm's

    @classmethod
    def of(
        cls, tree: Tree, reached: Reached, sample: Sample, effect: str, y: np.ndarray
    ) -> "EffectEstimates":
        """`y` is the number, or 1 for the class that is counted or for an event."""
        assert sample.arms is not None
        treated, y = sample.arms.treated[reached.rows], y[reached.rows]
        origin = float(np.median(y)) if effect == "mean_difference" else 0.0
        sums = [
            [
                reached.total(tree, reached.counts * own * (y - origin) ** power)
                for power in range(3)
            ]
            for own in (~treated, treated)
        ]
        tables: dict[int, Any] = {}
        if isinstance(outcome := sample.outcome, Survival):
            for leaf, part in reached.leaves():
                rows, counts, own = reached.rows[part], reached.counts[part], treated[part]
                tables[leaf] = tuple(
                    event_table(outcome.take(rows[k]), counts[k]) for k in (~own, own)
                )
        label = str(outcome.labels[-1]) if hasattr(outcome, "labels") else None
        names = effect, sample.arms.name, sample.arms.labels, label
        return cls(tree, *names, origin, np.transpose(sums, (2, 0, 1)), tables)

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "EffectEstimates":
        leaves = tree.leaves.tolist() if self.tables else []
        tables = {leaf: self.arm_tables(kept[leaf]) for leaf in leaves}
        return replace(self, tree=tree, sums=self.sums[kept], tables=tables)

    def arm_tables(self, node: int) -> tuple[EventTable, EventTable]:
        below = [self.tables[leaf] for leaf in self.tree.depth_first(node) if leaf in self.tables]
        control, treated = (EventTable.pooled(arm) for arm in zip(*below, strict=True))
        return control, treated

    def _estimate(self, node: int) -> Estimate:
        if self.tables:
            return hazard_ratio(*self.arm_tables(node))
        n, total, squares = self.sums[node].T
        if self.effect != "mean_difference":
            return binary_effect(self.effect, n, total)
        mean = total / np.maximum(n, 1)
        return mean_difference(n, mean, (squares - total * mean).clip(min=0))

    @cached_property
    def effects(self) -> np.ndarray:
        """Per node: the effect and its limits."""
        return np.array([self._estimate(node) for node in range(len(self.tree))])

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for arm, name in enumerate(("control", "treated")):
            n, total, _ = self.sums[nodes, arm].T
            columns[f"n_{name}"] = n.round().astype(np.int64)
            if self.effect == "mean_difference":
                columns[f"mean_{name}"] = self.origin + total / np.where(n > 0, n, np.nan)
            else:
                columns[f"events_{name}"] = total.round().astype(np.int64)
        effect, low, high = self.effects[nodes].T
        return columns | {
            "scale": self.effect,
            "effect": effect,
            "effect_low": low,
            "effect_high": high,
        }
