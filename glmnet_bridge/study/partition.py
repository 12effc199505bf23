"""Drawing the test rows and the folds.

All draws come from R's stream, which no library update changes: a study that is run again must find
the test rows that the ledger knows.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Ints, Mask
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.r_random import RStream
from glmnet_bridge.data.columns import labelled_rows, require
from glmnet_bridge.study.split import Split
from glmnet_bridge.study.times import after_gap, read_times

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Structure:
    """What a split must respect, for each row.

    Attributes
    ----------
    strata, groups : codes
    times, settled : when a row is predicted, and when its outcome is known
    blocks : the user's own folds
    """

    strata: Ints
    groups: Ints | None = None
    times: Any = None
    settled: Any = None
    blocks: Ints | None = None

    @classmethod
    def read(cls, frame: pd.DataFrame, split: Split, strata: Ints) -> "Structure":
        groups = None if split.group is None else group_codes(frame, split.group)
        if split.time is None:
            return cls(strata, groups)
        times = read_times(frame[split.time])
        require(times.notna().to_numpy(), f"The time {split.time!r}", "given", times, times.to_numpy())
        return cls(strata, groups, times.to_numpy(), after_gap(times, split.gap).to_numpy())

    def rows(self, rows: Ints) -> "Structure":
        parts: list[Any] = [None if part is None else part[rows] for part in vars(self).values()]
        return Structure(*parts)

    def before(self, start: Any) -> Mask:
        """The rows that may be trained on, if the scored rows begin at `start`."""
        return (self.times < start) & (self.settled <= start)


class Partition(NamedTuple):
    """Positions of rows. `lost` counts the rows that are on neither side, by the reason."""

    development: Ints
    test: Ints
    lost: dict[str, int]


def group_codes(frame: pd.DataFrame, name: str) -> Ints:
    """In order of appearance, so that the split is the same whether groups are read as text or as numbers."""
    return pd.factorize(labelled_rows(f"The group {name!r}", frame[name], len(frame))[1])[0]


def hold_out(structure: Structure, share: float, stream: RStream) -> Partition:
    """Draw the test rows."""
    rows = len(structure.strata)
    if share == 0:
        return Partition(np.arange(rows), np.arange(0), {})
    if structure.times is None:
        test = _random_share(structure, share, stream)
        partition = Partition(np.flatnonzero(~test), np.flatnonzero(test), {})
    else:
        partition = _latest_share(structure, share, stream)
    if not len(partition.test) or not len(partition.development):
        side = "development" if len(partition.test) else "test"
        raise InputError(
            f"Holding out {share:.0%} of {_extent(structure)} leaves no {side} rows. "
            "Change test, shorten any gap, or add data."
        )
    return partition


def around_own_test(structure: Structure, test: Mask) -> Partition:
    """The user's test rows. Rows that break the time order stay in, for the audit to name."""
    if test.all() or not test.any():
        raise InputError(f"test marks {test.sum():,} of {len(test):,} rows. Mark some rows, but not all.")
    waiting = np.zeros(len(test), dtype=bool)
    if structure.times is not None:
        start = structure.times[test].min()
        waiting = (structure.times < start) & ~structure.before(start)
    return Partition(np.flatnonzero(~test & ~waiting), np.flatnonzero(test), _losses(waiting))


def draw_folds(structure: Structure, count: int | None, rows: Ints, stream: RStream) -> Folds:
    """Folds over some of the development rows."""
    structure = structure.rows(rows)
    if structure.times is not None:
        return _forward_folds(structure, count, stream)
    if structure.blocks is not None:
        used, codes = np.unique(structure.blocks, return_inverse=True)
        return Folds.from_codes(codes, (used + 1).tolist())
    units, order, _ = _shuffled_units(structure, stream)
    count = count or _DEFAULT_FOLDS
    if count > len(order):
        raise InputError(
            f"{count} folds need at least {count} {'rows' if structure.groups is None else 'groups'}, but "
            f"development has {_extent(structure)}. Use fewer folds (3 at least), or add data."
        )
    return Folds.from_codes((np.argsort(order) % count)[units])


def development_folds(structure: Structure, split: Split) -> Folds:
    count = None if split.has_own_folds else split.folds
    folds = draw_folds(structure, count, np.arange(len(structure.strata)), RStream(split.seed))
    return replace(folds, seed=None if split.has_own_folds else split.seed)


def _shuffled_units(structure: Structure, stream: RStream) -> tuple[Ints, Ints, Ints]:
    """Each row's unit (its group, or itself), the units in random order within strata, and their strata."""
    units = np.arange(len(structure.strata))
    if structure.groups is not None:
        units = np.unique(structure.groups, return_inverse=True)[1]
    # A group counts for its rarest class, so that the groups which hold that class are spread evenly.
    rarity = np.argsort(np.argsort(-np.bincount(structure.strata), kind="stable"))
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    np.maximum.at(strata, units, rarity[structure.strata])
    return units, np.lexsort((stream.permutation(len(strata)), strata)), strata


