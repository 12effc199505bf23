"""From cells of text to numbers, dates, truth values and labels, or to an error where that is ambiguous."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmnet_bridge.core.errors import InputError, listing, warn
from glmnet_bridge.data.columns import is_categorical, is_numeric
from glmnet_bridge.data.tables.cells import Cells, blank_to_null, cell_text
from glmnet_bridge.data.tables.spellings import (
    all_match,
    decimal_mark,
    first_row,
    is_date_column,
    is_number,
    matches,
    parse_dates,
    parse_numbers,
    without_signs,
)

ColumnType = str | Sequence[Any]
KINDS = ("number", "text", "date")

# Among numbers or dates these can only mean a missing value. Among labels they may be labels.
_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None", ".")
_MARKER_SET = pa.array(_MARKERS)
# Beyond this many different values, labels that look like numbers are probably numbers.
_FEW_LEVELS = 20


class Spelling(NamedTuple):
    """How values are written; see `read_table`."""

    na: tuple[str, ...]
    decimal: str | None
    dayfirst: bool | None
    ignore_case: bool


def read_columns(
    cells: Cells,
    names: list[str],
    wanted: dict[str, int],
    types: Mapping[str, ColumnType],
    spelling: Spelling,
) -> dict[str, Any]:
    """The values of each wanted column, given its position among the cells."""
    kinds = {name: types.get(names[at]) for name, at in wanted.items()}
    texts = {
        name: _without(text, pa.array(spelling.na, pa.string())) if spelling.na else text
        for name, at in wanted.items()
        if (text := _as_text(cells.columns[at], kinds[name])) is not None
    }
    present = {
        name: _without(text, _MARKER_SET)
        for name, text in texts.items()
        if kinds[name] is None or (isinstance(kinds[name], str) and kinds[name] != "text")
    }
    decimal = spelling.decimal or decimal_mark(present, cells.delimiter)
    values = {name: _stored(cells.columns[at]) for name, at in wanted.items() if name not in texts}
    markers_in_use: set[str] = set()
    for name, text in present.items():
        parsed = _parse(name, text, kinds[name], spelling._replace(decimal=decimal), cells.typed)
        if parsed is not None:
            values[name] = parsed
            if texts[name].null_count < text.null_count < len(text):
                markers_in_use.update(texts[name].filter(text.is_null()).drop_null().unique().to_pylist())
    for name, text in texts.items():
        if name not in values:
            if kinds[name] is None:
                text = _settle_markers(name, text, markers_in_use, cells.marks_missing)
            values[name] = _labels(name, text, kinds[name], spelling.ignore_case)
    return {name: values[name] for name in wanted}


def _as_text(column: Any, kind: ColumnType | None) -> Any:
    """The column as Arrow text, or None if its stored type stands."""
    if not isinstance(column, pd.Series):
        return column
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    if kind is None or kind == "text":
        stands = is_factor or (kind is None and not is_categorical(column))
    else:
        stands = kind in ("number", "amount") and is_numeric(column)
    if stands:
        return None
    codes, found = pd.factorize(column)
    labels = pa.array([cell_text(value) for value in found.tolist()], pa.string())
    return blank_to_null(labels.take(pa.array(codes, mask=codes < 0)))


def _stored(column: pd.Series) -> pd.Series:
    is_date = column.dtype == object and pd.api.types.infer_dtype(column) == "date"
    return pd.to_datetime(column) if is_date else column


def _without(text: Any, words: Any) -> Any:
    found = pc.is_in(text, words)
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text


def _parse(name: str, text: Any, kind: ColumnType | None, spelling: Spelling, typed: bool) -> Any:
    """Numbers, truth values or dates; None for labels."""
    decimal = spelling.decimal or "."
    if kind == "date":
        return parse_dates(name, text, spelling.dayfirst)
    if kind == "amount":
        text = without_signs(text)
    numbers = parse_numbers(text, decimal)
    if numbers is not None:
        if not kind and _are_codes(name, text, numbers, typed):
            return None
        if not kind and typed:
            warn(
                f"Column {name!r} is stored as text, but its many values are read as numbers. Use --text "
                f"{name!r} (text=) if they are labels, such as postcodes, or --number (number=) to confirm."
            )
        return numbers
    distinct = text.drop_null().unique()
    if all_match(distinct, "(?i)true|false"):
        truths = pc.equal(pc.utf8_lower(text), "true").to_pandas()
        return truths.astype("boolean") if text.null_count else truths
    if kind is None and is_date_column(distinct):
        return parse_dates(name, text, spelling.dayfirst)
    if kind or _look_like_numbers(distinct, decimal):
        raise _stray_word(name, text, decimal, declared=bool(kind))
    return None


def _are_codes(name: str, text: Any, numbers: Any, typed: bool) -> bool:
    """Whether digits are labels: 01 and 02, an identifier too long for a float, or stored as text."""
    if typed and len(text.unique()) <= _FEW_LEVELS:
        return True
    if (numbers > numbers.round()).any() or not pc.any(matches(text, r"0\d+|\d{16,}")).as_py():
        return False
    if not all_match(text, r"\d+"):
        return False
    if _FEW_LEVELS < (count := len(text.unique())) < len(text):
        warn(
            f"Column {name!r} has leading zeros or very long numbers, so its {count:,} values are read as "
            "labels. Use --number (number=) if they are amounts, or --text (text=) to confirm."
        )
    return True


def _look_like_numbers(distinct: Any, decimal: str) -> bool:
    many = len(distinct) > _FEW_LEVELS
    if not many and pc.any(matches(distinct, r"0\d+")).as_py():
        return False
    # "36 months" and "60 months" are labels, but hundreds of such values are a measurement.
    unit = r"(\s*\pL{1,3}|\s+[\pL/²³]+|\s*°\pL?)?" if many else ""
    amount = rf"[-+−(]?\s*(\p{{Sc}}|[A-Z]{{3}} )?\s*[-−]?[\p{{Nd}}.,'\pZ]*\p{{Nd}}\s*[\p{{Sc}}%]?{unit}[-)]?"
    return 2 * pc.sum(pc.or_(matches(distinct, amount), is_number(distinct, decimal))).as_py() > len(distinct)


def _stray_word(name: str, text: Any, decimal: str, declared: bool) -> InputError:
    stray = pc.invert(is_number(text, decimal))
    row, words = first_row(stray), text.filter(stray).unique().to_pylist()
    if parse_numbers(without_signs(text), decimal) is not None:
        remedy = f"Use --number {name!r} (number=) to read the amounts without their sign or unit"
    elif parse_numbers(text, "," if decimal == "." else ".") is not None:
        remedy = f"The decimal mark was taken to be {decimal!r}; change it with --decimal (decimal=)"
    else:
        remedy = f"Correct it, or use --na {words[0]!r} (na=) if it means a missing value"
    if row == len(words) == 1:
        remedy += ". If that row is the header, give the number of lines above it with --skip (skip=)"
    return InputError(
        f"Column {name!r} {'must hold' if declared else 'looks like'} numbers, but has {listing(words, 3)}, "
        f"first in data row {row:,}. {remedy}."
        + ("" if declared else f" If the values are labels, use --text {name!r} (text=).")
    )


def _settle_markers(name: str, text: Any, in_use: set[str], marks_missing: bool) -> Any:
    """Decide whether "NA" and its kind are labels. `in_use` is what the file's numbers have for missing."""
    found = set(text.filter(pc.is_in(text, _MARKER_SET)).unique().to_pylist())
    if missing := sorted(found & in_use):
        warn(
            f"In column {name!r}, {listing(missing)} is read as missing, as in the file's numeric columns. "
            f"Use --text {name!r} (text=) if it is a label, or --na {missing[0]} (na=) to confirm."
        )
        return _without(text, pa.array(missing))
    if "NA" in found and not marks_missing:
        raise InputError(
            f"Column {name!r} has 'NA', first in data row {first_row(pc.equal(text, 'NA')):,}. It could be "
            f"a label or a missing value. Use --text {name!r} (text=) for a label, or --na NA (na=) "
            "for a missing value."
        )
    return text


