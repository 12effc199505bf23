import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse

import glmnet_bridge as gb
from tests.datasets import hitters, simulate


def test_it_is_ols_on_the_selected_columns_and_says_what_that_ignores(engine):
    x, y = hitters()
    sweep = gb.alpha_sweep(x, y, alphas=[1], seed=1, engine=engine)
    selected = list(sweep.coef().iloc[1:].loc[lambda slopes: slopes != 0].index)
    expected = sm.OLS(y, sm.add_constant(pd.get_dummies(x, prefix_sep="", dtype=float)[selected])).fit()
    result = gb.statsmodels_refit(sweep)
    assert list(result.params.index) == ["(Intercept)", *selected]
    np.testing.assert_allclose(result.pvalues, expected.pvalues)
    for summary in (result.summary(), result.summary2(), pickle.loads(pickle.dumps(result)).summary()):
        assert "ignore the selection" in str(summary)
        assert "ignore the selection" in summary.as_html()
    assert "Standard Errors assume" in str(result.summary())


@pytest.mark.parametrize(
    "family",
    [
        "gaussian",
        "binomial",
        "poisson",
        "probit",
        "gamma",
        "tweedie(1.5)",
        "negative_binomial(3)",
        "quasipoisson",
        "inverse_gaussian",
    ],
)
def test_it_is_the_fit_without_a_penalty(family):
    x, y = simulate(family, p=5)
    options = {"weights": np.arange(120) % 3, "offset": np.linspace(-0.3, 0.3, 120), "thresh": 1e-16}
    fit = gb.glmnet(sparse.csr_array(x), y, family, lambdas=[0.1, 0], engine="python", **options)
    result = gb.statsmodels_refit(fit, s=0)
    np.testing.assert_allclose(result.params, fit.coef(0), atol=1e-4)
    assert result.nobs == 80
    assert "ignore the selection" in str(result.summary())


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_cox_with_strata_and_late_entry(engine, ties):
    if engine == "r" and ties == "efron" and "glmnet 4" in gb.glmnet(*simulate(), engine="r").engine_version:
        pytest.skip("Efron's ties need glmnet 5")
    x, y = simulate("cox", p=4)
    y = gb.Surv(y.time, y.event, np.floor(y.time / 3), np.arange(120) % 2)
    fit = gb.glmnet(x, y, "cox", lambdas=[0.1, 0], cox_ties=ties, thresh=1e-16, engine=engine)
    result = gb.statsmodels_refit(fit, s=0)
    np.testing.assert_allclose(result.params, fit.coef(0), atol=1e-5)
    assert "ignore the selection" in str(result.summary())


def test_multinomial():
    x, y = simulate("multinomial", p=4)
    fit = gb.glmnet(x, y, "multinomial", lambdas=[0.1, 0], thresh=1e-16, engine="python")
    result = gb.statsmodels_refit(fit, s=0)
    np.testing.assert_allclose(result.predict(), fit.predict(x, 0, "response"), atol=1e-5)
    assert "ignore the selection" in str(result.summary())


def test_an_empty_model_is_the_mean():
    x, y = simulate()
    result = gb.statsmodels_refit(gb.glmnet(x, y, engine="python"), s=100)
    assert result.params.item() == pytest.approx(y.mean())


def test_what_has_no_unique_refit_is_refused():
    x, y = simulate()
    for data, s, message in [
        ((x, y), None, "one lambda"),
        ((np.c_[x, x[:, 0] + x[:, 1]], y), 1, "'V9' is a combination"),
        ((x[:8], y[:8]), 1, "too many"),
    ]:
        with pytest.raises(gb.InputError, match=message):
            gb.statsmodels_refit(gb.glmnet(*data, alpha=0, lambdas=[1], engine="python"), s)
