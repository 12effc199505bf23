"""Sweeps on Dask data give the answer of the same rows in memory."""

import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import glmnet_bridge as gb
from glmnet_bridge.data import partitions
from glmnet_bridge.models import dask_sweep
from tests.datasets import simulate

TIGHT = {"alphas": (0, 1), "thresh": 1e-14, "nlambda": 8, "lambda_min_ratio": 0.01, "engine": "python"}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def table(family="gaussian", n=600):
    x, y = simulate(family, n, 4)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(
        y=y, w=rng.gamma(3, size=n), o=rng.normal(size=n) / 5
    )
    # The last level is in the last partition only, and one column is far from zero.
    region = np.where(np.arange(n) < n - 50, rng.choice(["north", "East"], n), "west")
    return frame.assign(region=region, d=frame["d"] + 1e6, fold=rng.choice(list("pqr"), n))


def in_memory(frame, **options):
    x = frame.drop(columns=["y", "w", "o", "fold"])
    return gb.alpha_sweep(
        x, frame["y"], weights=frame["w"], offset=frame["o"], foldid=frame["fold"], **options
    )


def on_dask(frame, parts=3, **options):
    data = dd.from_pandas(frame, npartitions=parts)
    return gb.alpha_sweep(data, "y", weights="w", offset="o", foldid="fold", **options)


def assert_same(ours, theirs):
    assert ours.best.alpha == theirs.best.alpha
    for alpha, fit in ours.fits.items():
        other = theirs.fits[alpha]
        assert fit.glmnet_fit.feature_names == other.glmnet_fit.feature_names
        assert fit.glmnet_fit.nobs == other.glmnet_fit.nobs
        np.testing.assert_allclose(fit.lambdas, other.lambdas, rtol=1e-9)
        np.testing.assert_allclose(fit.cvm, other.cvm, rtol=1e-6)
        np.testing.assert_allclose(fit.cvsd, other.cvsd, rtol=1e-5)
        np.testing.assert_allclose(fit.glmnet_fit.beta, other.glmnet_fit.beta, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "measure"),
    [
        ("gaussian", "mse"),
        ("gaussian", "mae"),
        ("binomial", "deviance"),
        ("poisson", "rmse"),
        ("gamma", None),
    ],
)
def test_a_frame_gives_the_answer_in_memory(family, measure):
    frame, options = table(family), {"family": family, "type_measure": measure, **TIGHT}
    assert_same(on_dask(frame, **options), in_memory(frame, **options))


def test_labels_and_the_event_hold_across_partitions():
    frame = table("binomial").sort_values("y").reset_index(drop=True)
    frame["y"] = np.where(frame["y"] == 1, "bad", "good")
    options = {"family": "binomial", "event": "bad", **TIGHT}
    sweep = on_dask(frame, 4, **options)
    assert sweep.best_fit.glmnet_fit.event == "bad"
    assert_same(sweep, in_memory(frame, **options))


def test_hashed_folds_do_not_depend_on_the_partitioning():
    x, y = simulate(n=500)
    few, many = (
        gb.alpha_sweep(da.from_array(x, (rows, 3)), da.from_array(y, 77), nfolds=4, seed=5, **TIGHT)
        for rows in (500, 60)
    )
    assert few.fold_hash == many.fold_hash
    assert_same(few, many)
    assert_same(few, gb.alpha_sweep(x, y, foldid=gb.hashed_folds(range(500), 4, 5), **TIGHT))
    assert gb.cv_glmnet(da.from_array(x), da.from_array(y), nfolds=4, seed=6).fold_hash != few.fold_hash


def test_hashed_folds_are_even_and_unrelated_to_neighbours():
    folds = gb.hashed_folds(range(100_000), 5, 1)
    pairs = np.bincount(5 * (folds[1:] - 1) + folds[:-1] - 1)
    assert np.abs(pairs - 4000).max() < 5 * np.sqrt(4000)


def test_least_squares_reads_the_rows_a_fixed_number_of_times():
    x, y = simulate()
    reads = []
    counted = da.from_array(x).map_blocks(lambda block: reads.append(1) or block, meta=np.empty((0, 0)))
    gb.alpha_sweep(counted, da.from_array(y), seed=1)
    assert len(reads) == 2


def test_series_empty_partitions_and_saving(tmp_path):
    frame = table()
    data = dd.from_pandas(frame, npartitions=6)
    data, frame = data[data["region"] != "west"], frame[frame["region"] != "west"]
    data = dd.concat([data[data["a"] > 99], data])
    x = data.drop(columns=["y", "w", "o", "fold"])
    sweep = gb.alpha_sweep(x, data["y"], weights=data["w"], offset=data["o"], foldid=data["fold"], **TIGHT)
    assert_same(sweep, in_memory(frame, **TIGHT))
    gb.save(sweep, tmp_path / "model.json")
    loaded = gb.load(tmp_path / "model.json")
    assert loaded.fold_hash == sweep.fold_hash
    pd.testing.assert_series_equal(loaded.coef(), sweep.coef())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "r"}, "engine"),
        ({"family": "multinomial"}, "in memory"),
        ({"keep": True}, "all rows at once"),
        ({"exclude": lambda x, y, weights: []}, "in memory"),
    ],
)
def test_what_needs_all_rows_is_refused(options, message):
    with pytest.raises(gb.InputError, match=message):
        on_dask(table(), **options)


def test_bad_rows_are_named():
    frame = table()
    frame.loc[450, "b"] = np.nan
    with pytest.raises(gb.InputError, match=r"index 450.*'b'"):
        on_dask(frame)
    with pytest.raises(gb.InputError, match="constant"):
        on_dask(table().assign(y=1.0, o=0.0))
    with pytest.raises(gb.InputError, match="must be a Dask series"):
        gb.alpha_sweep(dd.from_pandas(frame, npartitions=2), frame["y"])
    with pytest.raises(gb.InputError, match="compute"):
        gb.glmnet(da.ones((5, 2)), np.arange(5))


def test_a_killed_worker_changes_nothing(monkeypatch):
    frame, options = table("poisson"), {"family": "poisson", **TIGHT, "nlambda": 4}
    passes = []

    def kill_during_the_fifth_pass(items, combine):
        passes.append(1)
        if len(passes) == 5:
            threading.Timer(0.01, victim.kill).start()
        return partitions.reduce_delayed(items, combine)

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        import psutil

        victim = psutil.Process(cluster.workers[0].pid)
        monkeypatch.setattr(dask_sweep, "reduce_delayed", kill_during_the_fifth_pass)
        sweep = on_dask(frame, **options)
        time.sleep(0.1)
        assert not victim.is_running() or victim.status() == psutil.STATUS_ZOMBIE
    assert_same(sweep, in_memory(frame, **options))
