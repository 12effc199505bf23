"""Changes of the data that must change no prediction."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import glmnet_bridge as gb
from tests.datasets import simulate

FAMILIES = ["gaussian", "binomial", "poisson", "multinomial", "mgaussian", "cox", "gamma"]
problems = given(st.sampled_from(FAMILIES), st.sampled_from([0, 0.5, 1]), st.integers(0, 10_000))
N, P = 80, 5
FOLDS = np.arange(N) % 4


def run(x, y, family, alpha, foldid=FOLDS, **options):
    options |= {"nlambda": 8, "lambda_min_ratio": 0.02, "thresh": 1e-16, "engine": "python"}
    return gb.cv_glmnet(x, y, family, alpha, foldid=foldid, **options)


def assert_same(first, second, slopes=None):
    np.testing.assert_allclose(second.lambdas, first.lambdas, rtol=1e-6)
    np.testing.assert_allclose(second.cvm, first.cvm, rtol=1e-6)
    expected = first.glmnet_fit.beta
    np.testing.assert_allclose(second.glmnet_fit.beta if slopes is None else slopes, expected, atol=1e-6)


@problems
def test_row_and_column_order(family, alpha, seed):
    x, y = simulate(family, N, P, seed=seed)
    rows, columns = (np.random.default_rng(seed).permutation(size) for size in (N, P))
    moved = run(x[rows][:, columns], y[rows], family, alpha, FOLDS[rows])
    assert_same(run(x, y, family, alpha), moved, moved.glmnet_fit.beta[..., np.argsort(columns), :])


@problems
def test_rescaled_and_shifted_columns(family, alpha, seed):
    x, y = simulate(family, N, P, seed=seed)
    x, scale = np.round(x * 1024) / 1024, np.array([1e-8, -3, 1, 1e9, 1])
    moved = run(x * scale + [0, 7, 1e9, 0, -2020], y, family, alpha)
    assert_same(run(x, y, family, alpha), moved, moved.glmnet_fit.beta * scale[:, None])


@problems
def test_integer_weights_are_repeated_rows_at_any_scale(family, alpha, seed):
    x, y = simulate(family, N, P, seed=seed)
    counts = np.random.default_rng(seed).integers(0, 4, N)
    rows = np.arange(N).repeat(counts)
    repeated = run(x[rows], y[rows], family, alpha, FOLDS[rows])
    assert_same(repeated, run(x, y, family, alpha, weights=counts))
    scaled = run(x, y, family, alpha, weights=counts * 1e-6)
    np.testing.assert_allclose(scaled.glmnet_fit.beta, repeated.glmnet_fit.beta, atol=1e-6)


@problems
def test_the_kind_of_array_and_that_inputs_are_left_alone(family, alpha, seed):
    x, y = simulate(family, N, P, seed=seed)
    x, weights = np.round(2 * x), np.ones(N)
    for array in (x, weights, *([] if family == "cox" else [y])):
        array.flags.writeable = False
    expected = run(x, y, family, alpha, weights=weights)
    unsorted = sparse.csr_array(x[:, ::-1])[:, np.arange(P)[::-1]]
    indices = unsorted.indices.copy()
    for other in (x.astype(np.float32), x.astype(np.int8), np.asfortranarray(x), x.tolist(), unsorted):
        assert_same(expected, run(other, y, family, alpha))
    np.testing.assert_array_equal(unsorted.indices, indices)
