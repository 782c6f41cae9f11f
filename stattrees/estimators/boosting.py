"""Boosting: a loop around the existing trees."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import WeightedModel, generator, parameters
from stattrees.estimators.cart import CARTClassifier
from stattrees.estimators.gradient import Objective, ResidualTrees
from stattrees.estimators.impurity import ImpurityTree
from stattrees.estimators.outcomes import Classifier, Regressor
from stattrees.estimators.predictions import ClassificationTree
from stattrees.growth.folding import CaseDraws
from stattrees.growth.stopping import Limits
from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import cases, one_of, share, whole_number
from stattrees.tree.ensemble import Ensemble, leaves_of
from stattrees.tree.estimates import cheapest_class
from stattrees.tree.tree import Tree

_SHARED_PARAMETERS = """
    n_estimators : int, default 100
    learning_rate : float, optional
        The share of each step that is taken: by default 0.1, or 1 in AdaBoost.
    max_depth : int or None, default 3
    min_samples_leaf : int or float, default 5
    alpha : float, optional
        Split only if the winner's p-value, adjusted for its own search, is at most this.
    n_bins : int, default 255
    subsample : float, default 1.0
        The share of the cases that each round draws, without replacement.
    n_iter_no_change : int, optional
        Stop when so many rounds have not lowered the loss on held-out cases, and keep the best.
    validation_fraction : float, default 0.1
        The share of the cases held out for that.
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.
    random_state : int or RandomState, optional
"""
_GRADIENT_ONLY = (
    "max_depth",
    "min_samples_leaf",
    "alpha",
    "n_bins",
    "subsample",
    "n_iter_no_change",
)


@parameters()
class Boosted(WeightedModel):
    n_estimators: int = 100
    learning_rate: float | None = None
    max_depth: int | None = 3
    min_samples_leaf: float = 5
    alpha: float | None = None
    n_bins: int = 255
    subsample: float = 1.0
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    scales: dict[Any, str] | None = None
    random_state: Any = None

    def _rate(self, usual: float) -> float:
        return usual if self.learning_rate is None else share("learning_rate", self.learning_rate)

    def _draws(self, sample: Sample, codes: Any) -> CaseDraws:
        seed = generator(self.random_state).randint(2**31)
        return CaseDraws(codes, sample.outcome, sample.counts, seed)

    def _fit(self, sample: Sample) -> None:
        codes = sample.codes(Binning(whole_number("n_bins", self.n_bins, 2, 1000)))
        depth = math.inf if self.max_depth is None else whole_number("max_depth", self.max_depth, 1)
        min_leaf = cases("min_samples_leaf", self.min_samples_leaf, sample.counts.sum())
        log_alpha = 0.0 if self.alpha is None else math.log(share("alpha", self.alpha))
        grower = ResidualTrees(sample, codes, Limits(float(depth), 0.0, min_leaf), log_alpha)
        draws, held_out, patience = self._draws(sample, codes), 0 * sample.counts, math.inf
        if self.n_iter_no_change is not None:
            patience = whole_number("n_iter_no_change", self.n_iter_no_change, 1)
            held_out = draws.share(
                sample.counts, share("validation_fraction", self.validation_fraction)
            )
            if not 0 < held_out.sum() < sample.counts.sum():
                raise InputError("validation_fraction leaves no cases on one side. Change it.")
        training, tested = sample.counts - held_out, np.flatnonzero(held_out)
        per_case = sample.row_weights / sample.counts

        objective, rate = Objective.of(sample), self._rate(0.1)
        start = objective.start(training * per_case)
        scores, trees, steps = np.tile(start, (len(training), 1)), [], []
        least_loss, n_best = math.inf, 0
        for n_rounds in range(1, whole_number("n_estimators", self.n_estimators, 1) + 1):
            grower.use(draws.share(training, share("subsample", self.subsample)))
            residuals, curvature = objective.slopes(scores)
            for k in range(len(start)):
                own = None if curvature is None else curvature[:, k]
                tree, step, leaf = grower.grow(residuals[:, k], own)
                scores[:, k] += (rate * step).take(leaf)
                trees.append(tree)
                steps.append(np.outer(rate * step, np.arange(len(start)) == k))
            loss = objective.loss(scores, tested) @ (held_out[tested] * per_case[tested])
            if loss < least_loss or not len(tested):
                least_loss, n_best = loss, n_rounds
            if n_rounds - n_best >= patience:
                break
        kept = slice(n_best * len(start))
        self.ensemble_ = Ensemble(sample.schema, start, trees[kept], steps[kept])
        self.n_estimators_, self.algorithm_ = n_best, "gradient"

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.ensemble_.scores(X)

    def __str__(self) -> str:
        from stattrees.output.other_text import boosted_text

        return boosted_text(self) if self.__sklearn_is_fitted__() else repr(self)


@parameters(_SHARED_PARAMETERS)
class BoostedRegressor(Regressor, Boosted):
    """Gradient boosting of squared error, with trees whose predictors compete on p-values.

    Parameters
    ----------
    {shared}
    """

    def predict(self, X: Any) -> np.ndarray:
        """The training mean, plus each tree's step for the row."""
        return self._scores(X)[:, 0]


