"""CART (Breiman and others 1984): grow a large tree, then prune by cost and complexity."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch

from stattrees.estimators.base import parameters
from stattrees.estimators.impurity import SHARED_PARAMETERS, ImpurityTree
from stattrees.estimators.predictions import ClassificationTree, KaplanMeierTree, RegressionTree
from stattrees.growth.folding import pruning_folds
from stattrees.growth.stepwise import Grower
from stattrees.growth.stopping import Stop
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of
from stattrees.stats.deviance import Deviance, exposures
from stattrees.stats.impurity import CRITERIA, Impurity
from stattrees.stats.squares import Squares
from stattrees.tree.estimates import Reached
from stattrees.tree.losses import Brier, Loss, PoissonDeviance, SquaredError
from stattrees.tree.pruning import cost_complexity, gains_of_splits, sums_above, typical_penalties
from stattrees.tree.routing import descend_codes
from stattrees.tree.tree import Tree

_CART_PARAMETERS = """
    ccp_alpha : float, optional
        The cost of a leaf, on scikit-learn's scale; 0 prunes nothing. By default the smallest
        subtree whose cross-validated error is within one standard error of the least is kept.
    cv : int or list of (train, test) row positions, optional
        The folds. By default there are 10, but a large sample stops once 10,000 cases have been
        held out, with 1,000 of every class, or 1,000 events.
