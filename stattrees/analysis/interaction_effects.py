"""One pair of predictors: the effect of each within the groups of the other, and the tests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from stattrees.analysis.folds import Cases
from stattrees.analysis.interaction_pairs import Grouping, Pair
from stattrees.analysis.regression import LEAST_INFORMATION, Fit, Test, regression
from stattrees.analysis.regression_design import Sampling
from stattrees.analysis.regression_terms import INTERCEPT, Blocks, Terms, indicators, products
from stattrees.inputs.targets import Classes, Numbers, Survival

Z_95 = float(ndtri(0.975))
FEWEST_TO_ESTIMATE, FEWEST_TO_TEST = 5, 10  # cases in a cell
_INTERACTION = -2  # in place of the predictor that owns a column


class Estimate(NamedTuple):
    """On the additive scale: a difference of means, log odds or log hazards."""

    value: float = np.nan
    error: float = np.nan  # under a survey design, widened so that the normal limits are t's

    def sign(self, z: float = Z_95) -> int:
        """0 if the interval includes no effect."""
        return int(np.sign(self.value)) if abs(self.value) > z * self.error else 0


class Effect(NamedTuple):
    """Group `g` of `inner` against its first, within one branch of `outer`."""

    outer: Grouping
    inner: Grouping
    branch: int
    g: int
    k: int  # for classes: class k + 1 against the first
    observed: dict[str, float]
    unadjusted: Estimate
    adjusted: Estimate
    explained_by: int | None


@dataclass(frozen=True, eq=False)
class Table:
    """Some cases, cross-classified by two groupings."""

    terms: Terms
    outer: Grouping
    inner: Grouping
    used: np.ndarray

    @cached_property
    def cases(self) -> Cases:
        return self.terms.cases.with_counts(self.terms.cases.counts * self.used)

    @cached_property
    def _groups(self) -> Callable[[Grouping], np.ndarray]:
        values, used = self.terms.values, self.used
        return cache(lambda grouping: grouping.groups(values[grouping.j][used]))

    def groups(self, grouping: Grouping) -> np.ndarray:
        return self._groups(grouping)

    def dummies(self, grouping: Grouping) -> np.ndarray:
        return indicators(self.groups(grouping), np.arange(1, len(grouping.conditions)))

    @cached_property
    def interaction(self) -> np.ndarray:
        return products(self.dummies(self.outer), self.dummies(self.inner))

    def model(self, blocks: Blocks, *added: np.ndarray) -> Any:
        columns = [*(block for _, block in blocks), *added]
        return regression(columns, self.cases.outcome, self.cases.counts, Sampling.of(self.cases))

    def cell(self, outer: Grouping, branch: int, inner: Grouping, g: int) -> np.ndarray:
        """The cases that each row has in a cell."""
        return self.cases.counts * (self.groups(outer) == branch) * (self.groups(inner) == g)

    def is_thin(self) -> bool:
        """Whether there is no two-by-two part with enough cases in every cell."""
        shape = len(self.outer.conditions), len(self.inner.conditions)
        sizes = np.zeros(shape)
        np.add.at(sizes, (self.groups(self.outer), self.groups(self.inner)), self.cases.counts)
        return all((a & b).sum() < 2 for a, b in combinations(sizes >= FEWEST_TO_TEST, 2))


class Fitted:
    """A table's regression: blocks of main effects, by predictor, and then the interaction."""

    def __init__(self, table: Table, blocks: Blocks, null: Fit) -> None:
        self.table, self.model = table, table.model(blocks, table.interaction)
        self.fit = self.model.estimate(null.coefficients)
        blocks = [*blocks, (_INTERACTION, table.interaction)]
        self.owner = np.concatenate([np.full(block.shape[1], j) for j, block in blocks])
        self.beta = self.fit.coefficients.reshape(-1, self.model.width)

    def effect(self, outer: Grouping, branch: int, inner: Grouping, g: int, k: int) -> Estimate:
        """The inner predictor's own columns are averaged over all branches, so that the effects
        in two branches differ by the interaction coefficient alone."""
        table, counts, width = self.table, self.table.cases.counts, self.model.width
        cells = [table.cell(outer, branch, inner, own) for own in (g, 0)]
        if min(cell.sum() for cell in cells) < FEWEST_TO_ESTIMATE or not self.fit.converged:
            return Estimate()
        overall = self._gap([counts * (table.groups(inner) == own) for own in (g, 0)])
        contrast = overall * (self.owner == inner.j) + self._gap(cells) * (
            self.owner == _INTERACTION
        )
        own = slice(k, None, width)
        if contrast @ self.fit.inverse_information[own, own] @ contrast > 1 / LEAST_INFORMATION:
            return Estimate()
        error = np.sqrt(max(contrast @ self.fit.covariance[own, own] @ contrast, 0))
        if sampling := self.model.sampling:
            df, share = sampling.degrees_of_freedom(self.model.X, np.column_stack(cells) > 0)
            if df <= 0:
                return Estimate()
            error *= stdtrit(df, 0.975) / Z_95 / np.sqrt(share)
        return Estimate(self.model.unit * contrast @ self.beta[:, k], self.model.unit * error)

    def explained_by(self, e: Effect) -> int | None:
        """The predictor whose imbalance accounts for half or more of an effect that vanishes."""
        if not e.unadjusted.sign() or e.adjusted.sign() or np.isnan(e.adjusted.value):
            return None
        gap = self._gap([self.table.cell(e.outer, e.branch, e.inner, g) for g in (e.g, 0)])
        parts = self.model.unit * gap * self.beta[:, e.k] / e.unadjusted.value
        others = sorted(set(self.owner.tolist()) - {_INTERACTION, INTERCEPT, e.outer.j, e.inner.j})
        shares = {j: parts[self.owner == j].sum() for j in others}
        return max((j for j in others if shares[j] >= 0.5), key=shares.__getitem__, default=None)

    def _gap(self, cells: list[np.ndarray]) -> np.ndarray:
        cells = [_weighted(self.table.cases, cell) for cell in cells]
        return (cells[0] / cells[0].sum() - cells[1] / cells[1].sum()) @ self.model.X


