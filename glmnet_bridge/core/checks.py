"""Checks on single arguments, each with a message that names the argument."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from glmnet_bridge.core.errors import InputError, suggestion


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number; got {value!r}.")
    if not low <= float(value) <= high:
        bounds = f"at least {low:.10g}" if high == math.inf else f"between {low:.10g} and {high:.10g}"
        raise InputError(f"{name} must be {bounds}; got {value}.")
    return float(value)


def whole_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    if not number(name, value, low, high).is_integer():
        raise InputError(f"{name} must be a whole number; got {value}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} can't be {value!r}. {suggestion(value, choices)}")
    return value


def mixing_values(name: str, values: Any) -> tuple[float, ...]:
    """One or more distinct numbers in [0, 1], as alphas and gammas are."""
    checked = tuple(number(name, value, 0, 1) for value in np.atleast_1d(np.array(values, dtype=object)))
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"{name} needs one or more different values between 0 and 1; got {values!r}.")
    return checked
