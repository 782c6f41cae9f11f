"""The first trees: AID (Morgan and Sonquist 1963) and THAID (Morgan and Messenger 1973)."""

import heapq
import math
from numbers import Real

import numpy as np
import pandas as pd

from stattrees.estimators.base import parameters
from stattrees.estimators.impurity import SHARED_PARAMETERS, ImpurityTree
from stattrees.estimators.predictions import ClassificationTree, RegressionTree
from stattrees.growth.stepwise import Grower
from stattrees.growth.stopping import Stop
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of, whole_number
from stattrees.stats.impurity import CRITERIA, Impurity
from stattrees.stats.squares import Squares
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree

# A gain below this share of the whole is rounding error.
_NO_GAIN = 1e-12


@parameters(SHARED_PARAMETERS)
class AIDRegressor(RegressionTree, ImpurityTree):
    """The Automatic Interaction Detector, which always splits the most varied group next.

    Branches hold at least 25 cases by default. Ordered predictors are cut in their order
    ("monotonic"), and nominal ones in any way ("free").

    Parameters
    ----------
    reducibility : float, default 0.008
        A split must explain this share of the whole sample's sum of squares.
    max_splits : int, default 25
    {shared}
    """

    criterion = "squares"
    min_samples_leaf: float = 25
    reducibility: float = 0.008
    max_splits: int = 25

    def nodes(self) -> pd.DataFrame:
        """One row per node. `step` numbers the splits in the order in which they were made."""
        table = super().nodes()
        steps = {node: step for step, node in enumerate(self._split_order(), start=1)}
        return table.assign(step=table["node"].map(steps).astype("Int64"))

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Squares:
        return Squares.of(sample.numbers.values, counts, weights)

    def _threshold(self, sample: Sample) -> float:
        if not (isinstance(self.reducibility, Real) and 0 <= self.reducibility <= 1):
            raise InputError(f"reducibility is {self.reducibility!r}. Give a share from 0 to 1.")
        y, weights = sample.numbers.values, sample.row_weights
        total = weights @ (y - np.average(y, weights=weights)) ** 2
        return -math.log(max(self.reducibility, _NO_GAIN) * total or 1.0)

    def _split_order(self) -> list[int]:
        """A group's split does not depend on when it is made, so the order can be found after."""
        order, waiting = [], [(0.0, 0)]
        while waiting:
            _, node = heapq.heappop(waiting)
            if not self.tree_.is_leaf[node]:
                order.append(node)
                for child in self.tree_.children(node):
                    heapq.heappush(waiting, (-self.estimates_.squares[child], child))
        return order

    def _prune(self, sample: Sample, grower: Grower, tree: Tree, reached: Reached) -> None:
        too_late = self._split_order()[whole_number("max_splits", self.max_splits, 0) :]
        self._cut_in_place(too_late, Stop.MAX_SPLITS)


@parameters(SHARED_PARAMETERS)
class THAIDClassifier(ClassificationTree, ImpurityTree):
    """AID for a nominal target: by default four levels deep, with 25 cases in a branch.

    Parameters
    ----------
    criterion : {"delta", "theta", "belson"}, default "delta"
        Theta is the share of cases in their branch's commonest class. Delta is the sum of the
        absolute differences between counts and their expected values. Belson's criterion is one
        such difference, for two classes.
    {shared}
    """

    criterion: str = "delta"
    max_depth: int | None = 4
    min_samples_leaf: float = 25

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Impurity:
        name, n_classes = (
            one_of("criterion", self.criterion, CRITERIA[4:]),
            len(sample.classes.labels),
        )
        if name == "belson" and n_classes > 2:
            raise InputError(
                f"Belson's criterion takes two classes, and {sample.outcome.name!r} has "
                f"{n_classes}. Use criterion='delta', which extends it."
            )
        return Impurity.of(name, sample.classes.codes, n_classes, counts, weights)

    def _threshold(self, sample: Sample) -> float:
        return -math.log(_NO_GAIN * sample.row_weights.sum())
