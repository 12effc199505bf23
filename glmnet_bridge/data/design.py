"""From the user's predictors to a numeric matrix, the same way at the fit and at every prediction."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints, Matrix, is_dask, is_sparse
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.threads import own_threads
from glmnet_bridge.data.columns import (
    is_categorical,
    is_numeric,
    levels_and_codes,
    named_columns,
    numbers_of,
    row_name,
    to_numbers,
    to_pandas,
)

CODINGS = ("treatment", "full")
MOST_LEVELS = 10_000
MOST_CELLS = 2**31 - 1
#: Well below where sums of squares overflow.
LARGEST_VALUE = 1e100


class Encoder(Protocol):
    """Whatever a fitted model keeps in order to turn new data into its matrix."""

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each column of the matrix."""

    @property
    def sources(self) -> tuple[str, ...]:
        """For each column of the matrix, the predictor or term that it comes from."""

    def transform(self, x: Any) -> Matrix:
        """The matrix, with NaN where a value is missing."""


@dataclass(frozen=True)
class Column:
    """A predictor: numeric, or categorical with its levels."""

    name: str
    levels: tuple[str | int | float | bool, ...] | None = None


@dataclass(frozen=True)
class Design:
    """The predictors of a fit. A frame is matched by name if the fit had one, else by position.

    "treatment" coding drops each first level, as R's `model.matrix` does; "full" keeps it, as `makeX` does.
    """

    columns: tuple[Column, ...] | int
    coding: str = "treatment"

    @classmethod
    def learn(cls, x: Any, coding: str = "treatment") -> "Design":
        checks.one_of("coding", coding, CODINGS)
        x = as_table(x)
        if not isinstance(x, pd.DataFrame):
            return cls(x.shape[1], coding)
        design = cls(tuple(learn_column(str(name), column) for name, column in x.items()), coding)
        for names in ([str(name) for name in x.columns], ("(Intercept)", *design.names)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"More than one column or level is named {listing(repeated)}. Rename one.")
        return design

    @property
    def names(self) -> tuple[str, ...]:
        if isinstance(self.columns, int):
            return tuple(f"V{index + 1}" for index in range(self.columns))
        return tuple(
            f"{column.name}{level}" for column in self.columns for level in self.coded_levels(column)
        )

    @property
    def sources(self) -> tuple[str, ...]:
        if isinstance(self.columns, int):
            return self.names
        return tuple(column.name for column in self.columns for _ in self.coded_levels(column))

    def coded_levels(self, column: Column) -> tuple[Any, ...]:
        """The levels that get a column of the matrix. A numeric predictor has one, unnamed."""
        if not column.levels:
            return ("",)
        # A lone level keeps its column, so that missing values in it still show.
        return column.levels[1:] if self.coding == "treatment" and len(column.levels) > 1 else column.levels

    def transform(self, x: Any) -> Matrix:
        if isinstance(x, pd.Series) and set(self.sources) <= set(x.index):
            # One row of a frame.
            x = x.to_frame().T
        x = as_table(x)
        if isinstance(self.columns, tuple) and isinstance(x, pd.DataFrame):
            return self._code(x, self.columns)
        width = self.columns if isinstance(self.columns, int) else len(self.names)
        if x.shape[1] != width:
            raise InputError(
                f"The data have {x.shape[1]} columns, but the model has {width} ({listing(self.names, 4)}). "
                "Pass the same kind of table as at the fit."
            )
        return _sparse_matrix(x) if is_sparse(x) else _dense_matrix(x)

    def _code(self, frame: pd.DataFrame, columns: tuple[Column, ...]) -> Floats:
        frame = named_columns(frame, [column.name for column in columns])
        if all(column.levels is None for column in columns) and (frame.dtypes == np.float64).all():
            return frame.to_numpy()
        widths = [len(self.coded_levels(column)) for column in columns]
        matrix, start = allocate(len(frame), sum(widths)), 0
        for column, width in zip(columns, widths, strict=True):
            if column.levels is None:
                matrix[:, start] = numbers_of(frame[column.name])
            else:
                codes, skipped = level_codes(frame[column.name], column), len(column.levels) - width
                rows = np.flatnonzero(codes >= skipped)
                matrix[rows, start + codes[rows] - skipped] = 1
                matrix[codes < 0, start : start + width] = np.nan
            start += width
        return matrix


