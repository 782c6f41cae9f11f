"""`analyze`: from a table and the names of its columns to a study."""

from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from stattrees.analysis.choice import choose_model, declared_scales, restrict_to
from stattrees.analysis.loading import load, put_on_scale
from stattrees.analysis.predicting import quietly
from stattrees.analysis.roles import Roles, check_columns, choose_predictors, put_in_order
from stattrees.analysis.study import Analysis
from stattrees.inputs.columns import as_list
from stattrees.inputs.labels import variable_of


def analyze(
    data: pd.DataFrame | str | PathLike[str],
    *,
    target: Any = None,
    time: Any = None,
    event: Any = None,
    event_value: Any = None,
    censored: Any = None,
    competing: Any = None,
    entry: Any = None,
    treatment: Any = None,
    predictors: Any = None,
    exclude: Any = None,
    survey_weight: Any = None,
    freq_weight: Any = None,
    strata: Any = None,
    cluster: Any = None,
    model: Any = None,
    sheet: str | int | None = None,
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
    event_value, censored, competing : optional
        The status codes that mean the event, censoring, and a competing event. See `surv`.
    entry : str, optional
        The time at which each case came under observation.
    treatment : str, optional
        A column with two arms. The tree then looks for groups in which the treatment's effect
        differs. The settings `effect` and `control` are those of `TreatmentTree`.
    predictors, exclude : list of str, optional
        By default every column without a role is a predictor, except identifiers and copies of
        the outcome. Columns named in `predictors` are used without that screening.
    survey_weight, freq_weight, strata, cluster : str, optional
        Columns passed to the model's `fit`.
    model : estimator or str, optional
        By default "tree", the significance tree that suits the outcome. "spss", "cart", "c45",
        "aid", "forest", "boosted" and "rules" name the other kinds; a forest or a boosted model
        so named has `random_state=0`. An estimator is copied.
    sheet : str or int, optional
        The sheet to read, if `data` is the path of a workbook.
    **settings
        Parameters of the model, such as `max_depth`. `scales` may also name the target, and may
        give a column's levels in order, as a list.

    Returns
    -------
    Analysis
        The fitted model with its rows.

    Examples
    --------
    >>> study = analyze("data/titanic.csv", target="survived", max_depth=1)
    >>> study.leaves()["rule"].tolist()
    ['sex = female', 'sex = male']
    """
    roles = Roles(
        target,
        time,
        event,
        event_value,
        censored,
        survey_weight,
        freq_weight,
        strata,
        cluster,
        competing,
        entry,
        treatment,
    )
    scales = declared_scales(model, settings.pop("scales", None))
    named = [column for _, column in roles.columns()] + list(scales)
    frame, notices = load(data, named, predictors, as_list(exclude), sheet)
    roles.check(frame)
    check_columns(frame, list(scales), "scales")
    frame, scales = put_in_order(frame, scales)
    if target in scales:
        frame = put_on_scale(frame, target, scales[target])
    model, choice = choose_model(frame, roles, model, scales.get(target), settings)
    y = roles.outcome(frame, model._outcome == "classes" and target in scales)
    chosen, screened = choose_predictors(frame, roles, y, model._outcome, predictors, exclude)
    restrict_to(model, chosen, frame, scales)
    with quietly():
        model.fit(frame[chosen], y, **roles.weights(frame))
    if time is not None:
        model.outcome_name_ = str(time)
        model.schema_ = replace(model.schema_, outcome_label=variable_of(frame, time).label)
    used = frame[chosen + [column for _, column in roles.columns()]]
    notices = choice + roles.event_notices() + notices + screened + model.notices_
    return Analysis(model, used, roles, chosen, list(dict.fromkeys(notices)))
