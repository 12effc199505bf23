import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmnet_bridge as gb
from tests.datasets import hitters, simulate


def fold_errors(x, y, foldid, weights, alpha, lambda_, engine):
    """Each fold's weighted MSE, by a fit of its own."""
    errors = []
    for fold in np.unique(foldid):
        held = foldid == fold
        fit = gb.glmnet(
            x[~held],
            y[~held],
            alpha=alpha,
            weights=weights[~held],
            lambdas=[lambda_],
            thresh=1e-14,
            engine=engine,
        )
        errors.append(np.average((y[held] - fit.predict(x[held], s=lambda_)) ** 2, weights=weights[held]))
    return np.array(errors)


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_differences_are_paired_by_fold(engine, rule):
    x, y = simulate(n=103)
    weights, foldid = np.linspace(0.5, 2, 103), np.arange(103) % 4
    grid = {"lambdas": np.geomspace(1, 0.01, 9), "thresh": 1e-14}
    sweep = gb.alpha_sweep(x, y, rule=rule, weights=weights, foldid=foldid, engine=engine, **grid)
    winner = fold_errors(x, y, foldid, weights, sweep.best.alpha, sweep.best.lambda_, engine)
    totals = np.bincount(foldid, weights)
    for _, row in sweep.table.iterrows():
        gaps = fold_errors(x, y, foldid, weights, row["alpha"], row["lambda"], engine) - winner
        mean = np.average(gaps, weights=totals)
        error = np.sqrt(np.average((gaps - mean) ** 2, weights=totals) / 3)
        assert (row["difference"], row["difference_se"]) == pytest.approx((mean, error), abs=1e-6)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"relax": True, "nlambda": 20}),
        ("binomial", {"type_measure": "auc"}),
        ("poisson", {"rule": "1se"}),
        ("multinomial", {"nlambda": 20}),
        ("cox", {"type_measure": "C"}),
    ],
)
def test_the_table_is_rs(needs_r, family, options):
    x, y = simulate(family)
    ours, rs = (
        gb.alpha_sweep(x, y, family=family, nfolds=4, seed=2, thresh=1e-14, engine=engine, **options).table
        for engine in ("python", "r")
    )
    numbers = ["alpha", "lambda", "cvm", "cvsd", "difference", "difference_se"]
    np.testing.assert_allclose(ours[numbers], rs[numbers], rtol=1e-5, atol=1e-6)
    assert ours[["selected", "note"]].equals(rs[["selected", "note"]])


@given(seed=st.integers(0, 1000), measure=st.sampled_from(["deviance", "auc", "class"]))
def test_the_winner_has_the_best_measure(seed, measure):
    x, y = simulate("binomial", seed=seed)
    sweep = gb.alpha_sweep(
        x, y, family="binomial", type_measure=measure, nfolds=4, nlambda=12, seed=seed, engine="python"
    )
    best = max if measure == "auc" else min
    assert sweep.best.cvm == pytest.approx(best(best(fit.cvm) for fit in sweep.fits.values()), rel=1e-12)
    assert sweep.best == sweep.best_fit.choice("min")
    np.testing.assert_allclose(sweep.table["difference"], sweep.table["cvm"] - sweep.best.cvm, atol=1e-12)


def test_close_alphas_are_called_tied(engine):
    sweep = gb.alpha_sweep(*hitters(), seed=1, engine=engine)
    assert list(sweep.table["note"].str.contains("tied")) == list(~sweep.table["selected"])
    assert "can't be told apart" in repr(sweep)
    assert "told apart" in sweep._repr_html_()


def test_a_clear_loser_is_not_called_tied(engine):
    x, y = simulate(n=200, p=150, rho=0)
    sweep = gb.alpha_sweep(x, y, alphas=(0, 1), nlambda=20, seed=1, engine=engine)
    assert sweep.best.alpha == 1
    assert sweep.notes == []


@pytest.mark.parametrize(
    ("lambdas", "note", "sentence"),
    [([0.5, 0.4], "path end", "end of the path"), ([100, 50], "empty", "is empty")],
)
def test_the_ends_of_the_path_are_reported(engine, lambdas, note, sentence):
    sweep = gb.alpha_sweep(*simulate(), alphas=[1], lambdas=lambdas, seed=1, engine=engine)
    assert sweep.table["note"].item() == note
    assert sentence in sweep.notes[0]


def test_ridge_on_noise_is_empty_on_its_own_grid_and_short_of_lambdas_on_a_small_one(engine):
    x, y = simulate(n=60, p=20, rho=0)[0], np.random.default_rng(1).normal(size=60)
    options = {"alphas": [0], "seed": 1, "engine": engine}
    assert gb.alpha_sweep(x, y, rule="1se", **options).table["note"].item() == "empty"
    assert gb.alpha_sweep(x, y, lambdas=[0.1, 0.01], **options).table["note"].item() == "path start"


def test_r_workers_share_the_alphas_with_the_same_result(needs_r):
    one, two = (gb.alpha_sweep(*simulate(), seed=1, engine="r", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.table.equals(two.table)


def test_fits_on_other_folds_are_not_compared():
    fits = {
        a: gb.cv_glmnet(*simulate(), alpha=a, seed=seed, engine="python") for seed, a in enumerate((0, 1))
    }
    with pytest.raises(gb.InputError, match="same folds"):
        gb.Sweep(fits)


@pytest.mark.parametrize(
    "bad", [{"alphas": [1, 1]}, {"alphas": [2]}, {"rule": "best"}, {"n_jobs": 0}, {"nfold": 5}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(gb.InputError, match=next(iter(bad))):
        gb.alpha_sweep(*simulate(), engine="python", **bad)
