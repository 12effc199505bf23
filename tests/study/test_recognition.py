"""Spent data are always known again, and unrelated data are never refused."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmnet_bridge.study.ledger.fingerprint import Sample
from glmnet_bridge.study.ledger.hashing import hash_column
from glmnet_bridge.study.ledger.recognition import is_spent

OUTCOMES = ["amount", "count", "binary", "rare", "balanced", "sorted", "labels", "mostly zero"]
SEEDS, KINDS, SIZES = st.integers(0, 10**6), st.sampled_from(OUTCOMES), st.sampled_from([300, 2000])


def table(seed, kind, n, coarse=False):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (n, 4)) if coarse else rng.normal(size=(n, 4))
    frame = pd.DataFrame(x, columns=list("abcd")).assign(id=np.arange(n), zone=rng.choice(list("xyz"), n))
    latent = x[:, 0] + rng.normal(size=n)
    rank = latent.argsort().argsort()
    frame["y"] = {
        "amount": latent.round(3),
        "count": rng.poisson(np.exp(latent / 3)),
        "binary": latent > 0.5,
        "rare": (rank >= 0.96 * n) * 1,
        "balanced": (rank >= n / 2) * 1,
        "sorted": np.arange(n) * 2 // n,
        "labels": np.array(["low", "mid", "top"])[rank * 3 // n],
        "mostly zero": np.maximum(latent - np.quantile(latent, 0.9), 0).round(2),
    }[kind]
    return frame.assign(copy=frame["y"])


def sample(frame, seed=1, outcome="y", id=None, known=("a", "b", "zone"), test=0.2):
    rows = np.random.default_rng(seed).permutation(len(frame))
    cut = round(test * len(frame))
    parts = {"test": np.sort(rows[:cut]), "development": np.sort(rows[cut:])}
    return Sample(frame, [outcome], [name for name in known if name in frame], [id] if id else [], parts)


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False, **options)))


@given(SEEDS, KINDS, SIZES, st.booleans())
def test_the_same_rows_are_known_without_an_id(seed, kind, n, coarse):
    frame = table(seed, kind, n, coarse).drop(columns="id")
    old, shuffled = sample(frame).fingerprint, frame.sample(frac=1, random_state=seed, ignore_index=True)
    for name, changed in {
        "as it was": frame,
        "reordered": shuffled[frame.columns[::-1]],
        "csv": through_csv(shuffled, float_format="%.15g"),
        "other dtypes": shuffled.astype({"a": "float32", "zone": "category"}).convert_dtypes(),
        "added": shuffled.assign(e=np.arange(n)),
        "dropped": shuffled[["c", "y"]],
        "rescaled": shuffled[["a", "b", "y"]].assign(a=shuffled["a"] * 3 + 1, b=np.exp(shuffled["b"])),
    }.items():
        assert is_spent(sample(changed, 2), old), name
    assert is_spent(sample(shuffled.rename(columns={"y": "z"}), 2, "z"), old)


@given(SEEDS, KINDS, SIZES, st.booleans())
def test_added_and_filtered_rows_are_known_by_id(seed, kind, n, coarse):
    frame = table(seed, kind, n, coarse)
    old, more = sample(frame, id="id").fingerprint, table(seed + 1, kind, n).assign(id=np.arange(n, 2 * n))
    fewer = frame.sample(frac=0.7, random_state=seed)
    changes = [fewer, pd.concat([frame, more]), pd.concat([fewer, more]), fewer.astype({"id": str})]
    for changed in changes + ([] if kind == "sorted" else [fewer[["id", "y"]].assign(e=1.0)]):
        assert is_spent(sample(changed, 2, id="id"), old)
    assert is_spent(sample(fewer, 2), old)
    assert is_spent(sample(fewer.rename(columns={"id": "key"}), 2, id="key"), old)
    assert not is_spent(sample(more, 2, id="id"), old)


@given(SEEDS, KINDS, SIZES)
def test_detailed_rows_are_known_without_an_id_even_among_others(seed, kind, n):
    frame, more = (table(seed + k, kind, n).drop(columns="id") for k in (0, 1))
    old = sample(frame).fingerprint
    for changed in (frame[: n // 3], pd.concat([frame, more]), frame[::2].drop(columns="a")):
        assert is_spent(sample(changed, 2), old)
    assert is_spent(sample(pd.concat([frame[:30], more]), test=1), old)


@given(SEEDS, KINDS, SIZES, st.booleans(), st.sampled_from(["id", None]))
def test_unrelated_data_and_other_outcomes_are_not_refused(seed, kind, n, coarse, id):
    frame, other = (table(seed + k, kind, n, coarse) for k in (0, 1))
    old = sample(frame, id=id).fingerprint
    for changed in (
        other,
        other[: n // 2],
        other[:20],
        other.drop(columns="id").add_prefix("x").assign(y=other["y"]),
    ):
        assert not is_spent(sample(changed, id=id if id in changed else None), old)
    permuted = np.random.default_rng(seed).permutation(frame["y"])
    for outcome, name in [
        (permuted, "y"),
        (permuted, "z"),
        (frame["a"] > 0, "y"),
        (frame["a"] + frame["b"], "z"),
    ]:
        assert not is_spent(sample(frame.drop(columns="copy").assign(**{name: outcome}), 1, name, id), old)


def rare_table(seed, levels):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.integers(levels, size=(60, 3)), columns=list("abc")).assign(
        y=rng.permutation(60) < 6
    )


@pytest.mark.parametrize("levels", [2, 10**6])
def test_small_tables_with_few_events_are_not_taken_for_each_other(levels):
    samples = [sample(rare_table(seed, levels), known="abc") for seed in range(20)]
    assert not any(is_spent(new, old.fingerprint) for new, old in combinations(samples, 2))


def test_a_table_is_known_when_all_its_events_have_one_level():
    frame = pd.DataFrame({"a": np.arange(60) % 2, "y": np.isin(np.arange(60), [7, 31])})
    assert is_spent(sample(frame[::-1], 2), sample(frame).fingerprint)


def test_classes_are_known_in_any_coding_and_when_only_two_are_left():
    frame = table(0, "labels", 300, coarse=True).drop(columns="copy")
    assert is_spent(sample(frame[frame["y"] != "mid"], id="id"), sample(frame, id="id").fingerprint)
    frame["y"] = pd.Categorical(1 + (frame["y"] == "top"))
    for changed in (through_csv(frame), frame.assign(y=frame["y"] == 2)):
        assert is_spent(sample(changed), sample(frame).fingerprint)


@pytest.mark.parametrize("kind", ["amount", "mostly zero", "count"])
def test_columns_made_again_from_a_permuted_outcome_prove_nothing(kind):
    frames = [table(0, kind, 500), table(0, kind, 500).assign(y=lambda rows: rows["y"].to_numpy()[::-1])]
    old, new = (sample(rows.assign(copy=-rows["y"], paid=rows["y"] > 0)) for rows in frames)
    assert not is_spent(new, old.fingerprint)


def test_a_corrected_outcome_is_the_same_and_a_similar_one_is_another():
    frame = table(0, "binary", 2000)
    old, corrected = sample(frame, id="id").fingerprint, frame["y"] ^ (frame["id"] % 100 == 0)
    assert is_spent(sample(frame.assign(y=corrected), id="id"), old)
    assert is_spent(sample(frame.assign(y=np.where(frame["y"], "yes", "no")), id="id"), old)
    assert not is_spent(sample(frame.assign(z=corrected), outcome="z", id="id"), old)
    assert not is_spent(sample(frame.assign(y=frame["y"] ^ (frame["id"] % 8 == 0)), id="id"), old)


@pytest.mark.parametrize("kind", ["amount", "balanced", "rare"])
def test_an_id_that_repeats(kind):
    frame, other = (table(seed, kind, 2000, coarse=True).assign(id=np.arange(2000) // 5) for seed in (0, 1))
    old = sample(frame, id="id").fingerprint
    for changed in (frame[frame["a"] > 0], frame[frame["id"] < 300], pd.concat([frame, other[::5]])):
        assert is_spent(sample(changed[["id", "y"]], id="id"), old)
    for changed in (other, other[::5], pd.concat([other, other])):
        assert not is_spent(sample(changed, id="id"), old)


def test_a_column_made_from_the_outcome_does_not_tie_fresh_rows_to_old_ones():
    old, new = (table(seed, "amount", 2000).drop(columns="id") for seed in (0, 1))
    assert new["y"].isin(old["y"]).mean() > 0.2
    assert not is_spent(sample(new, known=["copy"]), sample(old, known=["copy"]).fingerprint)


def test_only_the_tested_rows_must_be_fresh():
    frame = table(0, "amount", 1000)
    old = sample(frame[:800], id="id").fingerprint
    for first, spent in ((800, False), (799, True)):
        parts = {"development": np.arange(first), "test": np.arange(first, 1000)}
        assert is_spent(Sample(frame, ["y"], ["a"], ["id"], parts), old) == spent


def test_large_data_are_known_from_a_part_of_their_hashes():
    frame = table(0, "rare", 300_000)[["id", "a", "y"]]
    old = sample(frame, id="id").fingerprint
    assert max(len(key.keys) for key in old.keys) == 250_000
    assert is_spent(sample(frame[["id", "y"]][::100], id="id"), old)


@pytest.mark.parametrize(
    "spellings",
    [
        ([7, 12, None], ["007", "12", None], [7.0, 12.0, np.nan]),
        (["2020-01-31", "2021-02-01"], pd.to_datetime(["2020-01-31", "2021-02-01"])),
        ([0.1, -0.0], np.float32([0.1, 0])),
    ],
)
def test_a_value_has_one_hash_in_any_type(spellings):
    assert len({hash_column(pd.Series(values)).hashes.tobytes() for values in spellings}) == 1
