import numpy as np
import pytest

from glmnet_bridge.core.engine import cross_validate_by_fold
from glmnet_bridge.core.problem import Refill
from glmnet_bridge.engines.python.engine import PythonEngine
from glmnet_bridge.models.cv_plan import plan_cv
from glmnet_bridge.models.specification import specify
from tests.datasets import simulate


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_shared_sums_give_the_curves_of_separately_filled_folds(family, marked, monkeypatch):
    x, y = simulate(family, n=6000, p=4)
    foldid = np.arange(6000) % 3
    gaps = np.random.default_rng(0).random((6000, 2)) < [0.4, 0.1]
    # The folds differ in level, and the second column varies only in fold 0.
    raw = np.where(gaps, np.nan, np.column_stack([x[:, 0] + foldid, np.where(foldid, 0.3, x[:, 1] + 9)]))

    def learn(group, members):
        return np.array([[np.nanmedian(raw[rows, 0]), np.nanmax(raw[rows, 1])] for rows in members[:, group]])

    (filled,) = learn(foldid, np.ones((1, 3), dtype=bool))
    options = {"foldid": foldid, "nlambda": 6, "lambda_min_ratio": 0.02, "thresh": 1e-16, "relax": True}
    columns = np.hstack([np.where(gaps, filled, raw), x[:, 2:], gaps])[:, : 6 if marked else 4]
    spec = specify(columns, y, family, options | {"penalty_factor": np.linspace(0, 3, columns.shape[1])})
    job = (
        spec.problem,
        [0.5],
        plan_cv(spec, options),
        Refill(spec.problem, np.arange(2), gaps.T, np.arange(4, 6) if marked else None, filled, learn),
    )
    (expected,) = cross_validate_by_fold(PythonEngine(), *job)
    monkeypatch.delattr(Refill, "__call__")
    (result,) = PythonEngine().cross_validate(*job)
    np.testing.assert_allclose(result.path.coefs, expected.path.coefs, atol=1e-6)
    np.testing.assert_allclose(result.curve.cvm, expected.curve.cvm, rtol=1e-7)
    np.testing.assert_allclose(result.relaxed[0].cvm, expected.relaxed[0].cvm, rtol=1e-6)
