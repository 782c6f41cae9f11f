"""One tree of a forest, as a fitted single tree."""

from typing import Any, NoReturn

import numpy as np

from stattrees.estimators.predictions import ClassificationTree, KaplanMeierTree, RegressionTree
from stattrees.estimators.single_tree import SingleTree
from stattrees.growth.bagging import Member
from stattrees.inputs.errors import InputError
from stattrees.stats.kaplan_meier import EventTable
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.ensemble import leaves_of
from stattrees.tree.estimates import ClassEstimates, MeanEstimates
from stattrees.tree.forest import Forest
from stattrees.tree.tree import Tree

_WEIGHTED = (
    "Within each leaf, estimates and counts are weighted. Other nodes pool their leaves by the "
    "number of cases, and intervals are not design-based."
)


class ForestTree(SingleTree):
    """Its cases are those drawn for it, and its statistics are the scores of the search."""

    def _read_leaves(self, forest: Any, summaries: np.ndarray, entries: np.ndarray) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, **weights: Any) -> NoReturn:
        raise InputError("A tree of a forest cannot be fitted alone. Fit the forest again.")

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf. As in the forest, an unseen level takes the larger branch."""
        alone = Forest(self.schema_, [self.tree_], np.empty(0))  # type: ignore[list-item]
        return leaves_of(self.tree_, alone.values(X), alone.position)


class ForestClassificationTree(ClassificationTree, ForestTree):
    def _read_leaves(
        self, forest: Any, summaries: np.ndarray, entries: np.ndarray
    ) -> ClassEstimates:
        counts = np.zeros((len(self.tree_), len(forest.classes_)))
        in_order = np.argsort(summaries["start"], kind="stable")
        leaf = np.repeat(in_order, (summaries["stop"] - summaries["start"])[in_order])
        counts[leaf, entries["outcome"]] = entries["count"]
        return ClassEstimates(forest.classes_, self.tree_.summed_up(counts), None)


class ForestRegressionTree(RegressionTree, ForestTree):
    def _read_leaves(
        self, forest: Any, summaries: np.ndarray, entries: np.ndarray
    ) -> MeanEstimates:
        return MeanEstimates.pooled(self.tree_, summaries["value"], summaries["squares"])


class ForestSurvivalTree(KaplanMeierTree, ForestTree):
    def _read_leaves(
        self, forest: Any, summaries: np.ndarray, entries: np.ndarray
    ) -> SurvivalEstimates:
        tables = {}
        for leaf in self.tree_.leaves.tolist():
            own = entries[summaries["start"][leaf] : summaries["stop"][leaf]]
            if forest._timeline:
                tables[leaf] = forest._timeline.table(own)
                continue
            time = forest.unique_times_[own["outcome"] >> 1]
            tables[leaf] = EventTable.of(time, own["outcome"] & 1, own["count"])
        return SurvivalEstimates(self.tree_, tables)


_TREES: dict[str, type[ForestTree]] = {
    "classes": ForestClassificationTree,
    "numbers": ForestRegressionTree,
    "survival": ForestSurvivalTree,
}


def as_single_tree(forest: Any, member: Member) -> ForestTree:
    single = _TREES[forest._outcome]()
    for name in (
        "schema_",
        "notices_",
        "outcome_name_",
        "n_features_in_",
        "feature_names_in_",
        "test_",
    ):
        if hasattr(forest, name):
            setattr(single, name, getattr(forest, name))
    if "unit" in forest.settings_:
        single.notices_ = [*single.notices_, _WEIGHTED]
    tree, order = Tree.of_notes(forest.schema_, member.nodes, member.level_branch, member.notes)
    # A nominal predictor competes on the test of all its levels.
    nominal = tree.nodes["levels_start"] >= 0
    tree.evidence["log_p_global"][nominal] = tree.evidence["log_p_adjusted"][nominal]
    tree.evidence["log_p_search"][nominal] = np.inf
    single.tree_ = tree
    single.estimates_ = single._read_leaves(forest, member.summaries[order], member.entries)
    return single
