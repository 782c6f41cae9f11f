"""`analyze`, and the study that it returns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import pandas as pd

from stattrees.analysis.choice import choose_model, declared_scales, restrict_to
from stattrees.analysis.roles import Roles, as_names, check_columns, choose_predictors
from stattrees.inputs.errors import DataWarning, InputError, listed
from stattrees.inputs.files import read
from stattrees.inputs.settings import time_points


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A fitted model together with its rows. `print` it for a summary.

    Attributes
    ----------
    model : estimator
        Holds aggregates only, so it can be shared without the rows.
    data : DataFrame
        The columns used.
    predictors : list
    notices : list of str
        Every row and column left out, with the reason, and every choice made unasked.
    """

    model: Any
    data: pd.DataFrame
    roles: Roles
    predictors: list[Any]
    notices: list[str]

    def nodes(self) -> pd.DataFrame:
        """One row per node, with its test or its reason for stopping."""
        return self.model.nodes()

    def leaves(self, **options: Any) -> pd.DataFrame:
        """One row per leaf. Survival trees take `times` and `horizon`."""
        return self.model.leaves(**options)

    def candidates(self, node: int = 0) -> pd.DataFrame:
        """One row per predictor tried at a node, best first."""
        return self.model.candidates(node)

    def collapse(self, *nodes: int) -> "Analysis":
        """The same study with the given nodes as leaves."""
        return replace(self, model=self.model.collapse(*nodes))

    def summary(self, times: Sequence[float] = ()) -> str:
        """The printout, with survival at the given times if the outcome is a survival time."""
        from stattrees.output.text import tree_text

        if len(points := time_points(times)) and self.roles.time is None:
            raise InputError("times applies to a survival outcome only. Leave it out.")
        return tree_text(self.model, self.notices, points.tolist())

    def __repr__(self) -> str:
        return self.summary()


def analyze(
    data: pd.DataFrame | str | PathLike[str],
    *,
    target: Any = None,
    time: Any = None,
    event: Any = None,
    event_value: Any = None,
    censored: Any = None,
    predictors: Any = None,
    exclude: Any = None,
    survey_weight: Any = None,
    freq_weight: Any = None,
    strata: Any = None,
    cluster: Any = None,
    model: Any = None,
    **settings: Any,
) -> Analysis:
    """Fit a model to named columns of a table.

    Parameters
    ----------
    data : DataFrame or path
    target : str, optional
        A class or numeric outcome. For a survival outcome give `time` and `event` instead.
    time, event : str, optional
        The follow-up time, and the status at that time.
    event_value, censored : optional
        The status codes that mean an event, and censoring. See `surv`.
    predictors, exclude : list of str, optional
        By default every column without a role is a predictor, except identifiers and copies of
        the outcome. Columns named in `predictors` are used without that screening.
    survey_weight, freq_weight, strata, cluster : str, optional
        Columns passed to the model's `fit`.
    model : estimator or {"tree", "spss"}, optional
        By default the significance tree that suits the outcome. An estimator is copied.
    **settings
        Parameters of the model, such as `max_depth`. `scales` may also name the target.

    Examples
    --------
    >>> study = analyze("data/titanic.csv", target="survived", max_depth=1)
    >>> study.leaves()["rule"].tolist()
    ['sex = female', 'sex = male']
    """
    roles = Roles(
        target, time, event, event_value, censored, survey_weight, freq_weight, strata, cluster
    )
    scales = declared_scales(model, settings.pop("scales", None))
    named = [column for _, column in roles.columns()] + list(scales)
    frame, notices = _load(data, named, predictors, as_names(exclude))
    roles.check(frame)
    check_columns(frame, list(scales), "scales")
    model, choice = choose_model(frame, roles, model, scales.get(target), settings)
    y = roles.outcome(frame, model._outcome == "classes" and target in scales)
    chosen, screened = choose_predictors(frame, roles, y, model._outcome, predictors, exclude)
    restrict_to(model, chosen, frame, scales)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the study prints them
        model.fit(frame[chosen], y, **roles.weights(frame))
    if time is not None:
        model.outcome_name_ = str(time)
    used = frame[chosen + [column for _, column in roles.columns()]]
    return Analysis(model, used, roles, chosen, choice + notices + screened + model.notices_)


def _load(
    data: Any, named: list[Any], predictors: Any, exclude: list[Any]
) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(data, pd.DataFrame):
        if data.columns.has_duplicates:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise InputError(f"Several columns are named {listed(repeated)}. Rename them.")
        check_columns(data, exclude, "exclude")
        return data, list(data.attrs.get("notices", []))
    if not isinstance(data, str | PathLike):
        raise InputError(f"data is a {type(data).__name__}. Give a DataFrame or a file's path.")
    use = None if predictors is None else named + as_names(predictors)
    wanted = use or named
    frame = read(data, use, [name for name in exclude if name not in wanted])
    return frame, list(frame.attrs.get("notices", []))
