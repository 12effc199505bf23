"""The functions that a formula may call. Each works row by row, once it has learned what it needs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Ints
from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.data.columns import levels_and_codes
from glmnet_bridge.data.design import Column, level_codes

MOST_BASIS_COLUMNS = 100
MOST_DEGREES = 20


class Memory:
    """What a variable's functions learn, in the order of their calls: recorded, or else played back."""

    def __init__(self, learned: Sequence[tuple[float, ...]] | None = None, rows: Ints | None = None) -> None:
        self.learned = list(learned or ())
        self._learning, self._rows, self._calls = learned is None, rows, 0

    def watching(self, column: Floats) -> "Memory":
        """Name the column that the next call learns from."""
        self._column = column
        return self

    def recall(self, learn: Callable[[Floats], Iterable[float]]) -> Floats:
        if self._learning:
            seen = self._column if self._rows is None else self._column[self._rows]
            seen = seen[np.isfinite(seen)]
            if len(seen) == 0 or seen.min() == seen.max():
                raise InputError("it needs a column with at least two different values.")
            self.learned.append(tuple(map(float, learn(seen))))
        self._calls += 1
        return np.array(self.learned[self._calls - 1])


def numbers(value: Any) -> Floats:
    if isinstance(value, str | pd.Series | list):
        raise InputError("it does arithmetic on text, categories or a list. Use a numeric column.")
    return np.asarray(value, dtype=np.float64)


def elementwise(function: Callable[..., Any], arity: int = 1) -> Callable[..., Any]:
    """`function` on numbers only. What is missing stays missing, even through a comparison."""

    def apply(*values: Any) -> Floats:
        if len(values) != arity:
            raise InputError(f"it takes {arity} argument(s); got {len(values)}.")
        arrays = [numbers(value) for value in values]
        if len({array.shape for array in arrays} - {()}) > 1:
            raise InputError("it mixes one column with several. Write an interaction with ':'.")
        return np.where(np.isnan(sum(map(np.abs, arrays))), np.nan, function(*arrays))

    return apply


def equal(left: Any, right: Any) -> Floats:
    """The one comparison that text allows."""
    if not any(isinstance(side, pd.Series) for side in (left, right)):
        return elementwise(np.equal, 2)(left, right)
    left, right = (np.asarray(side, dtype=object) for side in (left, right))
    left_missing, right_missing = pd.isna(left), pd.isna(right)
    same = np.where(left_missing, None, left) == np.where(right_missing, None, right)
    return np.where(left_missing | right_missing, np.nan, same)


def factor(x: Any, ref: Any = None, levels: Any = None) -> pd.Series:
    """Categories, with `ref` or the first of `levels` as the baseline."""
    values = pd.Series(x)
    found, codes = levels_and_codes(values)
    if levels is not None:
        found, codes = levels, level_codes(values, Column("x", tuple(levels)))
    found = [_whole(level) for level in found]
    result: Any = pd.Series(pd.Categorical.from_codes(codes, pd.Index(found)))
    if ref is not None:
        result = result.cat.set_categories([_whole(ref), *(level for level in found if level != ref)])
        # New data may lack the baseline, so only the fit can tell that it is misspelt.
        if ref not in found:
            result.attrs["fault"] = f"it has no level {ref!r}. {suggestion(ref, found)}"
    return result


def cut(x: Any, breaks: Any, right: bool = True) -> pd.Series:
    if not isinstance(breaks, list):
        raise InputError("breaks must be a list of numbers, such as c(0, 25, 65, Inf).")
    edges = sorted(map(float, breaks))
    labels = [(f"({low:g},{high:g}]" if right else f"[{low:g},{high:g})") for low, high in pairwise(edges)]
    return pd.Series(pd.cut(numbers(x), edges, right=right, labels=labels))


def center(memory: Memory, x: Floats) -> Floats:
    return x - memory.recall(lambda seen: [seen.mean()])


def scale(memory: Memory, x: Floats) -> Floats:
    mean, spread = memory.recall(lambda seen: [seen.mean(), seen.std(ddof=1)])
    return (x - mean) / spread


def poly(memory: Memory, x: Floats, degree: int = 1, raw: bool = False) -> Floats:
    from formulaic.transforms import poly as polynomials

    degree = checks.whole_number("degree", degree, 1, MOST_DEGREES)
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)

    def learn(seen: Floats) -> list[float]:
        if len(np.unique(seen)) <= degree:
            raise InputError("degree must be less than the number of different values.")
        state: dict[str, Any] = {}
        polynomials(seen, degree, _state=state)
        return [*(state["alpha"][k] for k in range(degree)), *(state["norms2"][k] for k in range(degree + 1))]

    learned = memory.recall(learn)
    return np.array(polynomials(x, degree, _state={"alpha": learned[:degree], "norms2": learned[degree:]}))


