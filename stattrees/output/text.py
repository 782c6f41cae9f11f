"""The printout of a tree. It is plain ASCII, so that any console or log can take it."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stattrees.estimators.forest_trees import ForestTree
from stattrees.estimators.impurity import ImpurityTree
from stattrees.inputs.labels import in_ranges
from stattrees.inputs.schema import Predictor
from stattrees.output.numbers import counted, p_text, percent, rounded, short_cut, to_precision
from stattrees.tree.curves import THIN_RISK_SET, SurvivalEstimates
from stattrees.tree.domains import MIN_DF, MIN_EFFECTIVE_N, Domains
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import ClassEstimates, MeanEstimates, as_counts
from stattrees.tree.rules import edge_labels
from stattrees.tree.tables import is_score
from stattrees.tree.tree import Tree

WIDTH = 100
_LABEL_WIDTH = 44
_CLASS_WIDTH = 24
LONGEST_CUT = 9  # characters; a longer one is rounded
_MOST_VALUE_LABELS = 7
_MOST_CLASSES = 5  # with more, only the predicted class is shown

_TEST_NAMES = {
    "pearson": "Pearson chi-square tests",
    "likelihood_ratio": "likelihood-ratio chi-square tests",
    "robust": "F tests (the less significant of the classical test and Welch's)",
    "f": "F tests",
    "logrank": "log-rank tests",
    "row_effects": "row-effects tests for an ordered target",
    "mean_scores": "F tests of the ordered classes' mean score",
    "cause_specific": "cause-specific log-rank tests (of the event's rate among those at risk)",
    "gray": "Gray's tests (of the event's cumulative incidence)",
    "interaction": "score tests of interaction with the treatment, adjusted for main effects,",
}
_DESIGN_TEST_NAMES = {
    "classes": "second-order Rao-Scott chi-square tests, in their F form,",
    "numbers": "design-based Wald F tests",
    "survival": "design-based log-rank tests (chi2 / df is referred to F)",
}
# How a criterion is named in a sentence, and beside its value.
CRITERIA = {
    "gini": ("the Gini index", "Gini decrease"),
    "entropy": ("information gain", "gain in bits"),
    "gain_ratio": ("the gain ratio", "gain ratio"),
    "twoing": ("the twoing rule", "twoing"),
    "misclassification": ("the misclassification rate", "decrease in error"),
    "theta": ("theta, the share predicted correctly", "theta"),
    "delta": ("delta, the distance from independence", "delta"),
    "belson": ("Belson's criterion", "Belson's criterion"),
    "squares": ("the between-group sum of squares", "sum of squares"),
    "deviance": ("the exponential deviance", "decrease in deviance"),
}
_MISSING = {
    "surrogate": "Missing values follow surrogate splits.",
    "impute": "Missing values are replaced by the mean, or the commonest level.",
    "fractional": "Cases with a missing value are shared between the branches.",
}
_SEARCH_NAMES = {
    "multiway": "CHAID merging",
    "exhaustive": "exhaustive CHAID merging",
    "binary": "binary cuts",
}
_ADJUSTMENTS = {
    "family": "are adjusted for the search and for the number of predictors",
    "kass": "are adjusted for the search (Bonferroni), but not for the number of predictors",
    "none": "are not adjusted for the search, so they overstate the evidence",
}


def one_line(text: str) -> str:
    """Line breaks and control codes in a label would wreck the table, or the console."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(one_line(text), width, subsequent_indent=indent, break_on_hyphens=False)


def paragraph(text: str, indent: str = "") -> str:
    return "\n".join(_wrapped(text, WIDTH, indent))


def _criterion_sentence(model: Any) -> str:
    sentences = [f"Grown by {CRITERIA[model.criterion][0]}, without tests."]
    if getattr(model, "pruning_", None) is not None:
        n_used, n_folds = model.folds_
        part = "" if n_used == n_folds else f" (stopped after {counted(n_used, 'fold')})"
        sentences.append(
            f"Pruned by {n_folds}-fold cross-validation{part} and the one-standard-error rule."
        )
    elif getattr(model, "ccp_alpha", None):
        sentences.append(f"Pruned at ccp_alpha = {model.ccp_alpha:g}.")
    elif getattr(model, "confidence", None):
        sentences.append(f"Pruned by estimated errors at confidence = {model.confidence:g}.")
    return " ".join(filter(None, [*sentences, _MISSING.get(model.tree_.missing)]))


