"""Users' columns, of whatever library and dtype, as numbers or as levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import InputError, listing, suggestion

_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def to_pandas(values: Any) -> Any:
    """A polars frame or series as its pandas twin; anything else as it is."""
    if not type(values).__module__.startswith("polars"):
        return values
    return (values.collect() if type(values).__name__ == "LazyFrame" else values).to_pandas()


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame whose columns are named by text."""
    data = to_pandas(data)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data must be a pandas or polars frame; got {type(data).__name__}.")
    return data.set_axis([str(name) for name in data.columns], axis=1)


def named_columns(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """These columns of a frame, in this order. Each must be there once."""
    frame, wanted = as_frame(data), list(names)
    if absent := [name for name in wanted if name not in frame.columns]:
        others = frame.columns.difference(wanted)
        hint = suggestion(absent[0], others) if len(frame.columns) >= len(wanted) and len(others) else ""
        raise InputError(f"The data lack the column {listing(absent)}, which the model needs. {hint}".strip())
    if list(frame.columns) != wanted:
        frame = frame[wanted]
    if frame.shape[1] > len(wanted):
        raise InputError(f"The data repeat the column {listing(frame.columns[frame.columns.duplicated()])}.")
    return frame


def is_numeric(column: pd.Series) -> bool:
    """Numbers and booleans, also when they are held as Python objects."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column)


def is_categorical(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("string", "categorical")


def row_name(values: Any, position: int) -> str:
    """How a message points at a row: by index label where there is one."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return f"the row with index {values.index[position : position + 1].tolist()[0]!r}"
    return f"row {position} (counting from 0)"


def to_numbers(name: str, values: Any) -> Floats:
    """A new float array, with NaN for what is missing."""
    values = to_pandas(values)
    try:
        masked = np.ma.isMaskedArray(values)
        array = np.asarray(np.ma.filled(values.astype(float), np.nan) if masked else values)
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def numbers_of(column: pd.Series) -> Floats:
    return column.to_numpy() if column.dtype == np.float64 else to_numbers(f"Column {column.name!r}", column)


def per_row(name: str, values: Any, rows: int) -> Floats:
    """Finite numbers with one line for each row of x: (rows, columns)."""
    array = to_numbers(name, values)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise InputError(
            f"{name} has shape {array.shape}, but x has {rows} rows. Give one value for each row."
        )
    array = array.reshape(rows, -1) if rows else array.reshape(0, 1 if array.ndim == 1 else array.shape[1])
    require(np.isfinite(array), name, "finite and not missing", values, array)
    return array


def require(valid: Any, name: str, rule: str, values: Any, shown: Any) -> None:
    """Refuse unless all of `valid` holds, naming the first row of `values` where it does not."""
    if not valid.all():
        place = tuple(np.argwhere(~np.asarray(valid))[0])
        count = int((~valid).reshape(len(valid), -1).any(axis=1).sum())
        raise InputError(
            f"{name} must be {rule}, but is {shown[place]} in {row_name(values, place[0])}"
            f"{f' and in {count - 1:,} more' if count > 1 else ''}. Correct or remove those rows."
        )


def plain(value: Any) -> Any:
    """A label as a built-in str, number or bool, which JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)


def levels_and_codes(column: pd.Series) -> tuple[list[Any], Ints]:
    """Levels in R's order, and each row's index among them, or −1 where it is missing.

    Categories keep their order, numbers sort as numbers, and text sorts as in R under an English locale.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [plain(level) for level in column.cat.categories], column.cat.codes.to_numpy(np.intp)
    codes, found = pd.factorize(column)
    levels = [plain(level) for level in found]
    order = sorted(range(len(levels)), key=lambda index: level_order(levels[index]))
    return [levels[index] for index in order], np.append(np.argsort(order), -1).astype(np.intp)[codes]


def text_as_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """The same levels and values, for a frame that is read more than once: matching text is slow."""
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_string_dtype(dtype) and is_categorical(column := frame.iloc[:, index]):
            levels, codes = levels_and_codes(column)
            frame.isetitem(index, pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object)))
    return frame


def labelled_rows(name: str, values: Any, rows: int) -> tuple[list[Any], Ints]:
    """The labels in use and a code for each row of x; none may be missing."""
    values = to_pandas(values)
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = pd.DataFrame(values).iloc[:, 0]
    if np.shape(values) != (rows,):
        raise InputError(f"{name} has shape {np.shape(values)}, but needs one label for each of {rows} rows.")
    column = pd.Series(values)
    levels, codes = levels_and_codes(column)
    require(codes >= 0, name, "given", values, np.broadcast_to("missing", rows))
    used = np.bincount(codes, minlength=len(levels)) > 0
    return [level for level, kept in zip(levels, used, strict=True) if kept], (used.cumsum() - 1)[codes]


def check_alignment(x: Any, **others: Any) -> None:
    """Rows are paired by position, so a series with x's index in another order must be a mistake."""
    for name, values in others.items():
        if isinstance(x, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame):
            ours, theirs = x.index, values.index
            if len(ours) == len(theirs) and not ours.equals(theirs) and theirs.isin(ours).all():
                raise InputError(
                    f"{name} has the index of x in another order. Pass {name}.loc[x.index] to pair rows "
                    f"by index, or {name}.to_numpy() to pair them by position."
                )


def level_order(level: Any) -> tuple[bool, Any, str]:
    return (True, level.casefold(), level.swapcase()) if isinstance(level, str) else (False, level, "")
