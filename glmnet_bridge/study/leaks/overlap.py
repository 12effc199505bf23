"""What the two sides of a split, or of a fold, have in common. No test outcome is read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.study.dataset import Dataset
from glmnet_bridge.study.findings import BLOCK, WARN, Finding
from glmnet_bridge.study.leaks.signals import spaced


class Overlap(NamedTuple):
    """One check: what it counts, how many it found, and the finding if that is a fault."""

    check: str
    found: int
    finding: Finding | None


def structural_overlaps(data: Dataset) -> Iterator[Overlap]:
    development, test, _ = data.partition
    for name in dict.fromkeys(filter(None, (data.split.group, data.roles.id))):
        # Without groups, an id that repeats has been refused already.
        codes = np.arange(len(data.frame)) if data.split.group is None else pd.factorize(data.frame[name])[0]
        shared = _shared(codes[development], codes[test])
        yield _exact("group_overlap", name, f"values of {name!r} in both development and test rows", shared)
        if data.split.group is not None:
            own, folds = codes[development], data.folds
            shared = sum(
                _shared(own[folds.train_rows(k)], own[folds.test_rows(k)]) for k in range(len(folds))
            )
            yield _exact("group_overlap", name, f"values of {name!r} on both sides of a fold", shared)
    if (time := data.split.time) is not None and len(test):
        late = ~data.structure.before(data.all_structure.times[test].min())
        yield _exact(
            "time_overlap",
            time,
            f"development rows not earlier than every test row by {time!r}",
            int(late.sum()),
        )


def duplicate_rows(data: Dataset) -> Overlap:
    """Equal rows are natural where predictors are coarse, so only those that chance can't explain warn."""
    development, test, _ = data.partition
    predictors = data.frame[list(data.roles.predictors)]
    rows = pd.util.hash_pandas_object(predictors, index=False).to_numpy()
    found = int(np.isin(rows[test], rows[development]).sum())
    check, finding = "test rows with the same predictors as a development row", None
    if found:
        sample = predictors.iloc[spaced(development, 5000)]
        chance = np.prod([_chance_of_equal(column) for _, column in sample.items()])
        if found > 100 * chance * len(development) * len(test):
            finding = Finding(
                "duplicate_rows",
                WARN,
                (),
                f"{found:,} of {len(test):,} test rows repeat every predictor of a development row, far more "
                "than independent columns would.",
                "If they are the same records or units, remove the repeats or split by group.",
            )
    return Overlap(check, found, finding)


def _chance_of_equal(column: pd.Series) -> float:
    return float(np.square(column.value_counts(normalize=True, dropna=False).to_numpy()).sum())


def _shared(first: Ints, second: Ints) -> int:
    return len(np.unique(second[np.isin(second, first)]))


def _exact(check: str, column: str, counted: str, found: int) -> Overlap:
    remedy = "Correct the test rows or folds, or let the study draw them by a group that holds whole units."
    finding = Finding(check, BLOCK, (column,), f"There are {found:,} {counted}.", remedy) if found else None
    return Overlap(counted, int(found), finding)
