"""A model's variables and inverse link as spreadsheet formulas. Users' text enters only as quoted strings."""

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from glmnet_bridge.core.errors import InputError
from glmnet_bridge.data.formulas.design import Variable
from glmnet_bridge.data.formulas.expressions import Expression
from glmnet_bridge.data.formulas.functions import FACTORS, Memory, cut
from glmnet_bridge.report.bases import is_basis
from glmnet_bridge.report.terms import level_text

#: The prediction, given the sum of the terms.
INVERSE_LINKS = {
    "identity": "{0}",
    "log": "EXP({0})",
    "logit": "1/(1+EXP(-{0}))",
    "probit": "NORMSDIST({0})",
    "cloglog": "1-EXP(-EXP({0}))",
    "inverse": "1/{0}",
    "1/mu^2": "1/SQRT({0})",
    "sqrt": "{0}^2",
    "softmax": "EXP({0})/SUMPRODUCT(EXP({1}))",
}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_ORDERS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_OPERATIONS: dict[Any, str] = {
    **{operator: f"({{0}}{sign}{{1}})" for operator, sign in _SIGNS.items()},
    **{operator: f"(1*({{0}}{sign}{{1}}))" for operator, sign in _ORDERS.items()},
    **{name: f"{name.upper()}({{0}})" for name in ("log10", "exp", "sqrt", "abs", "sin", "cos", "tan")},
    **dict.fromkeys(("pmin", "minimum"), "MIN({0},{1})"),
    **dict.fromkeys(("pmax", "maximum"), "MAX({0},{1})"),
    **dict.fromkeys(("ifelse", "where"), "IF({0},{1},{2})"),
    **dict.fromkeys(("I", ast.UAdd), "{0}"),
    ast.USub: "(-{0})",
    ast.Mod: "MOD({0},{1})",
    ast.Eq: "(1*EXACT({0},{1}))",
    ast.NotEq: "(1-EXACT({0},{1}))",
    ast.And: "(1*AND({0},{1}))",
    ast.Or: "(1*OR({0},{1}))",
    "log": "LN({0})",
    "log2": "LOG({0},2)",
    "log1p": "LN(1+{0})",
    "floor": "INT({0})",
    "expm1": "(EXP({0})-1)",
    **dict.fromkeys(("ceil", "ceiling"), "(-INT(-{0}))"),
}


def constant(value: Any) -> str:
    if isinstance(value, str):
        return '"{}"'.format(value.replace('"', '""'))
    if isinstance(value, bool):
        return level_text(value)
    return f"({math.copysign(1e308, value) if math.isinf(value) else value!r})".upper()


def variable_formula(variable: Variable, cells: Mapping[str, str]) -> str:
    """The variable's number or level, or a basis's argument, given the cell that holds each column."""
    call = variable.expression
    if is_basis(variable):
        return expression_formula(variable.name, call.arguments[0], cells)
    if call.function in ("center", "scale") and len(variable.learned) == 1:
        mean, spread = (*map(float, variable.learned[0]), 1.0)[:2]
        value = expression_formula(variable.name, call.arguments[0], cells)
        return f"(({value}-{constant(mean)})/{constant(spread)})"
    return expression_formula(variable.name, call, cells)


def expression_formula(name: str, call: Expression, cells: Mapping[str, str]) -> str:
    """The formula for a part of the variable `name`."""
    if call.function is None:
        return constant(call.constant) if call.column is None else cells[call.column]
    if call.function in FACTORS and call.arguments:
        return expression_formula(name, call.arguments[0], cells)
    if call.function == "cut" and call.arguments:
        return _bands(name, call, expression_formula(name, call.arguments[0], cells))
    if call.function not in _OPERATIONS or call.keywords:
        raise InputError(
            f"A spreadsheet can't compute {name!r}. Use a spline, poly, center or scale only as a term's "
            "outermost function, or score with a saved model and predict."
        )
    return _OPERATIONS[call.function].format(
        *(expression_formula(name, part, cells) for part in call.arguments)
    )


def _bands(name: str, call: Expression, value: str) -> str:
    """`cut`: count the edges below the value, and choose that label."""
    given = dict([*zip(("breaks", "right"), call.arguments[1:], strict=False), *call.keywords])
    options = {key: part.evaluate(name, {}, Memory()) for key, part in given.items()}
    labels = cut(np.empty(0), **options).cat.categories
    above = ">" if options.get("right", True) else ">="
    count = "+".join(f"({value}{above}{constant(float(edge))})" for edge in sorted(options["breaks"]))
    return f"CHOOSE(1+{count},NA(),{','.join(map(constant, labels))},NA())"