def _labels(name: str, text: Any, kind: ColumnType | None, ignore_case: bool) -> pd.Series:
    column, distinct = text.to_pandas(), text.unique()
    keys = pc.ascii_lower(pc.ascii_rtrim(distinct, "."))
    is_plain = pc.all(pc.string_is_ascii(distinct)).as_py() and len(keys.unique()) == len(distinct)
    if is_plain and isinstance(kind, str | None):
        return column
    tidy = {label: _tidy_label(label) for label in column.value_counts().index.tolist()}
    if kind is not None and not isinstance(kind, str):
        return _as_levels(column, tidy, kind, ignore_case)
    usual: dict[str, str] = {}
    for label, spelt in tidy.items():
        first = usual.setdefault(_loosely(spelt), spelt)
        if ignore_case:
            tidy[label] = first
        elif first != spelt and kind is None:
            raise InputError(
                f"Column {name!r} has both {first!r} and {spelt!r} (data row "
                f"{first_row(pc.equal(text, label)):,}). Use --ignore-case (ignore_case=True) to merge them, "
                f"or --text {name!r} (text=) to keep them apart."
            )
    return column if all(label == spelt for label, spelt in tidy.items()) else column.map(tidy)


def _tidy_label(label: str) -> str:
    return unicodedata.normalize("NFC", label).replace("\xa0", " ")


def _loosely(label: str) -> str:
    """What labels share that differ only in case, in the width of their letters or by a full stop."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _as_levels(
    column: pd.Series, tidy: dict[str, str], levels: Sequence[Any], ignore_case: bool
) -> pd.Series:
    """Each label as the training data's level. An unknown one is left for the model to refuse."""
    exact = {_tidy_label(cell_text(level)): level for level in levels}
    loose = {
        _loosely(spelt): level for spelt, level in exact.items() if ignore_case or not isinstance(level, str)
    }

    def level_of(label: str) -> Any:
        unknown = None if label in _MARKERS else label
        return exact.get(label, loose.get(_loosely(label).removesuffix(".0"), unknown))

    found = {label: level_of(spelt) for label, spelt in tidy.items()}
    if all(isinstance(level, str) for level in levels):
        return column.map(found).astype(column.dtype)
    return pd.Series([found.get(label) for label in column], dtype=object).astype("category")
