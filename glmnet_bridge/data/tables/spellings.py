"""The ways in which numbers and dates are written. Columns are Arrow text, with null for a missing value."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmnet_bridge.core.errors import InputError

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"([T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(\d\d?[-/]\d\d?[-/](\d\d){{1,2}}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_NAMED_MONTH = rf"(\d\d?[- ]?{_MONTH}[- ]?(\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}"
_OTHER_MARK = {".": ",", ",": "."}


def matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def all_match(text: Any, pattern: str) -> bool:
    return pc.all(matches(text, pattern), min_count=0).as_py()


def first_row(mask: Any) -> int:
    """The first row where the mask holds, counting from 1."""
    return pc.index(mask, True).as_py() + 1


def is_number(text: Any, decimal: str) -> Any:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}'’\pZ]\d{{3}})+)"  # noqa: RUF001
    return matches(
        text, rf"[-+−]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"
    )


def decimal_mark(columns: Mapping[str, Any], delimiter: str | None) -> str:
    """The mark that the file's numbers use. 1,234 and 1.234 are no evidence, since either mark reads them."""
    # A point is the rule, except where commas occur or semicolons suggest that they might have.
    with_commas = {name for name, text in columns.items() if pc.any(pc.match_substring(text, ",")).as_py()}
    if not with_commas and delimiter != ";":
        return "."
    votes, doubtful = {".": 0, ",": 0}, None
    for name, text in columns.items():
        suspect = name in with_commas or delimiter == ";"
        marked = text.filter(pc.match_substring_regex(text, "[.,]"))[:1000]
        readable = {mark: is_number(marked, mark) for mark in votes}
        for mark, other in _OTHER_MARK.items():
            votes[mark] += pc.sum(pc.and_not(readable[mark], readable[other]), min_count=0).as_py()
        if suspect and pc.all(pc.and_(*readable.values())).as_py():
            doubtful = doubtful or f"Column {name!r} has {marked[0].as_py()!r}"
    if doubtful and not any(votes.values()):
        raise InputError(
            f"{doubtful}, where the mark could set off decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal , (decimal=)."
        )
    return max(votes, key=votes.__getitem__)


def parse_numbers(text: Any, decimal: str) -> Any:
    """A numpy array, of integers if all are written so; None unless every value is a number."""
    if decimal == "." and (numbers := _cast(text)) is not None:
        return numbers
    if not pc.all(is_number(text, decimal), min_count=0).as_py():
        return None
    digits = pc.replace_substring_regex(text, rf"[{_OTHER_MARK[decimal]}'’\pZ]", "")  # noqa: RUF001
    return _cast(pc.replace_substring(pc.replace_substring(digits, decimal, "."), "−", "-"))


def _cast(text: Any) -> Any:
    numbers = None
    try:
        numbers = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        if not text.null_count and (numbers == numbers.round()).all():
            numbers = pc.cast(text, pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        pass
    return None if numbers is None else numbers.copy()


def without_signs(text: Any) -> Any:
    """Amounts without a currency sign or unit that all share; (5) and 5- become -5."""
    text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    signs = pc.replace_substring_regex(text, r"\P{Sc}", "").drop_null().unique().to_pylist()
    if len(set(signs) - {""}) == 1:
        text = pc.replace_substring_regex(text, r"\s*\p{Sc}\s*", "")
    for unit, rest in ((r"[^\d]+$", r"^.*\d"), (r"^[A-Z]{3} ", r"[-\d].*$")):
        if len(pc.replace_substring_regex(text, rest, "").drop_null().unique()) == 1:
            text = pc.replace_substring_regex(text, unit, "")
    return text


def is_date_column(distinct: Any) -> bool:
    return 2 * pc.sum(matches(distinct, _DATE), min_count=0).as_py() > len(distinct)


def parse_dates(name: str, text: Any, dayfirst: bool | None) -> pd.Series:
    """Dates and times; those with an offset are converted to UTC."""
    distinct = text.drop_null().unique()
    written = pd.Series(distinct.to_pylist(), dtype=str)
    year_last = matches(distinct, _YEAR_LAST).to_numpy(zero_copy_only=False)
    standard = written.copy()
    if year_last.any():
        parts = written[year_last].str.extract(r"(\d+)(\D)(\d+)\D(\d+)(.*)")
        day, month = (0, 2) if _is_day_first(name, parts, dayfirst) else (2, 0)
        # POSIX's reading of a year in two digits: 69 is 1969, and 68 is 2068.
        year = parts[3].where(
            parts[3].str.len() == 4, (parts[3] >= "69").map({True: "19", False: "20"}) + parts[3]
        )
        valid = parts[month].astype(int) <= 12
        standard[year_last] = (year + "-" + parts[month] + "-" + parts[day] + parts[4]).where(valid)
    standard = standard.where(matches(distinct, _DATE).to_numpy(zero_copy_only=False))
    dates = pd.to_datetime(standard, format="mixed", utc=True, errors="coerce").dt.tz_localize(None)
    if dates.isna().any():
        stray = written[dates.isna()].iloc[0]
        raise InputError(
            f"Column {name!r} holds dates, but {stray!r} in data row {first_row(pc.equal(text, stray)):,} is "
            f"not one like the others. Correct it, use --na {stray!r} (na=) if it means a missing value, "
            f"or use --text {name!r} (text=) if the values are labels."
        )
    positions = pc.index_in(text, distinct).fill_null(-1).to_numpy()
    return pd.Series(dates.array.take(positions, allow_fill=True))


def _is_day_first(name: str, parts: pd.DataFrame, dayfirst: bool | None) -> bool:
    if dayfirst is not None:
        return dayfirst
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() or (second > 12).any():
        return (first > 12).sum() >= (second > 12).sum()
    # Wherever dates are written with points, the day comes first.
    if (parts[1] == ".").all() or (first == second).all():
        return True
    example = parts[first != second].iloc[0]
    raise InputError(
        f"Column {name!r} has dates such as {example[1].join(example[[0, 2, 3]])}, and none shows whether "
        "the day or the month comes first. Use --day-first or --month-first (dayfirst=True or False)."
    )
