"""R's `makeX` and `na.replace`: a column for every level, and means for missing values."""

from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Matrix, is_sparse
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.data.columns import (
    as_frame,
    is_categorical,
    level_order,
    levels_and_codes,
    named_columns,
    to_numbers,
)
from glmnet_bridge.data.design import Column, Design, allocate, as_table, learn_column, level_codes


def make_x(train: Any, test: Any = None, *, na_impute: bool = False, sparse: bool = False) -> Any:
    """Code a frame as numbers, with a column for every level that either frame has.

    Parameters
    ----------
    train, test : pandas or polars frames; `test` is matched by name
    na_impute : fill each missing value with its column's mean in `train`. For cross-validation use a
        `Study`, which learns the means inside each fold.
    sparse : give CSR matrices, whose `feature_names` attribute names the columns, in place of frames

    Returns
    -------
    x, or the pair (x, xtest)
    """
    na_impute, sparse = checks.flag("na_impute", na_impute), checks.flag("sparse", sparse)
    names = list(as_frame(train).columns)
    if len(set(names)) < len(names):
        raise InputError("More than one column of train has the same name. Rename one.")
    frames = [named_columns(frame, names) for frame in (train, test) if frame is not None]
    columns = tuple(_column(name, [frame[name] for frame in frames], sparse) for name in names)
    design = Design(columns, "full")
    matrices = [_sparse_coding(frame, columns) if sparse else design.transform(frame) for frame in frames]
    if na_impute:
        means = _means(matrices[0], design.sources)
        matrices = [na_replace(matrix, means) for matrix in matrices]
    results = [_named(matrix, design.names, f.index) for matrix, f in zip(matrices, frames, strict=True)]
    return results[0] if test is None else tuple(results)


def na_replace(x: Any, means: Any = None) -> Any:
    """A copy of a numeric array, frame or sparse matrix, with `means` (by default its own) for NaN."""
    x = as_table(x)
    is_frame = isinstance(x, pd.DataFrame)
    matrix: Any = to_numbers("x", x) if not is_sparse(x) else Design(x.shape[1]).transform(x)
    if is_frame and isinstance(means, pd.Series):
        means = means.reindex(x.columns)
    names = x.columns if is_frame else range(x.shape[1])
    means = _means(matrix, names) if means is None else to_numbers("means", means)
    if means.shape != (x.shape[1],) or np.isnan(means).any():
        raise InputError(f"means needs a number for each of the {x.shape[1]} columns of x.")
    if is_sparse(matrix):
        np.copyto(matrix.data, means[matrix.indices], where=np.isnan(matrix.data))
    else:
        np.copyto(matrix, means, where=np.isnan(matrix))
    return pd.DataFrame(matrix, x.index, x.columns, copy=False) if is_frame else matrix


def _column(name: str, parts: list[pd.Series], sparse: bool) -> Column:
    """The levels of both frames: sorted, unless the training column declares an order."""
    first = parts[0]
    if not is_categorical(first):
        return learn_column(name, first)
    declared = levels_and_codes(first)[0] if isinstance(first.dtype, pd.CategoricalDtype) else []
    found = sorted((level for part in parts for level in levels_and_codes(part)[0]), key=level_order)
    levels = tuple(dict.fromkeys([*declared, *found]))
    # Only the dense coding has a limit on levels.
    return Column(name, levels) if sparse else learn_column(name, pd.Series(pd.Categorical([], levels)))


def _sparse_coding(frame: pd.DataFrame, columns: tuple[Column, ...]) -> Matrix:
    from scipy import sparse

    blocks = []
    for column in columns:
        if column.levels is None:
            blocks.append(sparse.csr_array(to_numbers(f"Column {column.name!r}", frame[[column.name]])))
            continue
        codes, width = level_codes(frame[column.name], column), len(column.levels)
        # A missing level is missing in all of its columns.
        unknown = allocate(int((codes < 0).any()), width) + np.nan
        patterns = sparse.vstack([sparse.eye_array(width), sparse.csr_array(unknown)], format="csr")
        blocks.append(patterns[codes])
    return sparse.hstack(blocks, format="csr")


def _means(matrix: Any, names: Any) -> Floats:
    rows, width = matrix.shape
    if is_sparse(matrix):
        missing = np.isnan(matrix.data)
        totals = np.bincount(matrix.indices[~missing], matrix.data[~missing], width)
        counts = rows - np.bincount(matrix.indices[missing], minlength=width)
    else:
        totals, counts = np.nansum(matrix, axis=0), rows - np.isnan(matrix).sum(axis=0)
    if not counts.all():
        empty = dict.fromkeys(names[index] for index in np.flatnonzero(counts == 0))
        raise InputError(f"Column {listing(empty)} has no value, and so no mean. Drop it.")
    return totals / counts


def _named(matrix: Any, names: tuple[str, ...], index: pd.Index) -> Any:
    if not is_sparse(matrix):
        return pd.DataFrame(matrix, index, list(names), copy=not matrix.flags.writeable)
    matrix.feature_names = names
    return matrix
