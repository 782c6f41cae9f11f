"""What all estimators share."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from stattrees.inputs.errors import DataWarning, InputError
from stattrees.inputs.sample import Sample, make_sample
from stattrees.inputs.settings import whole_number
from stattrees.inputs.targets import read_target

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(shared_documentation: str = "") -> Callable[[Class], Class]:
    """Write the constructor that scikit-learn needs from a class's annotated attributes.

    The shared documentation takes the place of the line "{shared}" in the class's own.
    """

    def decorate(cls: Class) -> Class:
        own = inspect.cleandoc(cls.__doc__ or "")
        cls.__doc__ = own.replace("{shared}", inspect.cleandoc(shared_documentation))
        return dataclass(kw_only=True, repr=False, eq=False)(cls)  # type: ignore[return-value]

    return decorate


def generator(random_state: Any) -> np.random.RandomState:
    if not isinstance(random_state, np.random.RandomState | None):
        whole_number("random_state", random_state, 0, 2**32 - 1)
    return check_random_state(random_state)


class Model(BaseEstimator):
    """Turns the user's table into a `Sample`, and hands that to `_fit`."""

    _outcome: ClassVar[Literal["classes", "numbers", "survival"]]
    _no_variation: ClassVar[str]  # why a node whose outcome does not vary is a leaf
    _takes_design: ClassVar[bool] = False
    _takes_in_outcome: ClassVar[tuple[str, ...]] = ()
    scales: Any
    predict: Callable[..., np.ndarray]

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        survey_weight: Any = None,
        freq_weight: Any = None,
        strata: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array
            Predictors as they are: numbers, text, categoricals, dates, with missing values.
        y : Series or array
            The outcome. For survival, the result of `stattrees.surv`.
        freq_weight : array, optional
            Whole numbers. A row with weight 3 counts exactly as three rows.
        survey_weight, strata, cluster : array, optional
            A survey design: sampling weights on any scale, and each row's stratum and primary
            sampling unit. Tests and intervals are then design-based.
        """
        design = {"survey_weight": survey_weight, "strata": strata, "cluster": cluster}
        if not self._takes_design:
            self._refuse_design(**design)
        return self._fit_sample(self._sample(X, y, freq_weight, **design))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, without any training rows, for `stattrees.load`."""
        from stattrees.output.storage import save

        save(self, path)

    def _refuse_design(self, **design: Any) -> None:
        for name, value in design.items():
            if value is not None:
                raise InputError(
                    f"{type(self).__name__} cannot honour {name}: it has no design-based tests. "
                    "Do not pass sampling weights as freq_weight, which would make them look "
                    "like extra cases."
                )

    def _sample(self, X: Any, y: Any, freq_weight: Any = None, **options: Any) -> Sample:
        options |= {"freq_weight": freq_weight, "scales": self.scales, "spss": self._as_spss()}
        return make_sample(X, y, self._outcome, **options)

    def _check_outcome(self, sample: Sample) -> None:
        for part in ("entry", "competing"):
            if getattr(sample.outcome, part, None) is None:
                continue
            if part not in self._takes_in_outcome:
                raise InputError(f"{type(self).__name__} cannot honour {part}. SurvivalTree can.")
            if sample.design is not None:
                raise InputError(
                    f"There are no design-based estimates with {part}. Leave out either that, or "
                    "survey_weight, strata and cluster."
                )

    def _fit_sample(self, sample: Sample) -> Self:
        self._check_outcome(sample)
        self._fit(sample)
        self._describe(sample)
        if sample.notices:
            warnings.warn(" ".join(sample.notices), DataWarning, stacklevel=3)
        return self

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, weights: Any) -> float:
        """A metric of outcomes and predictions, over the rows whose outcome is known."""
        predicted = self.predict(X)
        target, missing = read_target(y, self._outcome)
        target.check_matches("X", len(predicted), None)
        if missing.any():
            notice = f"The score leaves out {missing.sum():,} rows whose outcome is missing."
            warnings.warn(notice, DataWarning, stacklevel=3)
        known = np.asarray(target.column[~missing])
        if known.dtype == object:
            known = pd.Series(known).infer_objects().to_numpy()
        weights = None if weights is None else np.asarray(weights)[~missing]
        return float(metric(known, predicted[~missing], sample_weight=weights))

    def _as_spss(self) -> bool:
        return False

    def _fit(self, sample: Sample) -> None:
        raise NotImplementedError

    def _describe(self, sample: Sample) -> None:
        self.schema_, self.notices_ = sample.schema, list(sample.notices)
        self.outcome_name_ = sample.outcome.name
        self.n_features_in_ = len(sample.schema.predictors)
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if sample.schema.named:
            self.feature_names_in_ = np.array([p.name for p in sample.schema.predictors], object)

    @property
    def predictors_used_(self) -> np.ndarray:
        """The positions of the predictors that predictions depend on."""
        parts = (vars(self).get(name) for name in ("tree_", "forest_", "ensemble_", "rule_list_"))
        if (part := next((part for part in parts if part is not None), None)) is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet.")
        return part.predictors_used

    def _repr_html_(self) -> str | None:
        from stattrees.output.report.notebook import model_html

        return model_html(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Notebooks ask this first. `_repr_html_`, if any, replaces scikit-learn's diagram."""
        from stattrees.output.report.notebook import has_display

        return {} if has_display(self) else super()._repr_mimebundle_(**options)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags


class WeightedModel(Model):
    """A model without tests to report, which can therefore take weights in scikit-learn's sense."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        survey_weight: Any = None,
        freq_weight: Any = None,
        strata: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Fit the model.

        `sample_weight` weights the criterion and the estimates, as in scikit-learn, while sizes
        count rows. `freq_weight` is exactly like repeating rows. A survey design is refused.
        """
        self._refuse_design(survey_weight=survey_weight, strata=strata, cluster=cluster)
        return self._fit_sample(self._sample(X, y, freq_weight, sample_weight=sample_weight))
