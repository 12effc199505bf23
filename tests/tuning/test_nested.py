from dataclasses import replace

import numpy as np
import pytest

import glmnet_bridge as gb
from glmnet_bridge.models.specification import specify
from glmnet_bridge.tuning.nested import run_nested
from glmnet_bridge.tuning.resampling import shuffled_folds
from tests.datasets import simulate


@pytest.mark.parametrize("extra", [{}, {"rule": "1se"}, {"relax": True, "gamma": [0, 1]}])
def test_it_equals_a_loop_of_sweeps(engine, extra):
    x, y = simulate("poisson", n=102)
    weights, offset, foldid = np.linspace(1, 2, 102), np.linspace(-0.2, 0.2, 102), np.arange(102) % 4
    options = {"alphas": (0.3, 1), "family": "poisson", "type_measure": "mse", "nlambda": 8, "engine": engine}
    options |= extra
    nested = gb.nested_cv(x, y, weights=weights, offset=offset, foldid=foldid, **options)
    errors = np.empty(102)
    for fold in range(4):
        out, kept = foldid == fold, foldid != fold
        sweep = gb.alpha_sweep(
            x[kept], y[kept], weights=weights[kept], offset=offset[kept], foldid=foldid[kept], **options
        )
        errors[out] = (y[out] - sweep.predict(x[out], newoffset=offset[out])) ** 2
        assert tuple(nested.table.loc[fold, ["alpha", "lambda"]]) == pytest.approx(sweep.best[:2])
    assert nested.estimate == pytest.approx(np.average(errors, weights=weights))
    totals = np.bincount(foldid, weights)
    means = np.bincount(foldid, weights * errors) / totals
    assert nested.se == pytest.approx(np.sqrt(np.average((means - nested.estimate) ** 2, weights=totals) / 3))


def test_on_noise_it_is_unbiased_where_the_least_cv_loss_is_optimistic():
    """Whatever is fitted to coin flips misclassifies half of new rows, so the truth is exactly 0.5."""
    rng, nested, least = np.random.default_rng(0), [], []
    for seed in range(60):
        x, y = rng.normal(size=(50, 10)), rng.random(50) < 0.5
        result = gb.nested_cv(
            x,
            y,
            family="binomial",
            type_measure="class",
            nfolds=5,
            lambdas=np.geomspace(0.3, 0.02, 6),
            seed=seed,
            engine="python",
        )
        nested.append(result.estimate)
        least.append(result.sweep.best.cvm)
    nested_bias, least_bias = (
        (np.mean(v) - 0.5) / (np.std(v, ddof=1) / np.sqrt(60)) for v in (nested, least)
    )
    assert abs(nested_bias) < 2
    assert least_bias < -4


@pytest.mark.parametrize("repeats", [1, 2])
def test_preparation_never_sees_the_rows_that_score_it(repeats):
    x, y = simulate(n=60)
    spec, seen = specify(x, y, "gaussian", {"nlambda": 5}), []

    def prepare(train):
        seen.append(set(train))
        return spec.problem

    options = {"seed": 1, "engine": "python"}
    nested = run_nested(replace(spec, prepare=prepare), [1], "min", options, shuffled_folds(3), repeats)
    calls = 1 + 3 * repeats
    for fold in range(3):
        outer, *inner = seen[fold * calls : (fold + 1) * calls]
        assert outer == set(np.flatnonzero(nested.foldid != fold + 1))
        assert all(rows < outer for rows in inner)


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "mgaussian", "cox", "gamma"])
def test_the_final_model_is_the_plain_sweeps(family):
    x, y = simulate(family)
    options = {"alphas": [0.5], "family": family, "nfolds": 4, "nlambda": 8, "seed": 5, "engine": "python"}
    nested, sweep = gb.nested_cv(x, y, outer_folds=3, **options), gb.alpha_sweep(x, y, **options)
    assert nested.sweep.table.equals(sweep.table)
    assert len(nested.table) == 3
    assert nested.estimate == pytest.approx(sweep.best.cvm, rel=0.25)
    assert "3 outer folds (seed 5)" in repr(nested)


def test_the_procedure_can_be_the_repeated_search():
    x, y = simulate()
    options = {"repeats": 3, "nfolds": 4, "nlambda": 10, "seed": 5, "engine": "python"}
    assert gb.nested_cv(x, y, **options).sweep.votes.equals(gb.repeated_sweep(x, y, **options).votes)


def test_impossible_nesting_is_explained():
    x, y = simulate()
    with pytest.raises(gb.InputError, match="Nesting needs 4"):
        gb.nested_cv(x, y, foldid=np.arange(120) % 3, engine="python")
    with pytest.raises(gb.InputError, match="Leave out outer_folds"):
        gb.nested_cv(x, y, foldid=np.arange(120) % 4, outer_folds=3, engine="python")
    with pytest.raises(gb.InputError, match=r"outer fold 0: Without fold 1.*1 row.* of class True"):
        gb.nested_cv(x, np.arange(120) < 3, family="binomial", foldid=np.arange(120) % 4, engine="python")
