"""Split-complexity pruning (LeBlanc and Crowley, 1993).

G is the sum of the chi-squares of a tree's splits, and its size the sum of their degrees of
freedom. With two-way log-rank splits, that is the number of splits.
"""

import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.analysis.external import external_cases
from stattrees.analysis.folds import Cases
from stattrees.analysis.placing import end_nodes
from stattrees.estimators.significance import SignificanceTree
from stattrees.growth.retest import Retest
from stattrees.growth.stopping import Stop
from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import whole_number
from stattrees.tree.pruning import sums_above, typical_penalties, weakest_links
from stattrees.tree.tree import Tree

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


def _chi_square(statistic: Any, df: Any, df2: Any) -> Any:
    """An F statistic counts as F × df."""
    return np.where(np.isnan(df2), statistic, statistic * df)


def _gains_and_sizes(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    found = tree.evidence
    gain = _chi_square(found["statistic"], found["df"], found["df2"])
    # Groups without any spread have an infinite F.
    gain = np.nan_to_num(gain, posinf=1e100)
    return np.where(tree.is_leaf, 0, gain), np.where(tree.is_leaf, 0, found["df"].clip(min=1))


class _Retested:
    """The chi-squares that any tree's splits have among some cases."""

    def __init__(self, model: Any, cases: Cases) -> None:
        self.model, self.X, self.sample, self.room = copy.copy(model), cases.X, cases.sample(), 0

    def gains(self, model: Any) -> np.ndarray:
        tree, at = model.tree_, end_nodes(model, self.X, self.sample)
        if (needed := int(tree.nodes["n_children"].max())) > self.room:
            self.room = 2 * needed
            self.test = Retest(self.model._statistic(self.sample, self.room), self.room)
        gains = np.zeros(len(tree))
        for level in tree.levels[:0:-1]:
            rows = np.flatnonzero(at >= level.start)
            parents = tree.parent[at[rows]]
            order = np.argsort(parents, kind="stable")
            nodes, starts = np.unique(parents[order], return_index=True)
            for node, own in zip(nodes, np.split(rows[order], starts[1:]), strict=False):
                result = self.test(own, at[own] - tree.nodes["first_child"][node])
                gains[node] = _chi_square(*result[:3])
            at[rows] = parents
        return np.nan_to_num(gains, posinf=1e100)


@dataclass(frozen=True, eq=False)
class Pruner:
    """A way to prune, which resampling repeats on each tree that it grows."""

    penalty: float
    test: Cases | None
    n_resamples: int
    seed: int

    def prune(self, model: Any, cases: Cases) -> tuple[Any, pd.DataFrame]:
        """A pruned copy of a model that was grown on these cases, and the sequence of subtrees."""
        tree = model.tree_
        gain, size = _gains_and_sizes(tree)
        links = weakest_links(tree, gain, size)
        thresholds = typical_penalties(links)

        def total(values: np.ndarray) -> np.ndarray:
            return sums_above(links.penalty, values, thresholds)

        if self.test is None:
            honest = total(gain) - self._optimism(model, cases, thresholds)
        else:
            honest = total(_Retested(model, self.test).gains(model))
        score = honest - self.penalty * total(size)
        best = len(score) - 1 - score[::-1].argmax()  # the smallest of equals
        table = pd.DataFrame(
            {
                "threshold": thresholds,
                "leaves": 1 + total((tree.nodes["n_children"] - 1).clip(min=0)).astype(np.int64),
                "df": total(size),
                "statistic": total(gain),
                "corrected_statistic" if self.test is None else "test_statistic": honest,
                "penalized": score,
                "chosen": np.arange(len(score)) == best,
            }
        )
        pruned = copy.copy(model)
        pruned._cut_in_place(links.penalty <= thresholds[best], Stop.PRUNED)
        return pruned, table

    def _optimism(self, model: Any, cases: Cases, thresholds: np.ndarray) -> np.ndarray:
        optimism, original = np.zeros(len(thresholds)), _Retested(model, cases)
        for resample in cases.bootstraps(self.n_resamples * (len(thresholds) > 1), self.seed):
            grown = resample.refit(model)
            gain, size = _gains_and_sizes(grown.tree_)
            links = weakest_links(grown.tree_, gain, size)
            optimism += sums_above(links.penalty, gain - original.gains(grown), thresholds)
        return optimism / self.n_resamples


def prune(
    study: "Analysis", penalty: float, data: Any, n_resamples: int, random_state: int
) -> "Analysis":
    if not isinstance(model := study._tree("prune"), SignificanceTree):
        raise InputError(
            f"prune() weighs the tests of a significance tree, and {type(model).__name__} makes "
            "none. Use its own settings to limit its size."
        )
    if isinstance(penalty, bool) or not isinstance(penalty, Real) or not 0 <= penalty < np.inf:
        raise InputError(f"penalty is {penalty!r}. Give a number of zero or more; 2 to 4 is usual.")
    if study._sample.design is not None:
        raise InputError("prune() has no form for a survey design. Lower alpha, or use collapse().")
    if study.pruner is not None:
        raise InputError("This study is already pruned. Call prune() on the one it came from.")
    test, notices = (None, []) if data is None else external_cases(study, data)
    n_resamples = whole_number("n_resamples", n_resamples, 1)
    pruner = Pruner(penalty, test, n_resamples, whole_number("random_state", random_state, 0))
    pruned, table = pruner.prune(model, Cases.of(study))
    means = f"{n_resamples:,} bootstrap samples" if test is None else f"{test.n:,} test cases"
    notice = (
        f"Pruned from {len(model.tree_.leaves):,} to {len(pruned.tree_.leaves):,} leaves by split "
        f"complexity, with a penalty of {penalty:g} and {means}."
    )
    notices = [*study.notices, *notices, notice]
    return replace(study, model=pruned, notices=notices, pruning=table, pruner=pruner)