def domains_of(model: Any) -> Domains | None:
    """None unless the tree was grown under a survey design."""
    return getattr(model.estimates_, "domains", None)


def design_sentence(domains: Domains) -> str:
    units = counted(domains.n_clusters, "cluster") if domains.n_clusters else "no clusters"
    freedom = counted(domains.df[0], "degree of freedom", "degrees of freedom")
    return (
        f"Survey design: {counted(domains.n_strata, 'stratum', 'strata')}, {units}, {freedom}. "
        "Estimates are weighted and their intervals design-based; counts are of respondents."
    )


def method_sentence(model: Any) -> str:
    if isinstance(model, ImpurityTree):
        return _criterion_sentence(model)
    if isinstance(model, ForestTree):
        return (
            "One tree of a forest, shown with the cases drawn for it. Its statistics are the "
            "search's approximate scores, not exact tests, and its p-values allow for the choice "
            "of a cut but not of a predictor. Do not report them as tests."
        )
    test = getattr(model, "test_", model.test)
    tests = _TEST_NAMES[test]
    if domains_of(model):
        tests = (
            f"design-based {tests}" if test == "mean_scores" else _DESIGN_TEST_NAMES[model._outcome]
        )
    return (
        f"Grown by {_SEARCH_NAMES[model.split]} with {tests} at alpha = "
        f"{model.alpha:g}. P-values {_ADJUSTMENTS[model.adjust]}."
    )


def test_text(node: Any, log_p_raw: float | None = None, is_log_rank: bool = False) -> str:
    """The test of a row of `nodes()`, with its adjusted p-value unless the raw one is given."""
    if math.isnan(node.df2):
        test = f"chi2 = {rounded(node.statistic)}, df = {rounded(node.df)}"
    else:
        name = "chi2" if is_log_rank else "F"
        test = (
            f"{name} = {rounded(node.statistic)}, df = {rounded(node.df)} and {rounded(node.df2)}"
        )
    if log_p_raw is not None:
        return f"{test}, p {p_text(log_p_raw)}"
    basis = {"trend": " (by trend)", "all levels": " (by all levels)"}.get(node.decided_by, "")
    return f"{test}, adjusted p {p_text(node.log_p_adjusted)}{basis}"


def node_note(model: Any, node: Any) -> str:
    tree, adjusted = model.tree_, getattr(model, "adjust", None) != "none"
    if not tree.is_leaf[node.node]:
        if is_score(tree.evidence[node.node]):
            if math.isnan(node.statistic):
                return f"split on {node.predictor}: chosen before pruning added cases to this node"
            name = CRITERIA[model.criterion][1]
            return f"split on {node.predictor}: {name} = {rounded(node.statistic)}"
        verb = "forced" if node.decided_by == "forced" else "split"
        found = tree.evidence[node.node]
        searched = found["n_categories"] > 0  # not so for a given `Split`
        log_p_raw = None if adjusted and searched else found["log_p_raw"]
        test = test_text(node, log_p_raw, model._outcome == "survival" and bool(domains_of(model)))
        return f"{verb} on {node.predictor}: {test}"
    note = f"leaf: {node.stop_reason}"
    if node.node in tree.candidates and not isinstance(model, ImpurityTree):
        evidence = tree.candidates[node.node].evidence
        log_p = np.where(evidence["n_branches"] > 1, evidence["log_p_adjusted"], np.inf)
        if log_p.min(initial=np.inf) < 0:
            best = tree.schema.predictors[log_p.argmin()].name
            note += f" (best: {best}, p {p_text(log_p.min())})"
    return note


def _interval(estimate: str, low: str, high: str) -> str:
    return f"{estimate} ({low} to {high})"


def _class_names(names: list[str]) -> list[str]:
    """Cut to the width of a column, unless two would then look alike."""
    full = [one_line(name) for name in names]
    short = [n if len(n) <= _CLASS_WIDTH else n[: _CLASS_WIDTH - 3] + "..." for n in full]
    return short if len(set(short)) == len(short) else full


