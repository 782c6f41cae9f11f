"""Trees that find groups in which a treatment's effect differs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from stattrees.estimators.base import parameters
from stattrees.estimators.significance import SHARED_PARAMETERS, SignificanceTree
from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.sample import Sample
from stattrees.inputs.settings import one_of
from stattrees.inputs.table import as_vector
from stattrees.inputs.targets import Classes, Numbers, OutcomeType
from stattrees.stats.interaction import Interaction
from stattrees.stats.main_effects import IDENTITY, LOG, LOGIT, breslow, fitted_means
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree

# The scales of an effect, for each kind of outcome. The first is the default.
EFFECTS: dict[Any, tuple[str, ...]] = {
    "survival": ("hazard_ratio",),
    "classes": ("odds_ratio", "risk_ratio", "risk_difference"),
    "numbers": ("mean_difference",),
}
_LINKS = {"hazard_ratio": LOG, "risk_ratio": LOG, "odds_ratio": LOGIT}


@parameters(SHARED_PARAMETERS)
class TreatmentTree(SignificanceTree):
    """A tree grown by tests of the interaction between a treatment and each predictor.

    The tests adjust for the predictors' main effects, so a merely prognostic one causes no split.
    Nodes are split from 100 cases, into branches of at least 50.

    Parameters
    ----------
    effect : str, optional
        "hazard_ratio" for survival; "odds_ratio", "risk_ratio" or "risk_difference" for two
        classes, of which the second is counted; "mean_difference" for numbers. By default the
        first that suits. An effect that is constant on one scale varies on another.
    control : optional
        The reference arm. By default one labelled like "placebo" or "control", or else the first.
    {shared}
    """

    _takes_design = False
    _takes_in_outcome = ("entry",)
    _no_variation = "an arm has too few cases or no variation"

    effect: str | None = None
    control: Any = None
    min_samples_split: float = 100
    min_samples_leaf: float = 50
    test = "interaction"

    @property
    def _outcome(self) -> OutcomeType:  # type: ignore[override]
        effect = self.effect or self.effect_
        one_of("effect", effect, sum(EFFECTS.values(), ()))
        return next(kind for kind, effects in EFFECTS.items() if effect in effects)

    def fit(
        self, X: Any, y: Any, *, treatment: Any = None, freq_weight: Any = None, **design: Any
    ) -> Self:
        """Fit the tree. `treatment` gives each row's arm, and must not be among the predictors."""
        self._refuse_design(**design)
        if treatment is None:
            raise InputError("TreatmentTree needs each row's arm: fit(X, y, treatment=...).")
        if isinstance(X, pd.DataFrame) and getattr(treatment, "name", None) in list(X.columns):
            raise InputError(f"The treatment {treatment.name!r} is also in X. Drop it from X.")
        self.effect_ = self.effect or EFFECTS[_kind_of_outcome(y)][0]
        if (self._outcome == "survival") != (_kind_of_outcome(y) == "survival"):
            suitable = listed(EFFECTS[_kind_of_outcome(y)])
            raise InputError(f"effect={self.effect!r} does not suit this outcome. Use {suitable}.")
        return self._fit_sample(self._sample(X, y, freq_weight, treatment=treatment))

    def predict(self, X: Any) -> np.ndarray:
        """The treatment's effect in each row's node, on the scale of `effect_`."""
        nodes = self.apply(X)
        return self._node_predictions()[nodes]

    def _node_predictions(self) -> np.ndarray:
        return self.estimates_.effects[:, 0]

    def _sample(self, X: Any, y: Any, freq_weight: Any = None, **options: Any) -> Sample:
        return super()._sample(X, y, freq_weight, control=self.control, **options)

    def _statistic(self, sample: Sample, max_groups: int) -> Interaction:
        assert sample.arms is not None
        y, link, expected = _as_numbers(sample), _LINKS.get(self.effect_, IDENTITY), None
        if self._outcome == "survival":
            outcome = sample.survival
            expected = breslow(outcome.time, outcome.event, outcome.entry, sample.counts)
        elif self._outcome == "numbers":
            y = y - np.median(y)
        codes, treated = sample.codes(Binning(None)), sample.arms.treated
        fitted = fitted_means(codes, sample.usable, treated, y, sample.counts, link, expected)
        return Interaction.of(y, fitted, treated, sample.counts, link)

    def _estimates(self, sample: Sample, tree: Tree, reached: Reached) -> EffectEstimates:
        return EffectEstimates.of(tree, reached, sample, self.effect_, _as_numbers(sample))


def _kind_of_outcome(y: Any) -> OutcomeType:
    column = as_vector(y, "y").column
    if getattr(column.dtype, "names", None):
        return "survival"
    values = pd.Series(column).infer_objects()
    return "numbers" if values.dtype.kind in "iuf" and values.nunique() > 2 else "classes"


def _as_numbers(sample: Sample) -> np.ndarray:
    outcome = sample.outcome
    if isinstance(outcome, Numbers):
        return outcome.values
    if not isinstance(outcome, Classes):
        return outcome.event.astype(float)
    if len(outcome.labels) != 2:
        raise InputError(
            f"A treatment's effect on classes needs two of them, and {outcome.name!r} has "
            f"{listed(outcome.labels)}. Make it an outcome with two classes."
        )
    return outcome.codes.astype(float)
