import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import glmnet_bridge as gb
from glmnet_bridge.engines.python.engine import PythonEngine
from tests.datasets import hitters, real, simulate

QUICK = {"alphas": [0.5], "nfolds": 3, "seed": 1, "nlambda": 10}


def spoil(monkeypatch, change):
    honest = PythonEngine.cross_validate
    monkeypatch.setattr(PythonEngine, "cross_validate", lambda *given: [change(r) for r in honest(*given)])


def with_path(result, **changes):
    return replace(result, path=replace(result.path, **changes))


def with_curve(result, **changes):
    return replace(result, curve=replace(result.curve, **changes))


def test_the_engines_agree_on_hitters(needs_r):
    comparison = gb.compare_engines(*hitters(), seed=1)
    assert comparison.agree
    assert comparison.table["alpha"].tolist() == [0, 0.5, 1]
    assert comparison.table[["residual_r", "residual_python"]].max(axis=None) < 1e-6
    assert (
        [sweep.engine for sweep in comparison.sweeps.values()] == list(comparison.sweeps) == ["r", "python"]
    )
    assert comparison.sweeps["r"].fold_hash == comparison.sweeps["python"].fold_hash
    assert "They agree." in repr(comparison)
    assert "cvm_gap" in comparison._repr_html_()


@pytest.mark.parametrize("family", ["binomial", "multinomial", "mgaussian", "cox", "gamma"])
def test_they_agree_on_sparse_relaxed_fits(needs_r, family):
    x, y = simulate(family, p=3)
    assert gb.compare_engines(sparse.csr_array(x * (x > -0.3)), y, family=family, relax=True, **QUICK).agree


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("coefficients", lambda r: with_path(r, coefs=r.path.coefs * 1.001)),
        ("predictions", lambda r: with_path(r, coefs=r.path.coefs + 0.01 * (np.arange(9) == 0)[:, None])),
        ("lambda grid", lambda r: with_path(r, lambdas=r.path.lambdas * (1 + 1e-7))),
        ("cvm", lambda r: with_curve(r, cvm=r.curve.cvm * 1.0001)),
        ("cvm", lambda r: with_curve(r, cvm=np.append(r.curve.cvm[:-1], np.nan))),
        ("cvsd", lambda r: with_curve(r, cvsd=r.curve.cvsd * 1.001)),
        ("lambda.1se", lambda r: with_curve(r, cvsd=r.curve.cvsd * 100)),
        (
            "path length",
            lambda r: with_curve(replace(r, path=r.path.head(8)), cvm=r.curve.cvm[:8], cvsd=r.curve.cvsd[:8]),
        ),
    ],
)
def test_a_wrong_engine_is_detected(needs_r, monkeypatch, fault, change):
    spoil(monkeypatch, change)
    comparison = gb.compare_engines(*simulate(), **QUICK)
    assert not comparison.agree
    assert fault in comparison.table["verdict"][0]


def test_duplicate_columns_may_split_their_coefficient_either_way(needs_r, monkeypatch):
    x, y = simulate()
    spoil(monkeypatch, lambda r: with_path(r, coefs=r.path.coefs[:, [0, 2, 1, *range(3, 10)]]))
    comparison = gb.compare_engines(np.column_stack([x[:, 0], x]), y, **{**QUICK, "alphas": [1]})
    assert comparison.agree
    assert "not unique" in comparison.table["verdict"][0]


def test_it_says_when_r_did_not_converge(needs_r):
    comparison = gb.compare_engines(*simulate(rho=0.95), maxit=500, **QUICK)
    assert not comparison.agree
    assert "r did not converge" in comparison.table["verdict"][0]
    assert "maxit=500" in repr(comparison)


def test_where_r_stalls_on_spectra_the_start_of_the_path_is_compared(needs_r, monkeypatch):
    meats = real("modeldata", "meats")
    x, y = meats.filter(like="x_"), meats["fat"]
    comparison = gb.compare_engines(x, y, alphas=[1], seed=1)
    assert not comparison.agree
    assert re.fullmatch(
        r"undecided: r did not .* On the first \d+ they agree", comparison.table["verdict"][0]
    )
    assert "R did not converge" in comparison.conclusion
    spoil(monkeypatch, lambda r: with_curve(r, cvm=r.curve.cvm * 1.001))
    assert gb.compare_engines(x, y, alphas=[1], seed=1).conclusion == "They DO NOT agree."


@pytest.fixture
def no_r(tmp_path, monkeypatch):
    monkeypatch.setenv("GLMNET_BRIDGE_R", "private")
    monkeypatch.setenv("GLMNET_BRIDGE_R_DIR", str(tmp_path))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "probit"])
def test_statsmodels_checks_the_python_engine_without_r(no_r, monkeypatch, family):
    x, y = simulate(family, p=3)
    options = {"weights": np.arange(120) % 3, "offset": x[:, 0] / 9, "penalty_factor": [0, 1, 2], **QUICK}
    comparison = gb.compare_engines(3 * x + 1, y, family=family, statsmodels=True, **options)
    assert (comparison.agree, list(comparison.sweeps)) == (True, ["python"])
    assert "R took no part" in comparison.notes[0]
    spoil(monkeypatch, lambda r: with_path(r, coefs=r.path.coefs * 1.001))
    assert not gb.compare_engines(
        3 * x + 1, y, family=family, statsmodels=True, thresh=1e-14, **options
    ).agree


def test_refusals(no_r):
    with pytest.raises(gb.EngineUnavailableError, match="statsmodels=True"):
        gb.compare_engines(*simulate())
    with pytest.raises(gb.InputError, match="both engines"):
        gb.compare_engines(*simulate(), engine="r")
    with pytest.raises(gb.InputError, match="family cox"):
        gb.compare_engines(*simulate("cox"), family="cox", statsmodels=True)
