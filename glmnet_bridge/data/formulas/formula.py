"""A formula, read against the columns of a table: its outcome, offset and terms."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.errors import InputError, listing, suggestion
from glmnet_bridge.data.columns import is_numeric, named_columns
from glmnet_bridge.data.design import CODINGS, learn_column
from glmnet_bridge.data.formulas.design import FormulaDesign, Part, Variable, column_values
from glmnet_bridge.data.formulas.expressions import Expression
from glmnet_bridge.data.formulas.functions import FACTORS, Memory
from glmnet_bridge.data.survival import Surv

_MOST_CHARACTERS = 100_000
_LEFT_ONLY, _RIGHT_ONLY = ("Surv", "cbind"), ("offset", "strata")


class Written(NamedTuple):
    """An expression, and the user's text for it."""

    text: str
    expression: Expression


@dataclass(frozen=True)
class Formula:
    """
    Attributes
    ----------
    terms : each is the variables that it multiplies
    offsets, strata : the formula's `offset(...)` and `strata(...)` terms
    """

    outcomes: tuple[Written, ...]
    terms: tuple[tuple[Written, ...], ...]
    offsets: tuple[Written, ...]
    strata: tuple[Written, ...]
    intercept: bool

    @classmethod
    def parse(cls, text: str, available: Iterable[Any], reserved: Collection[str] = ()) -> "Formula":
        """Read "y ~ terms", "~ terms" or "terms", which may use only the `available` columns.

        "." stands for those that are not `reserved`, nor part of an outcome, offset or stratum.
        """
        from glmnet_bridge.data.formulas.terms import expand_terms

        names = dict.fromkeys(map(str, available))
        left, right = _sides(text, names)
        if any(piece != "+" for piece in left if isinstance(piece, str)):
            raise InputError("Left of ~, join outcomes with +, and write arithmetic as I(a / b).")
        outcomes = tuple(piece for piece in left if isinstance(piece, Written))
        typed = [piece for piece in right if isinstance(piece, Written)]
        taken = {*reserved, *_columns(outcomes), *_columns(filter(_is_special, typed))}
        dot = [Written(name, Expression(name)) for name in names if "." in right and name not in taken]
        # As in R, a term lists its variables in the order in which the formula first names them.
        variables: dict[Expression, Written] = {}
        for piece in right:
            for item in dot if piece == "." else [] if isinstance(piece, str) else [piece]:
                variables.setdefault(item.expression, item)
        number = {expression: index for index, expression in enumerate(variables)}
        numbered, intercept = expand_terms(
            [piece if isinstance(piece, str) else number[piece.expression] for piece in right],
            [number[item.expression] for item in dot],
        )
        listed = list(variables.values())
        terms = [tuple(listed[index] for index in sorted(term)) for term in numbered]
        if any(len(term) > 1 and any(map(_is_special, term)) for term in terms):
            raise InputError("offset() and strata() can't be part of an interaction. Add them with +.")
        offsets, strata = (
            tuple(term[0] for term in terms if term[0].expression.function == name) for name in _RIGHT_ONLY
        )
        formula = cls(outcomes, tuple(t for t in terms if not _is_special(t[0])), offsets, strata, intercept)
        formula._check()
        return formula

    @property
    def variables(self) -> tuple[Written, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the predictors are made from."""
        return _columns(self.variables)

    @property
    def factor_columns(self) -> tuple[str, ...]:
        """The columns that `C()` or its like turns into categories."""
        calls = (item.expression for item in self.variables if item.expression.function in FACTORS)
        return tuple(part.column for call in calls for part in call.arguments[:1] if part.column is not None)

    def with_offset(self, column: str) -> "Formula":
        text = f"offset(`{column}`)"
        return replace(self, offsets=(*self.offsets, Written(text, Expression.parse(text, _RIGHT_ONLY))))

    def learn(self, data: Any, coding: str = "treatment", rows: Ints | None = None) -> FormulaDesign:
        """Freeze the levels found in `data`, and the knots, means and scales of its `rows` (by default all).

        The matrix has the same columns whatever `rows` are, as the folds of one cross-validation need.
        """
        checks.one_of("coding", coding, CODINGS)
        frame = named_columns(data, _columns([*self.variables, *self.offsets]))
        columns = tuple(learn_column(str(name), column) for name, column in frame.items())
        values = column_values(frame, columns)
        variables = {item: Variable.learn(*item, values, rows) for item in self.variables}
        return FormulaDesign(
            columns,
            tuple(variables.values()),
            self._coded_terms(variables, coding),
            tuple(item.text for item in self.offsets),
        )

    def outcome(self, data: Any) -> Any:
        """y as the fitting functions take it: a Series, a frame or a `Surv`."""
        frame = named_columns(data, _columns([*self.outcomes, *self.strata]))
        text, first = self.outcomes[0]
        if first.function == "Surv":
            return self._survival(frame)
        parts = _outcome_parts(self.outcomes)
        series = [_series(text, part, frame) for part in parts]
        names = [part.column or f"y{index + 1}" for index, part in enumerate(parts)]
        return series[0] if len(parts) == 1 else pd.concat(series, axis=1, keys=names)

    def _survival(self, frame: pd.DataFrame) -> Surv:
        text, call = self.outcomes[0]
        order = ("start", "time", "event") if len(call.arguments) == 3 else ("time", "event")
        given = dict([*zip(order, call.arguments, strict=False), *call.keywords])
        if len(given) != len(call.arguments) + len(call.keywords) or not (
            {"time", "event"} <= given.keys() <= {"time", "event", "start", "strata"}
        ):
            raise InputError(f"Write Surv(time, event) or Surv(start, stop, event); got {text!r}.")
        parts = [given.pop("strata")] if "strata" in given else []
        parts += [part for item in self.strata for part in item.expression.arguments]
        labels = [_series("strata", part, frame) for part in parts]
        strata = (
            reduce(lambda a, b: a.astype("string") + ", " + b.astype("string"), labels) if parts else None
        )
        return Surv(**{name: _series(text, part, frame) for name, part in given.items()}, strata=strata)

    def _coded_terms(self, variables: dict[Written, Variable], coding: str) -> tuple[tuple[Part, ...], ...]:
        """R's rule: a factor drops its baseline if an earlier term holds the rest of its term."""
        number = {item: index for index, item in enumerate(variables)}
        holding: list[set[int]] = [set() for _ in variables]
        needs_constant, coded = not self.intercept, []
        for position, term in enumerate(self.terms):
            members, parts = [number[item] for item in term], []
            for item, member in zip(term, members, strict=True):
                drops = coding == "treatment" and variables[item].levels is not None
                if drops and needs_constant:
                    drops = needs_constant = False
                elif drops and len(term) > 1:
                    drops = bool(set.intersection(*(holding[other] for other in members if other != member)))
                parts.append(Part(member, drops))
            for member in members:
                holding[member].add(position)
            coded.append(tuple(parts))
        return tuple(coded)

    def _check(self) -> None:
        if not self.terms:
            raise InputError("The formula has no predictor. Name some right of ~, or write '.' for all.")
        functions = [item.expression.function for item in self.outcomes]
        if ("Surv" in functions or self.strata) and functions != ["Surv"]:
            raise InputError("Surv(time, event) stands alone left of ~, and strata() needs it there.")
        used = set(self.columns)
        for part in _outcome_parts(self.outcomes):
            if used.issuperset(part.columns):
                raise InputError(
                    f"The outcome {listing(part.columns)} is also among the predictors. Remove it right of ~."
                )


def _sides(text: str, available: Collection[str]) -> tuple[list[Written | str], list[Written | str]]:
    from glmnet_bridge.data.formulas.terms import split_formula

    if not isinstance(text, str) or len(text) > _MOST_CHARACTERS:
        raise InputError(f"A formula must be text of at most {_MOST_CHARACTERS:,} characters.")
    pieces = split_formula(text)
    tilde = pieces.index(("syntax", "~")) if ("syntax", "~") in pieces else -1
    read: list[Written | str] = []
    for position, (kind, piece) in enumerate(pieces):
        if kind == "syntax":
            read.append(piece)
            continue
        outermost = _LEFT_ONLY if position < tilde else _RIGHT_ONLY
        expression = Expression(piece) if kind == "name" else Expression.parse(piece, outermost)
        if not expression.columns:
            raise InputError(f"The formula's {piece!r} uses no column. Remove it.")
        for name in expression.columns:
            if name not in available:
                raise InputError(
                    f"The formula uses {name!r}, which is not among the columns that it may use. "
                    + suggestion(name, available)
                )
        read.append(Written(expression.column or piece, expression))
    return read[: max(tilde, 0)], read[tilde + 1 :]


def _outcome_parts(outcomes: Sequence[Written]) -> list[Expression]:
    """Each column of y; for survival data, the time and the event."""
    parts: list[Expression] = []
    for _, call in outcomes:
        if call.function not in _LEFT_ONLY:
            parts.append(call)
        elif call.function == "cbind":
            parts += [*call.arguments, *(value for _, value in call.keywords)]
        else:
            parts += [*call.arguments[-2:], *(v for name, v in call.keywords if name in ("time", "event"))]
    return parts


def _series(label: str, expression: Expression, frame: pd.DataFrame) -> pd.Series:
    if expression.column is not None:
        return frame[expression.column]
    values = {
        str(name): column.to_numpy(float, na_value=np.nan) if is_numeric(column) else column
        for name, column in frame.items()
    }
    memory = Memory()
    result = expression.evaluate(label, values, memory)
    if memory.learned or np.shape(result) != (len(frame),):
        raise InputError(f"The formula's {label!r} must give one value from each row alone.")
    return pd.Series(result).set_axis(frame.index)


def _columns(items: Iterable[Written]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for item in items for name in item.expression.columns))


def _is_special(item: Written) -> bool:
    return item.expression.function in _RIGHT_ONLY
