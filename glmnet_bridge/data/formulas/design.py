"""A formula's matrix, with the columns and names that R's `model.matrix` gives. It holds only plain data."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core.arrays import Floats, Ints, row_blocks
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.data.columns import named_columns, to_numbers
from glmnet_bridge.data.design import Column, allocate, learn_column, level_codes
from glmnet_bridge.data.formulas.expressions import Expression
from glmnet_bridge.data.formulas.functions import Memory

MOST_COLUMNS = 100_000
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Variable:
    """A column, or if `computed` an expression, with what was frozen at the fit.

    Attributes
    ----------
    width : the number of numeric columns, such as a spline's; unused if there are levels
    learned : knots, means and the like, as `Memory` holds them
    """

    name: str
    computed: bool = False
    levels: tuple[str | int | float | bool, ...] | None = None
    width: int = 1
    learned: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def learn(
        cls, name: str, expression: Expression, values: Mapping[str, Any], rows: Ints | None
    ) -> "Variable":
        memory, computed = Memory(rows=rows), expression.column is None
        value = expression.evaluate(name, values, memory, sketch=True)
        if isinstance(value, pd.Series):
            if fault := value.attrs.get("fault"):
                raise InputError(f"The formula's {name!r} can't be computed: {fault}")
            return cls(name, computed, learn_column(name, value).levels, learned=tuple(memory.learned))
        if not isinstance(value, np.ndarray) or not value.ndim:
            raise InputError(f"The formula's {name!r} must give a value for each row.")
        return cls(name, computed, None, math.prod(value.shape[1:]), tuple(memory.learned))

    @property
    def expression(self) -> Expression:
        return Expression.parse(self.name) if self.computed else Expression(self.name)

    def suffixes(self, drops_baseline: bool) -> Sequence[Any]:
        if self.levels is not None:
            return self.levels[drops_baseline:]
        return range(1, self.width + 1) if self.width > 1 else ("",)

    def evaluate(self, values: Mapping[str, Any], index: pd.Index) -> Any:
        """Level codes (n,), or numbers (n, width)."""
        value = self.expression.evaluate(self.name, values, Memory(self.learned))
        if self.levels is not None:
            return level_codes(pd.Series(value).set_axis(index), Column(self.name, self.levels))
        numbers = value if isinstance(value, np.ndarray) else to_numbers(self.name, value)
        if numbers.size != len(index) * self.width:
            raise InputError(f"The formula's {self.name!r} does not give the model's {self.width} column(s).")
        return numbers.reshape(len(index), self.width)


@dataclass(frozen=True)
class Part:
    """A variable, by position, as one term codes it."""

    variable: int
    drops_baseline: bool = False


@dataclass(frozen=True)
class FormulaDesign:
    """An `Encoder`. `columns` are those that it reads, and `offsets` the text of each `offset(...)`."""

    columns: tuple[Column, ...]
    variables: tuple[Variable, ...]
    terms: tuple[tuple[Part, ...], ...]
    offsets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if sum(self._widths) > MOST_COLUMNS:
            raise InputError(
                f"The formula makes more than {MOST_COLUMNS:,} columns, which is the limit. "
                "Use fewer interactions, pool rare levels, or pass a sparse matrix."
            )
        if repeated := [name for name, count in Counter(("(Intercept)", *self.names)).items() if count > 1]:
            raise InputError(f"The formula makes more than one column named {listing(repeated)}. Rename one.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = []
        for term in self.terms:
            labels = [[f"{self.variables[p.variable].name}{end}" for end in self._suffixes(p)] for p in term]
            names += [":".join(reversed(combination)) for combination in itertools.product(*labels[::-1])]
        return tuple(names)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        labels = (":".join(self.variables[part.variable].name for part in term) for term in self.terms)
        return tuple(label for label, width in zip(labels, self._widths, strict=True) for _ in range(width))

    def transform(self, x: Any) -> Floats:
        frame, values = self._read(x, [variable.expression for variable in self.variables])
        matrix, start = allocate(len(frame), len(self.names)), 0
        evaluated = [variable.evaluate(values, frame.index) for variable in self.variables]
        with np.errstate(all="ignore"):
            for term, width in zip(self.terms, self._widths, strict=True):
                for rows in row_blocks(len(frame), width, _BLOCK_CELLS):
                    parts = [evaluated[part.variable][rows] for part in term]
                    self._fill(matrix[rows, start : start + width], term, parts)
                start += width
        return matrix

    def offset(self, x: Any) -> pd.Series | None:
        """The sum of the formula's offsets for these rows, if it has any."""
        if not self.offsets:
            return None
        parts = [offset_expression(text) for text in self.offsets]
        frame, values = self._read(x, parts)
        total = np.zeros(len(frame))
        for text, part in zip(self.offsets, parts, strict=True):
            value = part.evaluate(text, values, Memory(()))
            if not isinstance(value, np.ndarray) or value.shape != total.shape:
                raise InputError(f"The formula's {text!r} must give one number for each row.")
            total += value
        return pd.Series(total, frame.index)

    @cached_property
    def _widths(self) -> list[int]:
        return [math.prod(len(self._suffixes(part)) for part in term) for term in self.terms]

    def _suffixes(self, part: Part) -> Sequence[Any]:
        return self.variables[part.variable].suffixes(part.drops_baseline)

    def _read(self, x: Any, expressions: Iterable[Expression]) -> tuple[pd.DataFrame, dict[str, Any]]:
        used = {name for expression in expressions for name in expression.columns}
        columns = [column for column in self.columns if column.name in used]
        frame = named_columns(x, [column.name for column in columns])
        return frame, column_values(frame, columns)

    def _fill(self, block: Floats, term: Sequence[Part], values: Sequence[Any]) -> None:
        """Numbers multiply, and each row's levels say where in `block` the products go."""
        if len(term) == 1 and values[0].ndim == 2:
            block[:] = values[0]
            return
        rows, stride = len(block), 1
        products, places = np.ones((1, 1)), np.zeros(1, dtype=np.intp)
        shift, baseline, missing = np.zeros(rows, dtype=np.intp), np.zeros(rows, bool), np.zeros(rows, bool)
        for part, value in zip(term, values, strict=True):
            width = len(self._suffixes(part))
            if value.ndim == 2:
                products = (value[:, :, None] * products[:, None]).reshape(rows, width * len(places))
                places = (stride * np.arange(width)[:, None] + places).ravel()
            else:
                shift += stride * (value - part.drops_baseline)
                baseline |= value < part.drops_baseline
                missing |= value < 0
            stride *= width
        if all(value.ndim == 2 for value in values):
            block[:] = products
            return
        products, coded = np.broadcast_to(products, (rows, len(places))), np.flatnonzero(~baseline)
        block[coded[:, None], shift[coded, None] + places] = products[coded]
        block[missing | ~np.isfinite(products).all(axis=1)] = np.nan


def offset_expression(text: str) -> Expression:
    call = Expression.parse(text, ("offset",))
    if call.function != "offset" or len(call.arguments) != 1 or call.keywords:
        raise InputError(f"offset takes one argument, as in offset(log(exposure)); got {text!r}.")
    return call.arguments[0]


def column_values(frame: pd.DataFrame, columns: Iterable[Column]) -> dict[str, Any]:
    """What expressions work on: floats for numeric columns, and Series for the others."""
    values: dict[str, Any] = {}
    for column in columns:
        series = frame[column.name]
        if column.levels is not None:
            values[column.name] = series
        elif series.dtype == np.float64:
            values[column.name] = series.to_numpy()
        else:
            values[column.name] = to_numbers(f"Column {column.name!r}", series)
    return values
