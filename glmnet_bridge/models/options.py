"""The keyword arguments that the fitting functions share, and their checks."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats, Mask
from glmnet_bridge.core.errors import InputError, listing, suggestion
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.builtin import MultiGaussian, Multinomial
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.families.lookup import resolve_family
from glmnet_bridge.core.problem import Control, Penalty, Settings
from glmnet_bridge.data.columns import to_numbers
from glmnet_bridge.data.design import Encoder


class FitOptions(TypedDict, total=False):
    """Described in `glmnet`."""

    data: Any
    weights: Any
    offset: Any
    event: Any
    coding: str
    lambdas: Any
    nlambda: int
    lambda_min_ratio: float | None
    standardize: bool
    intercept: bool
    thresh: float
    maxit: int
    dfmax: int | None
    pmax: int | None
    exclude: Any
    penalty_factor: Any
    lower_limits: Any
    upper_limits: Any
    relax: bool
    type_gaussian: str | None
    type_logistic: str
    type_multinomial: str
    standardize_response: bool
    cox_ties: str
    control: Mapping[str, float] | None
    engine: str


class CVOptions(FitOptions, total=False):
    """Described in `cv_glmnet`."""

    nfolds: int
    foldid: Any
    seed: int | None
    type_measure: str | None
    alignment: str
    grouped: bool
    keep: bool
    gamma: Sequence[float] | None


_CONTROL_SETTINGS = ("thresh", "maxit", "dfmax", "pmax")
_MOST_LAMBDAS = 10_000
# Names from other tools, for which the nearest spelling would mislead.
_HINTS = {
    **dict.fromkeys(("lambda", "lambda_"), "Did you mean 'lambdas'?"),
    **dict.fromkeys(
        ("alpha", "alphas", "l1_ratio"), "One fit takes the mix as alpha, and a sweep as alphas."
    ),
    "random_state": "Did you mean 'seed'?",
    "sample_weight": "Did you mean 'weights'?",
}


def refuse_unknown(options: Mapping[str, Any], known: type) -> None:
    """R ignores a misspelt argument; we don't."""
    for name in options:
        if name not in known.__annotations__:
            hint = _HINTS.get(name) or suggestion(name, known.__annotations__)
            raise InputError(f"There is no argument {name!r} here. {hint}")


def read_family(family: Any, options: Mapping[str, Any]) -> Family:
    family = resolve_family(family)
    kind = checks.one_of(
        "type_multinomial", options.get("type_multinomial", "ungrouped"), ("ungrouped", "grouped")
    )
    scaled = checks.flag("standardize_response", options.get("standardize_response", False))
    ties = checks.one_of("cox_ties", options.get("cox_ties", "breslow"), ("breslow", "efron"))
    for name, is_set, variant in (
        ("type_multinomial", kind == "grouped", Multinomial(group_classes=True)),
        ("standardize_response", scaled, MultiGaussian(standardize_response=True)),
        ("cox_ties", ties == "efron", Cox("efron")),
    ):
        if is_set and family.name != variant.name:
            raise InputError(f"{name} applies to family {variant.name!r}, not to {family}.")
        family = variant if is_set else family
    return family


def read_settings(family: Family, options: Mapping[str, Any]) -> Settings:
    control = dict(options.get("control") or {})
    given = {name: control.pop(name) for name in _CONTROL_SETTINGS if name in control}
    given |= {field.name: options[field.name] for field in fields(Settings) if field.name in options}
    given = {name: value for name, value in given.items() if value is not None and name != "control"}
    for name, low, high in (
        ("nlambda", 1, _MOST_LAMBDAS),
        *((name, 1, 2**31 - 1) for name in ("maxit", "pmax")),
        ("dfmax", 0, 2**30 - 20),
    ):
        if name in given:
            given[name] = checks.whole_number(name, given[name], low, high)
    for name in given.keys() & {"standardize", "intercept", "relax"}:
        given[name] = checks.flag(name, given[name])
    for name in given.keys() & {"thresh", "lambda_min_ratio"}:
        if not 0 < checks.number(name, given[name]) < 1:
            raise InputError(f"{name} must be above 0 and below 1; got {given[name]}.")
        given[name] = float(given[name])
    if "lambdas" in given:
        given["lambdas"] = np.sort(read_lambdas("lambdas", given["lambdas"]))[::-1].copy()
    checks.one_of("type_gaussian", given.get("type_gaussian", "naive"), ("covariance", "naive"))
    checks.one_of("type_logistic", given.get("type_logistic", "Newton"), ("Newton", "modified.Newton"))
    settings = Settings(**given, control=_read_control(control))
    return settings if family.has_intercept else replace(settings, intercept=False)


