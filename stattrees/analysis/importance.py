"""How much each predictor matters to a forest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.compiled import inline, kernel
from stattrees.estimators.out_of_bag import OutOfBag, SquaredLoss
from stattrees.growth.bagging import Member
from stattrees.growth.sapling import LEAF, STUCK, child_for, largest_child
from stattrees.stats.sandwich import variance_terms
from stattrees.tree.forest import in_threads
from stattrees.tree.readings import Reading
from stattrees.tree.routing import writable
from stattrees.tree.tree import breadth_first

# A table of counts is tested on a sample of each tree's cases, no smaller than this.
_ENOUGH_CASES = 20_000


@inline
def child_taken(nodes: np.ndarray, level_branch: np.ndarray, node: int, value: float) -> int:
    child = child_for(nodes, level_branch, node, value)
    return largest_child(nodes, node) if child == STUCK else child


@inline
def _loss(loss: SquaredLoss, row: int, predictions: np.ndarray, leaf: int) -> float:
    total = 0.0
    for k in range(predictions.shape[1]):
        total += loss.weights[row, k] * (loss.observed[row, k] - predictions[leaf, k]) ** 2
    return total


@kernel
def _add_increases(
    nodes: np.ndarray,
    level_branch: np.ndarray,
    predictions: np.ndarray,
    values: np.ndarray,
    loss: SquaredLoss,
    cases: np.ndarray,
    donors: np.ndarray,
    left_at: np.ndarray,
    detours: np.ndarray,
    by_row: np.ndarray,
    by_predictor: np.ndarray,
) -> None:
    """Add the rise in each case's loss when it takes one predictor's value from its donor.

    A predictor changes nothing until the donor's value leaves the case's own path, so only the
    detour from there is followed. `left_at` starts at -1, and `values` is rows by predictors.
    """
    for k in range(len(cases)):
        row, donor, node, n_detours = cases[k], donors[k], 0, 0
        while nodes[node].predictor != LEAF:
            j = np.uint32(nodes[node].predictor)
            own = child_taken(nodes, level_branch, node, values[row, j])
            other = child_taken(nodes, level_branch, node, values[donor, j])
            leaves_here = (other != own) & (left_at[j] != k)
            detours[n_detours, 0], detours[n_detours, 1] = j, other
            left_at[j] = k if leaves_here else left_at[j]
            node, n_detours = own, n_detours + leaves_here
        before = _loss(loss, row, predictions, node)
        for d in range(n_detours):
            permuted, node = detours[d, 0], detours[d, 1]
            while nodes[node].predictor != LEAF:
                j = np.uint32(nodes[node].predictor)
                node = child_taken(
                    nodes, level_branch, node, values[donor if j == permuted else row, j]
                )
            increase = _loss(loss, row, predictions, node) - before
            by_row[row, permuted] += increase
            by_predictor[permuted] += increase


def leaf_predictions(member: Member, reading: Reading) -> np.ndarray:
    """Nodes by columns, with zeros above the leaves."""
    leaves = np.flatnonzero(member.nodes["predictor"] == LEAF).astype(np.uint32)
    predictions = np.zeros((len(member.nodes), reading.width))
    reading.add(member, leaves, at_leaves := predictions[leaves])
    predictions[leaves] = at_leaves
    return predictions


class _Increases(NamedTuple):
    """Mean rises in the loss, with a column for each predictor."""

    by_tree: np.ndarray
    by_row: np.ndarray
    is_tested: np.ndarray  # per row


def _increases(bag: OutOfBag, values: np.ndarray, times: Any, trees: range) -> _Increases:
    loss, reading = bag.loss(times)
    n_rows, n_predictors = values.shape
    weights = bag.weights / bag.counts
    loss = loss._replace(weights=loss.weights * weights[:, np.newaxis])
    by_tree, by_row, n_tests = [], np.zeros(values.shape), np.zeros(n_rows)
    for k in trees:
        member, rng = bag.forest.members[k], np.random.default_rng(bag.forest.seeds[k])
        cases = np.repeat(np.arange(n_rows, dtype=np.uint32), bag.cases_left_out(k))
        if len(cases) == 0:
            continue
        if len(cases) > (most := max(n_rows, _ENOUGH_CASES)):
            cases = rng.choice(cases, most, replace=False)
        tree = (
            writable(member.nodes),
            writable(member.level_branch),
            leaf_predictions(member, reading),
        )
        workspace = np.full(n_predictors, -1), np.empty((n_predictors + 1, 2), np.int64)
        total = np.zeros(n_predictors)
        own = weights[cases]
        if bag.sample.design:  # the values given are those of the population
            donors = rng.choice(cases, len(cases), p=own / own.sum())
        else:
            donors = rng.permutation(cases)
        _add_increases(*tree, values, loss, cases, donors, *workspace, by_row, total)
        by_tree.append(total / own.sum())
        n_tests += np.bincount(cases, minlength=n_rows)
    by_row /= (np.maximum(n_tests, 1) * weights)[:, np.newaxis]
    return _Increases(np.reshape(by_tree, (-1, n_predictors)), by_row, n_tests > 0)


def _variance_from_cases(first: _Increases, second: _Increases, bag: OutOfBag) -> np.ndarray:
    """The variance of the importance over new samples, were there no end to the trees.

    The covariance between two halves of the forest is the variance of the cases' own increases,
    free of the noise of single trees. A case is not only tested: it also trains trees and gives
    its values to others. For an additive effect that doubles its influence, hence the 4.
    """
    counts, is_tested = bag.counts, first.is_tested & second.is_tested
    if counts @ is_tested < 2:
        return np.full(first.by_row.shape[1], np.nan)
    shares = bag.weights * is_tested / (bag.weights @ is_tested)
    if bag.sample.design:
        design, per_case = bag.sample.design.of_rows(bag.rows.first), shares / counts
        (one, factors), (other, _) = (
            variance_terms(per_case[:, np.newaxis] * (own - shares @ own), counts, design)
            for own in (first.by_row, second.by_row)
        )
        return 4 * np.maximum(factors @ (one * other), 0)
    product = np.einsum("i,ij,ij->j", shares, first.by_row, second.by_row)
    covariance = product - (shares @ first.by_row) * (shares @ second.by_row)
    return 4 * np.maximum(covariance, 0) / (counts.sum() - 1)


def depth_columns(trees: Sequence[Any], n_predictors: int) -> dict[str, np.ndarray]:
    """Minimal depth is that of a predictor's first split, or of the deepest leaf if it has none."""
    depths, n_using = np.zeros(n_predictors), np.zeros(n_predictors)
    for tree in trees:
        levels, predictor = breadth_first(tree.nodes), tree.nodes["predictor"]
        first = np.full(n_predictors + 1, len(levels) - 1)
        for depth in reversed(range(len(levels))):
            first[predictor[levels[depth]]] = depth
        depths += first[:LEAF]
        n_using += first[:LEAF] < len(levels) - 1
    return {"minimal_depth": depths / len(trees), "share_of_trees": n_using / len(trees)}


def importance_table(bag: OutOfBag, times: Any = None) -> pd.DataFrame:
    bag.require_cases()
    forest, values = bag.forest, np.ascontiguousarray(bag.values.T)
    halves = [range(start, len(forest.members), 2) for start in (0, 1)]
    first, second = in_threads(
        lambda half: _increases(bag, values, times, half), halves, bag.n_jobs
    )
    by_tree = np.vstack([first.by_tree, second.by_tree])
    variance = _variance_from_cases(first, second, bag)
    if len(by_tree) > 1:
        variance += by_tree.var(axis=0, ddof=1) / len(by_tree)
    predictors = forest.schema.predictors
    table = pd.DataFrame(
        {
            "predictor": [predictor.name for predictor in predictors],
            "importance": by_tree.mean(axis=0),
            "standard_error": np.sqrt(variance),
        }
        | depth_columns(forest.members, len(predictors))
    )
    tried = table[[not predictor.ignored for predictor in predictors]]
    return tried.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
