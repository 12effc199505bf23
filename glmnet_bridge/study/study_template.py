"""Writing a commented `study.toml` for the user to complete."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.data.columns import is_numeric
from glmnet_bridge.data.tables import read_header, read_table, require_columns
from glmnet_bridge.study.study_file import VERSION

_COLUMN_KEYS = ("exposure", "weights", "id", "group", "time")
# `file` comes last and is required, so that a file which was cut short can't pass for a whole one.
_TEMPLATE = """\
# A glmnet-bridge study. Complete [target] and [columns], then run: audit, tune, assess.
version = {version}

[target]
outcome = {outcome}
# What one row is, such as "one policy".
unit = {unit}
# Over what time the outcome is measured, such as "12 months after renewal".
period = {period}
# The moment of prediction, such as "renewal".
predicted_at = {predicted_at}
# gaussian, binomial, poisson, multinomial, mgaussian, cox, gamma, "tweedie(power=1.5)", ...
family = {family}
# A column whose log is the offset, and a column of weights.
{exposure}
{weights}
# The class to predict; for cox, the column of 0s and 1s.
{event}
# Whether rows without the outcome are left out and counted. Otherwise they are an error.
drop_missing = false

[columns]
# Columns whose values exist at the moment of prediction. Only these become predictors.
known = {known}
# Columns that are recorded afterwards. They are never used.
later = {later}
# Move each of these to known or later. What stays here is left out.
unsorted = {unsorted}
# A column that names each row's unit.
{id}
# formula = "~ . + log(cost) + age:region"
# The column that dates a predictor, checked against prediction_date in [target].
# recorded = {{ cost = "cost_date" }}
# A reason to keep a column that the audit blocks.
# waive = {{ cost = "taken from last year's accounts" }}

[split]
# The share of rows held out, or a column of true and false.
test = 0.2
# A number, or a column of labels.
# folds = 5
seed = 1
# Keep each group on one side; test on later rows; wait for outcomes to be known.
{group}
{time}
# gap = "12 months"

[prepare]
# All of this is learned inside each fold. impute is "median", "mean" or "none".
impute = "median"
indicators = true
# Levels with fewer rows than this are pooled.
pool_below = 0

[tuning]
# "min" or "1se". With repeats above 1, the most frequent winner over shuffled folds is taken.
rule = "min"
repeats = 1
# By default "rmse" for gaussian and "deviance" for other families.
# metric = "mae"
alphas = [0, 0.5, 1]
engine = "auto"
# options = {{ relax = true }}

[assessment]
# A constant to compare with, in place of the null model.
# baseline = 0

[data]
# Columns of codes that are categories, not amounts.
{reading}
file = {file}
"""


def write_study_file(
    path: Path, file: Path, stated: Mapping[str, Any], reading: Mapping[str, Any]
) -> list[str]:
    """Write what the user has `stated` about the table in `file`, and return the columns left to sort.

    No column is put in `known` unless the user put it there.
    """
    names, outcome = list(dict.fromkeys(read_header(file, **reading))), list(stated["outcome"])
    named = [*outcome, *stated.get("known", ()), *stated.get("later", ())]
    named += [stated[key] for key in _COLUMN_KEYS if key in stated]
    require_columns(named, names)
    family = stated.get("family") or _likely_family(file, outcome, reading)
    named += [stated.get("event")] if resolve_family(family).name == "cox" else []
    unsorted = [name for name in names if name not in named]
    text = _TEMPLATE.format(
        version=VERSION,
        outcome=_toml(outcome[0] if len(outcome) == 1 else outcome),
        family=_toml(family),
        **{key: _toml(stated.get(key, "")) for key in ("unit", "period", "predicted_at")},
        **{key: _toml(stated.get(key, ())) for key in ("known", "later")},
        unsorted=_toml(unsorted),
        **{
            key: f"{key} = {_toml(stated[key])}" if key in stated else f'# {key} = ""'
            for key in (*_COLUMN_KEYS, "event")
        },
        reading="\n".join(f"{key} = {_toml(value)}" for key, value in {"text": (), **reading}.items()),
        file=_toml(_location(file, path)),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return unsorted


def _likely_family(file: Path, outcome: list[str], reading: Mapping[str, Any]) -> str:
    if len(outcome) > 1:
        return "mgaussian"
    column = read_table(file, columns=outcome, **reading).iloc[:, 0]
    return "binomial" if column.nunique() == 2 else "gaussian" if is_numeric(column) else "multinomial"


def _location(file: Path, path: Path) -> str:
    """Relative if the data lie in the study's folder, so that the folder can be moved."""
    file, folder = file.expanduser().resolve(), path.expanduser().resolve().parent
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def _toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "[" + "".join(f"\n    {_toml(item)}," for item in value) + ("\n]" if value else "]")
    # JSON's strings, numbers and booleans are TOML's too, except for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
