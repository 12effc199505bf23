from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet

import glmnet_bridge as gb
from tests.datasets import simulate
from tests.tuning import simulations
from tests.tuning.simulations import L1_RATIOS, SKLEARN_UNITS, STRENGTHS, votes_of

GRID = {"alphas": L1_RATIOS, "lambdas": STRENGTHS, "type_measure": "rmse", **SKLEARN_UNITS}


@pytest.mark.parametrize("noise", [12, 150])
def test_the_votes_are_those_of_a_scikit_learn_loop(noise):
    x, y = simulations.grid_search_table(noise)
    search = gb.repeated_sweep(x, y, repeats=5, seed=1, engine="python", **GRID)
    assert len(search.votes) > 1
    assert search.best.cvm > 0.9 * noise
    assert votes_of(search) == simulations.sklearn_votes(x, y, search.foldids)
    final = ElasticNet(search.best.lambda_, l1_ratio=search.best.alpha, tol=1e-12).fit(x, y)
    np.testing.assert_allclose(search.predict(x), final.predict(x), rtol=0, atol=1e-3 * y.std())


def test_r_casts_the_same_votes_in_scikit_learns_units(needs_r):
    x, y = simulations.grid_search_table()
    grid = GRID | {"alphas": (0.2, 0.6, 1), "nfolds": 3, "repeats": 3, "seed": 1, "thresh": 1e-12}
    ours, rs = (gb.repeated_sweep(x, y, engine=engine, **grid) for engine in ("python", "r"))
    assert votes_of(ours) == votes_of(rs)
    np.testing.assert_allclose(ours.table["cvm"], rs.table["cvm"], rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"rule": "1se"}),
        ("gaussian", {"relax": True, "gamma": [0, 1], "nlambda": 6}),
        ("gaussian", {"exclude": lambda x, y, weights: [np.abs(y @ x).argmin()]}),
        ("binomial", {"type_measure": "auc"}),
    ],
)
def test_each_repeat_votes_as_a_sweep_on_its_folds_does(engine, family, options):
    x, y = simulate(family)
    options = {"alphas": (0.2, 1), "family": family, "nlambda": 15, "engine": engine, **options}
    search = gb.repeated_sweep(x, y, repeats=3, nfolds=4, seed=3, **options)
    sweeps = [gb.alpha_sweep(x, y, foldid=foldid, **options) for foldid in search.foldids]
    expected = Counter((sweep.best.alpha, sweep.best.position, sweep.best.gamma) for sweep in sweeps)
    winners = map(search.candidates.__getitem__, search.winners)
    assert Counter((best.alpha, best.position, best.gamma) for best in winners) == expected
    assert list(search.votes["wins"]) == sorted(expected.values(), reverse=True)
    for alpha, fit in search.fits.items():
        np.testing.assert_allclose(fit.cvm, np.mean([sweep.fits[alpha].cvm for sweep in sweeps], axis=0))


@pytest.mark.filterwarnings("ignore::glmnet_bridge.ConvergenceWarning")
@pytest.mark.parametrize("family", ["gaussian", "mgaussian"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"intercept": False, "upper_limits": 0.3},
        {"weights": np.arange(120) % 4, "penalty_factor": np.arange(8)},
        {"pmax": 6, "alphas": (0.9, 1)},
        {"relax": True, "alphas": (1,)},
        {"lambdas": None, "nlambda": 5, "alignment": "fraction"},
    ],
)
def test_repeats_that_are_solved_together_have_the_curves_of_separate_sweeps(family, options):
    x, y = simulate(family)
    options = {
        "lambdas": [1, 0.3, 0.1, 0.01],
        "family": family,
        "thresh": 1e-18,
        "engine": "python",
    } | options
    # More than one batch, with folds that differ in number and size.
    foldids = [np.random.default_rng(seed).integers(3 + seed % 4, size=len(y)) for seed in range(23)]
    search = gb.repeated_sweep(x, y, repeats=len(foldids), foldid=foldids, **options)
    # Keeping the predictions makes a sweep score its rows, and not their moments.
    sweeps = [gb.alpha_sweep(x, y, foldid=foldid, keep=True, **options) for foldid in foldids]
    for alpha, fit in search.fits.items():
        curves = [(sweep.fits[alpha].cvm, sweep.fits[alpha].cvsd) for sweep in sweeps]
        np.testing.assert_allclose((fit.cvm, fit.cvsd), np.mean(curves, axis=0), rtol=1e-6)
    winners = [search.candidates[winner] for winner in search.winners]
    assert [best.position for best in winners] == [sweep.best.position for sweep in sweeps]


