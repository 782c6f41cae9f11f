"""Each search with each statistic, against the slow versions."""

import numpy as np
import pandas as pd
import pytest
import slow_statistics as slow
from examples import outcome_for
from slow_chaid import MISSING, Search

import stattrees as st

TESTS = {
    "pearson": st.CHAIDClassifier,
    "likelihood_ratio": st.CHAIDClassifier,
    "f": st.CHAIDRegressor,
    "robust": st.CHAIDRegressor,
    "logrank": st.SurvivalTree,
}
# What ranks two-way splits, where that is not the test itself.
CUT_SCORES = {"robust": "f", "logrank": "approximate_logrank"}
KINDS = ["nominal", "ordinal", "floating"]


def random_search(test, kind, seed, n_classes=3):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 70, rng.integers(3, 8))
    index = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    effect = rng.normal(0, rng.choice([0.15, 0.6]), len(sizes))[index]
    y = outcome_for(TESTS[test], effect, rng, n_classes)
    x = index - (kind == "floating" or (kind == "nominal" and seed % 2))
    min_leaf = min(int(rng.choice([1, 30, 60])), len(x) // 2)
    ranking_test = slow.f if test == "robust" else None
    return Search(x, y, getattr(slow, test), kind != "nominal", min_leaf, ranking_test)


def frame(search):
    return pd.DataFrame({"x": pd.Categorical.from_codes(search.x, range(20), search.ordered)})


def stump(search, test, **settings):
    """A tree of one split, which is forced so that it shows however weak it is."""
    model = TESTS[test](
        test=test, max_depth=1, min_samples_split=2, min_samples_leaf=search.min_leaf, **settings
    )
    if model.fit(frame(search), search.y).candidates().n_groups[0] > 1:
        model.set_params(force="x").fit(frame(search), search.y)
    return model


def assert_groups(model, search, groups):
    ends = model.apply(frame(search))
    found = sorted(np.unique(search.x[ends == end]).tolist() for end in set(ends))
    assert found == sorted(map(sorted, groups))
    if len(groups) > 1:
        root = model.nodes().loc[0]
        assert (root.statistic, root.p_raw) == pytest.approx(search.result(groups), 1e-8, 0)


def best_two_way(search, test, by_ordering):
    scorer = Search(
        search.x,
        search.y,
        getattr(slow, CUT_SCORES.get(test, test)),
        search.ordered,
        search.min_leaf,
    )
    if search.ordered or not by_ordering:
        return scorer.best(scorer.two_way_splits())

    def level(category):
        own = search.x == category
        if test != "logrank":
            return -search.y[own].mean(), own.sum()
        observed, expected = slow.observed_and_expected([search.y[own], search.y[~own]])
        return observed[0] / expected[0]

    return scorer.best(scorer.cuts_along(level))


@pytest.mark.parametrize("split", ["multiway", "exhaustive"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("test", TESTS)
def test_merging(test, kind, split):
    for seed in range(8):
        search = random_search(test, kind, seed)
        groups = getattr(search, split)(0.05)
        model = stump(search, test, split=split, adjust="kass", alpha_merge=0.05)
        assert_groups(model, search, groups)
        if len(groups) > 1:
            adjusted = min(1, search.p(groups) * search.multiplier(len(groups)))
            assert model.nodes().p_adjusted[0] == pytest.approx(adjusted, 1e-8, 0)

        groups = getattr(search, split)(0.05, thorough=True)
        if len(groups) == 1:
            groups = best_two_way(search, test, TESTS[test] is not st.CHAIDClassifier)
        assert_groups(stump(search, test, split=split, alpha_merge=0.05), search, groups)


# Re-splitting changes about one such table in a hundred. These seeds give some that it does.
@pytest.mark.parametrize(
    "kind, seeds",
    [("nominal", [110, 154, 256]), ("ordinal", [15, 98, 189]), ("floating", [189, 240, 331])],
)
def test_resplitting(kind, seeds):
    for seed in [0, 1, *seeds]:
        rng = np.random.default_rng(seed)
        index = np.repeat(np.arange(9), rng.integers(5, 80, 9))
        y = outcome_for(st.CHAIDClassifier, rng.normal(0, 0.25, 9)[index], rng, 3)
        search = Search(index - (kind == "floating"), y, slow.pearson, kind != "nominal", 1)
        groups = search.multiway(0.05, 0.045)
        assert (groups != search.multiway(0.05)) == (seed in seeds)
        model = stump(search, "pearson", adjust="kass", alpha_merge=0.05, alpha_resplit=0.045)
        assert_groups(model, search, groups)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "test, n_classes", [(test, 3) for test in TESTS] + [("pearson", 2), ("likelihood_ratio", 2)]
)
def test_two_way_splits(test, n_classes, kind):
    by_ordering = TESTS[test] is not st.CHAIDClassifier or n_classes == 2
    for seed in range(6):
        search = random_search(test, kind, seed, n_classes)
        groups = best_two_way(search, test, by_ordering)
        assert_groups(stump(search, test, split="binary"), search, groups)


@pytest.mark.parametrize("test", ["pearson", "f"])
def test_ordering_the_levels_finds_the_best_subset(test):
    for seed in range(6):
        search = random_search(test, "nominal", seed, n_classes=2)
        search.min_leaf = 1
        groups = search.best(search.two_way_splits())
        assert_groups(stump(search, test, split="binary"), search, groups)


def test_many_levels_and_classes_are_ordered_by_each_class_in_turn():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 16, 900)
    y = outcome_for(st.CHAIDClassifier, rng.normal(0, 0.4, 16)[x], rng, 3)
    search = Search(x, y, slow.pearson, False, 15)
    splits = []
    for label in range(3):
        splits += search.cuts_along(lambda level, label=label: np.mean(y[x == level] == label))
    assert_groups(stump(search, "pearson", split="binary"), search, search.best(splits))


@pytest.mark.parametrize("test", ["pearson", "f", "logrank"])
def test_cuts_are_exact_midpoints_in_deep_nodes(test):
    """The predictor has more distinct values than a byte holds, and than deep nodes have rows."""
    rng = np.random.default_rng(1)
    x = np.where(rng.random(400) < 0.1, MISSING, rng.permutation(400))
    y = outcome_for(TESTS[test], np.sin(x / 30), rng)
    X = pd.DataFrame({"x": np.where(x == MISSING, np.nan, x)})
    settings = {"split": "binary", "adjust": "none", "alpha": 1.0, "max_depth": 4}
    model = TESTS[test](test=test, **settings).fit(X, y)
    nodes = model.nodes()
    deep = nodes[nodes.predictor.notna() & (nodes.depth >= 2)]
    assert len(deep) >= 2
    for node in deep.itertuples():
        rows = model.collapse(node.node).apply(X) == node.node
        search = Search(x[rows], y[rows], getattr(slow, test), True, 15)
        left, right = best_two_way(search, test, False)
        assert node.statistic == pytest.approx(search.result([left, right])[0], 1e-8)
        if right != [MISSING]:
            midpoint = (max(left) + min(set(right) - {MISSING})) / 2
            assert f"<= {midpoint:g}" in model.candidates(node.node).groups[0]


def test_merging_more_levels_than_a_byte_holds():
    level = np.repeat(np.arange(300), 10)
    y = np.arange(3000) % 10 < np.array([1, 5, 9])[level % 3]
    X = pd.DataFrame({"x": pd.Categorical(level)})
    ends = st.CHAIDClassifier(max_depth=1).fit(X, y).apply(X)
    assert np.array_equal(ends, 1 + level % 3)


def test_logrank_merging_with_more_event_times_than_periods():
    rng = np.random.default_rng(2)
    x = rng.integers(0, 5, 1200)
    y = st.surv(rng.exponential(np.exp(np.array([0, 0.5, 0, 1, 0.5])[x])), rng.random(1200) < 0.8)
    search = Search(x, y, slow.logrank, False, 15)
    assert_groups(stump(search, "logrank", adjust="kass"), search, search.multiway(0.01))


@pytest.mark.parametrize("split", ["multiway", "exhaustive"])
@pytest.mark.parametrize("test", ["pearson", "robust", "logrank"])
def test_missing_values_may_stand_alone_against_all_valid_ones(test, split):
    x = np.repeat([MISSING, 0, 1, 2, 3], 60)
    y = outcome_for(TESTS[test], np.repeat([2.0, 0], 60), np.random.default_rng(0))
    y = np.concatenate([y, *[y[60:]] * 3])
    search = Search(x, y, getattr(slow, test), True, 15)
    assert_groups(stump(search, test, split=split), search, [[MISSING], [0, 1, 2, 3]])
    assert len(stump(search, test, split=split, adjust="kass").leaves()) == 3