def read_lambdas(name: str, values: Any) -> Floats:
    lambdas = np.atleast_1d(to_numbers(name, values))
    if lambdas.ndim > 1 or not 0 < len(lambdas) <= _MOST_LAMBDAS:
        raise InputError(f"{name} must be from 1 to {_MOST_LAMBDAS:,} numbers; got shape {lambdas.shape}.")
    if not (valid := np.isfinite(lambdas) & (lambdas >= 0)).all():
        raise InputError(f"{name} must be finite and not negative; got {listing(lambdas[~valid])}.")
    return lambdas


def read_penalty(encoder: Encoder, width: int, options: Mapping[str, Any]) -> Penalty:
    """The arguments with a value for each column. An `exclude` function is left to the caller."""
    factor = _per_column("penalty_factor", 1.0, encoder, width, options)
    lower = _per_column("lower_limits", -np.inf, encoder, width, options)
    upper = _per_column("upper_limits", np.inf, encoder, width, options)
    for name, values, valid, rule in (
        ("penalty_factor", factor, factor >= 0, "zero or positive"),
        ("lower_limits", lower, lower <= 0, "zero or negative"),
        ("upper_limits", upper, upper >= 0, "zero or positive"),
    ):
        if not valid.all():
            index = int(np.argmin(valid))
            raise InputError(
                f"{name} must be {rule}, but is {values[index]} for column {encoder.names[index]!r}."
            )
    exclude = options.get("exclude")
    excluded = np.isinf(factor) | select_columns(
        "exclude", None if callable(exclude) else exclude, encoder, width
    )
    return Penalty(factor, excluded, lower, upper).excluding(excluded)


def select_columns(name: str, chosen: Any, encoder: Encoder, width: int) -> Mask:
    """Columns given by name, by position from 0, or as a mask. A predictor's name means all its levels."""
    items = np.atleast_1d(np.array([] if chosen is None else chosen, dtype=object)).tolist()
    items = list(items[0]) if len(items) == 1 and isinstance(items[0], set) else items
    if len(items) == width and all(isinstance(item, bool | np.bool_) for item in items):
        return np.array(items, dtype=bool)
    selected = np.zeros(width, dtype=bool)
    for item in items:
        if not isinstance(item, str):
            selected[checks.whole_number(f"A position (from 0) in {name}", item, 0, width - 1)] = True
        elif item in encoder.sources or item in encoder.names:
            selected |= np.array(encoder.sources if item in encoder.sources else encoder.names) == item
        else:
            raise InputError(
                f"{name} names {item!r}, which is not a column. {suggestion(item, encoder.names)}"
            )
    return selected


def _per_column(
    name: str, default: float, encoder: Encoder, width: int, options: Mapping[str, Any]
) -> Floats:
    values, result = options.get(name), np.full(width, default)
    if isinstance(values, pd.Series) and pd.api.types.infer_dtype(values.index) == "string":
        values = values.to_dict()
    if isinstance(values, Mapping):
        for column, value in values.items():
            result[select_columns(name, [column], encoder, width)] = to_numbers(name, value)
    elif values is not None:
        numbers = to_numbers(name, values)
        if numbers.shape not in ((), (1,), (width,)):
            raise InputError(
                f"{name} has {numbers.size} values, but x has {width} columns once its categories are coded "
                f"({listing(encoder.names)}). Give one value for each, or a dict by column name."
            )
        result[:] = numbers
    return result


def _read_control(values: dict[str, Any]) -> Control:
    for name, value in values.items():
        checks.one_of(
            "A key of control", name, [*(field.name for field in fields(Control)), *_CONTROL_SETTINGS]
        )
        if name in ("mnlam", "mxit", "mxitnr"):
            values[name] = checks.whole_number(f"control[{name!r}]", value, 1, 2**31 - 1)
        else:
            high = 1 if name in ("fdev", "devmax", "eps", "pmin") else np.inf
            values[name] = checks.number(f"control[{name!r}]", value, 0, high)
    return Control(**values)
