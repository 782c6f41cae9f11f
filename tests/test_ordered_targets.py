"""The row-effects test."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from shared_files import shared
from statsmodels.api import GLM, families

import stattrees as st


def cases(table):
    table = np.asarray(table)
    x, y = np.indices(table.shape).reshape(2, -1)
    grades = pd.Categorical(y, range(table.shape[1]), ordered=True)
    return pd.DataFrame({"x": x, "y": grades, "count": table.ravel()})


def unmerged(table):
    data = cases(table)
    model = st.CHAIDClassifier(
        force={(): st.Split("x", at=list(np.arange(len(table) - 1)))}, max_depth=1
    )
    return model.fit(data[["x"]], data["y"], freq_weight=data["count"]).nodes().loc[0]


def deviance_difference(table):
    data = cases(table).astype(int)
    data = data[data.groupby("y")["count"].transform("sum") > 0]
    rows, columns = (pd.get_dummies(data[name]).to_numpy(float) for name in "xy")
    main = np.hstack([rows, columns[:, 1:]])
    full = np.hstack([main, rows[:, 1:] * data[["y"]].to_numpy()])
    small, large = (GLM(data["count"], X, families.Poisson()).fit(tol=1e-11) for X in (main, full))
    return small.deviance - large.deviance


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@pytest.mark.parametrize("seed", range(12))
def test_the_statistic_is_a_difference_of_poisson_deviances(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 7), rng.integers(4, 9)
    table = 4 + rng.poisson(rng.lognormal(2, 2, shape))
    table[:, 1] *= seed % 2  # a class without cases keeps its score
    root = unmerged(table)
    assert root.statistic == pytest.approx(deviance_difference(table), rel=1e-7)
    assert root.df == len(table) - 1


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
def test_a_separated_table_reaches_its_limit_unless_spss_is_asked_for():
    expected = json.loads(shared("reference/expected/spss_ordinal_target_table.json").read_text())
    assert unmerged(expected["table"]).statistic == pytest.approx(9619.244, abs=1e-3)
    data = cases(expected["table"])
    study = st.analyze(data, target="y", predictors=["x"], freq_weight="count", model="spss")
    root = study.nodes().loc[0]
    assert (root.statistic, root.df) == pytest.approx((expected["stat"], expected["df"]), rel=1e-3)
    np.testing.assert_allclose(study.risk().iloc[:2], [expected["risk"], expected["risk_se"]])


@pytest.fixture(scope="module")
def shifted():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 6, 900)
    y = np.digitize(rng.normal(0.8 * (x > 2)), [-1, 0, 0.7, 1.5])
    return pd.DataFrame({"x": x, "y": y, "w": rng.lognormal(size=900)})


@pytest.mark.parametrize("split", ["multiway", "exhaustive", "binary"])
@pytest.mark.parametrize("scale", ["nominal", "ordinal"])
def test_every_search_finds_a_shift(shifted, split, scale):
    scales = {"y": "ordinal", "x": scale}
    study = st.analyze(shifted, target="y", predictors=["x"], split=split, scales=scales)
    assert pd.crosstab(study.model.apply(shifted[["x"]]), shifted["x"] > 2).min(axis=1).max() == 0
    assert "row-effects" in str(study)


def test_the_trend_is_mantels(shifted):
    model = st.CHAIDClassifier(target_scale="ordinal").fit(shifted[["x"]], shifted["y"])
    statistic = 899 * shifted["x"].rank().corr(shifted["y"]) ** 2
    assert model.nodes().p_global[0] == pytest.approx(chi2.sf(statistic, 1), rel=1e-8, abs=0)


def test_only_a_nominal_target_splits_on_spread():
    data = cases([[100, 20, 100], [20, 180, 20]])
    for scale, n_nodes in [(None, 1), ("nominal", 3)]:
        model = st.CHAIDClassifier(target_scale=scale)
        assert len(model.fit(data[["x"]], data["y"], freq_weight=data["count"]).tree_) == n_nodes


def test_a_survey_compares_mean_scores(shifted):
    ordinal, means = (
        model.fit(shifted[["x"]], shifted["y"], survey_weight=shifted["w"]).nodes()
        for model in (st.CHAIDClassifier(target_scale="ordinal"), st.CHAIDRegressor())
    )
    assert len(ordinal) > 1
    np.testing.assert_allclose(ordinal["statistic"], means["statistic"])


def test_text_is_not_put_in_alphabetical_order(shifted):
    y = np.array(["low", "medium", "high"])[shifted["y"] // 2]
    with pytest.raises(st.InputError, match="ordered categorical"):
        st.CHAIDClassifier(target_scale="ordinal").fit(shifted[["x"]], y)
