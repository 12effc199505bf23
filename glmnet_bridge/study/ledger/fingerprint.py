"""What the ledger keeps of a data set, in order to know its rows again: hashes and counts."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.data.columns import is_numeric, to_numbers
from glmnet_bridge.study.leaks.signals import fractional
from glmnet_bridge.study.ledger.hashing import Hashed, Hashes, digest, hash_column, hash_outcome, join

#: The name under which a row's position counts as a column.
POSITION = ""
# Larger data keep the rows with the lowest hashes, which are the same rows in any copy.
_MOST_ROWS = {"id": 250_000, "row": 50_000, "label": 20_000, "measure": 20_000}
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
    kind : "id"; "row" for all predictors together; for one column of mostly different values, "measure"
        if they have fractions and else "label". Only an id keeps the keys that repeat.
    witnesses : columns that count as part of the outcome, where the outcome alone says too little
    twins : how many keys occur twice, which says how often new rows would meet old keys by chance
    bits : how rare an equal key would be if the columns were independent
    """

    kind: str
    columns: tuple[str, ...]
    witnesses: tuple[str, ...]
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
        self._outcome_columns = outcome
        self.outcome = join(hash_outcome(frame[name]) for name in sorted(outcome))
        self.parts = {"all": np.arange(len(frame))} | {
            name: rows for name, rows in parts.items() if len(rows)
        }
        self.tested: Mask = np.isin(self.parts["all"], self.parts.get("test", self.parts["all"]))
        self._columns: dict[str, Hashed] = {}

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {part: self._table(rows) for part, rows in self.parts.items()}

    @cached_property
    def fingerprint(self) -> Fingerprint:
        used = set(self._predictors)
        single = {name: int((np.bincount(self.column(name).ranks) == 1).sum()) for name in self.names}
        ranked = sorted(self.names, key=lambda name: (-single[name], name not in used))
        anchors = [
            name for name in ranked if 3 * single[name] > len(self.frame) and (name,) != self.id_columns
        ]
        views = [("id", self.id_columns), ("row", self._predictors)]
        views += [(_kind(self.frame[name]), (name,)) for name in anchors[:_MOST_ANCHORS]]
        keys = [self._stored_key(kind, columns) for kind, columns in views if columns]
        if self.id_columns and not anchors:
            witnesses = sorted(self._predictors, key=lambda name: -self._bits(name))[:_MOST_ANCHORS]
            keys += [self._stored_key("id", self.id_columns, (name,)) for name in witnesses]
        commonest, tables = float(shares_of(self.outcome).max()), tuple(self.tables.values())
        return Fingerprint(self.outcome_name, len(self.frame), commonest, tables, tuple(keys))

    def readings(self) -> Iterator["Sample"]:
        """Itself; and with two outcome values as they stand, since a filter may leave two of many."""
        yield self
        literal = copy.copy(self)
        literal.outcome = self.key(tuple(sorted(self._outcome_columns)))
        if not np.array_equal(literal.outcome, self.outcome):
            yield literal

    def outcome_with(self, witnesses: Sequence[str]) -> Hashes:
        return join([self.outcome, *(self.column(name).hashes for name in witnesses)])

    def ranks(self, name: str, rows: Ints) -> Ints:
        """Ranks among `rows` alone, which rescaling a column does not change."""
        if name == POSITION:
            return np.arange(len(rows))
        ranks = self.column(name).ranks[rows]
        return (np.bincount(ranks) > 0).cumsum()[ranks] - 1

    def outcome_ranks(self, rows: Ints) -> Ints:
        """Codes for the outcomes of `rows`, in the order of their values if the outcome is one column."""
        if len(self._outcome_columns) == 1:
            return self.ranks(self._outcome_columns[0], rows)
        return np.unique(self.outcome[rows], return_inverse=True)[1]

    def column(self, name: str) -> Hashed:
        if name not in self._columns:
            self._columns[name] = hash_column(self.frame[name])
        return self._columns[name]

    def key(self, columns: tuple[str, ...]) -> Hashes:
        return join(self.column(name).hashes for name in columns)

    def _table(self, rows: Ints) -> Table:
        outcome = self.outcome[rows]
        paired = {
            name: digest(join([self.ranks(name, rows).astype(np.uint64), outcome]))
            for name in (POSITION, *self.names)
        }
        return Table(digest(outcome), paired)

    def _bits(self, name: str) -> float:
        shares = np.bincount(self.column(name).ranks) / len(self.frame)
        return -float(np.log2(shares @ shares))

    def _stored_key(self, kind: str, columns: tuple[str, ...], witnesses: tuple[str, ...] = ()) -> Key:
        keys = self.key(columns)
        rows = np.argsort(keys, kind="stable")
        rows = rows[keys[rows] <= keys[rows[: _MOST_ROWS["label" if witnesses else kind]][-1]]]
        counts = np.unique(keys[rows], return_counts=True)[1]
        if kind != "id":
            rows = rows[np.repeat(counts == 1, counts)]
        bits = sum(map(self._bits, columns))
        cells = np.sort(join([keys[rows], self.outcome_with(witnesses)[rows]]))
        return Key(kind, columns, witnesses, int((counts == 2).sum()), bits, keys[rows], cells)


def shares_of(values: Hashes) -> Floats:
    """For each row, the share of rows that have its value."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[codes] / len(values)


def _kind(column: pd.Series) -> str:
    """Unrelated data may number their rows alike, but they don't share measurements."""
    has_fractions = is_numeric(column) and fractional(to_numbers("A column", column)).mean() > 0.5
    return "measure" if has_fractions else "label"