def bs(memory: Memory, x: Floats, df: Any = None, knots: Any = None, degree: int = 3) -> Floats:
    """R's B-spline basis, whose end pieces go on beyond the data."""
    from formulaic.transforms import basis_spline

    degree = checks.whole_number("degree", degree, 1, MOST_DEGREES)
    low, *inner, high = memory.recall(lambda seen: _knots(seen, df, knots, degree))
    basis = basis_spline(x, None, inner, degree, False, low, high, "extend", _state={})
    return np.column_stack(list(basis.values()))


def ns(memory: Memory, x: Floats, df: Any = None, knots: Any = None) -> Floats:
    """R's natural spline basis: the cubic B-splines that don't bend at the ends, and go on straight."""
    from scipy.interpolate import BSpline

    knots = memory.recall(lambda seen: _knots(seen, df, knots, 1))
    ends = knots[[0, -1]]
    splines = BSpline(np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2)[:, 1:], 3)
    straight = np.linalg.qr(splines(ends, nu=2).T, mode="complete").Q[:, 2:]
    inside = x.clip(*ends)
    return (splines(inside) + (x - inside)[:, None] * splines(inside, nu=1)) @ straight


def _regression_spline(cyclic: bool) -> Callable[..., Floats]:
    def basis(memory: Memory, x: Floats, df: Any = None, knots: Any = None) -> Floats:
        from formulaic.transforms import cyclic_cubic_spline, natural_cubic_spline

        spline = cyclic_cubic_spline if cyclic else natural_cubic_spline
        low, *inner, high = memory.recall(lambda seen: _knots(np.unique(seen), df, knots, 2 - cyclic))
        known = np.isfinite(x)
        columns = spline(np.where(known, x, low), knots=inner, lower_bound=low, upper_bound=high, _state={})
        return np.where(known[:, None], np.column_stack(list(columns.values())), np.nan)

    return basis


def _knots(seen: Floats, df: Any, knots: Any, fewest: int) -> Floats:
    """The ends of the data and the knots between them; `fewest` is the basis's size without any."""
    if knots is None:
        df = checks.whole_number("df", fewest if df is None else df, fewest, MOST_BASIS_COLUMNS)
        placed = np.quantile(seen, np.linspace(0, 1, df - fewest + 2))
        # As in R, knots that a heap of equal values puts on an end move an eighth of the way inward.
        inner = placed[1:-1]
        free = inner[(inner > placed[0]) & (inner < placed[-1])]
        inner[inner == placed[0]] += (free.min(initial=placed[-1]) - placed[0]) / 8
        inner[inner == placed[-1]] -= (placed[-1] - inner[inner < placed[-1]].max(initial=placed[0])) / 8
        return placed
    inner = np.sort(np.array(knots, dtype=float, ndmin=1))
    if df is not None or len(inner) + fewest > MOST_BASIS_COLUMNS:
        raise InputError(f"give df or knots, not both, for at most {MOST_BASIS_COLUMNS} columns.")
    if not ((inner > seen.min()) & (inner < seen.max())).all():
        raise InputError(f"knots must lie inside the data, which run from {seen.min():g} to {seen.max():g}.")
    return np.concatenate([[seen.min()], inner, [seen.max()]])


def _whole(level: Any) -> Any:
    return int(level) if isinstance(level, float) and level.is_integer() else level


def _if_else(test: Any, yes: Any, no: Any) -> Floats:
    return np.where(np.isnan(numbers(test)), np.nan, np.where(test, numbers(yes), numbers(no)))


_UNARY = ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "floor")
FACTORS = ("C", "factor", "as.factor", "relevel")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: elementwise(getattr(np, name)) for name in _UNARY},
    **dict.fromkeys(("ceiling", "ceil"), elementwise(np.ceil)),
    **dict.fromkeys(("pmin", "minimum"), elementwise(np.minimum, 2)),
    **dict.fromkeys(("pmax", "maximum"), elementwise(np.maximum, 2)),
    **dict.fromkeys(("ifelse", "where"), _if_else),
    **dict.fromkeys(FACTORS, factor),
    "cut": cut,
    "I": lambda x: x,
    "c": lambda *values: list(values),
    "Treatment": lambda reference: reference,
    "contr.treatment": lambda base: base,
}
#: These take a `Memory` and one numeric column first.
LEARNERS: dict[str, Callable[..., Floats]] = {
    "center": center,
    "scale": scale,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cr": _regression_spline(cyclic=False),
    "cc": _regression_spline(cyclic=True),
}
