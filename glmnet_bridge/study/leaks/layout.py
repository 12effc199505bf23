"""Checks on what the columns are: late records, identifiers, and structure that the split ignores."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.columns import is_categorical, is_numeric, row_name
from glmnet_bridge.study.dataset import Dataset
from glmnet_bridge.study.findings import BLOCK, WARN, Finding
from glmnet_bridge.study.leaks.signals import FEWEST_ROWS, Signal, correlation, fractional, spaced
from glmnet_bridge.study.predictors import Feature
from glmnet_bridge.study.roles import Roles
from glmnet_bridge.study.times import read_times

_ID_WORDS = {"id", "key", "nr", "subject", "patient", "person", "customer", "policyholder", "household"}
_TIME_WORDS = {"date", "year", "yr", "quarter", "month", "week", "period", "wave", "time", "timestamp"}
_FEWEST_ENTITIES, _PAIRS, _MOST_TRAITS = 20, 2000, 60


def timing(frame: pd.DataFrame, roles: Roles) -> Iterator[Finding]:
    """Compare each value's date of record with its row's date of prediction."""
    for name, dated_by in roles.recorded.items():
        if name not in roles.predictors:
            continue
        recorded, due = read_times(frame[dated_by]), read_times(frame[roles.prediction_date])
        if is_numeric(recorded) != is_numeric(due) and recorded.notna().any():
            raise InputError(
                f"{dated_by!r} and {roles.prediction_date!r} must both be dates, or both numbers."
            )
        undated = frame[name].notna() & (recorded.isna() | due.isna())
        if recorded.notna().any() and (late := (frame[name].notna() & (recorded > due)).to_numpy()).any():
            evidence = (
                f"{name!r} was recorded ({dated_by!r}) after the prediction ({roles.prediction_date!r}) in "
                f"{late.sum():,} of {len(late):,} rows, first in {row_name(frame, int(late.argmax()))}."
            )
            yield Finding(
                "timing", BLOCK, (name,), evidence, "Blank those values, or move the column to later."
            )
        if undated.any():
            evidence = f"{undated.sum():,} values of {name!r} lack a date, so their timing can't be checked."
            yield Finding("timing", WARN, (name,), evidence, "Supply the dates, or blank those values.")


def declared_identifier(roles: Roles) -> Iterator[Finding]:
    if roles.id in roles.predictors:
        evidence = f"{roles.id!r} is the declared id, and also a predictor."
        yield Finding("identifier", BLOCK, (str(roles.id),), evidence, "Remove it from known.")


def identifier(feature: Feature, data: Dataset) -> Finding | None:
    """A predictor that names or counts the rows. Its link with the outcome won't hold for new rows."""
    values, name = feature.values[~feature.gaps()], feature.name
    remedy = "If it only labels rows, remove it from known; if it is a time, split by it."
    if name == data.split.group:
        evidence = f"{name!r} is a predictor, but the model is always scored on groups that it has not seen."
        return Finding("identifier", WARN, (name,), evidence, "Remove it from known.")
    if len(values) < FEWEST_ROWS or name == data.split.time:
        return None
    steps = np.diff(values)
    if feature.levels is None and ((steps > 0).all() or (steps < 0).all()):
        evidence = f"{name!r} rises or falls with every row, as a row number does."
        return Finding("row_order", WARN, (name,), evidence, remedy)
    if not _holds_labels(feature):
        return None
    distinct = len(pd.unique(values))
    is_serial = (
        feature.levels is not None
        or np.ptp(values) < 3 * data.rows_read
        or _has_word(name, _ID_WORDS)
        # Account numbers have one length; amounts of that size seldom do.
        or (values.min() >= 1e6 and int(np.log10(values.min())) == int(np.log10(values.max())))
    )
    if distinct >= 0.95 * len(values) and is_serial:
        evidence = (
            f"{name!r} has {distinct:,} different values in {len(values):,} rows, as an identifier does."
        )
        return Finding("identifier", WARN, (name,), evidence, remedy)
    return None


def repeated_entities(data: Dataset, signal: Signal | None) -> Iterator[Finding]:
    """Columns whose values come back with the same traits, as a person does in a panel."""
    if data.split.group is not None:
        return
    columns = (data.development[name] for name in data.roles.having("known", "undeclared"))
    features = [Feature.read(column) for column in columns if is_numeric(column) or is_categorical(column)]
    for feature in filter(_holds_labels, features):
        codes = pd.factorize(np.where(feature.gaps(), np.nan, feature.values))[0]
        order = np.argsort(codes, kind="stable")[int((codes < 0).sum()) :]
        pairs = np.flatnonzero(np.diff(codes[order]) == 0)
        if codes.max() + 1 < _FEWEST_ENTITIES or len(pairs) < max(_FEWEST_ENTITIES, len(order) / 20):
            continue
        first, second = order[spaced(pairs, _PAIRS)], order[spaced(pairs, _PAIRS) + 1]
        traits = [
            item.name
            for item in features[:_MOST_TRAITS]
            if item is not feature and _is_trait(item, first, second)
        ]
        is_spare, is_small = data.roles.of[feature.name] == "undeclared", len(order) < 50 * (codes.max() + 1)
        alike = signal is not None and correlation(signal.values[first], signal.values[second]) > 0.3
        is_label = is_spare or feature.levels is not None
        if _has_word(feature.name, _ID_WORDS) or (
            is_small and (len(traits) > 1 or (is_label and (traits or alike)))
        ):
            constant = f", and {len(traits)} other column(s) never change within one" if traits else ""
            evidence = (
                f"{feature.name!r} looks like a repeated unit: {codes.max() + 1:,} values share "
                f"{len(order):,} rows{constant}. The split puts a unit's rows on both sides."
            )
            remedy = f"If predictions are for new units, split with group={feature.name!r}."
            yield Finding("repeated_entities", WARN, (feature.name,), evidence, remedy)


def time_order(data: Dataset) -> Iterator[Finding]:
    if data.split.time is not None:
        return
    for name in data.roles.having("known", "undeclared", "prediction_date"):
        column = data.development[name].dropna()
        is_dated = column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
        is_dated = is_dated or any(re.match(r"\d{4}-(\d\d-\d\d|Q\d)", str(item)) for item in column.head())
        if (is_dated or _has_word(name, _TIME_WORDS)) and not _has_word(name, {"birth", "built", "dob"}):
            is_amount = is_numeric(column) and fractional(column.to_numpy(float)).any()
            if (count := column.astype(str).nunique()) > 1 and not is_amount:
                evidence = f"{name!r} looks like a time ({count:,} values), but the split ignores time order."
                remedy = f"If predictions are for later periods, split with time={name!r}."
                yield Finding("time_order", WARN, (name,), evidence, remedy)


def _holds_labels(feature: Feature) -> bool:
    return feature.levels is not None or not fractional(feature.values[:1000]).any()


def _is_trait(feature: Feature, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether pairs of rows agree in a column far more often than other pairs do."""
    one, other = np.nan_to_num(feature.values[first]), np.nan_to_num(feature.values[second])
    by_chance = np.mean(one != np.roll(other, len(other) // 2))
    return bool(by_chance * len(one) >= 15 and np.mean(one != other) <= 0.02 * by_chance)


def _has_word(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
