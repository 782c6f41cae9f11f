"""The interaction report of a single tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.analysis import interaction_pairs, interaction_tables
from stattrees.analysis.folds import Cases
from stattrees.analysis.interaction_effects import Z_95, Effect, Findings, examine
from stattrees.analysis.interaction_formula import Formula
from stattrees.analysis.interaction_pairs import MAX_GROUPS, Pair, nested_pairs
from stattrees.analysis.interaction_verdicts import Judgement, judge, unadjusted_pattern
from stattrees.analysis.regression import Fit, Test
from stattrees.analysis.regression_comparison import cross_validated
from stattrees.analysis.regression_terms import MAX_LEVELS, Terms, within_limits
from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.columns import plain
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.settings import whole_number
from stattrees.inputs.targets import Classes, Numbers
from stattrees.tree.tables import p_value

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

SCALES = {"numbers": "difference in means", "classes": "odds ratio", "survival": "hazard ratio"}
_SCREENED_AT_ONCE = 200  # columns
_PAIR_COLUMNS = (
    "node outer inner n scale unadjusted p_unadjusted statistic df p_raw p_trend decided_by "
    "p_adjusted log_p_adjusted interaction verdict terms"
)
_EFFECT_COLUMNS = (
    "pair within group versus outcome in_tree n n_versus observed observed_versus unadjusted "
    "unadjusted_low unadjusted_high adjusted adjusted_low adjusted_high explained_by"
)


@dataclass(frozen=True, eq=False, repr=False)
class InteractionReport:
    """What `Analysis.interactions` returns. `print` it for a summary.

    Attributes
    ----------
    pairs : DataFrame
        One row per nested pair of predictors, with its test and verdict.
    effects : DataFrame
        The effect of one predictor within each branch of the other, unadjusted and adjusted.
    history, groups, variation, strengths : DataFrame
        The splits, the final groups, the variation explained, and each predictor in each node.
    comparison : DataFrame
        Cross-validated explained variation of the tree and of a main-effects regression.
    formula : str
        The tree's predictors and the interactions found, for statsmodels or lifelines.
    scale : str
        The measure of effect. An interaction on one scale may be none on another.
    """

    outcome_name: str
    outcome_type: str
    scale: str
    pairs: pd.DataFrame
    effects: pd.DataFrame
    history: pd.DataFrame
    groups: pd.DataFrame
    variation: pd.DataFrame
    strengths: pd.DataFrame
    comparison: pd.DataFrame
    formula: str
    adjusted_for: list[str]
    notices: list[str]

    def __repr__(self) -> str:
        from stattrees.output.interactions_text import interactions_text

        return interactions_text(self)


def interaction_report(study: "Analysis", max_pairs: int, max_rows: int) -> InteractionReport:
    model = study.model
    if not isinstance(model, SingleTree):
        raise InputError(
            f"An interaction report reads one tree, and {type(model).__name__} is not one. Fit a "
            "single tree, such as the default."
        )
    for role in ("entry", "competing", "treatment"):
        if getattr(study.roles, role) is not None:
            raise InputError(
                f"An interaction report cannot honour {role}: its regressions would ignore it. "
                "Test the tree's splits in a regression of your own."
            )
    max_pairs = whole_number("max_pairs", max_pairs, 1)
    cases = Cases.of(study)
    variation = interaction_tables.node_variation(cases)
    history = interaction_tables.split_history(model, variation)
    some, notices = within_limits(cases, whole_number("max_rows", max_rows, 100))
    terms = Terms(some, adjustment_order(model))
    results, left_out = examine_pairs(terms, max_pairs)
    comparison, problems = cross_validated(terms)
    formula = Formula(Terms(cases, model.tree_.predictors_used.tolist()))
    found = [
        (pair.outer, own.cut.inner) for pair, _, own in results if own.is_interaction and own.cut
    ]
    effects = [row for i, result in enumerate(results) for row in _effect_rows(i, some, *result)]
    pairs = [_pair_row(*result, formula) for result in results]
    return InteractionReport(
        model.outcome_name_,
        model._outcome,
        SCALES[model._outcome],
        pd.DataFrame(pairs, columns=_PAIR_COLUMNS.split()).astype({"interaction": bool}),
        pd.DataFrame(effects, columns=_EFFECT_COLUMNS.split()),
        history,
        interaction_tables.final_groups(model, variation),
        interaction_tables.variation_table(history, variation[0]),
        interaction_tables.strengths(model),
        comparison,
        formula.text(found),
        [terms.codings[j].predictor.name for j in terms.main_effects],
        [*notices, *left_out, *_limits_met(terms, results), *problems],
    )


def adjustment_order(model: Any) -> list[int]:
    """The tree's predictors, those of large splits first; then the rest, best at the root first."""
    tree, schema = model.tree_, model.schema_
    largest = tree.nodes["predictor"][interaction_pairs.largest_splits(tree)].tolist()
    at_root = [schema.position(name, "candidates") for name in model.candidates(0)["predictor"]]
    usable = [j for j, predictor in enumerate(schema.predictors) if not predictor.ignored]
    return list(dict.fromkeys(largest + tree.predictors_used.tolist() + at_root + usable))


