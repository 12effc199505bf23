import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import glmnet_bridge as gb
from tests.datasets import hitters, simulate


@pytest.mark.parametrize(("alpha", "s"), [(1, 0.9), (0, 0.4), (0, 1e-9)])
def test_it_solves_the_constrained_problem(engine, alpha, s):
    x, y = simulate(p=4)
    z, centred = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()
    radius, power = (s, 1) if alpha else (np.sqrt(s), 2)
    # With positive and negative parts as the unknowns, the constraint is smooth.
    parts = optimize.minimize(
        lambda b: np.mean((fitted := z @ (b[:4] - b[4:])) * (radius * fitted - 2 * centred)),
        np.zeros(8),
        bounds=[(0, None)] * 8,
        constraints={"type": "ineq", "fun": lambda b: 1 - np.sum(b**power)},
        tol=1e-14,
    ).x
    fit = gb.fit_budget(x, y, s=s, alpha=alpha, engine=engine)
    np.testing.assert_allclose(fit.coef().iloc[1:] * x.std(axis=0) / radius, parts[:4] - parts[4:], atol=1e-4)
    assert fit.budget == pytest.approx(s, rel=1e-6)


@pytest.mark.parametrize("alpha", [0, 1])
def test_no_budget_gives_the_mean_and_a_large_one_least_squares(engine, alpha):
    x, y = simulate()
    np.testing.assert_allclose(gb.fit_budget(x, y, s=0, alpha=alpha, engine=engine).predict(x), y.mean())
    free = gb.fit_budget(x, y, s=100, alpha=alpha, engine=engine)
    assert free.lambda_ == 0
    np.testing.assert_allclose(free.coef(), np.linalg.lstsq(np.c_[np.ones(120), x], y)[0], atol=1e-6)


@given(
    seed=st.integers(0, 1000),
    alpha=st.sampled_from([0, 1]),
    family=st.sampled_from(["gaussian", "poisson", "mgaussian", "multinomial"]),
)
def test_the_budget_falls_as_lambda_rises(seed, alpha, family):
    x, y = simulate(family, seed=seed)
    rng = np.random.default_rng(seed)
    options = {"weights": rng.uniform(1, 3, 120), "penalty_factor": rng.uniform(0.2, 3, 8), "nlambda": 15}
    spent = gb.budget(gb.glmnet(x, y, family, alpha, thresh=1e-12, engine="python", **options))
    assert spent[0] < 1e-30
    assert (np.diff(spent) > 0).all()


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_path_points_budget_leads_back_to_its_lambda(engine, alpha):
    x, y = hitters()
    path = gb.glmnet(x, y, alpha=alpha, thresh=1e-14, engine=engine)
    found = gb.fit_budget(x, y, s=gb.budget(path)[40], alpha=alpha, engine=engine)
    assert found.lambda_ == pytest.approx(path.lambdas[40], rel=1e-4)


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_other_families_spend_a_small_budget_and_leave_a_large_one(engine, family):
    x, y = simulate(family)
    small, large = (gb.fit_budget(x, y, s=s, family=family, engine=engine) for s in (0.5, 500))
    assert x.std(axis=0) @ small.coef().abs().tail(8) == pytest.approx(0.5)
    np.testing.assert_allclose(large.coef(), gb.statsmodels_refit(large.fit, s=0).params, atol=1e-5)


def test_the_scale_is_the_one_that_is_penalised():
    x, y = simulate()
    x = x * (x > 0) * np.arange(1, 9)
    raw, standard = (gb.glmnet(sparse.csr_array(x), y, standardize=s, engine="python") for s in (False, True))
    np.testing.assert_allclose(gb.budget(raw), np.abs(raw.beta).sum(axis=0))
    np.testing.assert_allclose(gb.budget(standard), x.std(axis=0) @ np.abs(standard.beta))


@pytest.mark.parametrize(
    ("bad", "message"),
    [({"alpha": 0.5}, "ridge .* and the lasso"), ({"s": -1}, "s must"), ({"lambdas": [1]}, "Leave out")],
)
def test_bad_arguments(bad, message):
    with pytest.raises(gb.InputError, match=message):
        gb.fit_budget(*simulate(), **{"s": 1, "engine": "python"} | bad)