def as_table(x: Any) -> Any:
    """x as a pandas frame, a sparse matrix or a two-dimensional array."""
    x = to_pandas(x)
    if is_dask(x):
        raise InputError(
            "Only alpha_sweep and cv_glmnet take Dask data. Call compute(), or predict by map_partitions."
        )
    if isinstance(x, pd.Series):
        return x.to_frame("V1" if x.name is None else x.name)
    if not (isinstance(x, pd.DataFrame | np.ndarray) or is_sparse(x)):
        x = to_numbers("x", x)
    if x.ndim != 2:
        raise InputError(
            f"x must be a table with a column for each predictor; it has shape {x.shape}. "
            "Use x.reshape(-1, 1) for one predictor, or x.reshape(1, -1) for one row."
        )
    return x


def allocate(rows: int, columns: int) -> Floats:
    """A matrix of zeros, or a refusal if it can't be held."""
    try:
        if rows * columns <= MOST_CELLS:
            return np.zeros((rows, columns), order="F")
    except MemoryError:
        pass
    raise InputError(
        f"The coded predictors would be {rows:,} × {columns:,} ({rows * columns * 8 / 1e9:,.1f} GB): more "
        f"than free memory or the limit of {MOST_CELLS:,} values. Pool rare levels, or pass a sparse matrix."
    )


def level_codes(values: pd.Series, column: Column) -> Ints:
    """Each row's index among the column's levels, or −1 where it is missing. A new level is an error."""
    found, codes = levels_and_codes(values)
    known = {level: index for index, level in enumerate(column.levels or ())}
    codes = np.array([*(known.get(level, -2) for level in found), -1])[codes]
    if (codes == -2).any():
        raise InputError(
            f"Column {column.name!r} has {listing(values[codes == -2].unique())}, first in "
            f"{row_name(values, int(np.argmax(codes == -2)))}, but the model knows only the levels "
            f"{listing(known)}. Recode those rows, or fit again with them."
        )
    return codes


def fingerprint(matrix: Matrix) -> Floats:
    """A sum for each column that depends on every value and on the order of the rows."""
    # BLAS's own threads would go on spinning for a tenth of a second, on the cores that the fit needs.
    with np.errstate(invalid="ignore", over="ignore"), own_threads(matrix.size, 1):
        return np.linspace(0.5, 1, matrix.shape[0]) @ matrix


def refuse_missing(matrix: Matrix, sums: Floats, encoder: Encoder, x: Any) -> None:
    """Name the predictors with missing, infinite or huge values, given the matrix's `fingerprint`."""
    bad = np.flatnonzero(~np.isfinite(sums))
    if len(bad):
        rows = np.flatnonzero(~np.isfinite(matrix[:, bad] @ np.full(len(bad), 1.0)))
        where = (
            f" in {len(rows):,} of {matrix.shape[0]:,} rows, first in {row_name(x, rows[0])}"
            if len(rows)
            else ""
        )
        sources = encoder.sources
        raise InputError(
            f"x has missing (NaN) or infinite values{where}. Columns: "
            f"{listing(dict.fromkeys(sources[index] for index in bad))}. Fill them in, drop those rows or "
            "columns, or use a Study, which can impute inside each fold."
        )
    if len(huge := np.flatnonzero(np.abs(sums) > LARGEST_VALUE * matrix.shape[0])):
        raise InputError(
            f"Column {listing(encoder.names[index] for index in huge)} has values beyond {LARGEST_VALUE:g}, "
            "which can't be squared and summed. Rescale it, or correct those values."
        )


def learn_column(name: str, values: pd.Series) -> Column:
    if is_numeric(values):
        return Column(name)
    if not is_categorical(values):
        raise InputError(
            f"Column {name!r} holds {pd.api.types.infer_dtype(values)} values. Convert it to numbers "
            "(a date, say, to days since some day) or to text."
        )
    levels = levels_and_codes(values)[0]
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} levels; the limit is {MOST_LEVELS:,}. Drop it if it is "
            "an identifier, pool its rare levels, or code it as a sparse matrix."
        )
    return Column(name, tuple(levels))


def _dense_matrix(x: Any) -> Floats:
    return x if type(x) is np.ndarray and x.dtype == np.float64 else to_numbers("x", x)


def _sparse_matrix(x: Any) -> Matrix:
    from scipy import sparse

    matrix = sparse.csr_array(x, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix
