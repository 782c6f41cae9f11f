"""Ordered lists of rules."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from stattrees.estimators.base import Model, generator, parameters
from stattrees.estimators.outcomes import Classifier
from stattrees.growth.covering import ABOVE, AT_MOST, EQUAL, Covering, Literal
from stattrees.growth.folding import CaseDraws
from stattrees.inputs.binning import Binning
from stattrees.inputs.codes import Codes
from stattrees.inputs.sample import Sample
from stattrees.inputs.schema import Predictor
from stattrees.inputs.settings import cases, share, whole_number
from stattrees.tree.rule_list import RuleList
from stattrees.tree.rules import Condition


@parameters()
class RuleSetClassifier(Classifier, Model):
    """An ordered list of rules, learnt in the manner of RIPPER. The first that applies decides.

    Rules are found for the rarest class first. The commonest class is the default.

    Parameters
    ----------
    min_samples_leaf : int or float, default 2
        The fewest cases of its class that a rule must cover while it grows.
    prune_share : float, default 1/3
        The share of the cases held out for pruning each rule.
    n_passes : int, default 2
        How often every rule is tried against a replacement and an extension.
    n_bins : int, default 32
        Continuous predictors are cut between so many bins.
    scales : dict, optional
        {"column": "nominal" | "ordinal" | "continuous"}, where the column's type misleads.
    random_state : int or RandomState, default 0
    """

    min_samples_leaf: float = 2
    prune_share: float = 1 / 3
    n_passes: int = 2
    n_bins: int = 32
    scales: dict[Any, str] | None = None
    random_state: Any = 0

    def _fit(self, sample: Sample) -> None:
        codes = sample.codes(Binning(whole_number("n_bins", self.n_bins, 2, 1000)))
        seed = generator(self.random_state).randint(2**31)
        draws = CaseDraws(codes, sample.outcome, sample.counts, seed)
        settings = (
            cases("min_samples_leaf", self.min_samples_leaf, sample.counts.sum()),
            share("prune_share", self.prune_share),
        )
        classes, left, self.classes_ = sample.classes.codes, sample.counts, sample.classes.labels
        *rarer, commonest = np.argsort(np.bincount(classes, left), kind="stable").tolist()
        rules, counts = [], []
        for k in rarer:
            covering = Covering(codes, classes == k, left, draws, *settings)
            for rule in covering.learn(whole_number("n_passes", self.n_passes, 0)):
                if (own := left * covering.covers(rule)).any():
                    rules.append(_conditions(rule, codes, sample.schema.predictors))
                    counts.append(np.bincount(classes, own, len(self.classes_)))
                    left = left - own
        rest = np.bincount(classes, left, len(self.classes_))
        self.rule_list_ = RuleList(
            sample.schema, [*rules, {}], np.array([*counts, rest]), commonest
        )

    def apply(self, X: Any) -> np.ndarray:
        """The number of the first rule that applies to each row. The last one always does."""
        check_is_fitted(self)
        return self.rule_list_.first_match(X)

    def predict(self, X: Any) -> np.ndarray:
        """The commonest class among the training cases that a row's rule decided."""
        numbers = self.apply(X)
        return self.classes_[self.rule_list_.shares.argmax(axis=1)][numbers]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of each of `classes_` among those cases."""
        numbers = self.apply(X)
        return self.rule_list_.shares[numbers]

    def rules(self) -> pd.DataFrame:
        """One row per rule: the training cases it decided, their share, and its precision there."""
        check_is_fitted(self)
        shares, n = self.rule_list_.shares, self.rule_list_.counts.sum(axis=1)
        return pd.DataFrame(
            {
                "rule": self.rule_list_.texts(),
                "predicted": self.classes_[shares.argmax(axis=1)],
                "n": n.astype(np.int64),
                "coverage": n / n.sum(),
                "precision": np.where(n > 0, shares.max(axis=1), np.nan),
            }
        )

    def __str__(self) -> str:
        from stattrees.output.other_text import rule_set_text

        return rule_set_text(self) if self.__sklearn_is_fitted__() else repr(self)


def _conditions(
    rule: tuple[Literal, ...], codes: Codes, predictors: tuple[Predictor, ...]
) -> dict[int, Condition]:
    """One condition for each predictor, in value space."""
    conditions: dict[int, Condition] = {}
    for j, kind, code in rule:
        if kind in (AT_MOST, ABOVE):
            is_last = codes.starts[j] + code + 1 == codes.starts[j + 1]
            cut = math.inf if is_last else float(codes.highest[codes.starts[j] + code])
            own = Condition(high=cut) if kind == AT_MOST else Condition(low=cut)
        elif codes.ordered[j]:
            own = Condition(low=math.inf, missing=True) if kind == EQUAL else Condition()
        else:
            passing = Literal(j, kind, code).passes(np.arange(len(predictors[j].levels) + 1))
            levels = frozenset(np.flatnonzero(passing[1:]).tolist())
            own = Condition(levels=levels, missing=bool(passing[0]))
        conditions[j] = conditions[j] & own if j in conditions else own
    return conditions
