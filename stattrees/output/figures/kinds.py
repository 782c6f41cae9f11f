"""`Analysis.plot`: which figure a kind names, and the result that it draws."""

import inspect
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stattrees.estimators.forests import RandomForest
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.errors import InputError, listed
from stattrees.output.figures import charts
from stattrees.output.figures.style import Figure, save
from stattrees.output.figures.tree import plot_tree

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

# A chart, and the study's method whose result it draws. Without one, the chart takes the study.
_Recipe = tuple[Callable[..., Figure], str | None]
_FOR_ANY_MODEL: dict[str, _Recipe] = {
    "gains": (charts.gains, None),
    "dependence": (charts.partial_dependence, None),
    "calibration": (lambda result: charts.calibration(result.calibration), "validate"),
    "comparison": (charts.comparison, "compare"),
    "boundary": (charts.boundary, None),
}
_FOR_TREES: dict[str, _Recipe] = {
    "tree": (plot_tree, None),
    "curves": (charts.curves, None),
    "effects": (charts.effects, None),
    "interactions": (charts.interactions, "interactions"),
    "stability": (charts.stability, "stability"),
}
_FOR_ENSEMBLES: dict[str, _Recipe] = {
    "importance": (charts.importance, "importance"),
    "error": (charts.error, None),
    "interactions": (charts.interaction_strength, "interaction_strength"),
}
KINDS = tuple(_FOR_TREES | _FOR_ENSEMBLES | _FOR_ANY_MODEL)


def plot(study: "Analysis", kind: Any, path: Any, options: dict[str, Any]) -> Figure:
    if path is None and (isinstance(kind, PathLike) or Path(str(kind)).suffix):
        kind, path = None, kind
    recipes = _recipes(study)
    kind = next(iter(recipes)) if kind is None else kind
    if not isinstance(kind, str) or kind not in recipes:
        model = f"this study's {type(study.model).__name__}"
        problem = f"does not suit {model}" if kind in KINDS else "is no kind of plot"
        raise InputError(
            f"{kind!r} {problem}. Give one of {listed(recipes, len(KINDS))}, or a file name that "
            "ends in .png, .svg or .pdf."
        )
    chart, method = recipes[kind]
    drawn = _parameters(chart)
    computed = _parameters(getattr(type(study), method)) if method else []
    if unknown := [name for name in options if name not in drawn + computed]:
        takes = f"It takes {listed(drawn + computed, 12)}." if drawn + computed else "Leave it out."
        raise InputError(f"The {kind!r} plot has no option {listed(unknown)}. {takes}")
    own = {name: value for name, value in options.items() if name in drawn}
    if kind == "tree":
        return plot_tree(study.model, path, study=study, **own)
    if method is None:
        return save(chart(study, **own), path)
    result = getattr(study, method)(**{name: options[name] for name in options if name not in own})
    return save(chart(result, **own), path)


def _recipes(study: "Analysis") -> dict[str, _Recipe]:
    """The kinds that suit the model, its default first."""
    model = study.model
    recipes = (_FOR_TREES if isinstance(model, SingleTree) else _FOR_ENSEMBLES) | _FOR_ANY_MODEL
    unsuited = ["gains" if model._outcome == "survival" else "curves"]
    unsuited += [] if isinstance(model, RandomForest) else ["error"]
    if study.roles.treatment is not None:
        unsuited = ["curves", "gains", "interactions", "dependence", "comparison", "boundary"]
    return {kind: recipe for kind, recipe in recipes.items() if kind not in unsuited}


def _parameters(function: Callable[..., Any]) -> list[str]:
    names = list(inspect.signature(function).parameters)[1:]
    return [name for name in names if name not in ("path", "study")]
