"""Estimates from cases that had no say in the tree."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.leaves import HELD_OUT, leaves_table, why_no_ratios
from stattrees.analysis.placing import end_nodes, estimated
from stattrees.growth.stopping import Stop
from stattrees.inputs import settings
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.tree import Tree

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """A tree grown on one part of a study and estimated on the other. `print` it for a summary.

    Attributes
    ----------
    model : estimator
        The tree, with the sizes and estimates of the held-out part and the tests of the other.
    grown : estimator
        The same tree, with the exploratory estimates of the part that it was grown on.
    counts : Series
        For each row of the study's data, how many of its cases were held out.
    notices : list of str
    """

    model: Any
    grown: Any
    counts: pd.Series
    notices: list[str]

    def leaves(self, reference: int | None = None, **options: Any) -> pd.DataFrame:
        """Takes and returns what `Analysis.leaves` does, from the held-out cases.

        The default `reference` is the leaf with the lowest rate in the growing part.
        """
        estimates = self.model.estimates_
        has_ratios = isinstance(estimates, SurvivalEstimates) and not why_no_ratios(estimates)
        if reference is None and has_ratios:
            with_events = [leaf for leaf, table in estimates.tables.items() if table.events.any()]
            rate = self.grown.estimates_.relative_rate
            reference = min(with_events, key=rate.__getitem__, default=None)
        return leaves_table(self.model, reference, HELD_OUT, **options)

    def nodes(self) -> pd.DataFrame:
        """A DataFrame as from `Analysis.nodes`, with the sizes and tests of the growing part."""
        return self.grown.nodes()

    def summary(self, times: Sequence[float] = ()) -> str:
        """The printout, as text. At `times`, a survival tree shows survival."""
        from stattrees.output.tree_text import tree_text

        if len(points := settings.time_points(times)) and self.model._outcome != "survival":
            raise InputError("times applies to a survival outcome only. Leave it out.")
        return tree_text(self.model, self.notices, points.tolist())

    def __repr__(self) -> str:
        return self.summary()


def honest(study: "Analysis", share: float, random_state: int) -> HeldOut:
    study._tree("honest")
    cases, seed = Cases.of(study), settings.whole_number("random_state", random_state, 0)
    # Balancing the outcome would tie the two parts together, and make intervals cover too often.
    held = cases.subsample(settings.share("share", share), seed, balanced=False)
    if not 0 < held.n < cases.n:
        raise InputError(f"share is {share!r}, which leaves one part without cases. Try 0.5.")
    grown = cases.without(held).refit()
    sample, X = held.sample(), held.X
    notices = study.notices + cases.refit_notices
    while len(
        parents := _parents_of_empty_leaves(grown.tree_, ends := end_nodes(grown, X, sample))
    ):
        grown._cut_in_place(parents, Stop.EMPTY_BRANCH)
    if n_stuck := int(sample.counts[~grown.tree_.is_leaf[ends]].sum()):
        notices.append(
            f"Left out {n_stuck:,} of the held-out cases: they have a level that a split on "
            "their way had not seen, so they are in no leaf."
        )
    model = copy.copy(grown)
    tree = _with_missing_branches(grown.tree_, X, sample, ends)
    model.tree_, model.estimates_ = estimated(model, sample, tree, ends)
    model.n_grown_on_, model.outcome_name_ = cases.n - held.n, study.model.outcome_name_
    grown.outcome_name_ = model.outcome_name_
    counts = np.bincount(held.rows, held.counts, len(study.data)).astype(np.int64)
    return HeldOut(model, grown, pd.Series(counts, study.data.index, name="held_out"), notices)


def _parents_of_empty_leaves(tree: Tree, ends: np.ndarray) -> np.ndarray:
    empty = tree.leaves[np.bincount(ends, minlength=len(tree))[tree.leaves] == 0]
    return tree.parent[empty]


def _with_missing_branches(tree: Tree, X: Any, sample: Sample, ends: np.ndarray) -> Tree:
    """Rules that own up to the missing values that a split first met among the held-out cases."""
    if tree.missing:
        return tree
    nodes, used = tree.nodes.copy(), tree.predictors_used.tolist()
    for j, values in zip(used, tree.schema.values(X, used), strict=True):
        at_leaves = np.bincount(ends, np.isnan(values[sample.source_rows]), len(tree))
        missing = tree.summed_up(at_leaves)
        for node in np.flatnonzero((nodes["predictor"] == j) & (missing > 0)).tolist():
            nodes["missing_branch"][node] = missing[tree.children(node)].argmax()
    return replace(tree, nodes=nodes)
