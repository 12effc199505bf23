"""Each family's derivatives against finite differences, and the ranking measures against brute force."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import glmnet_bridge as gb
from glmnet_bridge.core.concordance import auc, concordance
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.data.response import read_response
from tests.datasets import simulate

STEP = 1e-5


def survival_rows(rng, n):
    stop = rng.integers(1, 7, n).astype(float)
    start = np.where(rng.random(n) < 0.4, np.floor(stop * rng.random(n)), -np.inf)
    return np.column_stack([start, stop, np.append(1, rng.random(n - 1) < 0.7), rng.integers(0, 3, n)])


def slopes(function, eta, direction):
    return (function(eta + STEP * direction) - function(eta - STEP * direction)) / (2 * STEP)


@pytest.mark.parametrize(
    "name",
    [
        *["gaussian", "mgaussian", "binomial", "poisson", "multinomial", "gamma", "gamma(inverse)", "probit"],
        *["cloglog", "binomial(logit)", "tweedie(1.3)", "negative_binomial(2)", "inverse_gaussian(1/mu^2)"],
    ],
)
def test_gradient_and_curvature_are_the_deviances_derivatives(name):
    family, rng = resolve_family(name), np.random.default_rng(0)
    y = read_response(simulate(name, 30)[1], family, 30).y
    likelihood, weights = family.likelihood(y), rng.random(30)
    eta, direction = rng.uniform(0.3, 1, size=(2, 1, y.shape[1], 30))
    gradient = likelihood.loss_and_gradient(eta, weights)[1]
    for loss in (
        lambda e: likelihood.deviance(e, weights) / 2,
        lambda e: likelihood.loss_and_gradient(e, weights)[0],
    ):
        np.testing.assert_allclose(slopes(loss, eta, direction), (gradient * direction).sum(), rtol=1e-6)
    curvature = likelihood.curvature(eta, weights)[0]
    turn = (
        curvature[0] * direction[0]
        if len(curvature) == 1
        else np.einsum("kln,ln->kn", curvature, direction[0])
    )
    change = slopes(lambda e: likelihood.loss_and_gradient(e, weights)[1], eta, direction)[0]
    np.testing.assert_allclose(turn, change, rtol=1e-5, atol=1e-8)
    _, joint_gradient, joint_curvature = likelihood.expansion(eta, weights)
    np.testing.assert_allclose(joint_gradient, gradient)
    np.testing.assert_allclose(joint_curvature[0], curvature)


@given(st.integers(0, 1000), st.sampled_from(["breslow", "efron"]))
def test_coxs_derivatives_and_rows_without_weight(seed, ties):
    rng = np.random.default_rng(seed)
    y, weights = survival_rows(rng, 25), np.append(1, rng.integers(0, 3, 24) * rng.random(24))
    likelihood, (eta, direction) = Cox(ties).likelihood(y), rng.normal(size=(2, 1, 1, 25))
    gradient = likelihood.loss_and_gradient(eta, weights)[1]
    slope = slopes(lambda e: likelihood.deviance(e, weights) / 2, eta, direction)
    np.testing.assert_allclose(slope, (gradient * direction).sum(), atol=1e-6)
    change = slopes(lambda e: likelihood.loss_and_gradient(e, weights)[1], eta, direction)[0]
    np.testing.assert_allclose(likelihood.hessian_product(eta, weights, direction[0]), change, atol=1e-6)
    kept = weights > 0
    dropped = Cox(ties).likelihood(y[kept]).deviance(eta[..., kept], weights[kept])
    np.testing.assert_allclose(likelihood.deviance(eta, weights), dropped, atol=1e-9)


@given(st.integers(0, 1000))
def test_auc_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    y, scores, weights = np.arange(40) % 2, rng.integers(0, 8, 40).astype(float), rng.random(40)
    assert auc(y, scores[None], weights) == pytest.approx(roc_auc_score(y, scores, sample_weight=weights))


@given(st.integers(0, 1000))
def test_concordance_counts_every_comparable_pair(seed):
    rng = np.random.default_rng(seed)
    y, scores, weights = survival_rows(rng, 30), rng.integers(0, 9, 30).astype(float), rng.random(30)
    start, stop, event = y[:, :3].T
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & (event == 0))
    pairs = event[:, None] * (outlives & (start < stop[:, None])) * np.outer(weights, weights)
    expected = (pairs * (1 + np.sign(scores[:, None] - scores)) / 2).sum() / pairs.sum()
    assert concordance(y, scores[None], weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("Gamma", "gamma(link=log)"),
        ("Tweedie(power = 1.5)", "tweedie(power=1.5, link=log)"),
        ("inverse.gaussian", "inverse_gaussian(link=log)"),
        ("probit", "binomial(link=probit)"),
        (sm.families.NegativeBinomial(alpha=0.5), "negative_binomial(theta=2.0, link=log)"),
        (sm.families.Gaussian(), "gaussian(link=identity)"),
    ],
)
def test_a_familys_text_names_it(given, text):
    assert str(resolve_family(given)) == text
    assert resolve_family(text) == resolve_family(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("binomal", "Did you mean 'binomial'"),
        ("tweedie", "power="),
        ("gamma(link=probit)", "link"),
        (3, "name"),
    ],
)
def test_an_unknown_family_is_explained(given, message):
    with pytest.raises(gb.InputError, match=message):
        resolve_family(given)
