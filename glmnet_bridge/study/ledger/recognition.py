"""Whether rows that are about to be scored belong to a data set that the ledger knows.

Equal names, ids or predictors prove nothing: other data and other outcomes share those. What counts is
that the same rows have the same outcomes, in more of them than chance allows.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.study.ledger.fingerprint import POSITION, Fingerprint, Key, Sample, Table, shares_of
from glmnet_bridge.study.ledger.hashing import Hashes, join

# Chance would give the agreement once in 2**24 comparisons at most.
_BITS = 24
# Under the same name, an outcome stays the same outcome if this share of its unusual values was corrected.
_CORRECTED = 0.1
_SURPRISES, _FEWEST_TO_VOTE = 20, 100


def is_spent(sample: Sample, old: Fingerprint) -> bool:
    """Whether any tested row of `sample` is among the rows of `old`."""
    for part in sample.parts.keys() - {"development"}:
        if any(_same_table(sample, part, table) for table in old.tables):
            return True
    for reading, key in product(sample.readings(), old.keys):
        # An id may have been renamed, or may no longer be declared.
        candidates = {key.columns, sample.id_columns} if key.kind == "id" else {key.columns}
        for columns in candidates:
            is_there = len(columns) == len(key.columns) and {*columns, *key.witnesses} <= set(sample.names)
            if is_there and _shares_rows(reading, columns, key, old):
                return True
    return False


def _same_table(sample: Sample, part: str, old: Table) -> bool:
    """The same rows in any order, with whatever columns are left."""
    new, rows = sample.tables[part], sample.parts[part]
    if new.outcome != old.outcome:
        return False
    if part == "all" and new.columns | {POSITION: ""} == old.columns | {POSITION: ""}:
        return True
    outcome, digests, votes = sample.outcome_ranks(rows), set(old.columns.values()), []
    for name, digest in new.columns.items():
        ranks, is_shared = sample.ranks(name, rows), name != POSITION and name in old.columns
        if digest not in digests:
            votes.append(-int(is_shared))
        elif not _follows(ranks, outcome):
            in_order = outcome[np.lexsort((outcome, ranks))]
            if _surprises(in_order) >= _SURPRISES:
                return True
            # A coarse column agrees by chance now and then, so it only counts against those that differ.
            votes.append(int(is_shared and digest == old.columns[name]))
    # A few test rows, drawn from many, look like another few too often for a vote to settle it.
    if part == "test" and (len(rows) < _FEWEST_TO_VOTE or -1 in votes):
        return False
    return sum(votes) > 0 if any(votes) else _histogram_bits(np.bincount(outcome)) >= _BITS


class _Comparison(NamedTuple):
    """The rows whose key both sides have. `cells` holds one of them for each pair of key and outcome.

    Attributes
    ----------
    hits : for each cell, how many of its rows the other side has too
    sizes : for each cell, how many rows its key has, on the side with more
    misses : how many rows should have found their like, and did not
    """

    rows: Ints
    cells: Ints
    hits: Ints
    sizes: Ints
    misses: int


def _compare(sample: Sample, keys: Hashes, outcome: Hashes, key: Key) -> _Comparison | None:
    """None if no tested row has both the key and the outcome of an old one."""
    rows = np.flatnonzero(_count_in(key.keys, keys))
    here, there = _count_in(np.sort(keys[rows]), keys[rows]), _count_in(key.keys, keys[rows])
    if key.kind != "id":
        rows, here, there = rows[here == 1], here[here == 1], there[here == 1]
    cells = join([keys[rows], outcome[rows]])
    cell_there = _count_in(key.cells, cells)
    if not (sample.tested[rows] & (cell_there > 0)).any():
        return None
    _, first, cell_here = np.unique(cells, return_index=True, return_counts=True)
    hits = np.minimum(cell_here, cell_there[first])
    misses = round(float((np.minimum(here, there) / here).sum())) - int(hits.sum())
    return _Comparison(rows, rows[first], hits, np.maximum(here, there)[first], misses)


def _shares_rows(sample: Sample, columns: tuple[str, ...], key: Key, old: Fingerprint) -> bool:
    """Rows were added or filtered, but those in both still have their outcomes."""
    keys, outcome = sample.key(columns), sample.outcome_with(key.witnesses)
    same_name = sample.outcome_name == old.outcome_name
    if (key.witnesses and not same_name) or (found := _compare(sample, keys, outcome, key)) is None:
        return False
    rows, cells, hits, sizes, misses = found
    unusual = hits.sum() - np.bincount(_codes(sample.outcome[cells]), hits).max()
    if misses > (_CORRECTED * unusual if same_name and sizes.max() == 1 else 0):
        return False
    if key.kind == "row" and same_name and key.bits >= _BITS + np.log2(old.rows * len(keys)):
        return True
    if key.kind != "id" and not _more_than_chance(len(rows), len(keys), key, old):
        return False
    if key.kind == "measure" and same_name:
        return True
    in_order = rows[np.argsort(sample.column(columns[0]).ranks[rows], kind="stable")]
    if key.kind != "row" and _is_patterned(_codes(outcome[in_order])):
        return False
    bits = _agreement_bits(hits, sizes, np.minimum(shares_of(outcome)[cells], old.commonest))
    # The misses could have fallen on any rows, which takes away from the evidence.
    return bool(bits - misses * np.log2(math.e * len(rows) / max(misses, 1)) >= _BITS)


def _codes(values: Hashes) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _follows(ranks: Ints, outcome: Ints) -> bool:
    """A column made from the outcome, or the reverse, agrees in any data that have the same outcomes."""
    cells = np.unique(outcome * len(ranks) + ranks)
    is_recoding = 4 * len(cells) <= len(ranks) and len(cells) == max(ranks.max(), outcome.max()) + 1
    falling = np.unique(outcome * len(ranks) + ranks.max() - ranks)
    return bool(is_recoding or any((np.diff(part % len(ranks)) >= 0).all() for part in (cells, falling)))


def _count_in(ordered: Hashes, values: Hashes) -> Ints:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)


def _agreement_bits(hits: Ints, rows: Ints, shares: Floats) -> float:
    """How unlikely it is that so many of each key's rows have an outcome with that share of all rows."""
    from scipy.special import bdtrc

    return float(-np.log2(np.maximum(bdtrc(hits - 1, rows, shares), 1e-300)).sum())


