"""How much a tree changes from one subsample to the next.

Subsamples are drawn without replacement. Repeated cases would make the tests too eager.
"""

import copy
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.analysis.agreement import Pairs
from stattrees.analysis.folds import Cases
from stattrees.analysis.placing import end_nodes
from stattrees.estimators.significance import SignificanceTree
from stattrees.growth.folding import draw_share, outcome_strata
from stattrees.growth.stepwise import Grower
from stattrees.inputs import settings
from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import Sample
from stattrees.inputs.schema import Schema
from stattrees.tree.routing import descend
from stattrees.tree.tables import identity_columns

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """What recurs in the trees of many subsamples. `print` it for a summary.

    Attributes
    ----------
    predictors : DataFrame
        The share of trees that split on each `predictor`, `anywhere` and `at_root`, and whether
        it is `in_tree`, the study's own.
    cuts : DataFrame
        The same for each `cut` of a predictor, or grouping of its levels.
    sizes : DataFrame
        The `share` of trees with each number of `leaves`.
    leaves : DataFrame
        For each leaf of the study's tree: how often two of its cases share a leaf (`together`),
        and how often one of them shares a leaf with a case from elsewhere (`with_others`).
    agreement : float
        The mean adjusted Rand index between the study's leaves and a subsample's.
    """

    predictors: pd.DataFrame
    cuts: pd.DataFrame
    sizes: pd.DataFrame
    leaves: pd.DataFrame
    agreement: float
    n_resamples: int
    share: float
    notices: list[str]

    def __repr__(self) -> str:
        from stattrees.output.validation_text import stability_text

        return stability_text(self)


class _Shape(NamedTuple):
    """A tree without its evidence. The root is node 0."""

    schema: Schema
    nodes: np.ndarray
    level_branch: np.ndarray


def _can_regrow_in_place(cases: Cases) -> bool:
    """Whether all that a fit takes from its cases, but for the bins, is the statistic's counts."""
    model, study = cases.study.model, cases.study
    if not isinstance(model, SignificanceTree) or model.force is not None or model.symmetric:
        return False
    return cases.design is None and study.roles.treatment is None and study.pruner is None


def _regrown(cases: Cases, sample: Sample, share: float, seeds: range) -> Iterator[tuple[Any, Any]]:
    """Each subsample's tree, in a workspace that the next one overwrites, and every row's node."""
    model, strata = copy.copy(cases.study.model), outcome_strata(cases.outcome)

    def drawn(seed: int) -> np.ndarray:
        random = np.random.default_rng(seed)
        return draw_share(cases.counts, strata, share, random)[sample.source_rows]

    limits = model._limits(replace(sample, counts=drawn(seeds[0])))
    splitter = model._splitter(replace(sample, counts=sample.counts.copy()), limits)
    threshold = math.log(model.alpha) if model.alpha < 1 else math.inf
    grower = Grower.of(splitter, sample.usable, limits, threshold)
    values = np.zeros((len(sample.schema.predictors), len(sample.counts)))
    for j in sample.usable:
        values[j] = sample.values(j)
    position, rows = (np.arange(size, dtype=np.uint32) for size in values.shape)
    for seed in seeds:
        splitter.statistic.counts[:] = drawn(seed)
        sapling = grower.grow().sapling
        shape = _Shape(sample.schema, sapling.nodes[: sapling.used[0]], sapling.level_branch)
        yield shape, descend(shape, values, position, rows, to_a_leaf=False)


def _refitted(
    cases: Cases, sample: Sample, share: float, seeds: range
) -> Iterator[tuple[Any, Any]]:
    X = cases.X
    for seed in seeds:
        model = cases.subsample(share, seed).refit()
        yield model.tree_, end_nodes(model, X, sample)


