"""What a textbook says of ridge and the lasso, on simulated data."""

import numpy as np
import pytest
import statsmodels.api as sm

import glmnet_bridge as gb
from tests.datasets import simulate

ALPHAS = pytest.mark.parametrize("alpha", [0, 0.5, 1])


@ALPHAS
def test_no_penalty_is_least_squares_and_a_huge_one_leaves_the_mean(engine, alpha):
    x, y = simulate()
    fit = gb.glmnet(x, y, alpha=alpha, lambdas=[1e12, 0], thresh=1e-16, engine=engine)
    np.testing.assert_allclose(fit.coef(0), sm.OLS(y, sm.add_constant(x)).fit().params, atol=1e-6)
    np.testing.assert_allclose(fit.coef(1e12), [y.mean(), *np.zeros(8)], atol=1e-10)


@ALPHAS
def test_rescaling_a_column_changes_no_prediction(engine, alpha):
    x, y = simulate()
    rescaled = x * [1000, 1e-3, 1, 1, 1, 1, 1, 1]
    first, second = (
        gb.glmnet(v, y, alpha=alpha, thresh=1e-14, engine=engine).predict(v) for v in (x, rescaled)
    )
    np.testing.assert_allclose(first, second, atol=1e-7)


def test_ridge_pulls_correlated_coefficients_together(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)) + 0.15 * rng.normal(size=(200, 2))
    y = 2 * x[:, 0] + 0.5 * rng.normal(size=200)
    ridge, lasso = (gb.glmnet(x, y, alpha=a, lambdas=[20, 0.5, 0.1, 0], engine=engine).beta for a in (0, 1))
    ratio = ridge[1] / ridge[0]
    assert ratio[0] > 0.9
    assert (np.diff(ratio) < 0).all()
    assert abs(ratio[-1]) < 0.2
    assert lasso[1, 1] == 0


def test_on_telematics_the_lasso_keeps_the_real_variables_and_ridge_keeps_all(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 200)) + 0.6 * rng.normal(size=(3000, 20)).repeat(10, axis=1)
    real = [0, 10, 20, 30, 40, 50]
    y = 500 + x[:, real] @ [60, 45, 40, -30, 25, 20] + 200 * rng.normal(size=3000)
    fits = gb.alpha_sweep(x, y, alphas=(0, 1), rule="1se", seed=1, engine=engine).fits
    kept = set(fits[1].predict(s="lambda.1se", type="nonzero"))
    assert set(real) <= kept
    assert len(kept) <= len(real) + 4
    assert np.count_nonzero(fits[0].coef().iloc[1:]) == 200
