"""Text files: chardet finds the encoding, CleverCSV the delimiter, and Arrow splits the lines."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from glmnet_bridge.core.errors import InputError, warn
from glmnet_bridge.data.tables.cells import TOP_ROWS, Cells, Layout, find_header, tidy_cells

# A table's few words can't tell code pages apart: offered more, chardet reads "Québec" as Cyrillic.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_CHARACTERS = 5_000
_BLOCK_BYTES = 2**21


def read_delimited(path: Path, layout: Layout) -> Cells:
    text = _decode(path, layout.encoding).replace("\r\n", "\n").replace("\r", "\n")
    hint = re.match(r"sep=(.)[ \t]*\n", text)
    skipped = layout.skip or int(bool(hint))
    lines = [line[0] for line in islice(re.finditer(r".*\n|.+", text), skipped + TOP_ROWS)]
    sample = "".join(lines[skipped:])[:_SAMPLE_CHARACTERS]
    delimiter = (layout.delimiter or (hint[1] if hint else _detect_delimiter(sample))).replace("\\t", "\t")
    if len(delimiter) != 1:
        raise InputError(f"The delimiter must be one character; got {delimiter!r}.")
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], [skipped]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(skipped + reader.line_num)
    header, names = find_header(rows, layout)
    if layout.header_only:
        return Cells(names, [])
    # R's write.csv quotes every name and label, so there a bare NA is never a label.
    quoted = lines[ends[header]].count('"') >= 2 * len(rows[header])
    above = ends[header + 1]
    text = _without_padding(text[sum(map(len, lines[:above])) :], delimiter)
    columns = _split(text, delimiter, len(names), quoted, above)
    if '"' in text and len(columns[0]) < text.count("\n"):
        _check_quotes(text, delimiter, above)
    return tidy_cells(names, columns)._replace(marks_missing=quoted, delimiter=delimiter)


def _decode(path: Path, encoding: str | None) -> str:
    import chardet

    raw = path.read_bytes()
    found = encoding or chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = raw.decode(found or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"It can't be read as text: {error}. Name its encoding with --encoding (encoding=), such as "
            "cp1250. The name of a file that is not text must end in .xlsx, .parquet or .rds."
        ) from None
    if not encoding and found == "Windows-1252" and (letter := re.search(r"[^\0-\x7f]", text)):
        sample = text[max(letter.start() - 10, 0) : letter.end() + 10]
        warn(
            f"{path} is not Unicode, so it is read as Western European, which gives {sample!r}. If that is "
            "misspelt, name the encoding, as in --encoding cp1250 (encoding=); cp1252 confirms it."
        )
    return text


def _detect_delimiter(sample: str) -> str:
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|")) if sample.strip() else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _without_padding(body: str, delimiter: str) -> str:
    """Arrow takes a quote after a space for text; the standard library need not."""
    mark = re.escape(delimiter)
    if delimiter == " " or not re.search(rf'(?m)(^|{mark}) +"[^"{mark}\n]', body[:20_000]):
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
            arrow_csv.ReadOptions(
                column_names=keys, use_threads=False, block_size=_BLOCK_BYTES + 1000 * width
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values='"' in body, invalid_row_handler=on_ragged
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
