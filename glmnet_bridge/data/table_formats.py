"""From a file of any format to its header and its columns of cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmnet_bridge.core.errors import InputError, listing, suggestion

# Western, Cyrillic, Japanese, Chinese and Korean Windows. The other code pages resemble
# the Western one too closely for a table's few words to tell them apart.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp932 gb18030 cp949"
_TOP_ROWS = 60
_SAMPLE_CHARACTERS = 20_000


class Layout(NamedTuple):
    """Where the table is in the file; None leaves it to the reader."""

    sheet: str | None
    skip: int | None
    delimiter: str | None
    encoding: str | None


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


def read_cells(path: Path, layout: Layout) -> Cells:
    reader = _READERS.get(path.suffix.lower(), _read_text)
    try:
        path.stat()
        cells = reader(path, layout)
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
    if not cells.columns or not len(cells.columns[0]):
        raise InputError("The table has no rows of data.")
    return cells


def _read_text(path: Path, layout: Layout) -> Cells:
    text = _decode(path.read_bytes(), layout.encoding).replace("\r\n", "\n").replace("\r", "\n")
    hint = re.match(r"sep=(.)[ \t]*\n", text)
    skipped = layout.skip or int(bool(hint))
    lines = [line[0] for line in islice(re.finditer(r".*\n|.+", text), skipped + _TOP_ROWS)]
    sample = "".join(lines[skipped:])[:_SAMPLE_CHARACTERS]
    delimiter = (layout.delimiter or (hint[1] if hint else _detect_delimiter(sample))).replace("\\t", "\t")
    if len(delimiter) != 1:
        raise InputError(f"The delimiter must be one character; got {delimiter!r}.")
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], [skipped]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(skipped + reader.line_num)
    header, names = _find_header(rows, layout)
    # R's write.csv quotes every name and label, so there a bare NA is never a label.
    quoted = lines[ends[header]].count('"') >= 2 * len(rows[header])
    above = ends[header + 1]
    text = _without_padding(text[sum(map(len, lines[:above])) :], delimiter)
    columns = _split(text, delimiter, len(names), quoted, above)
    if len(columns[0]) < text.count("\n"):
        _check_quotes(text, delimiter, above)
    return _tidy(names, columns)._replace(marks_missing=quoted, delimiter=delimiter)


def _decode(raw: bytes, encoding: str | None) -> str:
    import chardet

    encoding = encoding or chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS.split(), prefer_superset=True
    ).get("encoding")
    try:
        return raw.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"It can't be read as text: {error}. Name its encoding with --encoding (encoding=), such as "
            "cp1250. The name of a file that is not text must end in .xlsx, .parquet or .rds."
        ) from None


def _detect_delimiter(sample: str) -> str:
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _without_padding(body: str, delimiter: str) -> str:
    """Arrow takes a quote after a space for text; the standard library need not."""
    mark = re.escape(delimiter)
    if delimiter == " " or not re.search(rf'(?m)(^|{mark}) +"[^"{mark}\n]', body[:_SAMPLE_CHARACTERS]):
        return body
    tight = io.StringIO()
    rows = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True)
    csv.writer(tight, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return tight.getvalue()


def _check_quotes(body: str, delimiter: str, lines_above: int) -> None:
    """A quote that is never closed would swallow the lines after it, and Arrow does not object."""
    reader, line = csv.reader(io.StringIO(body), delimiter=delimiter, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {lines_above + line + 1:,} has a stray quote. Close it or delete it."
        ) from None


def _split(body: str, delimiter: str, width: int, bare_na_is_missing: bool, lines_above: int) -> list[Any]:
    from pyarrow import csv as arrow_csv

    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f'{delimiter}" \t'):
            ragged.append(row)
        return "error" if ragged else "skip"

    keys = [str(index) for index in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(body.encode() + b"\n"),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**26),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=["NA"] if bare_na_is_missing else [],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        ).columns
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row = ragged[0]
    line = lines_above + 1 + body.count("\n", 0, max(f"\n{body}\n".find(f"\n{row.text}\n"), 0))
    raise InputError(
        f"Line {line:,} has {row.actual_columns} field(s) where the header has {width}: {row.text[:60]!r}. "
        f"Mend or delete that line. If fields are not separated by {delimiter!r}, or the header is not on "
        f"line {lines_above}, use --delimiter or --skip (delimiter=, skip=)."
    )


def _find_header(rows: list[list[str]], layout: Layout) -> tuple[int, list[str]]:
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


def _tidy(names: list[str], columns: list[Any]) -> Cells:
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
    rows = [[cell_text(cell) for cell in row] for row in grid]
    header, names = _find_header(rows[:_TOP_ROWS], layout)
    return _tidy(names, [pa.array(column, pa.string()) for column in zip(*rows[header + 1 :], strict=True)])


def cell_text(value: Any) -> str:
    """A stored value as it would be typed; a spreadsheet holds 1 as 1.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _read_parquet(path: Path, layout: Layout) -> Cells:
    return _from_frame(pd.read_parquet(path))


def _read_rds(path: Path, layout: Layout) -> Cells:
    import rdata

    def instants(unit: Any) -> Callable[..., Any]:
        return lambda values, attributes: pd.to_datetime(pd.Series(values, dtype=float), unit=unit).array

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": instants("D"), "POSIXct": instants("s")}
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
