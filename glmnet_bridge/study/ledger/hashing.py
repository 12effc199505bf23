"""Hashes of a column's values that survive a trip through CSV, Parquet or another dtype.

Ledgers hold these hashes, so any change here needs a new ledger version.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.data.columns import is_numeric, to_numbers

Hashes: TypeAlias = NDArray[np.uint64]


class Hashed(NamedTuple):
    """Each row's hash, and the rank of its value among the column's different values, a gap being last."""

    hashes: Hashes
    ranks: Ints


def hash_column(column: pd.Series) -> Hashed:
    if is_numeric(column):
        numbers = _rounded(to_numbers("A column", column))
        return Hashed(_hash_numbers(numbers), np.unique(numbers, return_inverse=True)[1])
    try:
        codes, found = pd.factorize(column)
    except TypeError:  # lists and the like, in a column that no model could use
        codes, found = pd.factorize(column.astype(str))
    text = pd.Index(np.asarray(found)).astype(str).to_numpy(object)
    # "007" in one file is 7 in another.
    numbers = _rounded(np.asarray(pd.to_numeric(text, errors="coerce"), dtype=float))
    hashes = np.where(np.isnan(numbers), pd.util.hash_array(text), _hash_numbers(numbers))
    ranks = np.argsort(np.lexsort((text, numbers)))
    return Hashed(
        np.append(hashes, _hash_numbers(np.array([np.nan])))[codes], np.append(ranks, len(text))[codes]
    )


def hash_outcome(column: pd.Series) -> Hashes:
    """Two values count as 0 and 1, so that "no" and "yes" are the same outcome as 1 and 2."""
    hashes, ranks = hash_column(column)
    return _hash_numbers(ranks.astype(float)) if ranks.max() == 1 else hashes


def mix(values: Hashes) -> Hashes:
    """SplitMix64's step: each bit of the result depends on every bit given."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def join(parts: Iterable[Hashes]) -> Hashes:
    """One hash for each row, from several columns in order."""
    first, *others = parts
    for part in others:
        first = mix(mix(first) + part)
    return first


def digest(hashes: Hashes) -> str:
    """One hash for all rows, in any order."""
    return f"{len(hashes)}:{int(mix(hashes).sum()):016x}"


def _rounded(numbers: Floats) -> Floats:
    """Text and float32 lose a number's last digits. Whole numbers may be ids, and keep theirs."""
    with np.errstate(over="ignore"):
        rounded = np.where(numbers == np.rint(numbers), numbers, numbers.astype(np.float32)) + 0.0
    return np.where(np.isnan(rounded), np.nan, rounded)


def _hash_numbers(numbers: Floats) -> Hashes:
    return mix(numbers.view(np.uint64))
