import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

import glmnet_bridge as gb
from tests.datasets import simulate

WEIGHTS = np.linspace(0.5, 4, 120)
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def coefficients(x, y, alpha, lambda_, engine, **options):
    fit = gb.glmnet(
        x, y, alpha=alpha, lambdas=[lambda_], standardize=False, thresh=1e-18, engine=engine, **options
    )
    return fit.coef(lambda_).to_numpy()


@pytest.mark.parametrize(
    ("convention", "estimator", "family", "alpha"),
    [
        ("sklearn", linear_model.ElasticNet(), "gaussian", 0.4),
        ("sklearn", linear_model.ElasticNet(fit_intercept=False), "gaussian", 0.4),
        ("sklearn", linear_model.ElasticNet(), "gaussian(link=identity)", 0.4),
        ("sklearn", linear_model.PoissonRegressor(solver="newton-cholesky"), "poisson", 0),
        ("sklearn_ridge", linear_model.Ridge(), "gaussian", 0),
        ("sklearn_logistic", linear_model.LogisticRegression(solver="saga", random_state=0), "binomial", 0.4),
    ],
)
def test_scikit_learn_fits_the_same_model(engine, convention, estimator, family, alpha):
    x, y = simulate(family)
    options = {"family": family, "weights": WEIGHTS, "intercept": estimator.fit_intercept}
    penalty = gb.lambda_to(convention, y, alpha=alpha, lambda_=0.05, **options)
    penalty = {name: value for name, value in penalty.items() if name in estimator.get_params()}
    if getattr(estimator, "penalty", None) == "l2":
        # Older releases ignore l1_ratio without this.
        penalty["penalty"] = "elasticnet"
    model = estimator.set_params(**penalty, **TIGHT).fit(x, y, sample_weight=WEIGHTS)
    expected = np.append(model.intercept_, model.coef_)
    np.testing.assert_allclose(coefficients(x, y, alpha, 0.05, engine, **options), expected, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_statsmodels_fits_the_same_model(engine, family):
    (x, y), offset = simulate(family), np.linspace(-1, 1, 120)
    options = {"family": family, "weights": WEIGHTS, "offset": offset}
    penalty = gb.lambda_to("statsmodels", y, alpha=0.4, lambda_=0.05, **options)
    if family == "gaussian":
        model = sm.WLS(y - offset, sm.add_constant(x), WEIGHTS)
    else:
        model = sm.GLM(y, sm.add_constant(x), sm.families.Poisson(), offset, var_weights=WEIGHTS)
    penalty["alpha"] *= np.arange(9) > 0
    expected = model.fit_regularized(**penalty, zero_tol=0, cnvrg_tol=1e-10, maxiter=1000).params
    np.testing.assert_allclose(coefficients(x, y, 0.4, 0.05, engine, **options), expected, atol=1e-5)


@pytest.mark.parametrize("mix", [0, 0.3, 1])
def test_the_textbooks_objective_is_at_its_minimum(engine, mix):
    x, y = simulate()
    intercept, *slopes = coefficients(
        x, y, **gb.lambda_from("textbook", y, lambda_=25, l1_ratio=mix), engine=engine
    )
    slopes = np.array(slopes)
    pull = 2 * x.T @ (y - intercept - x @ slopes) - 25 * (1 - mix) * 2 * slopes
    np.testing.assert_allclose(pull[slopes != 0], 25 * mix * np.sign(slopes[slopes != 0]), atol=1e-5)
    assert (np.abs(pull) <= 25 * mix + 1e-5).all()


@given(
    convention=st.sampled_from(["sklearn", "sklearn_ridge", "sklearn_logistic", "statsmodels", "textbook"]),
    alpha=st.floats(0, 1),
    lambda_=st.just(0.0) | st.floats(1e-6, 1e6),
)
def test_there_and_back(convention, alpha, lambda_):
    family = "binomial" if convention == "sklearn_logistic" else "gaussian"
    y, ours = (
        simulate(family)[1],
        {"alpha": 0 if convention == "sklearn_ridge" else alpha, "lambda_": lambda_},
    )
    theirs = gb.lambda_to(convention, y, family=family, weights=WEIGHTS, **ours)
    assert gb.lambda_from(convention, y, family=family, weights=WEIGHTS, **theirs) == pytest.approx(ours)


def test_bad_arguments():
    y = simulate()[1]
    for convention, outcome, message in [
        ("sklern", y, "Did you mean 'sklearn'"),
        ("sklearn_ridge", y, "Ridge can't fit"),
        ("sklearn_logistic", y, "needs classes"),
        ("sklearn", np.ones(5), "constant"),
        ("sklearn", 120, "a value for each row"),
    ]:
        with pytest.raises(gb.InputError, match=message):
            gb.lambda_to(convention, outcome, alpha=0.5, lambda_=1)
    with pytest.raises(gb.InputError, match="'alpha', 'L1_wt'; got 'alpha', 'l1_ratio'"):
        gb.lambda_from("statsmodels", y, alpha=1, l1_ratio=0.5)
