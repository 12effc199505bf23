import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import glmnet_bridge as gb
from tests.datasets import hitters, simulate


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["GlmnetRegressor", "GlmnetClassifier"])
def test_scikit_learns_checks_pass(kind, engine):
    shorter = {"alphas": (0.5,), "nlambda": 20} if engine == "r" else {}
    estimator = getattr(gb, kind)(engine=engine, **shorter)
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert {item["check_name"]: item["exception"] for item in results if item["status"] == "failed"} == {}
    check_dataframe_column_names_consistency(kind, estimator)


@pytest.mark.parametrize(
    "options", [{}, {"rule": "1se", "relax": True, "nfolds": 4, "penalty_factor": {"League": 0}}]
)
def test_the_regressor_is_the_sweep_on_a_frame_with_categories(options, engine):
    x, y = hitters()
    weights = np.resize([1, 2], len(y))
    options = {"seed": 3, "nlambda": 20, "thresh": 1e-7, "engine": engine, **options}
    sweep = gb.alpha_sweep(x, y, weights=weights, **options)
    model = pickle.loads(pickle.dumps(gb.GlmnetRegressor(**options).fit(x, y, weights)))
    assert (model.alpha_, model.lambda_) == (sweep.best.alpha, sweep.best.lambda_)
    assert_allclose([model.intercept_, *model.coef_], sweep.coef())
    assert list(model.coef_names_) == list(sweep.coef().index[1:])
    assert_allclose(model.predict(x), sweep.predict(x))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_classifier_is_the_sweep_on_sparse_x(family):
    x, codes = simulate(family)
    # Sorted as scikit-learn sorts, "B" comes first; in R's order it would not.
    y = np.array(["B", "a", "c"])[codes.astype(int)]
    model = gb.GlmnetClassifier(nfolds=4, thresh=1e-7, engine="python").fit(sparse.csr_array(x), y)
    sweep = gb.alpha_sweep(sparse.csr_array(x), codes, family=family, nfolds=4, seed=1, engine="python")
    assert_allclose(model.predict_proba(x)[:, -1], sweep.predict(x).reshape(len(x), -1)[:, -1])
    assert_array_equal(model.predict(x), model.classes_[sweep.predict(x, "class").astype(int)])
    assert_allclose((x @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(x))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_by_default_the_python_engine_ends_well_within_scikit_learns_seven_digits(family):
    x, y = simulate(family, n=45, p=30)
    usual, converged = (
        gb.GlmnetClassifier(thresh=thresh, nfolds=3, engine="python").fit(x, y) for thresh in (None, 1e-24)
    )
    assert_allclose(usual.predict_proba(x), converged.predict_proba(x), rtol=1e-8)


def test_a_rare_class_is_spread_over_the_folds():
    x = simulate(n=40)[0]
    y = np.isin(
        np.arange(40), np.flatnonzero(gb.alpha_sweep(x, x[:, 0], seed=1, engine="python").foldid == 1)[:3]
    )
    foldid = gb.GlmnetClassifier(seed=1, engine="python").fit(x, y).sweep_.foldid
    assert len(set(foldid[y])) == 3
    assert set(np.bincount(foldid)[1:]) == {4}


def test_several_outcomes():
    x, y = simulate("mgaussian")
    model = gb.GlmnetRegressor(family="mgaussian", nfolds=3, engine="python").fit(x, y)
    assert_allclose(model.predict(x), x @ model.coef_.T + model.intercept_)


def test_pipeline_and_grid_search():
    x, y = simulate()
    x[::7, 0] = np.nan
    pipeline = make_pipeline(SimpleImputer(), gb.GlmnetRegressor(nfolds=3, engine="python"))
    search = GridSearchCV(pipeline, {"glmnetregressor__exclude": [[0, 1, 2], [7]]}, cv=3, error_score="raise")
    assert search.fit(x, y).best_params_ == {"glmnetregressor__exclude": [7]}


def test_an_offset_as_an_argument_or_as_a_column():
    x, y = simulate("poisson")
    offset, options = x[:, -1] / 5, {"family": "poisson", "nfolds": 3, "engine": "python"}
    model = gb.GlmnetRegressor(**options).fit(x, y, offset=offset)
    assert_allclose(model.predict(x, offset), np.exp(x @ model.coef_ + model.intercept_ + offset))
    with pytest.raises(gb.InputError, match="offset_column"):
        model.predict(x)
    frame = pd.DataFrame(x).add_prefix("x").assign(log_exposure=offset)
    search = GridSearchCV(
        gb.GlmnetRegressor(offset_column="log_exposure", **options), {"rule": ["min"]}, cv=2
    )
    assert_allclose(search.fit(frame, y).predict(frame), model.predict(x, offset))


def test_groups_stay_together():
    (x, y), groups = simulate(), np.arange(120) // 10
    model = gb.GlmnetRegressor(cv=GroupKFold(4), engine="python").fit(x, y, groups=groups)
    assert (pd.Series(model.sweep_.foldid).groupby(groups).nunique() == 1).all()
    with pytest.raises(gb.InputError, match="GroupKFold"):
        gb.GlmnetRegressor(engine="python").fit(x, y, groups=groups)


def test_a_splitter_that_scores_a_row_twice_is_refused():
    with pytest.raises(gb.InputError, match="more than once"):
        gb.GlmnetRegressor(cv=ShuffleSplit(5, test_size=0.5, random_state=0), engine="python").fit(
            *simulate()
        )
