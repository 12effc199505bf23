import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from glmnet_bridge.study.fills import fills_by_set


@given(
    seed=st.integers(0, 10_000),
    rows=st.sampled_from([1, 2, 5, 40, 3000]),
    groups=st.integers(1, 12),
    drift=st.sampled_from([0, 5]),
    statistic=st.sampled_from(["mean", "median"]),
)
def test_each_sets_fill_is_pandas_statistic_of_its_rows(seed, rows, groups, drift, statistic):
    rng = np.random.default_rng(seed)
    group, members = rng.integers(groups, size=rows), rng.random((6, groups)) < 0.7
    values = rng.normal(size=(rows, 4)) + drift * group[:, None]
    values[:, 1] = values[:, 1].round()
    frame = pd.DataFrame(values).mask(rng.random((rows, 4)) < [0.1, 0.3, 0.95, 1])
    expected = [frame[some[group]].agg(statistic).fillna(0) for some in members]
    fills = fills_by_set(list(frame.to_numpy().T), statistic, group, members)
    np.testing.assert_allclose(fills, expected, rtol=0, atol=1e-12)