def _class_cells(estimates: ClassEstimates, nodes: np.ndarray) -> dict[str, list[str]]:
    columns, names = estimates.columns(nodes), _class_names(estimates.names)
    predicted = [estimates.labels.tolist().index(label) for label in columns["predicted"].tolist()]
    shares, cells = estimates.shares[nodes], {"predicted": [names[k] for k in predicted]}
    if len(names) == 2:
        share = f"share_{estimates.column_labels[1]}"
        triples = zip(*(columns[share + end] for end in ("", "_low", "_high")), strict=True)
        heading = f"% {names[1]} (95% CI)"
        cells[heading] = [_interval(*map(percent, triple)) for triple in triples]
    elif len(names) <= _MOST_CLASSES:
        for name, own in zip(names, shares.T, strict=True):
            cells[f"% {name}"] = [f"{100 * share:.1f}" for share in own]
    else:
        cells["its share"] = [percent(own[k]) for own, k in zip(shares, predicted, strict=True)]
    return cells


def _mean_cells(estimates: MeanEstimates, nodes: np.ndarray) -> dict[str, list[str]]:
    columns = estimates.columns(nodes)
    own = columns["mean_high"] - columns["mean"]
    # All nodes take the root's decimals, unless their own interval needs more.
    margins = np.where(own > 0, np.minimum(own, own[0]), np.nan)
    mean, low, high, sd = (
        [to_precision(*pair) for pair in zip(columns[name], margins, strict=True)]
        for name in ("mean", "mean_low", "mean_high", "sd")
    )
    return {
        "mean (95% CI)": [
            _interval(mean[k], low[k], high[k]) if own[k] > 0 else mean[k] for k in nodes
        ],
        "sd": [sd[k] if own[k] >= 0 else "-" for k in nodes],
    }


def _survival_cells(
    estimates: SurvivalEstimates, nodes: np.ndarray, times: Sequence[float]
) -> dict[str, list[str]]:
    columns = estimates.columns(nodes, times)

    def text(time: float) -> str:
        return "NR" if math.isnan(time) else rounded(time, 5)

    triples = zip(columns["median"], columns["median_low"], columns["median_high"], strict=True)
    cells = {
        "events": [f"{events:,}" for events in columns["events"]],
        "median (95% CI)": [
            "not reached"
            if math.isnan(median) and math.isnan(low)
            else _interval(
                "not reached" if math.isnan(median) else text(median), text(low), text(high)
            )
            for median, low, high in triples
        ],
    }
    for name in (np.format_float_positional(time, trim="-") for time in times):
        cells[f"survival at {name} (95% CI)"] = _shares_at(columns, "survival", name)
    return cells


def _shares_at(columns: dict[str, Any], curve: str, time: str) -> list[str]:
    def text(beyond: bool, share: float, low: float, high: float) -> str:
        if beyond:
            return "beyond follow-up"
        return percent(share) if math.isnan(low) else _interval(*map(percent, (share, low, high)))

    parts = [columns[f"{curve}_{time}{end}"] for end in ("", "_low", "_high")]
    return [text(*row) for row in zip(columns[f"beyond_follow_up_{time}"], *parts, strict=True)]


def _incidence_cells(
    estimates: SurvivalEstimates, nodes: np.ndarray, times: Sequence[float]
) -> dict[str, list[str]]:
    times = times or [estimates.common_horizon()]
    columns = estimates.columns(nodes, times)
    cells = {name: [f"{count:,}" for count in columns[name]] for name in ("events", "competing")}
    for time in times:
        name = np.format_float_positional(time, trim="-")
        cells[f"incidence at {rounded(time, 5)} (95% CI)"] = _shares_at(columns, "incidence", name)
    return cells


def _effect_cells(estimates: EffectEstimates, nodes: np.ndarray) -> dict[str, list[str]]:
    def text(effect: float, low: float, high: float) -> str:
        if math.isnan(effect):
            return "not estimable"
        if estimates.effect.endswith("ratio"):
            return _interval(
                *(
                    f"{value:.2f}" if value > 0.05 else f"{value:.2g}"
                    for value in (effect, low, high)
                )
            )
        return _interval(*(to_precision(value, high - effect) for value in (effect, low, high)))

    return {
        "treated": [f"{n:,}" for n in estimates.columns(nodes)["n_treated"]],
        f"{estimates.effect.replace('_', ' ')} (95% CI)": [text(*row) for row in estimates.effects],
    }


