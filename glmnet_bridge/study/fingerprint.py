"""What the ledger keeps of a data set, in order to know its rows again: hashes and counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.study.hashing import Hashed, Hashes, digest, hash_column, hash_outcome, join

#: The name under which a row's position counts as a column.
POSITION = ""
# Larger data keep the rows with the lowest hashes, which are the same rows in any copy.
_MOST_ROWS = {"id": 250_000, "row": 50_000, "column": 20_000}
_MOST_ANCHORS = 4


@dataclass(frozen=True)
class Table:
    """Some rows as a whole: a digest of their outcomes, and of each column's ranks paired with those."""

    outcome: str
    columns: dict[str, str]


@dataclass(frozen=True)
class Key:
    """A way to tell rows apart, and a hash of each row's key and of its key with its outcome.

    Attributes
    ----------
    kind : "id"; "row" for all predictors together; "column" for one column of mostly different values.
        Only an id keeps the keys that repeat.
    twins : how many keys occur twice, which says how often new rows would meet old keys by chance
    bits : how rare an equal key would be if the columns were independent
    """

    kind: str
    columns: tuple[str, ...]
    twins: int
    bits: float
    keys: Hashes
    cells: Hashes


@dataclass(frozen=True)
class Fingerprint:
    """`commonest` is the share of rows that have the commonest outcome."""

    outcome_name: str
    rows: int
    commonest: float
    tables: tuple[Table, ...]
    keys: tuple[Key, ...]


class Sample:
    """Rows at hand, of which those in `tested` are to be scored. Every column helps to know them again."""

    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: Sequence[str],
        predictors: Sequence[str],
        id_columns: Sequence[str],
        parts: Mapping[str, Ints],
    ) -> None:
        self.frame, self.outcome_name = frame, ", ".join(sorted(outcome))
        self.names = sorted(name for name in frame.columns if name not in outcome and name != POSITION)
        self.id_columns, self._predictors = tuple(id_columns), tuple(sorted(predictors))
        self.outcome = join(hash_outcome(frame[name]) for name in sorted(outcome))
        self.parts = {"all": np.arange(len(frame))} | {
            name: rows for name, rows in parts.items() if len(rows)
        }
        self.tested: Mask = np.isin(self.parts["all"], self.parts.get("test", self.parts["all"]))
        self.column, self.key = cache(self._column), cache(self._key)

    @cached_property
    def outcome_codes(self) -> Ints:
        return np.unique(self.outcome, return_inverse=True)[1]

    @cached_property
    def outcome_shares(self) -> Floats:
        """For each row, the share of rows that have its outcome."""
        return np.bincount(self.outcome_codes)[self.outcome_codes] / len(self.outcome)

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {part: self._table(rows) for part, rows in self.parts.items()}

    @cached_property
    def fingerprint(self) -> Fingerprint:
        single = {name: int((np.bincount(self.column(name).ranks) == 1).sum()) for name in self.names}
        ranked = sorted(self.names, key=lambda name: (-single[name], name not in self._predictors))
        anchors = [
            name for name in ranked if 3 * single[name] > len(self.frame) and (name,) != self.id_columns
        ]
        views = [("id", self.id_columns), ("row", self._predictors)]
        views += [("column", (name,)) for name in anchors[:_MOST_ANCHORS]]
        keys = tuple(self._stored_key(kind, columns) for kind, columns in views if columns)
        commonest = float(self.outcome_shares.max())
        return Fingerprint(self.outcome_name, len(self.frame), commonest, tuple(self.tables.values()), keys)

    def ranks(self, name: str, rows: Ints) -> Ints:
        """Ranks among `rows` alone, which rescaling a column does not change."""
        if name == POSITION:
            return np.arange(len(rows))
        ranks = self.column(name).ranks[rows]
        return (np.bincount(ranks) > 0).cumsum()[ranks] - 1

    def _column(self, name: str) -> Hashed:
        return hash_column(self.frame[name])

    def _key(self, columns: tuple[str, ...]) -> Hashes:
        return join(self.column(name).hashes for name in columns)

    def _table(self, rows: Ints) -> Table:
        outcome = self.outcome[rows]
        paired = {
            name: digest(join([self.ranks(name, rows).astype(np.uint64), outcome]))
            for name in (POSITION, *self.names)
        }
        return Table(digest(outcome), paired)

    def _stored_key(self, kind: str, columns: tuple[str, ...]) -> Key:
        keys = self.key(columns)
        rows = np.argsort(keys, kind="stable")
        rows = rows[keys[rows] <= keys[rows[: _MOST_ROWS[kind]][-1]]]
        counts = np.unique(keys[rows], return_counts=True)[1]
        if kind != "id":
            rows = rows[np.repeat(counts == 1, counts)]
        shares = (np.bincount(self.column(name).ranks) / len(keys) for name in columns)
        bits = -sum(float(np.log2(share @ share)) for share in shares)
        cells = np.sort(join([keys[rows], self.outcome[rows]]))
        return Key(kind, columns, int((counts == 2).sum()), bits, keys[rows], cells)
