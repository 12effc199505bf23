"""The Python engine against live R."""

import numpy as np
import pytest
from scipy import sparse

import glmnet_bridge as gb
from tests.datasets import hitters, real, simulate
from tests.parity import both_engines, compare
from tests.random_problems import FAMILIES, random_problem
from tests.rscript import run_r

pytestmark = [
    pytest.mark.usefixtures("needs_r"),
    pytest.mark.filterwarnings("ignore::glmnet_bridge.GlmnetWarning"),
]
SHORT = {"nfolds": 4, "seed": 1, "nlambda": 25}


def split(package, item, *outcomes, drop=()):
    frame = real(package, item).drop(columns=list(drop)).dropna()
    return frame.drop(columns=list(outcomes)), *(frame[name] for name in outcomes)


def insurance():
    x, claims, holders = split("MASS", "Insurance", "Claims", "Holders")
    return x, claims, {"family": "poisson", "offset": np.log(holders)}


def veteran(**options):
    x, time, status, cell = split("survival", "veteran", "time", "status", "celltype")
    return x, gb.Surv(time, status, strata=cell), {"family": "cox", **options}


def cgd():
    unused = ["id", "center", "random", "enum"]
    x, start, stop, status = split("survival", "cgd", "tstart", "tstop", "status", drop=unused)
    return x, gb.Surv(stop, status, start), {"family": "cox", "cox_ties": "efron"}


def rotterdam():
    x, time, death = split("survival", "rotterdam", "dtime", "death", drop=["pid", "rtime", "recur"])
    return x, gb.Surv(time, death), {"family": "cox", "type_measure": "C"}


def esoph():
    x, cases, controls = split("datasets", "esoph", "ncases", "ncontrols")
    return x, np.column_stack([controls, cases]), {"family": "binomial", "coding": "full"}


def mtcars():
    x, *outcomes = split("datasets", "mtcars", "mpg", "qsec")
    return x, np.column_stack(outcomes), {"family": "mgaussian", "standardize_response": True}


def glass(**options):
    return *split("MASS", "fgl", "type"), {"family": "multinomial", "lambda_min_ratio": 0.02, **options}


REAL = {
    "Hitters": lambda: (*hitters(), {"nlambda": 100, "nfolds": 10}),
    "Boston": lambda: (*split("MASS", "Boston", "medv"), {"type_measure": "mae", "lower_limits": -1}),
    "Pima": lambda: (*split("MASS", "Pima.tr", "type"), {"family": "binomial", "type_measure": "auc"}),
    "Pima, probit": lambda: (*split("MASS", "Pima.tr", "type"), {"family": "probit", "nlambda": 8}),
    "esoph": esoph,
    "Insurance": insurance,
    "quine": lambda: (*split("MASS", "quine", "Days"), {"family": "negative_binomial(1.3)", "nlambda": 8}),
    "Hitters, gamma": lambda: (*hitters(), {"family": "gamma", "nlambda": 8, "lambda_min_ratio": 0.01}),
    "fgl": glass,
    "fgl, grouped": lambda: glass(type_multinomial="grouped"),
    "mtcars": mtcars,
    "veteran": veteran,
    "veteran, Efron": lambda: veteran(cox_ties="efron", weights=1 + np.arange(137) % 3),
    "cgd": cgd,
    "rotterdam": rotterdam,
}


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("name", REAL)
def test_real_data(name, alpha):
    x, y, options = REAL[name]()
    assert compare(*both_engines(x, y, alpha=alpha, **{**SHORT, **options})) == {}


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("QuickStart", "gaussian"),
        ("Binomial", "binomial"),
        ("Poisson", "poisson"),
        ("Multinomial", "multinomial"),
        ("MultiGaussian", "mgaussian"),
        ("Cox", "cox"),
        ("Sparse", "gaussian"),
    ],
)
def test_glmnets_own_examples(name, family):
    data = run_r(f"data({name}Example); emit('x', {name}Example$x); emit('y', {name}Example$y)")
    x = sparse.csc_array(data["x"]) if name == "Sparse" else data["x"]
    y = gb.Surv(*data["y"].T) if family == "cox" else data["y"]
    assert compare(*both_engines(x, y, family=family, lambda_min_ratio=0.005, **SHORT)) == {}


@pytest.mark.parametrize("seed", range(20, 20 + len(FAMILIES) + 12))
def test_random_arguments(seed):
    x, y, options = random_problem(seed)
    ours, theirs = both_engines(x, y, **options)
    assert compare(ours, theirs) == {}
    np.testing.assert_array_equal(ours.nzero, theirs.nzero)
    np.testing.assert_allclose(ours.glmnet_fit.a0, theirs.glmnet_fit.a0, atol=1e-3)
    if options.get("keep"):
        np.testing.assert_allclose(ours.fit_preval, theirs.fit_preval, atol=1e-3)


def test_a_relaxed_path_that_outgrows_its_rows():
    x, y = simulate(n=24, p=40, rho=0, seed=3)
    ours, theirs = both_engines(x, y, relax=True, nfolds=4, seed=1, nlambda=40)
    assert ours.glmnet_fit.df.max() > 24 - 3
    assert compare(ours, theirs) == {}


@pytest.mark.parametrize(("n", "p"), [(150, 10), (1500, 14), (40, 80)])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial", "cox"])
def test_by_default_the_python_engine_is_no_further_from_the_optimum_than_r(family, n, p):
    x, y = simulate(family, n, p, rho=0.5)
    for alpha in (0, 0.5, 1):
        options = {
            "family": family,
            "alpha": alpha,
            "nlambda": 30,
            "lambda_min_ratio": 0.05 if p > n else 1e-3,
        }
        grid = gb.glmnet(x, y, engine="python", **options).lambdas
        best = gb.glmnet(x, y, engine="r", lambdas=grid, thresh=1e-16, maxit=10**7, **options).beta
        ours, theirs = (
            np.abs(gb.glmnet(x, y, engine=engine, lambdas=grid, **options).beta - best).max()
            for engine in ("python", "r")
        )
        assert ours <= theirs
