import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmnet_bridge as gb
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.validation import check_folds
from glmnet_bridge.models.specification import specify


@given(st.lists(st.integers(0, 39), min_size=2, max_size=5, unique=True))
def test_the_first_fold_that_leaves_too_few_of_a_class_is_named(events):
    rows = np.arange(40)
    spec = specify(rows[:, None], np.isin(rows, events), "binomial", {})
    arguments = spec.problem, Folds.from_codes(rows // 10), spec.labels
    left = len(events) - np.bincount(np.array(events) // 10, minlength=4)
    if left.min() >= 2:
        check_folds(*arguments)
        return
    fold = np.argmax(left < 2)
    with pytest.raises(gb.InputError, match=f"Without fold {fold + 1}, .* {left[fold]} row"):
        check_folds(*arguments)
