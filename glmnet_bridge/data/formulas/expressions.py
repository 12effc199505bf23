"""The expressions inside a formula, such as `log(age + 1)`.

They are interpreted here, never passed to `eval`, so only the syntax and functions listed can run.
"""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.data.formulas.functions import FUNCTIONS, LEARNERS, Memory, elementwise, equal, numbers

MOST_CHARACTERS = 1_000
_MOST_DEPTH = 50
_CONSTANTS = {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False", "Inf": "1e999"}
_PIECES = re.compile(
    r"""(?P<literal>"[^"\\]*"|'[^'\\]*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|`(?P<quoted>[^`]+)`"""
    r"""|(?P<word>[\w.]+)(?P<use>\s*\(|\s*=(?!=))?|(?P<other>%%|\s+|.)"""
)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: elementwise(np.add, 2),
    ast.Sub: elementwise(np.subtract, 2),
    ast.Mult: elementwise(np.multiply, 2),
    ast.Div: elementwise(np.divide, 2),
    ast.Pow: elementwise(np.power, 2),
    ast.Mod: elementwise(np.mod, 2),
    ast.USub: elementwise(np.negative),
    ast.UAdd: elementwise(np.positive),
    ast.And: elementwise(np.logical_and, 2),
    ast.Or: elementwise(np.logical_or, 2),
    ast.Lt: elementwise(np.less, 2),
    ast.LtE: elementwise(np.less_equal, 2),
    ast.Gt: elementwise(np.greater, 2),
    ast.GtE: elementwise(np.greater_equal, 2),
    ast.Eq: equal,
    ast.NotEq: lambda left, right: 1 - equal(left, right),
}
# Python's own ^, & and | bind in another order than R's.
_R_OPERATORS = {"^": "**", "%%": "%", "&": " and ", "|": " or "}


@dataclass(frozen=True)
class Expression:
    """A column, a constant, or a function of other expressions. Operators are functions too."""

    column: str | None = None
    constant: Any = None
    function: str | type | None = None
    arguments: tuple["Expression", ...] = ()
    keywords: tuple[tuple[str, "Expression"], ...] = ()

    @classmethod
    def parse(cls, text: str, outermost: tuple[str, ...] = ()) -> "Expression":
        """Check `text` against the allow-list. `outermost` are functions that the caller handles."""
        names: list[str] = []
        try:
            if len(text) > MOST_CHARACTERS:
                raise InputError(f"it is longer than {MOST_CHARACTERS:,} characters.")
            source = _PIECES.sub(lambda piece: _as_python(piece, names), text)
            return _convert(ast.parse(source.strip(), mode="eval").body, names, outermost, 0)
        except InputError as error:
            raise InputError(f"A formula can't hold {text[:80]!r}: {error}") from None
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            raise InputError(f"A formula can't hold {text[:80]!r}: it is not a valid expression.") from None

    @property
    def columns(self) -> tuple[str, ...]:
        parts = (*self.arguments, *(value for _, value in self.keywords))
        own = () if self.column is None else (self.column,)
        return tuple(dict.fromkeys((*own, *(name for part in parts for name in part.columns))))

    def evaluate(self, label: str, values: Mapping[str, Any], memory: Memory, sketch: bool = False) -> Any:
        """Floats (n,) or (n, columns), or a Series of labels; `values` holds the columns likewise.

        A `sketch` learns from all rows but may return only the first, which is enough to size a spline.
        """
        try:
            with np.errstate(all="ignore"):
                return self._value(values, memory, sketch)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(f"The formula's {label!r} can't be computed: {error}") from None
        except MemoryError:
            raise InputError(
                f"The formula's {label!r} does not fit in free memory. Make it smaller."
            ) from None

    def _value(self, values: Mapping[str, Any], memory: Memory, sketch: bool = False) -> Any:
        if self.function is None:
            return self.constant if self.column is None else values[self.column]
        arguments = [part._value(values, memory) for part in self.arguments]
        keywords = {name: part._value(values, memory) for name, part in self.keywords}
        if isinstance(self.function, type):
            result = _OPERATORS[self.function](*arguments)
            return result if result.ndim else result.item()
        if self.function not in LEARNERS:
            return FUNCTIONS[self.function](*arguments, **keywords)
        if not arguments or numbers(arguments[0]).ndim != 1:
            raise InputError("its first argument must be one numeric column.")
        column, *others = arguments
        learner = LEARNERS[self.function]
        return learner(memory.watching(column), column[:1] if sketch else column, *others, **keywords)


def _as_python(piece: re.Match[str], names: list[str]) -> str:
    """Every name becomes a number in `names`, since R's may hold dots and be Python's keywords."""
    if piece["literal"] or piece["other"]:
        return " " if piece[0].isspace() else _R_OPERATORS.get(piece[0], piece[0])
    if piece["word"] in _CONSTANTS and not piece["use"]:
        return _CONSTANTS[piece["word"]]
    names.append(piece["quoted"] or piece["word"])
    return f" _{len(names) - 1}{(piece['use'] or ' ').strip()} "


def _convert(node: ast.expr, names: list[str], outermost: tuple[str, ...], depth: int) -> Expression:
    def part(child: ast.expr) -> Expression:
        return _convert(child, names, (), depth + 1)

    if depth > _MOST_DEPTH:
        raise InputError(f"it is nested more than {_MOST_DEPTH} deep.")
    match node:
        case ast.Name(id=alias):
            return Expression(column=names[int(alias[1:])])
        case ast.Constant(value=bool() | str() as value):
            return Expression(constant=value)
        case ast.Constant(value=int() | float() as value):
            return Expression(constant=float(value))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return Expression(function="c", arguments=tuple(map(part, items)))
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return Expression(function=type(op), arguments=(part(operand),))
        case (
            ast.BinOp(left=left, op=operator, right=right)
            | ast.Compare(left=left, ops=[operator], comparators=[right])
            | ast.BoolOp(op=operator, values=[left, right])
        ) if type(operator) in _OPERATORS:
            return Expression(function=type(operator), arguments=(part(left), part(right)))
        case ast.BoolOp(op=joint, values=[*earlier, last]):
            return Expression(function=type(joint), arguments=(part(ast.BoolOp(joint, earlier)), part(last)))
        case ast.Call(ast.Name(alias), [ast.Constant(str() as column)], []) if names[int(alias[1:])] == "Q":
            return Expression(column=column)
        case ast.Call(func=ast.Name(id=alias), args=args, keywords=keywords) if all(k.arg for k in keywords):
            name, known = names[int(alias[1:])].removeprefix("np."), [*FUNCTIONS, *LEARNERS, *outermost]
            if name not in known:
                raise InputError(f"{name!r} is not among the functions allowed. {suggestion(name, known)}")
            named = tuple((names[int(str(item.arg)[1:])], part(item.value)) for item in keywords)
            return Expression(function=name, arguments=tuple(map(part, args)), keywords=named)
    raise InputError("only columns, constants, arithmetic, comparisons and listed functions are allowed.")
