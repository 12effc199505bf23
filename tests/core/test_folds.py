import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.r_random import RStream
from tests.rscript import run_r


def test_the_folds_of_set_seed_1():
    expected = [4, 7, 1, 2, 1, 4, 1, 5, 6, 10, 6, 8, 2, 9, 5, 2, 7, 9, 8, 3, 10, 3, 3]
    assert Folds.draw(23, 10, seed=1).foldid.tolist() == expected


def test_successive_draws_are_rs_at_any_size(needs_r):
    sizes = [3, 256, 257, 32_768, 32_769, 70_001]
    draws = "; ".join(f"emit('{n}', sample({n}))" for n in sizes)
    expected, stream = run_r(f"set.seed(-77); {draws}"), RStream(-77)
    for n in sizes:
        np.testing.assert_array_equal(stream.permutation(n) + 1, expected[str(n)])


@given(st.integers(3, 400), st.integers(3, 30), st.integers(-(2**31) + 1, 2**31 - 1))
def test_folds_partition_the_rows_evenly(n, nfolds, seed):
    folds = Folds.draw(n, min(nfolds, n), seed)
    assert np.ptp(np.bincount(folds.foldid)[1:]) <= 1
    for fold in range(len(folds)):
        assert sorted([*folds.train_rows(fold), *folds.test_rows(fold)]) == list(range(n))


@pytest.mark.parametrize("gap", [0, 2])
def test_forward_splits_are_kept_exactly(gap):
    splits = [(np.arange(stop - gap), np.arange(stop, stop + 5)) for stop in (5, 10, 15)]
    folds = Folds.from_splits(20, splits)
    for fold, (train, test) in enumerate(splits):
        assert (folds.train_rows(fold).tolist(), folds.test_rows(fold).tolist()) == (list(train), list(test))
    assert not folds.is_partition
    assert folds.foldid.tolist() == [0] * 5 + [1] * 5 + [2] * 5 + [3] * 5


def test_the_hash_tells_folds_apart():
    assert Folds.draw(50, 5, 1).hash == Folds.from_codes(Folds.draw(50, 5, 1).group).hash
    assert Folds.draw(50, 5, 1).hash != Folds.draw(50, 5, 2).hash
