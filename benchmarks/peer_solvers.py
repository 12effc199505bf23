"""Each peer's paths, with the settings that suit it best. This runs in the peers' environments.

A solver takes the family, standardised x, y, and a list of (alpha, lambdas, tolerance). For each of
these it yields the intercepts (K, L) and the slopes (K, p, L).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse


def scikit_learn_paths(family, x, y, grids):
    from sklearn.linear_model import enet_path, ridge_regression

    if family != "gaussian":
        yield from (_logistic_path(x, y, *grid) for grid in grids)
        return
    is_tall = len(y) > x.shape[1]
    shared = {"precompute": x.T @ x, "Xy": y @ x} if is_tall else {"precompute": False}
    shared |= {"max_iter": 100_000, "check_input": False, "copy_X": False}
    for alpha, lambdas, tolerance in grids:
        if alpha or is_tall:
            slopes = enet_path(x, y, l1_ratio=alpha, alphas=lambdas, tol=tolerance, **shared)[1]
        else:
            # With a copy of y for each lambda, one kernel matrix serves the whole path.
            copies = np.tile(y[:, None], len(lambdas))
            slopes = ridge_regression(x, copies, len(y) * lambdas, solver="cholesky").T
        yield np.zeros((1, len(lambdas))), slopes[None]


def _logistic_path(x, y, alpha, lambdas, tolerance):
    from sklearn.linear_model import LogisticRegression

    # saga is its one solver for the elastic net, and for the lasso with a free intercept.
    solver = "saga" if alpha else "lbfgs"
    model = LogisticRegression(l1_ratio=alpha, solver=solver, tol=tolerance, max_iter=10_000, warm_start=True)
    rows, intercepts, slopes = x.tocsr() if sparse.issparse(x) else np.ascontiguousarray(x), [], []
    for value in lambdas:
        model.set_params(C=1 / (len(y) * value)).fit(rows, y)
        intercepts.append(model.intercept_.copy())
        slopes.append(model.coef_.copy())
    return np.stack(intercepts, axis=-1), np.stack(slopes, axis=-1)


def glum_paths(family, x, y, grids):
    from glum import GeneralizedLinearRegressor

    settings = {"family": family.replace("gaussian", "normal"), "alpha_search": True}
    for alpha, lambdas, tolerance in grids:
        model = GeneralizedLinearRegressor(
            alpha=list(lambdas), l1_ratio=alpha, gradient_tol=tolerance, **settings
        )
        model.fit(x, y)
        yield np.asarray(model.intercept_path_)[None], np.asarray(model.coef_path_).T[None]


def adelie_paths(family, x, y, grids):
    import adelie

    settings = {"early_exit": False, "progress_bar": False}
    if family == "gaussian" and len(y) > x.shape[1]:
        gram, products = np.asfortranarray(x.T @ x / len(y)), y @ x / len(y)
        for alpha, lambdas, tolerance in grids:
            # This solver fails at exactly 0.
            mix = max(alpha, 1e-12)
            state = adelie.gaussian_cov(
                gram, products, alpha=mix, lmda_path=lambdas, tol=tolerance, **settings
            )
            yield np.zeros((1, state.betas.shape[0])), state.betas.toarray().T[None]
        return
    if family == "cox":
        loss = adelie.glm.cox(np.zeros(len(y)), *y.T.copy(), tie_method="breslow")
    else:
        loss = getattr(adelie.glm, family)(y)
    matrix = adelie.matrix.sparse(x) if sparse.issparse(x) else x
    for alpha, lambdas, tolerance in grids:
        state = adelie.grpnet(
            matrix, loss, alpha=alpha, lmda_path=lambdas, tol=tolerance, irls_tol=tolerance, **settings
        )
        yield np.asarray(state.intercepts)[None], state.betas.toarray().T[None]


def glmstar_paths(family, x, y, grids):
    import glmnet
    import pandas as pd
    from statsmodels.genmod import families

    settings = {"standardize": False}
    if family == "gamma":
        settings["family"] = families.Gamma(families.links.Log())
    if family == "cox":
        y = pd.DataFrame(y, columns=["event", "status"])
    names = {"gaussian": "GaussNet", "binomial": "LogNet", "poisson": "FishNet", "cox": "CoxNet"}
    names |= {"multinomial": "MultiClassNet", "gamma": "GLMNet"}
    for alpha, lambdas, tolerance in grids:
        model = getattr(glmnet, names[family])(alpha=alpha, lambda_values=lambdas.copy(), **settings)
        model.control.thresh, model.control.fdev = tolerance, 0
        model.fit(x, y)
        yield np.atleast_2d(model.intercepts_.T), np.atleast_3d(model.coefs_).T


class Peer(NamedTuple):
    """`tolerances` are tried from the loosest. `lacks` says why it can't do a family."""

    paths: Callable
    tolerances: tuple[float, ...]
    lacks: dict[str, str]


PEERS = {
    "scikit-learn": Peer(
        scikit_learn_paths,
        tuple(10.0 ** -np.arange(2, 9)),
        {"poisson": "ridge only", "gamma": "ridge only", "cox": "no such family"},
    ),
    "glum": Peer(
        glum_paths, tuple(10.0 ** -np.arange(2, 8)), dict.fromkeys(("multinomial", "cox"), "no such family")
    ),
    "adelie": Peer(
        adelie_paths,
        tuple(10.0 ** -np.arange(3, 13)),
        {"multinomial": "grouped penalty only", "gamma": "no such family"},
    ),
    "glmstar": Peer(glmstar_paths, tuple(10.0 ** -np.arange(7, 12)), {}),
}
