import pickle
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmnet_bridge as gb
from glmnet_bridge.study.ledger.store import ledger_path
from tests.study.cases import KNOWN, held_out, panel, policies, target, tuned

SAMPLE = Path(__file__).with_name("ledger_v1.sql")


def in_a_process(code):
    script = f"import glmnet_bridge as gb, os, sys\nfrom tests.study.cases import *\n{code}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True, **pipes)


def edit(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def test_the_same_procedure_gets_the_recorded_result(tmp_path):
    first = tuned().assess()
    policies().to_csv(tmp_path / "rows.csv", index=False)
    policies().to_parquet(tmp_path / "rows.parquet")
    for frame in (
        pd.read_csv(tmp_path / "rows.csv"),
        pd.read_parquet(tmp_path / "rows.parquet").iloc[:, ::-1],
    ):
        again = tuned(frame)
        for result in (again.assessment, again.assess()):
            assert (result.metrics, result.intervals) == (first.metrics, first.intervals)
            assert (first.recorded, result.recorded, result.independent) == (False, True, True)
    assert len(again.uses) == 1


@pytest.mark.parametrize("id", [None, "id"])
@pytest.mark.parametrize(
    "change",
    [
        {"alphas": [0.5]},
        {"rule": "1se"},
        {"split": gb.Split(seed=2)},
        {"known": ["a", "b"]},
        {"known": [*KNOWN, "years"]},
        {"formula": "~ . + a:b"},
        {"outcome": target(weights="years")},
        {"frame": policies().sample(frac=1, random_state=0)},
        {"frame": policies().assign(a=lambda rows: rows["a"] + (rows["id"] > 3) * rows["c"] / 20)},
        {"frame": policies()[50:]},
    ],
)
def test_any_other_model_is_refused_with_when_and_by_what(change, id):
    first = tuned(id=id).assess()
    other = tuned(id=id, **change)
    with pytest.raises(gb.HoldoutError, match=f"{first.assessed_at}.*{re.escape(first.model)}.*reuse"):
        other.assess()
    assert other.assessment is None


def test_a_copy_of_a_study_is_bound_by_the_same_ledger():
    done = tuned()
    done.assess()
    twin = pickle.loads(pickle.dumps(done))
    twin.tune([0], engine="python")
    with pytest.raises(gb.HoldoutError):
        twin.assess()


def test_other_outcomes_and_other_data_are_free():
    assert tuned(id="id").assess().independent
    assert tuned(policies(seed=1), id="id").assess().independent
    assert tuned(policies(), "flag", "binomial", id="id").assess().independent
    assert tuned(policies(seed=1), "flag", "binomial", id="id").assess().independent


def test_reuse_is_marked_wherever_it_appears():
    tuned().assess()
    other = tuned(alphas=[0])
    with pytest.raises(gb.InputError, match="reason"):
        other.assess(reuse=True)
    for result in (other.assess(reuse="the regulator asked"), other.assess(), tuned(alphas=[0]).assessment):
        assert not result.independent
        assert "NOT INDEPENDENT (reused because: the regulator asked)" in repr(result)
        assert "NOT INDEPENDENT" in result._repr_html_()
        assert "test (not independent)" in result.table
    assert [use.reuse for use in other.uses] == [None, "the regulator asked"]
    assert tuned().assess().independent


@pytest.mark.parametrize("known", [KNOWN, ["kind", "count"]])
def test_new_data_must_be_fresh_and_are_spent_in_turn(known):
    frame, fresh = (policies(seed=seed)[[*known, "flag"]] for seed in (0, 1))
    done = tuned(frame, "flag", "binomial", known)
    with pytest.raises(gb.HoldoutError, match="development rows"):
        done.assess(done.development)
    done.assess()
    done.tune([0], engine="python")
    for spent in (frame, done.development, held_out(frame, done)):
        with pytest.raises(gb.HoldoutError, match="spent"):
            done.assess(spent)
    result = done.assess(fresh)
    assert result.independent
    assert result.metrics == pytest.approx(gb.score(fresh["flag"], done.predict(fresh), "binomial"))
    assert done.assess(fresh[::-1]).recorded
    done.tune([0.5], engine="python")
    with pytest.raises(gb.HoldoutError, match="spent"):
        done.assess(fresh)


def test_a_later_run_shows_the_models_last_assessment_even_of_new_rows():
    first = tuned().assess(policies(70, seed=1).assign(kind="new"))
    found = tuned().assessment
    assert (found.metrics, found.notes, found.rows) == (first.metrics, first.notes, 70)
    assert (first.has_rows, found.has_rows, found.recorded) == (True, False, True)
    assert tuned(alphas=[0]).assessment is None
    assert tuned(policies(seed=2)).assessment is None
    tuned().assess()
    assert (tuned().assessment.rows, tuned().assessment.has_rows) == (60, True)


def test_new_data_are_checked_like_the_studys_own():
    frame = panel().assign(seen=pd.Timestamp("2019-01-01"))
    split, stated = gb.Split(group="person", time="quarter"), target(prediction_date="quarter")
    done, fresh = (
        tuned(frame, stated, split=split, recorded={"a": "seen"}),
        panel(seed=1).assign(seen=frame["seen"]),
    )
    with pytest.raises(gb.InputError, match="lack the column 'y'"):
        done.assess(fresh.drop(columns="y"))
    with pytest.raises(gb.LeakageError, match="recorded"):
        done.assess(fresh.assign(seen=pd.Timestamp("2030-01-01")))
    assert len(done.assess(fresh).notes) == 2


def test_later_periods_of_a_panel_are_fresh():
    frame, split = panel(quarters=12), gb.Split(1 / 6, group="person", time="quarter")
    tuned(frame[frame["quarter"] < "2022"], "flag", "binomial", id="person", split=split).assess()
    assert tuned(frame, "flag", "binomial", id="person", split=split).assess().independent
    with pytest.raises(gb.HoldoutError):
        tuned(frame, "flag", "binomial", id="person", split=gb.Split(group="person")).assess()


def test_the_ledger_holds_no_values():
    frame = policies().assign(
        id=lambda rows: "POLICY" + rows["id"].astype(str), kind=lambda rows: "KIND" + rows["kind"]
    )
    done = tuned(frame, id="id")
    predicted, stored = done.assess().predicted, done.ledger.read_bytes()
    assert not re.search(b"POLICY|KIND", stored)
    for value in [*frame["y"], *frame["a"], *predicted]:
        assert np.float64(value).tobytes() not in stored
        assert f"{value:.12f}"[:-2].encode() not in stored


def test_where_the_ledger_lives(tmp_path, monkeypatch):
    tuned(ledger=tmp_path / "a folder?" / "own.db").assess()
    assert tuned(alphas=[0]).assess().independent
    monkeypatch.delenv("GLMNET_BRIDGE_LEDGER")
    assert ledger_path(None).parts[-2:] == ("glmnet_bridge", "ledger.sqlite")


def test_a_ledger_of_the_first_version_is_still_understood(tmp_path):
    edit(tmp_path / "old.db", SAMPLE.read_text())
    frame = pd.DataFrame(
        {"id": [f"P{k}" for k in range(40)], "a": np.arange(40) % 7, "y": np.arange(40) ** 3 % 101 / 8}
    )
    for rows in (frame, frame[5:]):
        with pytest.raises(gb.HoldoutError, match="spent"):
            tuned(rows, known=["a"], id="id", split=gb.Split(seed=3), ledger=tmp_path / "old.db").assess()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(b"not a database" * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "damaged"),
        (lambda path: edit(path, "DELETE FROM uses"), "damaged"),
        (lambda path: edit(path, "DROP TABLE seal"), "damaged"),
        (lambda path: edit(path, "UPDATE uses SET record = replace(record, 'rmse', 'RMSE')"), "damaged"),
        (lambda path: edit(path, "PRAGMA application_id = 5"), "not a ledger"),
        (lambda path: edit(path, "PRAGMA user_version = 2"), "version 2.*Upgrade"),
    ],
)
def test_a_damaged_ledger_is_an_error_and_is_left_alone(damage, message):
    done = tuned()
    done.assess()
    damage(done.ledger)
    before = done.ledger.read_bytes()
    with pytest.raises(gb.HoldoutError, match=message):
        tuned(policies(seed=1)).assess(reuse="even so")
    assert done.ledger.read_bytes() == before


