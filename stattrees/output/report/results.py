"""The results that several sections draw on, each asked of the study once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from stattrees.estimators.forests import RandomForest
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.sample import Sample
from stattrees.output.node_cells import Cells, node_cells
from stattrees.tree.curves import SurvivalEstimates

# Cross-validation is repeated only while the repeats together hold at most so many rows.
_ROWS_TO_REPEAT = 2_500
_MOST_REPEATS = 3


@dataclass(eq=False)
class Results:
    study: Any
    given_times: list[float]
    _kept: dict[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> Any:
        return self.study.model

    @property
    def is_tree(self) -> bool:
        return isinstance(self.model, SingleTree)

    @property
    def is_forest(self) -> bool:
        return isinstance(self.model, RandomForest)

    @property
    def has_curves(self) -> bool:
        return isinstance(getattr(self.model, "estimates_", None), SurvivalEstimates)

    @property
    def is_survey(self) -> bool:
        roles = self.study.roles
        return any(role is not None for role in (roles.survey_weight, roles.strata, roles.cluster))

    @property
    def sample(self) -> Sample:
        """The rows that the fit kept."""
        return self.study._sample

    @property
    def n_left_out(self) -> int:
        return len(self.study.data) - len(self.sample.source_rows)

    @cached_property
    def times(self) -> list[float]:
        """At which leaves' curves are read. By default a round time well within every follow-up."""
        if self.given_times or not self.has_curves:
            return self.given_times
        if (late := 0.75 * self.model.estimates_.common_horizon()) <= 0:
            return []
        unit = 10.0 ** math.floor(math.log10(late))
        return [float(f"{late // unit * unit:.1g}")]

    @cached_property
    def cells(self) -> Cells:
        return node_cells(self.model, self.times)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        return self.model.nodes()

    def leaves(self) -> pd.DataFrame:
        options = {"times": self.times} if self.has_curves else {}
        return self._once("leaves", lambda: self.study.leaves(**options))

    def validation(self) -> Any:
        n_repeats = min(max(_ROWS_TO_REPEAT // len(self.study.data), 1), _MOST_REPEATS)
        if not self.is_tree or hasattr(self.model, "folds_"):  # each fit grows many trees
            n_repeats = 1
        return self._once("validation", lambda: self.study.validate(n_repeats=n_repeats))

    def interactions(self) -> Any:
        return self._once("interactions", lambda: self.study.interactions())

    def out_of_bag(self) -> pd.Series:
        return self._once("out_of_bag", lambda: self.study.out_of_bag(self.given_times or None))

    def importance(self) -> pd.DataFrame:
        return self._once("importance", lambda: self.study.importance(self.given_times or None))

    def found(self, name: str) -> Any:
        """A result that its section obtained, or else None."""
        return self._kept.get(name)

    def _once(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]
