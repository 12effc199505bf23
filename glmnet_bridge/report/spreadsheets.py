"""Tables in files that spreadsheets open, where a user's text must never become a formula."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from glmnet_bridge.core.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
# A sign before plain words or a number, as in "-5" or "-Alan Ashby", can't call or refer to anything.
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\w .']*$)")


def write_csv(frame: pd.DataFrame, target: Path | IO[str]) -> None:
    """Text that a spreadsheet would run gets an apostrophe in front. A file gets Excel's UTF-8 mark."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    safe = frame.apply(lambda column: column if column.dtype.kind in "biufM" else column.map(inert))
    safe.rename(columns=inert).to_csv(target, index=False, encoding="utf-8-sig", lineterminator="\n")


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An xlsxwriter workbook, written to `path` at the end."""
    import xlsxwriter

    contents = io.BytesIO()
    book = xlsxwriter.Workbook(contents, {"in_memory": True, "nan_inf_to_errors": True})
    yield book
    book.close()
    path.write_bytes(contents.getvalue())


def add_sheet(book: Any, name: str, frame: pd.DataFrame) -> Any:
    """A sheet that holds the frame under a frozen header."""
    check_size(*frame.shape)
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True, "bottom": 1})
    for position, (title, column) in enumerate(frame.items()):
        sheet.write_string(0, position, str(title), bold)
        for row, value in enumerate(column.tolist(), 1):
            if (
                isinstance(value, int | float)
                and value == value
                and (isinstance(value, float) or abs(value) < 1e15)
            ):
                sheet.write(row, position, value)
            elif not pd.isna(value) and value != "":
                sheet.write_string(row, position, str(value))
    sheet.autofit()
    return sheet


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"The sheet would be {rows:,} × {columns:,}, and a workbook holds "
            f"{MOST_ROWS:,} × {MOST_COLUMNS:,}. Write a .csv file."
        )
