"""Inputs that break tools of this kind."""

import warnings

import numpy as np
import pandas as pd
import pytest
from examples import DATA, ESTIMATORS, SEARCHES, assert_same_tree, from_table, outcome_for, patients

import stattrees as st

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
every_search = pytest.mark.parametrize("split", SEARCHES)


@every_estimator
@every_search
@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_repeated_rows(estimator, split, seed):
    X, y = patients(estimator, 250, seed)
    counts = np.random.default_rng(seed).integers(0, 5, len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    with pytest.warns(st.DataWarning, match="is zero"):
        weighted = estimator(split=split).fit(X, y, freq_weight=counts)
    repeated = estimator(split=split).fit(X.iloc[rows], y[rows])
    assert len(weighted.leaves()) > 3
    assert_same_tree(weighted, repeated)
    pd.testing.assert_frame_equal(weighted.leaves(), repeated.leaves())
    pd.testing.assert_frame_equal(weighted.candidates(), repeated.candidates())


@every_estimator
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, 0.5])
def test_bad_weights_are_named(estimator, bad):
    X, y = patients(estimator)
    weights = pd.Series(1.0, X.index, name="wt").mask(X.index.isin([7, 9]), bad)
    with pytest.raises(st.InputError, match="'wt'.*row 7"):
        estimator().fit(X, y, freq_weight=weights)


@every_estimator
def test_ambiguous_weights_are_refused(estimator):
    X, y = patients(estimator)
    with pytest.raises(TypeError, match="sample_weight"):
        estimator().fit(X, y, sample_weight=np.ones(len(X)))


@every_search
def test_separation(split):
    X, y = from_table([[40, 0], [0, 40]])
    assert st.CHAIDClassifier(split=split).fit(X, y).nodes().statistic[0] == pytest.approx(80)
    regressor = st.CHAIDRegressor(split=split).fit(X, 0.1 + y)
    assert np.array_equal(regressor.predict(X), 0.1 + y)
    survival = st.SurvivalTree(split=split).fit(X, st.surv(1 + y, 1 - y))
    assert survival.leaves().events.tolist() == [40, 0]


@every_estimator
@every_search
@pytest.mark.parametrize("ordered", [False, True])
def test_separation_among_several_levels(estimator, split, ordered):
    level = np.repeat(np.arange(6), 20)
    X, high = pd.DataFrame({"x": pd.Categorical(level, ordered=ordered)}), level >= 2
    y = st.surv(1.0 + high, ~high) if estimator is st.SurvivalTree else 3.0 * high
    assert estimator(split=split).fit(X, y).leaves().n.tolist() == [40, 80]


def test_event_codes_are_never_guessed():
    lung = pd.read_csv(DATA / "lung.csv")
    with pytest.raises(st.InputError, match="event_value"):
        st.surv(lung.time, lung.status)
    model = st.SurvivalTree().fit(lung[["sex"]], st.surv(lung.time, lung.status, event_value=2))
    assert round(model.nodes().p_raw[0], 5) == 0.00131
    assert model.collapse(0).leaves()["median"][0] == 310


@pytest.mark.parametrize("adjust", ["none", "kass", "family"])
def test_p_values_below_the_smallest_float_still_compete(adjust):
    """Chi-square 2000 on 1 df against 2010 on 9 df."""
    y = np.repeat([0, 1], 1005)
    many = 5 * y + np.arange(2010) % 5
    two = np.where(np.arange(2010) == 0, 1, y)
    X = pd.DataFrame({"many": many.astype(str), "two": two})
    model = st.CHAIDClassifier(adjust=adjust, alpha_merge=1.0, max_depth=1).fit(X, y)
    candidates = model.candidates()
    assert candidates.predictor.tolist() == ["two", "many"]
    assert candidates.df.tolist() == [1, 9]
    assert candidates.log_p_adjusted.to_numpy() == pytest.approx([-1007.0, -983.3], abs=1.5)
    assert (candidates.p_adjusted > 0).all()
    assert "e-43" in str(model)


@every_estimator
@every_search
def test_the_stronger_of_two_overwhelming_predictors_wins(estimator, split):
    rng = np.random.default_rng(0)
    strong = rng.integers(0, 4, 6000)
    X = pd.DataFrame({"weak": np.where(rng.random(6000) < 0.1, 0, strong), "strong": strong})
    y = outcome_for(estimator, 3.0 * strong, rng)
    candidates = estimator(split=split, max_depth=1).fit(X, y).candidates()
    assert candidates.predictor.tolist() == ["strong", "weak"]
    assert candidates.log_p_adjusted.between(-1e6, -800).all()