@dataclass(frozen=True)
class Cut:
    """What one grouping of the inner predictor shows."""

    inner: Grouping
    test: Test
    unadjusted_test: Test
    effects: list[Effect]
    mirrored: list[Effect]  # of the outer predictor, within the groups of the inner
    is_thin: bool


@dataclass(frozen=True)
class Findings:
    cuts: list[Cut]
    trend: Test
    n_tested: int
    converged: bool


def examine(terms: Terms, pair: Pair, main_effects: Fit) -> Findings:
    """Adjusted results use the cases with both values. Where one of two correlated predictors is
    missing, the other stands in for it, and that would pass for an interaction."""
    outer, j = pair.outer, pair.inner.j
    known = ~np.isnan(terms.values[outer.j] + terms.values[j])
    tables = [Table(terms, outer, inner, known) for inner in pair.cuts]
    if not tables[0].cases.n:
        return Findings([], Test(), 0, True)
    blocks = [(i, block[known]) for i, block in terms.blocks(outer.j, j)]
    blocks += [(own.j, tables[0].dummies(own)) for own in (outer, *pair.cuts)]
    null = tables[0].model(blocks).estimate(main_effects.coefficients)
    added = [terms.trends(outer.j, j)[known], *(table.interaction for table in tables)]
    trend, *tests = _tests(tables[0], blocks, null, added)
    cuts = [
        _cut(Fitted(table, blocks, null), test) for table, test in zip(tables, tests, strict=True)
    ]
    return Findings(cuts, trend, tables[0].cases.n, null.converged)


def _tests(table: Table, blocks: Blocks, null: Fit, added: list[np.ndarray]) -> list[Test]:
    model = table.model(blocks, *added)
    return model.score_tests(null, [block.shape[1] for block in added])


def _cut(adjusted: Fitted, test: Test) -> Cut:
    terms, outer, inner = adjusted.table.terms, adjusted.table.outer, adjusted.table.inner
    placed = np.minimum(*(own.groups(terms.values[own.j]) for own in (outer, inner))) >= 0
    table = Table(terms, outer, inner, placed)
    blocks = [(INTERCEPT, np.ones((placed.sum(), 1)))]
    blocks += [(own.j, table.dummies(own)) for own in (outer, inner)]
    null = table.model(blocks).estimate()
    unadjusted = Fitted(table, blocks, null)
    return Cut(
        inner,
        test,
        _tests(table, blocks, null, [table.interaction])[0],
        list(_effects(unadjusted, adjusted, outer, inner)),
        list(_effects(unadjusted, adjusted, inner, outer)),
        adjusted.table.is_thin(),
    )


def _effects(
    unadjusted: Fitted, adjusted: Fitted, outer: Grouping, inner: Grouping
) -> Iterator[Effect]:
    table, classes = unadjusted.table, range(adjusted.model.width)
    for k, g, b in product(classes, range(1, len(inner.conditions)), range(len(outer.conditions))):
        cells = {"": table.cell(outer, b, inner, g), "_versus": table.cell(outer, b, inner, 0)}
        observed = {"n" + end: int(cell.sum()) for end, cell in cells.items()} | {
            "observed" + end: _observed(table.cases, cell, k) for end, cell in cells.items()
        }
        raw, net = (fitted.effect(outer, b, inner, g, k) for fitted in (unadjusted, adjusted))
        effect = Effect(outer, inner, b, g, k, observed, raw, net, None)
        yield effect._replace(explained_by=adjusted.explained_by(effect))


def _weighted(cases: Cases, cell: np.ndarray) -> np.ndarray:
    return cell if cases.weights is None else cell * cases.weights


def _observed(cases: Cases, cell: np.ndarray, k: int) -> float:
    """A cell's events, mean, or share of a class."""
    weights = _weighted(cases, cell)
    match cases.outcome:
        case Survival(event=event):
            return cell @ event
        case Numbers(values=values):
            total = weights @ values
        case Classes(codes=codes):
            total = weights @ (codes == k + 1)
    return total / weights.sum() if cell.any() else np.nan
