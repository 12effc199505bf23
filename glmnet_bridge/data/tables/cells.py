"""A table as a header and columns of cells, whatever its format."""

import re
from collections import Counter
from typing import Any, NamedTuple

import pyarrow.compute as pc

from glmnet_bridge.core.errors import InputError, listing

#: The header is looked for among this many rows.
TOP_ROWS = 60


class Layout(NamedTuple):
    """Where the table is in the file; None leaves it to the reader. `header_only` lets it skip the rows."""

    sheet: str | None
    skip: int | None
    delimiter: str | None
    encoding: str | None
    header_only: bool = False


class Cells(NamedTuple):
    """
    Attributes
    ----------
    columns : Arrow text with null for a blank, or a pandas series where the format stores a type
    typed : whether the format stores types
    marks_missing : whether the file tells a missing value from the label "NA"
    """

    names: list[str]
    columns: list[Any]
    typed: bool = False
    marks_missing: bool = False
    delimiter: str | None = None


def find_header(rows: list[list[str]], layout: Layout) -> tuple[int, list[str]]:
    """The position and the names of the first row that names every column in use, row names apart."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("The table is empty.")
    lower = [rows[index] for index in filled[len(filled) // 2 :]]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    used = sorted({at for row in lower if len(row) == width for at, cell in enumerate(row) if cell})
    for index in filled:
        row, below = rows[index], rows[index + 1] if index + 1 < len(rows) else []
        # R's write.table leaves out the field above the row names.
        lacks_corner = len(row) == len(below) - 1 == used[-1] and (len(row) > 2 or _has_number(below))
        names = ["", *row] if lacks_corner else row + [""] * (width - len(row))
        named = [bool(names[at]) for at in used]
        # Rather than take the first row of data for the header, accept one with gaps, which is refused later.
        has_gaps = (
            sum(named) > len(used) / 2 and _has_number(below) and all(below[1:]) and len(below) == width
        )
        is_full = all(named[1:]) if len(used) > 1 else all(named) and any(below)
        if layout.skip is not None or is_full or has_gaps:
            return index, names
    return filled[0], rows[filled[0]]


def _has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"-?\d[\d.,]*", cell) for cell in row)


def tidy_cells(names: list[str], columns: list[Any]) -> Cells:
    """Trim each cell, and leave out empty rows and empty unnamed columns."""
    columns = [blank_to_null(column) for column in columns]
    kept = [at for at, column in enumerate(columns) if names[at] or column.null_count < len(column)]
    if unnamed := [at + 1 for at in kept[1:] if not names[at]]:
        raise InputError(
            f"Column number {listing(unnamed)} has values but no name. Name it, or give the number of "
            "lines above the header with --skip (skip=)."
        )
    columns = [columns[at] for at in kept]
    if columns and all(column.null_count for column in columns):
        has_value = columns[0].is_valid()
        for column in columns[1:]:
            has_value = pc.or_(has_value, column.is_valid())
        columns = [column.filter(has_value) for column in columns]
    return Cells([names[at] for at in kept], columns)


def blank_to_null(column: Any) -> Any:
    trimmed = pc.utf8_trim_whitespace(column)
    lengths = pc.binary_length(trimmed)
    return trimmed if pc.min(lengths).as_py() else pc.if_else(pc.equal(lengths, 0), None, trimmed)


def cell_text(value: Any) -> str:
    """A stored value as it would be typed; a spreadsheet holds 1 as 1.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
