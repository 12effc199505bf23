"""From the user's arguments to a checked problem. Both engines get their input from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.problem import Preparation, Problem
from glmnet_bridge.core.validation import check_problem
from glmnet_bridge.data.columns import (
    as_frame,
    check_alignment,
    labelled_rows,
    named_columns,
    per_row,
    require,
    text_as_categories,
    to_pandas,
)
from glmnet_bridge.data.design import Design, Encoder, fingerprint, refuse_missing
from glmnet_bridge.data.formulas.design import FormulaDesign
from glmnet_bridge.data.formulas.formula import Formula
from glmnet_bridge.data.response import Response, read_response
from glmnet_bridge.data.survival import Surv
from glmnet_bridge.models.options import read_family, read_penalty, read_settings, select_columns

_ROW_OPTIONS = ("weights", "offset", "foldid")


@dataclass(frozen=True)
class Specification:
    """A problem, and what is needed to speak of it in the user's terms.

    Attributes
    ----------
    labels : the classes or the responses' names, as in `Response`
    fingerprint : of x, which is not copied and so could be changed after the fit
    prepare : set if something is learned from rows, and so must be learned again in each fold
    strata : for Cox, the label of each stratum code
    """

    problem: Problem
    encoder: Encoder
    labels: tuple[Any, ...]
    fingerprint: Floats
    prepare: Preparation | None = None
    strata: tuple[Any, ...] = ()


def specify(
    x: Any, y: Any, family: Any, options: Mapping[str, Any], encoder: Encoder | None = None
) -> Specification:
    """Check everything. `encoder` replaces the coding that would be learned from x."""
    if isinstance(x, str) or options.get("data") is not None:
        x, y, options, encoder = _read_formula(x, y, family, options)
    family, x = read_family(family, options), to_pandas(x)
    settings = read_settings(family, options)
    check_alignment(x, y=y, **{name: options.get(name) for name in ("weights", "offset", "foldid")})
    if encoder is None and isinstance(x, pd.DataFrame):
        x = text_as_categories(x)
    encoder = encoder or Design.learn(x, options.get("coding", "treatment"))
    matrix = encoder.transform(x)
    rows, width = matrix.shape
    if rows < 2 or width < 1:
        raise InputError(
            f"x has {rows} row(s) and {width} column(s); a fit needs two rows and a predictor that varies."
        )
    sums = fingerprint(matrix)
    refuse_missing(matrix, sums, encoder, x)
    response = read_response(y, family, rows, options.get("event"))
    problem = Problem(
        matrix,
        response.y,
        read_weights(options.get("weights"), response),
        read_offset("offset", options.get("offset"), rows, family, response.y.shape[1]),
        family,
        read_penalty(encoder, width, options),
        settings,
    )
    prepare = None
    if callable(options.get("exclude")):
        prepare = _screening(problem, options["exclude"], encoder)
        problem = prepare(np.arange(rows))
    check_problem(problem, response.labels)
    return Specification(problem, encoder, response.labels, sums, prepare, stratum_labels(y))


def row_option(options: Mapping[str, Any], name: str) -> Any:
    """An argument with a value for each row, which may be given as the name of a column of `data`."""
    value = options.get(name)
    if isinstance(value, str) and options.get("data") is not None:
        return named_columns(options["data"], [value])[value]
    return value


def formula_offset(encoder: Encoder, x: Any) -> Any:
    """The offset that a model's formula gives these rows, or None."""
    return encoder.offset(x) if isinstance(encoder, FormulaDesign) else None


def stratum_labels(y: Any) -> tuple[Any, ...]:
    stratified = isinstance(y, Surv) and y.strata is not None
    return tuple(labelled_rows("strata", y.strata, len(y))[0]) if stratified else ()


def read_weights(weights: Any, response: Response, may_be_zero: bool = False) -> Floats:
    """The weights of the rows, times their totals if y holds counts."""
    rows = len(response.y)
    values = np.ones((rows, 1)) if weights is None else per_row("weights", weights, rows)
    if values.shape[1] != 1:
        raise InputError(f"weights must be one column; got {values.shape[1]}.")
    require(values >= 0, "weights", "zero or positive", weights, values)
    product = values[:, 0] if response.totals is None else values[:, 0] * response.totals
    if not (may_be_zero or product.any()):
        raise InputError("Every weight is zero. Give some rows a positive weight.")
    return product


def read_offset(name: str, offset: Any, rows: int, family: Family, y_columns: int) -> Floats | None:
    if offset is None:
        return None
    values, outputs = per_row(name, offset, rows), y_columns if family.multivariate else 1
    if values.shape[1] != outputs:
        raise InputError(f"{name} has {values.shape[1]} column(s), but family {family} needs {outputs} here.")
    return values


def _read_formula(
    text: Any, y: Any, family: Any, options: Mapping[str, Any]
) -> tuple[Any, Any, dict[str, Any], Encoder]:
    """The x, y, options and encoder that a formula stands for."""
    if not isinstance(text, str) or options.get("data") is None:
        raise InputError("A formula and data= go together, as in glmnet('y ~ a + b', data=frame).")
    data = as_frame(options["data"])
    options = {**options, "data": data}
    named = {name: options[name] for name in _ROW_OPTIONS if isinstance(options.get(name), str)}
    options |= {name: row_option(options, name) for name in named}
    formula = Formula.parse(text, data.columns, named.values())
    if bool(formula.outcomes) == (y is not None):
        raise InputError("Give the outcome once: left of ~ in the formula, or else as y.")
    if formula.offsets and options.get("offset") is not None:
        raise InputError("The formula has an offset() and offset= is given too. Put both in the formula.")
    if "offset" in named:
        formula = formula.with_offset(named["offset"])
    y = formula.outcome(data) if y is None else y
    family = read_family(family, options)
    two_classes = family.has_classes and not family.multivariate
    if two_classes and formula.outcomes and isinstance(y, pd.DataFrame) and options.get("event") is None:
        raise InputError(
            "glm counts the first column as successes, and glmnet the second. "
            f"Say which with event=, one of {listing(y.columns)}."
        )
    encoder = formula.learn(data, options.get("coding", "treatment"))
    if formula.offsets:
        options["offset"] = encoder.offset(data)
    options.setdefault("intercept", formula.intercept)
    return data, y, options, encoder


def _screening(problem: Problem, exclude: Callable[..., Any], encoder: Encoder) -> Preparation:
    """Apply `exclude(x, y, weights)` to training rows only."""

    def prepare(train: Ints) -> Problem:
        rows = problem.rows(train)
        chosen = exclude(rows.x, rows.y[:, 0] if rows.y.shape[1] == 1 else rows.y, rows.weights)
        excluded = select_columns("The result of exclude", chosen, encoder, rows.x.shape[1])
        return replace(problem, penalty=problem.penalty.excluding(excluded))

    return prepare
