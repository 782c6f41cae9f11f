"""The searches, written plainly. A group is a list of categories, and MISSING is one of them."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from scipy.special import stirling2

MISSING = -1


@dataclass
class Search:
    x: np.ndarray
    y: np.ndarray
    test: callable
    ordered: bool
    min_leaf: int
    ranking_test: callable = None  # chooses between whole groupings, if `test` does not

    def __post_init__(self):
        self.categories = np.unique(self.x).tolist()
        self.floating = self.ordered and MISSING in self.categories
        self.known = {}

    def result(self, groups):
        key = frozenset(map(frozenset, groups))
        if key not in self.known:
            self.known[key] = self.test([self.y[np.isin(self.x, group)] for group in groups])
        return self.known[key]

    def p(self, groups):
        return self.result(groups)[1]

    def rank(self, groups):
        if self.ranking_test is None:
            return self.p(groups)
        return self.ranking_test([self.y[np.isin(self.x, group)] for group in groups])[1]

    def is_small(self, group):
        return np.isin(self.x, group).sum() < self.min_leaf

    def pairs(self, groups):
        for a, b in combinations(range(len(groups)), 2):
            if not self.ordered or b == a + 1 or groups[b] == [MISSING]:
                yield groups[a], groups[b]

    def halves(self, group):
        for size in range(1, len(group)):
            for left in [group[:size]] if self.ordered else combinations(group, size):
                yield [list(left), [category for category in group if category not in left]]

    def multiplier(self, n_groups):
        i, r = len(self.categories), n_groups
        if self.floating:
            return comb(i - 2, r - 2) + r * comb(i - 2, r - 1)
        return comb(i - 1, r - 1) if self.ordered else stirling2(i, r, exact=True)

    def singles(self):
        return [[k] for k in self.categories if not (self.floating and k == MISSING)]

    def multiway(self, alpha_merge, alpha_resplit=None, thorough=False):
        groups, undone = self.singles(), []
        while len(groups) > 2:
            pair = max(self.pairs(groups), key=self.p)
            if self.p(pair) <= alpha_merge:
                break
            groups, new = joined(groups, pair), sorted(pair[0] + pair[1])
            if alpha_resplit and len(new) > 2 and sorted(groups) not in undone:
                halves = min(self.halves(new), key=self.p)
                if self.p(halves) <= alpha_resplit:
                    undone.append(sorted(groups))
                    groups = sorted([group for group in groups if group != new] + halves)
        return self.finished(groups, alpha_merge, thorough)

    def exhaustive(self, alpha_merge, thorough=False):
        stages = [self.singles()]
        while len(stages[-1]) > 2:
            stages.append(joined(stages[-1], max(self.pairs(stages[-1]), key=self.p)))
        lone = [[MISSING]] * self.floating
        best = min(stages, key=lambda groups: self.rank(groups + lone))
        return self.finished(best, alpha_merge, thorough)

    def finished(self, groups, alpha_merge, thorough):
        """With missing values placed, and small groups merged."""
        if self.floating:
            alone = [*groups, [MISSING]]
            nearest = max(([group, [MISSING]] for group in groups), key=self.p)
            if thorough and len(groups) == 2 and self.p(groups) > max(alpha_merge, self.p(nearest)):
                groups = joined(alone, groups)
            else:
                groups = min(joined(alone, nearest), alone, key=self.rank)
        while len(groups) > 1 and any(map(self.is_small, groups)):
            pairs = [pair for pair in self.pairs(groups) if any(map(self.is_small, pair))]
            groups = joined(groups, max(pairs, key=self.p))
        return groups

    def two_way_splits(self):
        if not self.floating:
            return list(self.halves(self.categories))
        valid = self.categories[1:]
        splits = [[valid, [MISSING]]]
        for left, right in self.halves(valid):
            splits += [[[MISSING, *left], right], [left, [MISSING, *right]]]
        return splits

    def cuts_along(self, key):
        order = sorted(self.categories, key=key)
        return [[order[:size], order[size:]] for size in range(1, len(order))]

    def best(self, splits):
        allowed = [split for split in splits if not any(map(self.is_small, split))]
        return max(allowed, key=lambda split: self.result(split)[0], default=[self.categories])


def joined(groups, pair):
    first, second = pair
    return [sorted(first + second) if g == first else g for g in groups if g != second]
