"""How a study's rows are divided, as the user states it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints, Mask
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.r_random import resolve_seed
from glmnet_bridge.data.columns import check_alignment, to_pandas
from glmnet_bridge.study.target import check_column_names

_MOST_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """Divide the rows the way predictions will be used: at random, by group, by time, or by both.

    Parameters
    ----------
    test : the share of rows to hold out, which may be 0. Or your own test rows: True or False for each
        row, their index labels, or the name of a column of True and False.
    folds : how many; by default 5, or fewer if there are too few times. Or your own: a label for each
        row or each development row, or the name of a column. With `time`, they are blocks, run forward.
    seed : fixed by default, so that running again gives the same test rows
    group : a column; no group has rows on both sides of the split or of a fold
    time : a column of dates or numbers; test rows and each fold's scored rows come after the training rows
    gap : how long an outcome takes to be known, as "12 months" or in the numbers of `time`. A row is
        trained on only if that time has passed when the scored rows begin.
    """

    test: Any = 0.2
    folds: Any = None
    seed: int = 1
    group: str | None = None
    time: str | None = None
    gap: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", resolve_seed(self.seed))
        if not self.has_own_test and not 0 <= checks.number("test", self.test) < 1:
            raise InputError(f"test is a share of the rows, at least 0 and below 1; got {self.test}.")
        if self.folds is not None and not self.has_own_folds:
            fewest = 3 if self.time is None else 2
            object.__setattr__(self, "folds", checks.whole_number("folds", self.folds, fewest, _MOST_FOLDS))
        check_column_names(group=self.group, time=self.time)
        if self.gap is not None and self.time is None:
            raise InputError("gap separates earlier rows from later ones. Name the time column too.")

    @property
    def has_own_test(self) -> bool:
        return not (self.test is None or isinstance(self.test, Real))

    @property
    def has_own_folds(self) -> bool:
        return not (self.folds is None or isinstance(self.folds, Real))

    @property
    def roles(self) -> dict[str, str]:
        """Each column that the split names, and what it is there."""
        named = {role: getattr(self, role) for role in ("test", "folds", "time", "group")}
        return {name: role for role, name in named.items() if isinstance(name, str)}

    def own_test_rows(self, frame: pd.DataFrame) -> Mask:
        given = frame[self.test] if isinstance(self.test, str) else to_pandas(self.test)
        if np.ndim(given) > 1:
            raise InputError(
                "test marks rows of the one table. Join your test rows to it, and pass their index."
            )
        check_alignment(frame, test=given)
        values = pd.Series(list(given) if isinstance(given, set | range) else given)
        is_mask = pd.api.types.infer_dtype(values) == "boolean"
        if is_mask or isinstance(self.test, str) or len(values) == len(frame):
            if len(values) != len(frame) or not values.isin([0, 1]).all():
                raise InputError(
                    f"test needs True or False (or 1 or 0) for each of {len(frame):,} rows; it has "
                    f"{len(values):,} values, among them {listing(values.unique(), 4)}."
                )
            return values.to_numpy(bool)
        if (absent := values[~values.isin(frame.index)]).size or not frame.index.is_unique:
            fault = f"lacks {listing(absent)}" if absent.size else "repeats labels"
            raise InputError(
                f"test lists rows, but the data's index {fault}. Give True or False for each row."
            )
        return frame.index.isin(values)

    def own_fold_labels(self, frame: pd.DataFrame, development: Ints) -> pd.Series:
        given = frame[self.folds] if isinstance(self.folds, str) else to_pandas(self.folds)
        if np.shape(given) not in ((len(frame),), (len(development),)):
            raise InputError(
                f"folds has shape {np.shape(given)}. Give a label for each of the {len(frame):,} rows, or of "
                f"the {len(development):,} development rows."
            )
        for_all = len(given) == len(frame)
        check_alignment(frame if for_all else frame.iloc[development, :0], folds=given)
        return pd.Series(given).iloc[development] if for_all else pd.Series(given)

    def describe(self) -> str:
        """One sentence, for a summary or a report."""
        kinds = [f"by {role} ({name})" for role, name in (("group", self.group), ("time", self.time)) if name]
        gap = "" if self.gap is None else f" with a gap of {self.gap}"
        own = [
            part for part, given in (("test rows", self.has_own_test), ("folds", self.has_own_folds)) if given
        ]
        if len(own) == 2 and not kinds:
            return "The test rows and folds were given by the user."
        given = f"; the {' and '.join(own)} were given by the user" if own else ""
        return f"Split {' and '.join(kinds) or 'at random'}{gap}, seed {self.seed}{given}."