@given(seed=st.integers(0, 1000), repeats=st.integers(1, 6))
def test_the_two_choices(seed, repeats):
    x, y = simulate(seed=seed)
    search = gb.repeated_sweep(x, y, repeats=repeats, nlambda=20, seed=seed, engine="python")
    votes, best = search.votes, search.best
    assert list(votes.columns) == ["alpha", "lambda", "wins"]
    assert votes["wins"].sum() == search.table["wins"].sum() == repeats
    assert tuple(votes.iloc[0]) == (best.alpha, best.lambda_, votes["wins"].max())
    assert search.table.query("selected")["lambda"].item() == best.lambda_
    assert search.best_by_mean.cvm == min(fit.cvm.min() for fit in search.fits.values())
    assert search.coef().equals(search.fits[best.alpha].coef(best.lambda_))
    assert search.foldids.shape == (repeats, len(y))


def test_tied_votes_go_to_the_simpler_model():
    search = gb.repeated_sweep(*simulate(), alphas=(0, 1), lambdas=[0.2, 0.1], repeats=2, engine="python")
    ridge_large, ridge_small, lasso_large, lasso_small = range(4)
    for winners, expected in [
        ((ridge_large, lasso_small), (1, 0.1)),
        ((lasso_small, lasso_large), (1, 0.2)),
        ((ridge_small, ridge_large), (0, 0.2)),
    ]:
        tied = replace(search, winners=np.array(winners))
        assert tied.best[:2] == expected
        assert "No candidate has a majority" in repr(tied)


def test_the_shuffles_are_those_of_successive_calls_in_r():
    # From R 4.5: set.seed(1); for (i in 1:3) cv.glmnet(x, y, nfolds = 4, keep = TRUE)$foldid
    expected = ["43123211422221341341433", "43143221243241321133241", "32222141131443342234131"]
    search = gb.repeated_sweep(*simulate(n=23), repeats=3, nfolds=4, seed=1, engine="python")
    assert ["".join(map(str, foldid)) for foldid in search.foldids] == expected


def test_a_search_is_repeated_from_its_seed_or_its_folds():
    x, y = simulate()
    first = gb.repeated_sweep(x, y, repeats=4, engine="python")
    for again in ({"seed": first.seed}, {"foldid": first.foldids}):
        second = gb.repeated_sweep(x, y, repeats=4, engine="python", **again)
        assert second.votes.equals(first.votes)
        assert second.seed == again.get("seed")
    assert (first.foldids[0] == gb.cv_glmnet(x, y, seed=first.seed, engine="python").foldid).all()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"repeats": 0}, "repeats must be between"),
        ({"repeats": 10**9}, "repeats must be between"),
        ({"foldid": np.arange(120) % 4}, "a row of fold labels for each repeat"),
        ({"foldid": [np.arange(120) % 4] * 2, "repeats": 2}, "same folds"),
        ({"nfolds": 120}, "same folds"),
        ({"keep": True}, "alpha_sweep"),
    ],
)
def test_bad_arguments(bad, message):
    with pytest.raises(gb.InputError, match=message):
        gb.repeated_sweep(*simulate(), engine="python", **bad)
