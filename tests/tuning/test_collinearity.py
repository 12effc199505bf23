import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from statsmodels.stats.outliers_influence import variance_inflation_factor

import glmnet_bridge as gb
from tests.datasets import hitters, simulate


def test_the_factors_are_statsmodels():
    x, y = hitters()
    coded = pd.get_dummies(x, prefix_sep="", drop_first=True, dtype=float)
    expected = [variance_inflation_factor(sm.add_constant(coded).to_numpy(), 1 + j) for j in range(19)]
    table = gb.collinearity(x)
    np.testing.assert_allclose(table["vif"][coded.columns], expected)
    assert (table.index[0], table["closest"].iloc[0]) == ("CHits", "CAtBat")
    assert table["correlation"].iloc[0] == pytest.approx(x["CHits"].corr(x["CAtBat"]))
    assert gb.collinearity(gb.alpha_sweep(x, y, engine="python")).equals(table)


@given(seed=st.integers(0, 1000), store=st.sampled_from([np.asarray, sparse.csr_array]))
def test_exact_combinations_and_constants(seed, store):
    x = simulate(p=4, seed=seed)[0]
    vif = gb.collinearity(store(np.c_[x, x[:, 0] - 3 * x[:, 1], np.full(120, 0.1)]))["vif"]
    assert np.isinf(vif[["V1", "V2", "V5"]]).all()
    assert np.isnan(vif["V6"])
    np.testing.assert_allclose(vif[["V3", "V4"]], np.linalg.inv(np.corrcoef(x.T)).diagonal()[2:])


@pytest.mark.parametrize(
    ("x", "message"), [(np.ones((3, 5001)), "2 to 5,000 columns"), ([[1, 2], [np.nan, 3]], "missing")]
)
def test_bad_input(x, message):
    with pytest.raises(gb.InputError, match=message):
        gb.collinearity(x)
