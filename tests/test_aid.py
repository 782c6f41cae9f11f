"""AID and THAID against worked examples and slow versions."""

import numpy as np
import pandas as pd
import pytest
from examples import assert_same_tree, from_table
from sklearn.utils.estimator_checks import parametrize_with_checks
from slow_criteria import assert_best_scores, between_squares, every_split, mixed, squares

import stattrees as st


@pytest.mark.parametrize(("criterion", "value"), [("theta", 0.7), ("delta", 40), ("belson", 10)])
def test_worked_table(criterion, value):
    """Independence expects [[20, 20], [30, 30]], so every count is off by 10."""
    tree = st.THAIDClassifier(criterion=criterion).fit(*from_table([[30, 10], [20, 40]]))
    assert tree.nodes()["statistic"][0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("theta", 2), ("theta", 4), ("delta", 2), ("delta", 4), ("belson", 2)],
)
def test_criteria_find_the_best_of_all_splits(criterion, n_classes):
    model = st.THAIDClassifier(criterion=criterion, min_samples_leaf=1)
    assert_best_scores(model, *mixed(n_classes=n_classes), criterion)


def test_theta_is_flat_while_one_class_leads_everywhere():
    X, y = from_table([[90, 10], [60, 40]])
    assert len(st.THAIDClassifier(criterion="theta").fit(X, y).leaves()) == 1
    assert len(st.THAIDClassifier(criterion="delta").fit(X, y).leaves()) == 2


def test_belson_groups_the_levels_above_average():
    X, y = from_table([[40, 10], [20, 30], [28, 22], [10, 40]])
    nodes = st.THAIDClassifier(criterion="belson", max_depth=1).fit(X, y).apply(X)
    above = pd.Series(y).groupby(X.x).transform("mean") > y.mean()
    assert np.array_equal(nodes == 2, above)


def test_worked_sum_of_squares():
    """Means of 2 and 8 in groups of 3 and 2: 3 × 2 / 5 × 6²."""
    tree = st.AIDRegressor(min_samples_leaf=2).fit([[1], [2], [3], [4], [5]], [1, 2, 3, 7, 9])
    assert tree.nodes()["statistic"][0] == pytest.approx(43.2)


def slow_aid(X, y, reducibility, max_splits, min_leaf):
    """The size and between-group sum of squares of each group split, in order."""
    groups, history = [np.arange(len(y))], []
    while groups and len(history) < max_splits:
        groups.sort(key=lambda rows: squares(y[rows]))
        rows = groups.pop()
        splits = [left for name in X for left in every_split(X[name].iloc[rows], min_leaf)]
        gains = [between_squares(left, y[rows]) for left in splits]
        if splits and max(gains) >= reducibility * squares(y):
            left = splits[np.argmax(gains)]
            history.append((len(rows), max(gains)))
            groups += [rows[left], rows[~left]]
    return history


@pytest.mark.parametrize(("reducibility", "max_splits"), [(0.008, 25), (0.002, 6), (0.05, 25)])
def test_the_most_varied_group_is_split_next(reducibility, max_splits):
    X, y = mixed(600)
    tree = st.AIDRegressor(reducibility=reducibility, max_splits=max_splits).fit(X, y)
    history = tree.nodes().dropna(subset="step").sort_values("step")[["n", "statistic"]]
    np.testing.assert_allclose(history, slow_aid(X, y, reducibility, max_splits, 25))
    assert history["statistic"].sum() / squares(y) == pytest.approx(tree.score(X, y))


@pytest.mark.parametrize(("model", "n_classes"), [(st.AIDRegressor, None), (st.THAIDClassifier, 3)])
def test_counts_equal_repeated_rows_in_any_order(model, n_classes):
    X, y = mixed(n_classes=n_classes)
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    assert_same_tree(model().fit(X, y, freq_weight=counts), model().fit(X.iloc[rows], y[rows]))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e8), (1e12, 0)])
def test_units_do_not_matter(scale, shift):
    X, y = mixed(600)
    first, second = (st.AIDRegressor().fit(X, own).nodes() for own in (y, scale * y + shift))
    pd.testing.assert_frame_equal(first[["rule", "step"]], second[["rule", "step"]])


def test_printouts_name_the_criterion_and_no_test():
    aid = str(st.AIDRegressor(max_splits=1).fit(*mixed(600)))
    thaid = str(st.THAIDClassifier().fit(*from_table([[30, 10], [20, 40]])))
    assert "2 leaves" in aid and "sum of squares = " in aid
    assert "split on x: delta = 40" in thaid
    assert "adjusted p" not in aid + thaid


@pytest.mark.parametrize(
    ("model", "word"),
    [
        (st.AIDRegressor(reducibility=2), "reducibility"),
        (st.AIDRegressor(max_splits=-1), "max_splits"),
        (st.THAIDClassifier(criterion="gini"), "criterion"),
        (st.THAIDClassifier(criterion="belson"), "two classes"),
    ],
)
def test_bad_settings(model, word):
    with pytest.raises(st.InputError, match=word):
        model.fit(*mixed(n_classes=3))


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@parametrize_with_checks([st.AIDRegressor(), st.THAIDClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)
