from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet

import glmnet_bridge as gb
from glmnet_bridge.core.results import Path
from glmnet_bridge.models.specification import specify
from glmnet_bridge.tuning.optimality import objective, residual
from tests.datasets import simulate


@given(st.integers(0, 1000), st.floats(0.1, 1), st.booleans(), st.booleans())
def test_scikit_learns_solution_is_optimal_and_a_moved_one_is_not(seed, alpha, positive, as_sparse):
    x, y = simulate(seed=seed)
    x, weights = x * (x > -0.5), np.random.default_rng(seed).gamma(3, size=len(y))
    model = ElasticNet(alpha=0.1, l1_ratio=alpha, positive=positive, tol=1e-14).fit(x, y, weights)
    options = {"weights": weights, "standardize": False, "lambdas": [0.1]}
    options["lower_limits"] = 0 if positive else -np.inf
    problem = specify(sparse.csr_array(x) if as_sparse else x, y, "gaussian()", options).problem
    path = Path(np.array([0.1]), np.append(model.intercept_, model.coef_)[None, :, None], np.zeros(1), 1.0)
    penalty = alpha * np.abs(model.coef_).sum() + (1 - alpha) * np.square(model.coef_).sum() / 2
    loss = np.average(np.square(y - model.predict(x)), weights=weights) / 2
    assert_allclose(objective(problem, alpha, path), loss + 0.1 * penalty)
    assert residual(problem, alpha, path) < 1e-7
    moved = path.coefs.copy()
    moved[0, seed % 9] += 0.01
    assert residual(problem, alpha, replace(path, coefs=moved)) > 1e-3


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"intercept": False, "exclude": [1]}),
        ("binomial", {"upper_limits": 0.2}),
        ("multinomial", {}),
        ("multinomial", {"type_multinomial": "grouped"}),
        ("mgaussian", {"standardize_response": True, "upper_limits": 0.3}),
        ("cox", {}),
        ("gamma", {}),
    ],
)
def test_rs_converged_paths_are_optimal_for_their_own_alpha_only(needs_r, family, options):
    x, y = simulate(family, p=4)
    options = {"nlambda": 6, "penalty_factor": [1, 2, 0, 3], "thresh": 1e-18, **options}
    fit = gb.glmnet(x * [1, 10, 0.1, 3] + 1, y, family, 0.5, engine="r", **options)
    assert gb.optimality(fit)["residual"].max() < 1e-5
    assert gb.optimality(replace(fit, alpha=0.6))["residual"].max() > 1e-3


def test_a_broken_limit_is_infinitely_far_and_ridges_first_point_is_no_solution():
    x, y = simulate()
    fit = gb.glmnet(x, y, alpha=0, engine="python")
    assert np.isnan(gb.optimality(fit)["residual"]).tolist() == [True] + [False] * 99
    assert residual(specify(x, y, "gaussian", {"lower_limits": 0}).problem, 0, fit.path)[-1] == np.inf
