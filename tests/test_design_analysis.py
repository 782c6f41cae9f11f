"""Folds, comparisons and interaction reports under a survey design."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from false_interactions_survey import DESIGN, claims, survey

import stattrees as st
from stattrees.analysis.folds import Cases
from stattrees.analysis.regression import regression
from stattrees.analysis.regression_design import Sampling

ROOT = Path(__file__).parents[1]
R = json.loads((ROOT / "tests/reference/design_models.json").read_text())


@pytest.fixture(scope="module")
def study():
    data = survey(np.random.default_rng(0), 40, interaction=1.5)
    return st.analyze(data, target="y", predictors=["a", "b", "c"], **DESIGN)


def clusters(cases):
    return set(cases.study.data["psu"].take(cases.rows))


def test_folds_and_subsamples_keep_clusters_whole(study):
    cases = Cases.of(study)
    folds = list(cases.folds(5))
    assert all(not clusters(train) & clusters(test) for train, test in folds)
    assert sorted(c for _, test in folds for c in clusters(test)) == list(range(40))
    half = cases.subsample(0.5)
    assert (len(clusters(half)), half.n) == (20, cases.n / 2)
    with pytest.raises(st.InputError, match="40 whole clusters"):
        next(cases.folds(41))


def test_a_refit_gets_the_design(study):
    refitted = Cases.of(study).refit().nodes()
    np.testing.assert_allclose(refitted["p_adjusted"], study.nodes()["p_adjusted"], rtol=1e-4)


@pytest.mark.parametrize("kind", list(R))
def test_regressions_equal_r_survey(kind):
    data = pd.read_csv(ROOT / "data/nhanes.csv").dropna()
    data["female"], data["older"] = data["RIAGENDR"] == 2, data["agecat"] > "(3"
    outcome = {
        "numbers": {"target": "HI_CHOL", "scales": {"HI_CHOL": "continuous"}},
        "classes": {"target": "HI_CHOL"},
        "survival": {"time": "race", "event": "HI_CHOL"},
    }[kind]
    design = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    cases = Cases.of(st.analyze(data, predictors=["female", "older"], **outcome, **design))
    female, older = cases.X.to_numpy(float).T
    columns = [np.ones(len(older)), female, older, female * older]
    model = regression(columns, cases.outcome, cases.counts, Sampling.of(cases))
    fit = model.estimate()
    found = model.unit * np.array([fit.coefficients[-1], fit.covariance[-1, -1] ** 0.5])
    np.testing.assert_allclose(found, R[kind], rtol=1e-3)


def test_a_real_interaction_is_found(study):
    pairs = study.interactions().pairs
    assert [{*row} for row in pairs.loc[pairs["interaction"], ["outer", "inner"]].values] == [
        {*"ab"}
    ]


def test_slopes_that_vary_by_cluster_are_no_interaction():
    assert claims(40, 25, DESIGN) <= 3 / 25 < 7 / 25 <= claims(40, 25, {})
