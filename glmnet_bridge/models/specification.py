"""From the user's arguments to a checked problem. Both engines get their input from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.problem import Preparation, Problem
from glmnet_bridge.core.validation import check_problem
from glmnet_bridge.data.columns import check_alignment, per_row, require, to_pandas
from glmnet_bridge.data.design import Design, Encoder, fingerprint, refuse_missing
from glmnet_bridge.data.response import Response, read_response
from glmnet_bridge.models.options import read_family, read_penalty, read_settings, select_columns


@dataclass(frozen=True)
class Specification:
    """A problem, and what is needed to speak of it in the user's terms.

    Attributes
    ----------
    labels : the classes or the responses' names, as in `Response`
    fingerprint : of x, which is not copied and so could be changed after the fit
    prepare : set if something is learned from rows, and so must be learned again in each fold
    """

    problem: Problem
    encoder: Encoder
    labels: tuple[Any, ...]
    fingerprint: Floats
    prepare: Preparation | None = None


def specify(
    x: Any, y: Any, family: Any, options: Mapping[str, Any], encoder: Encoder | None = None
) -> Specification:
    """Check everything. `encoder` replaces the coding that would be learned from x."""
    if isinstance(x, str) or options.get("data") is not None:
        raise InputError("Formulas are not available.")
    family, x = read_family(family, options), to_pandas(x)
    settings = read_settings(family, options)
    check_alignment(x, y=y, **{name: options.get(name) for name in ("weights", "offset", "foldid")})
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
    return Specification(problem, encoder, response.labels, sums, prepare)


def read_weights(weights: Any, response: Response) -> Floats:
    """The weights of the rows, times their totals if y holds counts."""
    rows = len(response.y)
    values = np.ones((rows, 1)) if weights is None else per_row("weights", weights, rows)
    if values.shape[1] != 1:
        raise InputError(f"weights must be one column; got {values.shape[1]}.")
    require(values >= 0, "weights", "zero or positive", weights, values)
    product = values[:, 0] if response.totals is None else values[:, 0] * response.totals
    if not product.any():
        raise InputError("Every row has weight 0. Give some rows a positive weight.")
    return product


def read_offset(name: str, offset: Any, rows: int, family: Family, y_columns: int) -> Floats | None:
    if offset is None:
        return None
    values, outputs = per_row(name, offset, rows), y_columns if family.multivariate else 1
    if values.shape[1] != outputs:
        raise InputError(f"{name} has {values.shape[1]} column(s), but family {family} needs {outputs} here.")
    return values


def _screening(problem: Problem, exclude: Callable[..., Any], encoder: Encoder) -> Preparation:
    """Apply `exclude(x, y, weights)` to training rows only."""

    def prepare(train: Ints) -> Problem:
        rows = problem.rows(train)
        chosen = exclude(rows.x, rows.y[:, 0] if rows.y.shape[1] == 1 else rows.y, rows.weights)
        excluded = select_columns("The result of exclude", chosen, encoder, rows.x.shape[1])
        return replace(problem, penalty=problem.penalty.excluding(excluded))

    return prepare
