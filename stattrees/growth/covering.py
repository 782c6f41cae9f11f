"""Learning rules for one class by sequential covering, in the manner of RIPPER (Cohen 1995)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stattrees.growth.folding import CaseDraws
from stattrees.inputs.codes import Codes

AT_MOST, ABOVE, EQUAL, OTHER = range(4)
# Adding rules stops once the description is so many bits longer than the shortest so far.
_SLACK_BITS = 64


class Literal(NamedTuple):
    """A test of one predictor's code. Missing values pass only EQUAL 0 and OTHER."""

    predictor: int
    kind: int
    code: int

    def passes(self, codes: np.ndarray) -> np.ndarray:
        if self.kind == AT_MOST:
            return (codes <= self.code) & (codes > 0)
        return (
            codes > self.code
            if self.kind == ABOVE
            else (codes == self.code) == (self.kind == EQUAL)
        )


Rule = tuple[Literal, ...]


def _bits(n: float, k: float) -> float:
    """To say which k of n things are meant."""
    return -k * math.log2(k / n) - (n - k) * math.log2(1 - k / n) if 0 < k < n else 0.0


@dataclass
class Covering:
    codes: Codes
    positive: np.ndarray  # per row
    counts: np.ndarray  # the cases not yet covered by the rules of other classes
    draws: CaseDraws
    min_cases: float
    prune_share: float

    def covers(self, rule: Rule) -> np.ndarray:
        covered = np.ones(len(self.counts), bool)
        for literal in rule:
            covered &= literal.passes(self.codes.matrix[literal.predictor])
        return covered

    def covered_by(self, rules: list[Rule]) -> np.ndarray:
        covered = np.zeros(len(self.counts), bool)
        for rule in rules:
            if rule not in self._covered:
                self._covered[rule] = self.covers(rule)
            covered |= self._covered[rule]
        return covered

    @cached_property
    def _covered(self) -> dict[Rule, np.ndarray]:
        return {}

    @cached_property
    def _owner(self) -> np.ndarray:
        """The predictor of each code of all predictors."""
        return np.repeat(np.arange(len(self.codes.ordered)), np.diff(self.codes.starts))

    @cached_property
    def _allowed(self) -> np.ndarray:
        """Kinds by codes. An ordered predictor is tested for equality with missing only."""
        is_missing = np.arange(len(self._owner)) == self.codes.starts[self._owner]
        is_cut = self.codes.ordered[self._owner] & ~is_missing
        return np.array([is_cut, is_cut, ~is_cut, ~is_cut])

    def _passing(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """How many of the cases pass each possible literal, kinds by codes."""
        starts, own = self.codes.starts, counts[rows]
        columns = self.codes.matrix.take(rows, axis=1) + starts[:-1, np.newaxis]
        equal = np.bincount(columns.ravel(), np.tile(own, len(columns)), starts[-1])
        at_most = equal.cumsum()
        at_most -= at_most[starts[self._owner]]
        above = own.sum() - equal[starts[self._owner]] - at_most
        return np.array([at_most, above, equal, own.sum() - equal])

    def _grow(self, rule: Rule, counts: np.ndarray) -> Rule:
        """Add the literal with the most FOIL gain until no negative case is covered."""
        rows = np.flatnonzero(self.covers(rule) & (counts > 0))
        while (positive := self.positive[rows]).any() and not positive.all():
            hits, misses = (
                self._passing(rows[positive], counts),
                self._passing(rows[~positive], counts),
            )
            before = (counts[rows[positive]].sum() + 1) / (counts[rows].sum() + 2)
            gain = hits * np.log2((hits + 1) / (hits + misses + 2) / before)
            gain[~self._allowed | (hits < self.min_cases)] = 0
            kind, code = divmod(int(gain.argmax()), gain.shape[1])
            if gain[kind, code] <= 1e-9:
                break
            j = int(self._owner[code])
            rule += (Literal(j, kind, code - int(self.codes.starts[j])),)
            rows = rows[rule[-1].passes(self.codes.matrix[j, rows])]
        return rule

    def _prune(self, rule: Rule, counts: np.ndarray, for_accuracy: bool) -> Rule:
        """The shortest beginning of the rule that does best on held-out cases."""
        rows, worth = np.flatnonzero(counts), []
        for literal in rule:
            rows = rows[literal.passes(self.codes.matrix[literal.predictor, rows])]
            n, hits = counts[rows].sum(), counts[rows] @ self.positive[rows]
            worth.append(2 * hits - n if for_accuracy else (hits + 1) / (n + 2))
        return rule[: 1 + int(np.argmax(worth))] if rule else rule

    def _length(self, rules: list[Rule]) -> float:
        """Bits to describe the rules, and then the cases that they get wrong."""
        covered, counts, n_literals = self.covered_by(rules), self.counts, self._allowed.sum()
        theory = sum(math.log2(len(rule) + 1) + _bits(n_literals, len(rule)) for rule in rules) / 2
        n_covered, n_hit = counts @ covered, counts @ (covered & self.positive)
        missed = _bits(counts.sum() - n_covered, counts @ self.positive - n_hit)
        return theory + _bits(n_covered, n_covered - n_hit) + missed

    def _divide(self, others: list[Rule]) -> tuple[np.ndarray, np.ndarray]:
        """The cases that other rules leave, as a part to grow on and a part to prune on."""
        counts = self.counts * ~self.covered_by(others)
        held_out = self.draws.share(counts, self.prune_share)
        return counts - held_out, held_out

    def _extend(self, rules: list[Rule]) -> list[Rule]:
        shortest = self._length(rules)
        while True:
            growing, held_out = self._divide(rules)
            rule = self._prune(self._grow((), growing), held_out, for_accuracy=False)
            covered = (growing + held_out) * self.covers(rule)
            length = self._length([*rules, rule])
            if (
                not rule
                or 2 * covered @ self.positive <= covered.sum()
                or length > shortest + _SLACK_BITS
            ):
                return self._without_useless(rules)
            rules, shortest = [*rules, rule], min(shortest, length)

    def _without_useless(self, rules: list[Rule]) -> list[Rule]:
        for k in reversed(range(len(rules))):
            fewer = rules[:k] + rules[k + 1 :]
            rules = fewer if self._length(fewer) <= self._length(rules) else rules
        return rules

    def learn(self, n_passes: int) -> list[Rule]:
        """Cover the class. In each pass, try to replace or extend each rule, and cover again."""
        rules = self._extend([])
        for _ in range(n_passes):
            for k, rule in enumerate(rules):
                others = rules[:k] + rules[k + 1 :]
                growing, held_out = self._divide(others)
                rivals = [
                    self._prune(self._grow(start, growing), held_out, True) for start in ((), rule)
                ]
                rules[k] = min(
                    filter(None, [rule, *rivals]), key=lambda r: self._length([*others, r])
                )
            rules = self._extend(rules)
        return rules