class _Cuts:
    """Names the cuts of any tree in the terms of the study's sample."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.names: dict[tuple[int, float], str] = {}
        self.values: dict[int, np.ndarray] = {}

    def of(self, tree: Any) -> list[tuple[int, list[str]]]:
        """Each split's predictor and cuts, the root's first."""
        nodes, splits = tree.nodes.tolist(), []
        for _, _, j, first_child, levels_start, n_children, _ in nodes:
            if j < 0:
                continue
            predictor = tree.schema.predictors[j]
            if levels_start >= 0:
                branches = tree.level_branch[levels_start:][: len(predictor.levels)].tolist()
                groups: dict[int, list[str]] = {}
                for level, branch in zip(predictor.levels, branches, strict=True):
                    if branch >= 0:
                        groups.setdefault(branch, []).append(str(level))
                cuts = [" | ".join(map(", ".join, groups.values()))] * (len(groups) > 1)
            else:
                bounds = (child[0] for child in nodes[first_child : first_child + n_children])
                cuts = [self._name(predictor, j, bound) for bound in bounds if bound < math.inf]
            splits.append((j, cuts or ["missing or not"]))
        return splits

    def _name(self, predictor: Any, j: int, bound: float) -> str:
        """Cuts that divide the study's cases alike take the name of the last value below them."""
        if predictor.scale != "continuous":
            return f"<= {predictor.label(bound)}"
        if (j, bound) not in self.names:
            if j not in self.values:
                self.values[j] = np.unique(self.sample.values(j))
            below = self.values[j][np.searchsorted(self.values[j], bound, side="right") - 1]
            self.names[j, bound] = f"<= {predictor.label(below)}"
        return self.names[j, bound]


def _features(splits: list[tuple[int, list[str]]]) -> set[tuple[int, str | None]]:
    """Each predictor by itself, and with each of its cuts."""
    return {(j, cut) for j, cuts in splits for cut in (None, *cuts)}


def stability(
    study: "Analysis", n_resamples: int | None, share: float, random_state: int
) -> Stability:
    model, cases = study._tree("stability"), Cases.of(study)
    if settings.share("share", share) == 1 or round(share * cases.n) < 1:
        raise InputError(f"share is {share!r}. Give a share that draws some cases, but not all.")
    is_fast, sample = _can_regrow_in_place(cases), cases.sample()
    if n_resamples is None:
        n_resamples = int(
            np.clip((5e6 if is_fast else 5e5) // len(cases.rows), 20, 1000 if is_fast else 200)
        )
    n_resamples = settings.whole_number("n_resamples", n_resamples, 1)
    first = n_resamples * settings.whole_number("random_state", random_state, 0)
    trees = (_regrown if is_fast else _refitted)(
        cases, sample, share, range(first, first + n_resamples)
    )

    own, cuts = end_nodes(model, cases.X, sample), _Cuts(sample)
    anywhere: Counter[tuple[int, str | None]] = Counter()
    at_root, n_leaves, agreement = anywhere.copy(), [], 0.0
    totals = np.zeros((4, own.max() + 1))
    for tree, ends in trees:
        splits, pairs = cuts.of(tree), Pairs.of(own, ends, sample.counts)
        anywhere.update(_features(splits))
        at_root.update(_features(splits[:1]))
        n_leaves.append(len(tree.nodes) - len(splits))
        totals += pairs
        agreement += pairs.adjusted_rand / n_resamples

    in_tree = _features(cuts.of(model.tree_))
    table = pd.DataFrame(
        [
            (study.predictors[j], cut, anywhere[j, cut], at_root[j, cut], (j, cut) in in_tree)
            for j, cut in sorted(
                {*anywhere, *in_tree, *((j, None) for j in sample.usable.tolist())}, key=str
            )
        ],
        columns=["predictor", "cut", "anywhere", "at_root", "in_tree"],
    ).sort_values(["anywhere", "at_root"], ascending=False, kind="stable")
    table[["anywhere", "at_root"]] = table[["anywhere", "at_root"]] / n_resamples
    is_cut, (sizes, n_trees) = table["cut"].notna(), np.unique(n_leaves, return_counts=True)
    notices = cases.refit_notices
    if is_fast and model.split != "binary":
        notices.append("The bins of continuous predictors are held at those of the whole study.")
    return Stability(
        table[~is_cut].drop(columns="cut").reset_index(drop=True),
        table[is_cut].reset_index(drop=True),
        pd.DataFrame({"leaves": sizes, "share": n_trees / n_resamples}),
        _leaves_table(model.tree_, Pairs(*totals)),
        agreement,
        n_resamples,
        share,
        notices,
    )


def _leaves_table(tree: Any, pairs: Pairs) -> pd.DataFrame:
    # A leaf that holds only fractions of cases may be the end of no row.
    within, shared, across, mixed = np.pad(pairs, [(0, 0), (0, len(tree))])[:, tree.leaves]
    return pd.DataFrame(
        identity_columns(tree, tree.leaves)
        | {"together": shared / np.where(within > 0, within, np.nan)}
        | {"with_others": mixed / np.where(across > 0, across, np.nan)}
    )
