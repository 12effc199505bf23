"""From a file of any format to its cells."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmnet_bridge.core.errors import InputError, listing, suggestion
from glmnet_bridge.data.tables.cells import TOP_ROWS, Cells, Layout, cell_text, find_header, tidy_cells
from glmnet_bridge.data.tables.delimited import read_delimited


def read_cells(path: Path, layout: Layout) -> Cells:
    reader = _READERS.get(path.suffix.lower(), read_delimited)
    try:
        path.stat()
        return reader(path, layout)
    except FileNotFoundError:
        nearby = [file.name for file in path.parent.glob(f"*{path.suffix}")]
        raise InputError(
            f"There is no such file. {suggestion(path.name, nearby) if nearby else ''}"
        ) from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise InputError(
            f"Can't read it: {getattr(error, 'strerror', None) or error}. It must be a whole CSV, TSV, "
            "Excel, Parquet or rds file, and its name must end as that format's does."
        ) from None


def _read_workbook(path: Path, layout: Layout) -> Cells:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        if layout.sheet not in (None, *book.sheet_names):
            raise InputError(
                f"There is no sheet {layout.sheet!r}. {suggestion(layout.sheet, book.sheet_names)}"
            )
        names = [layout.sheet] if layout.sheet else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    tables = [name for name, sheet in sheets.items() if sheet.width > 1 and sheet.height > 1]
    if len(tables) > 1:
        raise InputError(f"The sheets {listing(tables)} each hold a table. Choose with --sheet (sheet=).")
    grid = sheets[(tables or names)[0]].to_python(skip_empty_area=False)[layout.skip :]
    header, names = find_header([list(map(cell_text, row)) for row in grid[:TOP_ROWS]], layout)
    if layout.header_only:
        return Cells(names, [])
    columns = zip(*grid[header + 1 :], strict=True)
    return tidy_cells(names, [pa.array(map(cell_text, column), pa.string()) for column in columns])


def _read_parquet(path: Path, layout: Layout) -> Cells:
    from pyarrow import parquet

    table = parquet.read_table(path)
    table.validate(full=True)
    return _from_frame(table.to_pandas())


def _read_rds(path: Path, layout: Layout) -> Cells:
    import rdata

    def instants(unit: Any) -> Callable[..., Any]:
        return lambda values, attributes: pd.to_datetime(pd.Series(values, dtype=float), unit=unit).array

    def data_frame(columns: Any, attributes: Any) -> Any:
        # R's scale() leaves a matrix of one column.
        flat = {name: np.ravel(one) if np.shape(one)[1:] == (1,) else one for name, one in columns.items()}
        return usual["data.frame"](flat, attributes)

    usual = rdata.conversion.DEFAULT_CLASS_MAP
    classes = {**usual, "data.frame": data_frame, "Date": instants("D"), "POSIXct": instants("s")}
    with warnings.catch_warnings():
        # A tibble is a data frame too, and rdata says so each time it falls back on that class.
        warnings.filterwarnings("ignore", "Missing constructor")
        frame = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")
    if not isinstance(frame, pd.DataFrame):
        raise InputError("It holds no data frame. In R, use saveRDS(as.data.frame(x), file).")
    return _from_frame(frame)


def _from_frame(frame: pd.DataFrame) -> Cells:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    else:
        frame = frame.reset_index(names=[""] * frame.index.nlevels, allow_duplicates=True)
    return Cells([str(name) for name in frame.columns], [column for _, column in frame.items()], True, True)


_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    ".rds": _read_rds,
}