def test_no_changed_byte_frees_the_test_rows():
    tuned(policies(80)).assess()
    other, rng = tuned(policies(80), alphas=[0]), np.random.default_rng(0)
    whole = other.ledger.read_bytes()
    for position in [*range(110), *rng.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 300)]:
        other.ledger.write_bytes(
            whole[:position] + bytes([whole[position] ^ rng.integers(1, 256)]) + whole[position + 1 :]
        )
        with pytest.raises(gb.HoldoutError):
            other.assess()


def test_a_ledger_that_cannot_be_written_shows_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file" / "ledger.db", tmp_path):
        with pytest.raises(gb.HoldoutError, match="Can't use the ledger"):
            tuned(ledger=path).assess()

    def full_disk(*args, connect=sqlite3.connect, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA max_page_count = 3")
        return connection

    done = tuned()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", full_disk)
        with pytest.raises(gb.HoldoutError, match=r"full.*Nothing was recorded or shown"):
            done.assess()
    assert done.assessment is None
    assert not done.assess().recorded


def test_of_eight_threads_one_wins():
    studies = [tuned(alphas=[k / 8]) for k in range(8)]
    with ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(each.assess) for each in studies]]
    assert errors.count(None) == 1
    assert all("spent" in str(error) for error in errors if error)


def test_of_two_processes_one_wins():
    code = "made = tuned(alphas=[{}]); print('ready', flush=True); input(); made.assess()"
    racers = [in_a_process(code.format(alpha)) for alpha in (0, 1)]
    for racer in racers:
        assert "ready\n" in racer.stdout
    for racer in racers:
        print(file=racer.stdin, flush=True)
    outputs = sorted(racer.communicate()[0] for racer in racers)
    assert outputs[0] == ""
    assert "HoldoutError: These test rows are spent" in outputs[1]


@pytest.mark.parametrize("moment", ["CREATE TABLE seal", "UPDATE seal"])
def test_a_kill_inside_a_transaction_leaves_a_valid_ledger(moment):
    code = f"""
import sqlite3
def dying(*args, connect=sqlite3.connect, **options):
    connection = connect(*args, **options)
    connection.execute("PRAGMA cache_size = 1")
    connection.set_trace_callback(lambda statement: {moment!r} in statement and os._exit(9))
    return connection
sqlite3.connect = dying
print(tuned().assess())
"""
    victim = in_a_process(code)
    assert "Test error" not in victim.communicate()[0]
    assert victim.returncode == 9
    survivor = tuned(alphas=[0])
    assert survivor.assess().independent
    assert len(survivor.uses) == 1