@every_search
@pytest.mark.parametrize("test", ["robust", "f"])
@pytest.mark.parametrize("shift, factor", [(1e8, 1), (0, 1e-9), (0, -1e9), (0, 1e-30), (0, 1e30)])
def test_units_of_the_target(split, test, shift, factor):
    X, y = patients(st.CHAIDRegressor)
    y = np.round(y * 1024) / 1024  # so that the shift loses no digits
    model = st.CHAIDRegressor(split=split, test=test)
    other = st.CHAIDRegressor(split=split, test=test).fit(X, y * factor + shift)
    assert_same_tree(model.fit(X, y), other)
    np.testing.assert_allclose(other.leaves().sd, model.leaves().sd * abs(factor), rtol=1e-6)


@every_search
@pytest.mark.parametrize("factor", [1 / 365.25, 86_400e3, 1e-12])
def test_units_of_time(split, factor):
    X, y = patients(st.SurvivalTree)
    other = st.SurvivalTree(split=split).fit(X, st.surv(y["time"] * factor, y["event"]))
    assert_same_tree(st.SurvivalTree(split=split).fit(X, y), other)


@every_estimator
@every_search
@pytest.mark.parametrize("seed", range(3))
def test_order_names_and_units_of_predictors(estimator, split, seed):
    X, y = patients(estimator, seed=seed)
    model = estimator(split=split).fit(X, y)
    expected = pytest.approx(model.predict(X))
    assert model.predict(X.iloc[:, ::-1].assign(extra=1)) == expected
    rows = np.random.default_rng(0).permutation(len(X))
    assert estimator(split=split).fit(X.iloc[rows], y[rows]).predict(X) == expected
    renamed = X.assign(
        site=X.site.map(dict(zip("abcde", "zxyvw", strict=True))),
        sex=X.sex.map({"f": "woman", "m": "man"}),
        age=X.age * 1e-9,
        noise=X.noise + 1e8,
    )
    assert estimator(split=split).fit(renamed, y).predict(renamed) == expected


def one_leaf(time, event):
    X = pd.DataFrame({"x": np.arange(len(time)) % 2})
    return st.SurvivalTree().fit(X, st.surv(time, event)), X


def test_near_tied_times():
    model, X = one_leaf([0.1 + 0.2, 0.3, 1, 2], [1, 0, 1, 0])
    assert model.curve(0).survival[0] == 0.75
    assert model.predict_survival(X, [0.3])[0, 0] == 0.75


def test_medians():
    assert one_leaf(range(1, 7), [1] * 6)[0].leaves()["median"][0] == 3.5
    model, _ = one_leaf(range(1, 7), [1, 1, 0, 0, 0, 0])
    assert np.isnan(model.leaves()["median"][0])
    assert "not reached" in str(model)


def test_no_events_and_odd_times():
    with pytest.raises(st.InputError, match="censored"):
        one_leaf([1, 2, 3], [0, 0, 0])
    with pytest.raises(st.InputError, match="negative"):
        one_leaf([1, -2, 3], [1, 1, 0])
    model, X = one_leaf([0, 0, 1, 2], [1, 0, 1, 1])
    assert model.predict_survival(X, [0])[0, 0] == 0.75
    assert one_leaf([0, 0], [1, 1])[0].leaves()["median"][0] == 0


@every_search
def test_a_censored_branch(split):
    X = pd.DataFrame({"x": np.repeat(list("abc"), 40), "z": np.arange(120) % 7})
    y = st.surv(1 + np.arange(120) % 40, X.x != "b")
    model = st.SurvivalTree(split=split).fit(X, y)
    leaf = model.leaves().set_index("rule").loc["x = b"]
    assert (leaf.events, leaf.relative_rate, leaf.restricted_mean) == (0, 0, leaf.horizon)
    assert model.nodes().stop_reason[leaf.node] == "no events to compare"


@every_estimator
@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_missing_outcomes_are_left_out_and_counted(estimator, missing):
    X, y = patients(estimator)

    def with_gap(values, rows):
        values = np.array(values, object)
        values[rows] = missing
        return values

    if estimator is st.SurvivalTree:
        gaps = st.surv(with_gap(y["time"], slice(5)), with_gap(y["event"], slice(5, 12)))
    else:
        gaps = with_gap(y, slice(12))
    with pytest.warns(st.DataWarning, match="12 rows"):
        model = estimator().fit(X, gaps)
    assert_same_tree(model, estimator().fit(X[12:], y[12:]))
    assert "Left out 12 rows" in str(model)


@every_estimator
@every_search
@pytest.mark.parametrize(
    "text, number",
    [(object, object), ("string", "Int64"), ("string[pyarrow]", "double[pyarrow]")],
)
def test_every_kind_of_missing_value_is_one_category(estimator, split, text, number):
    X, y = patients(estimator)
    X.loc[X.site == "b", "site"] = np.nan
    typed = X.astype({"site": object, "age": object})
    for column in ("site", "age"):
        gaps = typed[column].isna()
        typed.loc[gaps, column] = np.resize(np.array([None, pd.NA, np.nan]), gaps.sum())
    typed = typed.astype({"site": text, "age": number})
    model, plain = estimator(split=split).fit(typed, y), estimator(split=split).fit(X, y)
    assert_same_tree(model, plain)
    assert model.candidates().set_index("predictor").n_categories["site"] == 5
    assert np.array_equal(model.apply(typed), plain.apply(X))
    assert np.array_equal(plain.apply(typed), plain.apply(X))


