"""The pairs of predictors that a tree nests, and how it groups each."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stirling2

from stattrees.inputs.schema import Predictor
from stattrees.tree.rules import Condition, split_conditions
from stattrees.tree.tree import Tree

MAX_GROUPS = 4
MAX_CUTS = 2  # groupings of the inner predictor, from different branches of the outer one
MAX_NODES = 500  # the largest splits, in which pairs are looked for


@dataclass(frozen=True)
class Grouping:
    """A node's split, applied to all cases."""

    j: int
    predictor: Predictor
    conditions: tuple[Condition, ...]

    @property
    def labels(self) -> list[str]:
        return [condition.text(self.predictor) for condition in self.conditions]

    @property
    def n_valued(self) -> int:
        """The groups other than a last one of missing values alone."""
        return sum(map(_has_values, self.conditions))

    def groups(self, values: np.ndarray) -> np.ndarray:
        """Each value's group; -1 for a missing value if the node saw none."""
        groups = np.full(len(values), -1)
        for g, own in enumerate(self.conditions):
            inside = (values > own.low) & (values <= own.high)
            if own.levels is not None:
                inside = np.isin(values, list(own.levels))
            groups[inside | (own.missing & np.isnan(values))] = g
        return groups

    def log_choices(self, n_categories: int) -> float:
        """ln of the groupings that a search could have reached, times the choices of their size."""
        size = max(self.n_valued, 2)
        n = max(n_categories, size)
        nominal = self.predictor.scale == "nominal"
        ways = stirling2(n, size, exact=True) if nominal else math.comb(n - 1, size - 1)
        return math.log(ways) + math.log(min(n, MAX_GROUPS) - 1)


@dataclass
class Pair:
    """`inner` splits below `outer`. Each cut is listed with the branches that made it."""

    node: int
    outer: Grouping
    cuts: dict[Grouping, set[int]] = field(default_factory=dict)
    merged: bool = False

    @property
    def inner(self) -> Grouping:
        return next(iter(self.cuts))


def _has_values(condition: Condition) -> bool:
    return condition.low < condition.high and condition.levels != frozenset()


def _union(a: Condition, b: Condition) -> Condition:
    levels = None if a.levels is None else a.levels | (b.levels or frozenset())
    return Condition(min(a.low, b.low), max(a.high, b.high), levels, a.missing or b.missing)


def _grouping(tree: Tree, node: int) -> tuple[Grouping, dict[int, int]]:
    """A node's split with its smallest neighbouring branches merged, and each child's group."""
    j = int(tree.nodes["predictor"][node])
    predictor = tree.schema.predictors[j]
    branches = [
        (c, [k]) for c, k in zip(split_conditions(tree, node), tree.children(node), strict=True)
    ]
    groups = [branch for branch in branches if _has_values(branch[0])]
    if predictor.scale == "nominal":
        seen = frozenset().union(*(condition.levels or () for condition, _ in groups))
        if unseen := frozenset(range(len(predictor.levels))) - seen:
            groups.append((Condition(levels=unseen), []))
    while len(groups) > MAX_GROUPS:
        sizes = np.array([tree.nodes["n"][children].sum() for _, children in groups])
        g = int((sizes[:-1] + sizes[1:]).argmin())
        (a, first), (b, second) = groups[g : g + 2]
        groups[g : g + 2] = [(_union(a, b), first + second)]
    groups += [branch for branch in branches if not _has_values(branch[0])]
    group_of = {child: g for g, (_, children) in enumerate(groups) for child in children}
    return Grouping(j, predictor, tuple(condition for condition, _ in groups)), group_of


def largest_splits(tree: Tree) -> list[int]:
    splits = np.flatnonzero(~tree.is_leaf)
    return splits[np.argsort(-tree.nodes["n"][splits], kind="stable")[:MAX_NODES]].tolist()


def nested_pairs(tree: Tree) -> list[Pair]:
    """Each pair once, as it is nested where the inner split has the most cases."""
    pairs: dict[frozenset[int], Pair] = {}
    groupings = {node: _grouping(tree, node) for node in largest_splits(tree)}
    for node, (inner, _) in groupings.items():
        child = node
        while (above := int(tree.parent[child])) >= 0:
            outer, group_of = groupings[above]
            if outer.j != inner.j:
                pair = pairs.setdefault(frozenset([outer.j, inner.j]), Pair(above, outer))
                is_new = not any(group_of[child] in made for made in pair.cuts.values())
                has_room = inner in pair.cuts or len(pair.cuts) < MAX_CUTS
                if pair.node == above and is_new and has_room:
                    pair.cuts.setdefault(inner, set()).add(group_of[child])
                    pair.merged |= any(
                        len(tree.children(k)) > len(groupings[k][0].conditions)
                        for k in (above, node)
                    )
            child = above
    return list(pairs.values())
