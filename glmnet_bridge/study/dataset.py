"""A study's data, checked and divided. The test rows are kept here, and nothing public returns them."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.r_random import RStream
from glmnet_bridge.data.columns import is_numeric, labelled_rows, numbers_of, require
from glmnet_bridge.study.partition import (
    Structure,
    around_own_test,
    development_folds,
    draw_folds,
    hold_out,
)
from glmnet_bridge.study.predictors import Predictors, check_predictors
from glmnet_bridge.study.preparation import Prepare
from glmnet_bridge.study.roles import Roles
from glmnet_bridge.study.split import Split
from glmnet_bridge.study.target import Target


class Dataset:
    """
    Attributes
    ----------
    frame : every row that has an outcome
    partition : positions in `frame`
    development, outcomes, predictors, structure, folds : of the development rows
    """

    def __init__(
        self, data: pd.DataFrame, target: Target, split: Split, roles: Roles, prepare: Prepare
    ) -> None:
        self.target, self.split, self.roles, self.rows_read = target, split, roles, len(data)
        complete = target.complete_rows(data)
        if len(complete) < 2:
            raise InputError(f"The data have {len(complete)} row(s) with an outcome. A study needs more.")
        self.frame = frame = data.take(complete) if len(complete) < len(data) else data.copy()
        check_predictors(frame[list(roles.predictors)], prepare)
        self._check_id()
        outcomes = target.read(frame)
        self.all_structure = structure = Structure.read(frame, split, outcomes.strata())
        if split.has_own_test:
            self.partition = around_own_test(structure, split.own_test_rows(data)[complete])
        else:
            self.partition = hold_out(structure, split.test, RStream(split.seed))
        rows = self.partition.development
        self.development, self.structure = frame.take(rows), structure.rows(rows)
        self.outcomes = target.read(self.development)
        if absent := [label for label in outcomes.labels if label not in self.outcomes.labels]:
            raise InputError(f"No development row has the class {listing(absent)}. Merge it with another.")
        if split.has_own_folds:
            given = split.own_fold_labels(data, complete[rows])
            self.structure = replace(self.structure, blocks=labelled_rows("folds", given, len(rows))[1])
        self.folds = development_folds(self.structure, split)
        self.predictors = Predictors(self.development[list(roles.predictors)], prepare, roles.formula)

    def draw_folds(self, rows: Ints, stream: RStream) -> Folds:
        """A `FoldDrawer` that keeps the split's classes, groups and time order."""
        return draw_folds(
            self.structure, None if self.split.has_own_folds else self.split.folds, rows, stream
        )

    @property
    def row_counts(self) -> pd.DataFrame:
        lost = {"left out: no outcome": self.rows_read - len(self.frame), **self.partition.lost}
        steps = {"read": self.rows_read} | {reason: count for reason, count in lost.items() if count}
        steps |= {"development": len(self.development), "test": len(self.partition.test)}
        if self.split.time is not None:
            steps["development rows that a fold scores"] = int(np.count_nonzero(self.folds.foldid))
        return pd.DataFrame({"step": list(steps), "rows": list(steps.values())})

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of the development values that the study uses, of the test rows' positions, and of the folds."""
        used = self.development[sorted({*self.roles.predictors, *self.target.roles})]
        # 13 and 13.0 are one value.
        used = used.apply(lambda column: numbers_of(column) if is_numeric(column) else column)
        values = pd.util.hash_pandas_object(used, index=False).to_numpy("<u8")
        parts = {"development": values, "test rows": self.partition.test.astype("<i8")}
        digests = {name: hashlib.sha256(part.tobytes()).hexdigest()[:16] for name, part in parts.items()}
        return digests | {"folds": self.folds.hash}

    def _check_id(self) -> None:
        if (name := self.roles.id) is None:
            return
        ids = self.frame[name]
        require(
            ids.notna().to_numpy(), f"The id {name!r}", "given", ids, np.broadcast_to("missing", len(ids))
        )
        if self.split.group is None and (repeated := ids[ids.duplicated()].unique()).size:
            raise InputError(
                f"{len(repeated):,} value(s) of the id {name!r} repeat, such as {listing(repeated[:3])}, "
                "so an ungrouped split would test the model on units that it was fitted to. "
                f"Split with group={name!r}, or remove the repeats."
            )