@every_estimator
@every_search
def test_missing_values_new_at_prediction_follow_the_largest_branch(estimator, split):
    X, y = patients(estimator)
    model = estimator(split=split, max_depth=1).fit(X, y)
    leaves = model.leaves()
    assert set(model.apply(X.assign(sex=None))) == {leaves.node[leaves.n.idxmax()]}


@every_estimator
@every_search
@pytest.mark.parametrize("column", ["site", "stage"])
def test_an_unseen_level_stops_at_the_node_that_cannot_route_it(estimator, split, column):
    X, y = patients(estimator)
    model = estimator(split=split, force={(): "sex", (...,): column}).fit(X, y)
    new = X.assign(**{column: "novel"})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predicted = model.predict(new)
    (warning,) = caught
    assert warning.category is st.DataWarning
    assert f"'{column}' = 'novel'" in str(warning.message)
    assert predicted == pytest.approx(model.collapse(1, 2).predict(X))


@every_estimator
@every_search
def test_useless_columns_are_not_counted_as_tests(estimator, split):
    X, y = patients(estimator)
    useless = {"one": 1, "word": "a", "blank": np.nan, "none": None}
    useless["id"] = [f"P{k}" for k in range(len(X))]
    with pytest.warns(st.DataWarning) as caught:
        model = estimator(split=split).fit(X.assign(**useless), y)
    assert all(repr(name) in str(caught[0].message) for name in useless)
    assert_same_tree(model, estimator(split=split).fit(X, y))


@every_estimator
@every_search
@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@pytest.mark.parametrize(
    "x, settings, reason",
    [
        (np.arange(100) // 50, {}, "no significant split"),
        (np.arange(100) // 50, {"min_samples_split": 101}, "min_samples_split"),
        (np.arange(100) // 50, {"min_samples_leaf": 51}, "min_samples_leaf"),
        (np.arange(100) // 90, {}, "min_samples_leaf"),
        (np.arange(100) // 50, {"max_depth": 0}, "max_depth"),
        (np.zeros(100), {}, "no predictor varies"),
    ],
)
def test_a_stump_gives_its_true_reason(estimator, split, x, settings, reason):
    y = np.arange(100) % 2
    y = st.surv(1 + y, np.ones(100)) if estimator is st.SurvivalTree else y
    model = estimator(split=split, **settings).fit(pd.DataFrame({"x": x}), y)
    (given,) = model.nodes().stop_reason
    assert reason in given
    assert given in str(model)


@pytest.mark.parametrize("estimator", ESTIMATORS[:2])
def test_a_constant_outcome_is_a_pure_stump(estimator):
    X, _ = patients(estimator)
    model = estimator().fit(X, np.full(len(X), 7))
    assert model.nodes().stop_reason[0].startswith("pure")
    assert model.nodes().stop_reason[0] in str(model)
    assert set(model.predict(X)) == {7}


@every_search
def test_ordered_labels_keep_their_order(split):
    scale = ["never", "rarely", "often", "always"]
    X, y = from_table([[45, 5], [45, 5], [5, 45], [5, 45]])
    X["x"] = pd.Categorical.from_codes(pd.factorize(X.x)[0], scale, ordered=True)
    rules = st.CHAIDClassifier(split=split).fit(X, y).leaves().rule
    assert rules.tolist() == ["x in {never, rarely}", "x in {often, always}"]


@every_estimator
@every_search
def test_missing_values_float_outside_the_order(estimator, split):
    rng = np.random.default_rng(0)
    x = np.tile([1, 2, 3, 4, np.nan], 60)
    for like, rule in [(x <= 2, "x <= 2"), (x > 2, "x > 2")]:
        y = outcome_for(estimator, 3.0 * (like | np.isnan(x)), rng)
        model = estimator(split=split, max_depth=1, alpha_merge=0.001)
        rules = model.fit(pd.DataFrame({"x": x}), y).leaves().rule.str.replace(".5", "")
        assert f"{rule} or missing" in rules.tolist()


def test_hostile_text_stays_text_in_rules_and_printout():
    labels = ["<script>", "O'Brien", "=1+1", "$5 to $10", "{x}", "%s"]
    X = pd.DataFrame({"{name}": np.repeat(labels, 20)})
    model = st.CHAIDClassifier().fit(X, X["{name}"])
    assert sorted(model.leaves().rule) == sorted(f"{{name}} = {label}" for label in labels)
    assert all(rule in str(model) for rule in model.leaves().rule)
