"""The estimators inside scikit-learn's and scikit-survival's tools."""

import pickle

import numpy as np
import pytest
from examples import ESTIMATORS, assert_same_tree, patients
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from sksurv import metrics
from sksurv.util import Surv

import stattrees as st


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@parametrize_with_checks(
    [st.CHAIDClassifier(), st.CHAIDClassifier(split="binary"), st.CHAIDRegressor()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_grid_search_over_a_pipeline(estimator):
    X, y = patients(estimator)
    steps = [("columns", FunctionTransformer(lambda X: X.iloc[:, :3])), ("tree", estimator())]
    grid = {"tree__max_depth": np.array([0, 2])}
    search = GridSearchCV(Pipeline(steps), grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"tree__max_depth": 2}
    direct = estimator(max_depth=2).fit(X.iloc[:, :3], y)
    assert np.array_equal(search.predict(X), direct.predict(X))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_clone_and_pickle(estimator):
    X, y = patients(estimator)
    force = {(): st.Split("age", at=50), (...,): "sex"}
    model = estimator(force=force, scales={"noise": "continuous"}).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert str(loaded) == str(model)
    assert_same_tree(clone(loaded).fit(X, y), model)


@pytest.mark.parametrize("estimator", ESTIMATORS[:2])
def test_a_pickle_does_not_grow_with_the_rows(estimator):
    models = [estimator(max_depth=1).fit(*patients(estimator, n)) for n in (400, 8000)]
    small, large = (len(pickle.dumps(model)) for model in models)
    assert large < 1.1 * small


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("method", ["nodes", "leaves", "candidates", "collapse"])
def test_an_unfitted_tree_says_so(estimator, method):
    with pytest.raises(NotFittedError):
        getattr(estimator(), method)()
    assert str(estimator(alpha=0.01)) == f"{estimator.__name__}(alpha=0.01)"


def test_an_unfitted_tree_has_no_curve():
    with pytest.raises(NotFittedError):
        st.SurvivalTree().curve(0)


def test_scikit_survival_takes_our_targets_and_predictions():
    X, y = patients(st.SurvivalTree)
    model = st.SurvivalTree().fit(X, y)
    risk, times = model.predict(X), [5.0, 10.0, 20.0]
    concordance = metrics.concordance_index_censored(y["event"], y["time"], risk)[0]
    assert model.score(X, y) == pytest.approx(concordance)
    assert concordance > 0.7
    assert metrics.concordance_index_ipcw(y, y, risk, tau=20)[0] > 0.7
    survival = model.predict_survival(X, times)
    assert np.array_equal([curve(times) for curve in model.predict_survival_function(X)], survival)
    assert metrics.integrated_brier_score(y, y, survival, times) < 0.2
    early = y["time"] < 40
    hazard = model.predict_cumulative_hazard(X[early], times)
    assert metrics.cumulative_dynamic_auc(y, y[early], hazard, times)[1] > 0.7


def test_we_take_scikit_survivals_targets():
    X, y = patients(st.SurvivalTree)
    theirs = Surv.from_arrays(y["event"], y["time"], name_event="died", name_time="days")
    model = st.SurvivalTree().fit(X, theirs)
    assert_same_tree(model, st.SurvivalTree().fit(X, y))
    assert model.score(X, theirs) == model.score(X, y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_score_leaves_out_missing_outcomes_as_fit_does(estimator):
    X, y = patients(estimator)
    model = estimator().fit(X, y)
    gaps = y.copy() if y.dtype.names else y.astype(float)
    (gaps["time"] if y.dtype.names else gaps)[:10] = np.nan
    with pytest.warns(st.DataWarning, match="10 rows"):
        assert model.score(X, gaps) == model.score(X[10:], y[10:])


def test_survival_score_checks_its_target():
    X, y = patients(st.SurvivalTree)
    model = st.SurvivalTree().fit(X, y)
    with pytest.raises(st.InputError, match="surv"):
        model.score(X, y["time"])
    with pytest.raises(st.InputError, match="rows"):
        model.score(X, y[1:])
