import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmnet_bridge as gb
from tests.datasets import simulate
from tests.rscript import run_r

FOLDS = np.resize([1, 2, 3, 4, 5], 60)
WEIGHTS = np.resize([1.0, 2, 0.5], 60)


def weakest(x, y, weights):
    return np.argsort(np.abs((weights * (y - y.mean())) @ x))[:30]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_screening_inside_each_fold_equals_r(family, engine, needs_r):
    x, y = simulate(family, n=60, p=36, rho=0)
    expected = run_r(
        f"""weakest <- function(x, y, weights, ...) order(abs((weights * (y - mean(y))) %*% x))[1:30]
        cv <- cv.glmnet(as.matrix(x), d$y, family = "{family}", weights = d$w, foldid = d$fold,
                        exclude = weakest, thresh = 1e-14)
        emit("cvm", cv$cvm); emit("cvsd", cv$cvsd); emit("beta", cv$glmnet.fit$beta)""",
        x=pd.DataFrame(x),
        d=pd.DataFrame({"y": y, "w": WEIGHTS, "fold": FOLDS}),
    )
    options = {"weights": WEIGHTS, "foldid": FOLDS, "thresh": 1e-14, "engine": engine}
    cv = gb.cv_glmnet(x, y, family, exclude=weakest, **options)
    assert_allclose(cv.glmnet_fit.beta, expected["beta"], atol=1e-6)
    assert_allclose(cv.cvm, expected["cvm"], rtol=5e-6)
    assert_allclose(cv.cvsd, expected["cvsd"], rtol=5e-6)
    screened_once = gb.cv_glmnet(x, y, family, exclude=weakest(x, y, WEIGHTS), **options)
    assert screened_once.cvm.min() < cv.cvm.min()


def test_the_function_sees_no_held_out_row():
    (x, y), seen = simulate(n=60), []
    gb.alpha_sweep(x, y, foldid=FOLDS, exclude=lambda x, y, weights: seen.append(set(y)), engine="python")
    assert seen == [set(y), *(set(y[fold != FOLDS]) for fold in range(1, 6))]
