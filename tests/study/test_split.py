import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmnet_bridge as gb
from tests.study.cases import held_out, panel, policies, study, tuned


def fold_parts(done):
    folds, rows = done.sweep.best_fit.plan.folds, done.development
    return [(rows.iloc[folds.train_rows(k)], rows.iloc[folds.test_rows(k)]) for k in range(len(folds))]


@given(st.integers(0, 10**6), st.integers(100, 400), st.floats(0.1, 0.4))
def test_classes_are_spread_evenly(seed, n, share):
    frame = policies(n, seed).assign(rare=lambda rows: rows["a"].rank() <= 20)
    made = study(frame, "rare", "binomial", split=gb.Split(share, seed=seed))
    test = held_out(frame, made)
    assert abs(len(test) - share * n) <= 0.5 + 1e-6
    assert abs(test["rare"].sum() - share * 20) <= 1
    assert np.ptp(made.development.groupby(made.foldid)["rare"].sum()) <= 1
    assert np.ptp(np.bincount(made.foldid)[1:]) <= 1


def test_plain_folds_are_those_of_the_same_seed_in_cv_glmnet():
    made = study(split=gb.Split(seed=7))
    rows = made.development
    plain = gb.cv_glmnet(rows[["a", "b"]], rows["y"], nfolds=5, seed=7, engine="python")
    np.testing.assert_array_equal(made.foldid, plain.foldid)
    assert not rows.index.equals(study().development.index)


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([None, "2 quarters"]))
def test_groups_stay_whole_and_time_runs_forward(seed, grouped, timed, gap):
    frame = panel(40, 14, seed).sample(frac=0.7, random_state=seed)
    gap = gap if timed else None
    split = gb.Split(0.2, 3, seed, "person" if grouped else None, "quarter" if timed else None, gap)
    done = tuned(frame, split=split)
    test = frame.loc[done.test_index]
    for train, scored in [(done.development, test), *fold_parts(done)]:
        assert len(scored)
        assert not set(train.index) & set(scored.index)
        assert not (grouped and set(train["person"]) & set(scored["person"]))
        if timed:
            assert train["quarter"].max() + pd.DateOffset(months=6 if gap else 3) <= scored["quarter"].min()
    counts = done.row_counts.set_index("step")["rows"].drop(
        "development rows that a fold scores", errors="ignore"
    )
    assert counts.drop("read").sum() == len(frame)
    assert done.overlap["passed"].all()


def test_forward_folds_are_scored_as_separate_fits_would_be(engine):
    made = study(panel(), known=["a", "b"], split=gb.Split(time="quarter", folds=3))
    sweep, errors = made.tune([1], engine=engine, lambdas=[0.3, 0.1], thresh=1e-12), []
    for train, scored in fold_parts(made):
        fit = gb.glmnet(train[["a", "b"]], train["y"], lambdas=[0.3, 0.1], thresh=1e-12, engine=engine)
        errors.append(fit.predict(scored) - scored[["y"]].to_numpy())
    np.testing.assert_allclose(sweep.fits[1].cvm, np.square(np.concatenate(errors)).mean(axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    "spell",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.to_period("Q"),
        lambda dates: dates.dt.to_period("Q").astype(str),
        lambda dates: dates.dt.tz_localize("Europe/Paris"),
        lambda dates: dates.dt.year * 4 + dates.dt.quarter,
        lambda dates: pd.Categorical(dates.dt.strftime("%b %y"), dates.dt.strftime("%b %y").unique(), True),
    ],
)
def test_any_kind_of_time_gives_the_same_split(spell):
    frame, split = panel(), gb.Split(time="quarter")
    other = study(frame.assign(quarter=spell(frame["quarter"])), split=split)
    assert other.hashes == study(frame, split=split).hashes


def test_own_test_rows_and_folds():
    frame = policies().set_axis([f"r{k}" for k in range(300)])
    frame = frame.assign(late=frame["id"] > 250, letter=np.resize(list("xyz"), 300))
    for test, folds in [
        ("late", "letter"),
        (frame["late"], frame["letter"]),
        (frame["late"].astype(int).to_numpy(), list(frame["letter"][:250])),
        (frame.index[250:], frame["letter"][:250]),
    ]:
        made = study(frame, split=gb.Split(test, folds))
        assert made.development.index.equals(frame.index[:250])
        np.testing.assert_array_equal(made.foldid, np.resize([1, 2, 3], 250))


@pytest.mark.parametrize(
    ("split", "check"),
    [
        (gb.Split(np.arange(480) % 5 == 0, group="person"), "group_overlap"),
        (gb.Split(folds=np.arange(480) % 5, group="person"), "group_overlap"),
        (gb.Split(np.arange(480) < 100, time="quarter"), "time_overlap"),
    ],
)
def test_own_rows_that_break_the_structure_block_tuning(split, check):
    made = study(panel(), split=split)
    assert not made.overlap["passed"].all()
    with pytest.raises(gb.LeakageError, match=check):
        made.tune(engine="python")


def test_an_id_that_crosses_the_groups_blocks_tuning():
    frame = panel().assign(office=np.arange(480) % 12)
    assert study(frame, id="person", split=gb.Split(group="office")).audit().blocked


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (panel(), {"id": "person"}, "group='person'"),
        (panel(), {"id": "person", "split": gb.Split(time="quarter")}, "group='person'"),
        (panel(4), {"split": gb.Split(group="person")}, "5 folds need at least 5 groups"),
        (panel(1), {"split": gb.Split(group="person")}, "leaves no development rows"),
        (panel(quarters=1), {"split": gb.Split(time="quarter")}, "leaves no development rows"),
        (panel(quarters=5), {"split": gb.Split(folds=5, time="quarter")}, "at most 3 folds"),
        (panel(), {"split": gb.Split(time="quarter", gap="5 years")}, "shorten any gap"),
        (panel(), {"split": gb.Split(time="quarter", gap=3)}, "like '90 days'"),
        (panel(), {"split": gb.Split(time="kind")}, "must hold dates or numbers"),
        (panel().assign(quarter="01/02/2020"), {"split": gb.Split(time="quarter")}, "2024-01-31"),
        (panel().replace({"person": {3: np.nan}}), {"split": gb.Split(group="person")}, "must be given"),
        (panel(), {"split": gb.Split([5, 9999])}, "lacks 9999"),
        (panel(), {"split": gb.Split([True, False])}, "each of 480 rows"),
        (panel(), {"split": gb.Split(folds=[1, 2, 3])}, "a label for each"),
    ],
)
def test_impossible_splits_are_explained_before_any_fit(frame, arguments, message):
    with pytest.raises(gb.InputError, match=message):
        study(frame, **arguments)


@pytest.mark.parametrize("arguments", [{"test": 1}, {"test": 20}, {"test": None}, {"folds": 2}, {"gap": 1}])
def test_a_misstated_split_is_refused(arguments):
    with pytest.raises(gb.InputError, match=next(iter(arguments))):
        gb.Split(**arguments)


def test_nesting_and_stability_follow_time():
    made = study(panel(30, 24), split=gb.Split(0, 3, time="quarter"))
    np.testing.assert_array_equal(made.nested_cv([1], engine="python").foldid, made.foldid)
    assert made.selection_stability(engine="python").fits == 3
    made.tune([1], engine="python")
    with pytest.raises(gb.InputError, match="no test rows"):
        made.assess()
    with pytest.raises(gb.InputError, match="repeats=1"):
        study(panel(), split=gb.Split(time="quarter"), repeats=3).tune(engine="python")