@parameters(_SHARED_PARAMETERS)
class BoostedClassifier(Classifier, Boosted):
    """Gradient boosting of log loss, or AdaBoost over any of the classification trees.

    Parameters
    ----------
    estimator : classification tree, optional
        The tree that AdaBoost fits in each round, with its own settings; by default a CART stump.
    algorithm : {"gradient", "adaboost", "resampling"}, optional
        "adaboost" reweights the cases, and "resampling" draws them by those weights (arcing).
        By default "adaboost" if `estimator` is given, and otherwise "gradient".
    {shared}
    """

    estimator: Any = None
    algorithm: str | None = None

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`. AdaBoost's tend towards 0 and 1."""
        scores = self._scores(X)
        if scores.shape[1] < len(self.classes_):
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return softmax(scores, axis=1)

    def _sample(self, X: Any, y: Any, freq_weight: Any = None, **options: Any) -> Sample:
        if getattr(self.estimator, "scales", None):
            raise InputError("Give scales to BoostedClassifier itself, not to its estimator.")
        missing = getattr(self.estimator, "missing", "branch")
        return super()._sample(X, y, freq_weight, **{"missing": missing} | options)

    def _fit(self, sample: Sample) -> None:
        self.classes_ = sample.classes.labels
        usual = "gradient" if self.estimator is None else "adaboost"
        algorithm = one_of(
            "algorithm", self.algorithm or usual, ("gradient", "adaboost", "resampling")
        )
        if algorithm != "gradient":
            self._adaboost(sample.remembering_codes(), resampling=algorithm == "resampling")
            self.algorithm_ = algorithm
        elif self.estimator is None:
            super()._fit(sample)
        else:
            raise InputError("Gradient boosting grows its own trees. Leave estimator out.")

    def _base(self) -> Any:
        for name in _GRADIENT_ONLY:
            if getattr(self, name) != getattr(Boosted, name):
                raise InputError(
                    f"{name} applies to gradient boosting. For AdaBoost, set it in estimator."
                )
        if self.estimator is None:
            return CARTClassifier(max_depth=1, ccp_alpha=0.0, missing="branch")
        if not isinstance(self.estimator, ClassificationTree):
            raise InputError(
                f"estimator is {self.estimator!r}. Give one of stattrees' classification trees."
            )
        return clone(self.estimator)

    def _adaboost(self, sample: Sample, resampling: bool) -> None:
        """SAMME (Zhu and others 2009), which is AdaBoost for two classes."""
        base, n_classes, rate = self._base(), len(self.classes_), self._rate(1.0)
        values = np.array([sample.values(j) for j in range(len(sample.schema.predictors))])
        position, n_cases = np.arange(len(values), dtype=np.uint32), sample.counts.sum()
        draws = self._draws(sample, sample.codes(Binning(None))) if resampling else None
        trees: list[Tree] = []
        weights, steps = sample.row_weights, []
        for _ in range(whole_number("n_estimators", self.n_estimators, 1)):
            weights = np.maximum(weights * (n_cases / weights.sum()), 1e-9 * sample.counts)
            if draws:
                base._fit(replace(sample, counts=draws.by_weight(weights), weights=None))
            elif isinstance(base, ImpurityTree):
                base._fit(replace(sample, weights=weights / sample.counts))
            else:
                # The tests see weights as counts. They guide the search, and are never reported.
                base._fit(replace(sample, counts=weights, weights=None))
            votes = cheapest_class(base.estimates_.shares, base.estimates_.costs)
            wrong = votes[leaves_of(base.tree_, values, position)] != sample.classes.codes
            error = float(np.clip(weights @ wrong / weights.sum(), 1e-10, 1 - 1e-10))
            say = rate * math.log((1 - error) / error * max(n_classes - 1, 1))
            if say > 1e-9 or not trees:
                trees.append(replace(base.tree_, candidates={}))
                steps.append(max(say, 1e-9) / max(n_classes - 1, 1) * np.eye(n_classes)[votes])
                weights = weights * np.exp(say * wrong)
            if not wrong.any() or (say <= 1e-9 and not draws):
                break
        self.ensemble_ = Ensemble(sample.schema, np.zeros(n_classes), trees, steps)
        self.n_estimators_ = len(trees)