def _random_share(structure: Structure, share: float, stream: RStream) -> Mask:
    units, order, strata = _shuffled_units(structure, stream)
    sizes, chosen, owed = np.bincount(units), np.zeros(len(order), dtype=bool), 0.0
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        taken = np.append(0, sizes[members].cumsum())
        # What rounding withholds from one stratum is carried to the next, so the total is right.
        owed += share * taken[-1]
        count = int(np.abs(taken - owed - 1e-9).argmin())
        chosen[members[:count]], owed = True, owed - taken[count]
    if not chosen.any() and structure.groups is not None:
        chosen[sizes.argmin()] = True
    return chosen[units]


def _latest_share(structure: Structure, share: float, stream: RStream) -> Partition:
    times, counts = np.unique(structure.times, return_counts=True)
    from_here = counts[::-1].cumsum()[::-1]
    start = times[1:][np.abs(from_here[1:] - share * from_here[0]).argmin()] if len(times) > 1 else times[0]
    early, late = structure.before(start), structure.times >= start
    development, test = _separate_groups(structure, early, late, share, stream)
    lost = _losses(~early & ~late, (early | late) & ~development & ~test)
    return Partition(np.flatnonzero(development), np.flatnonzero(test), lost)


def _separate_groups(
    structure: Structure, early: Mask, late: Mask, share: float, stream: RStream
) -> tuple[Mask, Mask]:
    """Each group with rows on both sides gives up one side, so that late rows are `share` of those kept."""
    if structure.groups is None:
        return early, late
    groups = structure.groups
    early_rows, late_rows = np.bincount(groups, early), np.bincount(groups, late)
    both = np.flatnonzero((early_rows > 0) & (late_rows > 0))
    if len(both):
        both = both[stream.permutation(len(both))]
    scored = late_rows[early_rows == 0].sum() + np.append(0, late_rows[both].cumsum())
    trained = early_rows.sum() - np.append(0, early_rows[both].cumsum())
    miss = np.abs(scored / np.maximum(scored + trained, 1) - share) + (scored * trained == 0)
    goes_late = early_rows == 0
    goes_late[both[: miss.argmin()]] = True
    return early & ~goes_late[groups], late & goes_late[groups]


def _forward_folds(structure: Structure, count: int | None, stream: RStream) -> Folds:
    """Each block of time after the first is scored by a model of the rows before it."""
    blocks = _time_blocks(structure, count) if structure.blocks is None else structure.blocks
    starts = pd.Series(structure.times).groupby(blocks).min().sort_values()
    splits: list[tuple[Ints, Ints]] = []
    for block, start in zip(starts.index[1:], starts.to_numpy()[1:], strict=True):
        early, late = structure.before(start), blocks == block
        train, scored = _separate_groups(structure, early, late, late.sum() / (early | late).sum(), stream)
        if not train.any() or not scored.any():
            raise InputError(
                f"Forward fold {len(splits) + 1} has no earlier rows (of other groups) to train on: there "
                f"are {_extent(structure)}. Use fewer folds or a shorter gap, or add data."
            )
        splits.append((np.flatnonzero(train), np.flatnonzero(scored)))
    if len(splits) < 2:
        raise InputError(f"Forward folds need at least 3 blocks of time; folds has {len(starts)}.")
    return Folds.from_splits(len(blocks), splits)


def _time_blocks(structure: Structure, count: int | None) -> Ints:
    """Runs of about equally many rows, with equal times together. The first also spans the gap."""
    times, codes, sizes = np.unique(structure.times, return_inverse=True, return_counts=True)
    first = max(int(np.searchsorted(times, structure.settled.min())), 1)
    most = len(times) - first
    count = count or max(min(_DEFAULT_FOLDS, most), 2)
    if count > most:
        raise InputError(
            f"{count} forward folds need {count} different times after the first and its gap, but "
            f"development has {most} ({_extent(structure)}). "
            + (f"Use at most {most} folds." if most >= 2 else "Shorten any gap, or add data from more times.")
        )
    before = np.append(0, sizes[first - 1 :].cumsum())
    cuts = [0]
    for fold in range(1, count + 1):
        even = int(np.abs(before - before[-1] * fold / (count + 1)).argmin())
        cuts.append(min(max(even, cuts[-1] + 1), most - count + fold))
    return np.searchsorted(np.array(cuts[1:]) + first - 1, codes, side="right")


def _losses(waiting: Mask, overlapping: Mask | None = None) -> dict[str, int]:
    lost = {
        "left out: in the gap before the test period": int(waiting.sum()),
        "left out: their group is on the other side": 0 if overlapping is None else int(overlapping.sum()),
    }
    return {reason: count for reason, count in lost.items() if count}


def _extent(structure: Structure) -> str:
    parts = (("in", structure.groups, "group(s)"), ("at", structure.times, "time(s)"))
    counts = [
        f" {word} {len(np.unique(values)):,} {name}" for word, values, name in parts if values is not None
    ]
    return f"{len(structure.strata):,} rows{''.join(counts)}"
