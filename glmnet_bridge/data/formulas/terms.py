"""Expanding a formula's operators into terms: formulaic's algebra, with a limit on its work."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Operator, Token

from glmnet_bridge.core.errors import InputError

MOST_PRODUCTS = 100_000
MOST_TOKENS = 4_000
_MOST_SUMS = 3_000_000


def split_formula(text: str) -> list[tuple[str, str]]:
    """The formula's pieces as (kind, text); a kind is "name", "python" (an expression) or "syntax"."""
    try:
        tokens = list(tokenize(text))
    except FormulaicError as error:
        raise _unreadable(error) from None
    if len(tokens) > MOST_TOKENS:
        raise InputError(f"The formula has more than {MOST_TOKENS:,} parts. Write '.' for all other columns.")
    kinds = {Token.Kind.NAME: "name", Token.Kind.PYTHON: "python"}
    pieces = []
    for token in tokens:
        if token.kind in kinds:
            pieces.append((kinds[token.kind], token.token))
        else:
            # Operators that touch, as in "y ~ -1", come as one token.
            pieces += [("syntax", part) for part in token.token.partition("~") if part]
    return pieces


def expand_terms(pieces: Sequence[str | int], dot: Sequence[int]) -> tuple[list[tuple[int, ...]], bool]:
    """A right-hand side's terms, lowest order first, and whether it has an intercept.

    Variables go in and come out as numbers; `dot` lists those that "." stands for.
    """
    # In R, a %in% b is the interaction alone.
    spelt = " ".join(f"v{p}" if isinstance(p, int) else ":" if p == "in" else p for p in pieces)
    parser = DefaultFormulaParser(_BoundedResolver())
    context = {"__formulaic_variables_available__": [f"v{index}" for index in dot]}
    try:
        terms = [
            [factor.expr for factor in term.factors] for term in parser.get_terms(spelt, context=context)
        ]
    except InputError:
        raise
    except (FormulaicError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise _unreadable(error) from None
    if any(name[0] != "v" for term in terms if term != ["1"] for name in term):
        raise InputError("The formula multiplies a term by a constant. Write arithmetic as I(2 * x).")
    numbered = [tuple(int(name[1:]) for name in term) for term in terms if term != ["1"]]
    return sorted(numbered, key=len), ["1"] in terms


class _BoundedResolver(DefaultOperatorResolver):
    """Counts the terms that each operator would make before it makes them."""

    products = sums = 0

    @property
    def operators(self) -> list[Operator]:
        plain = super().operators
        cross = self._bounded(next(op.to_terms for op in plain if op.symbol == ":"), multiplies=True)
        operators = [op for op in plain if op.arity < 2 and not op.structural]
        for op in (op for op in plain if op.arity == 2 and not op.structural):
            bounded = self._bounded(op.to_terms, multiplies=op.symbol not in "+-")
            to_terms = partial(_power, cross) if op.symbol in ("^", "**") else bounded
            rank, side = op.precedence, op.associativity
            operators.append(
                Operator(op.symbol, arity=2, precedence=rank, associativity=side, to_terms=to_terms)
            )
        return operators

    def _bounded(self, to_terms: Any, multiplies: bool) -> Callable[[Any, Any], Any]:
        def bounded(left: Any, right: Any) -> Any:
            self.products += multiplies * len(left) * len(right)
            self.sums += len(left) + len(right)
            if self.products > MOST_PRODUCTS or self.sums > _MOST_SUMS:
                raise InputError(
                    f"The formula expands too far: the limit is {MOST_PRODUCTS:,} products of terms. "
                    "Use lower powers, or name the interactions that you need."
                )
            return to_terms(left, right)

        return bounded


def _power(cross: Callable[[Any, Any], Any], terms: Any, exponent: Any) -> Any:
    """One factor at a time, because most of the len(terms) ** exponent products repeat."""
    written = "+".join(map(str, exponent))
    if not written.isdecimal():
        raise InputError("In a formula, ^ takes a whole number, as in (a + b)^2. For a square, write I(x^2).")
    result = terms
    for _ in range(int(written) - 1):
        before, result = len(result), cross(result, terms)
        if len(result) == before:
            break
    return result


def _unreadable(error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    if not isinstance(error, FormulaicError) or "`v" in reason:
        reason = "Check its operators and brackets."
    return InputError(f"The formula can't be read. {reason} Write it as in 'y ~ a + log(b) + a:c'.")
