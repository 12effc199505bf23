"""`read_table`: a user's file as a data frame."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import InputError, listing, suggestion
from glmnet_bridge.data.columns import is_categorical, is_numeric, levels_and_codes
from glmnet_bridge.data.tables.cells import Layout
from glmnet_bridge.data.tables.formats import read_cells
from glmnet_bridge.data.tables.values import KINDS, ColumnType, Spelling, read_columns

# What R, pandas and readr call the column of row names, also after a round trip.
_ROW_NAMES = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    types: Mapping[str, ColumnType] | pd.DataFrame | None = None,
    text: Sequence[str] = (),
    number: Sequence[str] = (),
    na: Sequence[str] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    ignore_case: bool = False,
    sheet: str | None = None,
    skip: int | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or rds file. What is ambiguous is an error that names the option.

    An unnamed first column never becomes a column: row names become the index, and row numbers are dropped.

    Parameters
    ----------
    columns, drop : read only these columns, or all but these. The others are not checked.
    types : the training data, or for some columns "number", "text", "date" or a list of levels.
        Columns that the file lacks are passed over.
    text : columns to keep as labels, exactly as they are written
    number : columns to read as numbers, despite leading zeros, a currency sign or a shared unit
    na : more words that mean a missing value, in every column
    decimal : "." or ","
    dayfirst : whether 01/02/2024 is in February (True) or in January (False)
    ignore_case : merge labels such as "Yes" and "yes" into their most common spelling
    sheet : the worksheet's name
    skip : the number of lines above the header
    delimiter, encoding : of a text file
    """
    if decimal is not None:
        checks.one_of("decimal", decimal, (".", ","))
    layout = Layout(
        sheet, skip if skip is None else checks.whole_number("skip", skip, 0), delimiter, encoding
    )
    with _naming(path):
        cells = read_cells(Path(path).expanduser(), layout)
        if not cells.columns or not len(cells.columns[0]):
            raise InputError("The table has no rows of data.")
        names = [clean_name(name) for name in cells.names]
        wanted = _choose_columns(names, columns, _as_list(drop))
        declared = _declared_types(types, _as_list(text), _as_list(number), names)
        spelling = Spelling(tuple(_as_list(na)), decimal, dayfirst, ignore_case)
        values = read_columns(cells, names, wanted, declared, spelling)
        frame = pd.DataFrame(values, index=pd.RangeIndex(len(cells.columns[0])), copy=False)
        _refuse_totals(frame, [str(column[-1]) for column in cells.columns[:2] if not cells.typed])
    return _with_row_names(frame, cells.columns[0]) if _ROW_NAMES.fullmatch(names[0]) else frame


def read_header(path: str | os.PathLike[str], **reading: Any) -> list[str]:
    """The names of the columns that `read_table` would give with these options, whatever they hold."""
    layout = Layout._make(map({**reading, "header_only": True}.get, Layout._fields))
    with _naming(path):
        cells = read_cells(Path(path).expanduser(), layout)
    return [name for name in map(clean_name, cells.names) if not _ROW_NAMES.fullmatch(name)]


def clean_name(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).replace("\xa0", " ").strip()


def require_columns(wanted: Sequence[str], present: Collection[str]) -> None:
    """Refuse a name that is not among the columns, and offer the nearest."""
    for name in wanted:
        if name not in present:
            raise InputError(f"There is no column {name!r}. {suggestion(name, filter(None, present))}")


def column_types(frame: pd.DataFrame) -> dict[str, ColumnType]:
    """The types with which another file gives columns like these."""
    types: dict[str, ColumnType] = {}
    for name, column in frame.items():
        if is_categorical(column):
            types[str(name)] = levels_and_codes(column)[0]
        elif is_numeric(column):
            types[str(name)] = "number"
        elif pd.api.types.is_datetime64_any_dtype(column):
            types[str(name)] = "date"
    return types


@contextmanager
def _naming(path: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _as_list(values: Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def _choose_columns(names: list[str], columns: Sequence[str] | None, drop: list[str]) -> dict[str, int]:
    """The position of each column to read, by the caller's name for it."""
    counts = Counter(name for name in names if not _ROW_NAMES.fullmatch(name))
    chosen = list(counts) if columns is None else _as_list(columns)
    require_columns([clean_name(name) for name in (*chosen, *drop)], counts)
    dropped, position = set(map(clean_name, drop)), {name: index for index, name in enumerate(names)}
    chosen = [name for name in chosen if clean_name(name) not in dropped]
    if repeated := [name for name in chosen if counts[clean_name(name)] > 1]:
        raise InputError(
            f"The header has the duplicate name {listing(repeated)}. Rename all but one of those columns, "
            "or leave them all out with --drop (drop=)."
        )
    return {name: position[clean_name(name)] for name in chosen}


def _declared_types(
    types: Any, text: list[str], number: list[str], names: list[str]
) -> dict[str, ColumnType]:
    require_columns([*text, *number], names)
    given = column_types(types) if isinstance(types, pd.DataFrame) else dict(types or {})
    for name, kind in given.items():
        if isinstance(kind, str):
            checks.one_of(f"The type of {name!r}", kind, KINDS)
    declared: dict[str, ColumnType] = {**dict.fromkeys(text, "text"), **dict.fromkeys(number, "amount")}
    for name, kind in given.items():
        # Levels say more than "text" does, and "amount" reads more than "number" does.
        if clean_name(name) not in declared or not isinstance(kind, str):
            declared[clean_name(name)] = kind
    return declared


def _refuse_totals(frame: pd.DataFrame, last_labels: list[str]) -> None:
    """A row of totals would pass for one huge observation."""
    numbers = frame.select_dtypes("number").to_numpy(float, na_value=0.0)
    with np.errstate(invalid="ignore", over="ignore"):
        is_sum = np.isclose(numbers[-1], numbers[:-1].sum(axis=0), rtol=1e-9) & (numbers[-1] != 0)
    is_sum &= np.isfinite(numbers[-1])
    beyond_chance = (numbers >= 0).all(axis=0) & ((numbers > 0).sum(axis=0) > 30)
    if (is_sum & (beyond_chance | any(_TOTAL.fullmatch(label) for label in last_labels))).any():
        raise InputError("The last row holds the totals of the rows above it. Delete that row.")


def _with_row_names(frame: pd.DataFrame, labels: Any) -> pd.DataFrame:
    index = pd.Index(labels if isinstance(labels, pd.Series) else labels.to_pandas()).rename(None)
    numbered = index.astype(str).str.fullmatch(r"\d+").all()
    return frame if numbered or index.hasnans or not index.is_unique else frame.set_axis(index)