"""


@parameters()
class Cart(ImpurityTree):
    missing: str = "surrogate"
    ccp_alpha: float | None = None
    cv: Any = None

    def _loss(self, sample: Sample, criterion: Any) -> Loss:
        raise NotImplementedError

    def cost_complexity_pruning_path(self, X: Any, y: Any, **weights: Any) -> Bunch:
        """As in scikit-learn: the `ccp_alphas` at which splits go, and the `impurities` left."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, **weights)
        links = cost_complexity(full.tree_, full.risks_)
        gains = np.cumsum(np.append(0.0, links.block_gain))
        impurities = full.risks_[full.tree_.leaves].sum() + gains
        return Bunch(ccp_alphas=np.append(0.0, links.block_penalty), impurities=impurities)

    def _prune(self, sample: Sample, grower: Grower, tree: Tree, reached: Reached) -> None:
        alpha, loss = self.ccp_alpha, self._loss(sample, grower.splitter.statistic)
        if alpha is not None and not (isinstance(alpha, Real) and alpha >= 0):
            raise InputError(f"ccp_alpha is {alpha!r}. Give a number of zero or more, or None.")
        _, self.risks_ = _fit_nodes(loss, tree, reached)
        self.ccp_alpha_, self.pruning_ = alpha, None
        if alpha == 0:
            return
        links = cost_complexity(tree, self.risks_)
        if alpha is None:
            alphas = typical_penalties(links)
            error, standard_error = self._cross_validate(sample, grower, loss, alphas)
            best = len(error) - 1 - error[::-1].argmin()
            alpha = alphas[np.flatnonzero(error <= error[best] + standard_error[best])[-1]]
            n_leaves = 1 + sums_above(links.penalty, 1.0 * ~tree.is_leaf, alphas).astype(int)
            self.ccp_alpha_ = float(alpha)
            self.pruning_ = pd.DataFrame(
                {"ccp_alpha": alphas, "leaves": n_leaves, "error": error, "se": standard_error}
            )
        self.risks_ = self.risks_[self._cut_in_place(links.penalty <= alpha, Stop.PRUNED)]

    def _cross_validate(
        self, sample: Sample, grower: Grower, loss: Loss, alphas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean held-out loss at each penalty, and its standard error."""
        codes = grower.splitter.codes
        n_folds, folds = pruning_folds(self.cv, sample, codes)
        self.folds_ = n_folds, n_folds
        if len(alphas) == 1:
            return np.zeros(1), np.zeros(1)
        case_weights = np.ones(len(sample.counts)) if sample.weights is None else sample.weights
        sums, tested = np.zeros((2, len(alphas))), 0.0
        for n_used, (training, held_out) in enumerate(folds, start=1):
            self.folds_ = n_used, n_folds
            tested += float(held_out @ case_weights)
            tree, reached = self._grow(sample, grower, training, in_full=False)
            prediction, risks = _fit_nodes(loss, tree, reached)
            rows = np.flatnonzero(held_out)
            ends, weights = descend_codes(tree, codes, rows), (held_out * case_weights)[rows]
            penalty = cost_complexity(tree, risks).penalty
            for total, at_nodes in zip(
                sums, _losses(tree, loss, prediction, rows, ends, weights), strict=True
            ):
                total += at_nodes[0] - sums_above(penalty, gains_of_splits(tree, at_nodes), alphas)
        mean, mean_square = sums / tested
        effective_n = sample.row_weights.sum() ** 2 / (sample.row_weights @ case_weights)
        return mean, np.sqrt((mean_square - mean**2).clip(min=0) / effective_n)


def _fit_nodes(loss: Loss, tree: Tree, reached: Reached) -> tuple[np.ndarray, np.ndarray]:
    """Each node's prediction, and its risk per unit of the whole sample's weight."""
    weights = reached.row_weights
    prediction, risk = loss.fit(tree, reached.leaf, reached.rows, weights)
    return prediction, risk / weights.sum()


def _losses(
    tree: Tree,
    loss: Loss,
    prediction: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Per node, were it a leaf: the sum of its held-out rows' losses, and of their squares."""
    sums = np.zeros((2, len(tree)))
    while len(nodes):
        own = loss.of(prediction[nodes], rows)
        np.add.at(sums[0], nodes, weights * own)
        np.add.at(sums[1], nodes, weights * own**2)
        below_root = nodes > 0
        rows, nodes, weights = rows[below_root], tree.parent[nodes[below_root]], weights[below_root]
    return sums


@parameters(_CART_PARAMETERS + SHARED_PARAMETERS[1:])
class CARTClassifier(ClassificationTree, Cart):
    """A CART classification tree. Missing predictors go by surrogate splits by default.

    Parameters
    ----------
    criterion : {"gini", "entropy", "twoing", "misclassification"}, default "gini"
    {shared}
    """

    criterion: str = "gini"

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Impurity:
        name = one_of("criterion", self.criterion, CRITERIA[:4])
        return Impurity.of(name, sample.classes.codes, len(sample.classes.labels), counts, weights)

    def _loss(self, sample: Sample, criterion: Impurity) -> Loss:
        return Brier(criterion.classes, len(sample.classes.labels), self.criterion)


@parameters(_CART_PARAMETERS + SHARED_PARAMETERS[1:])
class CARTRegressor(RegressionTree, Cart):
    """A CART regression tree. Missing predictors go by surrogate splits by default.

    Parameters
    ----------
    {shared}
    """

    criterion = "squares"

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Squares:
        return Squares.of(sample.numbers.values, counts, weights)

    def _loss(self, sample: Sample, criterion: Squares) -> Loss:
        return SquaredError(criterion.target)


@parameters(_CART_PARAMETERS + SHARED_PARAMETERS[1:])
class CARTSurvivalTree(KaplanMeierTree, Cart):
    """The exponential-deviance tree that rpart grows, with its sizes of 20 and 7 by default.

    Parameters
    ----------
    {shared}
    """

    criterion = "deviance"
    min_samples_split: float = 20
    min_samples_leaf: float = 7

    def _criterion(self, sample: Sample, counts: np.ndarray, weights: np.ndarray) -> Deviance:
        time, event = sample.survival.time, sample.survival.event
        return Deviance.of(exposures(time, event, sample.counts), event, counts, weights)

    def _loss(self, sample: Sample, criterion: Deviance) -> Loss:
        mean_weight = sample.row_weights.sum() / sample.counts.sum()
        return PoissonDeviance(criterion.exposure, criterion.event, mean_weight)