def examine_pairs(
    terms: Terms, max_pairs: int
) -> tuple[list[tuple[Pair, Findings, Judgement]], list[str]]:
    model, notices = terms.cases.study.model, []
    if not (pairs := nested_pairs(model.tree_)):
        return [], []
    main_effects = terms.model().estimate()
    if len(pairs) > max_pairs:
        notices.append(
            f"Of {len(pairs)} nested pairs, the {max_pairs} with the strongest test of trends are "
            "shown. To see more, raise max_pairs."
        )
        log_p = np.nan_to_num(list(_screen(terms, pairs, main_effects)))
        pairs = [pairs[i] for i in np.sort(np.argsort(log_p, kind="stable")[:max_pairs])]
    n_categories = {j: _n_categories(model, terms, j) for j in model.tree_.predictors_used.tolist()}
    results = []
    for pair in pairs:
        found = examine(terms, pair, main_effects)
        results.append((pair, found, judge(pair, found, n_categories, len(terms.wanted))))
    return results, notices


def _screen(terms: Terms, pairs: list[Pair], main_effects: Fit) -> Iterator[float]:
    """Verdicts allow for every pair, so choosing among them by a quick test does no harm."""
    added: list[np.ndarray] = []
    for pair in pairs:
        added.append(terms.trends(pair.outer.j, pair.inner.j))
        sizes = [block.shape[1] for block in added]
        if sum(sizes) >= _SCREENED_AT_ONCE or pair is pairs[-1]:
            yield from (test.log_p for test in terms.model(*added).score_tests(main_effects, sizes))
            added = []


def _n_categories(model: Any, terms: Terms, j: int) -> int:
    """How many values the search had to group. Forced cuts may have been chosen among all."""
    coding = terms.codings[j]
    is_binned = getattr(model, "split", "binary") != "binary" and not model.tree_.forced.any()
    if is_binned and coding.predictor.scale == "continuous":
        return min(len(coding.values), model.n_bins)
    return len(coding.values)


def _pair_row(
    pair: Pair, found: Findings, judgement: Judgement, formula: Formula
) -> dict[str, Any]:
    cut = judgement.cut
    test, unadjusted = (cut.test, cut.unadjusted_test) if cut else (Test(), Test())
    log_p = {"unadjusted": unadjusted, "raw": test, "trend": found.trend, "adjusted": judgement}
    return {f"p_{name}": float(p_value(own.log_p)) for name, own in log_p.items()} | {  # type: ignore[attr-defined]
        "node": pair.node,
        "outer": pair.outer.predictor.name,
        "inner": pair.inner.predictor.name,
        "n": found.n_tested,
        "scale": SCALES[formula.study.model._outcome],
        "unadjusted": unadjusted_pattern(pair, found),
        "statistic": test.statistic,
        "df": test.df,
        "decided_by": judgement.decided_by,
        "log_p_adjusted": judgement.log_p,
        "interaction": judgement.is_interaction,
        "verdict": judgement.verdict,
        "terms": formula.interaction(pair.outer, cut.inner if cut else pair.inner),
    }


def _effect_rows(
    number: int, cases: Cases, pair: Pair, found: Findings, judgement: Judgement
) -> Iterator[dict[str, Any]]:
    effects = [effect for cut in found.cuts for effect in cut.effects]
    if judgement.mirrored and judgement.cut:
        effects += judgement.cut.mirrored
    predictors = cases.study.model.schema_.predictors
    for e in effects:
        yield (
            e.observed
            | _intervals(e, isinstance(cases.outcome, Numbers))
            | {
                "pair": number,
                "within": e.outer.labels[e.branch],
                "group": e.inner.labels[e.g],
                "versus": e.inner.labels[0],
                "outcome": _compared(cases, e.k),
                "in_tree": e.branch in pair.cuts.get(e.inner, ()),
                "explained_by": None if e.explained_by is None else predictors[e.explained_by].name,
            }
        )


def _compared(cases: Cases, k: int) -> str:
    if isinstance(outcome := cases.outcome, Classes) and len(outcome.labels) > 1:
        return f"{plain(outcome.labels[k + 1])} against {plain(outcome.labels[0])}"
    return cases.study.model.outcome_name_


def _intervals(effect: Effect, is_difference: bool) -> dict[str, float]:
    columns = {}
    for name in ("unadjusted", "adjusted"):
        value, error = getattr(effect, name)
        for end, z in [("", 0), ("_low", -Z_95), ("_high", Z_95)]:
            columns[name + end] = value + z * error if is_difference else np.exp(value + z * error)
    return columns


def _limits_met(terms: Terms, results: list[tuple[Pair, Findings, Judgement]]) -> Iterator[str]:
    tree, codings = terms.cases.study.model.tree_, terms.codings
    if left_out := [codings[j].predictor.name for j in terms.wanted if j not in terms.main_effects]:
        yield f"The regressions have no room to adjust for {listed(left_out)}."
    for coding in (codings[j] for j in terms.main_effects):
        if coding.predictor.scale == "nominal" and len(coding.values) > MAX_LEVELS:
            yield f"The regressions tell apart {MAX_LEVELS} levels of {coding.predictor.name!r}."
    if terms.cases.design:
        yield (
            "Effects and variation use the survey's weights, and tests and intervals its design. "
            "The formula does not carry the design: give that to whatever fits it."
        )
    if any(pair.merged for pair, _, _ in results):
        yield f"Where a split has over {MAX_GROUPS} branches, small neighbours are merged."
    if any(found.n_tested < terms.cases.n for _, found, _ in results):
        yield "A pair's tests and adjusted effects use the cases in which both values are known."
    if (~tree.is_leaf).sum() > interaction_pairs.MAX_NODES:
        yield f"Pairs are taken from the {interaction_pairs.MAX_NODES} largest splits."
    if len(tree.candidates) > interaction_tables.MAX_NODES:
        yield f"Strengths are given for the first {interaction_tables.MAX_NODES} nodes."
