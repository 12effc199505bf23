"""Repeats, nesting and stability under a study's groups, time order and preparation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import glmnet_bridge as gb
from tests.datasets import simulate

TARGET = gb.Target("y", "one visit", "that day", "arrival")
KNOWN = [f"x{column}" for column in range(8)]
OPTIONS = {"alphas": [1], "nlambda": 8}


@pytest.fixture
def visits():
    x, y = simulate(n=240)
    x[::7, 1] = np.nan
    return pd.DataFrame(x, columns=KNOWN).assign(y=y, person=np.arange(240) % 60, day=np.arange(240) // 4)


def test_every_shuffle_keeps_groups_whole(visits, engine):
    study = gb.Study(visits, TARGET, KNOWN, split=gb.Split(group="person", folds=4), repeats=2)
    search, nested = study.tune(engine=engine, **OPTIONS), study.nested_cv(engine=engine, **OPTIONS)
    for foldid in (*search.foldids, nested.foldid):
        assert pd.Series(foldid).groupby(study.development["person"].to_numpy()).nunique().max() == 1
    assert study.coef().equals(search.coef())


def test_nesting_in_time_never_reads_later_rows(visits):
    def first_outer_fold(data):
        study = gb.Study(data, TARGET, KNOWN, split=gb.Split(time="day", folds=3))
        nested = study.nested_cv(engine="python", **OPTIONS)
        return nested.table.iloc[0], study.development.index[nested.foldid > 1]

    before, later = first_outer_fold(visits)
    visits.loc[later, [*KNOWN, "y"]] *= -3
    assert first_outer_fold(visits)[0].equals(before)


def test_the_test_rows_change_nothing(visits):
    def tables(data):
        study = gb.Study(data, TARGET, KNOWN, split=gb.Split(test=np.arange(240) >= 200), repeats=2)
        results = (
            run(engine="python", **OPTIONS)
            for run in (study.tune, study.nested_cv, study.selection_stability)
        )
        return [result.table.to_dict() for result in results]

    before = tables(visits)
    visits.loc[200:, [*KNOWN, "y"]] *= -3
    assert tables(visits) == before


def test_stability_follows_columns_that_change_from_fold_to_fold():
    """Each fold's matrix has one column: whichever of two equally good ones its rows favour."""
    x = np.random.default_rng(0).normal(size=(60, 3))
    mirrored = pd.DataFrame(np.vstack([x[:, :2], x[:, 1::-1]]), columns=["a", "b"])
    mirrored["y"] = np.tile(x.sum(axis=1), 2)
    prepare = gb.Prepare(transformer=SelectKBest(f_regression, k=1))
    study = gb.Study(mirrored, TARGET, ["a", "b"], split=gb.Split(test=0), prepare=prepare)
    table = study.selection_stability(repeats=4, engine="python", **OPTIONS).table
    assert set(table["predictor"]) == {"a", "b"}
    assert table["frequency"].sum() == pytest.approx(1)
