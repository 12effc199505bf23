import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import glmnet_bridge as gb
from tests.datasets import simulate
from tests.rscript import run_r


@pytest.mark.parametrize("path", [False, True])
@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("binomial", sm.families.Binomial()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_it_is_the_unpenalised_glm(name, family, path, engine):
    x, y = simulate(name)
    weights, offset = np.resize([1.0, 2, 3], len(y)), x[:, 0] ** 2 / 10
    expected = sm.GLM(y, sm.add_constant(x), family, offset=offset, var_weights=weights).fit(tol=1e-13)
    fit = gb.big_glm(x, y, name, path=path, weights=weights, offset=offset, thresh=1e-14, engine=engine)
    assert fit.lambdas.tolist() == [0]
    assert_allclose(fit.coef(s=0), expected.params, atol=1e-6)
    assert fit.deviance() == pytest.approx(expected.deviance)


def test_sparse_x_with_limits_equals_r(engine, needs_r):
    x, y = simulate("poisson")
    x = x * (x > 0.5)
    expected = run_r(
        """fit <- bigGlm(as.matrix(x), y[[1]], family = "poisson", lower.limits = 0, thresh = 1e-14)
        emit("coef", coef(fit))""",
        x=pd.DataFrame(x),
        y=pd.DataFrame(y),
    )
    fit = gb.big_glm(sparse.csc_array(x), y, "poisson", lower_limits=0, thresh=1e-14, engine=engine)
    assert_allclose(fit.coef(), expected["coef"], atol=1e-6)


def test_a_penalty_is_refused():
    with pytest.raises(gb.InputError, match="no penalty"):
        gb.big_glm(*simulate(), lambdas=[1], engine="python")


def test_separable_classes_are_said_to_be_so(engine):
    x = simulate()[0]
    with pytest.warns(gb.GlmnetWarning, match="separate the classes"):
        gb.big_glm(x, x[:, 0] > 0, "binomial", engine=engine)
