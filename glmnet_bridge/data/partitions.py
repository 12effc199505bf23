"""Dask collections as a list of partitions, and what must be known of all rows before any is coded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Ints, is_dask
from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.data.columns import labelled_rows, level_order
from glmnet_bridge.data.design import Design

#: One partition: "x", and whichever of "y", "weights", "offset" and "foldid" were given.
Part = dict[str, Any]
_FAN_IN = 8


def split_partitions(x: Any, others: dict[str, Any]) -> list[Any]:
    """Delayed `Part`s. Each of `others` is a Dask series or array like x, or the name of a column of x."""
    import dask

    others = {role: values for role, values in others.items() if values is not None}
    is_frame = hasattr(x, "columns")
    for role, values in others.items():
        if is_frame and isinstance(values, str):
            if values not in x.columns:
                raise InputError(f"{role}={values!r} is not a column of x. {suggestion(values, x.columns)}")
        elif not is_dask(values) or values.ndim != 1 or hasattr(values, "chunks") == is_frame:
            kind = "a Dask series or the name of a column" if is_frame else "a one-dimensional Dask array"
            raise InputError(f"With this Dask x, {role} must be {kind}; got {type(values).__name__}.")
    if is_frame:
        # One frame, because Dask may give separate ones different partitions.
        names = {role: values if isinstance(values, str) else f"<{role}>" for role, values in others.items()}
        frame = x.assign(**{names[role]: values for role, values in others.items() if is_dask(values)})
        return [dask.delayed(_separate)(partition, names) for partition in frame.to_delayed()]
    if (
        x.ndim != 2
        or np.isnan(x.shape).any()
        or any(values.shape != x.shape[:1] for values in others.values())
    ):
        raise InputError(
            f"x must be a matrix of known shape, with one value of {' and '.join(others)} for each row; "
            f"its shape is {x.shape}. If sizes are unknown, call compute_chunk_sizes() first."
        )
    arrays = {
        "x": x.rechunk({1: -1}),
        **{role: values.rechunk(x.chunks[:1]) for role, values in others.items()},
    }
    blocks = zip(*(array.to_delayed().ravel() for array in arrays.values()), strict=True)
    return [dask.delayed(dict)(**dict(zip(arrays, block, strict=True))) for block in blocks]


def reduce_delayed(items: list[Any], combine: Callable[..., Any]) -> Any:
    """Compute `combine` over a fixed tree, so that the result doesn't depend on the workers or their fate."""
    import dask

    while len(items) > 1:
        items = [dask.delayed(combine)(*items[at : at + _FAN_IN]) for at in range(0, len(items), _FAN_IN)]
    return items[0].compute()


@dataclass(frozen=True)
class Survey:
    """`rows` is by partition; `labels` holds the levels of the roles that were asked for."""

    rows: tuple[int, ...]
    design: Design | None
    labels: dict[str, tuple[Any, ...]]

    @classmethod
    def of(cls, part: Part, coding: str, labelled: Sequence[str]) -> "Survey":
        rows = len(part["x"])
        if not rows:
            return cls((0,), None, dict.fromkeys(labelled, ()))
        labels = {role: _declared_order(part[role], role, rows) for role in labelled}
        return cls((rows,), Design.learn(part["x"], coding), labels)

    @classmethod
    def join(cls, *surveys: "Survey") -> "Survey":
        designs = [survey.design for survey in surveys if survey.design]
        design = designs[0] if designs else None
        if design and isinstance(design.columns, tuple):
            columns = tuple(
                replace(same[0], levels=_union([c.levels for c in same]))
                if same[0].levels is not None
                else same[0]
                for same in zip(
                    *(other.columns for other in designs if isinstance(other.columns, tuple)), strict=True
                )
            )
            design = replace(design, columns=columns)
        labels = {role: _union([survey.labels[role] for survey in surveys]) for role in surveys[0].labels}
        return cls(sum((survey.rows for survey in surveys), ()), design, labels)


def hashed_folds(rows: Any, nfolds: int, seed: int) -> Ints:
    """The fold, from 1, that a sweep on Dask data gives to each of these row positions (from 0).

    It depends on the position and not on the values, which would put identical rows into one fold.
    """
    return (scramble(np.asarray(rows), seed) % np.uint64(nfolds)).astype(np.intp) + 1


def scramble(values: Ints, salt: int) -> Ints:
    """SplitMix64, which is written out because stored seeds must outlive any library's hash."""
    mixed = (values.astype(np.uint64) + np.uint64(salt % 2**32 << 32 | 1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


def _separate(frame: pd.DataFrame, names: dict[str, str]) -> Part:
    return {
        "x": frame.drop(columns=list(names.values())),
        **{role: frame[name] for role, name in names.items()},
    }


def _declared_order(values: Any, role: str, rows: int) -> tuple[Any, ...]:
    """The labels in use; for a categorical, all its categories, so that partitions agree on their order."""
    used = tuple(labelled_rows(role, values, rows)[0])
    return tuple(values.cat.categories.tolist()) if values.dtype == "category" else used


def _union(level_lists: Sequence[tuple[Any, ...] | None]) -> tuple[Any, ...]:
    """A declared order is kept where the partitions agree on it; otherwise the levels are sorted."""
    distinct = {levels for levels in level_lists if levels}
    return distinct.pop() if len(distinct) == 1 else tuple(sorted(set().union(*distinct), key=level_order))