def _more_than_chance(shared: int, rows: int, key: Key, old: Fingerprint) -> bool:
    """New rows meet the keys seen once at the rate 2 · twins / rows (Good and Turing); allow twice that."""
    from scipy.special import pdtrc

    return bool(pdtrc(shared - 1, rows * 4 * (key.twins + 1) / old.rows) < 2.0**-_BITS)


def _surprises(codes: Ints) -> int:
    """How many outcomes of a sequence can't be guessed: from the one before, if there are few values."""
    values = int(codes.max()) + 1
    if 4 * values > len(codes):
        return len(codes) - int(np.bincount(codes).max())
    pairs, counts = np.unique(codes[:-1] * values + codes[1:], return_counts=True)
    guessed = np.zeros(values, dtype=np.intp)
    np.maximum.at(guessed, pairs // values, counts)
    return len(codes) - 1 - int(guessed.sum())


def _is_patterned(outcome: Ints) -> bool:
    """Sorted or alternating classes, which unrelated data have in common by design."""
    counts = np.bincount(outcome)
    return 4 * len(counts) <= len(outcome) and _surprises(outcome) <= int((counts > 1).sum())


def _histogram_bits(counts: Ints) -> float:
    """How unlikely it is that other rows have just these counts of outcomes. Equal counts are a design."""
    if counts.min() == counts.max() > 1:
        return 0.0
    return float(np.log2(2 * np.pi * np.sort(counts)[:-1]).sum() / 2)
