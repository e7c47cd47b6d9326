"""The estimators follow scikit-learn's conventions, and work inside its other tools."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

from gpustat.sklearn import GLMClassifier, GLMRegressor
from tests.support.common import run_python


def test_every_check_of_scikit_learn_passes():
    """Its check of array API dispatch is skipped unless SciPy starts with this variable."""
    script = """
        from sklearn.utils.estimator_checks import check_estimator
        from gpustat.sklearn import GLMClassifier, GLMRegressor
        for estimator in [
            GLMRegressor(),
            GLMRegressor("poisson", alpha=0.01, l1_ratio=1),
            GLMRegressor("gamma", alpha=0.01, standardize=True),
            GLMClassifier(),
            GLMClassifier(alpha=0.01, l1_ratio=0.5),
            GLMClassifier("binomial", link="probit", alpha=0.01),
        ]:
            results = check_estimator(estimator)
            print({result["status"] for result in results}, len(results) > 55)
    """
    assert set(run_python(script, SCIPY_ARRAY_API=1).splitlines()) == {"{'passed'} True"}


@pytest.mark.parametrize("estimator", [GLMRegressor(), GLMClassifier()], ids=repr)
def test_the_names_of_a_frame_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_scikit_learn_is_optional():
    script = """
        import sys
        from gpustat import *
        GLM([0, 1, 2], [1, 3, 4], device="cpu").fit()
        assert "sklearn" not in sys.modules
        sys.modules["sklearn"] = None
        try:
            import gpustat.sklearn
        except ImportError as error:
            print(error)
    """
    assert "pip install 'gpustat-cl[sklearn]'" in run_python(script)


@pytest.fixture
def stops_workers():
    """joblib would keep its processes for the rest of the run."""
    yield
    get_reusable_executor().shutdown()


@pytest.mark.long
@pytest.mark.usefixtures("stops_workers")
def test_a_search_runs_in_two_jobs_after_the_parent_used_the_device(device, births):
    X = births[["age", "lwt", "race"]]
    scaler = make_column_transformer((StandardScaler(), ["age", "lwt"]), remainder="passthrough")
    for estimator, y in [(GLMRegressor(), births["bwt"]), (GLMClassifier(), births["low"])]:
        estimator.set_params(device=device)
        pipeline = make_pipeline(scaler, estimator).set_output(transform="pandas")
        grid = {f"{pipeline.steps[-1][0]}__alpha": [0, 0.1]}
        folds = KFold(3, shuffle=True, random_state=0)
        serial, parallel = (
            GridSearchCV(pipeline, grid, cv=folds, n_jobs=jobs, error_score="raise").fit(X, y)
            for jobs in (1, 2)
        )
        assert parallel.best_estimator_[-1].fit_.device == device
        assert_allclose(*(s.cv_results_["mean_test_score"] for s in (serial, parallel)), 1e-12)


def test_an_exposure_may_be_a_column_or_routed(insurance):
    X, y, holders = insurance[["Group", "Age"]], insurance["Claims"], insurance["Holders"]
    folds = KFold(4, shuffle=True, random_state=0)
    by_column = GLMRegressor("poisson", exposure="Holders")
    expected = cross_val_score(by_column, X.assign(Holders=holders), y, cv=folds)
    assert expected.min() > 0
    with sklearn.config_context(enable_metadata_routing=True):
        for params in ({"exposure": holders}, {"offset": np.log(holders)}):
            pipeline = make_pipeline(GLMRegressor("poisson"))
            assert_allclose(cross_val_score(pipeline, X, y, cv=folds, params=params), expected)
        rates = GLMRegressor("poisson").set_fit_request(sample_weight=True)
        rates.set_score_request(sample_weight=True)
        scores = cross_val_score(rates, X, y / holders, cv=folds, params={"sample_weight": holders})
    assert_allclose(scores, expected)
    by_column = GLMRegressor("poisson", weights="Holders")
    scores = cross_val_score(by_column, X.assign(Holders=holders), y / holders, cv=folds)
    assert_allclose(scores, expected)


@pytest.mark.parametrize("formula", [None, "y ~ bs(x, df=4) + g", "x | g"])
def test_a_pickle_holds_no_training_rows(formula):
    def pickled(count):
        rng = np.random.default_rng(0)
        X = pd.DataFrame({"x": rng.normal(size=count), "g": rng.choice(list("abc"), count)})
        X["years"], y = rng.uniform(1, 2, count), rng.poisson(2, count)
        fitted = GLMRegressor("poisson", formula=formula, exposure="years").fit(X, y)
        return X, fitted, pickle.dumps(fitted)

    X, fitted, data = pickled(5000)
    assert len(data) < len(pickled(100)[2]) + 100
    assert X["x"][0].tobytes() not in data
    for restored in (pickle.loads(pickle.dumps(pickle.loads(data))), copy.deepcopy(fitted)):
        assert_allclose(restored.predict(X), fitted.predict(X), 0)
        assert str(restored.fit_.summary()) == str(fitted.fit_.summary())
    assert len(fitted.fit_.resid_deviance) == len(X)


def test_a_failed_fit_leaves_no_stale_model():
    fitted = GLMRegressor("poisson").fit([[0], [1], [2]], [1, 2, 2])
    with pytest.raises(ValueError, match="row 1"):
        fitted.fit([[0, 1], [1, 0], [2, 2]], [1, -2, 2])
    with pytest.raises(NotFittedError):
        fitted.predict([[0, 1]])
