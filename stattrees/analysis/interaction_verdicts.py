"""From a pair's tests and effects to one p-value and a verdict in words."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from stattrees.analysis.interaction_effects import Cut, Effect, Findings
from stattrees.analysis.interaction_pairs import Grouping, Pair

LOG_ALPHA = math.log(0.05)


class Judgement(NamedTuple):
    log_p: float
    decided_by: str | None
    cut: Cut | None  # the one with the strongest evidence
    verdict: str
    mirrored: bool = False  # whether it is the outer predictor's effect that reverses

    @property
    def is_interaction(self) -> bool:
        return bool(self.log_p <= LOG_ALPHA)


def judge(
    pair: Pair, found: Findings, n_categories: dict[int, int], n_predictors: int
) -> Judgement:
    """A Bonferroni bound over every pair of predictors and every cut that a tree might choose.

    Half of a pair's share goes to the test at the tree's cuts, and half to the test of trends.
    """

    def searched(cut: Cut) -> float:
        choices = sum(own.log_choices(n_categories[own.j]) for own in (pair.outer, cut.inner))
        return cut.test.log_p + choices if cut.test.df else math.inf

    cut = min(found.cuts, key=searched, default=None)
    if cut is None or not (cut.test.df or found.trend.df):
        return Judgement(
            np.nan, None, cut, "too few cases" if found.converged else "did not converge"
        )
    tests = {"cuts": searched(cut), "trend": found.trend.log_p if found.trend.df else math.inf}
    decided_by = min(tests, key=tests.__getitem__)
    n_tests = 2 if max(n_categories[pair.outer.j], n_categories[pair.inner.j]) > 2 else 1
    log_p = min(tests[decided_by] + math.log(n_tests * math.comb(n_predictors, 2)), 0.0)
    if log_p > LOG_ALPHA:
        too_few = all(own.is_thin or not own.test.df for own in found.cuts)
        return Judgement(log_p, decided_by, cut, "too few cases" if too_few else "no evidence")
    for mirrored in (False, True):
        for own in sorted(found.cuts, key=searched):
            if _reverses(_by_contrast(own.mirrored if mirrored else own.effects), "adjusted"):
                return Judgement(log_p, decided_by, own, "reverses", mirrored)
    return Judgement(log_p, decided_by, cut, _where_stronger(pair.outer, cut))


def unadjusted_pattern(pair: Pair, found: Findings) -> str:
    """What the tree seems to show, with no allowance for other predictors or for the search."""
    contrasts = [own for cut in found.cuts for own in _by_contrast(cut.effects)]
    if pair.inner.predictor.scale != "nominal":  # high against low, at each branch's own cut
        own_cuts = [e for cut in found.cuts for e in cut.effects if e.branch in pair.cuts[e.inner]]
        highest = [e for e in own_cuts if e.g == e.inner.n_valued - 1]
        contrasts += [[e for e in highest if e.k == k] for k in {e.k for e in highest}]
    if _reverses(contrasts, "unadjusted"):
        return "reverses"
    log_p = [cut.unadjusted_test.log_p for cut in found.cuts if cut.unadjusted_test.df]
    if not log_p:
        return "too few cases"
    return "differs" if min(log_p) <= LOG_ALPHA else "similar"


def _by_contrast(effects: Iterable[Effect]) -> list[list[Effect]]:
    """The same comparison in each branch."""
    contrasts: dict[Any, list[Effect]] = defaultdict(list)
    for effect in effects:
        contrasts[effect.g, effect.k].append(effect)
    return list(contrasts.values())


def _reverses(contrasts: list[list[Effect]], which: str) -> bool:
    """Clearly positive in one branch and clearly negative in another."""
    z = ndtri(1 - 0.025 / max(sum(len(own) - 1 for own in contrasts), 1))
    return any({-1, 1} <= {getattr(e, which).sign(z) for e in own} for own in contrasts)


def _where_stronger(outer: Grouping, cut: Cut) -> str:
    if not cut.test.log_p <= LOG_ALPHA:
        return "differs, but not at these cuts"
    estimated = [[e for e in own if e.adjusted.error >= 0] for own in _by_contrast(cut.effects)]
    if not (comparable := [own for own in estimated if len(own) > 1]):
        return "differs, by an amount that cannot be estimated"
    strongest = max(
        max(comparable, key=_heterogeneity), key=lambda e: abs(e.adjusted.value) - e.adjusted.error
    )
    return f"stronger in {outer.labels[strongest.branch]}"


def _heterogeneity(effects: list[Effect]) -> float:
    """Cochran's Q."""
    values, errors = np.array([effect.adjusted for effect in effects]).T
    weights = errors.clip(min=1e-100) ** -2
    return weights @ (values - np.average(values, weights=weights)) ** 2
