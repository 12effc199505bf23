"""Whether rows that are about to be scored belong to a data set that the ledger knows.

Equal names, ids or predictors prove nothing: other data and other outcomes share those. What counts is
that the same rows have the same outcomes, in more of them than chance allows.
"""

import numpy as np

from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.study.fingerprint import POSITION, Fingerprint, Key, Sample, Table
from glmnet_bridge.study.hashing import Hashes, join

# Chance would give the agreement once in 2**24 comparisons at most.
_BITS = 24
# Under the same name, an outcome stays the same outcome if this share of its unusual values was corrected.
_CORRECTED = 0.1
_SURPRISES = 20


def is_spent(sample: Sample, old: Fingerprint) -> bool:
    """Whether any tested row of `sample` is among the rows of `old`."""
    for part in sample.parts.keys() - {"development"}:
        if any(_same_table(sample, part, table) for table in old.tables):
            return True
    for key in old.keys:
        # An id may have been renamed, or may no longer be declared.
        candidates = {key.columns, sample.id_columns} if key.kind == "id" else {key.columns}
        for columns in candidates:
            is_there = len(columns) == len(key.columns) and set(columns) <= set(sample.names)
            if is_there and _shares_rows(sample, columns, key, old):
                return True
    return False


def _same_table(sample: Sample, part: str, old: Table) -> bool:
    """The same rows in any order, with whatever columns are left."""
    new, rows = sample.tables[part], sample.parts[part]
    if new.outcome != old.outcome:
        return False
    outcome = np.unique(sample.outcome[rows], return_inverse=True)[1]
    digests, votes = set(old.columns.values()), []
    for name, digest in new.columns.items():
        ranks = sample.ranks(name, rows)
        if digest in digests and _surprises(outcome[np.lexsort((outcome, ranks))]) >= _SURPRISES:
            return True
        if name != POSITION and name in old.columns and ranks.any():
            # Where one of column and outcome fixes the other, they agree whenever the outcomes' counts do.
            is_tied = len(np.unique(ranks * len(rows) + outcome)) == max(ranks.max(), outcome.max()) + 1
            votes.append(-1 if digest != old.columns[name] else int(not is_tied))
    return sum(votes) > 0 if any(votes) else _histogram_bits(np.bincount(outcome)) >= _BITS


def _shares_rows(sample: Sample, columns: tuple[str, ...], key: Key, old: Fingerprint) -> bool:
    """Rows were added or filtered, but those in both still have their outcomes."""
    keys = sample.key(columns)
    rows = np.flatnonzero(_count_in(key.keys, keys))
    here, there = _count_in(np.sort(keys[rows]), keys[rows]), _count_in(key.keys, keys[rows])
    if key.kind != "id":
        rows, here, there = rows[here == 1], here[here == 1], there[here == 1]
    cells = join([keys[rows], sample.outcome[rows]])
    cell_there = _count_in(key.cells, cells)
    if not (sample.tested[rows] & (cell_there > 0)).any():
        return False
    _, first, cell_here = np.unique(cells, return_index=True, return_counts=True)
    hits = np.minimum(cell_here, cell_there[first])
    comparable = round(float((np.minimum(here, there) / here).sum()))
    misses, same_name = comparable - int(hits.sum()), sample.outcome_name == old.outcome_name
    unusual = hits.sum() - np.bincount(sample.outcome_codes[rows[first]], hits).max()
    if misses > (_CORRECTED * unusual if same_name and comparable == len(rows) else 0):
        return False
    if key.kind == "row" and same_name and key.bits >= _BITS + np.log2(old.rows * len(keys)):
        return True
    if key.kind != "id" and not _more_than_chance(len(rows), len(keys), key, old):
        return False
    in_order = rows[np.argsort(sample.column(columns[0]).ranks[rows], kind="stable")]
    if key.kind != "row" and _is_patterned(sample.outcome_codes[in_order]):
        return False
    shares = np.minimum(sample.outcome_shares[rows[first]], old.commonest)
    bits = _agreement_bits(hits, np.maximum(here, there)[first], shares)
    return bool(bits - misses * np.log2(np.e * comparable / max(misses, 1)) >= _BITS)


def _count_in(ordered: Hashes, values: Hashes) -> Ints:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)


def _agreement_bits(hits: Ints, rows: Ints, shares: np.ndarray) -> float:
    """How unlikely it is that so many of each key's rows have an outcome with that share of all rows."""
    from scipy.special import bdtrc

    return float(-np.log2(np.maximum(bdtrc(hits - 1, rows, shares), 1e-300)).sum())


def _more_than_chance(shared: int, rows: int, key: Key, old: Fingerprint) -> bool:
    """New rows meet the keys seen once at the rate 2 · twins / rows (Good and Turing); allow twice that."""
    from scipy.special import pdtrc

    return bool(pdtrc(shared - 1, rows * 4 * (key.twins + 1) / old.rows) < 2.0**-_BITS)


def _surprises(outcome: Ints) -> int:
    """How many outcomes of a sequence can't be guessed: from the one before, if there are few values."""
    codes = np.unique(outcome, return_inverse=True)[1]
    values = int(codes.max()) + 1
    if 4 * values > len(codes):
        return len(codes) - int(np.bincount(codes).max())
    pairs, counts = np.unique(codes[:-1] * values + codes[1:], return_counts=True)
    guessed = np.zeros(values, dtype=np.intp)
    np.maximum.at(guessed, pairs // values, counts)
    return len(codes) - 1 - int(guessed.sum())


def _is_patterned(outcome: Ints) -> bool:
    """Sorted or alternating classes, which unrelated data have in common by design."""
    values = len(np.unique(outcome))
    return 4 * values <= len(outcome) and _surprises(outcome) <= values


def _histogram_bits(counts: Ints) -> float:
    """How unlikely it is that other rows have just these counts of outcomes. Equal counts are a design."""
    if counts.min() == counts.max() > 1:
        return 0.0
    return float(np.log2(2 * np.pi * np.sort(counts)[:-1]).sum() / 2)
