import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmnet_bridge.core.threads import fair_runs, in_parallel, own_threads

LARGE = 10**9


@given(st.integers(1, 500), st.integers(1, 60))
def test_fair_runs_cover_the_items_in_nearly_equal_parts(count, longest):
    runs = [range(count)[run] for run in fair_runs(count, longest)]
    assert [item for run in runs for item in run] == list(range(count))
    lengths = sorted(map(len, runs))
    assert 1 <= lengths[0] >= lengths[-1] - 1
    assert lengths[-1] <= longest


@pytest.mark.parametrize("count", [1, 2, 3])
def test_nested_calls_keep_their_order_and_use_no_further_threads(count):
    seen = set()

    def product(pair):
        seen.add(threading.get_ident())
        return pair[0] * pair[1]

    with own_threads(LARGE, count):
        table = in_parallel(
            lambda i: in_parallel(product, [(i, j) for j in range(30)], LARGE), range(9), LARGE
        )
    assert table == [[i * j for j in range(30)] for i in range(9)]
    assert len(seen) <= count


def test_a_helpers_error_is_raised_and_the_helper_serves_again():
    both = threading.Barrier(2, timeout=30)

    def meet(item):
        both.wait()
        return 1 / item

    with own_threads(LARGE, 2):
        with pytest.raises(ZeroDivisionError):
            in_parallel(meet, [1, 0], LARGE)
        assert in_parallel(meet, [1, 2], LARGE) == [1, 0.5]
