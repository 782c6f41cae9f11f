"""The three forests, and their predictions."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import parameters
from stattrees.estimators.forests import SHARED_PARAMETERS, RandomForest
from stattrees.estimators.outcomes import Classifier, Regressor, StepFunction, SurvivalModel
from stattrees.growth import life_leaves
from stattrees.growth.canonical import DistinctRows
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import survival_test, time_points
from stattrees.inputs.targets import Classes, Survival
from stattrees.tree.readings import (
    HAZARD,
    SHARES,
    SURVIVAL,
    VOTES,
    LifeCurves,
    Reading,
    Rows,
    Values,
)

# Callable curves are evaluated at no more times than this, so that memory grows with rows only.
MAX_CURVE_TIMES = 1000


@parameters(SHARED_PARAMETERS)
class ForestClassifier(Classifier, RandomForest):
    """A random forest of chi-square trees.

    By default each tree draws 63.2% of the cases, with `max_features="sqrt"`,
    `min_samples_leaf=1` and `cuts="best"`. `alpha="auto"` is 0.3.

    Parameters
    ----------
    {shared}
    """

    min_samples_leaf: float = 1

    def _note_outcome(self, sample: Sample) -> None:
        assert isinstance(sample.outcome, Classes)
        self.classes_ = sample.outcome.labels

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean over the trees of the share of each of `classes_` in a row's leaf."""
        check_is_fitted(self)
        return self._average(X, Rows.of_classes(SHARES, len(self.classes_)))

    def predict_votes(self, X: Any) -> np.ndarray:
        """The share of the trees in which each of `classes_` leads in a row's leaf."""
        check_is_fitted(self)
        return self._average(X, Rows.of_classes(VOTES, len(self.classes_)))


@parameters(SHARED_PARAMETERS)
class ForestRegressor(Regressor, RandomForest):
    """A random forest of F-test trees.

    By default each tree draws 63.2% of the cases, with `max_features="2sqrt"`,
    `min_samples_leaf=3`, `n_bins=255` and `cuts="best"`. `alpha="auto"` is 0.3.

    Parameters
    ----------
    {shared}
    """

    max_features: Any = "2sqrt"
    min_samples_leaf: float = 3
    n_bins: int = 255

    def predict(self, X: Any) -> np.ndarray:
        """The mean over the trees of the mean in a row's leaf."""
        check_is_fitted(self)
        return self._average(X, Values())[:, 0]


@parameters(SHARED_PARAMETERS)
class RandomSurvivalForest(SurvivalModel, RandomForest):
    """A random forest of log-rank trees.

    By default each tree draws half the cases, with `max_features="2sqrt"`, `min_samples_leaf=4`
    and `cuts="auto"`. `alpha="auto"` is 0.15.

    Parameters
    ----------
    {shared}
    test : {"logrank", "gray"}, optional
        As in `SurvivalTree`: under competing risks, the default is Gray's where it applies.
    """

    _takes_in_outcome = ("entry", "competing")
    _usual_alpha, _usual_share = 0.15, 0.5
    test: str | None = None
    max_features: Any = "2sqrt"
    min_samples_leaf: float = 4
    cuts: str = "auto"

    def _note_outcome(self, sample: Sample) -> None:
        assert isinstance(sample.outcome, Survival)
        self.unique_times_ = np.unique(sample.outcome.time)
        self.event_times_ = np.unique(sample.outcome.time[sample.outcome.status > 0])
        self.test_ = survival_test(self.test, sample.outcome)

    def _life_target(self, sample: Sample, rows: DistinctRows) -> life_leaves.LifeTarget | None:
        outcome, test = sample.survival, survival_test(self.test, sample.survival)
        if outcome.entry is None and outcome.competing is None:
            return None
        return life_leaves.LifeTarget.of(outcome.take(rows.first), rows.counts, test == "gray")

    def predict(self, X: Any) -> np.ndarray:
        """Risk: the cumulative hazard, summed over `event_times_`.

        With delayed entry it is averaged over 20 quantiles of the event times. Under competing
        risks, the cumulative incidence takes its place.
        """
        check_is_fitted(self)
        return self._average(X, Values())[:, 0]

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """The mean of the leaves' Kaplan-Meier curves, rows by times."""
        return self._curves(X, life_leaves.EVENT_FREE, times)

    def predict_incidence(self, X: Any, times: Any, competing: bool = False) -> np.ndarray:
        """The chance of the event, or of a `competing` one, by each time (Aalen-Johansen)."""
        check_is_fitted(self)
        if self._timeline is None:
            return (1 - self.predict_survival(X, times)) * (not competing)
        kind = life_leaves.OTHER_INCIDENCE if competing else life_leaves.INCIDENCE
        return self._curves(X, kind, times)

    def predict_cumulative_hazard(self, X: Any, times: Any) -> np.ndarray:
        """The mean of the leaves' Nelson-Aalen estimates, rows by times."""
        return self._curves(X, life_leaves.ANY_HAZARD, times)

    def predict_survival_function(self, X: Any) -> np.ndarray:
        """One callable curve per row. It steps at the event times, or at 1,000 spread over them."""
        check_is_fitted(self)
        places = np.linspace(0, len(self.event_times_) - 1, MAX_CURVE_TIMES).round()
        times = self.event_times_[np.unique(places.astype(np.intp))]
        return np.array([StepFunction(times, row) for row in self.predict_survival(X, times)])

    def _reading(self, kind: int, times: np.ndarray) -> Reading:
        if self._timeline:
            return LifeCurves(kind, self._timeline, times)
        plain = SURVIVAL if kind == life_leaves.EVENT_FREE else HAZARD
        return Rows.of_curves(plain, self.unique_times_, times)

    def _curves(self, X: Any, kind: int, times: Any) -> np.ndarray:
        check_is_fitted(self)
        points = time_points(times)
        ascending, column = np.unique(points, return_inverse=True)
        curves = self._average(X, self._reading(kind, ascending))
        return curves if np.array_equal(ascending, points) else curves[:, column]
