"""Columns of dates or periods, as values that can be ordered and moved by a gap."""

import re
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import is_numeric, to_numbers

_GAP = re.compile(r"(\d{1,5}) *(hour|day|week|month|quarter|year)s?")


def read_times(column: pd.Series) -> pd.Series:
    """Numbers, or dates in UTC without a zone. Text must be ISO dates: its sort order proves nothing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return column.cat.codes.where(column.notna()).astype(float)
        column = column.astype(object)
    if is_numeric(column):
        return pd.Series(to_numbers(f"Column {column.name!r}", column), column.index)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dropna().head(1).astype(str).str.fullmatch(r"\d{4}-?Q[1-4]").any():
        column = column.replace(
            {f"-?Q{quarter + 1}$": f"-{3 * quarter + 1:02}" for quarter in range(4)}, regex=True
        )
    dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    if (unread := column[dates.isna() & column.notna()]).size:
        raise InputError(
            f"Column {column.name!r} must hold dates or numbers, but has {unread.iloc[0]!r}. Write dates as "
            "2024-01-31, or convert them with pandas.to_datetime and their format."
        )
    return dates.dt.tz_localize(None)


def after_gap(times: pd.Series, gap: Any) -> pd.Series:
    """Each time plus the gap: a number for numbers; for dates, text such as "12 months", or a timedelta."""
    if gap is None:
        return times
    if is_numeric(times):
        return times + checks.number("With numbers as times, gap", gap, 0)
    if isinstance(gap, str) and (match := _GAP.fullmatch(gap.strip().lower())):
        unit, each = ("month", 3) if match[2] == "quarter" else (match[2], 1)
        length: dict[str, Any] = {f"{unit}s": each * int(match[1])}
        gap = pd.DateOffset(**length)
    try:
        later = times + gap
    except (TypeError, ValueError, OverflowError):
        later = None
    if later is None or np.any(later < times):
        raise InputError(f"With dates as times, gap must be like '90 days' or '12 months'; got {gap!r}.")
    return later
