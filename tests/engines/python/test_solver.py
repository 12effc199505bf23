"""The solver against the mathematics and statsmodels; no R is needed."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from statsmodels.duration.hazard_regression import PHReg

import glmnet_bridge as gb
from glmnet_bridge.engines.python import data, paths
from glmnet_bridge.tuning.optimality import optimality
from tests.datasets import real, simulate
from tests.random_problems import random_problem

EXACT = {"engine": "python", "thresh": 1e-16}
CV_ONLY = ("nfolds", "seed", "type_measure", "grouped", "keep", "alignment")
FAMILIES = ["gaussian", "binomial", "poisson", "multinomial", "mgaussian", "cox", "gamma"]
links = sm.families.links


def worst_residual(fit):
    return optimality(fit)["residual"].max()


@pytest.mark.filterwarnings("ignore::glmnet_bridge.ConvergenceWarning")
@given(st.integers(0, 10**6))
def test_every_point_of_a_random_path_is_optimal(seed):
    x, y, options = random_problem(seed)
    options = {name: value for name, value in options.items() if name not in CV_ONLY}
    assert worst_residual(gb.glmnet(x, y, **options, **EXACT)) < 1e-6


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(2500, 12), (40, 600), (300, 260)])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_way_of_solving_is_optimal(family, shape, alpha):
    x, y = simulate(family, *shape)
    fit = gb.glmnet(x, y, family, alpha, nlambda=12, lambda_min_ratio=0.05, **EXACT)
    assert len(fit.lambdas) >= 5
    assert worst_residual(fit) < 1e-6


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("gamma", sm.families.Gaussian(links.Log())),
        ("binomial", sm.families.Binomial()),
        ("binomial", sm.families.Binomial(links.Probit())),
        ("binomial", sm.families.Binomial(links.CLogLog())),
        ("poisson", sm.families.Poisson()),
        ("poisson", sm.families.NegativeBinomial(alpha=0.4)),
        ("gamma", sm.families.Gamma(links.Log())),
        ("gamma", sm.families.InverseGaussian(links.Log())),
        ("tweedie", sm.families.Tweedie(var_power=1.4)),
    ],
    ids=lambda value: (
        value if isinstance(value, str) else f"{type(value).__name__}-{type(value.link).__name__}"
    ),
)
@pytest.mark.parametrize("n", [150, 6000])
def test_lambda_zero_is_statsmodels_glm(kind, family, n):
    x, y = simulate(kind, n, 4)
    weights, offset = 1 + np.arange(n) % 3, np.cos(np.arange(n)) / 5
    expected = sm.GLM(y, sm.add_constant(x), family, offset=offset, freq_weights=weights).fit(tol=1e-13)
    fit = gb.glmnet(x, y, family, lambdas=[0], weights=weights, offset=offset, **EXACT)
    np.testing.assert_allclose(fit.coef(0), expected.params, atol=1e-6)
    np.testing.assert_allclose(
        [*fit.deviance(), fit.nulldev], [expected.deviance, expected.null_deviance], 1e-6
    )


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    "family", [sm.families.Gamma(), sm.families.InverseGaussian(), sm.families.Poisson(links.Identity())]
)
def test_links_with_a_boundary(family):
    rng = np.random.default_rng(0)
    x = rng.random((200, 3))
    y = rng.gamma(20, (2 + x @ [1, 0.5, -0.5]) / 20)
    expected = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-13).params
    np.testing.assert_allclose(gb.glmnet(x, y, family, lambdas=[0], **EXACT).coef(0), expected, atol=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("n", [45, 400])
def test_lambda_zero_is_phreg_with_heavy_ties_strata_and_late_entry(ties, n):
    x, y = simulate("cox", n, 4)
    time, strata = np.minimum(y.time, 12), np.arange(n) % 3
    # PHReg has a row at risk from its entry time on; R's (start, stop] begins after it.
    start = np.floor(time * (np.arange(n) % 4) / 5)
    expected = PHReg(time, x, y.event, entry=start + 0.5, strata=strata, ties=ties).fit().params
    fit = gb.glmnet(x, gb.Surv(time, y.event, start, strata), "cox", cox_ties=ties, lambdas=[0], **EXACT)
    np.testing.assert_allclose(fit.coef(0), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(200, 15), (5000, 8), (40, 700)])
@pytest.mark.parametrize("family", FAMILIES)
def test_sparse_x_gives_the_dense_answer(family, shape):
    x, y = simulate(family, *shape)
    x = x * (np.random.default_rng(1).random(shape) < 0.3)
    x[:, -1] += 1000
    options = {
        "family": family,
        "alphas": (0, 0.7),
        "nlambda": 8,
        "lambda_min_ratio": 0.1,
        "nfolds": 3,
        "seed": 1,
    }
    dense, thin = (gb.alpha_sweep(matrix, y, **options, **EXACT) for matrix in (x, sparse.coo_matrix(x)))
    for alpha, fit in dense.fits.items():
        np.testing.assert_allclose(thin.fits[alpha].cvm, fit.cvm, rtol=1e-6)
        np.testing.assert_allclose(thin.fits[alpha].glmnet_fit.beta, fit.glmnet_fit.beta, atol=1e-5)


def test_dummy_columns_are_read_by_their_non_zeros():
    rng = np.random.default_rng(0)
    x = np.hstack([np.eye(300)[rng.integers(300, size=900)], rng.normal(50, size=(900, 2))])
    fit = gb.glmnet(x, rng.poisson(np.exp(x[:, :150].sum(axis=1))), "poisson", nlambda=10, **EXACT)
    assert sparse.issparse(
        data.in_best_storage(data.Data(fit.training.problem, np.zeros(900, int), 1)).problem.x
    )
    assert worst_residual(fit) < 1e-6


def test_sparse_x_is_never_made_dense():
    rng = np.random.default_rng(0)
    x = sparse.random_array(
        (200_000, 100_000), density=1e-5, random_state=rng, format="csr"
    )  # 160 GB if dense
    fit = gb.glmnet(x, rng.normal(size=200_000), nlambda=4, lambda_min_ratio=0.7, **EXACT)
    assert fit.df[-1] > 0
    assert worst_residual(fit) < 1e-6


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_nearly_collinear_spectra(alpha):
    meats = real("modeldata", "meats")
    fit = gb.glmnet(meats.filter(like="x_"), meats["fat"], alpha=alpha, **EXACT)
    assert len(fit.lambdas) == 100
    assert worst_residual(fit) < 1e-6


def test_grouped_spectra():
    meats = real("modeldata", "meats")
    fit = gb.glmnet(meats.filter(like="x_"), meats[["fat", "water"]], "mgaussian", nlambda=30, **EXACT)
    assert len(fit.lambdas) == 30
    assert worst_residual(fit) < 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [100, 3000])
@pytest.mark.parametrize("family", ["binomial", "probit", "cloglog", "multinomial"])
def test_separable_classes_have_a_whole_path_and_refits(family, n):
    x = simulate(n=n, p=8)[0]
    y = np.digitize(x[:, 0], [0, 0.7] if family == "multinomial" else [0])
    fit = gb.glmnet(x, y, family, nlambda=20, relax=True, thresh=1e-12, engine="python")
    assert worst_residual(fit) < 1e-5
    np.testing.assert_array_equal(fit.predict(x, fit.lambdas[-1], "class", gamma=0), y)


def test_levels_without_events_are_fitted_closely_by_default():
    rng = np.random.default_rng(0)
    x, y = np.eye(40)[np.minimum(rng.geometric(0.15, 20_000), 40) - 1], rng.poisson(0.03, 20_000)
    assert worst_residual(gb.glmnet(x, y, "poisson", 0.5, engine="python")) < 1e-3


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_duplicate_columns_change_no_lasso_prediction(family):
    x, y = simulate(family)
    grid = [0.1, 0.01, 0.001, 0]
    single, doubled = (
        gb.glmnet(m, y, family, lambdas=grid, **EXACT).predict(m, type="response")
        for m in (x, np.hstack([x, x]))
    )
    np.testing.assert_allclose(doubled, single, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_fold_that_holds_nearly_all_of_a_columns_variance(family):
    x, y = simulate(family, n=3000)
    foldid = np.arange(3000) % 3
    x[foldid == 0, 0] *= 1e8
    options = {"family": family, "lambdas": [0.1, 0.01], **EXACT}
    kept = gb.cv_glmnet(x, y, foldid=foldid, keep=True, **options).fit_preval[foldid == 0]
    alone = gb.glmnet(x[foldid > 0], y[foldid > 0], **options).predict(x[foldid == 0])
    np.testing.assert_allclose(kept, alone, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_batches_and_threads_change_nothing(family, monkeypatch):
    x, y = simulate(family, n=12_000, p=20)

    def curves(**options):
        sweep = gb.alpha_sweep(x, y, family=family, seed=1, nfolds=4, nlambda=10, **EXACT, **options)
        return np.concatenate([fit.cvm for fit in sweep.fits.values()])

    together = curves(n_jobs=1)
    np.testing.assert_array_equal(curves(n_jobs=2), together)
    monkeypatch.setattr(data.Data, "cells_per_set", lambda self, alphas: 10**9)
    np.testing.assert_allclose(curves(), together, rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "cox"])
def test_wide_ridge_folds_are_those_solved_without_rotation_on_any_threads(family, monkeypatch):
    x, y = simulate(family, n=50, p=4200)
    # Uneven folds span different numbers of directions, and the last column varies in only one of them.
    foldid = np.arange(50) % 7 % 4
    x[foldid > 0, -1] = 0
    factor = np.r_[0, np.ones(4199)]
    options = {"family": family, "foldid": foldid, "lambdas": [30, 10, 3], "penalty_factor": factor, **EXACT}

    def curves(**changes):
        return [fit.cvm for fit in gb.alpha_sweep(x, y, (0.05, 0), **options, **changes).fits.values()]

    together = curves(n_jobs=1)
    np.testing.assert_array_equal(curves(n_jobs=2), together)
    monkeypatch.setattr(paths, "_ROTATED_CELLS", 2 * 50**2)
    np.testing.assert_allclose(curves(n_jobs=2), together, rtol=1e-6)
    monkeypatch.setattr(paths, "suits_rotation", lambda *given: False)
    np.testing.assert_allclose(curves(), together, rtol=1e-6)
