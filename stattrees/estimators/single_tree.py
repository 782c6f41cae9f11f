"""What all single trees share."""

import copy
import math
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import Model
from stattrees.growth.stopping import Limits, Stop
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import cases, whole_number
from stattrees.tree.estimates import Reached
from stattrees.tree.routing import route
from stattrees.tree.tables import candidates_table, identity_columns, nodes_table
from stattrees.tree.tree import Tree


class SingleTree(Model):
    """A fitted tree's tables, routing and editing."""

    tree_: Tree
    estimates_: Any
    max_depth: Any
    min_samples_split: Any
    min_samples_leaf: Any

    def _limits(self, sample: Sample) -> Limits:
        n_cases = sample.counts.sum()
        depth = math.inf if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)
        return Limits(
            float(depth),
            cases("min_samples_split", self.min_samples_split, n_cases),
            cases("min_samples_leaf", self.min_samples_leaf, n_cases),
        )

    def apply(self, X: Any) -> np.ndarray:
        """The node in which each row ends: a leaf, unless one of its levels is unseen."""
        check_is_fitted(self)
        return route(self.tree_, X)

    def nodes(self) -> pd.DataFrame:
        """One row per node, breadth-first from 0, with its test or its reason for stopping."""
        check_is_fitted(self)
        return nodes_table(self.tree_, self._no_variation)

    def leaves(self) -> pd.DataFrame:
        """One row per leaf, with its rule and estimates, and 95% intervals."""
        return self._leaves()

    def _leaves(self, **options: Any) -> pd.DataFrame:
        check_is_fitted(self)
        leaves = self.tree_.leaves
        estimates = self.estimates_.columns(leaves, **options)
        return pd.DataFrame(identity_columns(self.tree_, leaves) | estimates)

    def candidates(self, node: int = 0) -> pd.DataFrame:
        """One row per predictor tried at a node, best first. Empty if none was tried."""
        check_is_fitted(self)
        return candidates_table(self.tree_, self.tree_.check_node(node))

    def collapse(self, *nodes: int) -> Self:
        """A copy of the tree in which the given nodes are leaves. Later nodes are renumbered."""
        check_is_fitted(self)
        smaller = copy.copy(self)
        smaller._cut_in_place([self.tree_.check_node(node) for node in nodes], Stop.BY_HAND)
        return smaller

    def plot(
        self, path: str | PathLike[str] | None = None, max_depth: int | None = None, **options: Any
    ) -> Any:
        """The tree as a matplotlib Figure, with a panel for each leaf on shared axes.

        Parameters
        ----------
        path : str, optional
            Also write the figure to this .png, .svg or .pdf file.
        max_depth : int, optional
            Draw this many levels of splits. By default a large tree is cut, and says so.
        layout : {"down", "right"}, optional
            By default "down" if the leaves fit across a page.
        outcome_label : str, optional
            The name of the outcome or the time, such as "Days since surgery".
        times : list of float, optional
            At which survival curves have ticks and numbers at risk.
        caption : bool, default True
            Whether to explain the panels and the method under the figure.
        """
        from stattrees.output.figures.tree import plot_tree

        return plot_tree(self, path, max_depth, **options)

    def to_sql(
        self, dialect: str = "sqlite", table: Any = "data", *, keep: Any = (), codes: bool = True
    ) -> str:
        """A SELECT that yields `node` and `prediction` for each row of a table.

        Parameters
        ----------
        dialect : {"sqlite", "postgresql", "duckdb"}
        table : str, or (schema, table)
        keep : list of str
            Columns to pass through, such as an identifier.
        codes : bool, default True
            Whether columns that had value labels hold the codes, or else the labels.
        """
        return self._scoring_code().to_sql(self, dialect, table, keep, codes)

    def to_sas(self, *, codes: bool = True) -> str:
        """Statements for a SAS DATA step that add `node` and `prediction`."""
        return self._scoring_code().to_sas(self, codes)

    def to_spss(self, *, codes: bool = True) -> str:
        """SPSS syntax that adds `node` and `prediction`."""
        return self._scoring_code().to_spss(self, codes)

    def to_python(self, *, codes: bool = True) -> str:
        """The source of `node(row)` and `predict(row)`, which need the standard library only."""
        return self._scoring_code().to_python(self, codes)

    def to_dot(self) -> str:
        """The tree in Graphviz's DOT language."""
        return self._scoring_code().to_dot(self)

    def _scoring_code(self) -> Any:
        from stattrees.output import scoring_code

        check_is_fitted(self)
        return scoring_code

    def _node_predictions(self) -> np.ndarray:
        raise NotImplementedError

    def _cut_in_place(self, new_leaves: Any, reason: Stop) -> np.ndarray:
        """Make leaves of some nodes, and return the old numbers of the nodes that remain."""
        self.tree_, kept = self.tree_.cut_back(new_leaves, reason)
        self.estimates_ = self.estimates_.cut_back(self.tree_, kept)
        return kept

    def _estimates(self, sample: Sample, tree: Tree, reached: Reached) -> Any:
        raise NotImplementedError

    def __str__(self) -> str:
        from stattrees.output.tree_text import tree_text

        return tree_text(self) if self.__sklearn_is_fitted__() else repr(self)