def outcome_notes(model: Any) -> list[str]:
    """What a reader must know of the estimates, for the kinds of tree that need it."""
    estimates, leaves = model.estimates_, model.tree_.leaves
    if isinstance(estimates, EffectEstimates):
        counted_class = f" for {estimates.outcome_label!r}" if estimates.outcome_label else ""
        return [
            f"Effects are {estimates.effect.replace('_', ' ')}s{counted_class}, of "
            f"{estimates.treatment} = {estimates.arms[1]} against {estimates.arms[0]}. An effect "
            "that is constant on this scale may vary on another.",
        ]
    if isinstance(estimates, SurvivalEstimates) and estimates.table(leaves[0]).entered is not None:
        thin = ", ".join(map(str, leaves[estimates.columns(leaves)["thin_risk_set"]]))
        return ["Risk sets allow for delayed entry."] + [
            f"Early events occur with fewer than {THIN_RISK_SET} at risk in leaf {thin}, which "
            "makes the whole curve unsteady. Consider starting the clock later."
        ] * bool(thin)
    return []


def estimate_cells(model: Any, times: Sequence[float]) -> dict[str, list[str]]:
    estimates, nodes = model.estimates_, np.arange(len(model.tree_))
    if isinstance(estimates, EffectEstimates):
        return _effect_cells(estimates, nodes)
    if isinstance(estimates, ClassEstimates):
        return _class_cells(estimates, nodes)
    if isinstance(estimates, MeanEstimates):
        return _mean_cells(estimates, nodes)
    if estimates.has_competing_risks:
        return _incidence_cells(estimates, nodes, times)
    return _survival_cells(estimates, nodes, times)


