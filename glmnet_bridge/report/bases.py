"""Spline and polynomial bases as spreadsheet formulas. Each is a polynomial between its knots."""

import inspect
from dataclasses import replace
from itertools import pairwise

import numpy as np

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.data.formulas.design import Variable
from glmnet_bridge.data.formulas.expressions import Expression
from glmnet_bridge.data.formulas.functions import LEARNERS, Memory

_BASES = ("poly", "bs", "ns", "cr", "cc")


def is_basis(variable: Variable) -> bool:
    return variable.expression.function in _BASES


def basis_formulas(variable: Variable, x: str) -> list[str]:
    """A formula for each column of the basis, given the formula `x` for its argument."""
    call, learned = variable.expression, np.array(variable.learned[-1] if variable.learned else ())
    if call.function == "poly":
        if not len(learned):
            return [f"({x}^{power + 1})" for power in range(variable.width)]
        # poly has learned the mean first, and the sums of squares after its `width` centres.
        spread = np.sqrt(learned[variable.width + 1] / learned[variable.width])
        return _polynomials(variable, x, learned[0] - 2 * spread, learned[0] + 2 * spread, variable.width)
    knots = np.unique(learned)
    low, span, degree = float(knots[0]), float(np.ptp(knots)), _degree(variable)
    if call.function == "cc":
        x = f"(({low!r})+MOD({x}-({low!r}),{span!r}))"
    pieces = [_polynomials(variable, x, start, end, degree) for start, end in pairwise(knots)]
    edges = knots[1:-1]
    if call.function in ("ns", "cr"):
        before, after = (_polynomials(variable, x, end, end + span, 1) for end in (low - span, low + span))
        pieces, edges = [before, *pieces, after], knots
    piece = "".join(f"+({x}>=({edge!r}))" for edge in edges.tolist())
    return [f"CHOOSE(1{piece},{','.join(column)})" for column in zip(*pieces, strict=True)]


def _degree(variable: Variable) -> int:
    call = variable.expression
    given = inspect.signature(LEARNERS[str(call.function)]).bind(None, *call.arguments, **dict(call.keywords))
    degree = given.arguments.get("degree")
    return 3 if degree is None else int(degree.evaluate(variable.name, {}, Memory()))


def _polynomials(variable: Variable, x: str, start: float, end: float, degree: int) -> list[str]:
    """Each column from `start` to `end`, interpolated exactly, in a variable that runs from −1 to 1."""
    middle, half = float(start + end) / 2, float(end - start) / 2
    nodes = np.polynomial.chebyshev.chebpts1(degree + 1)
    call = replace(variable.expression, arguments=(Expression("x"), *variable.expression.arguments[1:]))
    values = call.evaluate(variable.name, {"x": middle + half * nodes}, Memory(variable.learned[-1:]))
    coefficients = np.polynomial.polynomial.polyfit(nodes, values.reshape(len(nodes), -1), degree)
    return [_sum_of_powers(column, f"(({x}-({middle!r}))/{half!r})") for column in coefficients.T]


def _sum_of_powers(coefficients: Floats, t: str) -> str:
    if not coefficients.any():
        return "0"
    first, *others = coefficients.tolist()
    return f"({first!r}{''.join(f'{value:+}*{t}^{power}' for power, value in enumerate(others, 1))})"
