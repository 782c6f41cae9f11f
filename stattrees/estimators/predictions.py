"""Predictions of a single tree, for each kind of outcome."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.outcomes import Classifier, Regressor, StepFunction, SurvivalModel
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import cost_matrix, time_point, time_points
from stattrees.stats.incidence import Incidence
from stattrees.stats.kaplan_meier import KaplanMeier
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.domains import DomainCurve
from stattrees.tree.estimates import ClassEstimates, MeanEstimates, Reached, cheapest_class
from stattrees.tree.mixing import mixed, mixed_curves
from stattrees.tree.tree import Tree


class ClassificationTree(Classifier, SingleTree):
    estimates_: ClassEstimates

    def _estimates(self, sample: Sample, tree: Tree, reached: Reached) -> ClassEstimates:
        costs = cost_matrix(getattr(self, "costs", None), sample.classes.labels)
        return ClassEstimates.of(tree, reached, sample.classes, costs)

    def _node_predictions(self) -> np.ndarray:
        return self.estimates_.predicted

    @property
    def classes_(self) -> np.ndarray:
        return self.estimates_.labels

    def predict(self, X: Any) -> np.ndarray:
        """The class of least expected cost in each row's node."""
        nodes = self.apply(X)
        if self.tree_.shares is None:
            return self.estimates_.predicted[nodes]
        shares = mixed(self.tree_, X, nodes, partial(self.estimates_.shares.take, axis=0))
        return self.classes_[cheapest_class(shares, self.estimates_.costs)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of each of `classes_` in each row's node."""
        nodes = self.apply(X)
        return mixed(self.tree_, X, nodes, partial(self.estimates_.shares.take, axis=0))


class RegressionTree(Regressor, SingleTree):
    estimates_: MeanEstimates

    def _estimates(self, sample: Sample, tree: Tree, reached: Reached) -> MeanEstimates:
        return MeanEstimates.of(tree, reached, sample.numbers)

    def _node_predictions(self) -> np.ndarray:
        return self.estimates_.mean

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's node."""
        nodes = self.apply(X)
        return mixed(self.tree_, X, nodes, self.estimates_.mean.take)


class KaplanMeierTree(SurvivalModel, SingleTree):
    estimates_: SurvivalEstimates

    def _estimates(self, sample: Sample, tree: Tree, reached: Reached) -> SurvivalEstimates:
        return SurvivalEstimates.of(tree, reached, sample.survival)

    def _node_predictions(self) -> np.ndarray:
        return self.estimates_.risk

    def leaves(self, times: Any = (), horizon: float | None = None) -> pd.DataFrame:
        """One row per leaf: events, median, survival at `times` and restricted mean.

        Intervals are at 95%. A median that is not reached is NaN. The restricted mean runs to
        `horizon`, by default the latest time up to which every leaf's curve is known.
        """
        horizon = None if horizon is None else time_point("horizon", horizon)
        return self._leaves(times=time_points(times), horizon=horizon)

    def curve(self, node: int) -> pd.DataFrame:
        """A node's Kaplan-Meier curve at each of its times, with Greenwood's 95% interval."""
        check_is_fitted(self)
        curve = self.estimates_.curve(self.tree_.check_node(node))
        table = curve.table
        counts = {"at_risk": table.at_risk, "events": table.events, "censored": table.censored}
        others = {"competing": table.competing, "entered": table.entered}
        counts |= {name: values for name, values in others.items() if values is not None}
        low, high = curve.interval_at(table.time)
        frame = pd.DataFrame(
            {"time": table.time}
            | {name: values.round().astype(np.int64) for name, values in counts.items()}
            | {"survival": curve.at(table.time), "survival_low": low, "survival_high": high}
        )
        if table.competing is not None:
            incidence = Incidence(table)
            frame["incidence"] = incidence.at(table.time)
            frame["incidence_low"], frame["incidence_high"] = incidence.interval_at(table.time)
        return frame

    def predict(self, X: Any) -> np.ndarray:
        """Risk: the event rate of each row's node, relative to that of the training sample.

        Under competing risks it is the node's cumulative incidence, averaged over the event times.
        """
        nodes = self.apply(X)
        return mixed(self.tree_, X, nodes, self.estimates_.risk.take)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Kaplan-Meier survival, rows by times. A curve stays level beyond its follow-up."""
        points = time_points(times)
        read = partial(self._per_node, read=lambda curve: curve.at(points))
        return mixed(self.tree_, X, self.apply(X), read)

    def predict_incidence(self, X: Any, times: Any, competing: bool = False) -> np.ndarray:
        """The chance of the event, or of a `competing` one, by each time (Aalen-Johansen)."""
        points = time_points(times)

        def incidence(curve: KaplanMeier) -> np.ndarray:
            table = curve.weighted if isinstance(curve, DomainCurve) else curve.table
            return Incidence(table, competing).at(points)

        return mixed(self.tree_, X, self.apply(X), partial(self._per_node, read=incidence))

    def predict_cumulative_hazard(self, X: Any, times: Any) -> np.ndarray:
        """The Nelson-Aalen estimate, rows by times."""
        points = time_points(times)
        read = partial(self._per_node, read=lambda curve: curve.cumulative_hazard_at(points))
        return mixed(self.tree_, X, self.apply(X), read)

    def predict_survival_function(self, X: Any) -> np.ndarray:
        """One callable curve per row, as scikit-survival returns them."""
        read = partial(
            self._per_node,
            read=lambda curve: StepFunction(curve.table.time, curve.at(curve.table.time)),
        )
        return mixed_curves(self.tree_, X, self.apply(X), read)

    def _per_node(self, nodes: np.ndarray, read: Callable[[KaplanMeier], Any]) -> np.ndarray:
        reached = np.bincount(nodes, minlength=len(self.tree_)) > 0
        answers = np.array([read(self.estimates_.curve(int(k))) for k in np.flatnonzero(reached)])
        return answers.take((np.cumsum(reached) - 1)[nodes], axis=0)