def design_cells(model: Any, cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """The estimates' cells, after the population and before the base."""
    columns = model.estimates_.columns(np.arange(len(model.tree_)))
    for node in np.flatnonzero(columns["design_df"] == 0):
        for heading, texts in cells.items():
            if heading.endswith("CI)"):
                texts[node] = texts[node].partition(" (")[0] + " (no interval)"
    population = [f"{p:,.0f}" if p >= 100 else rounded(p, 3) for p in columns["population"]]
    bases = zip(columns["effective_n"], columns["small_base"], strict=True)
    effective_n = [f"{n:,.0f}{'*' if small else ' '}" for n, small in bases]
    return {"population": population} | cells | {"eff. n ": effective_n}


def _outline(tree: Tree) -> Iterator[tuple[int, str, str]]:
    """Each node in reading order, with the drawing before its label and before its notes."""
    trunks = {0: ""}
    for node in tree.depth_first():
        stem = ""
        if node:
            parent = tree.parent[node]
            stem = trunks[parent] + "+- "
            trunks[node] = trunks[parent] + ("   " if node == tree.children(parent)[-1] else "|  ")
        yield node, stem, trunks[node] + ("   " if tree.is_leaf[node] else "|  ")


def short_edge_labels(tree: Tree) -> list[str]:
    names = np.array([predictor.name for predictor in tree.schema.predictors])
    bounded = names[tree.nodes["predictor"][tree.parent]]
    cuts = {name: tree.nodes["upper"][bounded == name] for name in np.unique(bounded)}

    def cut_text(predictor: Predictor, cut: float) -> str:
        exact = predictor.label(cut)
        if len(exact) <= LONGEST_CUT or predictor.kind in ("date", "duration"):
            return exact
        return min(exact, short_cut(cut, cuts[predictor.name]), key=len)

    return edge_labels(tree, cut_text)


def _body(model: Any, edges: list[str], cells: dict[str, list[str]]) -> list[str]:
    tree, nodes = model.tree_, list(model.nodes().itertuples())
    labels = [_wrapped(f"[{node}] {label}", _LABEL_WIDTH) for node, label in enumerate(edges)]
    outline = list(_outline(tree))
    left = max(len(stem) + len(labels[node][0]) for node, stem, _ in outline)
    widths = {name: max(len(name), *map(len, texts)) for name, texts in cells.items()}

    def row(start: str, texts: Sequence[str]) -> str:
        aligned = (text.rjust(width) for text, width in zip(texts, widths.values(), strict=True))
        return "  ".join([start.ljust(left), *aligned]).rstrip()

    lines = [row("node", list(cells))]
    for node, stem, trunk in outline:
        lines.append(row(stem + labels[node][0], [texts[node] for texts in cells.values()]))
        note = node_note(model, nodes[node])
        notes = _wrapped(note, max(WIDTH - len(trunk), 80), "  ")
        lines += [f"{trunk} {text}" for text in labels[node][1:] + notes]
    return lines


def notices_text(notices: Sequence[str]) -> list[str]:
    return ["", "Notes", *(paragraph(f"- {notice}", "  ") for notice in notices)] if notices else []


def legend(model: Any, shown: Iterable[str]) -> list[str]:
    """The variable labels of the outcome and the predictors shown, and labels of their numbers."""
    predictors = {predictor.name: predictor for predictor in model.schema_.predictors}
    entries = [(model.outcome_name_, model.schema_.outcome_label)]
    entries += [(name, meaning_of(predictors[name])) for name in dict.fromkeys(shown)]
    lines = [paragraph(f"- {name}: {text}", "  ") for name, text in entries if text]
    return ["", "Variables", *lines] if lines else []


def meaning_of(predictor: Predictor) -> str:
    numbers = [
        f"{code} = {text}"
        for code, text in (predictor.value_labels if predictor.scale == "continuous" else ())
        if not in_ranges(code, predictor.missing_ranges)
    ]
    if len(numbers) > _MOST_VALUE_LABELS:
        numbers[_MOST_VALUE_LABELS - 1 : -1] = ["..."]
    return "; ".join(filter(None, [predictor.variable_label, ", ".join(numbers)]))


def basis_notes(model: Any) -> list[str]:
    """Whether the estimates come from the cases that chose the tree."""
    if hasattr(model, "n_grown_on_"):
        return [
            "Sizes and estimates are those of held-out cases, which had no say in the tree. The "
            f"splits and their tests come from {counted(model.n_grown_on_, 'other case')}."
        ]
    if len(model.tree_) == 1:
        return []
    return [
        "Estimates are exploratory, not confirmatory: the tree was chosen from the same data, so "
        "they overstate its differences, and intervals do not allow for that. A study's honest() "
        "estimates on held-out cases."
    ]


def _footnotes(tree: Tree, body: str, cuts_are_rounded: bool) -> list[str]:
    applies = {
        "NR: not reached.": "NR)" in body,
        "By trend, by all levels: the adjusted p comes from that test of the whole predictor, "
        "while the statistic compares the branches shown.": re.search(r"\(by\s", body) is not None,
        "Long cuts are rounded here, and given in full by nodes().": cuts_are_rounded,
    }
    return [paragraph(text) for text, shown in applies.items() if shown]


def tree_text(model: Any, notices: Sequence[str] | None = None, times: Sequence[float] = ()) -> str:
    tree = model.tree_
    cells, domains = estimate_cells(model, times), domains_of(model)
    if domains:
        cells = design_cells(model, cells)
    counts = as_counts(tree.nodes["n"])
    decimals = int(counts.dtype.kind == "f")
    cells = {"n": [f"{n:,.{decimals}f}" for n in counts]} | cells
    sizes = [
        counted(tree.nodes["n"][0], "held-out case" if hasattr(model, "n_grown_on_") else "case"),
        counted(sum(not predictor.ignored for predictor in tree.schema.predictors), "predictor"),
        counted(len(tree.leaves), "leaf", "leaves"),
    ]
    edges = short_edge_labels(tree)
    body = "\n".join(_body(model, edges, cells))
    footnotes = [*map(paragraph, outcome_notes(model) + basis_notes(model))]
    footnotes += _footnotes(tree, body, edges != edge_labels(tree))
    if domains and any(text.endswith("*") for text in cells["eff. n "]):
        footnotes.append(
            f"* Small base: an effective n under {MIN_EFFECTIVE_N}, or fewer than {MIN_DF} "
            "degrees of freedom."
        )
    return "\n".join(
        [
            paragraph(f"{type(model).__name__} for {model.outcome_name_}: {', '.join(sizes)}"),
            *([paragraph(design_sentence(domains))] if domains else []),
            paragraph(method_sentence(model)),
            "",
            body,
            *legend(
                model,
                (tree.schema.predictors[j].name for j in tree.nodes["predictor"][~tree.is_leaf]),
            ),
            *(["", *footnotes] if footnotes else []),
            *notices_text(model.notices_ if notices is None else notices),
        ]
    )
